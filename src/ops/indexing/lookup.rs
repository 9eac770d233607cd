//! The geometry of a lookup by index (`indexing/lookup.cl`), and the launch that reads by it.

use super::elements::{Lanes, MOST_AXES, RowSharing};
use super::selection::{Picking, Selection};
use crate::engines::map::{self, Split};
use crate::error::{Result, ensure_fits};
use crate::order::Order;
use crate::plan::{Buffer, Kernel, PlanBuilder, View, cl_source};
use crate::shape::TensorSpec;

pub const LOOKUP_SOURCE: &str = cl_source!("indexing/lookup.cl");

/// A CPU takes rows of up to this length in groups, if there are enough of them to keep every core busy.
const SHORT_ROW: usize = 64;
const MANY_ITEMS: usize = 1 << 14;
/// A CPU cuts a row into pieces no shorter than this.
const SHORTEST_PIECE: usize = 2048;

/// An axis of what is picked, with each tensor's stride along it.
#[derive(Clone, Copy)]
pub struct Axis {
    pub size: usize,
    pub table: usize,
    pub picked: usize,
    pub index: usize,
    pub is_pick: bool,
}

impl Axis {
    pub const POINT: Self = Self { size: 1, table: 0, picked: 0, index: 0, is_pick: false };

    fn is_continued_by(&self, outer: &Self) -> bool {
        let strides = |axis: &Self| [axis.table, axis.picked, axis.index];
        self.is_pick == outer.is_pick && strides(self).map(|stride| stride * self.size) == strides(outer)
    }
}

/// Joins each axis to the one before it where it continues that. They are innermost first.
fn merged(axes: impl IntoIterator<Item = Axis>) -> Vec<Axis> {
    let mut merged: Vec<Axis> = Vec::new();
    for axis in axes.into_iter().filter(|axis| axis.size != 1 || axis.is_pick) {
        match merged.last_mut() {
            Some(last) if last.is_continued_by(&axis) => last.size *= axis.size,
            _ => merged.push(axis),
        }
    }
    merged
}

#[derive(Clone)]
pub struct Lookup<'a> {
    pub selection: &'a Selection,
    pub table: View,
    pub indices: View,
    pub picked: View,
    /// Innermost in memory first. Work-items share the first as a team.
    pub axes: Vec<Axis>,
}

impl<'a> Lookup<'a> {
    /// With the axes of `picked`, last first.
    fn new(selection: &'a Selection, table: &View, indices: &View, picked: &View) -> Self {
        let picks = selection.pick_axes();
        let axis = |axis: usize| {
            let is_pick = picks.contains(&axis);
            let table_axis = if axis < picks.end { axis } else { axis + selection.indexed_axes - picks.len() };
            let index = match selection.picking {
                Picking::Elements => indices.spec.strides()[axis],
                _ if is_pick => indices.spec.strides()[axis - picks.start],
                _ => 0,
            };
            let table = if is_pick { 0 } else { table.spec.strides()[table_axis] };
            Axis { size: selection.picked[axis], table, picked: picked.spec.strides()[axis], index, is_pick }
        };
        let axes = (0..selection.picked.len()).rev().map(axis).filter(|axis| axis.size != 1).collect();
        Self { selection, table: table.clone(), indices: indices.clone(), picked: picked.clone(), axes }
    }

    /// Copies what `indices` pick from `table` into `picked`.
    pub fn read(
        plan: &mut PlanBuilder<'_>,
        split: Split,
        selection: &'a Selection,
        [table, indices, picked]: [&View; 3],
    ) -> Result<()> {
        if picked.spec.is_empty() {
            return Ok(());
        }
        let mut lookup = Self::new(selection, table, indices, picked);
        lookup.axes.order_by_key(|axis| axis.picked);
        lookup.axes = merged(lookup.axes.iter().map(|&axis| Axis { is_pick: false, ..axis }));
        if lookup.axes.is_empty() {
            lookup.axes.push(Axis::POINT);
        }
        let (from, to) = (table.spec.dtype(), picked.spec.dtype());
        let (lanes, missing) = match from == to {
            // A float with every bit set is a NaN.
            true => (Lanes::Stored(map::integer_type(to)), if to.is_float() { "-1" } else { "0" }),
            false => (Lanes::real(from, to), "NAN"),
        };
        let kernel = lookup.kernel(lanes, "gather", &[cl_source!("indexing/gather.cl")]).text("MISSING", missing);
        let kernel = kernel.buffer(table.buffer).buffer(indices.buffer).buffer(picked.buffer).buffer(Buffer::FAULT);
        lookup.launch(plan, kernel, split, lookup.sharing_in_pieces(plan, split, 1), [1, 1])
    }

