//! Resizing and sampling.

use super::operator::{Operator, one};
use super::site::{Site, axes_of, known};
use crate::Result;
use crate::error::{ensure, ensure_fits};
use crate::onnx::values::{Call, Value};

// `extrapolation_value` and the input `roi` concern only tf_crop_and_resize, which is refused.
const RESIZE: &str = "antialias:0 axes:ints cubic_coeff_a:real exclude_outside:0 extrapolation_value:real \
    coordinate_transformation_mode:half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric \
    keep_aspect_ratio_policy:stretch|not_larger|not_smaller mode:nearest|linear|cubic \
    nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil";
const GRID_SAMPLE: &str =
    "align_corners:int mode:linear|bilinear|nearest|cubic|bicubic padding_mode:zeros|border|reflection";

pub const OPERATORS: &[Operator] = &[
    one("GridSample", 2..=2, grid_sample).with(GRID_SAMPLE),
    one("Resize", 1..=4, resize).with(RESIZE).knowing(&[2, 3]),
];

fn mode<'a>(site: &'a Site<'_>, default: &'a str) -> &'a str {
    match site.text("mode", default) {
        "linear" => "bilinear",
        "cubic" => "bicubic",
        same => same,
    }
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
    ensure_fits!(x.dtype.is_float() || (mode == "nearest" && x.dtype.size() == 1), "{} is not supported", x.dtype);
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
