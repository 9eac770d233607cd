//! Compiles a product ahead of time for a range of rows.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::family::{device_of, specs_of};
use super::traits::Options;
use crate::error::{Result, ensure};
use crate::runtime::{Bindings, Executable, Tensor};
use crate::shape::{Layout, TensorSpec};

/// Each number of rows is planned, which takes some milliseconds.
const MOST_PLANS: usize = 1 << 14;

/// The operands that have a row for each of the product's.
const WITH_ROWS: [&str; 5] = ["a", "c", "residual", "before_activation", "y"];

/// Compiles the kernels of `options` for operands like `bindings`, but with each number of `rows`. Those are the second
/// last axis, or the last one of `a` if `trans_a`.
pub fn compile_for_rows(
    options: &dyn Options,
    bindings: &Bindings<'_>,
    rows: RangeInclusive<usize>,
    trans_a: bool,
) -> Result<()> {
    ensure!(rows.end().saturating_sub(*rows.start()) < MOST_PLANS, "rows {rows:?} has over {MOST_PLANS} numbers");
    let (device, given, mut seen) = (device_of(bindings)?, specs_of(bindings), HashSet::new());
    options.problem_for(&given, false)?;
    for rows in rows {
        let resized = |&(name, spec): &(&str, &TensorSpec)| match WITH_ROWS.contains(&name) {
            true => with_size(spec, spec.shape().len() - if trans_a && name == "a" { 1 } else { 2 }, rows),
            false => Ok(spec.clone()),
        };
        let specs = given.iter().map(resized).collect::<Result<Vec<_>>>()?;
        let named: Vec<_> = given.iter().map(|&(name, _)| name).zip(&specs).collect();
        let executable = Executable::plan(device, &options.problem_for(&named, false)?)?;
        executable.prepare(bindings)?;
        let known = seen.len();
        seen.extend(executable.recipe().launches.iter().map(|launch| launch.source.clone()));
        if seen.len() == known {
            continue;
        }
        // Some drivers finish compiling a kernel only at its first launch, so it runs once, on tensors of its own.
        let changed: Vec<_> = named.iter().filter(|(name, _)| WITH_ROWS.contains(name)).collect();
        let tensors = changed.iter().map(|(_, spec)| Tensor::empty(device, spec)).collect::<Result<Vec<_>>>()?;
        let own = changed.iter().map(|(name, _)| *name).zip(&tensors);
        executable.run(&own.fold(bindings.reborrowed(), |trial, (name, tensor)| trial.tensor(name, tensor)))?;
    }
    device.synchronize()
}

/// A dense spec stays dense. Any other keeps its strides, as a slice does.
fn with_size(spec: &TensorSpec, axis: usize, size: usize) -> Result<TensorSpec> {
    let mut shape = spec.shape().to_vec();
    shape[axis] = size;
    let dense = TensorSpec::new(spec.dtype(), &shape)?;
    let resized = if spec.is_dense(Layout::ChannelsFirst) { dense } else { dense.with_strides(spec.strides())? };
    Ok(if spec.is_aligned() { resized } else { resized.unaligned() })
}
