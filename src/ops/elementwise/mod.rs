//! The elementwise engine, and the operations that work element by element.

mod binary;
mod expression;
mod formula;
mod map;
pub mod samples;
mod short_rows;
mod split;
mod syntax;
mod transfer;
mod unary;
mod walk;

pub use binary::{BinaryFields, BinaryFunction, SelectFields};
pub use expression::{EXPRESSION_INPUTS, EXPRESSION_SCALARS, ExpressionFields, ExpressionInput};
pub use formula::Formula;
pub use map::{activation_gradient, copy};
pub use split::Split;
pub use transfer::{CopyFields, FillFields};
pub use unary::{Function, UnaryFields, UnaryFunction};

pub(super) use formula::Use;
pub(super) use map::PIECE;
pub(super) use short_rows::{SHORT_ROW, scratch_in_order};
pub(super) use split::{floor_power_of_two, tuned_by_split};
pub(super) use walk::{Axis, LANES_SOURCE, Walk, memory_order};

use super::Entry;

pub const OPERATIONS: &[Entry] = &[
    Entry::of::<CopyFields>(),
    Entry::of::<FillFields>(),
    Entry::of::<UnaryFields>(),
    Entry::of::<BinaryFields>(),
    Entry::of::<SelectFields>(),
    Entry::of::<ExpressionFields>(),
];
