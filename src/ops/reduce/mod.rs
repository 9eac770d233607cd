//! The operation `reduce`.

mod backward;
mod reference;

use serde::{Deserialize, Serialize};

use super::shared::{Entry, check_result_dtype, product_tolerance};
use crate::dtype::DType;
use crate::engines::fold::{Choices, Reduction, reduced_shape};
use crate::engines::map::{Formula, Number, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings, Signature,
    Values,
};

pub const OPERATIONS: &[Entry] = &[Entry::of::<ReduceFields>()];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReduceFields {
    pub x: Vec<usize>,
    pub axes: Vec<i64>,
    #[serde(rename = "fn")]
    pub function: Reduction,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correction: Option<f64>,
    /// Whether a largest or smallest element's index is given too, and that element alone takes the gradient.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub indices: bool,
}

pub struct Reduce {
    x: Vec<usize>,
    y: Vec<usize>,
    function: Reduction,
    correction: f64,
    indices: bool,
}

impl Fields for ReduceFields {
    const OP: &'static str = "reduce";
    const OPERANDS: &'static [Declared] =
        &[Declared::input("x"), Declared::output("y"), Declared::output("indices").fixed_dtype().optional()];
    const DTYPES: &'static [DType] = DType::EVERY;
    const MIXES_DTYPES: bool = true;
    type Operation = Reduce;

    fn validate(&mut self, settings: &Settings) -> Result<Reduce> {
        let Self { function, indices, .. } = *self;
        let (name, is_backward) = (function.name(), settings.is_backward());
        ensure!(!is_backward || !function.is_index() && !function.is_logical(), "pass: {name} has no backward pass");
        ensure!(!indices || function.is_extreme(), "indices come with max and min, not with {name}");
        ensure!(self.correction.is_none() || function.is_var_or_std(), "correction is for var and std, not for {name}");
        self.correction.take_if(|correction| *correction == Reduction::USUAL_CORRECTION);
        let correction = self.correction.unwrap_or(Reduction::USUAL_CORRECTION);
        ensure!(correction.is_finite(), "correction must be finite, not {correction}");

        let [x, y] = ["x", "y"].map(|name| settings.dtypes.get(name).copied().unwrap_or(settings.dtype));
        let is_number = !function.is_index() && !function.is_logical();
        check_result_dtype(settings, function.result_dtype(x), is_number)?;
        // The gradient goes to the elements that equal the result, so that must not have been rounded.
        ensure!(
            !is_backward || !function.is_extreme() || indices || x.promoted(y) == y,
            "y must hold each {x} of x exactly in this backward pass, so it cannot be {y}"
        );
        let y = function.resolve(&self.x, &mut self.axes)?;
        let reduce = Reduce { x: self.x.clone(), y, function, correction, indices };
        ensure!(!indices || reduce.count() < 1 << 31, "too large: indices over {} elements", reduce.count());
        Ok(reduce)
    }

    fn sample(random: &mut Random) -> Self {
        use Reduction::*;
        let x = samples::shape(random, 1..=4);
        let (usual, axes) = Reduction::sample(random, x.len());
        let function = [Argmin, Prod, Any, All, Var, Std, LogSumExp].get(random.usize(..14)).copied().unwrap_or(usual);
        let correction = (function.is_var_or_std() && random.bool()).then_some(0.0);
        Self { x, axes, function, correction, indices: function.is_extreme() && random.bool() }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..self.clone() }
    }
}

impl Reduce {
    /// The elements behind each result.
    fn count(&self) -> usize {
        reduced_shape(&self.x, &self.y).iter().product()
    }

    /// Reads `x`, and declares `element`: `x` less the first of those that it is reduced with.
    ///
    /// That changes no variance, and keeps the running mean near 0, where it can still hold small changes.
    fn shifted(&self, plan: &PlanBuilder<'_>) -> Result<Formula> {
        let x = plan.operand("x")?;
        let mut first = x.clone();
        first.spec.shape = self.y.as_slice().into();
        let formula = Formula::default().input("x", &x).input("pivot", &first);
        Ok(formula.then("const realv element = TO(real, x) - TO(real, pivot);"))
    }

    fn forward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let x = plan.operand("x")?;
        let number = if self.function.is_exact() { Number::of(x.spec.dtype()) } else { Number::Real };
        let formula = match self.function.is_var_or_std() && !x.spec.is_empty() {
            true => self.shifted(plan)?,
            false => Formula::default().input_as("element", &x, number),
        };
        let choices = Choices { number, correction: self.correction, indices: plan.optional("indices") };
        self.function.fold_with(formula, &self.x, &plan.operand("y")?, choices)?.plan(plan, split)
    }
}

impl Operation for Reduce {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let values = if self.function == Reduction::Prod { Values::Factors } else { Values::Any };
        let x = Operand::input("x", settings.dtype, &self.x)?.values(values);
        let y = Operand::output("y", self.function.result_dtype(settings.dtype), &self.y)?;
        let indices = self.indices.then_some(Operand::output("indices", DType::I64, &self.y)?);
        Ok(Signature::new([x, y].into_iter().chain(indices).map(Operand::any_strides)))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        if plan.problem.settings().is_backward() { self.backward(plan, split) } else { self.forward(plan, split) }
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        reference::reduce(self, problem, inputs)
    }

    fn tolerance(&self) -> f64 {
        product_tolerance(if self.function == Reduction::Prod { self.count() } else { 0 })
    }
}
