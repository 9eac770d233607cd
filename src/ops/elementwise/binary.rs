//! The operations `binary` and `select`.

use serde::{Deserialize, Serialize};

use super::arithmetic::{
    dtype_of, fitted, for_number, holding, number_for, reading_as, run, whole_constants, with_constants,
};
use super::binary_functions::BinaryFunction;
use super::host;
use crate::dtype::DType;
use crate::engines::fold::{Combine, Fold};
use crate::engines::map::{Formula, Number, Split, integer_type, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples::{self, broadcast_index, sum_to};
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature, Values,
};
use crate::shape::broadcast_shapes;

const CHOICE: &str = "condition != 0 ? a : b";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BinaryFields {
    pub a: Vec<usize>,
    pub b: Vec<usize>,
    #[serde(rename = "fn")]
    pub function: BinaryFunction,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alpha: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub beta: Option<f64>,
}

/// `a` where `condition` holds, and `b` elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SelectFields {
    pub condition: Vec<usize>,
    pub a: Vec<usize>,
    pub b: Vec<usize>,
}

/// A function of `a`, `b` and perhaps a condition, which broadcast to `y`.
pub struct Binary {
    a: Vec<usize>,
    b: Vec<usize>,
    y: Vec<usize>,
    kind: Kind,
}

enum Kind {
    Function(BinaryFunction, [f64; 2]),
    Select(Vec<usize>),
}

impl Fields for BinaryFields {
    const OP: &'static str = "binary";
    const OPERANDS: &'static [Declared] = &[Declared::input("a"), Declared::input("b"), Declared::output("y")];
    const SCALARS: &'static [(&'static str, Domain)] = &[("alpha", Domain::Finite), ("beta", Domain::Finite)];
    const DTYPES: &'static [DType] = DType::EVERY;
    const MIXES_DTYPES: bool = true;
    type Operation = Binary;

    fn validate(&mut self, settings: &Settings) -> Result<Binary> {
        let (name, dtypes) = (serde_json::json!(self.function), ["a", "b", "y"].map(|name| dtype_of(settings, name)));
        let has_backward = self.function.gradients().is_some();
        ensure!(
            has_backward || !settings.is_backward(),
            "pass: fn {name} has no backward pass, as no comparison or logic has"
        );
        let float = dtypes.into_iter().find(|dtype| dtype.is_float());
        if let Some(float) = float {
            ensure!(!self.function.needs_integers(), "fn {name} takes and gives integers or bools, not {float}");
        }
        let mut weights = [1.0; 2];
        if self.function == BinaryFunction::WeightedSum {
            weights = [*self.alpha.get_or_insert(1.0), *self.beta.get_or_insert(1.0)];
            ensure!(weights.iter().all(|weight| weight.is_finite()), "alpha and beta must be finite, not {weights:?}");
            if float.is_none() {
                whole_constants(weights.map(Some), dtypes[2])?;
            }
        } else {
            ensure!(self.alpha.or(self.beta).is_none(), "alpha and beta are only for fn weighted_sum");
        }
        let y = broadcast_shapes(&self.a, &self.b)?.to_vec();
        Ok(Binary { a: self.a.clone(), b: self.b.clone(), y, kind: Kind::Function(self.function, weights) })
    }

    fn sample(random: &mut Random) -> Self {
        let all = BinaryFunction::all();
        let (function, y) = (all[random.usize(..all.len())], samples::shape(random, 0..=4));
        let [a, b] = [(); 2].map(|()| samples::broadcast_from(random, &y));
        let weights = (function == BinaryFunction::WeightedSum).then(|| [(0.75, -1.5), (3.0, -2.0)][random.usize(..2)]);
        let (alpha, beta) = weights.unzip();
        Self { a, b, function, alpha, beta }
    }

    fn ragged(&self) -> Self {
        Self { a: samples::ragged(&self.a), b: samples::ragged(&self.b), ..*self }
    }
}

impl Fields for SelectFields {
    const OP: &'static str = "select";
    const OPERANDS: &'static [Declared] = &[
        Declared::input("condition").fixed_dtype(),
        Declared::input("a"),
        Declared::input("b"),
        Declared::output("y"),
    ];
    const DTYPES: &'static [DType] = DType::EVERY;
    const MIXES_DTYPES: bool = true;
    type Operation = Binary;

    fn validate(&mut self, _: &Settings) -> Result<Binary> {
        let y = broadcast_shapes(&self.condition, &broadcast_shapes(&self.a, &self.b)?)?.to_vec();
        Ok(Binary { a: self.a.clone(), b: self.b.clone(), y, kind: Kind::Select(self.condition.clone()) })
    }

    fn sample(random: &mut Random) -> Self {
        let y = samples::shape(random, 0..=4);
        let [condition, a, b] = [(); 3].map(|()| samples::broadcast_from(random, &y));
        Self { condition, a, b }
    }

    fn ragged(&self) -> Self {
        let [condition, a, b] = [&self.condition, &self.a, &self.b].map(|shape| samples::ragged(shape));
        Self { condition, a, b }
    }
}

impl Binary {
    /// The arithmetic for operands that have the dtypes `of` their names.
    fn number(&self, of: impl Fn(&str) -> DType) -> Number {
        match self.kind {
            Kind::Function(BinaryFunction::Div, _) => Number::Real,
            Kind::Function(function, _) if function.gives_bool() => number_for(["a", "b"].map(of)),
            _ => number_for(["a", "b", "y"].map(of)),
        }
    }

