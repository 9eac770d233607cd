//! Functions of each element.

mod binary;
mod unary;

pub use binary::*;
pub use unary::*;
