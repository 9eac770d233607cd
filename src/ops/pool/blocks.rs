//! Pooling over large windows that tile the input, such as global pooling. That is a reduction of a reshaped view.

use super::{Kind, Pool, Window};
use crate::engines::fold::{Combine, Fold, Reduction};
use crate::engines::map::{Formula, Number, Split};
use crate::error::Result;
use crate::plan::{PlanBuilder, View};

/// Under this many taps, one work-item for each window does better.
const LEAST_TAPS: usize = 64;

impl Pool {
    pub(super) fn is_in_blocks(&self) -> bool {
        let tiles =
            |w: &Window| w.padding == 0 && w.dilation == 1 && w.output * w.taps == w.input && w.reach() == w.input;
        let is_global = self.windows.iter().all(|window| window.output == 1);
        let is_large = self.kind != Kind::Max && self.taps() >= LEAST_TAPS;
        !self.is_adaptive && self.windows.iter().all(tiles) && (is_global || is_large)
    }

    pub(super) fn taps(&self) -> usize {
        self.windows.iter().map(|window| window.taps).product()
    }

    /// The operand `name` with each spatial axis as two: the windows, and the positions within one.
    fn blocked(&self, plan: &PlanBuilder<'_>, name: &str) -> Result<View> {
        let mut view = plan.operand(name)?;
        for (axis, window) in self.windows.iter().enumerate().rev() {
            let (shape, strides) = (&mut view.spec.shape, &mut view.spec.strides);
            shape[axis + 2] /= window.output;
            strides.insert(axis + 2, strides[axis + 2] * shape[axis + 2]);
            shape.insert(axis + 2, window.output);
        }
        Ok(view)
    }

    pub(super) fn plan_blocks(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (x, y) = (self.blocked(plan, "x")?, self.blocked(plan, "y")?);
        // The axes of one window. Max pooling comes here only with one window, so a place in it is a place in x.
        let window: Vec<_> = self.windows.iter().flat_map(|window| [1, window.taps]).collect();
        let indices = self.blocked(plan, "indices").ok();
        if let Ok(dx) = self.blocked(plan, "dx") {
            let formula = Formula::default().input("dy", &self.blocked(plan, "dy")?);
            let (formula, gradient) = match indices {
                Some(indices) => (
                    formula.input_as("index", &indices, Number::Int).position("here", &window)?,
                    "index == here ? dy : (realv)0.0f",
                ),
                None => (formula.constant("share", 1.0 / self.taps() as f64), "dy * share"),
            };
            return formula.store("dx", &dx, gradient, plan.problem.settings().accumulate).map(plan, split);
        }
        let formula = Formula::new("const realv element = x;").input("x", &x);
        let Some(indices) = indices else {
            let reduction = if self.kind == Kind::Max { Reduction::Max } else { Reduction::Mean };
            return reduction.fold(formula, x.spec.shape(), &y)?.plan(plan, split);
        };
        let term = formula.position("here", &window)?.then("term.value = element; term.where = here;");
        let finish = Formula::default().store("y", &y, "total.value", false).store_from(
            "index",
            &indices,
            "total.where",
            Number::Int,
        );
        Fold::new(x.spec.shape(), y.spec.shape(), Combine::ArgMax, term, finish).plan(plan, split)
    }
}
