//! The public operations.

mod complex;
mod family;
mod macros;
mod options;
mod plan;
mod specs;

pub mod attention;
pub mod by_name;
pub mod embedding;
pub mod fft;
pub mod indexing;
pub mod layers;
pub mod matrix;
pub mod random;
pub mod tuning;

pub use family::{Backward, Differentiable, Family};
pub use plan::Plan;
