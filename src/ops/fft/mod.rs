//! Fourier transforms of any length, and arithmetic on their results.

mod arithmetic;
mod backward;
mod problem;
mod reference;

pub use arithmetic::{ComplexFields, ComplexFunction};
pub use problem::{FftFields, FftNorm};

use super::shared::Entry;

pub(super) const OPERATIONS: &[Entry] = &[Entry::of::<FftFields>(), Entry::of::<ComplexFields>()];
