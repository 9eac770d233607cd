//! Compiles an operation ahead of time for a range of rows.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::family::{device_of, specs_of};
use super::traits::Options;
use crate::error::{Result, ensure};
use crate::runtime::{Bindings, Executable, Tensor};
use crate::shape::{Layout, TensorSpec};

/// Each number of rows is planned, which takes some milliseconds.
const MOST_PLANS: usize = 1 << 14;

/// An operand's name, and an axis of it that has an element for each row. The last axis is 1, and the one before it 2.
pub type RowAxis = (&'static str, usize);

/// The row axes of a product.
pub fn of_product(trans_a: bool) -> [RowAxis; 5] {
    [("a", if trans_a { 1 } else { 2 }), ("c", 2), ("residual", 2), ("before_activation", 2), ("y", 2)]
}

/// Compiles the kernels of `options` for operands like `bindings`, but with each number of `rows` along `axes`.
/// Every output must have such an axis.
pub fn compile_for_rows(
    options: &dyn Options,
    bindings: &Bindings<'_>,
    rows: RangeInclusive<usize>,
    axes: &[RowAxis],
) -> Result<()> {
    ensure!(rows.end().saturating_sub(*rows.start()) < MOST_PLANS, "rows {rows:?} has over {MOST_PLANS} numbers");
    let (device, given, mut seen) = (device_of(bindings)?, specs_of(bindings), HashSet::new());
    ensure!(!device.is_recording(), "call `compile_for_rows` before `record`, or its trial runs would be replayed");
    options.problem_for(&given, false)?;
    let axes_of = |name| axes.iter().filter(move |(known, _)| *known == name).map(|&(_, from_end)| from_end);
    for rows in rows {
        let resized = given.iter().map(|&(name, spec)| {
            axes_of(name).try_fold(spec.clone(), |spec, from_end| with_size(&spec, from_end, rows))
        });
        let specs = resized.collect::<Result<Vec<_>>>()?;
        let named: Vec<_> = given.iter().map(|&(name, _)| name).zip(&specs).collect();
        let executable = Executable::plan(device, &options.problem_for(&named, false)?)?;
        executable.prepare(bindings)?;
        let known = seen.len();
        seen.extend(executable.recipe().launches.iter().map(|launch| launch.source.clone()));
        if seen.len() == known {
            continue;
        }
        // Some drivers finish compiling a kernel only at its first launch, so it runs once, on tensors of its own.
        let changed: Vec<_> = named.iter().filter(|(name, _)| axes_of(name).next().is_some()).collect();
        let tensors = changed.iter().map(|(_, spec)| Tensor::empty(device, spec)).collect::<Result<Vec<_>>>()?;
        let own = changed.iter().map(|(name, _)| *name).zip(&tensors);
        executable.run(&own.fold(bindings.reborrowed(), |trial, (name, tensor)| trial.tensor(name, tensor)))?;
    }
    device.synchronize()
}

/// Axes that begin where the rows end move with that end, as in a permuted tensor. Other strides stay, as in a slice.
fn with_size(spec: &TensorSpec, from_end: usize, size: usize) -> Result<TensorSpec> {
    let (mut shape, mut strides) = (spec.shape().to_vec(), spec.strides().to_vec());
    let Some(axis) = shape.len().checked_sub(from_end) else { return Ok(spec.clone()) };
    let old_size = std::mem::replace(&mut shape[axis], size);
    let end = strides[axis] * old_size;
    if end > 0 && (0..shape.len()).any(|other| other != axis && strides[other] == end) {
        let outer = strides.iter_mut().enumerate().filter(|(other, stride)| *other != axis && **stride % end == 0);
        outer.for_each(|(_, stride)| *stride = (*stride / old_size).saturating_mul(size));
    }
    let dense = TensorSpec::new(spec.dtype(), &shape)?;
    let resized = if spec.is_dense(Layout::ChannelsFirst) { dense } else { dense.with_strides(&strides)? };
    Ok(if spec.is_aligned() { resized } else { resized.unaligned() })
}
