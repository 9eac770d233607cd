//! The option `f16`: products read and write f16, and what lies between them stays in f16 where it can.
//!
//! Each narrowed result is cast back to f32, so all that follows stays valid. Such a cast then meets the next product's
//! cast to f16 and both vanish, or it becomes part of an elementwise kernel, which computes in f32 anyway.

use serde_json::json;

use super::pattern::{Uses, Viewed, inputs_of};
use crate::DType;
use crate::onnx::values::Function::Cast;
use crate::onnx::values::{Call, Op, Value};

const PRODUCTS: &[&str] = &["gemm", "conv", "conv_transpose", "attention"];
const FOLLOWERS: &[&str] =
    &["max_pool", "avg_pool", "interpolate", "pad", "unary", "layer_norm", "rms_norm", "group_norm"];

pub fn narrow(value: &Value, uses: &Uses) -> Option<Value> {
    if value.dtype != DType::F32 || value.is_constant {
        return None;
    }
    let narrow = if let Some(call) = Call::of(value, PRODUCTS) {
        product(call, uses)?
    } else if let Some(call) = Call::of(value, FOLLOWERS).filter(|call| call.header.results.len() == 1) {
        call.shaped("x", widened_from(&value.inputs[0])?).result().ok()?
    } else if matches!(value.op, Op::View(_) | Op::Concatenate(_)) {
        let inputs = value.inputs.iter().map(|input| widened_from(input).cloned()).collect::<Option<_>>()?;
        Value::new(value.op.clone(), inputs, DType::F16, value.shape.clone()).ok()?
    } else {
        return None;
    };
    narrow.cast(DType::F32).ok()
}

/// A mask's large numbers do not fit f16, and the integer products need every bit.
fn product(mut call: Call, uses: &Uses) -> Option<Value> {
    if call.inputs[..2].iter().any(holds_integers) {
        return None;
    }
    // Where attention could not be fused, its mask has become a bias or a residual of the scores.
    let may_be_masked = call.header.op == "gemm" && !call.inputs[1].is_constant && call.inputs.len() > 2;
    let narrows = |name| name != "mask" && (!may_be_masked || ["a", "b"].contains(&name));
    for (_, input) in call.header.operands().zip(&mut call.inputs).filter(|&(name, _)| narrows(name)) {
        *input = narrowed(input, uses)?;
    }
    if may_be_masked { call.field("dtypes", json!({"y": DType::F32})) } else { call }.result().ok()
}

fn widened_from(value: &Value) -> Option<&Value> {
    inputs_of(value, Cast).map(|[inner]| inner).filter(|inner| inner.dtype == DType::F16)
}

fn holds_integers(value: &Value) -> bool {
    let source =
        std::iter::successors(Some(value), |value| matches!(value.op, Op::View(_)).then(|| &value.inputs[0])).last();
    source.and_then(|source| inputs_of(source, Cast)).is_some_and(|[inner]| inner.dtype.is_integer())
}

/// The cast goes under any views, where it may join the kernel that computes them.
fn narrowed(value: &Value, uses: &Uses) -> Option<Value> {
    let viewed = Viewed::new(value, uses);
    viewed.of(widened_from(&viewed.base).cloned().or_else(|| viewed.base.cast(DType::F16).ok())?)
}
