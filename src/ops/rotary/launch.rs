//! The one launch of `attention/rotary.cl`.

use super::rotation::Rotation;
use crate::dtype::DType;
use crate::engines::map::Split;
use crate::error::Result;
use crate::ops::shared::rows::{buffer, row_alignment, row_strides};
use crate::plan::{Buffer, Kernel, PlanBuilder, View, cl_source};

/// In the order of the kernel's parameters.
const TYPES: [&str; 6] = ["X_TYPE", "Y_TYPE", "K_TYPE", "KEYS_TYPE", "V_TYPE", "VALUES_TYPE"];

/// Turns `tensors[0]` into `tensors[1]`. Any others are k and its cache, and v and its cache.
///
/// `places` is [batch, tokens]: each token's position, or if there are caches its sequence's length.
pub fn launch(
    plan: &mut PlanBuilder<'_>,
    split: Split,
    rotation: &Rotation,
    tensors: &[View],
    places: Option<View>,
) -> Result<()> {
    let split = split.begin(plan)?;
    let (x, cache) = (tensors[0].spec.shape(), tensors.get(3).map(|keys| keys.spec.shape()));
    let (pairs, key_heads) = (rotation.rotated / 2, cache.map_or(0, |cache| cache[1]));
    let widest = tensors.iter().map(|view| view.spec.dtype().size()).max().unwrap_or(4);
    let alignment = row_alignment(tensors).min(16 / widest);
    // A GPU's vectors must be aligned, and two of them make one access.
    let most = if split.is_tiled() { (alignment / 2).max(1) } else { 8 };
    let width = most.min(split.width).min(1 << (pairs | (x[3] / 2)).trailing_zeros());
    let (pieces, all_heads) = (x[3] / 2 / width, x[1] + 2 * key_heads);
    let tasks = x[0] * x[2] * all_heads * pieces;
    let run = if split.is_tiled() { 1 } else { split.run(plan.device, tasks, 2 * width * tasks) };

    let fractions = (0..pairs).map(|pair| (rotation.frequency(pair).fract() * 2f64.powi(64)) as u64);
    let (highs, lows): (Vec<_>, Vec<_>) = fractions.map(|bits| ((bits >> 32) as u32, bits as u32)).unzip();
    let mut kernel = Kernel::new("rotary", DType::F32, &[cl_source!("attention/rotary.cl")]);
    for (number, name) in TYPES.into_iter().enumerate() {
        let view = tensors.get(number);
        kernel = kernel.dtype(name, view.map_or(DType::F32, |view| view.spec.dtype())).buffer(buffer(view));
    }
    let strides: Vec<_> = (0..TYPES.len()).flat_map(|number| row_strides(tensors.get(number))).collect();
    let kernel = kernel
        .buffer(buffer(places.as_ref()))
        .buffer(plan.table(&[highs, lows].concat()))
        .buffer(if cache.is_some() { Buffer::FAULT } else { Buffer::NONE })
        .define("WIDTH", width)
        .define("DOUBLE_WIDTH", 2 * width)
        .define("ALIGNED", split.is_tiled() && alignment >= 2)
        .define("INTERLEAVED", rotation.interleaved)
        .define("ACCUMULATES", plan.problem.settings().accumulate)
        .define("APPENDS", cache.is_some())
        .define("HAS_PLACES", places.is_some())
        .dtype("PLACE", places.as_ref().map_or(DType::I64, |view| view.spec.dtype()))
        .divisor("pieces", pieces)
        .divisor("all_heads", all_heads)
        .divisor("tokens", x[2])
        .size("tasks", tasks)
        .size("run", run)
        .size("pairs", pairs)
        .size("heads", x[1])
        .size("key_heads", key_heads)
        .size("capacity", cache.map_or(0, |cache| cache[2]))
        // The gradient turns back by the same angle.
        .size("direction", if plan.problem.settings().is_backward() { -1 } else { 1 })
        .sizes("place_strides", places.as_ref().map_or(&[0, 0], |view| view.spec.strides()))
        .sizes("strides", &strides);
    plan.launch(kernel, tasks.div_ceil(run * split.group_size), split.group_size)
}
