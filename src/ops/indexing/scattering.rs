//! Writes by index with the same bits in every run: by going through the picks (`indexing/scatter.cl`), or sorting them.

use super::combine::Combine;
use super::elements::Lanes;
use super::gradient::clear;
use super::lookup::Lookup;
use super::selection::Selection;
use super::sorted::Sorted;
use crate::dtype::DType;
use crate::engines::map::{self, Split, floor_power_of_two};
use crate::error::Result;
use crate::plan::{Buffer, Kernel, PlanBuilder, View, cl_source};

/// Going through the picks beats sorting them up to here, on a GPU that has no line of indices for every work-item.
const FEW_PICKS: usize = 16;
/// The most terms that are added one after another, and the most picks that one of a GPU's work-items goes through.
const LONGEST_RUN: usize = 1024;
/// A CPU's work on a row of this length is worth a sort, and worth sharing between cores.
const LONG_ROW: usize = 32;
/// A copy of the table is made only if the table is at most this many times what is written.
const DENSE_ENOUGH: usize = 8;

/// The longest line of a table that a CPU's work-item keeps in f64, which then stays in the nearest caches.
const LONGEST_HELD_LINE: usize = 4096;

/// What a table holds before the first element is combined with it.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Itself,
    Zeros,
    Copy(&'a View),
}

impl Start<'_> {
    fn fill(self, plan: &mut PlanBuilder<'_>, split: Split, table: &View) -> Result<()> {
        match self {
            Self::Itself => Ok(()),
            Self::Zeros => clear(plan, split, table),
            Self::Copy(source) => map::copy_with(plan, split, source, table),
        }
    }
}

/// The gradient of a lookup: adds the terms in `picked` to the table, which is cleared first unless they accumulate.
pub fn add_gradient(
    plan: &mut PlanBuilder<'_>,
    split: Split,
    selection: &Selection,
    tensors: [&View; 3],
) -> Result<()> {
    let start = if plan.problem.settings().accumulate { Start::Itself } else { Start::Zeros };
    scatter(plan, split, selection, Combine::Add, tensors, start)
}

/// Combines each element of `picked` with the place in `table` that `indices` give it. `tensors` is those three.
pub fn scatter(
    plan: &mut PlanBuilder<'_>,
    split: Split,
    selection: &Selection,
    combine: Combine,
    tensors: [&View; 3],
    start: Start<'_>,
) -> Result<()> {
    if selection.picked.contains(&0) {
        return start.fill(plan, split, tensors[0]);
    }
    plan.scope(|plan| {
        let lookup = Lookup::for_writing(plan, selection, tensors)?;
        let (picks, dtype, is_cpu) = (lookup.picks(), lookup.table.spec.dtype(), plan.device.is_cpu());
        let is_narrow = combine.rounds(dtype) && dtype.size() == 2 && picks > 1;
        let is_long_sum = combine.rounds(dtype) && combine == Combine::Add && picks > LONGEST_RUN;
        let lines_fill = 4 * lookup.lines(true) >= split.groups(plan.device) * split.group_size;
        let is_quick = if is_cpu { !is_long_sum } else { lines_fill && picks <= LONGEST_RUN };
        let sorted = Sorted::new(lookup.clone(), combine);
        if picks <= FEW_PICKS || is_quick && !is_narrow {
            start.fill(plan, split, &lookup.table)?;
            scatter_in_order(plan, split, lookup, combine, is_narrow.then_some(picks))
        } else if can_hold_lines(plan, split, &lookup) {
            scatter_held_lines(plan, split, lookup, combine, start)
        } else if let Some(sums) = room_for_wide_sums(plan, &lookup) {
            let start = if let Start::Itself = start { Start::Copy(&lookup.table) } else { start };
            start.fill(plan, split, &sums)?;
            let wide = Lookup::for_writing(plan, selection, [&sums, &lookup.indices, &lookup.picked])?;
            scatter_in_order(plan, split, wide, combine, None)?;
            map::copy_with(plan, split, &sums, &lookup.table)
        } else if sorted.fits(plan) {
            start.fill(plan, split, &lookup.table)?;
            sorted.plan(plan, split, matches!(start, Start::Zeros))
        } else {
            start.fill(plan, split, &lookup.table)?;
            let block = if is_narrow { picks } else { picks.div_ceil(picks.isqrt().min(LONGEST_RUN)) };
            scatter_in_order(plan, split, lookup, combine, (is_narrow || is_long_sum).then_some(block))
        }
    })
}

