//! The reduction engine: merges a formula's terms along some axes, and may spread the result back over them.

mod definition;
mod launch;
mod passes;
mod reduction;

pub use definition::{Combine, Fold};
pub use passes::sum_into;
pub use reduction::{Reduction, reduced_shape};
