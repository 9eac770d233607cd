//! Batch, layer, RMS and group norm: one reduction for the statistics, spread back over `x`.

mod fields;
mod reference;

pub use fields::{BatchNormFields, DEFAULT_EPS, DEFAULT_MOMENTUM, GroupNormFields, LayerNormFields, RmsNormFields};

use super::shared::Entry;
use crate::dtype::DType;
use crate::engines::fold::{Combine, Fold};
use crate::engines::map::{Formula, Split, tuned_by_split};
use crate::error::Result;
use crate::plan::{
    HostTensors, Operand, Operation, PlanBuilder, Problem, Reference, Role, Settings, Signature, Values, View,
};
use crate::shape::TensorSpec;

pub const OPERATIONS: &[Entry] = &[
    Entry::of::<BatchNormFields>(),
    Entry::of::<LayerNormFields>(),
    Entry::of::<RmsNormFields>(),
    Entry::of::<GroupNormFields>(),
];

/// Where the mean and the variance come from.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// From `x`.
    Centred,
    /// From `x`, for each channel; with a momentum, they also update the operands `mean` and `var`.
    Batch(Option<f64>),
    /// From the operands `mean` and `var`.
    Running,
    /// The mean is taken to be 0.
    RootMeanSquare,
}

pub struct Norm {
    kind: Kind,
    x: Vec<usize>,
    /// `x`, with the channels cut into groups if there are any.
    shape: Vec<usize>,
    /// How the statistics, and the weight and bias, broadcast to `shape`.
    statistics: Vec<usize>,
    parameters: Vec<usize>,
    eps: f64,
    weight: bool,
    bias: bool,
    parameter_dtype: DType,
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
        let weight = self.parameter(plan, "weight");
        Ok(Formula::default().input("x", &self.image(plan, "x")?).input_or("weight", weight.as_ref(), 1.0))
    }

    /// Declares `centre` and `inverse`, from statistics that are already known.
    fn known_statistics(&self, plan: &PlanBuilder<'_>, formula: Formula) -> Formula {
        if self.kind != Kind::Running {
            let [centre, inverse] = [0, 1].map(|row| self.statistic(plan, row));
            return formula.input_or("centre", centre.as_ref(), 0.0).input_or("inverse", inverse.as_ref(), 1.0);
        }
        let [mean, var] = ["mean", "var"].map(|name| self.parameter(plan, name));
        let formula = formula.input_or("centre", mean.as_ref(), 0.0).input_or("var", var.as_ref(), 1.0);
        formula.constant("eps", self.eps).then("const realv inverse = rsqrt(var + eps);")
    }

    fn forward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (y, bias) = (self.image(plan, "y")?, self.parameter(plan, "bias"));
        let inputs = self.inputs(plan)?.input_or("bias", bias.as_ref(), 0.0);
        // Folding the mean into the bias would lose the digits of an `x` that is far from 0.
        let value = "(x - centre) * (inverse * weight) + bias";
        if let Some(var) = self.parameter(plan, "var").filter(|_| self.kind == Kind::Running && !split.is_tiled()) {
            // A root and a division for each element would take a CPU longer than the memory does.
            let inverse = plan.scratch(DType::F32, &self.statistics)?;
            let formula = Formula::default().input("var", &var).constant("eps", self.eps);
            formula.store("inverse", &inverse, "rsqrt(var + eps)", false).map(plan, split)?;
            let inputs =
                inputs.input("inverse", &inverse).input_or("centre", self.parameter(plan, "mean").as_ref(), 0.0);
            return inputs.store("y", &y, value, false).map(plan, split);
        }
        if self.kind == Kind::Running {
            return self.known_statistics(plan, inputs).store("y", &y, value, false).map(plan, split);
        }
        // Measured from one of its own elements, a running mean is small, so its late and tiny steps are not lost.
        let x = self.image(plan, "x")?;
        let pivot = View { spec: TensorSpec { shape: self.statistics.as_slice().into(), ..x.spec.clone() }, ..x };
        let pivot = Formula::default().input_or("pivot", Some(&pivot).filter(|_| !x.spec.is_empty()), 0.0);
        let (combine, term, moments) = match self.kind {
            Kind::RootMeanSquare => {
                (Combine::Sum, "term.value = x * x;", "centre = 0.0f, variance = total.value * share")
            }
            _ => (
                Combine::Moments,
                "term.value = x - pivot;",
                "centre = pivot + total.value, variance = total.extra * share",
            ),
        };
        let mut finish = pivot
            .clone()
            .then(&format!("const realv {moments}, inverse = rsqrt(variance + eps);"))
            .constant("share", 1.0 / self.count())
            .constant("eps", self.eps);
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
                .then("mean = (1.0f - momentum) * mean_before + momentum * centre;")
                .then("var = (1.0f - momentum) * var_before + momentum * unbias * variance;");
        }
        let term = pivot.input("x", &x).then(term);
        Fold::new(&self.shape, &self.statistics, combine, term, finish)
            .spread(&["centre", "inverse"], inputs.store("y", &y, value, false))
            .plan(plan, split)
    }

    fn backward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let accumulate = plan.problem.settings().accumulate;
        let inputs = self.known_statistics(plan, self.inputs(plan)?.input("dy", &self.image(plan, "dy")?));
        let inputs = inputs.then("const realv normal = (x - centre) * inverse;");
        let sums = inputs.clone().then("term.value = dy; term.extra = dy * normal;");
        let mut for_parameters = None;
        for (name, value) in [("dbias", "total.value"), ("dweight", "total.extra")] {
            if let Some(view) = self.parameter(plan, name) {
                let formula: Formula = for_parameters.unwrap_or_default();
                for_parameters = Some(formula.store(name, &view, value, accumulate));
            }
        }
        if let Ok(dx) = self.image(plan, "dx") {
            if self.kind == Kind::Running {
                inputs.store("dx", &dx, "dy * (inverse * weight)", accumulate).map(plan, split)?;
            } else {
                // In batch norm a weight is constant over its statistic, so the parameters' sums serve for dx too.
                let (term, finish, gradient) = match self.kind {
                    Kind::Batch(_) => {
                        let finish = for_parameters.take().unwrap_or_default();
                        (sums.clone(), finish, "(dy - shift - normal * tilt) * (inverse * weight)")
                    }
                    _ => {
                        let term = inputs.clone().then("term.value = dy * weight; term.extra = term.value * normal;");
                        (term, Formula::default(), "(dy * weight - shift - normal * tilt) * inverse")
                    }
                };
                let shift = if self.kind == Kind::RootMeanSquare { "0.0f" } else { "total.value * share" };
                let finish = finish.then(&format!("const realv shift = {shift}, tilt = total.extra * share;"));
                let finish = finish.constant("share", 1.0 / self.count());
                Fold::new(&self.shape, &self.statistics, Combine::TwoSums, term, finish)
                    .spread(&["shift", "tilt"], inputs.store("dx", &dx, gradient, accumulate))
                    .plan(plan, split)?;
            }
        }
        let Some(finish) = for_parameters else { return Ok(()) };
        Fold::new(&self.shape, &self.parameters, Combine::TwoSums, sums, finish).plan(plan, split)
    }
}

