//! The public operations.

mod ahead;
mod complex;
mod family;
mod macros;
mod options;
mod parts;
mod plan;
mod specs;
mod traits;

pub mod attention;
pub mod by_name;
pub mod fft;
pub mod framework;
pub mod indexing;
pub mod layers;
pub mod matrix;
pub mod quantized;
pub mod random;
pub mod tuning;

pub use family::Backward;
pub use plan::Plan;
pub use traits::{Differentiable, Family};
