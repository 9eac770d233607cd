//! Lets operations take and give complex tensors, which problems hold as real ones with a last axis of 2.

use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::runtime::pairs;
use crate::shape::TensorSpec;

/// `spec` as the problem holds it. `holds_complex` is `None` in an operation that knows nothing of complex numbers.
pub fn stored(name: &str, spec: &TensorSpec, holds_complex: Option<bool>) -> Result<TensorSpec> {
    let Some(holds_complex) = holds_complex else { return Ok(spec.clone()) };
    let is_complex = spec.dtype().is_complex();
    let is_pairs = matches!(spec.dtype(), DType::F16 | DType::BF16) && spec.shape().last() == Some(&2);
    if holds_complex {
        ensure!(is_complex || is_pairs, "{name} must be complex, or f16 or bf16 with a last axis of 2, not {spec}");
    } else {
        ensure!(!is_complex, "{name} must be real, not {spec}");
    }
    Ok(pairs(spec))
}

/// A stored complex operand as the caller sees it.
pub fn shown(spec: &TensorSpec) -> TensorSpec {
    let dtype = match spec.dtype() {
        DType::F32 => DType::ComplexF32,
        DType::F64 => DType::ComplexF64,
        _ => return spec.clone(),
    };
    let shape = shape_of_numbers(spec);
    let strides = spec.strides()[..shape.len()].iter().map(|stride| stride / 2).collect();
    TensorSpec { dtype, shape: shape.into(), strides, ..spec.clone() }
}

/// The shape of a stored complex tensor without its last axis.
pub fn shape_of_numbers(spec: &TensorSpec) -> &[usize] {
    spec.shape().split_last().map_or(&[], |(_, shape)| shape)
}
