//! Reductions, running sums and softmax.

use super::operator::{Operator, one};
use super::site::{Site, axes_of};
use crate::Result;
use crate::onnx::values::{Call, Function, Value};

const SEARCH: &str = "axis:int keepdims:int select_last_index:int";
const RUNNING: &str = "exclusive:int reverse:int";

const fn reduction(name: &'static str, lower: fn(&Site<'_>) -> Result<Value>) -> Operator {
    one(name, 1..=2, lower).with("axes:ints keepdims:int noop_with_empty_axes:int").knowing(&[1])
}

pub const OPERATORS: &[Operator] = &[
    one("ArgMax", 1..=1, |site| search(site, "argmax")).with(SEARCH),
    one("ArgMin", 1..=1, |site| search(site, "argmin")).with(SEARCH),
    one("CumProd", 2..=2, |site| running(site, "prod")).with(RUNNING).knowing(&[1]),
    one("CumSum", 2..=2, |site| running(site, "sum")).with(RUNNING).knowing(&[1]),
    one("Hardmax", 1..=1, |site| over_rows(site, hardmax)).with("axis:int"),
    one("LogCumSumExp", 1..=1, |site| scan(site.x()?, "log_sum_exp", site.axis(0)?).result()).with("axis:int"),
    one("LogSoftmax", 1..=1, |site| over_rows(site, Value::log_softmax)).with("axis:int"),
    reduction("ReduceL1", |site| reduce(site, |x, axes| x.reduce("l1", axes))),
    reduction("ReduceL2", |site| {
        reduce(site, |x, axes| x.widened()?.reduce("sum_of_squares", axes)?.apply(Function::Sqrt, &[]))
    }),
    reduction("ReduceLogSum", |site| {
        reduce(site, |x, axes| x.widened()?.reduce("sum", axes)?.apply(Function::Log, &[]))
    }),
    reduction("ReduceLogSumExp", |site| reduce(site, |x, axes| as_reals(x)?.reduce("log_sum_exp", axes))),
    reduction("ReduceMax", |site| reduce(site, |x, axes| x.reduce("max", axes))),
    reduction("ReduceMean", |site| reduce(site, mean)),
    reduction("ReduceMin", |site| reduce(site, |x, axes| x.reduce("min", axes))),
    reduction("ReduceProd", |site| reduce(site, |x, axes| x.reduce("prod", axes))),
    reduction("ReduceSum", |site| reduce(site, |x, axes| x.reduce("sum", axes))),
    reduction("ReduceSumSquare", |site| reduce(site, |x, axes| x.reduce("sum_of_squares", axes))),
    one("Softmax", 1..=1, |site| over_rows(site, Value::softmax)).with("axis:int"),
];

fn as_reals(x: &Value) -> Result<Value> {
    if x.dtype.is_float() { Ok(x.clone()) } else { x.widened() }
}

/// Drops the reduced `axes`, unless the node keeps them.
fn finished(site: &Site<'_>, y: &Value, axes: &[usize]) -> Result<Value> {
    let stays = |axis: &usize| site.int("keepdims", 1) != 0 || !axes.contains(axis);
    y.reshape(&Vec::from_iter((0..y.rank()).filter(stays).map(|axis| y.shape[axis])))
}

fn reduce(site: &Site<'_>, how: fn(&Value, &[usize]) -> Result<Value>) -> Result<Value> {
    let x = site.x()?;
    let mut axes = axes_of(&site.list("axes", 1)?.unwrap_or_default(), x.rank())?;
    if axes.is_empty() && !site.flag("noop_with_empty_axes") {
        axes.extend(0..x.rank());
    }
    finished(site, &how(x, &axes)?.cast(x.dtype)?, &axes)
}

fn mean(x: &Value, axes: &[usize]) -> Result<Value> {
    if x.dtype.is_float() {
        return x.reduce("mean", axes);
    }
    x.reduce("sum", axes)?.apply_with(Function::Div, &[axes.iter().map(|&axis| x.shape[axis] as f64).product()])
}

fn search(site: &Site<'_>, name: &str) -> Result<Value> {
    let (x, axis) = (site.x()?, site.axis(0)?);
    if !site.flag("select_last_index") {
        return finished(site, &x.reduce(name, &[axis])?, &[axis]);
    }
    let from_end = Call::on("flip", x).field("axes", [axis]).result()?.reduce(name, &[axis])?;
    finished(site, &Value::integers(&[], [x.shape[axis] as i64 - 1])?.minus(&from_end)?, &[axis])
}

fn scan(x: &Value, name: &str, axis: usize) -> Call {
    Call::on("scan", x).field("fn", name).field("axis", axis)
}

fn running(site: &Site<'_>, name: &str) -> Result<Value> {
    let x = site.x()?;
    let call = scan(x, name, x.axis(site.number(1, None)?.whole())?);
    call.field("exclusive", site.flag("exclusive")).field("reverse", site.flag("reverse")).result()?.cast(x.dtype)
}

/// Before opset 13, a row is all the axes from `axis` on.
fn over_rows(site: &Site<'_>, how: fn(&Value, usize) -> Result<Value>) -> Result<Value> {
    let (x, is_old) = (site.x()?, site.node.version < 13);
    match site.axis(if is_old { 1 } else { -1 })? {
        axis if is_old && axis + 1 < x.rank() => how(&x.flatten(axis)?, 1)?.reshape(&x.shape),
        axis => how(x, axis),
    }
}

fn hardmax(x: &Value, axis: usize) -> Result<Value> {
    x.reduce("argmax", &[axis])?.compare(Function::Equal, &x.positions(axis)?)?.cast(x.dtype)
}
