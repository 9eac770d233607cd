//! Convolution, plain and transposed, and the sum of overlapping blocks.

use super::operator::{Operator, one, other_dtypes};
use super::site::{Site, factor};
use super::window::{Window, keeps_size, per_axis, shared_out, spatial, whole_padding, window_and};
use crate::Result;
use crate::error::ensure;
use crate::onnx::values::{Call, Value, element_count};

pub const PLAIN: &str = window_and!("group:count kernel_shape:counts");
const TRANSPOSED: &str = window_and!("group:count kernel_shape:counts output_padding:amounts output_shape:ints");

pub const OPERATORS: &[Operator] = &[
    one("Conv", 2..=3, |site| biased(site, plain(site, site.x()?, site.input(1)?)?.result()?))
        .with(PLAIN)
        .refusing(other_dtypes),
    one("ConvTranspose", 2..=3, |site| biased(site, transposed(site)?)).with(TRANSPOSED).refusing(other_dtypes),
    one("Col2Im", 3..=3, sum_of_blocks).with("dilations:counts pads:sides strides:counts").knowing(&[1, 2]),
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

/// Adds each element of each block into its place in a padded image, and then crops that.
fn sum_of_blocks(site: &Site<'_>) -> Result<Value> {
    let (x, image, block) = (site.x()?, site.shape(1)?, site.shape(2)?);
    let ([batch, rows, blocks], axes) = (x.sizes()?, image.len());
    ensure!(axes == block.len() && (1..=3).contains(&axes), "blocks of {block:?} do not suit an image of {image:?}");
    let (strides, dilations) = (per_axis(site, "strides", axes, 1)?, per_axis(site, "dilations", axes, 1)?);
    let pads = per_axis(site, "pads", 2 * axes, 0)?;
    // The axes of `places` are those within a block, and then those from block to block.
    let (mut places, mut padded) = (Value::integers(&[], [0])?, Vec::new());
    for axis in 0..axes {
        let size = factor("image_shape", image[axis] as i64, 1)? + pads[axis] + pads[axes + axis];
        let reach = (factor("block_shape", block[axis] as i64, 1)? - 1) * dilations[axis] + 1;
        ensure!(reach <= size, "a block of {reach} is larger than the padded image {size}");
        let within = Value::counting(block[axis])?.scaled(dilations[axis] as f64)?.along(axis, 2 * axes)?;
        let starts = Value::counting((size - reach) / strides[axis] + 1)?.scaled(strides[axis] as f64)?;
        places = places.scaled(size as f64)?.plus(&within)?.plus(&starts.along(axes + axis, 2 * axes)?)?;
        padded.push(size);
    }
    let places = places.flatten(axes)?;
    let channels = rows / places.shape[0];
    ensure!(blocks == places.shape[1], "the image has {} blocks, not {blocks}", places.shape[1]);
    let zeros = Value::real(x.dtype, 0.0)?.broadcast(&[batch, channels, element_count(&padded)?])?;
    let source = x.regroup(1..2, &[channels, places.shape[0]])?;
    let sums = Call::on("index_put", &zeros).shaped("indices", &places).operand("source", &source);
    let sums = sums.field("axis", 2).field("combine", "add").result()?.regroup(2..3, &padded)?;
    (0..axes).try_fold(sums, |sums, axis| sums.narrow(2 + axis, pads[axis], image[axis]))
}
