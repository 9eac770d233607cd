//! Writes by index with the same bits in every run: by going through the picks (`indexing/scatter.cl`), or sorting them.

use super::combine::Combine;
use super::elements::Lanes;
use super::gradient::clear;
use super::lookup::Lookup;
use super::selection::Selection;
use super::sorted::Sorted;
use crate::engines::map::{Split, floor_power_of_two};
use crate::error::Result;
use crate::plan::{Buffer, PlanBuilder, View, cl_source};

/// Going through the picks beats sorting them up to here, on a GPU that has no line of indices for every work-item.
const FEW_PICKS: usize = 16;
/// The most terms that are added one after another, and the most picks that one of a GPU's work-items goes through.
const LONGEST_RUN: usize = 1024;
/// A CPU's work on a row of this length is worth a sort, and worth sharing between cores.
const LONG_ROW: usize = 32;
/// Scratch that is like the table is cleared only if the table is at most this many times what is written.
const DENSE_ENOUGH: usize = 8;

/// What keeps a sum from rounding at every term.
enum Accuracy {
    Plain,
    InBlocks(usize),
    Compensated(View),
}

/// Combines each element of `picked` with the place in `table` that `indices` give it.
pub fn scatter(
    plan: &mut PlanBuilder<'_>,
    split: Split,
    selection: &Selection,
    combine: Combine,
    tensors: [&View; 3],
) -> Result<()> {
    scatter_onto(plan, split, selection, combine, tensors, false)
}

/// The gradient of a lookup: adds the terms in `picked` to the table, which is cleared first unless they accumulate.
pub fn add_gradient(
    plan: &mut PlanBuilder<'_>,
    split: Split,
    selection: &Selection,
    tensors: [&View; 3],
) -> Result<()> {
    let from_nothing = !plan.problem.settings().accumulate;
    if from_nothing {
        clear(plan, split, tensors[0])?;
    }
    scatter_onto(plan, split, selection, Combine::Add, tensors, from_nothing)
}

fn scatter_onto(
    plan: &mut PlanBuilder<'_>,
    split: Split,
    selection: &Selection,
    combine: Combine,
    tensors: [&View; 3],
    from_nothing: bool,
) -> Result<()> {
    if selection.picked.contains(&0) {
        return Ok(());
    }
    plan.scope(|plan| {
        let lookup = Lookup::for_writing(plan, selection, tensors)?;
        let (picks, dtype, is_cpu) = (lookup.picks(), lookup.table.spec.dtype(), plan.device.is_cpu());
        let is_narrow = combine.rounds(dtype) && dtype.size() == 2 && picks > 1;
        let is_long_sum = combine.rounds(dtype) && combine == Combine::Add && picks > LONGEST_RUN;
        let lines_fill = 4 * lookup.lines(true) >= split.groups(plan.device) * split.group_size;
        let is_quick = if is_cpu { !is_long_sum } else { lines_fill && picks <= LONGEST_RUN };
        let sorted = Sorted::new(lookup.clone(), combine);
        let accuracy = if picks <= FEW_PICKS || is_quick && !is_narrow {
            if is_narrow { Accuracy::InBlocks(picks) } else { Accuracy::Plain }
        } else if let Some(excess) = (is_cpu && !is_narrow).then(|| room_for_excess(plan, &lookup)).flatten() {
            clear(plan, split, &excess)?;
            Accuracy::Compensated(excess)
        } else if sorted.fits(plan) {
            return sorted.plan(plan, split, from_nothing);
        } else if is_narrow || is_long_sum {
            Accuracy::InBlocks(if is_narrow { picks } else { picks.div_ceil(picks.isqrt().min(LONGEST_RUN)) })
        } else {
            Accuracy::Plain
        };
        scan(plan, split, lookup, combine, accuracy)
    })
}

fn has_long_rows(lookup: &Lookup<'_>) -> bool {
    lookup.has_one_index_a_row() && lookup.axes[0].size >= LONG_ROW
}

/// Scratch with a place for each of the table's, if that serves a CPU better than sorting.
fn room_for_excess(plan: &mut PlanBuilder<'_>, lookup: &Lookup<'_>) -> Option<View> {
    let Lanes::Real(real) = Combine::Add.lanes(lookup) else { return None };
    let is_dense = lookup.row_count() / DENSE_ENOUGH <= lookup.picks();
    let suits = is_dense && !has_long_rows(lookup) && real == lookup.table.spec.dtype();
    suits.then(|| plan.scratch(real, &[lookup.lines(false), lookup.row_count()]).ok())?
}

fn scan(
    plan: &mut PlanBuilder<'_>,
    split: Split,
    lookup: Lookup<'_>,
    combine: Combine,
    accuracy: Accuracy,
) -> Result<()> {
    let team = lookup.sharing(split).team;
    // Every owner of rows goes through all the indices, so there are only as many as it takes to fill the device.
    let wanted = split.groups(plan.device) * split.group_size / (lookup.lines(false) / lookup.axes[0].size * team);
    let shares_rows = split.is_tiled() || has_long_rows(&lookup);
    let owners = if shares_rows { floor_power_of_two(wanted.min(lookup.picks()).min(lookup.row_count())) } else { 1 };
    let (block, excess) = match &accuracy {
        Accuracy::Plain => (None, None),
        Accuracy::InBlocks(block) => (Some(*block), None),
        Accuracy::Compensated(excess) => (None, Some(excess.buffer)),
    };
    let kernel = combine
        .kernel(&lookup, "scatter", &[cl_source!("compensated.cl"), cl_source!("indexing/scatter.cl")])
        .define("IN_BLOCKS", block.is_some())
        .define("COMPENSATED", excess.is_some())
        .divisor("block", block.unwrap_or(1))
        .buffer(lookup.picked.buffer)
        .buffer(lookup.indices.buffer)
        .buffer(lookup.table.buffer)
        .buffer(excess.unwrap_or(Buffer::NONE))
        .buffer(Buffer::FAULT);
    let spares = if excess.is_some() { lookup.row_count() } else { 1 };
    lookup.launch(plan, kernel, split, lookup.sharing_in_pieces(plan, split, owners), [owners, spares])
}
