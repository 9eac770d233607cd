//! The elementwise engine: runs a [`Formula`] at every index of tensors with any strides.

mod formula;
mod launch;
mod number;
mod short_rows;
mod split;
mod walk;

pub use formula::Formula;
pub use launch::{activation_gradient, copy, copy_with};
pub use number::{Number, integer_type};
pub use split::{Split, floor_power_of_two};
pub use walk::LANES_SOURCE;

pub(crate) use split::tuned_by_split;

pub(super) use formula::Use;
pub(super) use launch::PIECE;
pub(super) use short_rows::{SHORT_ROW, scratch_in_order};
pub(super) use walk::{Axis, Walk, memory_order};
