//! The launches of attention, whichever schedule runs them.

use super::Attention;
use super::launch::Targets;
use super::long_sums::LONG_SUM_OF_BLOCKS;
use super::schedule::{Core, LANES_SOURCE, Pass, Rows};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Result, ensure_fits};
use crate::ops::shared::rows::{buffer, row_strides};
use crate::plan::{Buffer, Kernel, PlanBuilder, Problem, View, cl_source};

/// A single backward pass saves two products of seven, which is not worth more scratch than this.
const MOST_DQ_BYTES: usize = 256 << 20;
const MOST_DQ_PARTS: usize = 64;

impl Attention {
    pub(super) fn plan_passes<C: Core>(&self, plan: &mut PlanBuilder<'_>, core: &C) -> Result<()> {
        plan.set_schedule(C::SCHEDULE);
        let (splits, backward) = (core.splits(), plan.problem.settings().is_backward());
        ensure_fits!(splits == 1 || !backward && (2..=256).contains(&splits), "splits cannot be {splits} here");
        let y = plan.operand("y")?;
        if !backward {
            ensure_fits!(splits == 1 || self.value_depth > 0, "there are no values to split");
            let (statistics, results) = (plan.optional("statistics"), [Some(y), None]);
            let splits = splits.max(self.stretches(plan.problem, plan.device, Pass::Forward));
            return self.plan_pass(
                plan,
                core,
                Pass::Forward,
                Targets { statistics, results, splits, parts: Buffer::NONE },
            );
        }
        let summaries = self.summarise(plan, &y)?;
        let [dq, dk, dv] = ["dq", "dk", "dv"].map(|name| plan.optional(name));
        let [queries, keys] = [(Pass::Queries, [dq.clone(), None]), (Pass::Keys, [dk, dv])].map(|(pass, results)| {
            let splits = self.stretches(plan.problem, plan.device, pass);
            Targets { statistics: Some(summaries.clone()), results, splits, parts: Buffer::NONE }
        });
        let is_single = core.dq_parts() > 0 && self.allows_single_pass() && queries.splits == 1 && keys.splits == 1;
        if let Some(dq) = dq.filter(|_| is_single) {
            return self.plan_whole_backward(plan, core, &dq, keys);
        }
        for (pass, targets) in [(Pass::Queries, queries), (Pass::Keys, keys)] {
            if targets.results.iter().any(Option::is_some) {
                plan.scope(|plan| self.plan_pass(plan, core, pass, targets))?;
            }
        }
        Ok(())
    }

    /// One launch, and then if its stream is split, those that join the splits.
    fn plan_pass(&self, plan: &mut PlanBuilder<'_>, core: &impl Core, pass: Pass, whole: Targets) -> Result<()> {
        if whole.splits == 1 {
            return self.launch(plan, core, pass, whole);
        }
        let mut for_each_split =
            |shape: &[usize]| plan.scratch(DType::F32, &[&[whole.splits * shape[0]], &shape[1..]].concat());
        let mut split = whole.clone();
        for result in split.results.iter_mut().flatten() {
            *result = for_each_split(result.spec.shape())?;
        }
        let is_weighted = pass == Pass::Forward;
        if is_weighted {
            split.statistics = Some(for_each_split(&[self.batches, self.heads, self.positions, 2])?);
        }
        self.launch(plan, core, pass, split.clone())?;
        let group_size = plan.device.max_group_size.min(128);
        for (parts, result) in split.results.iter().flatten().zip(whole.results.iter().flatten()) {
            let shape = result.spec.shape();
            let join = Kernel::new("attention_join", result.spec.dtype(), &[cl_source!("attention/join.cl")])
                .define("WEIGHTED", is_weighted)
                .buffer(parts.buffer)
                .buffer(buffer(split.statistics.as_ref()))
                .buffer(result.buffer)
                .buffer(buffer(whole.statistics.as_ref()))
                .divisor("depth", shape[3])
                .divisor("positions", shape[2])
                .divisor("heads", shape[1])
                .size("rows", shape[..3].iter().product::<usize>())
                .size("splits", whole.splits)
                .size("keep", is_weighted && whole.statistics.is_some())
                .size("accumulate", plan.problem.settings().accumulate)
                .sizes("strides", &row_strides(Some(result)));
            plan.launch(join, result.spec.len().div_ceil(group_size), group_size)?;
        }
        Ok(())
    }

