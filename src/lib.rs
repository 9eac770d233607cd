//! Deep-learning primitives for any OpenCL 1.2 device.

mod api;
mod bench;
mod check;
mod cl;
mod device_info;
mod dtype;
mod error;
mod ops;
mod plan;
mod profile;
mod runtime;
mod shape;
mod tune;

pub use api::attention::*;
pub use api::embedding::*;
pub use api::fft::*;
pub use api::indexing::*;
pub use api::layers::*;
pub use api::matrix::*;
pub use api::random::*;
pub use api::tuning::*;
pub use api::{Backward, Differentiable, Family, Plan};
pub use device_info::{DeviceInfo, DeviceKind};
pub use dtype::{DType, Element};
pub use error::{Error, Result};
pub use ops::per_axis::PerAxis;
pub use runtime::{Device, DeviceOptions, PackedWeights, Tensor};
pub use shape::{Layout, TensorSpec};
pub use {half, ndarray, num_complex};

/// For the `clprim` binary, the tests and the benchmarks. Not part of the API: any release may change it.
#[doc(hidden)]
pub mod internal {
    macro_rules! expose {
        ($($layer:ident),+) => {$(
            pub mod $layer {
                pub use crate::$layer::*;
            }
        )+};
    }
    expose!(bench, check, ops, plan, profile, runtime, shape, tune);
}
