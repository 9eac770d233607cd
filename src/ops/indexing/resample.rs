//! Launches `indexing/resample.cl`, for interpolation and the gradient of padding.

use super::elements::{Lanes, RowSharing};
use crate::engines::map::Split;
use crate::error::Result;
use crate::order::Order;
use crate::plan::{Buffer, Kernel, PlanBuilder, View, cl_source};

/// The most axes that one launch resamples.
pub const LEVELS: usize = 3;

/// The most terms that are added one after another with no compensation.
const LONGEST_RUN: usize = 256;

pub struct Resampling {
    /// x and y, or dy and dx.
    pub source: View,
    pub target: View,
    /// The axis that each level resamples, outermost in the target first.
    pub axes: Vec<usize>,
    order: Vec<usize>,
}

impl Resampling {
    pub fn new(plan: &PlanBuilder<'_>, resampled: &[usize]) -> Result<Self> {
        let [source, target] = if plan.problem.settings().is_backward() { ["dy", "dx"] } else { ["x", "y"] };
        let (source, target) = (plan.operand(source)?, plan.operand(target)?);
        let mut order: Vec<_> = (0..target.spec.shape().len()).rev().collect();
        order.order_by_key(|&axis| (target.spec.shape()[axis] == 1, target.spec.strides()[axis]));
        let axes = order.iter().rev().copied().filter(|axis| resampled.contains(axis)).collect();
        Ok(Self { source, target, axes, order })
    }

    /// A value for each level, and `otherwise` for those not in use.
    pub fn by_level<T: Copy>(&self, otherwise: T, value: impl Fn(usize) -> T) -> [T; LEVELS] {
        std::array::from_fn(|level| self.axes.get(level).map_or(otherwise, |&axis| value(axis)))
    }

    /// A kernel whose taps come from the file `taps`, and whose sums have at most `most_terms` terms.
    pub fn kernel(&self, taps: &'static str, table: Buffer, most_terms: usize) -> Kernel {
        let parts =
            [cl_source!("compensated.cl"), cl_source!("indexing/taps.cl"), taps, cl_source!("indexing/resample.cl")];
        let dtype = self.target.spec.dtype();
        let kernel = Lanes::real(dtype, dtype).kernel("resample", &parts).dtype("ELEMENT", dtype);
        let kernel = kernel.define("COMPENSATED", most_terms > LONGEST_RUN);
        kernel.buffer(self.source.buffer).buffer(self.target.buffer).buffer(table)
    }

    pub fn launch(&self, plan: &mut PlanBuilder<'_>, split: Split, mut kernel: Kernel) -> Result<()> {
        let (source, target, inner) = (&self.source.spec, &self.target.spec, self.order[0]);
        let length = target.shape()[inner];
        let contiguous = !self.axes.contains(&inner) && source.strides()[inner] == 1 && target.strides()[inner] == 1;
        let views = [&self.source, &self.target];
        let RowSharing { width, aligned, team } = RowSharing::new(split, length, if contiguous { &views } else { &[] });
        for (level, name) in ["AXIS_0", "AXIS_1", "AXIS_2"].into_iter().enumerate() {
            let place = self.order.iter().position(|axis| self.axes.get(level) == Some(axis));
            kernel = kernel.define(name, place.map_or(-1, |place| place as i64));
        }
        let in_order = |value: &dyn Fn(usize) -> usize| self.order.iter().map(|&axis| value(axis)).collect::<Vec<_>>();
        let extents = in_order(&|axis| if axis == inner { team } else { target.shape()[axis] });
        let items: usize = extents.iter().product();
        let run = if split.is_tiled() { 1 } else { split.run(plan.device, items, source.len().max(target.len())) };
        let kernel = kernel
            .define("RANK", self.order.len())
            .define("WIDTH", width)
            .define("ALIGNED", aligned)
            .divisors("extent", &extents)
            .sizes(
                "source_stride",
                &in_order(&|axis| if self.axes.contains(&axis) { 0 } else { source.strides()[axis] }),
            )
            .sizes("target_stride", &in_order(&|axis| target.strides()[axis]))
            .sizes("tap_stride", &self.by_level(0, |axis| source.strides()[axis]))
            .sizes("source_size", &self.by_level(1usize, |axis| source.shape()[axis]))
            .size("length", length)
            .size("items", items)
            .size("run", run)
            .define("ACCUMULATE", plan.problem.settings().accumulate);
        plan.launch(kernel, items.div_ceil(run * split.group_size), split.group_size)
    }
}
