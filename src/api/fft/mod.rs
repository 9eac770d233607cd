//! Fourier transforms ([`Fft`]), and the arithmetic on complex tensors that goes between two of them.

mod arithmetic;
mod transform;

pub use crate::ops::fft::FftNorm;
pub use arithmetic::{ComplexBinary, ComplexBinaryArgs, ComplexUnary, ComplexUnaryArgs};
pub use transform::{Fft, FftArgs, FftBackwardArgs, next_fast_len};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/fft.md")]
struct Guide;
