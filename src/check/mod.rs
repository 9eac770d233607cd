//! Verifies plans against the host reference, for any operation.

mod operands;
mod sweep;
mod trial;
mod values;

pub use operands::Operands;
pub use sweep::{check_problem, random_problem};
pub use trial::Trial;
pub use values::{decode, encode};
