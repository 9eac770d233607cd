//! The operations `binary` and `select`.

use serde::{Deserialize, Serialize};

use crate::dtype::DType;
use crate::engines::fold::{Combine, Fold};
use crate::engines::map::{Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples::{self, broadcast_index, sum_to};
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature, Values,
};
use crate::shape::broadcast_shapes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BinaryFunction {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    /// `alpha * a + beta * b`.
    WeightedSum,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

impl BinaryFunction {
    pub fn is_comparison(self) -> bool {
        use BinaryFunction::*;
        match self {
            Add | Sub | Mul | Div | Max | Min | WeightedSum => false,
            Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual => true,
        }
    }

    /// The value and the gradients of `a` and `b`, in OpenCL C.
    fn source(self) -> [&'static str; 3] {
        const IF_A_LARGER: &str = "a == b ? 0.5f * dy : a < b ? (realv)0.0f : dy";
        const IF_B_LARGER: &str = "a == b ? 0.5f * dy : a > b ? (realv)0.0f : dy";
        match self {
            Self::Add => ["a + b", "dy", "dy"],
            Self::Sub => ["a - b", "dy", "-dy"],
            Self::Mul => ["a * b", "dy * b", "dy * a"],
            Self::Div => ["a / b", "dy / b", "-dy * (a / b) / b"],
            Self::Max => ["max_keeping_nan(a, b)", IF_A_LARGER, IF_B_LARGER],
            Self::Min => ["min_keeping_nan(a, b)", IF_B_LARGER, IF_A_LARGER],
            Self::WeightedSum => ["alpha * a + beta * b", "alpha * dy", "beta * dy"],
            Self::Equal => ["TRUTH(uchar, a == b)", "", ""],
            Self::NotEqual => ["TRUTH(uchar, a != b)", "", ""],
            Self::Less => ["TRUTH(uchar, a < b)", "", ""],
            Self::LessEqual => ["TRUTH(uchar, a <= b)", "", ""],
            Self::Greater => ["TRUTH(uchar, a > b)", "", ""],
            Self::GreaterEqual => ["TRUTH(uchar, a >= b)", "", ""],
        }
    }
}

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
    const MIXES_DTYPES: bool = true;
    type Operation = Binary;

    fn validate(&mut self, settings: &Settings) -> Result<Binary> {
        ensure!(!self.function.is_comparison() || !settings.is_backward(), "pass: a comparison has no backward pass");
        let mut weights = [1.0; 2];
        if self.function == BinaryFunction::WeightedSum {
            weights = [*self.alpha.get_or_insert(1.0), *self.beta.get_or_insert(1.0)];
            ensure!(weights.iter().all(|weight| weight.is_finite()), "alpha and beta must be finite, not {weights:?}");
        } else {
            ensure!(self.alpha.or(self.beta).is_none(), "alpha and beta are only for fn weighted_sum");
        }
        let y = broadcast_shapes(&self.a, &self.b)?.to_vec();
        Ok(Binary { a: self.a.clone(), b: self.b.clone(), y, kind: Kind::Function(self.function, weights) })
    }

    fn sample(random: &mut Random) -> Self {
        use BinaryFunction::*;
        let all = [Add, Sub, Mul, Div, Max, Min, WeightedSum, Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual];
        let (function, y) = (all[random.usize(..all.len())], samples::shape(random, 0..=4));
        let [a, b] = [(); 2].map(|()| samples::broadcast_from(random, &y));
        let weighted = function == WeightedSum;
        Self { a, b, function, alpha: weighted.then_some(0.75), beta: weighted.then_some(-1.5) }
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
    /// The value at element `at` of `y`, and its slopes in `a` and `b`.
    fn value_and_slopes(&self, inputs: &HostTensors, at: usize) -> [f64; 3] {
        use BinaryFunction::*;
        let read = |name, shape| inputs.get(name)[broadcast_index(at, &self.y, shape)];
        let (a, b) = (read("a", &self.a), read("b", &self.b));
        let choose = |take_a: bool| if take_a { [a, 1.0, 0.0] } else { [b, 0.0, 1.0] };
        let truth = |holds: bool| [f64::from(holds), 0.0, 0.0];
        match &self.kind {
            Kind::Select(condition) => choose(read("condition", condition) != 0.0),
            Kind::Function(function, [alpha, beta]) => match function {
                Add => [a + b, 1.0, 1.0],
                Sub => [a - b, 1.0, -1.0],
                Mul => [a * b, b, a],
                Div => [a / b, 1.0 / b, -a / (b * b)],
                Max | Min if a == b => [a, 0.5, 0.5],
                Max => choose(a > b || a.is_nan()),
                Min => choose(a < b || a.is_nan()),
                WeightedSum => [alpha * a + beta * b, *alpha, *beta],
                Equal => truth(a == b),
                NotEqual => truth(a != b),
                Less => truth(a < b),
                LessEqual => truth(a <= b),
                Greater => truth(a > b),
                GreaterEqual => truth(a >= b),
            },
        }
    }
}

impl Operation for Binary {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let mut b = Operand::input("b", settings.dtype, &self.b)?;
        let (mut result, mut condition, mut scalars) = (settings.dtype, None, Vec::new());
        match self.kind {
            Kind::Select(ref shape) => condition = Some(Operand::input("condition", DType::Bool, shape)?),
            Kind::Function(BinaryFunction::Div, _) => b = b.values(Values::Positive),
            Kind::Function(BinaryFunction::WeightedSum, [alpha, beta]) => {
                scalars = vec![("alpha", alpha.into()), ("beta", beta.into())];
            }
            Kind::Function(function, _) if function.is_comparison() => result = DType::Bool,
            Kind::Function(..) => (),
        }
        let y = Operand::output("y", result, &self.y)?.may_be(&["a", "b"]);
        let operands = [Operand::input("a", settings.dtype, &self.a)?, b, y].into_iter().chain(condition);
        Ok(Signature { operands: operands.map(Operand::any_strides).collect(), scalars })
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        let [value, of_a, of_b] = match self.kind {
            Kind::Function(function, _) => function.source(),
            Kind::Select(_) => [
                "TO(int, condition) != 0 ? a : b",
                "TO(int, condition) != 0 ? dy : (realv)0.0f",
                "TO(int, condition) != 0 ? (realv)0.0f : dy",
            ],
        };
        if !plan.problem.settings().is_backward() {
            return Formula::reading(plan, value)?.store("y", &plan.operand("y")?, value, false).map(plan, split);
        }
        for (name, gradient) in [("da", of_a), ("db", of_b)] {
            let Some(view) = plan.optional(name) else { continue };
            let term = Formula::reading(plan, gradient)?.then(&format!("term.value = {gradient};"));
            let finish = Formula::default().gradient(plan, name, "total.value");
            Fold::new(&self.y, view.spec.shape(), Combine::Sum, term, finish).plan(plan, split)?;
        }
        Ok(())
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        if !problem.settings().is_backward() {
            return Reference::default().each("y", |at| self.value_and_slopes(inputs, at)[0]);
        }
        let dy = inputs.get("dy");
        let gradient =
            |shape, which: usize| sum_to(&self.y, shape, |at| dy[at] * self.value_and_slopes(inputs, at)[which]);
        Reference::default().all("da", gradient(&self.a, 1)).all("db", gradient(&self.b, 2))
    }
}
