//! Matrix products and convolutions.

mod conv;
mod gemm;

pub use crate::ops::conv::ConvAlgorithm;
pub use conv::{Conv, ConvArgs, ConvBackwardArgs};
pub use gemm::{Gemm, GemmArgs, GemmBackwardArgs};
