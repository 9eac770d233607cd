//! Normalisation. Each weight and bias is a step of its own here, and is fused later where the library takes it.

use super::operator::{Operator, many, one, other_dtypes};
use super::site::{Site, axes_of};
use crate::Result;
use crate::error::ensure;
use crate::onnx::values::{Call, Function, Value};

const OVER_LAST_AXES: &str = "axis:int epsilon:real stash_type:1";

pub const OPERATORS: &[Operator] = &[
    // `momentum` concerns only training, which is refused.
    one("BatchNormalization", 5..=5, batch).with("epsilon:real momentum:real training_mode:0"),
    one("GroupNormalization", 3..=3, |site| group(site, site.count("num_groups")?))
        .with("epsilon:real num_groups:count! stash_type:1")
        .refusing(other_dtypes),
    one("InstanceNormalization", 3..=3, |site| group(site, channels(site.x()?)?))
        .with("epsilon:real")
        .refusing(other_dtypes),
    many("LayerNormalization", 2..=3, 3, layer).with(OVER_LAST_AXES).refusing(other_dtypes),
    one("LpNormalization", 1..=1, by_length).with("axis:int p:1|2"),
    one("LRN", 1..=1, local_response).with("alpha:real beta:real bias:real size:count!").refusing(other_dtypes),
    one("MeanVarianceNormalization", 1..=1, mean_variance).with("axes:ints epsilon:real"),
    one("RMSNormalization", 2..=2, root_mean_square).with(OVER_LAST_AXES).refusing(other_dtypes),
];

fn channels(x: &Value) -> Result<usize> {
    Ok(x.shape[x.axis(1)?])
}

fn epsilon(site: &Site<'_>) -> f64 {
    site.real("epsilon", 1e-5)
}

fn batch(site: &Site<'_>) -> Result<Value> {
    let x = site.x()?;
    let each = |index| site.input(index)?.widened()?.reshape(&[channels(x)?])?.along(1, x.rank());
    let scale = each(1)?.over(&each(4)?.apply_with(Function::Add, &[epsilon(site)])?.apply(Function::Sqrt, &[])?)?;
    x.times(&scale)?.plus(&each(2)?.minus(&each(3)?.times(&scale)?)?)
}

fn group(site: &Site<'_>, groups: usize) -> Result<Value> {
    let (x, channels) = (site.x()?, channels(site.x()?)?);
    // Before opset 21, there is a weight for each group.
    let each = |index| match site.input(index)? {
        given if given.count() == groups => given.reshape(&[groups])?.repeat_each(0, channels / groups.max(1)),
        given => given.reshape(&[channels]),
    };
    let call = Call::on("group_norm", x).field("groups", groups).field("eps", epsilon(site));
    call.flagged("weight", &each(1)?).flagged("bias", &each(2)?).result()
}

/// `call` over the axes from `axis` on, times the weight.
fn over_last_axes(site: &Site<'_>, call: Call) -> Result<Value> {
    let (x, axis, weight) = (site.x()?, site.axis(-1)?, site.input(1)?);
    ensure!(weight.broadcasts_to(&x.shape), "the scale {:?} does not broadcast to {:?}", weight.shape, x.shape);
    let rows = x.regroup(axis..x.rank(), &[x.shape[axis..].iter().product()])?;
    let y = call.shaped("x", &rows).field("eps", epsilon(site)).field("weight", false).result()?;
    y.reshape(&x.shape)?.cast(weight.dtype)?.times(weight)
}

fn root_mean_square(site: &Site<'_>) -> Result<Value> {
    over_last_axes(site, Call::new("rms_norm"))
}

fn layer(site: &Site<'_>) -> Result<Vec<Value>> {
    let y = over_last_axes(site, Call::new("layer_norm").field("bias", false))?;
    let mut results = vec![site.optional(2).map_or(Ok(y.clone()), |bias| y.plus(bias))?];
    if site.wants(1) || site.wants(2) {
        let (mean, variance) = moments(&site.x()?.widened()?, &Vec::from_iter(site.axis(-1)?..y.rank()))?;
        results.extend([mean, variance.apply_with(Function::Other("1 / sqrt($0 + $1)"), &[epsilon(site)])?]);
    }
    Ok(results)
}

fn moments(x: &Value, axes: &[usize]) -> Result<(Value, Value)> {
    let mean = x.reduce("mean", axes)?;
    let deviation = x.minus(&mean)?;
    Ok((mean, deviation.times(&deviation)?.reduce("mean", axes)?))
}

fn mean_variance(site: &Site<'_>) -> Result<Value> {
    let x = site.x()?.widened()?;
    let axes = axes_of(&site.ints("axes").unwrap_or(vec![0, 2, 3]), x.rank())?;
    let (mean, variance) = moments(&x, &if axes.is_empty() { (0..x.rank()).collect() } else { axes })?;
    let spread = variance.apply(Function::Sqrt, &[])?.apply_with(Function::Add, &[site.real("epsilon", 1e-9)])?;
    x.minus(&mean)?.over(&spread)?.cast(site.x()?.dtype)
}

fn by_length(site: &Site<'_>) -> Result<Value> {
    let (x, axis) = (site.x()?, site.axis(-1)?);
    let length = match site.int("p", 2) {
        1 => x.widened()?.reduce("l1", &[axis])?,
        _ => x.widened()?.reduce("sum_of_squares", &[axis])?.apply(Function::Sqrt, &[])?,
    };
    x.apply(Function::Other("$1 == 0 ? 0 : $0 / $1"), &[&length])
}

fn local_response(site: &Site<'_>) -> Result<Value> {
    let (x, size) = (site.x()?.widened()?, site.count("size")?);
    let shape = [x.shape[x.axis(0)?], 1, channels(&x)?, x.shape[2..].iter().product()];
    let sides = [(size as i64 - 1) / 2, size as i64 / 2];
    let squares = x.times(&x)?.reshape(&shape)?.pad(&[[0, 0], [0, 0], sides, [0, 0]], "constant", 0.0)?;
    let means = Call::on("avg_pool", &squares).field("kernel", [size, 1]).field("stride", 1).result()?;
    let numbers = [site.real("bias", 1.0), site.real("alpha", 1e-4), site.real("beta", 0.75)];
    let divisor = means.reshape(&x.shape)?.apply_with(Function::Other("pow($1 + $2 * $0, $3)"), &numbers)?;
    x.over(&divisor)?.cast(site.x()?.dtype)
}
