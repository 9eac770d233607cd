//! Verifies plans against the host reference, for any operation.

mod case;
mod coverage;
mod operands;
mod sample;
mod suite;
mod trial;
mod values;

pub use case::{Case, check_problem};
pub use coverage::{Coverage, Depth};
pub use operands::Operands;
pub use sample::random_problem;
pub use suite::{Failure, Findings, Scope, Suite};
pub use trial::Trial;
pub use values::{decode, encode};
