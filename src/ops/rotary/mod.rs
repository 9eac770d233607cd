//! Rotary position embedding, alone or on the way into a cache of keys and values.

mod append;
mod launch;
mod plain;
mod rotation;

pub use self::append::RotaryAppendFields;
pub use self::plain::RotaryFields;
pub use self::rotation::{Scaling, USUAL_BASE};
use super::shared::Entry;

pub const OPERATIONS: &[Entry] = &[Entry::of::<RotaryFields>(), Entry::of::<RotaryAppendFields>()];
