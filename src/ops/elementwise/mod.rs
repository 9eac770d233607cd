//! The operations that work element by element.

mod arithmetic;
mod binary;
mod binary_functions;
mod expression;
mod host;
mod primitives;
mod program;
mod syntax;
mod transfer;
mod unary;
mod unary_functions;

pub use binary::{BinaryFields, SelectFields};
pub use binary_functions::BinaryFunction;
pub use expression::{
    EXPRESSION_INPUTS, EXPRESSION_INTEGERS, EXPRESSION_RESULTS, EXPRESSION_SCALARS, ExpressionFields, ExpressionInput,
};
pub use transfer::{CopyFields, FillFields};
pub use unary::UnaryFields;
pub use unary_functions::{Function, UnaryFunction};

use super::shared::Entry;

pub const OPERATIONS: &[Entry] = &[
    Entry::of::<CopyFields>(),
    Entry::of::<FillFields>(),
    Entry::of::<UnaryFields>(),
    Entry::of::<BinaryFields>(),
    Entry::of::<SelectFields>(),
    Entry::of::<ExpressionFields>(),
];