    /// For writing: all the picks are one axis, which is not the first. That may take dense copies of the operands.
    pub fn for_writing(
        plan: &mut PlanBuilder<'_>,
        selection: &'a Selection,
        [table, indices, picked]: [&View; 3],
    ) -> Result<Self> {
        let mut lookup = Self::new(selection, table, indices, picked);
        let (picks, mut axes): (Vec<_>, Vec<_>) = lookup.axes.iter().partition(|axis| axis.is_pick);
        let picks = merged(picks);
        if picks.len() > 1 {
            let mut dense = |view: &View| {
                let copy = plan.scratch(view.spec.dtype(), view.spec.shape())?;
                map::copy(plan, view, &copy).map(|()| copy)
            };
            let (indices, picked) = (dense(indices)?, dense(picked)?);
            return Self::for_writing(plan, selection, [table, &indices, &picked]);
        }
        let pick = picks.first().copied().unwrap_or(Axis { is_pick: true, ..Axis::POINT });
        axes.push(pick);
        // A source that is broadcast has no order of its own.
        let is_broadcast = axes.iter().any(|axis| axis.size > 1 && axis.picked == 0);
        let row_stride = lookup.row_strides()[selection.indexed_axes - 1];
        axes.order_by_key(|axis| match axis.is_pick {
            _ if axis.size == 1 => usize::MAX,
            _ if !is_broadcast => axis.picked,
            true => row_stride,
            false => axis.table,
        });
        lookup.axes = merged(axes);
        Ok(if lookup.axes[0].is_pick { lookup.without_teams() } else { lookup })
    }

    /// The same, with a work-item of its own for each element of the first axis.
    pub fn without_teams(mut self) -> Self {
        self.axes.insert(0, Axis::POINT);
        self
    }

    pub fn has_one_index_a_row(&self) -> bool {
        self.axes[0].index == 0
    }

    pub fn picks(&self) -> usize {
        self.axes.iter().find(|axis| axis.is_pick).map_or(1, |axis| axis.size)
    }

    pub fn row_count(&self) -> usize {
        self.selection.rows().iter().product()
    }

    /// The elements that are picked for each pick, or of those, the ones that have their own indices.
    pub fn lines(&self, only_indexed: bool) -> usize {
        let counts = |axis: &&Axis| !axis.is_pick && (axis.index != 0 || !only_indexed);
        self.axes.iter().filter(counts).map(|axis| axis.size).product()
    }

    fn row_strides(&self) -> &[usize] {
        &self.table.spec.strides()[self.selection.axis..][..self.selection.indexed_axes]
    }

    /// How a team shares the first axis, with neighbours on neighbouring vectors.
    pub fn sharing(&self, split: Split) -> RowSharing {
        let inner = self.axes[0];
        if !self.has_one_index_a_row() {
            return RowSharing { width: 1, aligned: false, team: if split.is_tiled() { inner.size } else { 1 } };
        }
        let walked = |view: &View, stride: fn(&Axis) -> usize, rows: &[usize]| {
            let shape = self.axes.iter().map(|axis| axis.size).chain(rows.iter().map(|_| 0)).collect();
            let strides = self.axes.iter().map(stride).chain(rows.iter().copied()).collect();
            View { buffer: view.buffer, spec: TensorSpec { shape, strides, ..view.spec } }
        };
        let table = walked(&self.table, |axis| axis.table, self.row_strides());
        let views = [&table, &walked(&self.picked, |axis| axis.picked, &[])];
        let mut sharing =
            RowSharing::new(split, inner.size, if [inner.table, inner.picked] == [1, 1] { &views } else { &[] });
        // Another axis may have the first one's size and stride, if its tensor overlaps itself.
        sharing.aligned &= self.axes[1..].iter().all(|axis| axis.table != 1 && axis.picked != 1);
        sharing
    }

    /// The same, but a CPU with too few rows for its cores cuts them into pieces. The picks make `tasks` tasks.
    pub fn sharing_in_pieces(&self, plan: &PlanBuilder<'_>, split: Split, tasks: usize) -> RowSharing {
        let (sharing, inner) = (self.sharing(split), self.axes[0].size);
        let wanted = split.groups(plan.device) / (self.lines(false) / inner * tasks);
        if split.is_tiled() {
            sharing
        } else {
            RowSharing { team: wanted.min(inner / SHORTEST_PIECE).max(1), ..sharing }
        }
    }

