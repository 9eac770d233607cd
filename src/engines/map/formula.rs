//! A few lines of OpenCL C over named tensors and scalars.

use super::number::{Number, integer_type, storage_type};
use crate::dtype::DType;
use crate::engines::fused_activation::FusedActivation;
use crate::error::Result;
use crate::plan::{Arg, Buffer, PlanBuilder, Scalar, View};
use crate::shape::TensorSpec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Input,
    /// An input whose value is its own offset.
    Position,
    Output,
    /// An output that is written once for each reduction.
    Result,
}

/// A tensor of a formula.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub view: View,
    pub usage: Use,
    /// The storage type in the kernel.
    pub storage: &'static str,
}

/// Statements that assign each output from the inputs, which broadcast against each other.
///
/// In them a float tensor is a `realv`, an integer tensor is a vector of its own type, a bool is a `uchar` vector of 0
/// or 1, and a scalar is a scalar. [`Formula::input_as`] and [`Formula::store_from`] convert to and from a [`Number`].
///
/// `cl_kernels/map/operands.cl` and `cl_kernels/activation.cl` have helpers that they may use. Anything longer than a
/// line belongs in a function of its own `.cl` file: see [`Formula::using`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Formula {
    pub(in crate::engines) variables: Vec<Variable>,
    pub(in crate::engines) scalars: Vec<(String, Arg)>,
    pub(in crate::engines) sources: Vec<&'static str>,
    pub(in crate::engines) setup: String,
    pub(in crate::engines) body: String,
    pub(in crate::engines) activation: FusedActivation,
}

impl Formula {
    pub fn new(body: impl Into<String>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    /// No statements yet; the problem's scalars, and each of its operands that `source` names, as inputs.
    pub fn reading(plan: &PlanBuilder<'_>, source: &str) -> Result<Self> {
        let mut formula = Self::default();
        for word in source.split(|character: char| !character.is_ascii_alphanumeric() && character != '_') {
            if let Some(view) = plan.optional(word) {
                formula = formula.with_operands_of(&Self::default().input(word, &view));
            }
        }
        formula.scalars_of(plan)
    }

    /// Adds each of the problem's run-time scalars, under its own name.
    pub fn scalars_of(mut self, plan: &PlanBuilder<'_>) -> Result<Self> {
        for &(name, default) in &plan.problem.signature().scalars {
            self = match default {
                Scalar::Real(_) => self.scalar(name, plan.scalar(name)?),
                Scalar::Bits(_) => self.bits(name, plan.scalar(name)?),
            };
        }
        Ok(self)
    }

    /// Stores `value` in the problem's gradient `name` if that is wanted, accumulating if the problem says so.
    pub fn gradient(self, plan: &PlanBuilder<'_>, name: &str, value: &str) -> Self {
        match plan.optional(name) {
            Some(view) => self.store(name, &view, value, plan.problem.settings().accumulate),
            None => self,
        }
    }

    /// Adds statements after those so far.
    pub fn then(mut self, statements: &str) -> Self {
        self.body = format!("{} {statements}", self.body);
        self
    }

    /// Whether the statements so far contain `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.body.contains(text)
    }

    /// Lets the statements call the functions of `source`. In a reduction's term and finish, those may use `State`.
    pub fn using(mut self, source: &'static str) -> Self {
        if !self.sources.contains(&source) {
            self.sources.push(source);
        }
        self
    }

    /// Declares the `realv`s `results`, and adds a call of `function` with `arguments` and then a pointer to each.
    pub fn call(self, function: &str, arguments: &[&str], results: &[&str]) -> Self {
        let (arguments, names, pointers) = (arguments.join(", "), results.join(", "), results.join(", &"));
        self.then(&format!("realv {names}; {function}({arguments}, &{pointers});"))
    }

    /// Adds statements on the scalars alone, which each work-item runs once.
    pub fn setup(mut self, statements: &str) -> Self {
        if !self.setup.contains(statements) {
            self.setup += statements;
        }
        self
    }

    /// Chooses what `activate` and `activation_slope` are.
    pub fn activation(self, activation: FusedActivation) -> Self {
        Self { activation, ..self }
    }

    pub fn input(self, name: &str, view: &View) -> Self {
        self.variable(name, view, Use::Input)
    }

    /// An input that the statements after this see as a vector of `number`, which must hold its dtype or be real.
    pub fn input_as(self, name: &str, view: &View, number: Number) -> Self {
        let lane = number.name();
        self.input(&format!("{name}_stored"), view).then(&format!("const {lane}v {name} = TO({lane}, {name}_stored);"))
    }

