//! The kernels that many operations share. An engine plans launches on views, and knows of no operation.

pub mod activation;
pub mod fft;
pub mod fold;
pub mod fused_activation;
pub mod map;
pub mod matrix;
pub mod units;
