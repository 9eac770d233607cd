//! The launches that put the first elements of dense rows in order.

use crate::dtype::DType;
use crate::engines::map::Split;
use crate::error::Result;
use crate::plan::{Buffer, Kernel, PlanBuilder, View, cl_source};

/// The 64-bit words of entries that a work-item of the tiled schedule holds in registers.
const SHARE_WORDS: usize = 8;

/// The vector schedule keeps up to this many entries in order by insertion.
const FEW: usize = 32;

/// The least room for new entries between two of its radix sorts, each of which has a fixed cost.
const LEAST_ROOM: usize = 256;

/// `x` is `[rows, columns]`; `y` and `indices` are `[rows, keep]`. None is empty.
#[derive(Clone)]
pub(super) struct Rows {
    pub x: View,
    pub y: View,
    pub indices: View,
    pub descending: bool,
}

impl Rows {
    pub fn sort(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        plan.scope(|plan| if split.is_tiled() { self.tiled(plan, split) } else { self.vector(plan, split) })
    }

    /// The rows, the columns, and how many of those are kept.
    fn sizes(&self) -> [usize; 3] {
        [self.x.spec.shape()[0], self.x.spec.shape()[1], self.y.spec.shape()[1]]
    }

    /// The 64-bit words of an entry.
    fn entry_words(&self) -> usize {
        if self.x.spec.dtype().size() == 8 { 2 } else { 1 }
    }

    fn share(&self) -> usize {
        SHARE_WORDS / self.entry_words()
    }

    fn kernel(&self, entry: &'static str, source: &'static str, lists: &[Buffer]) -> Kernel {
        let dtype = self.x.spec.dtype();
        let (bits, elements, infinity) = match dtype {
            DType::F16 => ("ushort", "ELEMENTS_FLOAT", "0x7c00"),
            DType::BF16 => ("ushort", "ELEMENTS_FLOAT", "0x7f80"),
            DType::F32 => ("uint", "ELEMENTS_FLOAT", "0x7f800000"),
            DType::F64 => ("ulong", "ELEMENTS_FLOAT", "0x7ff0000000000000"),
            DType::Bool => ("uchar", "ELEMENTS_BOOL", "0"),
            DType::U8 => ("uchar", "ELEMENTS_UNSIGNED", "0"),
            DType::I8 => ("uchar", "ELEMENTS_SIGNED", "0"),
            DType::I32 => ("uint", "ELEMENTS_SIGNED", "0"),
            DType::I64 | DType::ComplexF32 | DType::ComplexF64 => ("ulong", "ELEMENTS_SIGNED", "0"),
        };
        let [rows, columns, _] = self.sizes();
        [&[self.x.buffer], lists, &[self.y.buffer, self.indices.buffer]]
            .concat()
            .into_iter()
            .fold(Kernel::new(entry, DType::F32, &[cl_source!("order/entries.cl"), source]), Kernel::buffer)
            .text("BITS", bits)
            .define("BYTES", dtype.size())
            .text("ELEMENTS", elements)
            .text("INFINITY_BITS", infinity)
            .size("rows", rows)
            .size("columns", columns)
            .size("descending", self.descending)
    }

    fn vector(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let [rows, columns, keep] = self.sizes();
        let capacity = columns.min(keep + if keep <= FEW { FEW } else { keep.max(LEAST_ROOM) });
        let words = 2 * capacity * self.entry_words();
        let affordable = (plan.scratch_left() / (8 * words)).max(1);
        let run = split.run(plan.device, rows, rows * columns).max(rows.div_ceil(affordable));
        let lists = plan.scratch(DType::I64, &[rows.div_ceil(run), words])?;
        let kernel = self.kernel("sort_rows", cl_source!("order/sort_vector.cl"), &[lists.buffer]);
        let kernel = kernel.define("FEW", FEW).size("keep", keep).size("capacity", capacity).size("run", run);
        plan.launch(kernel, rows.div_ceil(run), 1)
    }

    fn tiled(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let ([rows, columns, keep], mut group_size) = (self.sizes(), split.group_size);
        while group_size > 2 && self.local_bytes(group_size) > plan.device.local_bytes {
            group_size /= 2;
        }
        // No launch leaves more entries than the first, and a lone launch leaves none.
        let tile = group_size * self.share();
        let words = if columns <= tile { 0 } else { after_runs(columns, tile, keep.min(tile)) * self.entry_words() };
        // Each list may be padded to an allocation boundary.
        let affordable = plan.scratch_left().saturating_sub(512).checked_div(2 * 8 * words).unwrap_or(rows);
        let at_once = affordable.clamp(1, rows);
        let mut list = || plan.scratch(DType::I64, &[at_once, words]).map(|view| view.buffer);
        let lists = [list()?, list()?];
        for first in (0..rows).step_by(at_once) {
            let slice = |view: &View| {
                let length = view.spec.shape()[1];
                view.reshaped(first * length, &[at_once.min(rows - first), length])
            };
            let slice = Self { x: slice(&self.x), y: slice(&self.y), indices: slice(&self.indices), ..*self };
            slice.merge_sort(plan, group_size, lists)?;
        }
        Ok(())
    }

    /// A tile with its gaps, and the two places at which a merge is split.
    fn local_bytes(&self, group_size: usize) -> usize {
        group_size * (self.share() + 1) * 8 * self.entry_words() + 16
    }

    fn merge_sort(&self, plan: &mut PlanBuilder<'_>, group_size: usize, mut lists: [Buffer; 2]) -> Result<()> {
        let ([rows, columns, keep], tile) = (self.sizes(), group_size * self.share());
        // Each row has `length` entries, in sorted runs of `run` once the first launch is done.
        let (mut length, mut run) = (columns, None);
        loop {
            // Sorting short runs again shortens a row more than merging them in pairs would.
            let paired = run.filter(|run| 4 * run > tile);
            let joined = paired.map_or(length.next_power_of_two().clamp(self.share(), tile), |run| 2 * run);
            let (kept, count) = (keep.min(joined), length.div_ceil(joined));
            let (entry, results) = (paired.map_or("sort_blocks", |_| "merge_runs"), after_runs(length, joined, kept));
            let kernel = self
                .kernel(entry, cl_source!("order/sort_tiled.cl"), &lists)
                .define("SHARE", self.share())
                .define("SORTS_BLOCKS", paired.is_none())
                .declares_local(self.local_bytes(group_size))
                .size("length", length)
                .size("keep", kept)
                .size("results", results)
                .size("is_last", count == 1);
            if let Some(run) = paired {
                let tiles = kept.div_ceil(tile);
                let kernel = kernel.size("run", run).divisor("pairs", count).divisor("tiles", tiles);
                plan.launch(kernel, rows * count * tiles, group_size)?;
            } else {
                let kernel = kernel.size("is_first", run.is_none()).size("block_bits", joined.ilog2());
                plan.launch(kernel.divisor("blocks", count), (rows * count).div_ceil(tile / joined), group_size)?;
            }
            if count == 1 {
                return Ok(());
            }
            (length, run) = (results, Some(kept));
            lists.reverse();
        }
    }
}

/// The entries that are left of `length` when only the first `kept` of every `run` stay.
fn after_runs(length: usize, run: usize, kept: usize) -> usize {
    length / run * kept + (length % run).min(kept)
}
