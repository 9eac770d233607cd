//! The reduction engine: merges a formula's terms along some axes, and may spread the result back over them.
//! It also scans, with the same states.

mod definition;
mod launch;
mod partial;
mod passes;
mod reduction;
mod scan;

pub use definition::{Combine, Fold};
pub use passes::sum_into;
pub use reduction::{Choices, Reduction, reduced_shape};
pub use scan::Scan;
