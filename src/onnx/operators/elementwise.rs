//! Operators on single elements.

use super::operator::{ANY, Operator, Preview, many, one};
use super::site::Site;
use crate::error::{ensure, ensure_fits};
use crate::onnx::stored::Number;
use crate::onnx::values::Function::{self, *};
use crate::onnx::values::Value;
use crate::{DType, Result};

const SOFTPLUS: Function = Other("maximum($0, 0.0) + log1p(exp(-abs($0)))");
const ELU: Function = Other("$2 * ($0 > 0 ? $0 : $1 * expm1($0))");
const CELU: Function = Other("$0 > 0 ? $0 : $1 * expm1($0 / $1)");
const SHRINK: Function = Other("$0 < -$1 ? $0 + $2 : $0 > $1 ? $0 - $2 : 0");

pub const OPERATORS: &[Operator] = &[
    one("Abs", 1..=1, |site| site.map(Abs)),
    one("Acos", 1..=1, |site| site.map(Other("acos($0)"))),
    one("Acosh", 1..=1, |site| site.map(Other("acosh($0)"))),
    one("Add", 2..=2, |site| site.map(Add)),
    one("And", 2..=2, |site| site.map(And)).since(7),
    one("Asin", 1..=1, |site| site.map(Other("asin($0)"))),
    one("Asinh", 1..=1, |site| site.map(Other("asinh($0)"))),
    one("Atan", 1..=1, |site| site.map(Other("atan($0)"))),
    one("Atanh", 1..=1, |site| site.map(Other("atanh($0)"))),
    one("BitShift", 2..=2, shift).with("direction:LEFT|RIGHT!"),
    one("BitwiseAnd", 2..=2, |site| site.map(Other("$0 & $1"))),
    one("BitwiseNot", 1..=1, |site| site.map(Other("~$0"))),
    one("BitwiseOr", 2..=2, |site| site.map(Other("$0 | $1"))),
    one("BitwiseXor", 2..=2, |site| site.map(Other("$0 ^ $1"))),
    // `saturate` and `round_mode` concern only the 8-bit floats.
    one("Cast", 1..=1, cast).with("to:dtype! saturate:int round_mode:text"),
    one("CastLike", 2..=2, |site| site.x()?.cast(site.input(1)?.dtype))
        .with("saturate:int round_mode:text")
        .measuring(&[1]),
    one("Ceil", 1..=1, |site| site.map(Ceil)),
    one("Celu", 1..=1, |site| site.x()?.apply_with(CELU, &[site.real("alpha", 1.0)])).with("alpha:real"),
    one("Clip", 1..=3, clip),
    one("Cos", 1..=1, |site| site.map(Other("cos($0)"))),
    one("Cosh", 1..=1, |site| site.map(Other("cosh($0)"))),
    one("Div", 2..=2, |site| site.map(Div)),
    many("Dropout", 1..=3, 2, dropout).with("ratio:real seed:int").knowing(&[1, 2]).refusing(training),
    one("Elu", 1..=1, |site| site.x()?.apply_with(ELU, &[site.real("alpha", 1.0), 1.0])).with("alpha:real"),
    one("Equal", 2..=2, |site| compare(site, Equal, [0, 1])),
    one("Erf", 1..=1, |site| site.map(Erf)),
    one("Exp", 1..=1, |site| site.map(Exp)),
    one("Expm1", 1..=1, |site| site.map(Other("expm1($0)"))),
    one("Floor", 1..=1, |site| site.map(Floor)),
    one("GeGLU", 2..=2, |site| gelu(site)?.times(site.input(1)?)).with("approximate:none|tanh"),
    one("Gelu", 1..=1, gelu).with("approximate:none|tanh"),
    one("Greater", 2..=2, |site| compare(site, Less, [1, 0])),
    one("GreaterOrEqual", 2..=2, |site| compare(site, LessOrEqual, [1, 0])),
    one("HardSigmoid", 1..=1, hard_sigmoid).with("alpha:real beta:real"),
    one("HardSwish", 1..=1, |site| site.x()?.activated("hardswish")),
    one("IsInf", 1..=1, is_infinite).with("detect_negative:int detect_positive:int"),
    one("IsNaN", 1..=1, |site| Value::map(IsNan, &[site.x()?], DType::Bool)),
    one("LeakyRelu", 1..=1, |site| site.x()?.apply_with(LeakyRelu, &[site.real("alpha", 0.01)])).with("alpha:real"),
    one("Less", 2..=2, |site| compare(site, Less, [0, 1])),
    one("LessOrEqual", 2..=2, |site| compare(site, LessOrEqual, [0, 1])),
    one("Log", 1..=1, |site| site.map(Log)),
    one("Log1p", 1..=1, |site| site.map(Other("log1p($0)"))),
    one("Max", 1..=ANY, |site| folded(site, Max)),
    one("Mean", 1..=ANY, |site| folded(site, Add)?.apply_with(Div, &[site.inputs.len() as f64])),
    one("Min", 1..=ANY, |site| folded(site, Min)),
    one("Mish", 1..=1, |site| site.x()?.activated("mish")),
    one("Mod", 2..=2, |site| site.map(if site.flag("fmod") { Fmod } else { Remainder })).with("fmod:0|1"),
    one("Mul", 2..=2, |site| site.map(Mul)),
    one("Neg", 1..=1, |site| site.map(Neg)),
    one("Not", 1..=1, |site| site.map(Not)).since(1),
    one("Or", 2..=2, |site| site.map(Or)).since(7),
    one("Pow", 2..=2, power),
    one("PRelu", 2..=2, |site| site.map(LeakyRelu)),
    one("Reciprocal", 1..=1, |site| Value::real(site.x()?.dtype, 1.0)?.over(site.x()?)),
    one("Relu", 1..=1, |site| site.x()?.apply_with(Max, &[0.0])),
    one("Round", 1..=1, |site| site.map(Round)),
    one("Selu", 1..=1, selu).with("alpha:real gamma:real"),
    one("Shrink", 1..=1, shrink).with("lambd:real bias:real").since(9),
    one("Sigmoid", 1..=1, |site| site.map(Sigmoid)),
    one("Sign", 1..=1, |site| site.map(Sign)),
    one("Sin", 1..=1, |site| site.map(Other("sin($0)"))),
    one("Sinh", 1..=1, |site| site.map(Other("sinh($0)"))),
    one("Softplus", 1..=1, |site| site.map(SOFTPLUS)),
    one("Softsign", 1..=1, |site| site.map(Other("$0 / (1 + abs($0))"))),
    one("Sqrt", 1..=1, |site| site.map(Sqrt)),
    one("Sub", 2..=2, |site| site.map(Sub)),
    one("Sum", 1..=ANY, |site| folded(site, Add)),
    one("SwiGLU", 2..=2, |site| swish(site)?.times(site.input(1)?)).with("alpha:real"),
    one("Swish", 1..=1, swish).with("alpha:real"),
    one("Tan", 1..=1, |site| site.map(Other("tan($0)"))),
    one("Tanh", 1..=1, |site| site.map(Tanh)),
    one("ThresholdedRelu", 1..=1, thresholded_relu).with("alpha:real"),
    one("Where", 3..=3, |site| site.x()?.choose(site.input(1)?, site.input(2)?)),
    one("Xor", 2..=2, |site| site.map(Xor)).since(7),
];

