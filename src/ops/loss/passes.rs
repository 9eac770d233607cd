//! The launches of `cross_entropy` and `nll`.

use super::{ClassLossFields, LossReduction};
use crate::dtype::DType;
use crate::engines::fold::{Combine, Fold};
use crate::engines::map::{Formula, Number, Split};
use crate::error::Result;
use crate::plan::{Arg, Buffer, Kernel, PlanBuilder, View, cl_source};

/// A vector as the one column of a matrix.
fn column(mut view: View) -> View {
    view.spec.shape.push(1);
    view.spec.strides.push(0);
    view
}

/// A new f32 tensor of shape `kept`: the sum over `shape` of the `term.value` that `term` sets.
fn summed(plan: &mut PlanBuilder<'_>, split: Split, term: Formula, shape: &[usize], kept: &[usize]) -> Result<View> {
    let sum = plan.scratch(DType::F32, kept)?;
    let finish = Formula::default().store("sum", &sum, "total.value", false);
    Fold::new(shape, kept, Combine::Sum, term, finish).plan(plan, split).map(|()| sum)
}

impl<const FROM_LOGITS: bool> ClassLossFields<FROM_LOGITS> {
    /// Whether some target is passed over. A mean's gradient needs scratch to count the others, so without any, and
    /// without an `ignore_index` or weights, every target must be a class.
    fn ignores(&self, plan: &PlanBuilder<'_>) -> bool {
        let counts = plan.problem.settings().is_backward() && self.reduction == LossReduction::Mean;
        !counts || self.ignore_index.is_some() || self.weight || plan.scratch_left() >= DType::F32.size()
    }

    /// Reads each row's `target`, and declares `counted`, which is 1 unless it is ignored, and its `share` in the loss.
    fn counting(&self, plan: &PlanBuilder<'_>, shares: Option<&View>) -> Result<Formula> {
        let formula = Formula::default().input_as("target", &column(plan.operand("target")?), Number::Long);
        let formula =
            formula.whole("ignored", self.ignored()).then("const realv counted = TRUTH(real, target != ignored);");
        Ok(match shares {
            Some(shares) => formula.input("share", shares),
            None => formula.then("const realv share = counted;"),
        })
    }

    /// Gives `formula` the share of a target that stays with its class, and the share that goes to each class.
    fn smoothed(&self, formula: Formula, smoothing: f64) -> Formula {
        formula.constant("stays", 1.0 - smoothing).constant("to_each", smoothing / self.x[1] as f64)
    }

    /// Each row's largest logit, and the log of its sum of exp(x - largest), as columns.
    fn columns(&self, statistics: &View) -> [View; 2] {
        [0, self.x[0]].map(|skipped| statistics.reshaped(skipped, &[self.x[0], 1]))
    }

    /// Gives `formula` the logits `x`, with each row's `largest` and `log_sum`.
    fn with_logits(&self, plan: &PlanBuilder<'_>, formula: Formula, statistics: &View) -> Result<Formula> {
        let [largest, log_sum] = self.columns(statistics);
        Ok(formula.input("x", &plan.operand("x")?).input("largest", &largest).input("log_sum", &log_sum))
    }

    /// Checks the targets, and fills in any `losses`. With weights, it gives each row's share in the loss as a column.
    fn pick(&self, plan: &mut PlanBuilder<'_>, statistics: Buffer, losses: Option<&View>) -> Result<Option<View>> {
        let (x, target, weight) = (plan.operand("x")?, plan.operand("target")?, plan.optional("weight"));
        let shares = self.weight.then(|| plan.scratch(DType::F32, &[self.x[0], 1])).transpose()?;
        let buffer = |view: Option<&View>| view.map_or(Buffer::NONE, |view| view.buffer);
        let inputs = [buffer(losses.and(Some(&x))), target.buffer, buffer(weight.as_ref()), statistics];
        let kernel = (inputs.into_iter().chain([buffer(shares.as_ref()), buffer(losses), Buffer::FAULT]))
            .fold(Kernel::new("pick", x.spec.dtype(), &[cl_source!("loss/pick.cl")]), Kernel::buffer)
            .arg(Arg::constant(self.ignored().into(), true))
            .dtype("TARGET", target.spec.dtype())
            .dtype("WEIGHT", weight.as_ref().map_or(DType::F32, |weight| weight.spec.dtype()))
            .define("IGNORES", self.ignores(plan))
            .define("WEIGHTED", self.weight)
            .define("GIVES_LOSSES", losses.is_some())
            .define("FROM_LOGITS", FROM_LOGITS && losses.is_some())
            .sizes("strides", x.spec.strides())
            .size("rows", self.x[0])
            .size("classes", self.x[1])
            .size("target_stride", target.spec.strides()[0]);
        let group_size = plan.device.max_group_size.min(64);
        plan.launch(kernel, self.x[0].div_ceil(group_size), group_size).map(|()| shares)
    }

