//! The operation `expression`: a user's own arithmetic on named inputs, optionally reduced.

use serde::{Deserialize, Serialize};

use super::arithmetic::{dtype_of, fitted, run, with_functions};
use super::program::{Given, Kind, Program};
use super::syntax::{self, Name, is_name};
use crate::dtype::DType;
use crate::engines::fold::{Choices, Reduction};
use crate::engines::map::{Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples::{self, broadcast_index, members};
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Scalar,
    Settings, Signature,
};
use crate::shape::{broadcast_shapes, unravel};

/// The operands and scalars, in the order in which the user names them.
pub const EXPRESSION_INPUTS: &[&str] = &["x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"];
pub const EXPRESSION_SCALARS: &[&str] = &["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"];
pub const EXPRESSION_INTEGERS: &[&str] = &["n0", "n1", "n2", "n3", "n4", "n5", "n6", "n7"];
pub const EXPRESSION_RESULTS: &[&str] = &["y", "y1", "y2", "y3"];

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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpressionFields {
    pub text: String,
    pub inputs: Vec<ExpressionInput>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scalars: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub integers: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub typed: bool,
    /// Broadcasts with the inputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shape: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reduce: Option<Reduction>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub axes: Vec<i64>,
}

pub struct Expression {
    fields: ExpressionFields,
    program: Program,
    /// The step of each result.
    results: Vec<usize>,
    /// The shape to which the inputs broadcast.
    shape: Vec<usize>,
    y: Vec<usize>,
}

impl ExpressionFields {
    /// The shape to which everything broadcasts.
    pub fn full_shape(&self) -> Result<Vec<usize>> {
        self.inputs.iter().try_fold(self.shape.clone(), |all, input| Ok(broadcast_shapes(&all, &input.shape)?.to_vec()))
    }

    /// The dtype that suits each result, where `float` is the one for reals and for inputs that have none.
    pub fn result_dtypes(&self, float: DType) -> Result<Vec<DType>> {
        let (program, results) = self.parsed(float, float.accumulator())?;
        let reduced = |dtype| match self.reduce {
            Some(reduction) if reduction.is_exact() => reduction.result_dtype(dtype),
            Some(_) => float,
            None => dtype,
        };
        Ok(results.iter().map(|&step| reduced(program.dtype(step, float))).collect())
    }

    /// The program, and the step of each result. `usual` is the dtype of the inputs that have none.
    fn parsed(&self, usual: DType, real: DType) -> Result<(Program, Vec<usize>)> {
        let counts =
            [("inputs", self.inputs.len()), ("scalars", self.scalars.len()), ("integers", self.integers.len())];
        for (field, count) in counts {
            let most = EXPRESSION_INPUTS.len();
            ensure!(count <= most, "{field}: an expression takes up to {most}, not {count}");
        }
        let mut names: Vec<Name<'_>> = Vec::new();
        for (n, ExpressionInput { name, dtype, .. }) in self.inputs.iter().enumerate() {
            let dtype = dtype.unwrap_or(usual);
            ensure!(DType::EVERY.contains(&dtype), "input {name} cannot be complex: view it as pairs of reals");
            names.push((name, Given::Input(n), Kind::of(dtype)));
        }
        names.extend(self.scalars.iter().enumerate().map(|(n, name)| (name.as_str(), Given::Scalar(n), Kind::Real)));
        names.extend(self.integers.iter().enumerate().map(|(n, name)| (name.as_str(), Given::Integer(n), Kind::Long)));
        for (index, (name, ..)) in names.iter().enumerate() {
            ensure!(is_name(name), "`{name}` is not a name: use letters, digits and underscores");
            ensure!(names[..index].iter().all(|known| known.0 != *name), "the name `{name}` is given twice");
        }
        let mut program = Program::new(self.typed, real);
        let results = syntax::parse(&self.text, &names, self.full_shape()?.len(), &mut program)?;
        let most = if self.reduce.is_some() { 1 } else { EXPRESSION_RESULTS.len() };
        ensure!(results.len() <= most, "this expression may have {most} results at most, not {}", results.len());
        Ok((program, results))
    }
}

/// The dtype of a reduction's result, if it is the same whatever is reduced.
fn own_dtype(reduction: Reduction) -> Option<DType> {
    (reduction.is_index() || reduction.is_logical()).then(|| reduction.result_dtype(DType::F32))
}

