//! The launches of attention, whichever schedule runs them.

use super::Attention;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Result, ensure_fits};
use crate::plan::{Buffer, Kernel, PlanBuilder, Problem, Schedule, View, cl_source};

pub const LANES_SOURCE: &str = cl_source!("matrix/lanes.cl");
pub const OPERANDS_SOURCE: &str = cl_source!("attention/operands.cl");
pub const ROWS_SOURCE: &str = cl_source!("attention/rows.cl");

/// A single backward pass saves two products of seven, which is not worth more scratch than this.
const MOST_DQ_BYTES: usize = 256 << 20;
const MOST_DQ_PARTS: usize = 64;

/// As `PASS` in `operands.cl`.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Forward,
    Queries,
    Keys,
    /// The pass over the keys, which makes so many parts of dq too.
    Whole {
        parts: usize,
    },
}

impl Pass {
    fn kernel_name(self) -> &'static str {
        match self {
            Self::Forward => "FORWARD",
            Self::Queries => "QUERIES",
            Self::Keys | Self::Whole { .. } => "KEYS",
        }
    }

    pub fn makes_dq(self) -> bool {
        matches!(self, Self::Whole { .. })
    }
}

/// How a pass's tensors lie.
#[derive(Clone, Copy)]
pub struct Rows {
    pub dtype: DType,
    /// Every row is made of aligned vectors of this many elements.
    pub alignment: usize,
}

/// How a schedule's kernel divides one pass among work-groups.
pub struct Division {
    pub group_size: usize,
    /// The rows that a group owns.
    pub own_rows: usize,
    /// The rows that it streams at a time.
    pub stream_rows: usize,
    /// The depth of the results that it makes.
    pub slice_depth: usize,
}

pub trait Core {
    const SCHEDULE: Schedule;

    /// The parts into which a forward pass splits the keys.
    fn splits(&self) -> usize;

    /// The parts in which a single backward pass makes dq, or 0 for two passes.
    fn dq_parts(&self) -> usize {
        0
    }

    /// Refuses parameters that the kernel cannot run.
    fn kernel(&self, attention: &Attention, pass: Pass, rows: Rows) -> Result<(Kernel, Division)>;

    /// Adds the arguments that follow the common ones.
    fn finish(&self, _: &Attention, _: Pass, kernel: Kernel) -> Kernel {
        kernel
    }
}

/// The strides of a tensor's batch, head and position. An axis of one element has none that matters.
fn row_strides(view: Option<&View>) -> [usize; 3] {
    let stride = |view: &View, axis: usize| if view.spec.shape()[axis] > 1 { view.spec.strides()[axis] } else { 0 };
    [0, 1, 2].map(|axis| view.map_or(0, |view| stride(view, axis)))
}

/// The longest aligned vectors, of up to 16 bytes, that every row of every one of `views` is made of.
pub fn row_alignment<'a>(views: impl IntoIterator<Item = &'a View>) -> usize {
    let of_view = |view: &View| {
        let sizes = row_strides(Some(view)).into_iter().chain([view.spec.shape()[3], 8]);
        if view.spec.is_aligned() { 1 << sizes.map(usize::trailing_zeros).min().unwrap_or(0) } else { 1 }
    };
    views.into_iter().map(of_view).min().unwrap_or(1)
}

fn buffer(view: Option<&View>) -> Buffer {
    view.map_or(Buffer::NONE, |view| view.buffer)
}

impl Attention {
    pub(super) fn plan_passes<C: Core>(&self, plan: &mut PlanBuilder<'_>, core: &C) -> Result<()> {
        plan.set_schedule(C::SCHEDULE);
        let (splits, backward) = (core.splits(), plan.problem.settings().is_backward());
        ensure_fits!(splits == 1 || !backward && (2..=256).contains(&splits), "splits cannot be {splits} here");
        let (y, statistics) = (plan.operand("y")?, plan.optional("statistics"));
        if backward {
            let summaries = self.summarise(plan, &y)?;
            let [dq, dk, dv] = ["dq", "dk", "dv"].map(|name| plan.optional(name));
            if let Some(dq) = dq.as_ref().filter(|_| core.dq_parts() > 0) {
                return self.plan_whole_backward(plan, core, dq, [Some(summaries), dk, dv]);
            }
            if dq.is_some() {
                self.launch(plan, core, Pass::Queries, [Some(summaries.clone()), dq, None], Buffer::NONE)?;
            }
            if dk.is_some() || dv.is_some() {
                self.launch(plan, core, Pass::Keys, [Some(summaries), dk, dv], Buffer::NONE)?;
            }
            return Ok(());
        }
        if splits == 1 || self.value_depth == 0 {
            ensure_fits!(splits == 1, "there are no values to split");
            return self.launch(plan, core, Pass::Forward, [statistics, Some(y), None], Buffer::NONE);
        }
        let mut partial = |depth| plan.scratch(DType::F32, &[splits * self.batches, self.heads, self.positions, depth]);
        let (parts, part_statistics) = (partial(self.value_depth)?, partial(2)?);
        let group_size = plan.device.max_group_size.min(128);
        let join = Kernel::new("attention_join", plan.problem.dtype(), &[cl_source!("attention/join.cl")])
            .buffer(parts.buffer)
            .buffer(part_statistics.buffer)
            .buffer(y.buffer)
            .buffer(buffer(statistics.as_ref()))
            .divisor("depth", self.value_depth)
            .size("splits", splits)
            .size("keep", statistics.is_some())
            .sizes("strides", &row_strides(Some(&y)));
        self.launch(plan, core, Pass::Forward, [Some(part_statistics), Some(parts), None], Buffer::NONE)?;
        plan.launch(self.counting_queries(join), y.spec.len().div_ceil(group_size), group_size)
    }

