//! What every family of operations shares: from options and operands to a plan and a run.

use std::hash::Hash;

use super::specs::{Describe, Given, Specs};
use super::traits::{Differentiable, Family, Key, Options};
use super::{Plan, parts};
use crate::error::{Result, invalid};
use crate::plan::{Interface, Pass, Problem, Settings};
use crate::runtime::{Bindings, Device, Executable, PackedWeights, Tensor};
use crate::shape::TensorSpec;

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

    fn is_complex(&self, operand: &str) -> Option<bool> {
        self.forward.is_complex(self.interface().source_of(operand).unwrap_or(operand))
    }

    fn only_moves(&self) -> bool {
        self.forward.only_moves()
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
    let by_parts = options.by_parts(&mut given.iter().map(|&(_, spec)| spec));
    result_spec(options, &options.problem_for(given, false)?, by_parts)
}

fn result_spec(options: &dyn Options, problem: &Problem, by_parts: bool) -> Result<TensorSpec> {
    problem.operand("y").map(|y| options.shown(y, by_parts)).ok_or_else(|| invalid!("missing operand y"))
}

pub fn plan<F: Family>(options: &F, device: &Device, given: Given<'_>) -> Result<Plan<F>> {
    let by_parts = options.by_parts(&mut given.iter().map(|&(_, spec)| spec));
    Plan::new(options, device, &options.problem_for(given, false)?, by_parts)
}

pub fn plan_for<F: Family>(options: &F, bindings: &Bindings<'_>) -> Result<Plan<F>> {
    let problem = options.problem_for(&specs_of(bindings), options.in_place(bindings))?;
    let plan = Plan::new(options, device_of(bindings)?, &problem, by_parts(options, bindings))?;
    plan.executable.prepare(bindings).map(|()| plan)
}

/// The one-call form with the caller's outputs.
pub fn run(options: &dyn Options, bindings: &Bindings<'_>) -> Result<()> {
    run_cached(options, &cached(options, bindings)?, bindings)
}

/// The one-call form that allocates and returns `y`.
pub fn apply(options: &dyn Options, inputs: Bindings<'_>) -> Result<Tensor> {
    let executable = cached(options, &inputs)?;
    let spec = result_spec(options, executable.problem(), by_parts(options, &inputs))?;
    let y = Tensor::empty(executable.device(), &spec)?;
    run_cached(options, &executable, &inputs.reborrowed().tensor("y", &y))?;
    Ok(y)
}

fn run_cached(options: &dyn Options, executable: &Executable, bindings: &Bindings<'_>) -> Result<()> {
    if by_parts(options, bindings) { parts::run(executable, bindings, None) } else { executable.run(bindings) }
}

fn by_parts(options: &dyn Options, bindings: &Bindings<'_>) -> bool {
    options.by_parts(&mut bindings.tensors.iter().map(|(_, tensor)| tensor.spec()))
}

pub fn cached(options: &dyn Options, bindings: &Bindings<'_>) -> Result<Executable> {
    let (mut key, in_place) = (Key::default(), options.in_place(bindings));
    options.write_key(&mut key);
    in_place.hash(&mut key);
    named_specs(bindings).for_each(|named| named.hash(&mut key));
    device_of(bindings)?.cached_plan(&key.0, || options.problem_for(&specs_of(bindings), in_place))
}

pub fn device_of<'a>(bindings: &Bindings<'a>) -> Result<&'a Device> {
    bindings.tensors.first().map(|(_, tensor)| tensor.device()).ok_or_else(|| invalid!("missing operands"))
}

/// The spec of each tensor, and that of the weights that were packed.
fn named_specs<'a>(bindings: &Bindings<'a>) -> impl Iterator<Item = (&'a str, &'a TensorSpec)> {
    let packed = bindings.packed.and_then(PackedWeights::operand).map(|weights| (weights.name.as_str(), &weights.spec));
    bindings.tensors.iter().map(|&(name, tensor)| (name, tensor.spec())).chain(packed)
}

pub fn specs_of<'a>(bindings: &Bindings<'a>) -> Vec<(&'a str, &'a TensorSpec)> {
    named_specs(bindings).collect()
}
