//! The forward pass of channels-last group norm on a CPU, in one launch where the engines would take six.

use super::Norm;
use super::passes::ELEMENTS;
use crate::dtype::DType;
use crate::engines::map::{LANES_SOURCE, Split, floor_power_of_two};
use crate::error::Result;
use crate::plan::{Buffer, Kernel, PlanBuilder, cl_source};
use crate::shape::Layout;

/// The widest slice of channels, and the widest group, whose channels are summed in one chain.
const MOST_CHANNELS: usize = 2048;
const MOST_DEPTH: usize = 256;

/// A slice that is not a whole image wastes what the processor fetches ahead, unless it is wide and stays in cache.
const LEAST_CHANNELS: usize = 256;
const MOST_SLICE_ELEMENTS: usize = 1 << 18;

/// The kernel sums in two levels of blocks, which suffice for this many.
const MOST_PIXELS: usize = 1 << 18;

/// Fewer elements than this take less time on one core than the engines' launches do.
const FEW_ELEMENTS: usize = 1 << 17;

impl Norm {
    /// The groups in each work-item's slice, if this is a group norm that the kernel takes and that keeps the cores busy.
    pub(super) fn groups_per_slice(&self, plan: &PlanBuilder<'_>, split: Split) -> Option<usize> {
        let is_channels_last = |name| plan.optional(name).is_some_and(|view| view.spec.is_dense(Layout::ChannelsLast));
        let [images, groups, depth, ref image @ ..] = self.shape[..] else { return None };
        let (pixels, cores) = (image.iter().product::<usize>(), plan.device.cores());
        let applies = self.shape.len() > self.x.len() && is_channels_last("x") && is_channels_last("y");
        if split.is_tiled() || !applies || !(2..=MOST_PIXELS).contains(&pixels) || !(1..=MOST_DEPTH).contains(&depth) {
            return None;
        }
        let is_small = images * groups * depth * pixels < FEW_ELEMENTS;
        let pays = |channels: usize| channels >= LEAST_CHANNELS && channels * pixels <= MOST_SLICE_ELEMENTS;
        let fits = |&slice: &usize| groups % slice == 0 && (slice == groups || pays(slice * depth));
        let is_balanced = |&slice: &usize| {
            let tasks = images * groups / slice;
            is_small || 4 * tasks >= 3 * tasks.next_multiple_of(cores)
        };
        (1..=groups.min(MOST_CHANNELS / depth)).rev().filter(fits).find(is_balanced)
    }

    pub(super) fn by_pixels(&self, plan: &mut PlanBuilder<'_>, split: Split, groups: usize) -> Result<()> {
        let (all_groups, depth) = (self.shape[0] * self.shape[1], self.shape[2]);
        let sources = [LANES_SOURCE, ELEMENTS, cl_source!("norm/group_pixels.cl")];
        let mut kernel = Kernel::new("group_norm_pixels", plan.operand("x")?.spec.dtype(), &sources);
        for name in ["x", "weight", "bias", "y", "statistics"] {
            kernel = kernel.buffer(plan.optional(name).map_or(Buffer::NONE, |view| view.buffer));
        }
        let dtype = |name| plan.optional(name).map_or(DType::F32, |view| view.spec.dtype());
        let kernel = kernel
            .real(self.eps)
            .dtype("RESULT", dtype("y"))
            .dtype("WEIGHT", dtype("weight"))
            .dtype("BIAS", dtype("bias"))
            .define("HAS_WEIGHT", self.weight)
            .define("HAS_BIAS", self.bias)
            .define("KEEPS", plan.optional("statistics").is_some())
            .define("WIDTH", floor_power_of_two(split.width.min(groups * depth)))
            .define("MOST_CHANNELS", MOST_CHANNELS)
            .size("channels", self.x[1])
            .size("pixels", self.x[2..].iter().product::<usize>())
            .size("depth", depth)
            .size("groups", groups)
            .size("all_groups", all_groups)
            .size("slice", groups * depth)
            .divisor("slices", self.shape[1] / groups);
        plan.launch(kernel, all_groups / groups, 1)
    }
}
