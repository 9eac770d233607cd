//! Lengthens rows that are short only because a small input is broadcast along them, as in channels-last group norm.

use super::formula::{Formula, Use};
use super::launch::copy_with;
use super::split::Split;
use super::walk::memory_order;
use crate::dtype::DType;
use crate::error::Result;
use crate::plan::{PlanBuilder, View};
use crate::shape::TensorSpec;

/// A row under this length uses little of each cache line, and costs more to find than to work on.
pub const SHORT_ROW: usize = 32;

/// An input is repeated only if it stays this many times smaller than the whole, and than the scratch that is left.
const LEAST_RATIO: usize = 16;

impl Formula {
    /// Repeats such inputs along the row, in scratch, so that the row merges with the next axis. GPUs have no need.
    pub(in crate::engines) fn with_long_rows(
        mut self,
        plan: &mut PlanBuilder<'_>,
        split: Split,
        shape: &[usize],
    ) -> Result<Self> {
        let order = memory_order(&self, shape)?;
        let [row, next, ..] = order[..] else { return Ok(self) };
        if split.is_tiled() || shape[row] >= SHORT_ROW {
            return Ok(self);
        }
        for variable in self.variables.iter_mut().filter(|variable| variable.usage == Use::Input) {
            let spec = variable.view.spec.broadcast_to(shape)?;
            let is_held = |axis: usize| spec.strides()[axis] != 0;
            let longer: Vec<_> =
                (0..shape.len()).map(|axis| if axis == row || is_held(axis) { shape[axis] } else { 1 }).collect();
            let room = spec.len().min(plan.scratch_left() / spec.dtype().size()) / LEAST_RATIO;
            if !is_held(row) && is_held(next) && longer.iter().product::<usize>() <= room {
                let repeated = scratch_in_order(plan, spec.dtype(), &longer, &order)?;
                let from = View { spec: TensorSpec { shape: longer.into(), ..spec }, ..variable.view };
                copy_with(plan, split, &from, &repeated)?;
                variable.view = repeated;
            }
        }
        Ok(self)
    }
}

/// A dense temporary whose strides rise in `order`, which names every axis longer than 1.
pub fn scratch_in_order(plan: &mut PlanBuilder<'_>, dtype: DType, shape: &[usize], order: &[usize]) -> Result<View> {
    let (view, mut strides, mut step) = (plan.scratch(dtype, shape)?, vec![0; shape.len()], 1);
    for &axis in order {
        strides[axis] = step;
        step *= shape[axis];
    }
    Ok(View { spec: view.spec.with_strides(&strides)?, ..view })
}
