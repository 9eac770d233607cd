//! Functions of each element.

mod binary;
mod unary;

pub use binary::*;
pub use unary::*;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/elementwise.md")]
struct Guide;
