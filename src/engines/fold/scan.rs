//! Scans: at each index, the merge of the terms so far along one axis.
//!
//! A row that is too long for one work-group is cut into parts. One launch finds each part's total, a smaller scan turns
//! those into what comes before each part, and a last launch scans the parts from there.

use super::definition::{COMBINE_SOURCE, Combine, Fold, RUNNING_SOURCE};
use super::launch::STRIP;
use super::partial::Partial;
use crate::device_info::DeviceInfo;
use crate::engines::map::{Axis, Formula, Number, Split, Use, Walk, memory_order};
use crate::error::Result;
use crate::plan::{PlanBuilder, cl_source};

/// The least work that pays for a part: batches for each work-item if tiled, else elements.
const LEAST_BATCHES_PER_PART: usize = 2;
const LEAST_ELEMENTS_PER_PART: usize = 65536;

/// Each part of a column leaves a state, so shorter ones would save little for the scan of those.
const SHORTEST_COLUMN_PART: usize = 32;

/// Cutting rows reads them twice, which fewer parts than this do not repay.
const FEWEST_PARTS: usize = 4;

#[must_use]
pub struct Scan {
    /// Its spread gives the results, and its finish saves a part's total.
    fold: Fold,
    /// Sets `total` to what comes before a part.
    start: Formula,
    exclusive: bool,
    reverse: bool,
}

/// How one launch divides a scan.
struct Layout<'a> {
    walk: Walk<'a>,
    split: Split,
    /// The work-items that share a row.
    team: usize,
    /// The work-groups of a tiled scan of rows, and otherwise the work-items' tasks, that cover one part.
    blocks: usize,
}

impl Scan {
    /// `term` sets fields of the state `term` at each index; `results` gives the outputs there from the state `total`.
    pub fn new(shape: &[usize], axis: usize, combine: Combine, term: Formula, results: Formula) -> Self {
        let mut kept = shape.to_vec();
        kept[axis] = 1;
        let fold = Fold::new(shape, &kept, combine, term, Formula::default()).spread(&[], results);
        Self { fold, start: Formula::default(), exclusive: false, reverse: false }
    }

    /// As [`Fold::of`].
    pub fn of(self, number: Number) -> Self {
        Self { fold: self.fold.of(number), ..self }
    }

    /// Whether `total` leaves out the term at its own index.
    pub fn exclusive(self, exclusive: bool) -> Self {
        Self { exclusive, ..self }
    }

    /// Whether the scan starts from the end of the axis.
    pub fn reverse(self, reverse: bool) -> Self {
        Self { reverse, ..self }
    }

    /// An output may be exactly an input. It works, more slowly, without scratch.
    pub fn plan(mut self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        if self.fold.shape.contains(&0) {
            return Ok(());
        }
        if self.fold.shape == self.fold.kept {
            if self.exclusive {
                self.fold.term.body = "term = no_elements();".into();
            }
            return self.fold.without_loop(plan, split);
        }
        let probe = self.fold.fused();
        let layout = self.layout(&probe, plan.device, split, 1)?;
        // Each scratch tensor may be padded to an allocation boundary.
        let part_bytes = self.fold.kept.iter().product::<usize>() * self.fold.state_bytes();
        let parts = self.parts_wanted(&layout, plan.device).min(plan.scratch_left().saturating_sub(1024) / part_bytes);
        if parts < FEWEST_PARTS {
            return self.launch(plan, layout, 1, 0, true);
        }
        let (order, along) = (memory_order(&probe, &self.fold.shape)?, layout.walk.inner.reduced);
        plan.scope(|plan| {
            let mut partial = Partial::new(plan, &self.fold, &order, &self.fold.kept, parts, along)?;
            (self.fold.finish, self.start) = (partial.saving(), partial.restoring());
            // Both launches have every operand, so that they cut the rows at the same places.
            let formula = self.fold.fused().with_operands_of(&self.start);
            let layout = || self.layout(&formula, plan.device, split, parts);
            let (first, last) = (layout()?, layout()?);
            partial.keep_parts(first.parts_filled(parts));
            let (parts, part_stride) = (partial.shape[0], partial.part_stride);

            self.launch(plan, first, parts, part_stride, false)?;
            let totals = Self::new(&partial.shape, 0, self.fold.combine, partial.as_terms(), partial.overwriting());
            totals.of(self.fold.number).exclusive(true).reverse(self.reverse).plan(plan, split)?;
            self.launch(plan, last, parts, part_stride, true)
        })
    }

