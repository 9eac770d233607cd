//! Operators that rearrange a tensor. Most are views, and cost nothing.

use super::operator::{ANY, Operator, many, one};
use super::site::{Site, axes_of, factor};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::onnx::stored::Number;
use crate::onnx::values::{Call, Function, Value, broadcast_shape, element_count};

pub const OPERATORS: &[Operator] = &[
    one("CenterCropPad", 2..=2, center_crop_pad).with("axes:ints").knowing(&[1]),
    one("Concat", 1..=ANY, |site| Value::concatenate(&site.all()?, site.axis(i64::MAX)?)).with("axis:int!"),
    one("DepthToSpace", 1..=1, depth_to_space).with("blocksize:count! mode:DCR|CRD"),
    one("Expand", 2..=2, |site| site.x()?.broadcast(&broadcast_shape(&[&site.x()?.shape, &site.shape(1)?])?))
        .knowing(&[1]),
    one("Flatten", 1..=1, flatten).with("axis:int"),
    one("Identity", 1..=1, |site| site.x().cloned()),
    one("Pad", 2..=4, pad).with("mode:constant|reflect|edge|wrap").knowing(&[1, 2, 3]),
    one("Reshape", 2..=2, reshape).with("allowzero:int").knowing(&[1]),
    one("ReverseSequence", 2..=2, reverse_sequences).with("batch_axis:0|1 time_axis:0|1").since(10),
    one("Slice", 3..=5, slice).knowing(&[1, 2, 3, 4]),
    one("SpaceToDepth", 1..=1, space_to_depth).with("blocksize:count! mode:DCR|CRD"),
    many("Split", 1..=2, ANY, split).with("axis:int split:ints num_outputs:int").knowing(&[1]),
    one("Squeeze", 1..=2, squeeze).with("axes:ints").knowing(&[1]),
    one("Tile", 2..=2, tile).knowing(&[1]),
    one("Transpose", 1..=1, transpose).with("perm:ints"),
    one("Unsqueeze", 1..=2, unsqueeze).with("axes:ints").knowing(&[1]),
];

/// The given axes, or else all.
fn chosen_axes(x: &Value, axes: Option<Vec<i64>>) -> Result<Vec<usize>> {
    axes.map_or_else(|| Ok((0..x.rank()).collect()), |axes| axes_of(&axes, x.rank()))
}

fn center_crop_pad(site: &Site<'_>) -> Result<Value> {
    let (x, sizes) = (site.x()?, site.shape(1)?);
    let (axes, mut padding) = (chosen_axes(x, site.ints("axes"))?, vec![[0, 0]; x.rank()]);
    ensure!(axes.len() == sizes.len(), "shape {sizes:?} must have one size for each of the axes {axes:?}");
    for (axis, size) in axes.into_iter().zip(sizes) {
        let more = size as i64 - x.shape[axis] as i64;
        padding[axis] = [more / 2, more - more / 2];
    }
    x.pad(&padding, "constant", 0.0)
}

fn depth_to_space(site: &Site<'_>) -> Result<Value> {
    let (x, block) = (site.x()?, site.count("blocksize")?);
    let [batch, depth, height, width] = x.sizes()?;
    let channels = depth / (block * block);
    let blocks = match site.text("mode", "DCR") {
        "DCR" => x.regroup(1..2, &[block, block, channels])?.permute(&[0, 3, 4, 1, 5, 2])?,
        _ => x.regroup(1..2, &[channels, block, block])?.permute(&[0, 1, 4, 2, 5, 3])?,
    };
    blocks.reshape(&[batch, channels, height * block, width * block])
}

