//! The operation `reduce`.

mod reference;

use serde::{Deserialize, Serialize};

use super::shared::Entry;
use crate::dtype::DType;
use crate::engines::fold::{Combine, Fold, Reduction, reduced_shape};
use crate::engines::map::{Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings, Signature,
};

pub const OPERATIONS: &[Entry] = &[Entry::of::<ReduceFields>()];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReduceFields {
    pub x: Vec<usize>,
    pub axes: Vec<i64>,
    #[serde(rename = "fn")]
    pub function: Reduction,
}

pub struct Reduce {
    x: Vec<usize>,
    y: Vec<usize>,
    function: Reduction,
}

impl Fields for ReduceFields {
    const OP: &'static str = "reduce";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const MIXES_DTYPES: bool = true;
    type Operation = Reduce;

    fn validate(&mut self, settings: &Settings) -> Result<Reduce> {
        ensure!(self.function != Reduction::Argmax || !settings.is_backward(), "pass: argmax has no backward pass");
        if settings.is_backward() && matches!(self.function, Reduction::Max | Reduction::Min) {
            // The gradient goes to the elements that equal the result, so that must not have been rounded.
            let [x, y] = ["x", "y"].map(|name| settings.dtypes.get(name).copied().unwrap_or(settings.dtype));
            ensure!(
                y == x || y == DType::F32,
                "y must hold each {x} of x exactly in this backward pass, so it cannot be {y}"
            );
        }
        Ok(Reduce { x: self.x.clone(), y: self.function.resolve(&self.x, &mut self.axes)?, function: self.function })
    }

    fn sample(random: &mut Random) -> Self {
        let x = samples::shape(random, 1..=4);
        let (function, axes) = Reduction::sample(random, x.len());
        Self { x, axes, function }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..self.clone() }
    }
}

impl Operation for Reduce {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let x = Operand::input("x", settings.dtype, &self.x)?;
        let y = Operand::output("y", self.function.result_dtype(settings.dtype), &self.y)?;
        Ok(Signature::new([x, y].map(Operand::any_strides)))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, x, y) = (split.begin(plan)?, plan.operand("x")?, plan.operand("y")?);
        if !plan.problem.settings().is_backward() {
            let formula = Formula::new("const realv element = x;").input("x", &x);
            return self.function.fold(formula, &self.x, &y)?.plan(plan, split);
        }
        let gradient = match self.function {
            Reduction::Sum => "dy",
            Reduction::Mean => "dy * share",
            Reduction::SumOfSquares => "2.0f * x * dy",
            Reduction::L1 => "sign(x) * dy",
            Reduction::Max | Reduction::Min | Reduction::Argmax => "TRUTH(real, x == y) * dy * share",
        };
        let formula = Formula::reading(plan, gradient)?.gradient(plan, "dx", gradient);
        if !matches!(self.function, Reduction::Max | Reduction::Min) {
            let count: usize = reduced_shape(&self.x, &self.y).iter().product();
            return formula.constant("share", 1.0 / count as f64).map(plan, split);
        }
        let ties = Formula::new("term.value = TRUTH(real, x == y);").input("x", &x).input("y", &y);
        let finish = Formula::new("const realv share = 1.0f / total.value;");
        Fold::new(&self.x, &self.y, Combine::Sum, ties, finish).spread(&["share"], formula).plan(plan, split)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        reference::reduce(self, inputs)
    }
}
