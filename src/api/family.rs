//! What every family of operations shares: from options and operands to a plan and a run.

use std::any::TypeId;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::specs::{self, Describe, Given, Specs};
use super::{Plan, complex};
use crate::error::{Result, invalid};
use crate::plan::{Interface, Operand, Pass, Problem, Settings};
use crate::runtime::{Bindings, Device, Executable, Tensor};
use crate::shape::TensorSpec;

/// Whatever makes a problem from operands: a typed operation's options, or a problem by name.
pub trait Options {
    fn problem_for(&self, given: Given<'_>, in_place: bool) -> Result<Problem>;

    /// Writes all that `problem_for` depends on, besides its arguments.
    fn write_key(&self, key: &mut Key);

    /// An operand as the caller sees it.
    fn shown(&self, operand: &Operand) -> TensorSpec {
        operand.spec.clone()
    }

    fn in_place(&self, _: &Bindings<'_>) -> bool {
        false
    }
}

impl<D: Describe + Hash> Options for D {
    fn problem_for(&self, given: Given<'_>, in_place: bool) -> Result<Problem> {
        specs::problem(self, given, in_place)
    }

    fn write_key(&self, key: &mut Key) {
        (TypeId::of::<D>(), self).hash(key);
    }

    fn shown(&self, Operand { name, spec, .. }: &Operand) -> TensorSpec {
        if self.is_complex(name) == Some(true) { complex::shown(spec) } else { spec.clone() }
    }

    fn in_place(&self, bindings: &Bindings<'_>) -> bool {
        self.runs_in_place(bindings)
    }
}

/// The options of an operation, such as `Gemm` or `Conv`. It cannot be implemented outside this crate.
pub trait Family: Options + Hash + 'static {
    /// The tensors and scalars of one run.
    type Args<'a>: Into<Bindings<'a>>;
}

/// An operation that has a backward pass. It cannot be implemented outside this crate.
pub trait Differentiable: Family + Describe {
    /// The tensors of one run of the backward pass.
    type BackwardArgs<'a>: Into<Bindings<'a>>;
}

/// The backward pass of `F`, made by its `backward`. It computes just the gradients that its arguments have room for.
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Backward<F> {
    pub(super) forward: F,
    pub(super) accumulate: bool,
}

impl<F: Differentiable> Backward<F> {
    /// Adds into the gradients instead of overwriting them.
    pub fn accumulate(self, accumulate: bool) -> Self {
        Self { accumulate, ..self }
    }

    /// Runs once, with a cached plan. It does not wait.
    pub fn run(&self, args: F::BackwardArgs<'_>) -> Result<()> {
        run(self, &args.into())
    }

    /// Makes a plan for these tensors' shapes, strides and alignment.
    pub fn plan_for(&self, args: F::BackwardArgs<'_>) -> Result<Plan<Self>> {
        plan_for(self, &args.into())
    }
}

impl<F: Differentiable> Describe for Backward<F> {
    fn interface(&self) -> &'static Interface {
        self.forward.interface()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        self.forward.problem(specs, backward_settings(specs, self.accumulate, settings))
    }
}

fn backward_settings(specs: Specs<'_>, accumulate: bool, settings: Settings) -> Settings {
    let gradients = Some(specs.differentiated().map(String::from).collect());
    Settings { pass: Pass::Backward, gradients, accumulate, ..settings }
}

impl<F: Differentiable> Family for Backward<F> {
    type Args<'a> = F::BackwardArgs<'a>;
}

/// The spec of the result `y` for these operands.
pub fn output_spec(options: &dyn Options, given: Given<'_>) -> Result<TensorSpec> {
    result_spec(options, &options.problem_for(given, false)?)
}

fn result_spec(options: &dyn Options, problem: &Problem) -> Result<TensorSpec> {
    problem.operand("y").map(|y| options.shown(y)).ok_or_else(|| invalid!("missing operand y"))
}

pub fn plan<F: Family>(options: &F, device: &Device, given: Given<'_>) -> Result<Plan<F>> {
    Plan::new(options, device, &options.problem_for(given, false)?)
}

pub fn plan_for<F: Family>(options: &F, bindings: &Bindings<'_>) -> Result<Plan<F>> {
    let problem = options.problem_for(&specs_of(bindings), options.in_place(bindings))?;
    Plan::new(options, device_of(bindings)?, &problem)
}

/// The one-call form with the caller's outputs.
pub fn run(options: &dyn Options, bindings: &Bindings<'_>) -> Result<()> {
    cached(options, bindings)?.run(bindings)
}

/// The one-call form that allocates and returns `y`.
pub fn apply(options: &dyn Options, inputs: Bindings<'_>) -> Result<Tensor> {
    let executable = cached(options, &inputs)?;
    let y = Tensor::empty(executable.device(), &result_spec(options, executable.problem())?)?;
    executable.run(&inputs.with_output(&y))?;
    Ok(y)
}

impl Bindings<'_> {
    fn with_output<'b>(&'b self, y: &'b Tensor) -> Bindings<'b> {
        let tensors = self.tensors.iter().copied().chain([("y", y)]).collect();
        Bindings { tensors, scalars: self.scalars.iter().copied().collect(), packed: self.packed }
    }
}

fn cached(options: &dyn Options, bindings: &Bindings<'_>) -> Result<Executable> {
    let (mut key, in_place) = (Key::default(), options.in_place(bindings));
    options.write_key(&mut key);
    in_place.hash(&mut key);
    for (name, tensor) in &bindings.tensors {
        (name, tensor.spec()).hash(&mut key);
    }
    device_of(bindings)?.cached_plan(&key.0, || options.problem_for(&specs_of(bindings), in_place))
}

fn device_of<'a>(bindings: &Bindings<'a>) -> Result<&'a Device> {
    bindings.tensors.first().map(|(_, tensor)| tensor.device()).ok_or_else(|| invalid!("missing operands"))
}

fn specs_of<'a>(bindings: &Bindings<'a>) -> Vec<(&'a str, &'a TensorSpec)> {
    bindings.tensors.iter().map(|&(name, tensor)| (name, tensor.spec())).collect()
}

/// Keeps all that is hashed, so that equal keys mean equal problems.
#[derive(Default)]
pub struct Key(SmallVec<[u8; 1024]>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}