    /// A kernel of `lookup.cl` and then `parts`.
    pub fn kernel(&self, lanes: Lanes, entry: &'static str, parts: &[&'static str]) -> Kernel {
        lanes
            .kernel(entry, &[&[LOOKUP_SOURCE], parts].concat())
            .text("TABLE", lanes.storage(self.table.spec.dtype()))
            .text("PICKED", lanes.storage(self.picked.spec.dtype()))
    }

    /// The strides of a dense tensor that has `along_picks` places in place of the picks, and the axes that `has` keeps.
    fn dense_strides(&self, along_picks: usize, has: impl Fn(&Axis) -> bool) -> Vec<usize> {
        let mut step = 1;
        let stride = |axis: &Axis| {
            let size = if axis.is_pick { along_picks } else { axis.size };
            if axis.is_pick || has(axis) { (step, step *= size).0 } else { 0 }
        };
        self.axes.iter().map(stride).collect()
    }

    /// Runs a team for each of `tasks` at each place on the other axes. Each of those has `blocks` sums in scratch.
    pub fn launch(
        &self,
        plan: &mut PlanBuilder<'_>,
        kernel: Kernel,
        split: Split,
        RowSharing { width, aligned, team }: RowSharing,
        [tasks, blocks]: [usize; 2],
    ) -> Result<()> {
        let (selection, inner) = (self.selection, self.axes[0]);
        let rank = self.axes.len() + selection.indexed_axes;
        ensure_fits!(rank <= MOST_AXES + 2, "shape {:?} has too many axes that cannot be merged", selection.picked);
        let each = |value: &dyn Fn(&Axis) -> usize| self.axes.iter().map(value).collect::<Vec<_>>();
        let mut extents = each(&|axis| if axis.is_pick { tasks } else { axis.size });
        extents[0] = team;
        let (items, piece) = (extents.iter().product::<usize>(), inner.size.div_ceil(team).next_multiple_of(width));
        let wraps: Vec<_> =
            selection.rows().iter().map(|&size| size * usize::from(selection.negative_indices)).collect();
        let steps = [("table_step", inner.table), ("picked_step", inner.picked), ("index_step", inner.index)];
        let kernel = steps
            .iter()
            .fold(kernel, |kernel, &(name, step)| kernel.size(name, step).fix(&[name][..usize::from(step <= 1)]))
            .text("INDEX", map::integer_type(self.indices.spec.dtype()))
            .define("RANK", self.axes.len())
            .define("PICK_AXIS", self.axes.iter().position(|axis| axis.is_pick).map_or(-1, |axis| axis as i64))
            .define("COORDINATES", selection.indexed_axes)
            .define("SHARED", self.has_one_index_a_row())
            .define("IS_POINT", inner.size == 1)
            .define("IN_PIECES", !split.is_tiled())
            .define("WIDTH", width)
            .define("ALIGNED", aligned)
            .divisors("extent", &extents)
            .sizes("table_stride", &each(&|axis| axis.table))
            .sizes("picked_stride", &each(&|axis| axis.picked))
            .sizes("index_stride", &each(&|axis| axis.index))
            .sizes("entry_stride", &self.dense_strides(self.picks(), |axis| axis.index != 0))
            .sizes("block_stride", &self.dense_strides(blocks, |_| true))
            .divisors("rows", selection.rows())
            .sizes("wrap", &wraps)
            .sizes("row_stride", self.row_strides())
            .size("coordinate_stride", self.indices.spec.strides().last().copied().unwrap_or(0))
            .size("row_count", self.row_count())
            .size("skipped", selection.skipped.map_or(-1, |row| row as i64))
            .size("picks", self.picks())
            .size("items", items)
            .size("inner", inner.size)
            .size("piece", piece)
            .fix(if inner.size == 1 { &["inner"] } else { &[] })
            .fix(if selection.negative_indices { &[] } else { &["wrap"] })
            .fix(if selection.skipped.is_some() { &[] } else { &["skipped"] })
            .fix(if self.row_strides() == [1] { &["row_stride"] } else { &[] });
        // A CPU spends longer on starting a work-group than on a short row.
        let is_light = piece <= SHORT_ROW && items >= MANY_ITEMS && !kernel.has_private_arrays();
        let group_size = split.group_size.max(if is_light { plan.device.max_group_size.min(64) } else { 1 });
        plan.launch(kernel, items.div_ceil(group_size), group_size)
    }
}
