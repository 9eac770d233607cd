//! The gradient of a lookup by sorting its picks: `cl_kernels/indexing/sort.cl`, then `sum_picks.cl`.
//!
//! The work grows with the indices alone, and spreads over the device however they fall on the rows.

use super::lookup::{LOOKUP_SOURCE, Lookup};
use crate::dtype::DType;
use crate::engines::map::{Formula, Split};
use crate::error::Result;
use crate::plan::{Buffer, Kernel, PlanBuilder, View, cl_source};

/// A block adds up 32 terms, or 32 blocks of the level below.
const BLOCK_BITS: usize = 5;
/// The most terms or blocks at the top level, all of which one team may have to add up.
const MOST_AT_THE_TOP: usize = 128;
/// An entry holds a row and a pick in 32 bits each.
const LARGEST_COUNT: usize = i32::MAX as usize;
/// Up to this many entries, a launch costs more than the further searches that would spare it.
const FEW_ENTRIES: usize = 1 << 17;
/// Keeps the bound on scratch above what the allocations' alignment adds.
const SLACK_BYTES: usize = 1024;

pub struct SortedGradient<'a>(pub &'a Lookup);

impl SortedGradient<'_> {
    /// The lines of indices for each outer index, which are sorted apart.
    fn lines(&self) -> usize {
        if self.0.has_one_index_a_row() { 1 } else { self.0.inner }
    }

    fn entries(&self) -> usize {
        self.0.outer * self.0.picks * self.lines()
    }

    /// The blocks in a line at each level from 1 up.
    fn levels(&self) -> Vec<usize> {
        let below = std::iter::successors(Some(self.0.picks), |count| Some(count >> BLOCK_BITS));
        below.take_while(|&count| count > MOST_AT_THE_TOP).map(|count| count >> BLOCK_BITS).collect()
    }

    fn block_elements(&self) -> usize {
        self.0.outer * self.levels().iter().sum::<usize>() * self.0.inner
    }

    /// The counters of a CPU's sort.
    fn counters(&self) -> usize {
        self.0.outer * self.lines() * (self.0.rows + 1)
    }

    pub fn fits(&self, plan: &PlanBuilder<'_>) -> bool {
        let sorting = if plan.device.is_cpu() { 4 * self.counters() } else { 8 * self.entries() };
        let bytes = 8 * self.entries() + sorting.max(4 * self.block_elements()) + SLACK_BYTES;
        self.0.rows.max(self.0.picks) < LARGEST_COUNT && bytes <= plan.scratch_left()
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, split: Split, gradient: &View) -> Result<()> {
        let (lookup, dy, accumulate) = (self.0, plan.operand("dy")?, plan.problem.settings().accumulate);
        if !accumulate {
            Formula::default().store("gradient", gradient, "0.0f", false).map(plan, split)?;
        }
        let entries = plan.scratch(DType::I64, &[self.entries()])?.buffer;
        plan.scope(|plan| self.sort(plan, split, entries))?;

        let blocks = plan.scratch(DType::F32, &[self.block_elements()])?.buffer;
        let sharing = lookup.sharing(split, &[&dy, gradient]);
        let batch = (lookup.inner / sharing.width).div_ceil(sharing.team).min(split.batch);
        let kernel = |entry, level: usize| {
            Kernel::new(entry, dy.spec.dtype(), &[LOOKUP_SOURCE, cl_source!("indexing/sum_picks.cl")])
                .define("BLOCK_BITS", BLOCK_BITS)
                .define("BATCH", batch)
                .size("outer", lookup.outer)
                .size("level", level)
                .buffer(dy.buffer)
                .buffer(entries)
                .buffer(blocks)
        };
        let levels = self.levels();
        for (below, &count) in levels.iter().enumerate() {
            lookup.launch(plan, kernel("sum_blocks_of_picks", below + 1), split, &sharing, count)?;
        }
        let last = kernel("sum_picks", levels.len()).define("ACCUMULATE", accumulate).buffer(gradient.buffer);
        lookup.launch(plan, last, split, &sharing, lookup.picks)
    }

    fn sort(&self, plan: &mut PlanBuilder<'_>, split: Split, sorted: Buffer) -> Result<()> {
        let (Lookup { outer, rows, picks, .. }, indices) = (self.0, plan.operand("indices")?.buffer);
        let kernel = |entry, source: Buffer, target| {
            Kernel::new(entry, DType::F32, &[LOOKUP_SOURCE, cl_source!("indexing/sort.cl")])
                .define("ALIGNED", false)
                .define("FROM_INDICES", source == indices)
                .divisor("lines", self.lines())
                .divisor("picks", *picks)
                .size("rows", *rows)
                .buffer(source)
                .buffer(target)
                .buffer(Buffer::FAULT)
        };
        if plan.device.is_cpu() {
            let counters = plan.scratch(DType::I32, &[self.counters()])?.buffer;
            let counting = kernel("sort_picks_by_counting", indices, sorted).buffer(counters);
            return plan.launch(counting, outer * self.lines(), 1);
        }
        let (first_run, ways) = if self.entries() <= FEW_ENTRIES { (256, 16) } else { (64, 8) };
        let runs: Vec<usize> =
            std::iter::successors(Some(first_run), |&run| (run < *picks).then(|| run * ways)).collect();
        let spare = if runs.len() > 1 { plan.scratch(DType::I64, &[self.entries()])?.buffer } else { Buffer::NONE };
        // Small groups spread a short sort over more cores.
        let (mut source, mut run, group_size) = (indices, 1, split.group_size.min(64));
        for (pass, &merged) in runs.iter().enumerate() {
            let target = if (runs.len() - pass) % 2 == 1 { sorted } else { spare };
            let merging = kernel("sort_picks", source, target)
                .size("items", self.entries())
                .size("run", run)
                .size("merged", merged)
                .reaches(merged + picks)
                .fix(if pass == 0 { &["run"] } else { &[] });
            plan.launch(merging, self.entries().div_ceil(group_size), group_size)?;
            (source, run) = (target, merged);
        }
        Ok(())
    }
}