    fn find_statistics(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<View> {
        let statistics = plan.operand("statistics").or_else(|_| plan.scratch(DType::F32, &[2, self.x[0]]))?;
        let [largest, log_sum] = self.columns(&statistics);
        let finish = Formula::default().store("largest", &largest, "total.value", false);
        let finish = finish.store("log_sum", &log_sum, "log(softmax_divisor(total))", false);
        let term = Formula::new("term.value = x;").input("x", &plan.operand("x")?);
        Fold::new(&self.x, &[self.x[0], 1], Combine::LogSumExp, term, finish).plan(plan, split).map(|()| statistics)
    }

    pub(super) fn forward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (rows, y) = ([self.x[0], 1], column(plan.operand("y")?));
        let statistics = FROM_LOGITS.then(|| self.find_statistics(plan, split)).transpose()?;
        let losses = plan.scratch(DType::F32, &rows)?;
        let shares = self.pick(plan, statistics.as_ref().map_or(Buffer::NONE, |view| view.buffer), Some(&losses))?;

        let mut term = self.counting(plan, shares.as_ref())?.then("term.value = loss; term.extra = share;");
        if let Some((smoothing, statistics)) = self.label_smoothing.zip(statistics) {
            let each =
                self.with_logits(plan, Formula::new("term.value = weight * ((largest - x) + log_sum);"), &statistics)?;
            let each = each.input_or("weight", plan.optional("weight").as_ref(), 1.0);
            let all = summed(plan, split, each, &self.x, &rows)?;
            term = self
                .smoothed(term, smoothing)
                .input("every_loss", &all)
                .then("term.value = counted != 0.0f ? stays * loss + to_each * every_loss : (realv)0.0f;");
        }
        let result = if self.reduction == LossReduction::Mean { "total.value / total.extra" } else { "total.value" };
        let (term, finish) = (term.input("loss", &losses), Formula::default().store("y", &y, result, false));
        Fold::new(&rows, y.spec.shape(), Combine::TwoSums, term, finish).plan(plan, split)
    }

    pub(super) fn backward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let shares = self.pick(plan, Buffer::NONE, None)?;
        let (counting, is_mean) = (self.counting(plan, shares.as_ref())?, self.reduction == LossReduction::Mean);
        let term = counting.clone().then("term.value = share;");
        let divisor =
            (is_mean && self.ignores(plan)).then(|| summed(plan, split, term, &[self.x[0], 1], &[1])).transpose()?;
        let mut formula = counting
            .input("dy", &column(plan.operand("dy")?))
            .input_or("divisor", divisor.as_ref(), if is_mean { self.x[0] as f64 } else { 1.0 })
            .position("column", &self.x[1..])?
            .whole("classes", self.x[1] as i64)
            .using(cl_source!("loss/slope.cl"))
            .then("realv slope = likelihood_slope(target, column, classes);");
        if FROM_LOGITS {
            formula = self.with_logits(plan, formula, &plan.operand("statistics")?)?;
            formula = formula.then("const realv chance = kept_softmax(x, largest, log_sum); slope += chance;");
        }
        formula = formula.then("slope *= share;");
        if let Some(smoothing) = self.label_smoothing {
            let weight = plan.optional("weight");
            let term = |weight| Formula::new("term.value = x;").input("x", weight);
            let whole =
                weight.as_ref().map(|weight| summed(plan, split, term(weight), &self.x[1..], &[1])).transpose()?;
            formula = (self.smoothed(formula, smoothing).input_or("weight", weight.as_ref(), 1.0))
                .input_or("whole_weight", whole.as_ref(), self.x[1] as f64)
                .then("slope = stays * slope + to_each * (whole_weight * chance - weight);");
        }
        formula.gradient(plan, "dx", "counted != 0.0f ? slope * (dy / divisor) : (realv)0.0f").map(plan, split)
    }
}