    /// An input that is `otherwise` everywhere if there is no such tensor.
    pub fn input_or(self, name: &str, view: Option<&View>, otherwise: f64) -> Self {
        match view {
            Some(view) => self.input(name, view),
            None => self.constant(name, otherwise),
        }
    }

    /// An `intv` input that holds each element's row-major index in `shape`, which must fit an i32.
    pub fn position(self, name: &str, shape: &[usize]) -> Result<Self> {
        let view = View { buffer: Buffer::NONE, spec: TensorSpec::new(DType::I32, shape)? };
        Ok(self.variable(name, &view, Use::Position))
    }

    pub fn output(self, name: &str, view: &View) -> Self {
        self.variable(name, view, Use::Output)
    }

    /// An output that also has its old value in `<name>_before`.
    pub fn updated(self, name: &str, view: &View) -> Self {
        self.input(&format!("{name}_before"), view).output(name, view)
    }

    /// Writes `value` to `view`, or adds it there if `accumulate`.
    pub fn store(self, name: &str, view: &View, value: &str, accumulate: bool) -> Self {
        match accumulate {
            true => self.updated(name, view).then(&format!("{name} = {name}_before + ({value});")),
            false => self.output(name, view).then(&format!("{name} = {value};")),
        }
    }

    /// Writes `value`, a vector of `number`, to `view` of any dtype, as [`Number::narrowed`] converts it.
    pub fn store_from(self, name: &str, view: &View, value: &str, number: Number) -> Self {
        self.store(name, view, &number.narrowed(value, view.spec.dtype()), false)
    }

    /// A real scalar.
    pub fn scalar(mut self, name: &str, arg: Arg) -> Self {
        let is_double = matches!(&arg, Arg::Scalar { wide: true, .. }) || matches!(&arg, Arg::Bytes(b) if b.len() == 8);
        self.scalars.push((format!("{name}, {}", if is_double { "double" } else { "float" }), arg));
        self
    }

    /// A `ulong` scalar.
    pub fn bits(mut self, name: &str, arg: Arg) -> Self {
        self.scalars.push((format!("{name}, ulong"), arg));
        self
    }

    /// A `long` that is known when planning.
    pub fn whole(mut self, name: &str, value: i64) -> Self {
        self.scalars.push((format!("{name}, long"), Arg::constant(value.into(), false)));
        self
    }

    /// A real that is known when planning, with all the precision of `dtype`'s arithmetic.
    pub fn constant_for(self, dtype: DType, name: &str, value: f64) -> Self {
        self.scalar(name, Arg::constant(Scalar::Real(value), dtype == DType::F64))
    }

    /// A `float` that is known when planning. It is an argument, so a new value costs no compile.
    pub fn constant(self, name: &str, value: f64) -> Self {
        self.scalar(name, Arg::constant(Scalar::Real(value), false))
    }

    /// Treats every tensor as integers of its own size, so that its bits pass unchanged.
    pub fn on_bits(mut self) -> Self {
        for variable in &mut self.variables {
            variable.storage = integer_type(variable.view.spec.dtype());
        }
        self
    }

    /// Takes on the tensors, scalars, sources and setup of `other`. A name in both means the same thing in both.
    pub(in crate::engines) fn with_operands_of(mut self, other: &Formula) -> Self {
        for variable in &other.variables {
            if self.variables.iter().all(|ours| ours.name != variable.name) {
                self.variables.push(variable.clone());
            }
        }
        for scalar in &other.scalars {
            if self.scalars.iter().all(|ours| ours.0 != scalar.0) {
                self.scalars.push(scalar.clone());
            }
        }
        let activation = if other.activation == FusedActivation::NONE { self.activation } else { other.activation };
        other.sources.iter().copied().fold(self, Self::using).setup(&other.setup).activation(activation)
    }

    /// The type of `real`.
    pub(in crate::engines) fn real(&self) -> DType {
        let is_double = self.variables.iter().any(|variable| variable.storage == "f64");
        if is_double || self.scalars.iter().any(|(name, _)| name.ends_with(", double")) {
            DType::F64
        } else {
            DType::F32
        }
    }

    fn variable(mut self, name: &str, view: &View, usage: Use) -> Self {
        let storage = storage_type(view.spec.dtype());
        self.variables.push(Variable { name: name.into(), view: view.clone(), usage, storage });
        self
    }
}
