//! The gradient of each reduction.

use super::Reduce;
use crate::engines::fold::{Combine, Fold, Reduction, reduced_shape};
use crate::engines::map::{Formula, Split};
use crate::error::{Result, invalid};
use crate::plan::PlanBuilder;

const VARIANCE_SLOPE: &str = "centre = total.value, factor = 2.0f / freedom";

/// Where the deviation is 0, so is its gradient.
const DEVIATION_SLOPE: &str = "centre = total.value, deviation = sqrt(total.extra / freedom), \
    factor = deviation == 0.0f ? (realv)0.0f : 1.0f / (freedom * deviation)";

impl Reduce {
    pub(super) fn backward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let gradient = match self.function {
            Reduction::Sum => "dy",
            Reduction::Mean => "dy * share",
            Reduction::SumOfSquares => "2.0f * x * dy",
            Reduction::L1 => "sign(x) * dy",
            _ if self.indices => "TRUTH(real, TO(long, at) == indices) != 0.0f ? dy : (realv)0.0f",
            _ => return self.after_reducing(plan, split),
        };
        let mut formula = Formula::reading(plan, gradient)?.gradient(plan, "dx", gradient);
        if self.indices {
            formula = formula.position("at", &reduced_shape(&self.x, &self.y))?;
        }
        formula.constant_for(plan.problem.dtype(), "share", 1.0 / self.count() as f64).map(plan, split)
    }

    /// The gradients that need a reduction of their own.
    fn after_reducing(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let reading = |source: &str| Formula::reading(plan, source).map(|formula| formula.then(source));
        let (combine, term, finish, carried, gradient): (_, _, _, &[_], _) = match self.function {
            Reduction::Max | Reduction::Min => (
                Combine::Sum,
                reading("term.value = TRUTH(real, x == y);")?,
                "share = 1.0f / total.value",
                &["share"],
                "TRUTH(real, x == y) * dy * share",
            ),
            // Each slope is the product of the others: of those that are not 0, if none of the others is.
            Reduction::Prod => (
                Combine::ProductAndSum,
                reading("term.extra = TRUTH(real, x == 0.0f); term.value = x + term.extra;")?,
                "product = total.value, zeros = total.extra",
                &["product", "zeros"],
                "zeros == TRUTH(real, x == 0.0f) ? dy * (product / (x + zeros)) : (realv)0.0f",
            ),
            Reduction::Var | Reduction::Std => (
                Combine::Moments,
                self.shifted(plan)?.then("term.value = element;"),
                if self.function == Reduction::Var { VARIANCE_SLOPE } else { DEVIATION_SLOPE },
                &["centre", "factor"],
                "(element - centre) * (dy * factor)",
            ),
            Reduction::LogSumExp => (
                Combine::LogSumExp,
                reading("term.value = x;")?,
                "largest = total.value, share = 1.0f / total.extra",
                &["largest", "share"],
                "exp_nonpositive(x - largest) * (dy * share)",
            ),
            other => return Err(invalid!("pass: {} has no backward pass", other.name())),
        };
        let spread = match self.function.is_var_or_std() {
            true => self.shifted(plan)?.input("dy", &plan.operand("dy")?),
            false => Formula::reading(plan, gradient)?,
        };
        let freedom = (self.count() as f64 - self.correction).max(0.0);
        let finish = Formula::new(format!("const realv freedom = divisor, {finish};"));
        let finish = finish.constant_for(plan.problem.dtype(), "divisor", freedom);
        Fold::new(&self.x, &self.y, combine, term, finish)
            .spread(carried, spread.gradient(plan, "dx", gradient))
            .plan(plan, split)
    }
}
