//! The classification losses.

use super::operator::{Operator, many, one};
use super::site::Site;
use crate::onnx::values::{Call, Function, Value};
use crate::{DType, Result};

const ATTRIBUTES: &str = "ignore_index:int reduction:none|sum|mean";

pub const OPERATORS: &[Operator] = &[
    one("NegativeLogLikelihoodLoss", 2..=3, |site| likelihood(site, site.x()?)).with(ATTRIBUTES),
    many("SoftmaxCrossEntropyLoss", 2..=3, 2, cross_entropy).with(ATTRIBUTES),
];

fn cross_entropy(site: &Site<'_>) -> Result<Vec<Value>> {
    let logarithms = site.x()?.log_softmax(site.x()?.axis(1)?)?;
    Ok(vec![likelihood(site, &logarithms)?, logarithms])
}

fn likelihood(site: &Site<'_>, logarithms: &Value) -> Result<Value> {
    let (wide, targets) = (logarithms.widened()?, site.input(1)?.cast(DType::I64)?);
    let is_ignored = targets.compare(Function::Equal, &Value::integers(&[], [site.int("ignore_index", i64::MIN)])?)?;
    let unless_ignored = |value: &Value| is_ignored.choose(&Value::real(value.dtype, 0.0)?, value);
    let classes = unless_ignored(&targets)?;
    let picked = Call::on("gather", &wide).shaped("indices", &classes.unsqueeze(1)?).field("axis", 1).result()?;
    let weights = match site.optional(2) {
        Some(weights) => weights.widened()?.reshape(&wide.shape[1..2])?.select(0, &classes)?,
        None => Value::real(wide.dtype, 1.0)?,
    };
    let losses = unless_ignored(&picked.at(1, 0)?.times(&weights)?.apply(Function::Neg, &[])?)?;
    let total = |value: &Value| value.reshape(&[value.count()])?.reduce("sum", &[0])?.reshape(&[]);
    match site.text("reduction", "mean") {
        "none" => losses,
        "sum" => total(&losses)?,
        _ => total(&losses)?.over(&total(&unless_ignored(&weights)?)?)?,
    }
    .cast(logarithms.dtype)
}
