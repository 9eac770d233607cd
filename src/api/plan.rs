//! A planned operation.

use std::marker::PhantomData;
use std::sync::Arc;

use super::Family;
use crate::error::{Result, invalid};
use crate::runtime::{Device, Executable, Tensor};
use crate::shape::TensorSpec;

/// An operation compiled for one device and one set of shapes. Clones are cheap; threads may share it.
pub struct Plan<F> {
    pub(crate) executable: Executable,
    /// Each operand as the caller sees it, which differs from the problem's for complex tensors.
    specs: Arc<[(String, TensorSpec)]>,
    family: PhantomData<fn(F)>,
}

impl<F: Family> Plan<F> {
    pub(super) fn new(executable: Executable) -> Self {
        let operands = executable.problem().signature().operands.iter();
        let specs = operands.map(|operand| (operand.name.to_string(), operand.spec.clone())).collect();
        Self { executable, specs, family: PhantomData }
    }

    pub(super) fn showing(self, shown: impl Fn(&str, &TensorSpec) -> TensorSpec) -> Self {
        Self { specs: self.specs.iter().map(|(name, spec)| (name.clone(), shown(name, spec))).collect(), ..self }
    }

    /// Enqueues the operation. It neither allocates nor waits. After an error in `args`, nothing has been written.
    pub fn run(&self, args: F::Args<'_>) -> Result<()> {
        self.executable.run(&args.into())
    }

    /// As [`Plan::run`], but in the caller's `scratch` instead of the device's.
    ///
    /// That is a dense tensor of any dtype, with at least [`Plan::scratch_bytes`], that starts on a 256-byte boundary.
    pub fn run_with_scratch(&self, args: F::Args<'_>, scratch: &Tensor) -> Result<()> {
        self.executable.run_in(&args.into(), Some(scratch))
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
        self.executable.recipe().tables.iter().map(Vec::len).sum()
    }
}

impl<F> Clone for Plan<F> {
    fn clone(&self) -> Self {
        Self { executable: self.executable.clone(), specs: self.specs.clone(), family: PhantomData }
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
