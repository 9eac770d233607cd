//! The operation `mse`.

use serde::{Deserialize, Serialize};

use super::LossReduction;
use crate::engines::fold::Reduction;
use crate::engines::map::{Formula, Split, tuned_by_split};
use crate::error::Result;
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings, Signature,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MseFields {
    pub x: Vec<usize>,
    #[serde(default)]
    pub reduction: LossReduction,
}

impl Fields for MseFields {
    const OP: &'static str = "mse";
    const OPERANDS: &'static [Declared] = &[Declared::input("x"), Declared::input("target"), Declared::output("y")];
    const MIXES_DTYPES: bool = true;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        crate::error::ensure!(!self.x.is_empty(), "x must have at least one axis");
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        Self {
            x: samples::shape(random, 1..=2).iter().map(|&size| size.min(1000)).collect(),
            reduction: LossReduction::sample(random),
        }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl Operation for MseFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let input = |name| Operand::input(name, settings.dtype, &self.x);
        let y = Operand::output("y", settings.dtype, self.reduction.shape(&self.x))?;
        Ok(Signature::new([input("x")?, input("target")?, y].map(Operand::any_strides)))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, mut y) = (split.begin(plan)?, plan.operand("y")?);
        let is_mean = self.reduction == LossReduction::Mean;
        if plan.problem.settings().is_backward() {
            let slope = "const realv slope = (x - target) * (dy * factor);";
            let count = if is_mean { self.x.iter().product() } else { 1usize };
            let formula = Formula::reading(plan, slope)?.constant("factor", 2.0 / count as f64).then(slope);
            return formula.gradient(plan, "dx", "slope").gradient(plan, "dtarget", "-slope").map(plan, split);
        }
        let square = "const realv element = (x - target) * (x - target);";
        if self.reduction != LossReduction::None {
            y.spec = y.spec.broadcast_to(&vec![1; self.x.len()])?;
        }
        let reduction = if is_mean { Reduction::Mean } else { Reduction::Sum };
        reduction.fold(Formula::reading(plan, square)?.then(square), &self.x, &y)?.plan(plan, split)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let errors: Vec<_> = inputs.get("x").iter().zip(inputs.get("target")).map(|(x, target)| x - target).collect();
        let (y, dy) = self.reduction.of(
            errors.iter().map(|error| error * error).collect(),
            errors.len() as f64,
            inputs.get("dy"),
        );
        let gradient = |factor: f64| errors.iter().zip(&dy).map(|(error, dy)| factor * error * dy).collect();
        Reference::default().all("y", y).all("dx", gradient(2.0)).all("dtarget", gradient(-2.0))
    }
}
