//! Writes by index after sorting the picks: `cl_kernels/indexing/sort.cl`, then `scatter_sorted.cl`.
//!
//! The work grows with the indices alone, and spreads over the device however they fall on the rows.

use super::combine::Combine;
use super::elements::{Lanes, RowSharing};
use super::lookup::{Axis, LOOKUP_SOURCE, Lookup};
use crate::dtype::DType;
use crate::engines::map::Split;
use crate::error::Result;
use crate::plan::{Buffer, PlanBuilder, cl_source};

/// A block adds up 32 terms, or 32 blocks of the level below.
const BLOCK_BITS: usize = 5;
/// The most terms or blocks at the top level, all of which one team may have to add up.
const MOST_AT_THE_TOP: usize = 128;
/// An entry holds a row and a pick in 32 bits each.
const LARGEST_COUNT: usize = i32::MAX as usize;
/// Up to this many entries, a launch costs more than the further searches that would spare it.
const FEW_ENTRIES: usize = 1 << 17;
/// A CPU merges one entry in about the time that it takes to count this many rows.
const ROWS_PER_MERGED_PICK: usize = 128;
/// Keeps the bound on scratch above what the allocations' alignment adds.
const SLACK_BYTES: usize = 1024;

pub struct Sorted<'a> {
    lookup: Lookup<'a>,
    combine: Combine,
}

impl<'a> Sorted<'a> {
    pub fn new(lookup: Lookup<'a>, combine: Combine) -> Self {
        Self { lookup: if lookup.has_one_index_a_row() { lookup } else { lookup.without_teams() }, combine }
    }

    fn entries(&self) -> usize {
        self.lookup.lines(true) * self.lookup.picks()
    }

    /// The blocks in a line at each level from 1 up. Only the last of a row's picks replaces it, so that needs none.
    fn levels(&self) -> Vec<usize> {
        let below = std::iter::successors(Some(self.lookup.picks()), |count| Some(count >> BLOCK_BITS));
        let is_too_many = |&count: &usize| count > MOST_AT_THE_TOP && self.combine != Combine::Replace;
        below.take_while(is_too_many).map(|count| count >> BLOCK_BITS).collect()
    }

    fn block_dtype(&self) -> DType {
        match self.combine.lanes(&self.lookup) {
            Lanes::Stored(_) => self.lookup.table.spec.dtype(),
            Lanes::Real(real) => real,
        }
    }

    fn block_elements(&self) -> usize {
        self.lookup.lines(false) * self.levels().iter().sum::<usize>()
    }

    /// The counters of a counting sort, if that is the one to use.
    fn counters(&self, plan: &PlanBuilder<'_>) -> Option<usize> {
        let (rows, picks) = (self.lookup.row_count(), self.lookup.picks());
        (plan.device.is_cpu() && rows / ROWS_PER_MERGED_PICK <= picks).then(|| self.lookup.lines(true) * (rows + 1))
    }

    pub fn fits(&self, plan: &PlanBuilder<'_>) -> bool {
        let sorting = self.counters(plan).map_or(8 * self.entries(), |counters| 4 * counters);
        let bytes = 8 * self.entries() + sorting.max(self.block_dtype().size() * self.block_elements()) + SLACK_BYTES;
        self.lookup.row_count().max(self.lookup.picks()) < LARGEST_COUNT && bytes <= plan.scratch_left()
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, split: Split, from_nothing: bool) -> Result<()> {
        let (lookup, levels) = (&self.lookup, self.levels());
        let entries = plan.scratch(DType::I64, &[self.entries()])?.buffer;
        plan.scope(|plan| self.sort(plan, split, entries))?;

        let blocks = plan.scratch(self.block_dtype(), &[self.block_elements()])?.buffer;
        let (sharing, all_blocks) = (lookup.sharing(split), levels.iter().sum());
        // A CPU finds a row's entries again for each batch, and has the registers for longer ones.
        let most = if split.is_tiled() { split.batch } else { 2 * split.batch };
        let batch = (lookup.axes[0].size / sharing.width).div_ceil(sharing.team).min(most);
        let kernel = |entry, makes_blocks: bool, level: usize| {
            self.combine
                .kernel(lookup, entry, &[cl_source!("indexing/scatter_sorted.cl")])
                .text("SUM", self.combine.lanes(lookup).storage(self.block_dtype()))
                .define("MAKES_BLOCKS", makes_blocks)
                .define("BLOCK_BITS", BLOCK_BITS)
                .define("BATCH", batch)
                .declares_private(2 * batch * sharing.width)
                .size("level", level)
                .buffer(lookup.picked.buffer)
                .buffer(entries)
                .buffer(blocks)
        };
        for (below, &count) in levels.iter().enumerate() {
            lookup.launch(plan, kernel("sum_blocks_of_picks", true, below + 1), split, sharing, [count, all_blocks])?;
        }
        let last = kernel("sum_picks", false, levels.len()).define("FROM_NOTHING", from_nothing);
        lookup.launch(plan, last.buffer(lookup.table.buffer), split, sharing, [lookup.picks(), all_blocks])
    }

    fn sort(&self, plan: &mut PlanBuilder<'_>, split: Split, sorted: Buffer) -> Result<()> {
        let indexed = self.lookup.axes.iter().filter(|axis| axis.is_pick || axis.index != 0);
        let lines = Lookup { axes: [Axis::POINT].iter().chain(indexed).copied().collect(), ..self.lookup.clone() };
        let (picks, alone) = (lines.picks(), RowSharing { width: 1, aligned: false, team: 1 });
        let kernel = |entry, by_counting: bool, from_indices: bool, other: Buffer, target: Buffer| {
            Lanes::Stored("long")
                .kernel(entry, &[LOOKUP_SOURCE, cl_source!("indexing/sort.cl")])
                .define("BY_COUNTING", by_counting)
                .define("FROM_INDICES", from_indices)
                .buffer(lines.indices.buffer)
                .buffer(other)
                .buffer(target)
                .buffer(Buffer::FAULT)
        };
        if let Some(counters) = self.counters(plan) {
            let counters = plan.scratch(DType::I32, &[counters])?.buffer;
            let counting = kernel("sort_picks_by_counting", true, true, counters, sorted);
            return lines.launch(plan, counting, Split { group_size: 1, ..split }, alone, [1, 1]);
        }
        let (first_run, ways) = if self.entries() <= FEW_ENTRIES { (256, 16) } else { (64, 8) };
        let runs: Vec<usize> =
            std::iter::successors(Some(first_run), |&run| (run < picks).then(|| run * ways)).collect();
        let spare = if runs.len() > 1 { plan.scratch(DType::I64, &[self.entries()])?.buffer } else { Buffer::NONE };
        // Small groups spread a short sort over more cores.
        let (mut source, mut run, split) = (Buffer::NONE, 1, Split { group_size: split.group_size.min(64), ..split });
        for (pass, &merged) in runs.iter().enumerate() {
            let target = if (runs.len() - pass) % 2 == 1 { sorted } else { spare };
            let merging = kernel("sort_picks", false, pass == 0, source, target)
                .size("run", run)
                .size("merged", merged)
                .reaches(merged + picks)
                .fix(if pass == 0 { &["run"] } else { &[] });
            lines.launch(plan, merging, split, alone, [picks, 1])?;
            (source, run) = (target, merged);
        }
        Ok(())
    }
}
