//! The operation `unary`.

use serde::{Deserialize, Serialize};

use crate::engines::activation::Activation;
use crate::engines::map::activation_chain_rule;
use crate::engines::map::{Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature, Values,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    Abs,
    Exp,
    Log,
    Sqrt,
    Sin,
    Cos,
    /// `alpha` is the slope below 0.
    LeakyRelu,
    /// To between `alpha` and `beta`.
    Clamp,
    /// `beta` where x is at most `alpha`.
    Threshold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, try_from = "String")]
pub enum UnaryFunction {
    Activation(Activation),
    Other(Function),
}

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

impl TryFrom<String> for UnaryFunction {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let name = serde_json::Value::String(name);
        Activation::deserialize(&name).map(Self::Activation).or_else(|_| {
            Function::deserialize(&name).map(Self::Other).map_err(|error| format!("{error}, or an activation"))
        })
    }
}

impl UnaryFunction {
    /// Whether it takes `alpha`, and `beta`.
    fn takes(self) -> [bool; 2] {
        use Function::*;
        match self {
            Self::Other(LeakyRelu) => [true, false],
            Self::Other(Clamp | Threshold) => [true, true],
            Self::Other(Abs | Exp | Log | Sqrt | Sin | Cos) | Self::Activation(_) => [false, false],
        }
    }

    /// The value and the gradient, in OpenCL C.
    fn source(self) -> (&'static str, &'static str) {
        let function = match self {
            Self::Activation(activation) => return ("activate(x)", activation_chain_rule(activation)),
            Self::Other(function) => function,
        };
        match function {
            Function::Abs => ("fabs(x)", "dy * sign(x)"),
            Function::Exp => ("exponential(x)", "dy * exponential(x)"),
            Function::Log => ("log(x)", "dy / x"),
            Function::Sqrt => ("sqrt(x)", "0.5f * dy / sqrt(x)"),
            Function::Sin => ("sin(x)", "dy * cos(x)"),
            Function::Cos => ("cos(x)", "-dy * sin(x)"),
            Function::LeakyRelu => ("x > 0.0f ? x : alpha * x", "x > 0.0f ? dy : alpha * dy"),
            Function::Clamp => ("clamp_keeping_nan(x, alpha, beta)", "x >= alpha && x <= beta ? dy : (realv)0.0f"),
            Function::Threshold => ("x <= alpha ? (realv)beta : x", "x <= alpha ? (realv)0.0f : dy"),
        }
    }
}

impl UnaryFields {
    fn scalars(&self) -> impl Iterator<Item = (&'static str, f64)> {
        [("alpha", self.alpha), ("beta", self.beta)].into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    fn value_and_slope(&self, x: f64) -> (f64, f64) {
        let (alpha, beta) = (self.alpha.unwrap_or(0.0), self.beta.unwrap_or(0.0));
        match self.function {
            UnaryFunction::Activation(activation) => (activation.value(x), activation.slope(x)),
            UnaryFunction::Other(function) => match function {
                Function::Abs => (x.abs(), f64::from(x > 0.0) - f64::from(x < 0.0)),
                Function::Exp => (x.exp(), x.exp()),
                Function::Log => (x.ln(), 1.0 / x),
                Function::Sqrt => (x.sqrt(), 0.5 / x.sqrt()),
                Function::Sin => (x.sin(), x.cos()),
                Function::Cos => (x.cos(), -x.sin()),
                Function::LeakyRelu if x <= 0.0 => (alpha * x, alpha),
                Function::Clamp if x < alpha || x > beta => (x.max(alpha).min(beta), 0.0),
                Function::Threshold if x <= alpha => (beta, 0.0),
                Function::LeakyRelu | Function::Clamp | Function::Threshold => (x, 1.0),
            },
        }
    }
}

impl Fields for UnaryFields {
    const OP: &'static str = "unary";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const SCALARS: &'static [(&'static str, Domain)] = &[("alpha", Domain::NotNan), ("beta", Domain::NotNan)];
    const MIXES_DTYPES: bool = true;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        let name = serde_json::json!(self.function);
        for ((field, value), takes) in [("alpha", self.alpha), ("beta", self.beta)].iter().zip(self.function.takes()) {
            ensure!(value.is_some() == takes, "fn {name} {} {field}", if takes { "needs" } else { "takes no" });
            ensure!(value.is_none_or(f64::is_finite), "{field} of {name} must be a finite number");
        }
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        use Function::{Abs, Clamp, Cos, Exp, LeakyRelu, Log, Sin, Sqrt, Threshold};
        let others = [Abs, Exp, Log, Sqrt, Sin, Cos, LeakyRelu, Clamp, Threshold].map(UnaryFunction::Other);
        let all: Vec<_> = Activation::ALL.iter().copied().map(UnaryFunction::Activation).chain(others).collect();
        let function = all[random.usize(..all.len())];
        let [alpha, beta] = function.takes();
        Self { x: samples::shape(random, 0..=4), function, alpha: alpha.then_some(-0.25), beta: beta.then_some(1.5) }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl Operation for UnaryFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let positive = matches!(self.function, UnaryFunction::Other(Function::Log | Function::Sqrt));
        let x = Operand::input("x", settings.dtype, &self.x)?.gradient_may_be(&["dy"]);
        let x = x.values(if positive { Values::Positive } else { Values::Any });
        let y = Operand::output("y", settings.dtype, &self.x)?.may_be(&["x"]);
        let signature = Signature::new([x, y].map(Operand::any_strides));
        Ok(self.scalars().fold(signature, |signature, (name, value)| signature.scalar(name, value.into())))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        let mut formula = Formula::default().input("x", &plan.operand("x")?).scalars_of(plan)?;
        if let UnaryFunction::Activation(activation) = self.function {
            formula = formula.activation(activation);
        }
        let (value, gradient) = self.function.source();
        match plan.optional("dx") {
            None => formula.store("y", &plan.operand("y")?, value, false),
            Some(_) => formula.input("dy", &plan.operand("dy")?).gradient(plan, "dx", gradient),
        }
        .map(plan, split)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (x, dy) = (inputs.get("x"), inputs.get("dy"));
        Reference::default()
            .each("y", move |at| self.value_and_slope(x[at]).0)
            .each("dx", move |at| self.value_and_slope(x[at]).1 * dy[at])
    }
}
