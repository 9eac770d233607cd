//! One problem with random operands and the results that they should give.

use super::{Operands, decode, encode};
use crate::error::{Result, invalid};
use crate::plan::{HostTensors, Problem, Random, Role};
use crate::runtime::{Device, Executable};

/// Outputs are sampled once computing all of them on the host would take more operations than this.
const REFERENCE_FLOPS: f64 = 2e7;
const FEWEST_SAMPLES: usize = 256;

pub struct Trial {
    operands: Operands,
    expected: Vec<Expectation>,
}

struct Expectation {
    operand: usize,
    /// Row-major indices, and the value at each.
    samples: Vec<(usize, f64)>,
    scale: f64,
}

impl Trial {
    pub fn new(device: &Device, problem: &Problem, seed: u64) -> Result<Self> {
        let operands = Operands::random(device, problem, seed)?;
        let mut inputs = HostTensors::default();
        for (operand, tensor) in
            operands.iter().filter(|(operand, _)| matches!(operand.role, Role::Input | Role::Updated))
        {
            inputs.0.insert(operand.name.clone(), decode(tensor.dtype(), &tensor.to_bytes()?));
        }
        let reference = problem.reference(&inputs);
        let mut random = Random::with_seed(seed);
        let mut expected = Vec::new();
        for (index, operand) in problem.signature().operands.iter().enumerate().filter(|(_, o)| o.is_written()) {
            let (name, count) = (&operand.name, operand.spec.len());
            let value = reference.0.get(name).ok_or_else(|| invalid!("the reference of {problem} has no {name}"))?;
            let before = if problem.settings().accumulate { inputs.get(name) } else { &[] };
            let affordable = ((count as f64 * REFERENCE_FLOPS / problem.flops().max(1.0)) as usize).max(FEWEST_SAMPLES);
            let places: Vec<_> = match count <= affordable {
                true => (0..count).collect(),
                false => (0..affordable).map(|_| random.usize(..count)).chain([0, count - 1]).collect(),
            };
            let samples: Vec<_> =
                places.into_iter().map(|at| (at, value(at) + before.get(at).unwrap_or(&0.0))).collect();
            let finite = samples.iter().map(|(_, value)| value.abs()).filter(|size| size.is_finite());
            // Operands are of order 1, so a few outputs that all cancel to near 0 are no measure of the rounding.
            let least = if count < 16 { 1.0 } else { 0.0 };
            let scale = Some(finite.fold(least, f64::max)).filter(|&scale| scale > 1e-9).unwrap_or(1.0);
            expected.push(Expectation { operand: index, samples, scale });
        }
        Ok(Self { operands, expected })
    }

    pub fn operands(&self) -> &Operands {
        &self.operands
    }

    /// Runs `executable` on NaN-filled outputs and scratch, and says what is wrong with the result, if anything.
    pub fn fault(&self, executable: &Executable) -> Result<Option<String>> {
        let problem = self.operands.problem();
        self.operands.reset()?;
        let packed = self.operands.prepare(executable)?;
        // The forward pass has now written what it keeps, and may have updated inputs such as a running mean.
        let before = problem.settings().is_backward().then(|| self.operands.contents()).transpose()?;
        if packed.is_some() {
            // Packed weights cannot be read back, but damage to them would spoil a second run.
            executable.run(&self.operands.bindings(packed.as_ref()))?;
            self.operands.reset()?;
        }
        executable.device().poison_scratch(executable.recipe().scratch_bytes)?;
        executable.run(&self.operands.bindings(packed.as_ref()))?;
        for ((operand, tensor), expected) in
            self.expected.iter().filter_map(|e| Some((self.operands.iter().nth(e.operand)?, e)))
        {
            let got = decode(tensor.dtype(), &tensor.to_bytes()?);
            let allowed = problem.tolerance(executable.recipe(), tensor.dtype()) * expected.scale;
            let rounded = |value: f64| decode(tensor.dtype(), &encode(tensor.dtype(), &[value]))[0];
            let agrees = |got: f64, want: f64| {
                let overflows = got.is_infinite() && got == rounded(want + allowed.copysign(want));
                got == want || (got - want).abs() <= allowed || overflows || got.is_nan() && want.is_nan()
            };
            if let Some(&(at, want)) = expected.samples.iter().find(|&&(at, want)| !agrees(got[at], want)) {
                let place = crate::shape::unravel(at, tensor.shape());
                return Ok(Some(format!("{}{place:?} is {}, not {want} within {allowed:.1e}", operand.name, got[at])));
            }
            // Sampling would miss a few elements that were never written.
            if expected.samples.iter().all(|(_, want)| !want.is_nan())
                && let Some(at) = got.iter().position(|value| value.is_nan())
            {
                return Ok(Some(format!("{}{:?} is NaN", operand.name, crate::shape::unravel(at, tensor.shape()))));
            }
        }
        Ok(self.operands.damaged(before.as_deref())?.map(|name| format!("memory in or around {name} was overwritten")))
    }
}
