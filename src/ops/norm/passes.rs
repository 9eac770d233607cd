//! Which tensors each pass of a norm gives to the functions of `cl_kernels/norm/`.

use super::{Kind, Norm};
use crate::dtype::DType;
use crate::engines::fold::{Combine, Fold};
use crate::engines::map::{Formula, Split};
use crate::error::Result;
use crate::plan::{PlanBuilder, View, cl_source};
use crate::shape::TensorSpec;

pub(super) const ELEMENTS: &str = cl_source!("norm/elements.cl");
const SUMS: &str = cl_source!("norm/sums.cl");

/// The start of a reduction's term or finish.
fn summing() -> Formula {
    Formula::default().using(ELEMENTS).using(SUMS)
}

impl Norm {
    /// The elements behind each statistic.
    fn count(&self) -> f64 {
        self.shape.iter().zip(&self.statistics).filter(|(_, kept)| **kept == 1).map(|(&size, _)| size as f64).product()
    }

    /// The operand `name`, which is shaped like `x`, with `self.shape`.
    fn image(&self, plan: &PlanBuilder<'_>, name: &str) -> Result<View> {
        let mut view = plan.operand(name)?;
        if self.shape.len() > self.x.len() {
            view.spec.shape = self.shape.as_slice().into();
            view.spec.strides.insert(1, view.spec.strides[1] * self.shape[2]);
        }
        Ok(view)
    }

    /// The vector operand `name`, if there is one, shaped to broadcast.
    fn parameter(&self, plan: &PlanBuilder<'_>, name: &str) -> Option<View> {
        plan.optional(name).map(|view| view.reshaped(0, &self.parameters))
    }

    /// The kept mean (0) or inverse deviation (1), shaped to broadcast.
    fn statistic(&self, plan: &PlanBuilder<'_>, row: usize) -> Option<View> {
        let skipped = row * self.statistics.iter().product::<usize>();
        plan.optional("statistics").map(|view| view.reshaped(skipped, &self.statistics))
    }

    /// Reads `x` and `weight`.
    fn inputs(&self, plan: &PlanBuilder<'_>) -> Result<Formula> {
        let (x, weight) = (self.image(plan, "x")?, self.parameter(plan, "weight"));
        Ok(Formula::default().using(ELEMENTS).input("x", &x).input_or("weight", weight.as_ref(), 1.0))
    }

    /// Gives `formula` a `centre` and an `inverse`, from statistics that are already known.
    fn known_statistics(&self, plan: &PlanBuilder<'_>, formula: Formula) -> Formula {
        if self.kind != Kind::Running {
            let [centre, inverse] = [0, 1].map(|row| self.statistic(plan, row));
            return formula.input_or("centre", centre.as_ref(), 0.0).input_or("inverse", inverse.as_ref(), 1.0);
        }
        let [mean, var] = ["mean", "var"].map(|name| self.parameter(plan, name));
        let formula = formula.input_or("centre", mean.as_ref(), 0.0).input_or("var", var.as_ref(), 1.0);
        formula.constant("eps", self.eps).call("running_inverse", &["var", "eps"], &["inverse"])
    }

