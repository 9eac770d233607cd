//! The formulas of each scan. A gradient is a scan too, in the other direction.

use super::{Cumulative, ScanFields};
use crate::engines::fold::{Combine, Scan};
use crate::engines::map::{Formula, Number, Split};
use crate::error::Result;
use crate::plan::PlanBuilder;

impl ScanFields {
    fn scan(&self, combine: Combine, term: Formula, results: Formula) -> Scan {
        Scan::new(&self.x, self.axis as usize, combine, term, results).exclusive(self.exclusive).reverse(self.reverse)
    }

    /// Gives `formula` the input `at`: each element's index on the axis.
    fn with_index(&self, formula: Formula) -> Result<Formula> {
        let mut line = vec![1; self.x.len()];
        line[self.axis as usize] = self.length();
        formula.position("at", &line)
    }

    pub(super) fn forward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (x, indices) = (plan.operand("x")?, plan.optional("indices"));
        let (own, value) = (Number::of(x.spec.dtype()), "total.value");
        let (combine, number, value) = match (self.function, indices.is_some()) {
            (Cumulative::Sum, _) => (Combine::Sum, own.max(Number::Long), value),
            (Cumulative::Prod, _) => (Combine::Product, own.max(Number::Long), value),
            (Cumulative::Max, false) => (Combine::Max, own, value),
            (Cumulative::Min, false) => (Combine::Min, own, value),
            (Cumulative::Max, true) => (Combine::ArgMax, own, value),
            (Cumulative::Min, true) => (Combine::ArgMin, own, value),
            (Cumulative::LogSumExp, _) => (Combine::LogSumExp, Number::Real, "total.value + log(total.extra)"),
        };
        let mut term = Formula::default().input_as("x", &x, number).then("term.value = x;");
        let mut results = Formula::default().store_from("y", &plan.operand("y")?, value, number);
        if let Some(indices) = indices {
            // Of equals the lower `where` wins, and that must be the one that the scan reaches last.
            let sign = if self.reverse { "" } else { "-" };
            term = self.with_index(term)?.then(&format!("term.where = TO(WHERE, {sign}at);"));
            results = results.store("indices", &indices, &format!("TO(long, {sign}total.where)"), false);
        }
        self.scan(combine, term, results).of(number).plan(plan, split)
    }

    /// The terms that reach each element come from those after it.
    pub(super) fn backward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (combine, exclusive, term, gradient) = match self.function {
            Cumulative::Sum => (Combine::Sum, self.exclusive, "term.value = dy;", "total.value"),
            // Nothing is divided by x, so zeros are no special case.
            Cumulative::Prod if self.exclusive => {
                (Combine::Affine, true, "term.value = dy; term.extra = x;", "prefix * total.value")
            }
            Cumulative::Prod => {
                (Combine::Affine, true, "term.value = dy * x; term.extra = x;", "prefix * (dy + total.value)")
            }
            // A new extreme takes its own dy, and that of each element up to the next one.
            Cumulative::Max | Cumulative::Min => (
                Combine::Affine,
                true,
                "term.extra = TRUTH(real, indices != TO(long, at)); term.value = term.extra != 0.0f ? dy : (realv)0.0f;",
                "TRUTH(real, indices == TO(long, at)) != 0.0f ? dy + total.value : (realv)0.0f",
            ),
            Cumulative::LogSumExp => (
                Combine::LogSumExp,
                false,
                "term.value = -y; term.extra = dy;",
                "total.extra * exponential(x + total.value)",
            ),
        };
        let mut term = Formula::reading(plan, term)?.then(term);
        let mut results = Formula::reading(plan, gradient)?.gradient(plan, "dx", gradient);
        if self.function.reduction().is_extreme() {
            term = self.with_index(term)?;
        }
        if self.function == Cumulative::Prod {
            let prefix = plan.scratch(plan.problem.dtype().accumulator(), &self.x)?;
            let factor = Formula::reading(plan, "x")?.then("term.value = x;");
            let products = Formula::default().store("prefix", &prefix, "total.value", false);
            self.scan(Combine::Product, factor, products).exclusive(true).plan(plan, split)?;
            results = results.input("prefix", &prefix);
        }
        self.scan(combine, term, results).exclusive(exclusive).reverse(!self.reverse).plan(plan, split)
    }
}
