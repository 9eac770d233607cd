//! Launches a formula, and the copies and gradients that many operations need.

use super::formula::{Formula, Use};
use super::number::{Number, storage_type};
use super::split::Split;
use super::walk::{Axis, Walk};
use crate::engines::fused_activation::FusedActivation;
use crate::error::{Result, ensure};
use crate::plan::{Kernel, PlanBuilder, View, cl_source};

/// The elements that the vector schedule sweeps between two index calculations.
pub const PIECE: usize = 4096;

/// The side of a transposed tile, and the shortest axis that is worth one.
const TILE: usize = 32;
const SHORTEST_TRANSPOSED: usize = 8;

impl Formula {
    /// Runs this at every index of its outputs, which all have one shape.
    pub fn map(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        self.map_with(plan, split, &[], |kernel| kernel)
    }

    /// The same, for a body that needs more source and defines.
    pub fn map_with(
        &self,
        plan: &mut PlanBuilder<'_>,
        mut split: Split,
        parts: &[&'static str],
        define: impl FnOnce(Kernel) -> Kernel,
    ) -> Result<()> {
        let output = self.variables.iter().find(|variable| variable.usage == Use::Output);
        let Some(spec) = output.map(|output| &output.view.spec).filter(|spec| !spec.is_empty()) else { return Ok(()) };
        // An input may have more leading axes of size 1 than the output.
        let rank = self.variables.iter().map(|variable| variable.view.spec.shape().len()).max().unwrap_or(0);
        let shape = [&vec![1; rank - spec.shape().len()], spec.shape()].concat();
        plan.scope(|plan| {
            let formula = self.clone().with_long_rows(plan, split, &shape)?;
            let walk = Walk::new(&formula, &shape, &shape)?.cut(split, PIECE);
            let tasks = walk.count(false);
            let run = if split.is_tiled() {
                // A small tensor needs more groups, not longer batches; with many operands, loads overlap anyway.
                let is_small = tasks < split.groups(plan.device) * split.group_size * split.batch;
                split.batch =
                    if is_small { 1 } else { split.batch.min(64 / (walk.width * self.variables.len())).max(1) };
                split.group_size * split.batch
            } else {
                split.run(plan.device, tasks, spec.len())
            };
            let parts = [parts, &[cl_source!("map/map.cl")]].concat();
            let kernel = walk.kernel("map", &parts, split, |n| !split.is_tiled() && walk.inner.strides[n] == 0);
            plan.launch(define(kernel).size("tasks", tasks).size("run", run), tasks.div_ceil(run), split.group_size)
        })
    }
}

/// Copies `from` into `to`, to whose shape it broadcasts. They may have any strides and any dtypes but complex ones.
pub fn copy(plan: &mut PlanBuilder<'_>, from: &View, to: &View) -> Result<()> {
    copy_with(plan, Split::default_for(plan.device), from, to)
}

pub fn copy_with(plan: &mut PlanBuilder<'_>, split: Split, from: &View, to: &View) -> Result<()> {
    if to.spec.is_empty() {
        return Ok(());
    }
    let formula = conversion(from, to)?;
    let mut walk = Walk::new(&formula, to.spec.shape(), to.spec.shape())?;
    let is_long = |axis: usize| walk.axes[axis].size >= SHORTEST_TRANSPOSED;
    let across = (1..walk.axes.len()).find(|&axis| walk.axes[axis].strides[0] == 1 && is_long(axis));
    let Some(across) = across.filter(|_| walk.inner.strides[0] > 1 && is_long(0)) else {
        return formula.map(plan, split);
    };
    walk.axes.swap(1, across);
    // The source is contiguous along axis 1, and the target should be along axis 0.
    let has_words = |operand: usize, view: &View| {
        let is_even = |(index, axis): (usize, &Axis)| match index == 1 - operand {
            true => axis.strides[operand] == 1 && axis.size.is_multiple_of(2),
            false => axis.strides[operand].is_multiple_of(2),
        };
        let starts_aligned = view.spec.is_aligned() && view.buffer.offset_bytes.is_multiple_of(4);
        view.spec.dtype().size() == 2 && starts_aligned && walk.axes.iter().enumerate().all(is_even)
    };
    let in_pairs = split.is_tiled() && from.spec.dtype() == to.spec.dtype() && has_words(0, from) && has_words(1, to);
    let (source, side, cell_bytes) = match in_pairs {
        true => (cl_source!("map/transpose_pairs.cl"), 2 * TILE, 8),
        false => (cl_source!("map/transpose.cl"), TILE, to.spec.dtype().size().max(formula.real().size())),
    };
    let tiles = [0, 1].map(|axis| walk.axes[axis].size.div_ceil(side));
    let groups = tiles[0] * tiles[1] * walk.axes[2..].iter().map(|axis| axis.size).product::<usize>();
    let kernel = walk.kernel("transpose", &[source], split, |_| false);
    let kernel = kernel.define("TILE", TILE).divisors("tiles", &tiles).declares_local(TILE * (TILE + 1) * cell_bytes);
    // A tiled group spans whole rows of the tile.
    plan.launch(kernel, groups, if split.is_tiled() { split.group_size.max(TILE) } else { 1 })
}

fn conversion(from: &View, to: &View) -> Result<Formula> {
    let (source, target) = (from.spec.dtype(), to.spec.dtype());
    for dtype in [source, target] {
        ensure!(!dtype.is_complex(), "copy {dtype} as pairs of real numbers");
    }
    if source == target {
        return Ok(Formula::default().input("x", from).store("y", to, "x", false).on_bits());
    }
    let number = Number::of(source);
    let formula = Formula::default().input_as("x", from, number);
    Ok(match number != Number::Real && target.is_integer() {
        true => formula.store("y", to, &format!("SATURATE({}, x)", storage_type(target)), false),
        false => formula.store_from("y", to, "x", number),
    })
}

/// `out = dy * activation'(before)`.
pub fn activation_gradient(
    plan: &mut PlanBuilder<'_>,
    activation: FusedActivation,
    before: &View,
    dy: &View,
    out: &View,
) -> Result<()> {
    let formula = Formula::default().activation(activation).input("x", before).input("dy", dy);
    formula.store("dx", out, activation.chain_rule(), false).map(plan, Split::default_for(plan.device))
}