fn folded(site: &Site<'_>, function: Function) -> Result<Value> {
    site.all()?[1..].iter().try_fold(site.x()?.clone(), |so_far, next| so_far.apply(function, &[next]))
}

fn compare(site: &Site<'_>, function: Function, [left, right]: [usize; 2]) -> Result<Value> {
    site.input(left)?.compare(function, site.input(right)?)
}

fn cast(site: &Site<'_>) -> Result<Value> {
    ensure!(site.flag("to"), "`to` names no type");
    site.x()?.cast(site.dtype("to", DType::F32))
}

fn shift(site: &Site<'_>) -> Result<Value> {
    site.map(Other(if site.text("direction", "LEFT") == "LEFT" { "$0 << $1" } else { "$0 >> $1" }))
}

fn clip(site: &Site<'_>) -> Result<Value> {
    match (site.x()?, site.optional(1), site.optional(2)) {
        (x, Some(least), Some(most)) => x.apply(Clamp, &[least, most]),
        (x, Some(least), None) => x.apply(Max, &[least]),
        (x, None, Some(most)) => x.apply(Min, &[most]),
        (x, None, None) => Ok(x.clone()),
    }
}

/// Squares and cubes, which norms and GELU have, are far quicker as products.
fn power(site: &Site<'_>) -> Result<Value> {
    let (x, exponent) = (site.x()?, site.input(1)?);
    match exponent.number().map(Number::real).filter(|_| exponent.rank() <= x.rank()) {
        Some(2.0) => x.times(x),
        Some(3.0) => x.times(x)?.times(x),
        _ => site.map(Pow),
    }
}

