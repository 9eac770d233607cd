//! One launch of the reduction engine.

use super::definition::{COMBINE_SOURCE, Fold, RUNNING_SOURCE};
use crate::device_info::DeviceInfo;
use crate::engines::map::{Axis, Formula, PIECE, Split, Use, Walk};
use crate::error::Result;
use crate::plan::{PlanBuilder, cl_source};

/// The results whose states one work-item of the vector schedule keeps in cache.
pub(super) const STRIP: usize = 1024;

/// The adjacent elements that a work-group reads from each row when the inner axis is kept.
const COALESCED_ELEMENTS: usize = 64;

/// The least work that pays for a part: batches for each work-item if tiled, else elements.
const LEAST_BATCHES_PER_PART: usize = 2;
const LEAST_ELEMENTS_PER_PART: usize = 16384;

pub(super) struct Stage<'a> {
    fold: &'a Fold,
    formula: &'a Formula,
    walk: Walk<'a>,
    split: Split,
    /// The work-items that share a slot.
    team: usize,
}

impl Fold {
    /// With one term for each result, or none, a reduction is elementwise.
    pub(super) fn without_loop(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let mut formula = match self.shape.contains(&0) {
            true => Formula::new("const State total = no_elements();"),
            false => Formula::new(format!("State term = one_element(); {{ {} }} State total = term;", self.term.body))
                .with_operands_of(&self.term),
        };
        for next in std::iter::once(&self.finish).chain(self.spread.iter().filter(|_| !self.shape.contains(&0))) {
            formula = formula.with_operands_of(next).then(&next.body);
        }
        formula.map_with(plan, split, &[COMBINE_SOURCE], |kernel| self.define(kernel))
    }
}

impl<'a> Stage<'a> {
    /// `formula` is the fold's fused one.
    pub fn new(fold: &'a Fold, formula: &'a Formula, kept: &[usize], mut split: Split) -> Result<Self> {
        let walk = Walk::new(formula, &fold.shape, kept)?;
        let along = walk.inner.reduced;
        if split.is_tiled() && !along {
            // Every lane has a state of its own, in registers and in local memory.
            split.width = split.width.min(16 / fold.dtype_of("value").size());
        }
        let walk = walk.cut(split, if along { PIECE } else { STRIP });
        let side_by_side = match along {
            true => 1,
            false => walk.count(false).next_power_of_two().min(COALESCED_ELEMENTS / walk.width),
        };
        let useful = walk.count(true).div_ceil(split.batch).next_power_of_two();
        let team = useful.min(split.group_size / side_by_side).max(1);
        Ok(Self { fold, formula, walk, split, team })
    }

    pub fn is_along(&self) -> bool {
        self.walk.inner.reduced
    }

    /// The work-groups, or the tasks of the vector schedule, that cover the results once.
    fn blocks(&self) -> usize {
        self.walk.count(false).div_ceil(self.split.group_size / self.team)
    }

    /// The parts into which the terms should be split to fill the device.
    pub fn parts_wanted(&self, device: &DeviceInfo) -> usize {
        let positions = self.walk.count(true);
        let batches = positions.div_ceil(self.team * self.split.batch);
        let most = match self.split.is_tiled() {
            true => batches / LEAST_BATCHES_PER_PART,
            false => positions.min(self.fold.shape.iter().product::<usize>() / self.blocks() / LEAST_ELEMENTS_PER_PART),
        };
        let filling = (self.split.groups(device) / self.blocks()).min(most);
        // Two or three parts do not repay the launches that they add.
        if filling < 4 && self.blocks() >= device.cores() { 1 } else { filling }
    }

    /// Each of the `parts` writes its results `part_stride` elements after those of the one before.
    pub fn launch(mut self, plan: &mut PlanBuilder<'_>, parts: usize, part_stride: usize) -> Result<()> {
        let (slots, positions, blocks) = (self.walk.count(false), self.walk.count(true), self.blocks());
        let (along, split, share) = (self.is_along(), self.split, positions.div_ceil(parts));
        let strides = self.formula.variables.iter().map(|v| if v.usage == Use::Result { part_stride } else { 0 });
        self.walk.axes.push(Axis { size: parts, strides: strides.collect(), reduced: false });
        let is_fixed = |n: usize| self.walk.axes.iter().all(|axis| !axis.reduced || axis.strides[n] == 0);
        let (entry, source) = match split.is_tiled() {
            true => ("fold_tiled", cl_source!("fold/tiled.cl")),
            false => ("fold_vector", cl_source!("fold/vector.cl")),
        };
        let kernel = self
            .fold
            .define(self.walk.kernel(entry, &[COMBINE_SOURCE, RUNNING_SOURCE, source], split, is_fixed))
            .text("TERM", &self.fold.term.body)
            .text("FINISH", &self.fold.finish.body)
            .define("ALONG", along)
            .define("SPREADS", self.fold.spread.is_some())
            .divisor("blocks", blocks)
            .size("positions", positions)
            .size("share", share)
            .size("block", self.fold.combine.block(share / (self.team * split.batch)));
        let tasks = blocks * parts;
        if !split.is_tiled() {
            let run = split.run(plan.device, tasks, self.fold.shape.iter().product());
            return plan.launch(
                kernel.define("STRIP", STRIP).size("tasks", tasks).size("run", run),
                tasks.div_ceil(run),
                1,
            );
        }
        let lanes = if along { 1 } else { self.walk.width };
        let state_bytes = self.fold.state_bytes() * lanes;
        // A broadcast input is in cache anyway. The term's tensors come first in the fused formula.
        let terms = self.formula.variables.iter().take(self.fold.term.variables.len()).enumerate();
        let held = terms.filter(|(_, variable)| variable.view.spec.shape() == self.fold.shape).map(|(n, _)| 1u32 << n);
        let kernel = kernel
            .define("HELD", held.sum::<u32>())
            .define("TEAM", self.team)
            .define("ONE_BATCH", share <= self.team * split.batch)
            .size("slots", slots)
            .declares_local(if self.team > 1 { split.group_size * state_bytes } else { 0 });
        plan.launch(kernel, tasks, split.group_size)
    }
}