    /// The value at element `at` of `y`, and its slopes in `a` and `b`.
    fn value_and_slopes(&self, problem: &Problem, inputs: &HostTensors, at: usize) -> [f64; 3] {
        let read = |name, shape| inputs.get(name)[broadcast_index(at, &self.y, shape)];
        let (a, b, of) = (read("a", &self.a), read("b", &self.b), |name: &str| operand_dtype(problem, name));
        let (is_real, y) = (self.number(of) == Number::Real, of("y"));
        let rounded: fn(f64) -> f64 = if problem.real() == DType::F64 { |x| x } else { |x| f64::from(x as f32) };
        let [value, of_a, of_b] = match self.kind {
            Kind::Select(ref condition) if read("condition", condition) != 0.0 => [a, 1.0, 0.0],
            Kind::Select(_) => [b, 0.0, 1.0],
            Kind::Function(function, weights) if is_real => function.value_and_slopes(a, b, weights, rounded),
            Kind::Function(function, weights) => {
                let value = function.value_for_integers(a as i64, b as i64, weights.map(|weight| weight as i64));
                return [y.wrap(value) as f64, 0.0, 0.0];
            }
        };
        [if is_real { host::stored(y, value) } else { y.wrap(value as i64) as f64 }, of_a, of_b]
    }

    fn forward(&self, plan: &PlanBuilder<'_>) -> Result<Formula> {
        let (of, y) = (|name: &str| operand_dtype(plan.problem, name), plan.operand("y")?);
        let number = self.number(of);
        let Kind::Function(function, weights) = self.kind else {
            if of("a") != of("y") || of("b") != of("y") {
                return Ok(reading_as(plan, CHOICE, number)?.store_from("y", &y, CHOICE, number));
            }
            let lane = integer_type(of("y"));
            let value = format!("TO({lane}, condition) != ({lane})0 ? a : b");
            return Ok(Formula::reading(plan, &value)?.store("y", &y, &value, false).on_bits());
        };
        let whole_weights = weights.map(|weight| weight as i64);
        let number = holding(number, whole_weights);
        let value = for_number(function.source(number == Number::Real), number);
        let mut formula = reading_as(plan, &value, number)?;
        if function == BinaryFunction::WeightedSum && number != Number::Real {
            formula = with_constants(formula, number, whole_weights);
        }
        Ok(formula.store_from("y", &y, &value, if function.gives_bool() { Number::Int } else { number }))
    }
}

fn operand_dtype(problem: &Problem, name: &str) -> DType {
    problem.operand(name).map_or(problem.dtype(), |operand| operand.spec.dtype())
}

impl Operation for Binary {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        use BinaryFunction::*;
        let (mut a, mut b) =
            (Operand::input("a", settings.dtype, &self.a)?, Operand::input("b", settings.dtype, &self.b)?);
        let (mut result, mut condition, mut scalars) = (settings.dtype, None, Vec::new());
        let is_real = self.number(|name| dtype_of(settings, name)) == Number::Real;
        match self.kind {
            Kind::Select(ref shape) => condition = Some(Operand::input("condition", DType::Bool, shape)?),
            Kind::Function(Div, _) if !result.is_float() => (b, result) = (b.values(Values::Positive), DType::F32),
            Kind::Function(Div | DivTrunc | DivFloor | Fmod | Remainder, _) if is_real => {
                b = b.values(Values::Positive)
            }
            Kind::Function(Pow, _) if is_real => a = a.values(Values::Positive),
            Kind::Function(ShiftLeft | ShiftRight, _) => b = b.values(Values::Below(70)),
            Kind::Function(WeightedSum, [alpha, beta]) if is_real => {
                scalars = vec![("alpha", alpha.into()), ("beta", beta.into())];
            }
            Kind::Function(function, _) if function.gives_bool() => result = DType::Bool,
            Kind::Function(..) => (),
        }
        let y = Operand::output("y", result, &self.y)?.may_be(&["a", "b"]);
        let operands = [a, b, y].into_iter().chain(condition);
        Ok(Signature { operands: operands.map(Operand::any_strides).collect(), scalars })
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        if !plan.problem.settings().is_backward() {
            return run(&self.forward(plan)?, plan, split);
        }
        let gradients = match self.kind {
            Kind::Function(function, _) => function.gradients(),
            Kind::Select(_) => Some(["condition != 0 ? dy : (realv)0.0f", "condition != 0 ? (realv)0.0f : dy"]),
        };
        for (name, gradient) in ["da", "db"].into_iter().zip(gradients.into_iter().flatten()) {
            let Some(view) = plan.optional(name) else { continue };
            let term = reading_as(plan, gradient, Number::Real)?.then(&format!("term.value = {gradient};"));
            let finish = Formula::default().gradient(plan, name, "total.value");
            let split = fitted(split, &term);
            Fold::new(&self.y, view.spec.shape(), Combine::Sum, term, finish).plan(plan, split)?;
        }
        Ok(())
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let at = move |index| self.value_and_slopes(problem, inputs, index);
        if !problem.settings().is_backward() {
            return Reference::default().each("y", move |index| at(index)[0]);
        }
        let dy = inputs.get("dy");
        let gradient = |shape, which: usize| sum_to(&self.y, shape, |index| dy[index] * at(index)[which]);
        Reference::default().all("da", gradient(&self.a, 1)).all("db", gradient(&self.b, 2))
    }
}
