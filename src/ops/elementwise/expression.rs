//! The operation `expression`: a user's own arithmetic on named inputs, optionally reduced.

use serde::{Deserialize, Serialize};

use super::syntax::{Node, is_name};
use crate::dtype::DType;
use crate::engines::fold::Reduction;
use crate::engines::map::{Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples::{self, broadcast_index, members};
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature,
};
use crate::shape::broadcast_shapes;

/// The operands and scalars, in the order in which the user names them.
pub const EXPRESSION_INPUTS: &[&str] = &["x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"];
pub const EXPRESSION_SCALARS: &[&str] = &["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpressionInput {
    pub name: String,
    pub shape: Vec<usize>,
    /// The problem's, unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dtype: Option<DType>,
}

/// Each scalar is 1 unless a run gives it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpressionFields {
    pub text: String,
    pub inputs: Vec<ExpressionInput>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scalars: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reduce: Option<Reduction>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub axes: Vec<i64>,
}

pub struct Expression {
    fields: ExpressionFields,
    root: Node,
    /// The shape to which the inputs broadcast.
    shape: Vec<usize>,
    y: Vec<usize>,
}

impl Fields for ExpressionFields {
    const OP: &'static str = "expression";
    const OPERANDS: &'static [Declared] = &[Declared::output("y"), Declared::input("x").numbered()];
    const SCALARS: &'static [(&'static str, Domain)] = &[
        ("s0", Domain::Real),
        ("s1", Domain::Real),
        ("s2", Domain::Real),
        ("s3", Domain::Real),
        ("s4", Domain::Real),
        ("s5", Domain::Real),
        ("s6", Domain::Real),
        ("s7", Domain::Real),
    ];
    const MIXES_DTYPES: bool = true;
    const HAS_BACKWARD: bool = false;
    type Operation = Expression;

    fn validate(&mut self, settings: &Settings) -> Result<Expression> {
        let (inputs, scalars, most) = (self.inputs.len(), self.scalars.len(), EXPRESSION_INPUTS.len());
        ensure!((1..=most).contains(&inputs), "inputs: an expression takes from 1 to {most}, not {inputs}");
        ensure!(scalars <= EXPRESSION_SCALARS.len(), "scalars: an expression takes up to {most}, not {scalars}");
        let mut shape = Vec::new();
        for (ExpressionInput { name, shape: own, dtype }, &operand) in self.inputs.iter_mut().zip(EXPRESSION_INPUTS) {
            *dtype = settings.dtypes.get(operand).copied().or(*dtype);
            dtype.take_if(|dtype| *dtype == settings.dtype);
            let is_wide = matches!(dtype, Some(DType::F64 | DType::ComplexF32 | DType::ComplexF64));
            ensure!(!is_wide, "input {name} cannot be f64 or complex: an expression computes in f32");
            shape = broadcast_shapes(&shape, own)?.to_vec();
        }
        let names: Vec<_> =
            self.inputs.iter().map(|input| &input.name).chain(&self.scalars).map(String::as_str).collect();
        for (index, name) in names.iter().enumerate() {
            ensure!(is_name(name), "`{name}` is not a name: use letters, digits and underscores");
            ensure!(!names[..index].contains(name), "the name `{name}` is given twice");
        }
        let root = Node::parse(&self.text, &names)?;
        ensure!(self.reduce.is_some() || self.axes.is_empty(), "axes needs reduce");
        let y = self.reduce.map_or(Ok(shape.clone()), |reduction| reduction.resolve(&shape, &mut self.axes))?;
        Ok(Expression { fields: self.clone(), root, shape, y })
    }

    fn sample(random: &mut Random) -> Self {
        let texts = ["mask && u > 0 ? gain * u : exp(v) - 1", "tanh(u * v) / (2 + !mask) + fmax(u, 0.5f)"];
        let shape = samples::shape(random, 1..=4);
        let input = |name: &str, shape, dtype| ExpressionInput { name: name.into(), shape, dtype };
        let inputs = vec![
            input("u", shape.clone(), None),
            input("v", samples::broadcast_from(random, &shape), Some(DType::F32)),
            input("mask", samples::broadcast_from(random, &shape), Some(DType::Bool)),
        ];
        // No argmax is sampled: among computed values that nearly tie, rounding would choose it.
        let reduction =
            Some(Reduction::sample(random, shape.len())).filter(|r| r.0 != Reduction::Argmax && random.bool());
        let (reduce, axes) = reduction.map_or((None, Vec::new()), |(reduce, axes)| (Some(reduce), axes));
        Self { text: texts[random.usize(..texts.len())].into(), inputs, scalars: vec!["gain".into()], reduce, axes }
    }

    fn ragged(&self) -> Self {
        let mut ragged = self.clone();
        ragged.inputs.iter_mut().for_each(|input| input.shape = samples::ragged(&input.shape));
        ragged
    }
}

impl Operation for Expression {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let mut operands = Vec::new();
        for (name, input) in EXPRESSION_INPUTS.iter().zip(&self.fields.inputs) {
            operands.push(Operand::input(name, input.dtype.unwrap_or(settings.dtype), &input.shape)?.any_strides());
        }
        let y = match self.fields.reduce {
            Some(reduction) => Operand::output("y", reduction.result_dtype(settings.dtype), &self.y)?,
            None => Operand::output("y", settings.dtype, &self.y)?.may_be(EXPRESSION_INPUTS),
        };
        operands.push(y.any_strides());
        let scalars = EXPRESSION_SCALARS[..self.fields.scalars.len()].iter().map(|&name| (name, 1.0.into()));
        Ok(Signature { operands, scalars: scalars.collect() })
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, y) = (split.begin(plan)?, plan.operand("y")?);
        let read = |(name, input): (&&str, &ExpressionInput)| match input.dtype {
            Some(DType::Bool) => format!("TRUTH(real, TO(int, {name}) != 0)"),
            _ => format!("TO(real, {name})"),
        };
        let inputs = EXPRESSION_INPUTS.iter().zip(&self.fields.inputs).map(read);
        let variables: Vec<_> =
            inputs.chain(EXPRESSION_SCALARS.iter().map(|name| format!("(realv)({name})"))).collect();
        let value = self.root.source(&variables);
        let formula = Formula::reading(plan, &value)?.then(&format!("const realv element = {value};"));
        match self.fields.reduce {
            Some(reduction) => reduction.fold(formula, &self.shape, &y)?.plan(plan, split),
            None => formula.store("y", &y, "element", false).map(plan, split),
        }
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let element = move |at: usize| {
            let given = EXPRESSION_INPUTS.iter().zip(&self.fields.inputs);
            let values = given.map(|(name, input)| inputs.get(name)[broadcast_index(at, &self.shape, &input.shape)]);
            self.root.value(&values.chain(self.fields.scalars.iter().map(|_| 1.0)).collect::<Vec<_>>())
        };
        let Some(reduction) = self.fields.reduce else { return Reference::default().each("y", element) };
        let reduce = |indices: Vec<usize>| reduction.of(&indices.into_iter().map(element).collect::<Vec<_>>());
        Reference::default().all("y", members(&self.shape, &self.y).into_iter().map(reduce).collect())
    }
}