    fn layout<'a>(
        &self,
        formula: &'a Formula,
        device: &DeviceInfo,
        mut split: Split,
        parts: usize,
    ) -> Result<Layout<'a>> {
        // On a GPU every lane of every vector in a batch has a state in registers.
        split.width = split.width.min(if split.is_tiled() { 4 } else { 8 });
        let walk = Walk::new(formula, &self.fold.shape, &self.fold.kept)?;
        let (along, length) = (walk.inner.reduced, walk.inner.size);
        let walk = walk.cut(split, if along { length.div_ceil(parts) } else { STRIP });
        if !(split.is_tiled() && along) {
            return Ok(Layout { blocks: walk.count(false), walk, split, team: 1 });
        }
        while split.group_size > 2 && self.local_bytes(split) > device.local_bytes {
            split.group_size /= 2;
        }
        let team = walk.count(true).div_ceil(split.batch).next_power_of_two().min(split.group_size);
        Ok(Layout { blocks: walk.count(false).div_ceil(split.group_size / team), walk, split, team })
    }

    /// The states of a group's vectors, with their gaps, and two for each item.
    fn local_bytes(&self, Split { group_size, batch, .. }: Split) -> usize {
        (group_size * batch * 33 / 32 + 2 * group_size) * self.fold.state_bytes()
    }

    fn parts_wanted(&self, layout: &Layout<'_>, device: &DeviceInfo) -> usize {
        let Layout { walk, split, team, blocks } = layout;
        let (positions, along) = (walk.count(true), walk.inner.reduced);
        let (busy, filling) = match split.is_tiled() && !along {
            true => (blocks / split.group_size, split.groups(device) * split.group_size / blocks),
            false => (*blocks, split.groups(device) / blocks),
        };
        let most = match split.is_tiled() {
            true if !along => positions / SHORTEST_COLUMN_PART,
            true => positions / (team * split.batch * LEAST_BATCHES_PER_PART),
            false if along => walk.inner.size / LEAST_ELEMENTS_PER_PART,
            false => (positions / SHORTEST_COLUMN_PART)
                .min(self.fold.shape.iter().product::<usize>() / blocks / LEAST_ELEMENTS_PER_PART),
        };
        if busy >= device.cores() { 1 } else { filling.min(most) }
    }

    /// Gives the results if `spreads`, and otherwise each part's total.
    fn launch(
        &self,
        plan: &mut PlanBuilder<'_>,
        layout: Layout<'_>,
        parts: usize,
        part_stride: usize,
        spreads: bool,
    ) -> Result<()> {
        let Layout { mut walk, split, team, blocks } = layout;
        let formula = self.fold.fused().with_operands_of(&self.start);
        let (along, slots, positions) = (walk.inner.reduced, walk.count(false), walk.count(true));
        let is_start = |n: usize| self.start.variables.iter().any(|start| start.name == formula.variables[n].name);
        let is_partial = |n: usize| is_start(n) || formula.variables[n].usage == Use::Result;
        let strides = (0..formula.variables.len()).map(|n| if is_partial(n) { part_stride } else { 0 });
        walk.axes.push(Axis { size: parts, strides: strides.collect(), reduced: false });
        let scanned = walk.axes.iter().find(|axis| axis.reduced);
        let is_fixed = |n: usize| is_start(n) || along && scanned.is_some_and(|axis| axis.strides[n] == 0);

        let share = positions.div_ceil(parts);
        let (entry, source, steps) = match (split.is_tiled(), along) {
            (true, true) => ("scan_rows_tiled", cl_source!("scan/tiled.cl"), share / (team * split.batch)),
            (true, false) => ("scan_columns_tiled", cl_source!("scan/tiled.cl"), share / split.batch),
            (false, true) => ("scan_rows_vector", cl_source!("scan/vector.cl"), walk.inner.size / parts / walk.width),
            (false, false) => ("scan_columns_vector", cl_source!("scan/vector.cl"), share),
        };
        let sources = [COMBINE_SOURCE, RUNNING_SOURCE, cl_source!("scan/lanes.cl"), source];
        let tasks = blocks * parts;
        let kernel = self
            .fold
            .define(walk.kernel(entry, &sources, split, is_fixed))
            .text("TERM", &self.fold.term.body)
            .text("START", if spreads { &self.start.body } else { "" })
            .text("FINISH", &self.fold.finish.body)
            .define("ALONG", along)
            .define("EXCLUSIVE", self.exclusive)
            .define("REVERSE", self.reverse)
            .define("SPREADS", spreads)
            .divisor("blocks", blocks)
            .size("tasks", tasks)
            .size("positions", positions)
            .size("share", share)
            .size("block", self.fold.combine.block(steps));
        match (split.is_tiled(), along) {
            (true, true) => {
                let kernel = kernel.size("slots", slots).size("team_bits", team.ilog2());
                plan.launch(kernel.declares_local(self.local_bytes(split)), tasks, split.group_size)
            }
            (true, false) => plan.launch(kernel, tasks.div_ceil(split.group_size), split.group_size),
            (false, _) => {
                let run = split.run(plan.device, tasks, self.fold.shape.iter().product());
                plan.launch(kernel.define("STRIP", STRIP).size("run", run), tasks.div_ceil(run), 1)
            }
        }
    }
}

impl Layout<'_> {
    /// How many of `parts` equal shares hold any positions.
    fn parts_filled(&self, parts: usize) -> usize {
        let positions = self.walk.count(true);
        positions.div_ceil(positions.div_ceil(parts))
    }
}
