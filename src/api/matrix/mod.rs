//! Matrix products ([`Gemm`]) and convolutions ([`Conv`]), each with a fused bias, residual and activation.

mod conv;
mod gemm;

pub use crate::ops::conv::ConvAlgorithm;
pub use crate::plan::Precision;
pub use conv::{Conv, ConvArgs, ConvBackwardArgs};
pub use gemm::{Gemm, GemmArgs, GemmBackwardArgs};
