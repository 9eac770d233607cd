//! Puts all the operands of any problem on a device, each between canaries.

use super::values::random_elements;
use crate::dtype::DType;
use crate::error::{Result, invalid};
use crate::ops;
use crate::plan::{Operand, Problem, Random, Role};
use crate::runtime::{Bindings, Device, Executable, PackedWeights, Tensor, scatter};
use crate::shape::TensorSpec;

/// The bytes before and after each tensor. They keep an aligned tensor on a cache line.
const MARGIN: usize = 256;

/// A NaN in every float type, so whatever reads a canary, a gap or an unwritten output spoils its result.
const CANARY: u8 = 0xff;

pub struct Operands {
    problem: Problem,
    placed: Vec<Placed>,
}

struct Placed {
    tensor: Tensor,
    /// The tensor with its margins and gaps.
    whole: Tensor,
    /// The bytes of `whole` before any run.
    initial: Vec<u8>,
    start: usize,
}

impl Operands {
    /// `elements` gives the row-major bytes of each operand that is read.
    pub fn new(
        device: &Device,
        problem: &Problem,
        mut elements: impl FnMut(&Operand) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let mut placed = Vec::new();
        for operand in &problem.signature().operands {
            let spec = &operand.spec;
            let start = MARGIN + if spec.is_aligned() { 0 } else { spec.dtype().size() };
            let whole = Tensor::empty(device, &TensorSpec::new(DType::U8, &[start + spec.span_bytes() + MARGIN])?)?;
            let mut initial = vec![CANARY; whole.spec().len()];
            if matches!(operand.role, Role::Input | Role::Updated) {
                scatter(spec, &elements(operand)?, &mut initial[start..]);
            }
            whole.write_span(&initial)?;
            placed.push(Placed { tensor: whole.reinterpret(spec, start)?, whole, initial, start });
        }
        Ok(Self { problem: problem.clone(), placed })
    }

    pub fn random(device: &Device, problem: &Problem, seed: u64) -> Result<Self> {
        let mut random = Random::with_seed(seed);
        Self::new(device, problem, |operand| Ok(random_elements(operand, &mut random)))
    }

    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Operand, &Tensor)> {
        self.problem.signature().operands.iter().zip(self.placed.iter().map(|placed| &placed.tensor))
    }

    /// Does what comes before `executable` and is not part of its time: the forward pass, or packing the weights.
    pub fn prepare(&self, executable: &Executable) -> Result<Option<PackedWeights>> {
        let operands = self.problem.signature().operands.iter().enumerate();
        let mut kept = operands.filter(|(_, operand)| operand.role == Role::Kept);
        if kept.any(|(index, _)| executable.recipe().uses(crate::plan::Place::Operand(index))) {
            let forward = Executable::plan(executable.device(), &ops::forward_of(&self.problem)?)?;
            let mut bindings = self.bindings(None);
            bindings.tensors.retain(|(name, _)| forward.problem().operand(name).is_some());
            forward.run(&bindings)?;
        }
        if !self.problem.settings().packed {
            return Ok(None);
        }
        let weights = self.iter().find(|(operand, _)| operand.is_weights);
        let (operand, weights) = weights.ok_or_else(|| invalid!("packed: {} has no weights", self.problem.op()))?;
        executable.pack(&operand.name, weights).map(Some)
    }

    pub fn bindings<'a>(&'a self, packed: Option<&'a PackedWeights>) -> Bindings<'a> {
        let tensors = self.iter().map(|(operand, tensor)| (operand.name.as_str(), tensor)).collect();
        Bindings { tensors, packed, ..Bindings::default() }
    }

    /// Prepares and runs `executable` once, without waiting.
    pub fn run(&self, executable: &Executable) -> Result<()> {
        let packed = self.prepare(executable)?;
        executable.run(&self.bindings(packed.as_ref()))
    }

    /// Puts every operand back as it was at first.
    pub fn reset(&self) -> Result<()> {
        self.placed.iter().try_for_each(|placed| placed.whole.write_span(&placed.initial))
    }

    /// The bytes of each operand as they are now, with its margins and gaps.
    pub fn contents(&self) -> Result<Vec<Vec<u8>>> {
        self.placed.iter().map(|placed| placed.whole.to_bytes()).collect()
    }

    /// The name of an operand that has changed where no run should write: around or between outputs, or in any other.
    ///
    /// `before` is the contents to compare with, if not those that the operands were made with.
    pub fn damaged(&self, before: Option<&[Vec<u8>]>) -> Result<Option<&str>> {
        for (index, (operand, placed)) in self.problem.signature().operands.iter().zip(&self.placed).enumerate() {
            let before = before.map_or(&placed.initial, |contents| &contents[index]);
            let mut now = placed.whole.to_bytes()?;
            let is_intact = if operand.is_written() {
                let (mut before, blank) = (before.clone(), vec![0; operand.spec.len() * operand.spec.dtype().size()]);
                scatter(&operand.spec, &blank, &mut now[placed.start..]);
                scatter(&operand.spec, &blank, &mut before[placed.start..]);
                now == before
            } else {
                now == *before
            };
            if !is_intact {
                return Ok(Some(&operand.name));
            }
        }
        Ok(None)
    }
}