fn space_to_depth(site: &Site<'_>) -> Result<Value> {
    let (x, block) = (site.x()?, site.count("blocksize")?);
    let [_, channels, height, width] = x.sizes()?;
    let blocks = x.regroup(2..4, &[height / block, block, width / block, block])?;
    let order = if site.text("mode", "DCR") == "DCR" { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
    blocks.permute(&order)?.regroup(1..4, &[channels * block * block])
}

fn flatten(site: &Site<'_>) -> Result<Value> {
    let x = site.x()?;
    x.flatten(if site.int("axis", 1) == x.rank() as i64 { x.rank() } else { site.axis(1)? })
}

fn pad(site: &Site<'_>) -> Result<Value> {
    let (x, pads) = (site.x()?, site.integers(1)?.unwrap_or_default());
    let (axes, mut padding) = (chosen_axes(x, site.integers(3)?)?, vec![[0, 0]; x.rank()]);
    ensure!(pads.len() == 2 * axes.len(), "pads must have {} entries, not {}", 2 * axes.len(), pads.len());
    for (index, &axis) in axes.iter().enumerate() {
        padding[axis] = [pads[index], pads[axes.len() + index]];
    }
    let mode = match site.text("mode", "constant") {
        "edge" => "replicate",
        "wrap" => "circular",
        mode => mode,
    };
    let has_value = site.optional(2).is_some_and(|value| value.count() > 0);
    x.pad(&padding, mode, if has_value { site.number(2, None).map(Number::real)? } else { 0.0 })
}

fn reshape(site: &Site<'_>) -> Result<Value> {
    let (x, sizes) = (site.x()?, site.integers(1)?.unwrap_or_default());
    let size = |(axis, &size): (usize, &i64)| match size {
        0 if !site.flag("allowzero") => x.shape.get(axis).copied(),
        -1 => Some(1),
        _ => size.try_into().ok(),
    };
    let shape: Option<Vec<_>> = sizes.iter().enumerate().map(size).collect();
    let shape = shape.filter(|_| sizes.iter().filter(|&&size| size == -1).count() <= 1);
    let mut shape = shape.ok_or_else(|| invalid!("cannot reshape {:?} to {sizes:?}", x.shape))?;
    if let Some(open) = sizes.iter().position(|&size| size == -1) {
        shape[open] = x.count().checked_div(element_count(&shape)?).unwrap_or(0);
    }
    x.reshape(&shape)
}

/// Reverses the first steps of each sequence, as many as its length.
fn reverse_sequences(site: &Site<'_>) -> Result<Value> {
    let x = site.x()?;
    let (batch, time) = (x.axis(site.int("batch_axis", 1))?, x.axis(site.int("time_axis", 0))?);
    ensure!(batch != time, "batch_axis and time_axis must differ");
    let lengths = site.input(1)?.reshape(&[x.shape[batch]])?.along(batch, x.rank())?;
    let places = x.positions(time)?.apply(Function::Other("$0 < $1 ? $1 - 1 - $0 : $0"), &[&lengths])?;
    Call::on("gather", x).shaped("indices", &places.broadcast(&x.shape)?).field("axis", time).result()
}

fn slice(site: &Site<'_>) -> Result<Value> {
    let (mut x, starts, ends) =
        (site.x()?.clone(), site.integers(1)?.unwrap_or_default(), site.integers(2)?.unwrap_or_default());
    let axes = axes_of(&site.integers(3)?.unwrap_or_else(|| (0..starts.len() as i64).collect()), x.rank())?;
    let steps = site.integers(4)?.unwrap_or_else(|| vec![1; starts.len()]);
    ensure!(
        [starts.len(), ends.len(), steps.len()] == [axes.len(); 3],
        "starts, ends, axes and steps differ in length"
    );
    for (index, &axis) in axes.iter().enumerate() {
        let (size, stride) = (x.shape[axis] as i64, steps[index].unsigned_abs() as usize);
        let [start, end] = [starts[index], ends[index]].map(|at| if at < 0 { at + size } else { at });
        ensure!(stride > 0, "a step must not be 0");
        if steps[index] > 0 || size == 0 {
            let [start, end] = [start, end].map(|at| at.clamp(0, size) as usize);
            x = x.slice(axis, start, end.saturating_sub(start).div_ceil(stride), stride)?;
        } else {
            let (start, end) = (start.clamp(0, size - 1), end.clamp(-1, size - 1));
            let counted = Value::counting(((start - end).max(0) as usize).div_ceil(stride))?;
            let [start, step] = [start, steps[index]].map(|number| Value::integers(&[], [number]));
            x = x.select(axis, &counted.times(&step?)?.plus(&start?)?)?;
        }
    }
    Ok(x)
}

/// Consecutive pieces of these sizes, which must cover the axis.
pub fn pieces(x: &Value, axis: usize, sizes: &[i64]) -> Result<Vec<Value>> {
    let (mut start, mut pieces) = (0, Vec::new());
    for &size in sizes {
        pieces.push(x.narrow(axis, start, factor("a piece's size", size, 0)?)?);
        start += size as usize;
    }
    ensure!(start == x.shape[axis], "the pieces add up to {start}, and axis {axis} of {:?} does not", x.shape);
    Ok(pieces)
}

fn split(site: &Site<'_>) -> Result<Vec<Value>> {
    let (x, axis, count) = (site.x()?, site.axis(0)?, site.node.outputs.len());
    let (whole, each) = (x.shape[axis], x.shape[axis].div_ceil(count.max(1)));
    let even = || (0..count).map(|index| whole.saturating_sub(index * each).min(each) as i64).collect();
    let sizes: Vec<_> = site.list("split", 1)?.filter(|sizes| !sizes.is_empty()).unwrap_or_else(even);
    let agrees = sizes.len() == count && site.int("num_outputs", count as i64) == count as i64;
    ensure!(agrees, "the number of pieces is not that of its {count} outputs");
    pieces(x, axis, &sizes)
}

fn squeeze(site: &Site<'_>) -> Result<Value> {
    let x = site.x()?;
    let axes =
        site.list("axes", 1)?.filter(|axes| !axes.is_empty()).map(|axes| axes_of(&axes, x.rank())).transpose()?;
    let goes = |axis: usize| axes.as_ref().map_or(x.shape[axis] == 1, |axes| axes.contains(&axis));
    x.reshape(&Vec::from_iter((0..x.rank()).filter(|&axis| !goes(axis)).map(|axis| x.shape[axis])))
}

fn unsqueeze(site: &Site<'_>) -> Result<Value> {
    let (x, axes) = (site.x()?, site.list("axes", 1)?.ok_or_else(|| invalid!("axes are missing"))?);
    element_count(&vec![1; axes.len()])?;
    let (rank, mut sizes) = (x.rank() + axes.len(), x.shape.iter().copied());
    let axes = axes_of(&axes, rank)?;
    x.reshape(&Vec::from_iter((0..rank).filter_map(|axis| if axes.contains(&axis) { Some(1) } else { sizes.next() })))
}

fn tile(site: &Site<'_>) -> Result<Value> {
    let (mut x, repeats) = (site.x()?.clone(), site.shape(1)?);
    ensure!(repeats.len() == x.rank(), "repeats {repeats:?} must have an entry for each axis of {:?}", x.shape);
    for (axis, times) in repeats.into_iter().enumerate().filter(|&(_, times)| times != 1) {
        let copies = x.unsqueeze(axis)?.broadcast(&[&x.shape[..axis], &[times], &x.shape[axis..]].concat())?;
        x = copies.regroup(axis..axis + 2, &[times * x.shape[axis]])?;
    }
    Ok(x)
}

fn transpose(site: &Site<'_>) -> Result<Value> {
    let x = site.x()?;
    x.permute(&axes_of(&site.ints("perm").unwrap_or_else(|| (0..x.rank() as i64).rev().collect()), x.rank())?)
}
