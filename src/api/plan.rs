//! A planned operation.

use std::marker::PhantomData;
use std::sync::Arc;

use super::parts;
use super::traits::{Family, Options};
use crate::error::{Result, invalid};
use crate::plan::Problem;
use crate::runtime::{Device, Executable, PackedWeights, Tensor};
use crate::shape::TensorSpec;

/// An operation compiled for one device and one set of shapes. Clones are cheap; threads may share it.
pub struct Plan<F> {
    pub(crate) executable: Executable,
    /// Each operand as the caller sees it, which differs from the problem's for complex tensors.
    specs: Arc<[(String, TensorSpec)]>,
    /// Whether it runs once for each part of complex tensors.
    by_parts: bool,
    family: PhantomData<fn(F)>,
}

impl<F: Family> Plan<F> {
    pub(super) fn new(options: &F, device: &Device, problem: &Problem, by_parts: bool) -> Result<Self> {
        let executable = Executable::plan(device, problem)?;
        Ok(Self { executable, specs: shown_specs(options, problem, by_parts), by_parts, family: PhantomData })
    }

    /// This plan's operands, run by another plan for the same problem.
    pub(super) fn run_by(&self, executable: Executable) -> Self {
        Self { executable, ..self.clone() }
    }

    /// Packs whichever operand is this problem's weights.
    pub(super) fn pack_weights(&self, weights: &Tensor) -> Result<PackedWeights> {
        let problem = self.executable.problem();
        let operand = problem.signature().operands.iter().find(|operand| operand.is_weights);
        self.executable.pack(&operand.ok_or_else(|| invalid!("{} has no weights to pack", problem.op()))?.name, weights)
    }

    /// Enqueues the operation. It neither allocates nor waits. After an error in `args`, nothing has been written.
    pub fn run(&self, args: F::Args<'_>) -> Result<()> {
        self.run_in(args, None)
    }

    /// As [`Plan::run`], but in the caller's `scratch` instead of the device's.
    ///
    /// That is a dense tensor of any dtype, with at least [`Plan::scratch_bytes`], that starts on a 256-byte boundary.
    pub fn run_with_scratch(&self, args: F::Args<'_>, scratch: &Tensor) -> Result<()> {
        self.run_in(args, Some(scratch))
    }

    fn run_in(&self, args: F::Args<'_>, scratch: Option<&Tensor>) -> Result<()> {
        F::check_args(&args, self.executable.problem())?;
        match self.by_parts {
            true => parts::run(&self.executable, &args.into(), scratch),
            false => self.executable.run_in(&args.into(), scratch),
        }
    }

    /// Whether this plan reads the form that `weights` were packed in, by whichever plan.
    pub fn takes(&self, weights: &PackedWeights) -> bool {
        self.executable.takes(weights)
    }

    /// The device that this plan runs on. It refuses any other's tensors.
    pub fn device(&self) -> &Device {
        self.executable.device()
    }

    /// The spec that the operand `name` must have, as the `Args` type names it: `y` is the result.
    pub fn spec(&self, name: &str) -> Result<&TensorSpec> {
        let operand = self.specs.iter().find(|(known, _)| known == name);
        operand.map(|(_, spec)| spec).ok_or_else(|| invalid!("this plan has no operand {name}"))
    }

    /// The name of the algorithm that was chosen.
    pub fn algorithm(&self) -> &str {
        &self.executable.recipe().algorithm
    }

    /// The bytes of the device's shared scratch that a run uses.
    pub fn scratch_bytes(&self) -> usize {
        self.executable.recipe().scratch_bytes
    }

    /// The bytes of constant tables that this plan holds on the device, until it is dropped.
    pub fn table_bytes(&self) -> usize {
        self.executable.table_bytes()
    }
}

fn shown_specs(options: &dyn Options, problem: &Problem, by_parts: bool) -> Arc<[(String, TensorSpec)]> {
    problem
        .signature()
        .operands
        .iter()
        .map(|operand| (operand.name.clone(), options.shown(operand, by_parts)))
        .collect()
}

impl<F> Clone for Plan<F> {
    fn clone(&self) -> Self {
        Self { executable: self.executable.clone(), specs: self.specs.clone(), ..*self }
    }
}

/// The algorithm, its parameters and where they came from, and the scratch.
impl<F> std::fmt::Display for Plan<F> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (op, plan) = (self.executable.problem().op(), self.executable.recipe());
        write!(formatter, "{op} by {}, with {} bytes of scratch", plan.algorithm, plan.scratch_bytes)?;
        if plan.parts.is_empty() {
            write!(formatter, "\n  {} ({})", plan.parameters, plan.origin)?;
        }
        let mut parts = plan.parts.iter();
        parts.try_for_each(|part| write!(formatter, "\n  {}: {} ({})", part.problem.op(), part.parameters, part.origin))
    }
}

impl<F> std::fmt::Debug for Plan<F> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Plan({})", self.executable.problem())
    }
}