const fn scalar_domains() -> [(&'static str, Domain); 16] {
    let (mut all, mut n) = ([("", Domain::Real); 16], 0);
    while n < 8 {
        (all[n], all[8 + n]) = ((EXPRESSION_SCALARS[n], Domain::Real), (EXPRESSION_INTEGERS[n], Domain::Bits));
        n += 1;
    }
    all
}

impl Fields for ExpressionFields {
    const OP: &'static str = "expression";
    const OPERANDS: &'static [Declared] = &[
        Declared::output("y"),
        Declared::input("x").numbered(),
        Declared::output("y1").optional(),
        Declared::output("y2").optional(),
        Declared::output("y3").optional(),
    ];
    const SCALARS: &'static [(&'static str, Domain)] = &scalar_domains();
    const DTYPES: &'static [DType] = DType::EVERY;
    const MIXES_DTYPES: bool = true;
    const HAS_BACKWARD: bool = false;
    type Operation = Expression;

    fn validate(&mut self, settings: &Settings) -> Result<Expression> {
        for (ExpressionInput { dtype, .. }, &operand) in self.inputs.iter_mut().zip(EXPRESSION_INPUTS) {
            *dtype = settings.dtypes.get(operand).copied().or(*dtype);
            dtype.take_if(|dtype| *dtype == settings.dtype);
        }
        let inputs = self.inputs.iter().map(|input| input.dtype.unwrap_or(settings.dtype));
        let has_f64 =
            inputs.chain(EXPRESSION_RESULTS.iter().map(|name| dtype_of(settings, name))).any(|d| d == DType::F64);
        let (mut program, mut results) = self.parsed(settings.dtype, if has_f64 { DType::F64 } else { DType::F32 })?;
        let shape = self.full_shape()?;
        for axis in (0..shape.len()).filter(|&axis| program.reads(Given::Index(axis))) {
            ensure!(shape[axis] < 1 << 31, "too large: index({axis}) over {} elements", shape[axis]);
        }
        ensure!(self.reduce.is_some() || self.axes.is_empty(), "axes needs reduce");
        let Some(reduction) = self.reduce else {
            for name in EXPRESSION_RESULTS[..results.len()].iter().filter(|_| !self.typed) {
                let dtype = dtype_of(settings, name);
                ensure!(dtype.is_float(), "{name} can be {dtype} only in a typed expression; in others all is real");
            }
            return Ok(Expression { fields: self.clone(), program, results, y: shape.clone(), shape });
        };
        if !self.typed || !reduction.is_exact() {
            results[0] = program.convert(results[0], Kind::Real);
        }
        let (dtype, is_real) = (dtype_of(settings, "y"), program.kind(results[0]) == Kind::Real);
        if let Some(own) = own_dtype(reduction) {
            ensure!(dtype == own || !settings.dtypes.contains_key("y"), "y must be {own}, not {dtype}");
        } else {
            ensure!(dtype.is_float() || !is_real, "y must be a float, not {dtype}: this reduces reals");
        }
        let y = reduction.resolve(&shape, &mut self.axes)?;
        Ok(Expression { fields: self.clone(), program, results, shape, y })
    }

    fn sample(random: &mut Random) -> Self {
        let shape = samples::shape(random, 1..=4);
        let [narrow, narrower] = [(); 2].map(|()| samples::broadcast_from(random, &shape));
        let input = |name: &str, shape, dtype| ExpressionInput { name: name.into(), shape, dtype };
        let mask = input("mask", narrower, Some(DType::Bool));
        if random.u8(..3) == 0 {
            let text = "t = mask ? u * u : index(-1) - n; t % v; t << 3 ^ v; i8(t * 9) + 0.5; div_floor(t, v) > 1";
            let inputs = vec![input("u", shape, Some(DType::I32)), input("v", narrow, Some(DType::I8)), mask];
            return Self { text: text.into(), inputs, integers: vec!["n".into()], typed: true, ..Default::default() };
        }
        let texts = ["mask && u > 0 ? gain * u : exp(v) - 1", "tanh(u * v) / (2 + !mask) + fmax(u, 0.5f)"];
        // No index is sampled: among computed values that nearly tie, rounding would choose it.
        let reduction = Some(Reduction::sample(random, shape.len())).filter(|r| !r.0.is_index() && random.bool());
        let (reduce, axes) = reduction.map_or((None, Vec::new()), |(reduce, axes)| (Some(reduce), axes));
        let inputs = vec![input("u", shape, None), input("v", narrow, Some(DType::F32)), mask];
        let text = texts[random.usize(..texts.len())].into();
        Self { text, inputs, scalars: vec!["gain".into()], reduce, axes, ..Default::default() }
    }

    fn ragged(&self) -> Self {
        let mut ragged = Self { shape: samples::ragged(&self.shape), ..self.clone() };
        ragged.inputs.iter_mut().for_each(|input| input.shape = samples::ragged(&input.shape));
        ragged
    }
}

