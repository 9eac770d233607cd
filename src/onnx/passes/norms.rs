//! Recognises layer, RMS and group norms, and log-softmax, that an exporter has spelled out.

use super::pattern::{Uses, either_way, inputs_of, real, reshaped_from};
use crate::onnx::values::Function::{Add, Div, Exp, Log, Mul, Sqrt, Sub};
use crate::onnx::values::{Call, Value};

pub fn recognise(value: &Value, _: &Uses) -> Option<Value> {
    over_axes(value).or_else(|| over_groups(value)).or_else(|| log_softmax(value))
}

/// What `value` is the reduction `name` of, and over which axes.
fn reduction<'a>(value: &'a Value, name: &str) -> Option<(&'a Value, Vec<usize>)> {
    let fields = Call::of(value, &["reduce"])?.header.fields;
    let axes = fields["axes"].as_array()?.iter().filter_map(|axis| Some(axis.as_u64()? as usize)).collect();
    (fields["fn"] == name).then(|| (&value.inputs[0], axes))
}

/// d / √(mean(d²) + ε), which is a layer norm if d is x − mean(x).
fn over_axes(value: &Value) -> Option<Value> {
    let reciprocal_of = |value| inputs_of(value, Div).filter(|[one, _]| real(one) == Some(1.0)).map(|[_, root]| root);
    let by_reciprocal = || either_way(value, Mul, |d, reciprocal| Some((d, reciprocal_of(reciprocal)?)));
    let (d, root) = inputs_of(value, Div).map(|[d, root]| (d, root)).or_else(by_reciprocal)?;
    let [sum] = inputs_of(root, Sqrt)?;
    let ((square, axes), eps) = either_way(sum, Add, |mean, eps| Some((reduction(mean, "mean")?, real(eps)?)))?;
    inputs_of(square, Mul).filter(|[a, b]| a == d && b == d)?;
    let centred =
        inputs_of(d, Sub).filter(|[x, mean]| reduction(mean, "mean").is_some_and(|(of, over)| of == x && over == axes));
    let (call, x) = match centred {
        Some([x, _]) => (Call::new("layer_norm").field("bias", false), x),
        None => (Call::new("rms_norm"), d),
    };
    let (mut order, kept) = (Vec::from_iter(0..x.rank()), x.rank() - axes.len());
    order.sort_by_key(|axis| axes.contains(axis));
    let moved = x.permute(&order).ok()?;
    let rows = moved.regroup(kept..x.rank(), &[moved.shape[kept..].iter().product()]).ok()?;
    let y = call.shaped("x", &rows).field("eps", eps).field("weight", false).result().ok()?;
    y.reshape(&moved.shape).ok()?.unpermute(&order).ok()
}

/// PyTorch writes a group norm as an instance norm of x seen as [batch, groups, the rest], which would need a copy.
fn over_groups(value: &Value) -> Option<Value> {
    let call = Call::of(reshaped_from(value)?, &["group_norm"])?;
    let is_all = |name, wanted| Some(call.get(name)?.numbers().ok()??.iter().all(|number| number.real() == wanted));
    let grouped = call.get("x")?;
    let x = reshaped_from(grouped).filter(|x| x.shape == value.shape && x.shape.first() == grouped.shape.first())?;
    let plain = Call::on("group_norm", x).field("weight", false).field("bias", false);
    let plain = ["groups", "eps"].iter().fold(plain, |plain, &name| plain.field(name, &call.header.fields[name]));
    (is_all("weight", 1.0)? && is_all("bias", 0.0)?).then(|| plain.result().ok())?
}

/// z − log(sum(exp(z))), where z is x − max(x).
fn log_softmax(value: &Value) -> Option<Value> {
    let [z, logarithm] = inputs_of(value, Sub)?;
    let ([x, largest], [sum]) = (inputs_of(z, Sub)?, inputs_of(logarithm, Log)?);
    let ((terms, axes), (searched, searched_axes)) = (reduction(sum, "sum")?, reduction(largest, "max")?);
    let ([exponent], &[axis]) = (inputs_of(terms, Exp)?, &axes[..]) else { return None };
    (exponent == z && searched == x && searched_axes == axes).then(|| x.log_softmax(axis).ok())?
}