fn training(preview: &Preview<'_>) -> Option<String> {
    let ratio = if preview.node.has_input(1) { preview.number(1)? } else { 0.5 };
    (preview.number(2)? != 0.0 && ratio != 0.0).then(|| "training_mode".into())
}

/// The mode may also come from an input, and then only a run can refuse it.
fn dropout(site: &Site<'_>) -> Result<Vec<Value>> {
    let (ratio, training) = (site.number(1, Some(Number::Real(0.5)))?, site.number(2, Some(Number::Whole(0)))?);
    ensure_fits!(training.whole() == 0 || ratio.real() == 0.0, "training mode is not supported");
    Ok(vec![site.x()?.clone(), Value::real(DType::Bool, 1.0)?.broadcast(&site.x()?.shape)?])
}

fn gelu(site: &Site<'_>) -> Result<Value> {
    site.x()?.activated(if site.text("approximate", "none") == "tanh" { "gelu_tanh" } else { "gelu" })
}

fn hard_sigmoid(site: &Site<'_>) -> Result<Value> {
    let line = site.x()?.scaled(site.real("alpha", 0.2))?.apply_with(Add, &[site.real("beta", 0.5)])?;
    line.apply_with(Clamp, &[0.0, 1.0])
}

fn is_infinite(site: &Site<'_>) -> Result<Value> {
    let x = site.x()?;
    let detects = |name, infinity| match site.int(name, 1) {
        0 => Value::real(DType::Bool, 0.0)?.broadcast(&x.shape),
        _ => x.compare(Equal, &Value::real(x.dtype, infinity)?),
    };
    detects("detect_negative", f64::NEG_INFINITY)?.apply(Or, &[&detects("detect_positive", f64::INFINITY)?])
}

fn selu(site: &Site<'_>) -> Result<Value> {
    site.x()?.apply_with(ELU, &[site.real("alpha", 1.673_263_2), site.real("gamma", 1.050_701)])
}

fn shrink(site: &Site<'_>) -> Result<Value> {
    site.x()?.widened()?.apply_with(SHRINK, &[site.real("lambd", 0.5), site.real("bias", 0.0)])?.cast(site.x()?.dtype)
}

fn swish(site: &Site<'_>) -> Result<Value> {
    site.x()?.times(&site.x()?.scaled(site.real("alpha", 1.0))?.apply(Sigmoid, &[])?)
}

fn thresholded_relu(site: &Site<'_>) -> Result<Value> {
    site.x()?.apply_with(Other("$0 > $1 ? $0 : 0"), &[site.real("alpha", 1.0)])
}
