//! Copies of a problem's operands, used in turn, so that a run does not find them in the cache where the last left them.

use crate::check::Operands;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::Result;
use crate::plan::{Operand, Problem, Role};
use crate::runtime::{Bindings, Executable, PackedWeights, Tensor, scatter};
use crate::shape::TensorSpec;

/// Operands that would need more copies are so small that a launch costs more than fetching them.
const MOST_COPIES: usize = 1024;
/// Each copy starts as far past a multiple of this as its original does.
const ALIGNMENT: usize = 256;

/// How many sets of operands fill the device's cache twice over; 1 where that does not matter or does not fit.
pub fn sets_needed(device: &DeviceInfo, problem: &Problem) -> usize {
    let sizes = || problem.signature().operands.iter().filter(|operand| is_copied(operand)).map(pitch);
    let (bytes, largest) = (sizes().sum::<usize>().max(1) as u64, sizes().max().unwrap_or(1) as u64);
    let wanted = (2 * device.cache_bytes).div_ceil(bytes);
    // On a CPU, packing every copy of the weights for each candidate would take longer than timing it.
    if device.is_cpu() || wanted > MOST_COPIES as u64 {
        return 1;
    }
    wanted.min(device.global_bytes / 8 / bytes).min(device.max_buffer_bytes / largest).max(1) as usize
}

/// What a forward pass keeps is made once, in the original.
fn is_copied(operand: &Operand) -> bool {
    operand.role != Role::Kept
}

fn pitch(operand: &Operand) -> usize {
    operand.spec.span_bytes().next_multiple_of(ALIGNMENT) + ALIGNMENT
}

pub struct Rotation {
    /// Each holds every operand, in the signature's order. The first is the originals.
    sets: Vec<Vec<Tensor>>,
}

/// A plan that is ready to run on each set of a [`Rotation`].
pub struct Rotating {
    executable: Executable,
    /// One for each set, if the problem is `packed`.
    packed: Vec<PackedWeights>,
    next: usize,
}

impl Rotation {
    pub fn new(originals: &Operands) -> Result<Self> {
        let first: Vec<_> = originals.iter().map(|(_, tensor)| tensor.clone()).collect();
        let count = first.first().map_or(1, |any| sets_needed(any.device().planning_info(), originals.problem()));
        let mut sets = vec![first; count];
        for (index, (operand, original)) in originals.iter().enumerate().filter(|(_, (o, _))| is_copied(o) && count > 1)
        {
            let (pitch, start) = (pitch(operand), original.offset_bytes() % ALIGNMENT);
            let mut bytes = vec![0; pitch];
            scatter(&operand.spec, &original.to_bytes()?, &mut bytes[start..]);
            let copies = Tensor::empty(original.device(), &TensorSpec::new(DType::U8, &[pitch * (count - 1)])?)?;
            copies.write_span(&bytes.repeat(count - 1))?;
            for (number, set) in sets[1..].iter_mut().enumerate() {
                set[index] = copies.reinterpret(&operand.spec, number * pitch + start)?;
            }
        }
        Ok(Self { sets })
    }

    /// Does what comes before `executable` and is not part of its time, and waits for that.
    pub fn prepare(&self, originals: &Operands, executable: Executable) -> Result<Rotating> {
        let mut packed: Vec<_> = originals.prepare(&executable)?.into_iter().collect();
        let mut operands = executable.problem().signature().operands.iter().enumerate();
        if let Some((index, weights)) = operands.find(|(_, operand)| operand.is_weights && !packed.is_empty()) {
            for set in &self.sets[1..] {
                packed.push(executable.pack(&weights.name, &set[index])?);
            }
        }
        executable.device().synchronize()?;
        Ok(Rotating { executable, packed, next: 0 })
    }

    /// Queues one run, on the set that has rested longest.
    pub fn enqueue(&self, plan: &mut Rotating) -> Result<()> {
        let names = plan.executable.problem().signature().operands.iter().map(|operand| operand.name.as_str());
        let tensors = names.zip(&self.sets[plan.next]).collect();
        plan.executable.run(&Bindings { tensors, packed: plan.packed.get(plan.next), ..Bindings::default() })?;
        plan.next = (plan.next + 1) % self.sets.len();
        Ok(())
    }

    pub fn sets(&self) -> &[Vec<Tensor>] {
        &self.sets
    }
}