impl Expression {
    /// The statements that declare every step's value, and what they read.
    fn formula(&self, plan: &PlanBuilder<'_>) -> Result<Formula> {
        let source = self.program.source(|given| match given {
            Given::Input(n) => EXPRESSION_INPUTS[n].into(),
            Given::Scalar(n) => EXPRESSION_SCALARS[n].into(),
            Given::Integer(n) => EXPRESSION_INTEGERS[n].into(),
            Given::Index(axis) => format!("index{axis}"),
        });
        let mut formula = with_functions(self.program.numbers()).scalars_of(plan)?.then(&source);
        for (_, name) in EXPRESSION_INPUTS.iter().enumerate().filter(|input| self.program.reads(Given::Input(input.0)))
        {
            formula = formula.input(name, &plan.operand(name)?);
        }
        for axis in (0..self.shape.len()).filter(|&axis| self.program.reads(Given::Index(axis))) {
            let along = [&self.shape[axis..=axis], &vec![1; self.shape.len() - axis - 1]].concat();
            formula = formula.position(&format!("index{axis}"), &along)?;
        }
        Ok(formula)
    }
}

impl Operation for Expression {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let mut operands = Vec::new();
        for (name, input) in EXPRESSION_INPUTS.iter().zip(&self.fields.inputs) {
            operands.push(Operand::input(name, input.dtype.unwrap_or(settings.dtype), &input.shape)?);
        }
        for name in &EXPRESSION_RESULTS[..self.results.len()] {
            operands.push(match self.fields.reduce {
                Some(reduction) => Operand::output(name, own_dtype(reduction).unwrap_or(settings.dtype), &self.y)?,
                None => Operand::output(name, settings.dtype, &self.y)?.may_be(EXPRESSION_INPUTS),
            });
        }
        let reals = EXPRESSION_SCALARS[..self.fields.scalars.len()].iter().map(|&name| (name, Scalar::Real(1.0)));
        let integers = EXPRESSION_INTEGERS[..self.fields.integers.len()].iter().map(|&name| (name, Scalar::Bits(1)));
        let scalars = reals.chain(integers).collect();
        Ok(Signature { scalars, ..Signature::new(operands.into_iter().map(Operand::any_strides)) })
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, mut formula) = (split.begin(plan)?, self.formula(plan)?);
        if let Some(reduction) = self.fields.reduce {
            let (number, value) = (self.program.kind(self.results[0]).number(), Program::variable(self.results[0]));
            let formula = formula.then(&format!("const {}v element = {value};", number.name()));
            let (choices, split) = (Choices { number, ..Choices::default() }, fitted(split, &formula));
            return reduction.fold_with(formula, &self.shape, &plan.operand("y")?, choices)?.plan(plan, split);
        }
        for (name, &step) in EXPRESSION_RESULTS.iter().zip(&self.results) {
            let number = self.program.kind(step).number();
            formula = formula.store_from(name, &plan.operand(name)?, &Program::variable(step), number);
        }
        run(&formula, plan, split)
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let values = move |at: usize| {
            self.program.values(|given| match given {
                Given::Input(n) => {
                    inputs.get(EXPRESSION_INPUTS[n])[broadcast_index(at, &self.shape, &self.fields.inputs[n].shape)]
                }
                Given::Scalar(_) | Given::Integer(_) => 1.0,
                Given::Index(axis) => unravel(at, &self.shape)[axis] as f64,
            })
        };
        if let Some(reduction) = self.fields.reduce {
            let element = |at| values(at)[self.results[0]].real();
            let reduce = |indices: Vec<usize>| reduction.of(&indices.into_iter().map(element).collect::<Vec<_>>());
            return Reference::default().all("y", members(&self.shape, &self.y).into_iter().map(reduce).collect());
        }
        let results = problem.signature().operands.iter().filter(|operand| operand.is_written()).zip(&self.results);
        results.fold(Reference::default(), |reference, (Operand { name, spec, .. }, &step)| {
            reference.each(name, move |at| values(at)[step].stored(spec.dtype()).real())
        })
    }
}