    /// A part of dq is written before it is added to only if every query that sees a key sees all the earlier ones.
    /// It is a running sum over the blocks of keys, so those must not be too many.
    fn allows_single_pass(&self) -> bool {
        !self.has_lengths && self.window.is_none() && self.keys <= LONG_SUM_OF_BLOCKS
    }

    fn plan_whole_backward(
        &self,
        plan: &mut PlanBuilder<'_>,
        core: &impl Core,
        dq: &View,
        others: Targets,
    ) -> Result<()> {
        let (dtype, most) = (plan.operand("k")?.spec.dtype(), core.dq_parts());
        ensure_fits!(most <= MOST_DQ_PARTS, "dq can be made in at most {MOST_DQ_PARTS} parts, not {most}");
        let block_rows = core.kernel(self, Pass::Whole { parts: most }, Rows { dtype, alignment: 1 })?.1.own_rows;
        let parts = most.min(self.keys.div_ceil(block_rows));
        let partial = plan.scratch(DType::F32, &[parts, self.queries(), self.part_depth()])?;
        self.launch(plan, core, Pass::Whole { parts }, Targets { parts: partial.buffer, ..others })?;
        let kernel = Kernel::new("attention_add_parts", dq.spec.dtype(), &[cl_source!("attention/add_parts.cl")])
            .buffer(partial.buffer)
            .buffer(dq.buffer)
            .arg(plan.scalar("scale")?)
            .divisor("depth", self.key_depth)
            .divisor("sharing", self.sharing())
            .divisor("positions", self.positions)
            .divisor("key_heads", self.key_heads)
            .size("queries", self.queries())
            .size("parts", parts)
            .size("part_depth", self.part_depth())
            .size("block_rows", block_rows)
            .size("reach", self.reach)
            .size("most_seen", self.most_seen())
            .size("accumulate", plan.problem.settings().accumulate)
            .sizes("strides", &row_strides(Some(dq)));
        let group_size = plan.device.max_group_size.min(128);
        plan.launch(kernel, dq.spec.len().div_ceil(group_size), group_size)
    }

    /// The parts in which a single backward pass fills the device, if they are worth their memory; else 0.
    pub(super) fn dq_parts(&self, problem: &Problem, device: &DeviceInfo, block_rows: usize) -> usize {
        let (wants, heads) = (|name| problem.operand(name).is_some(), self.batches.saturating_mul(self.key_heads));
        let parts = (2 * device.cores()).div_ceil(heads.max(1)).min(self.keys.div_ceil(block_rows)).max(1);
        let bytes = self.queries().saturating_mul(4 * (parts * self.part_depth() + 4));
        let limit = problem.settings().scratch_limit.unwrap_or(device.default_scratch_limit());
        let fits = self.allows_single_pass()
            && parts <= MOST_DQ_PARTS
            && bytes.saturating_add(1024) <= limit.min(MOST_DQ_BYTES);
        if fits && wants("dq") && (wants("dk") || wants("dv")) { parts } else { 0 }
    }

    fn summarise(&self, plan: &mut PlanBuilder<'_>, y: &View) -> Result<View> {
        let shape = [self.batches, self.heads, self.positions, 4];
        // With no queries, the pass over the keys still reads one summary, and multiplies it by 0.
        let summaries = if self.queries() == 0 {
            plan.scratch(DType::F32, &[1, 1, 1, 4])
        } else {
            plan.scratch(DType::F32, &shape)
        }?;
        let (dy, device) = (plan.operand("dy")?, plan.device);
        let group_size = if device.is_cpu() { 1 } else { 1 << device.max_group_size.min(128).ilog2() };
        let (team, width) = if device.is_cpu() { (1, device.vector_width) } else { (group_size.min(16), 1) };
        let kernel =
            Kernel::new("attention_summarise", y.spec.dtype(), &[LANES_SOURCE, cl_source!("attention/summarise.cl")])
                .dtype("DY_TYPE", dy.spec.dtype())
                .define("TEAM", team)
                .define("WIDTH", width)
                .declares_local(4 * group_size)
                .buffer(y.buffer)
                .buffer(dy.buffer)
                .buffer(plan.operand("statistics")?.buffer)
                .buffer(summaries.buffer)
                .size("depth", self.value_depth)
                .size("queries", self.queries())
                .divisor("positions", self.positions)
                .divisor("heads", self.heads)
                .sizes("strides", [row_strides(Some(y)), row_strides(Some(&dy))].as_flattened());
        plan.launch(kernel, self.queries().div_ceil(group_size / team), group_size)?;
        Ok(summaries)
    }
}