fn has_long_rows(lookup: &Lookup<'_>) -> bool {
    lookup.has_one_index_a_row() && lookup.axes[0].size >= LONG_ROW
}

/// Whether a CPU does better to sum in f64, in which one running sum is accurate, than to sort.
fn suits_wide_sums(plan: &PlanBuilder<'_>, lookup: &Lookup<'_>) -> bool {
    let Lookup { table, picked, .. } = lookup;
    let is_wider = plan.device.is_cpu() && plan.device.has_f64 && table.spec.dtype() != DType::F64;
    is_wider && table.spec.len() / DENSE_ENOUGH <= picked.spec.len() && !has_long_rows(lookup)
}

/// Whether each work-item can keep the f64 sums of its own line of the table.
fn can_hold_lines(plan: &PlanBuilder<'_>, split: Split, lookup: &Lookup<'_>) -> bool {
    let is_short = lookup.axes[0].size == 1 && lookup.row_count() <= LONGEST_HELD_LINE;
    is_short && !split.is_tiled() && suits_wide_sums(plan, lookup)
}

/// Scratch for the whole table in f64.
fn room_for_wide_sums(plan: &mut PlanBuilder<'_>, lookup: &Lookup<'_>) -> Option<View> {
    suits_wide_sums(plan, lookup).then(|| plan.scratch(DType::F64, lookup.table.spec.shape()).ok())?
}

fn scatter_held_lines(
    plan: &mut PlanBuilder<'_>,
    split: Split,
    lookup: Lookup<'_>,
    combine: Combine,
    start: Start<'_>,
) -> Result<()> {
    let table = &lookup.table.spec;
    // The kernel makes the copy as it goes, if it visits every line and the source lies as the table does.
    let visits_all = lookup.lines(false) * lookup.row_count() == table.len();
    let lies_alike = |from: &View| from.spec.dtype() == table.dtype() && from.spec.strides() == table.strides();
    let before = match start {
        Start::Copy(from) if visits_all && lies_alike(from) => from.buffer,
        _ => start.fill(plan, split, &lookup.table).map(|()| lookup.table.buffer)?,
    };
    let lanes = Lanes::real(DType::F64, lookup.picked.spec.dtype());
    let kernel = combine
        .kernel_in(lanes, &lookup, "scatter_lines", &[cl_source!("indexing/scatter_lines.cl")])
        .define("LONGEST_LINE", LONGEST_HELD_LINE)
        .declares_private(LONGEST_HELD_LINE);
    let buffers = [lookup.picked.buffer, lookup.indices.buffer, before, lookup.table.buffer, Buffer::FAULT];
    lookup.launch(plan, buffers.into_iter().fold(kernel, Kernel::buffer), split, lookup.sharing(split), [1, 1])
}

/// With a `block`, the terms that a row has among that many picks are combined before they reach the table.
fn scatter_in_order(
    plan: &mut PlanBuilder<'_>,
    split: Split,
    lookup: Lookup<'_>,
    combine: Combine,
    block: Option<usize>,
) -> Result<()> {
    let team = lookup.sharing(split).team;
    // Every owner of rows goes through all the indices, so there are only as many as it takes to fill the device.
    let wanted = split.groups(plan.device) * split.group_size / (lookup.lines(false) / lookup.axes[0].size * team);
    let shares_rows = split.is_tiled() || has_long_rows(&lookup);
    let owners = if shares_rows { floor_power_of_two(wanted.min(lookup.picks()).min(lookup.row_count())) } else { 1 };
    let kernel = combine
        .kernel(&lookup, "scatter", &[cl_source!("compensated.cl"), cl_source!("indexing/scatter.cl")])
        .define("OWNS_ALL", !shares_rows)
        .define("IN_BLOCKS", block.is_some())
        .divisor("block", block.unwrap_or(1))
        .buffer(lookup.picked.buffer)
        .buffer(lookup.indices.buffer)
        .buffer(lookup.table.buffer)
        .buffer(Buffer::FAULT);
    lookup.launch(plan, kernel, split, lookup.sharing_in_pieces(plan, split, owners), [owners, 1])
}
