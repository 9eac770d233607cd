//! The operation `unary`.

use serde::{Deserialize, Serialize};

use super::arithmetic::{dtype_of, for_number, holding, number_for, reading_as, run, whole_constants, with_constants};
use super::host;
use super::unary_functions::{Function, OnIntegers, UnaryFunction};
use crate::dtype::DType;
use crate::engines::fused_activation::FusedActivation;
use crate::engines::map::{Number, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature, Values,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UnaryFields {
    pub x: Vec<usize>,
    #[serde(rename = "fn")]
    pub function: UnaryFunction,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alpha: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub beta: Option<f64>,
}

pub struct Unary {
    fields: UnaryFields,
    /// The dtype of `y`, unless the caller names one.
    result: DType,
    /// The function and its constants, if it is computed in integers.
    exact: Option<(OnIntegers, [i64; 2])>,
}

impl Fields for UnaryFields {
    const OP: &'static str = "unary";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const SCALARS: &'static [(&'static str, Domain)] = &[("alpha", Domain::NotNan), ("beta", Domain::NotNan)];
    const DTYPES: &'static [DType] = DType::EVERY;
    const MIXES_DTYPES: bool = true;
    type Operation = Unary;

    fn validate(&mut self, settings: &Settings) -> Result<Unary> {
        let name = serde_json::json!(self.function);
        for ((field, value), takes) in [("alpha", self.alpha), ("beta", self.beta)].iter().zip(self.function.takes()) {
            ensure!(value.is_some() == takes, "fn {name} {} {field}", if takes { "needs" } else { "takes no" });
            ensure!(value.is_none_or(f64::is_finite), "{field} of {name} must be a finite number");
        }
        let (x, is) = (dtype_of(settings, "x"), |function| self.function == UnaryFunction::Other(function));
        let is_logic = is(Function::LogicalNot) || is(Function::BitwiseNot);
        ensure!(!is_logic || !settings.is_backward(), "pass: fn {name} has no backward pass");
        ensure!(!is(Function::Softplus) || self.alpha != Some(0.0), "alpha of {name} must not be 0");
        // A bool has one bit.
        let function = match is(Function::BitwiseNot) && x == DType::Bool {
            true => UnaryFunction::Other(Function::LogicalNot),
            false => self.function,
        };
        let result = match function.on_integers() {
            _ if is(Function::LogicalNot) => DType::Bool,
            None if !settings.dtype.is_float() => DType::F32,
            _ => settings.dtype,
        };
        let y = settings.dtypes.get("y").copied().unwrap_or(result);
        let are_whole = number_for([x, y]) != Number::Real;
        ensure!(are_whole || !is(Function::BitwiseNot), "fn {name} takes and gives integers or bools, not {x} and {y}");
        let exact = match function.on_integers().filter(|_| are_whole) {
            Some(function) => Some((function, whole_constants([self.alpha, self.beta], y)?)),
            None => None,
        };
        Ok(Unary { fields: self.clone(), result, exact })
    }

    fn sample(random: &mut Random) -> Self {
        let all = UnaryFunction::all();
        let function = all[random.usize(..all.len())];
        let ([has_alpha, has_beta], (alpha, beta)) = (function.takes(), [(-0.25, 1.5), (2.0, 3.0)][random.usize(..2)]);
        let (alpha, beta) = (has_alpha.then_some(alpha), has_beta.then_some(beta));
        Self { x: samples::shape(random, 0..=4), function, alpha, beta }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

/// A problem is JSON, which has no infinity, so the largest f64 stands for one.
fn meant(constant: f64) -> f64 {
    if constant.abs() == f64::MAX { constant * f64::INFINITY } else { constant }
}

impl Operation for Unary {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let UnaryFields { x: shape, function, alpha, beta } = &self.fields;
        let x = Operand::input("x", settings.dtype, shape)?.gradient_may_be(&["dy"]);
        // The exponential of a large integer would overflow.
        let is_small = function.wants_positive() || !settings.dtype.is_float() && self.exact.is_none();
        let x = x.values(if is_small { Values::Positive } else { Values::Any });
        let y = Operand::output("y", self.result, shape)?.may_be(&["x"]);
        let given = [("alpha", *alpha), ("beta", *beta)].into_iter().filter(|_| self.exact.is_none());
        let scalars = given.filter_map(|(name, value)| Some((name, meant(value?).into()))).collect();
        Ok(Signature { scalars, ..Signature::new([x, y].map(Operand::any_strides)) })
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, x, y) = (split.begin(plan)?, plan.operand("x")?, plan.operand("y")?);
        if let Some(((source, _), mut constants)) = self.exact {
            let number = number_for([x.spec.dtype(), y.spec.dtype()]);
            // A clamp with one side open is common, and needs no wider arithmetic.
            if number == Number::Int && self.fields.function == UnaryFunction::Other(Function::Clamp) {
                constants = [constants[0].max(i32::MIN.into()), constants[1].min(i32::MAX.into())];
            }
            let number = holding(number, constants);
            let formula = with_constants(reading_as(plan, "x", number)?, number, constants);
            return run(&formula.store_from("y", &y, &for_number(source, number), number), plan, split);
        }
        let (value, gradient) = self.fields.function.source();
        let mut formula = match plan.optional("dx") {
            None => reading_as(plan, "x", Number::Real)?.store_from("y", &y, value, Number::Real),
            Some(_) => reading_as(plan, gradient, Number::Real)?.gradient(plan, "dx", gradient),
        };
        if let UnaryFunction::Activation(activation) = self.fields.function {
            formula = formula.activation(FusedActivation::Plain(activation));
        }
        run(&formula, plan, split)
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (x, dy, result) = (inputs.get("x"), inputs.get("dy"), problem.operand("y").map(|y| y.spec.dtype()));
        let (result, UnaryFields { function, alpha, beta, .. }) = (result.unwrap_or_default(), &self.fields);
        if let Some(((_, meaning), [alpha, beta])) = self.exact {
            return Reference::default().each("y", move |at| result.wrap(meaning(x[at] as i64, alpha, beta)) as f64);
        }
        let at = move |at: usize| function.value_and_slope(x[at], alpha.map_or(0.0, meant), beta.map_or(0.0, meant));
        Reference::default()
            .each("y", move |index| host::stored(result, at(index).0))
            .each("dx", move |index| at(index).1 * dy[index])
    }
}
