//! Fourier transforms of any length.
//!
//! `transform` takes a problem axis by axis, `axis` cuts each into passes over `lines`, and `tiled` or `vector`
//! launches a pass.

mod arithmetic;
mod axis;
mod banks;
mod butterfly;
pub mod convolution;
mod lengths;
mod lines;
mod parameters;
mod pointwise;
mod problem;
mod reference;
mod tables;
mod tiled;
mod transform;
mod vector;

pub use arithmetic::{ComplexFields, ComplexFunction};
pub use lengths::next_fast_len;
pub use problem::{FftFields, FftNorm};
pub use transform::Kind;

use super::Entry;

pub(super) const OPERATIONS: &[Entry] = &[Entry::of::<FftFields>(), Entry::of::<ComplexFields>()];