impl Operation for Norm {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let image = |role, name| Operand::new(role, name, settings.dtype, &self.x);
        let images = [image(Role::Input, "x")?, image(Role::Output, "y")?.may_be(&["x"])];
        let mut signature = Signature::new(images.map(|image| image.layout(settings.layout).any_strides()));
        let vector = |role, name| Operand::new(role, name, self.parameter_dtype, &[self.parameters.iter().product()]);
        for (name, _) in [("weight", self.weight), ("bias", self.bias)].iter().filter(|(_, present)| *present) {
            signature.operands.push(vector(Role::Input, name)?);
        }
        let mut running = (self.kind == Kind::Running).then_some(Role::Input);
        if let Kind::Batch(Some(momentum)) = self.kind {
            (signature, running) = (signature.scalar("momentum", momentum.into()), Some(Role::Updated));
        }
        if let Some(role) = running {
            signature.operands.extend([vector(role, "mean")?, vector(role, "var")?.values(Values::Positive)]);
        }
        if self.kind != Kind::Running {
            let shape = [2, self.statistics.iter().product()];
            signature.operands.push(Operand::new(Role::Kept, "statistics", DType::F32, &shape)?);
        }
        Ok(signature)
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        if plan.problem.settings().is_backward() { self.backward(plan, split) } else { self.forward(plan, split) }
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        reference::norm(self, inputs)
    }
}
