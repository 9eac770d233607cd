//! The operations that work element by element.

mod binary;
mod expression;
mod syntax;
mod transfer;
mod unary;

pub use binary::{BinaryFields, BinaryFunction, SelectFields};
pub use expression::{EXPRESSION_INPUTS, EXPRESSION_SCALARS, ExpressionFields, ExpressionInput};
pub use transfer::{CopyFields, FillFields};
pub use unary::{Function, UnaryFields, UnaryFunction};

use super::shared::Entry;

pub const OPERATIONS: &[Entry] = &[
    Entry::of::<CopyFields>(),
    Entry::of::<FillFields>(),
    Entry::of::<UnaryFields>(),
    Entry::of::<BinaryFields>(),
    Entry::of::<SelectFields>(),
    Entry::of::<ExpressionFields>(),
];
