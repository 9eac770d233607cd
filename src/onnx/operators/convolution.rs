//! Convolution, plain and transposed.

use super::operator::{Operator, one};
use super::site::{Site, factor};
use super::window::{Window, keeps_size, per_axis, shared_out, spatial, whole_padding};
use crate::Result;
use crate::error::ensure;
use crate::onnx::values::{Call, Value};

pub const PLAIN: &str =
    "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID| dilations:ints group:int kernel_shape:ints pads:ints strides:ints";
const TRANSPOSED: &str = "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID| dilations:ints group:int kernel_shape:ints \
    pads:ints strides:ints output_padding:ints output_shape:ints";

pub const OPERATORS: &[Operator] = &[
    one("Conv", 2..=3, |site| biased(site, plain(site, site.x()?, site.input(1)?)?.result()?)).with(PLAIN),
    one("ConvTranspose", 2..=3, |site| biased(site, transposed(site)?)).with(TRANSPOSED),
];

/// The bias is fused into the convolution later, like any other.
fn biased(site: &Site<'_>, y: Value) -> Result<Value> {
    let Some(bias) = site.optional(2) else { return Ok(y) };
    y.plus(&bias.reshape(&y.shape[1..2])?.along(1, y.rank())?)
}

fn call(op: &'static str, site: &Site<'_>, window: &Window, x: &Value, w: &Value) -> Result<Call> {
    let call = Call::on(op, x).shaped("w", w).field("groups", factor("group", site.int("group", 1), 1)?);
    Ok(call.field("stride", &window.strides).field("dilation", &window.dilations))
}

pub fn plain(site: &Site<'_>, x: &Value, w: &Value) -> Result<Call> {
    let window = Window::new(site, Some(w))?;
    Ok(call("conv", site, &window, x, w)?.field("padding", &window.padding))
}

fn transposed(site: &Site<'_>) -> Result<Value> {
    let (x, w) = (site.x()?, site.input(1)?);
    let (window, sizes) = (Window::explicit(site, Some(w))?, spatial(x)?);
    let extra = per_axis(site, "output_padding", sizes.len(), 0)?;
    let stated = site.ints("output_shape").unwrap_or_default();
    ensure!([0, sizes.len(), x.rank()].contains(&stated.len()), "output_shape has {} entries", stated.len());
    let (mut padding, mut added) = (Vec::new(), Vec::new());
    for (axis, &size) in sizes.iter().enumerate() {
        let whole = ((size - 1) * window.strides[axis] + window.reach(axis) + extra[axis]) as i64;
        let [before, after] = match stated.len() {
            0 if keeps_size(site) => shared_out(site, (whole - (size * window.strides[axis]) as i64).max(0)),
            0 => window.padding[axis].map(|side| side as i64),
            count => match whole - factor("output_shape", stated[count - sizes.len() + axis], 1)? as i64 {
                short @ ..0 => [0, short],
                total => shared_out(site, total),
            },
        };
        // The library cuts the same from both sides, and can then put back less than a stride after.
        let cut = before.min(after - extra[axis] as i64 + window.strides[axis] as i64 - 1).max(0);
        let put_back = (cut - after + extra[axis] as i64).clamp(0, window.strides[axis] as i64 - 1);
        padding.push([cut, put_back]);
        added.push([cut - before, cut - put_back - after + extra[axis] as i64]);
    }
    let [cuts, put_back] = [0, 1].map(|part| Vec::from_iter(padding.iter().map(|parts| parts[part])));
    let y = call("conv_transpose", site, &window, x, w)?.field("padding", cuts).field("output_padding", put_back);
    y.result()?.pad(&whole_padding(added), "constant", 0.0)
}
