//! Launches `indexing/shift.cl`, for padding, rolling and flipping.

use super::elements::{Lanes, MOST_AXES, RowSharing};
use super::literal::fill_bits;
use crate::dtype::DType;
use crate::engines::map::{self, Split, floor_power_of_two};
use crate::error::{Result, ensure_fits};
use crate::order::Order;
use crate::plan::{Arg, PlanBuilder, View, cl_source};
use crate::shape::TensorSpec;

pub struct Shift<'a> {
    /// Its name in the kernel.
    pub mode: &'static str,
    /// For each axis that moves, the place in the target of the source's first element.
    pub before: &'a [Option<i64>],
    /// The scalar of a constant.
    pub fill: Option<Arg>,
}

#[derive(Clone, Copy)]
struct Axis {
    /// Each pair is the source's and the target's.
    sizes: [usize; 2],
    strides: [usize; 2],
    before: Option<i64>,
}

impl Shift<'_> {
    /// Innermost in the target first. Those that do not move are merged where they can be.
    fn axes(&self, views: [&View; 2]) -> Vec<Axis> {
        let axis = |(axis, &before): (usize, _)| Axis {
            sizes: views.map(|view| view.spec.shape()[axis]),
            strides: views.map(|view| view.spec.strides()[axis]),
            before,
        };
        let mut axes: Vec<_> = self.before.iter().enumerate().rev().map(axis).collect();
        axes.retain(|axis| axis.sizes[1] > 1 || axis.before.is_some());
        axes.order_by_key(|axis| (axis.sizes[1] == 1, axis.strides[1]));
        axes.dedup_by(|outer, inner| {
            let continues = inner.strides.map(|stride| stride * inner.sizes[1]) == outer.strides;
            let merges = continues && inner.before.or(outer.before).is_none();
            if merges {
                inner.sizes = inner.sizes.map(|size| size * outer.sizes[1]);
            }
            merges
        });
        if axes.is_empty() {
            axes.push(Axis { sizes: [1, 1], strides: [1, 1], before: None });
        }
        axes
    }

    pub fn launch(self, plan: &mut PlanBuilder<'_>, split: Split, source: &View, target: &View) -> Result<()> {
        if target.spec.is_empty() {
            return Ok(());
        }
        let (axes, dtype) = (self.axes([source, target]), target.spec.dtype());
        ensure_fits!(axes.len() <= MOST_AXES, "{} has over {MOST_AXES} axes that cannot be merged", target.spec);
        let each = |value: &dyn Fn(&Axis) -> usize| axes.iter().map(value).collect::<Vec<_>>();
        let (length, is_contiguous) = (axes[0].sizes[1], axes[0].strides == [1, 1]);
        let walked = [(0, source), (1, target)].map(|(side, view)| {
            // Only the first axis may have a stride that is no whole vector.
            let mut shape = each(&|_| 0);
            shape[0] = length;
            let spec =
                TensorSpec { shape: shape.into(), strides: each(&|axis| axis.strides[side]).into(), ..view.spec };
            View { buffer: view.buffer, spec }
        });
        let in_vectors = is_contiguous && axes[0].before.is_none();
        let RowSharing { mut width, aligned, team } =
            RowSharing::new(split, length, &[&walked[0], &walked[1]][..if in_vectors { 2 } else { 0 }]);
        if is_contiguous && !split.is_tiled() {
            width = floor_power_of_two(split.width.min(length));
        }
        let mut extents = each(&|axis| axis.sizes[1]);
        extents[0] = team;
        let tasks = extents.iter().product();
        let run = if split.is_tiled() { 1 } else { split.run(plan.device, tasks, target.spec.len()) };
        let (fill_type, fill_bits) = fill_bits(if self.fill.is_some() { dtype } else { DType::I64 });
        let moved: usize =
            axes.iter().enumerate().map(|(place, axis)| usize::from(axis.before.is_some()) << place).sum();
        let kernel = Lanes::Stored(map::integer_type(dtype))
            .kernel("shift", &[cl_source!("indexing/shift.cl")])
            .buffer(source.buffer)
            .buffer(target.buffer)
            .arg(self.fill.unwrap_or(Arg::constant(0u64.into(), false)))
            .text("FILL_TYPE", fill_type)
            .define("FILL_IS_DOUBLE", fill_type == "double")
            .text("FILL", fill_bits)
            .text("MODE", self.mode)
            .define("MOVED", moved)
            .define("RANK", axes.len())
            .define("WIDTH", width)
            .define("ALIGNED", aligned)
            .divisors("extent", &extents)
            .sizes("before", &axes.iter().map(|axis| axis.before.unwrap_or(0)).collect::<Vec<_>>())
            .sizes("source_size", &each(&|axis| axis.sizes[0]))
            .sizes("source_stride", &each(&|axis| axis.strides[0]))
            .sizes("target_stride", &each(&|axis| axis.strides[1]))
            .size("length", length)
            .size("tasks", tasks)
            .size("run", run);
        plan.launch(kernel, tasks.div_ceil(run * split.group_size), split.group_size)
    }
}