    fn plan_whole_backward(
        &self,
        plan: &mut PlanBuilder<'_>,
        core: &impl Core,
        dq: &View,
        others: [Option<View>; 3],
    ) -> Result<()> {
        let (dtype, most) = (plan.problem.dtype(), core.dq_parts());
        ensure_fits!(most <= MOST_DQ_PARTS, "dq can be made in at most {MOST_DQ_PARTS} parts, not {most}");
        let block_rows = core.kernel(self, Pass::Whole { parts: most }, Rows { dtype, alignment: 1 })?.1.own_rows;
        let parts = most.min(self.keys.div_ceil(block_rows));
        let partial = plan.scratch(DType::F32, &[parts, self.queries(), self.part_depth()])?;
        self.launch(plan, core, Pass::Whole { parts }, others, partial.buffer)?;
        let kernel = Kernel::new("attention_add_parts", dtype, &[cl_source!("attention/add_parts.cl")])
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

    /// The length of a row in a part of dq: whole vectors, whatever the depth.
    fn part_depth(&self) -> usize {
        self.key_depth.next_multiple_of(8)
    }

    /// The parts in which a single backward pass fills the device, if they are worth their memory; else 0.
    pub(super) fn dq_parts(&self, problem: &Problem, device: &DeviceInfo, block_rows: usize) -> usize {
        let (wants, heads) = (|name| problem.operand(name).is_some(), self.batches.saturating_mul(self.key_heads));
        let parts = (2 * device.cores()).div_ceil(heads.max(1)).min(self.keys.div_ceil(block_rows)).max(1);
        let bytes = self.queries().saturating_mul(4 * (parts * self.part_depth() + 4));
        let limit = problem.settings().scratch_limit.unwrap_or(device.default_scratch_limit());
        let fits = parts <= MOST_DQ_PARTS && bytes.saturating_add(1024) <= limit.min(MOST_DQ_BYTES);
        if fits && wants("dq") && (wants("dk") || wants("dv")) { parts } else { 0 }
    }

    /// The most keys that any query sees.
    fn most_seen(&self) -> i64 {
        (self.positions as i64 - 1).saturating_add(self.reach).clamp(0, self.keys as i64)
    }

    fn queries(&self) -> usize {
        self.batches * self.heads * self.positions
    }

    fn counting_queries(&self, kernel: Kernel) -> Kernel {
        kernel.size("queries", self.queries()).divisor("positions", self.positions).divisor("heads", self.heads)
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
        let kernel = Kernel::new(
            "attention_summarise",
            plan.problem.dtype(),
            &[LANES_SOURCE, cl_source!("attention/summarise.cl")],
        )
        .define("TEAM", team)
        .define("WIDTH", width)
        .declares_local(4 * group_size)
        .buffer(y.buffer)
        .buffer(dy.buffer)
        .buffer(plan.operand("statistics")?.buffer)
        .buffer(summaries.buffer)
        .size("depth", self.value_depth)
        .sizes("strides", [row_strides(Some(y)), row_strides(Some(&dy))].as_flattened());
        plan.launch(self.counting_queries(kernel), self.queries().div_ceil(group_size / team), group_size)?;
        Ok(summaries)
    }

    fn launch(
        &self,
        plan: &mut PlanBuilder<'_>,
        core: &impl Core,
        pass: Pass,
        [statistics, first, second]: [Option<View>; 3],
        parts: Buffer,
    ) -> Result<()> {
        let [q, k, v, dy, mask] = ["q", "k", "v", "dy", "mask"].map(|name| plan.optional(name));
        let scores = [self.batches, self.heads, self.positions, self.keys];
        let mask = mask.map(|mask| mask.spec.broadcast_to(&scores).map(|spec| View { spec, ..mask })).transpose()?;
        let alignment = row_alignment([&q, &k, &v, &dy, &first, &second].into_iter().flatten());
        let result = first.as_ref().or(second.as_ref()).map_or(DType::F32, |view| view.spec.dtype());
        let (kernel, division) = core.kernel(self, pass, Rows { dtype: plan.problem.dtype(), alignment })?;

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
        let kernel = (tensors.iter().fold(kernel, |kernel, view| kernel.buffer(buffer(view.as_ref()))))
            .buffer(parts)
            .arg(plan.scalar("scale")?)
            .text("PASS", pass.kernel_name())
            .define("MAKES_DQ", pass.makes_dq())
            .define("MASKED", self.mask.is_some())
            .dtype("RESULT", result)
            .divisor("slices", slices)
            .divisor("blocks", blocks)
            .divisor("splits", core.splits())
            .divisor("key_heads", self.key_heads)
            .divisor("sharing", self.sharing())
            .size("batches", self.batches)
            .size("positions", if self.heads == 0 { 0 } else { self.positions })
            .size("keys", self.keys)
            .size("split_keys", self.keys.div_ceil(core.splits()).next_multiple_of(division.stream_rows))
            .size("reach", self.reach)
            .size("most_seen", self.most_seen())
            .size("part_depth", self.part_depth())
            .size("key_depth", self.key_depth)
            .size("value_depth", self.value_depth)
            .size("mask_step", mask_step)
            .size("mask_is_shared", if pass == Pass::Keys { mask_step == 0 } else { same_for_queries })
            .size("accumulate", plan.problem.settings().accumulate)
            .sizes("wanted", &wanted)
            .sizes("strides", tensors.each_ref().map(|view| row_strides(view.as_ref())).as_flattened())
            .flops(plan.problem.flops() * slices as f64);
        let groups =
            [blocks, slices, core.splits(), self.key_heads, self.batches].into_iter().fold(1, usize::saturating_mul);
        plan.launch(core.finish(self, pass, kernel), groups, division.group_size)
    }
}
