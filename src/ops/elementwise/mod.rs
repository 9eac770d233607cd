//! The elementwise engine, and the operations that work element by element.

mod formula;
mod map;
pub mod samples;
mod split;
mod transfer;
mod walk;

pub use formula::Formula;
pub use map::{activation_gradient, copy};
pub use split::Split;
pub use transfer::{CopyFields, FillFields};

pub(super) use formula::Use;
pub(super) use map::PIECE;
pub(super) use split::{floor_power_of_two, tuned_by_split};
pub(super) use walk::{Axis, LANES_SOURCE, Walk, memory_order};

use super::Entry;

pub const OPERATIONS: &[Entry] = &[Entry::of::<CopyFields>(), Entry::of::<FillFields>()];
