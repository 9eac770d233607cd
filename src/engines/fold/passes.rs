//! Which launches a reduction takes.

use super::definition::{Combine, Fold};
use super::launch::Stage;
use super::partial::Partial;
use crate::engines::map::{Formula, SHORT_ROW, Split, memory_order, scratch_in_order};
use crate::error::{Result, ensure};
use crate::plan::{Arg, PlanBuilder, View};

impl Fold {
    pub fn plan(self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (elements, results) = (self.shape.iter().product::<usize>(), self.kept.iter().product::<usize>());
        if elements == 0 || elements == results {
            return self.without_loop(plan, split);
        }
        plan.scope(|plan| self.in_stages(plan, split))
    }

    fn in_stages(mut self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (order, results) = (memory_order(&self.term, &self.shape)?, self.kept.iter().product::<usize>());
        let mut first_kept = self.keeping_short_rows(&order);
        // Each scratch tensor may be padded to an allocation boundary.
        let (reserved, state_bytes) = (2048 + self.carried.len() * results * 8, self.state_bytes());
        let affordable = |plan: &PlanBuilder<'_>, kept: &[usize]| {
            plan.scratch_left().saturating_sub(reserved) / (kept.iter().product::<usize>() * state_bytes)
        };
        if affordable(plan, &first_kept) == 0 {
            first_kept.clone_from(&self.kept);
        }
        if first_kept[order[0]] > 1 {
            self.term = self.term.with_long_rows(plan, split, &self.shape)?;
        }
        let probe = self.fused();
        let stage = Stage::new(&self, &probe, &first_kept, split)?;
        let (parts, along) = (stage.parts_wanted(plan.device), stage.is_along());

        let parts = parts.min(affordable(plan, &first_kept)).max(1);
        let has_two_stages = parts > 1 || first_kept != self.kept;
        let later =
            if has_two_stages || !split.is_tiled() && !along { self.detach_spread(plan, &order)? } else { None };
        if has_two_stages {
            self = self.first_stage(plan, split, &order, &first_kept, parts, along)?;
        }
        Stage::new(&self, &self.fused(), &self.kept, split)?.launch(plan, 1, 0)?;
        later.map_or(Ok(()), |spread| spread.map(plan, split))
    }

    /// `kept`, and the inner axis too if it is short and a kept axis lies between it and another reduced one.
    fn keeping_short_rows(&self, order: &[usize]) -> Vec<usize> {
        let mut kept = self.kept.clone();
        let row = order.iter().take_while(|&&axis| self.kept[axis] == 1).count();
        let length = |axes: &[usize]| axes.iter().map(|&axis| self.shape[axis] / self.kept[axis]).product::<usize>();
        if length(&order[..row]) < SHORT_ROW && length(&order[row..]) >= SHORT_ROW {
            order[..row].iter().for_each(|&axis| kept[axis] = self.shape[axis]);
        }
        kept
    }

    /// Makes `finish` save what is carried, and returns the spread as a formula that reads it back.
    fn detach_spread(&mut self, plan: &mut PlanBuilder<'_>, order: &[usize]) -> Result<Option<Formula>> {
        let Some(mut spread) = self.spread.take() else { return Ok(None) };
        for name in self.carried {
            let view = scratch_in_order(plan, spread.real(), &self.kept, order)?;
            self.finish = std::mem::take(&mut self.finish).store(&format!("{name}_carried"), &view, name, false);
            spread = spread.input(name, &view);
        }
        Ok(Some(spread))
    }

    /// Reduces to `parts` states for each element of `kept`, and returns the reduction that merges those.
    fn first_stage(
        self,
        plan: &mut PlanBuilder<'_>,
        split: Split,
        order: &[usize],
        kept: &[usize],
        parts: usize,
        along: bool,
    ) -> Result<Self> {
        let partial = Partial::new(plan, &self, order, kept, parts, along)?;
        let first = Self::new(&self.shape, kept, self.combine, self.term, partial.saving()).of(self.number);
        Stage::new(&first, &first.fused(), kept, split)?.launch(plan, parts, partial.part_stride)?;
        Ok(Self::new(&partial.shape, &self.kept, self.combine, partial.as_terms(), self.finish).of(self.number))
    }
}

/// Sums `from` over the axes on which `to` has size 1, times `scale`. It works, more slowly, without scratch.
pub fn sum_into(
    plan: &mut PlanBuilder<'_>,
    from: &View,
    to: &View,
    scale: Option<Arg>,
    accumulate: bool,
) -> Result<()> {
    let (shape, kept) = (from.spec.shape(), to.spec.shape());
    let fits = shape.len() == kept.len() && shape.iter().zip(kept).all(|(size, kept)| size == kept || *kept == 1);
    ensure!(fits, "shape {shape:?} does not sum to {kept:?}");
    let finish = match scale {
        Some(scale) => Formula::default().scalar("scale", scale).store("y", to, "total.value * scale", accumulate),
        None => Formula::default().store("y", to, "total.value", accumulate),
    };
    let term = Formula::new("term.value = TO(real, x);").input("x", from);
    Fold::new(shape, kept, Combine::Sum, term, finish).plan(plan, Split::default_for(plan.device))
}
