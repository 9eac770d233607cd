//! The one-call form of the operations that give elements and their indices.

use crate::api::family;
use crate::api::traits::Options;
use crate::dtype::DType;
use crate::error::Result;
use crate::runtime::{Bindings, Tensor};
use crate::shape::TensorSpec;

/// Allocates `y` and as many i64 `indices`, and runs on them.
pub fn apply_with_indices(options: &dyn Options, x: &Tensor, y: &TensorSpec) -> Result<(Tensor, Tensor)> {
    let indices = Tensor::empty(x.device(), &TensorSpec::new(DType::I64, y.shape())?)?;
    let y = Tensor::empty(x.device(), y)?;
    family::run(options, &Bindings::default().tensor("x", x).tensor("y", &y).tensor("indices", &indices))?;
    Ok((y, indices))
}
