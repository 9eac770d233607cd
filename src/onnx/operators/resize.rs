//! Resizing and sampling.

use super::operator::{Operator, Preview, one, other_dtypes};
use super::site::{Site, axes_of, known};
use crate::Result;
use crate::error::{ensure, ensure_fits};
use crate::onnx::values::{Call, Function, Value};

// `extrapolation_value` and the input `roi` concern only tf_crop_and_resize, which is refused.
const RESIZE: &str = "antialias:0 axes:ints cubic_coeff_a:real exclude_outside:0 extrapolation_value:real \
    coordinate_transformation_mode:half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric \
    keep_aspect_ratio_policy:stretch|not_larger|not_smaller mode:nearest|linear|cubic \
    nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil";
const GRID_SAMPLE: &str =
    "align_corners:int mode:linear|bilinear|nearest|cubic|bicubic padding_mode:zeros|border|reflection";

pub const OPERATORS: &[Operator] = &[
    one("AffineGrid", 2..=2, affine_grid).with("align_corners:int").knowing(&[1]),
    one("GridSample", 2..=2, grid_sample).with(GRID_SAMPLE).refusing(grid_refusal),
    one("Resize", 1..=4, resize).with(RESIZE).knowing(&[2, 3]).refusing(resize_refusal),
];

fn mode<'a>(site: &'a Site<'_>, default: &'a str) -> &'a str {
    match site.text("mode", default) {
        "linear" => "bilinear",
        "cubic" => "bicubic",
        same => same,
    }
}

fn grid_refusal(preview: &Preview<'_>) -> Option<String> {
    let [x, grid] = [0, 1].map(|index| preview.dtype(index));
    let mixed = x.zip(grid).filter(|(x, grid)| x != grid).map(|(x, grid)| format!("a grid of {grid} on {x}"));
    other_dtypes(preview).or(mixed)
}

/// Bytes are resized as floats, which is exact only if they are picked and not blended.
fn resize_refusal(preview: &Preview<'_>) -> Option<String> {
    let is_nearest = preview.node.text("mode", "nearest") == "nearest";
    other_dtypes(preview).and(preview.dtype_unless(|dtype| is_nearest && dtype.size() == 1))
}

/// Each pixel's coordinates from -1 to 1, the last axis's first and then a 1, times the matrix of each image.
fn affine_grid(site: &Site<'_>) -> Result<Value> {
    let (theta, size) = (site.x()?.widened()?, site.shape(1)?);
    let sizes = size.get(2..).unwrap_or_default();
    let fits = !sizes.is_empty() && theta.shape == [size[0], sizes.len(), sizes.len() + 1];
    ensure!(fits, "matrices {:?} do not suit the size {size:?}", theta.shape);
    let coordinates = |axis: usize| {
        let count = sizes[axis] as f64;
        let (step, first) = match site.flag("align_corners") {
            true => (2.0 / (count - 1.0).max(1.0), -1.0),
            false => (2.0 / count, 1.0 / count - 1.0),
        };
        let line =
            Value::counting(sizes[axis])?.cast(theta.dtype)?.scaled(step)?.apply_with(Function::Add, &[first])?;
        line.along(axis, sizes.len())?.broadcast(sizes)
    };
    let columns = (0..sizes.len()).rev().map(coordinates).chain([Value::real(theta.dtype, 1.0)?.broadcast(sizes)]);
    let points = Value::stack(&columns.collect::<Result<Vec<_>>>()?, sizes.len())?.flatten(sizes.len())?;
    points.product(&theta.transpose()?)?.regroup(1..2, sizes)?.cast(site.x()?.dtype)
}

fn grid_sample(site: &Site<'_>) -> Result<Value> {
    let call = Call::on("grid_sample", site.x()?).shaped("grid", site.input(1)?).field("mode", mode(site, "linear"));
    call.field("padding", site.text("padding_mode", "zeros"))
        .field("align_corners", site.flag("align_corners"))
        .result()
}

