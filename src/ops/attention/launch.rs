//! The arguments that all of attention's main kernels take, as `operands.cl` declares them.

use super::Attention;
use super::long_sums::LONG_SUM;
use super::schedule::{Core, Pass, Rows};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::shared::rows::{buffer, row_alignment, row_strides};
use crate::plan::{Arg, Buffer, Kernel, PlanBuilder, Scalar, View};

/// Where a pass leaves its work.
#[derive(Clone)]
pub struct Targets {
    /// A backward pass reads its summaries here.
    pub statistics: Option<View>,
    /// y or dq; or dk and dv.
    pub results: [Option<View>; 2],
    /// The groups that share one stream. If there are several, each has results of its own, like further batches.
    pub splits: usize,
    /// The parts of dq.
    pub parts: Buffer,
}

impl Attention {
    pub(super) fn launch(
        &self,
        plan: &mut PlanBuilder<'_>,
        core: &impl Core,
        pass: Pass,
        Targets { statistics, results: [first, second], splits, parts }: Targets,
    ) -> Result<()> {
        let [q, k, v, dy, mask] = ["q", "k", "v", "dy", "mask"].map(|name| plan.optional(name));
        let scores = [self.batches, self.heads, self.positions, self.keys];
        let mask = mask.map(|mask| mask.spec.broadcast_to(&scores).map(|spec| View { spec, ..mask })).transpose()?;
        let alignment = row_alignment([&q, &k, &v, &dy, &first, &second].into_iter().flatten());
        let dtype = plan.operand("k")?.spec.dtype();
        let (mut kernel, division) = core.kernel(self, pass, Rows { dtype, alignment })?;
        // A result that is not wanted has the other's type, so that it costs no compile.
        let [first_type, second_type] = [first.as_ref().or(second.as_ref()), second.as_ref().or(first.as_ref())];
        let inputs =
            [("Q", &q), ("K", &k), ("V", &v), ("DY", &dy), ("MASK", &mask)].map(|(name, view)| (name, view.as_ref()));
        for (name, view) in inputs.into_iter().chain([("FIRST", first_type), ("SECOND", second_type)]) {
            kernel = kernel.dtype(&format!("{name}_TYPE"), view.map_or(dtype, |view| view.spec.dtype()));
        }

        let (own, depth) = match pass {
            Pass::Forward => (self.query_rows(), self.value_depth),
            Pass::Queries => (self.query_rows(), self.key_depth),
            Pass::Keys | Pass::Whole { .. } => (self.keys, self.key_depth.max(self.value_depth)),
        };
        let blocks = if let Pass::Whole { parts } = pass { parts } else { own.div_ceil(division.own_rows) };
        let slices = depth.div_ceil(division.slice_depth).max(1);
        let mask_step = mask.as_ref().map_or(0, |mask| if self.keys > 1 { mask.spec.strides()[3] } else { 0 });
        let [_, head_step, position_step] = row_strides(mask.as_ref());
        let same_for_queries = position_step == 0 && (head_step == 0 || self.sharing() == 1);
        let wanted = [first.is_some(), if pass == Pass::Forward { statistics.is_some() } else { second.is_some() }];
        let tensors = [q, k, v, dy, mask, statistics, first, second];
        let kernel = tensors.iter().fold(kernel, |kernel, view| kernel.buffer(buffer(view.as_ref()))).buffer(parts);
        let window = self.window.unwrap_or(0);
        let kernel = (self.with_run_time_values(plan, kernel)?)
            .text("PASS", pass.kernel_name())
            .define("MAKES_DQ", pass.makes_dq())
            .define("LONG_SUMS", self.terms(pass).div_ceil(splits) > LONG_SUM)
            .define("MASKED", self.mask.is_some())
            .define("WINDOWED", self.window.is_some())
            .define("MAY_SPLIT", splits > 1 || pass == Pass::Forward && core.is_ready_to_split())
            .divisor("slices", slices)
            .divisor("blocks", blocks)
            .divisor("splits", splits)
            .divisor("key_heads", self.key_heads)
            .divisor("sharing", self.sharing())
            .size("batches", self.batches)
            .size("positions", if self.heads == 0 { 0 } else { self.positions })
            .size("keys", self.keys)
            .divisor("tile_rows", division.stream_rows)
            // The kernel adds each sequence's length.
            .size("reach", self.reach - if self.has_lengths { self.keys as i64 } else { 0 })
            .size("window", window)
            .reaches(self.keys + self.positions + window + self.reach.unsigned_abs() as usize)
            .size("most_seen", self.most_seen())
            .size("part_depth", self.part_depth())
            .size("key_depth", self.key_depth)
            .size("value_depth", self.value_depth)
            .size("mask_step", mask_step)
            .size("mask_is_shared", if pass == Pass::Keys { mask_step == 0 } else { same_for_queries })
            .size("accumulate", plan.problem.settings().accumulate && splits == 1)
            .sizes("wanted", &wanted)
            .sizes("strides", tensors.each_ref().map(|view| row_strides(view.as_ref())).as_flattened())
            .flops(plan.problem.flops() * slices as f64);
        let groups = [blocks, slices, splits, self.key_heads, self.batches].into_iter().fold(1, usize::saturating_mul);
        plan.launch(core.finish(self, pass, kernel), groups, division.group_size)
    }

    /// Adds the lengths, the fault report and the scalars.
    fn with_run_time_values(&self, plan: &PlanBuilder<'_>, kernel: Kernel) -> Result<Kernel> {
        let lengths = plan.optional("lengths");
        let [chance, seed] = match self.dropout {
            Some(_) => [plan.scalar("dropout")?, plan.scalar("seed")?],
            None => [Scalar::Real(0.0), Scalar::Bits(0)].map(|value| Arg::constant(value, false)),
        };
        Ok(kernel
            .define("HAS_LENGTHS", self.has_lengths)
            .define("DROPS", self.dropout.is_some())
            .dtype("LENGTH", lengths.as_ref().map_or(DType::I32, |view| view.spec.dtype()))
            .buffer(buffer(lengths.as_ref()))
            .buffer(if self.has_lengths { Buffer::FAULT } else { Buffer::NONE })
            .arg(plan.scalar("scale")?)
            .arg(chance)
            .arg(seed))
    }
}
