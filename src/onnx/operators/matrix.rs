//! Matrix products.

use super::operator::{Operator, one};
use super::site::Site;
use crate::error::ensure;
use crate::onnx::values::Value;
use crate::{DType, Result};

pub const OPERATORS: &[Operator] = &[
    one("Gemm", 2..=3, gemm)
        .with("alpha:real beta:real transA:int transB:int")
        .refusing(|preview| preview.dtype_unless(DType::is_float)),
    one("MatMul", 2..=2, |site| site.x()?.product(site.input(1)?)),
];

/// The scale and the sum are fused into the product later, like any others.
fn gemm(site: &Site<'_>) -> Result<Value> {
    let factor = |index, name| {
        let factor = site.input(index)?;
        if site.flag(name) && factor.rank() > 1 { factor.transpose() } else { Ok(factor.clone()) }
    };
    site.input(1)?.sizes::<2>()?;
    let y = factor(0, "transA")?.product(&factor(1, "transB")?)?.scaled(site.real("alpha", 1.0))?;
    let Some(c) = site.optional(2).filter(|_| site.real("beta", 1.0) != 0.0) else { return Ok(y) };
    ensure!(c.broadcasts_to(&y.shape), "C {:?} does not broadcast to the product {:?}", c.shape, y.shape);
    y.plus(&c.scaled(site.real("beta", 1.0))?)
}