/// Each axis's new size, and the factor by which its coordinates are scaled if that is not the sizes' ratio.
fn targets(site: &Site<'_>) -> Result<Vec<(usize, Option<f64>)>> {
    let x = site.x()?;
    let axes = site.ints("axes").map_or_else(|| Ok((0..x.rank()).collect()), |axes| axes_of(&axes, x.rank()))?;
    let given = |index| site.optional(index).filter(|input| input.count() > 0);
    let sizes = axes.iter().map(|&axis| x.shape[axis]);
    let resized: Vec<_> = if let Some(scales) = given(2) {
        let scales = Vec::from_iter(known(scales)?.iter().map(|scale| scale.real()));
        ensure!(scales.len() == axes.len() && scales.iter().all(|&scale| scale > 0.0), "its scales do not fit");
        // In f32, as other runtimes have it: 10 times the f32 nearest to 0.7 is then 7.
        sizes.zip(scales).map(|(size, scale)| ((size as f32 * scale as f32) as usize, Some(scale))).collect()
    } else {
        let wanted = site.shape(3)?;
        ensure!(wanted.len() == axes.len(), "sizes {wanted:?} must have an entry for each of the axes {axes:?}");
        let ratios = sizes.clone().zip(&wanted).map(|(size, &wanted)| wanted as f64 / size as f64);
        let common = match site.text("keep_aspect_ratio_policy", "stretch") {
            "not_larger" => ratios.reduce(f64::min),
            "not_smaller" => ratios.reduce(f64::max),
            _ => None,
        };
        let target = |(size, &wanted)| (common.map_or(wanted, |scale| (scale * size as f64).round() as usize), common);
        sizes.zip(&wanted).map(target).collect()
    };
    let mut targets = Vec::from_iter(x.shape.iter().map(|&size| (size, None)));
    axes.into_iter().zip(resized).for_each(|(axis, target)| targets[axis] = target);
    Ok(targets)
}

fn resize(site: &Site<'_>) -> Result<Value> {
    let (x, targets) = (site.x()?, targets(site)?);
    let changes = |&axis: &usize| targets[axis].0 != x.shape[axis] || targets[axis].1.is_some_and(|scale| scale != 1.0);
    let (changed, kept): (Vec<_>, Vec<_>) = (0..x.rank()).partition(changes);
    match changed.first() {
        None => Ok(x.clone()),
        Some(2..) if x.rank() <= 5 => interpolate(site, x, &targets[2..]),
        _ => {
            ensure_fits!(changed.len() <= 3, "resizing {} axes is not supported", changed.len());
            let order = [&kept[..], &changed].concat();
            let moved = x.permute(&order)?;
            let image = moved.regroup(0..kept.len(), &[1, moved.shape[..kept.len()].iter().product()])?;
            let resized = interpolate(site, &image, &Vec::from_iter(changed.iter().map(|&axis| targets[axis])))?;
            resized.regroup(0..2, &moved.shape[..kept.len()])?.unpermute(&order)
        }
    }
}

fn interpolate(site: &Site<'_>, x: &Value, targets: &[(usize, Option<f64>)]) -> Result<Value> {
    let (mode, coordinates) = (mode(site, "nearest"), site.text("coordinate_transformation_mode", "half_pixel"));
    let reals = if x.dtype.is_float() { x.clone() } else { x.widened()? };
    let mut call = Call::on("interpolate", &reals).field("mode", mode).field("coordinates", coordinates);
    let ratios = targets.iter().zip(&x.shape[2..]).map(|(&(new, _), &old)| new as f64 / old as f64);
    let scales = Vec::from_iter(targets.iter().zip(ratios.clone()).map(|(target, ratio)| target.1.unwrap_or(ratio)));
    if !ratios.eq(scales.iter().copied()) {
        call = call.field("scale", scales);
    }
    call = match mode {
        "nearest" => call.field("rounding", site.text("nearest_mode", "round_prefer_floor")),
        "bicubic" => call.field("cubic_coefficient", site.real("cubic_coeff_a", -0.75)),
        _ => call,
    };
    call.field("size", Vec::from_iter(targets.iter().map(|target| target.0))).result()?.cast(x.dtype)
}