    pub(super) fn forward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        if let Some(groups) = self.groups_per_slice(plan, split) {
            return self.by_pixels(plan, split, groups);
        }
        let (y, bias) = (self.image(plan, "y")?, self.parameter(plan, "bias"));
        let inputs = self.inputs(plan)?.input_or("bias", bias.as_ref(), 0.0);
        let result = |inputs: Formula| inputs.store("y", &y, "norm_result(x, centre, inverse, weight, bias)", false);
        match self.kind {
            // A root and a division for each element would take a CPU longer than the memory does.
            Kind::Running if !split.is_tiled() => {
                let [mean, var] = ["mean", "var"].map(|name| self.parameter(plan, name));
                let inverse = plan.scratch(DType::F32, &self.statistics)?;
                let first =
                    Formula::default().using(ELEMENTS).input_or("var", var.as_ref(), 1.0).constant("eps", self.eps);
                first.store("inverse", &inverse, "inverse_deviation(var, eps)", false).map(plan, split)?;
                result(inputs.input("inverse", &inverse).input_or("centre", mean.as_ref(), 0.0)).map(plan, split)
            }
            Kind::Running => result(self.known_statistics(plan, inputs)).map(plan, split),
            Kind::Centred | Kind::Batch(_) | Kind::RootMeanSquare => {
                self.find_statistics(plan)?.spread(&["centre", "inverse"], result(inputs)).plan(plan, split)
            }
        }
    }

    /// The reduction that finds each `centre` and `inverse`, keeps them, and updates the running statistics.
    fn find_statistics(&self, plan: &PlanBuilder<'_>) -> Result<Fold> {
        let x = self.image(plan, "x")?;
        let first = View { spec: TensorSpec { shape: self.statistics.as_slice().into(), ..x.spec.clone() }, ..x };
        let pivot = summing().input_or("pivot", Some(&first).filter(|_| !x.spec.is_empty()), 0.0);
        let (combine, term, statistics, arguments): (_, _, _, &[_]) = match self.kind == Kind::RootMeanSquare {
            true => (Combine::Sum, "term = squares_term(x);", "squares_statistics", &["total", "share", "eps"]),
            false => (
                Combine::Moments,
                "term = moments_term(x, pivot);",
                "moments_statistics",
                &["total", "pivot", "share", "eps"],
            ),
        };
        let finish = pivot.clone().constant("share", 1.0 / self.count()).constant("eps", self.eps);
        let mut finish = finish.call(statistics, arguments, &["centre", "variance", "inverse"]);
        if let [Some(centre), Some(inverse)] = [0, 1].map(|row| self.statistic(plan, row)) {
            finish =
                finish.store("kept_centre", &centre, "centre", false).store("kept_inverse", &inverse, "inverse", false);
        }
        if let [Some(mean), Some(var)] = ["mean", "var"].map(|name| self.parameter(plan, name)) {
            finish = finish
                .scalars_of(plan)?
                .constant("unbias", self.count() / (self.count() - 1.0))
                .updated("mean", &mean)
                .updated("var", &var)
                .then("mean = updated_mean(mean_before, centre, momentum);")
                .then("var = updated_variance(var_before, variance, momentum, unbias);");
        }
        Ok(Fold::new(&self.shape, &self.statistics, combine, pivot.input("x", &x).then(term), finish))
    }

    pub(super) fn backward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let accumulate = plan.problem.settings().accumulate;
        let inputs = self.known_statistics(plan, self.inputs(plan)?.input("dy", &self.image(plan, "dy")?));
        let term = |statement| inputs.clone().using(SUMS).then(statement);
        let unweighted = term("term = gradient_term(x, dy, centre, inverse);");
        let mut for_parameters = None;
        for (name, value) in [("dbias", "total.value"), ("dweight", "total.extra")] {
            if let Some(view) = self.parameter(plan, name) {
                for_parameters = Some(for_parameters.unwrap_or_else(summing).store(name, &view, value, accumulate));
            }
        }
        if let Ok(dx) = self.image(plan, "dx") {
            let gradient = |value: &str| inputs.clone().store("dx", &dx, value, accumulate);
            let corrected = |term, finish: Formula, corrections, function: &str| {
                let finish = finish.constant("share", 1.0 / self.count());
                let finish = finish.call(corrections, &["total", "share"], &["shift", "tilt"]);
                let spread = gradient(&format!("{function}(x, dy, centre, inverse, weight, shift, tilt)"));
                Fold::new(&self.shape, &self.statistics, Combine::TwoSums, term, finish)
                    .spread(&["shift", "tilt"], spread)
            };
            let weighted = term("term = weighted_gradient_term(x, dy, centre, inverse, weight);");
            match self.kind {
                Kind::Running => gradient("running_norm_gradient(dy, inverse, weight)").map(plan, split),
                // A weight is constant over its statistic, so the parameters' sums serve for dx too.
                Kind::Batch(_) => {
                    let finish = for_parameters.take().unwrap_or_else(summing);
                    corrected(unweighted.clone(), finish, "centred_corrections", "batch_norm_gradient")
                        .plan(plan, split)
                }
                Kind::Centred => {
                    corrected(weighted, summing(), "centred_corrections", "norm_gradient").plan(plan, split)
                }
                Kind::RootMeanSquare => {
                    corrected(weighted, summing(), "uncentred_corrections", "norm_gradient").plan(plan, split)
                }
            }?;
        }
        let Some(finish) = for_parameters else { return Ok(()) };
        Fold::new(&self.shape, &self.parameters, Combine::TwoSums, unweighted, finish).plan(plan, split)
    }
}
