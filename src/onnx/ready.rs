//! A program on its device: constants uploaded and packed, buffers allocated, and the launches recorded.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use super::program::{Buffer, Launch, Place, Program};
use crate::by_name::{Args, Problem};
use crate::error::ensure_fits;
use crate::{DType, Device, PackedWeights, Plan, Result, Sequence, Tensor, TensorSpec};

const MOST_LEFT_IN_POOL: usize = 4 << 20;

/// A view of a constant: its key, its spec and its offset.
type WeightsKey = (u128, TensorSpec, usize);

/// What the programs of one session share. Each entry lasts as long as a program holds it.
#[derive(Default)]
pub struct Shared {
    constants: HashMap<u128, Weak<Tensor>>,
    /// Each form in which some weights have been packed.
    packed: HashMap<WeightsKey, Vec<Weak<PackedWeights>>>,
}

pub struct Ready {
    sequence: Sequence,
    inputs: Vec<(usize, Tensor)>,
    outputs: Vec<Tensor>,
    _holds: (Vec<Arc<Tensor>>, Vec<Arc<PackedWeights>>),
}

struct Step<'a> {
    launch: &'a Launch,
    plan: Plan<Problem>,
    tensors: Vec<(&'static str, Tensor)>,
    packed: Option<Arc<PackedWeights>>,
}

struct Setup<'a> {
    device: &'a Device,
    program: &'a Program,
    shared: &'a mut Shared,
    buffers: Vec<Option<Arc<Tensor>>>,
    plans: HashMap<Problem, Plan<Problem>>,
    /// The buffers that a run uses.
    holds: Vec<Arc<Tensor>>,
}

impl Ready {
    /// Sets `program` up, and runs it once on `given`.
    pub fn start(device: &Device, program: &Program, shared: &mut Shared, given: &[&Tensor]) -> Result<Self> {
        check(device, program)?;
        shared.constants.retain(|_, tensor| tensor.strong_count() > 0);
        shared.packed.values_mut().for_each(|forms| forms.retain(|packed| packed.strong_count() > 0));
        shared.packed.retain(|_, forms| !forms.is_empty());
        let buffers = program.buffers.iter().map(|buffer| shared.constants.get(&buffer.key()?)?.upgrade()).collect();
        let mut setup = Setup { device, program, shared, buffers, plans: HashMap::new(), holds: Vec::new() };
        let steps = setup.steps()?;
        let inputs = program.inputs.iter().map(|(index, place)| Ok((*index, setup.tensor(place, true)?)));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let outputs = program.outputs.iter().map(|place| setup.tensor(place, true)).collect::<Result<_>>()?;
        fill(&inputs, given)?;
        let (sequence, ()) = device.record(|| steps.iter().try_for_each(Step::run))?;
        let packed = steps.into_iter().filter_map(|step| step.packed).collect();
        Ok(Self { sequence, inputs, outputs, _holds: (setup.holds, packed) })
    }

    pub fn run(&self, given: &[&Tensor]) -> Result<()> {
        fill(&self.inputs, given)?;
        self.sequence.run()
    }

    /// Copies of the last run's outputs.
    pub fn outputs(&self) -> impl Iterator<Item = Result<Tensor>> {
        self.outputs.iter().map(|output| {
            let copy = Tensor::empty(output.device(), &TensorSpec::new(output.dtype(), output.shape())?)?;
            copy.copy_from(output).map(|()| copy)
        })
    }
}

fn fill(inputs: &[(usize, Tensor)], given: &[&Tensor]) -> Result<()> {
    inputs.iter().try_for_each(|(index, tensor)| tensor.copy_from(given[*index]))
}

/// Refuses what the device cannot hold, before anything is compiled or allocated.
fn check(device: &Device, program: &Program) -> Result<()> {
    let most = device.info().max_buffer_bytes;
    let operands = program.launches.iter().flat_map(|launch| &launch.reads).map(|(_, place)| place);
    // A broadcast view counts in full, since its kernel would go through all of it.
    let views = operands.chain(&program.outputs).map(|place| place.spec.len() * place.spec.dtype().size());
    let bytes = program.buffers.iter().map(Buffer::bytes).chain(views).max().unwrap_or(0);
    ensure_fits!(
        bytes as u64 <= most,
        "too large: a tensor takes {bytes} bytes, and the device's largest buffer has {most}"
    );
    Ok(())
}

impl Step<'_> {
    fn run(&self) -> Result<()> {
        let args = self.tensors.iter().fold(Args::new(), |args, (name, tensor)| args.tensor(name, tensor));
        let args = self.launch.reals.iter().fold(args, |args, &(name, real)| args.scalar(name, real));
        let args = self.launch.integers.iter().fold(args, |args, &(name, whole)| args.integer(name, whole as u64));
        self.plan.run(self.packed.iter().fold(args, |args, packed| args.packed(packed)))
    }
}

impl<'a> Setup<'a> {
    /// Computes the constants that no other program has, and gives the steps of a run.
    fn steps(&mut self) -> Result<Vec<Step<'a>>> {
        let program = self.program;
        // For each buffer that is needed, the last launch that reads it.
        let mut last_reads = vec![None; program.buffers.len()];
        program.outputs.iter().for_each(|place| last_reads[place.buffer] = Some(usize::MAX));
        let mut needed = Vec::new();
        for (time, launch) in program.launches.iter().enumerate().rev() {
            let is_missing =
                |(_, place): &(_, Place)| last_reads[place.buffer].is_some() && self.buffers[place.buffer].is_none();
            if program.repeats(launch) || launch.writes.iter().any(is_missing) {
                let plan = self.plan(&launch.problem)?;
                let packed = self.packed_for(launch, &plan);
                let is_read = |name: &str| packed.is_none() || launch.problem.packed_operand() != Some(name);
                for (_, place) in launch.reads.iter().filter(|(name, _)| is_read(name)) {
                    last_reads[place.buffer].get_or_insert(time);
                }
                needed.push((time, Step { launch, plan, tensors: Vec::new(), packed }));
            }
        }
        let (mut steps, mut pooled_before) = (Vec::new(), self.device.memory_stats().pooled_bytes);
        for (time, step) in needed.into_iter().rev() {
            let (launch, step) = (step.launch, self.bind(step)?);
            if program.repeats(launch) {
                steps.push(step)
            } else {
                step.run()?
            }
            for (_, place) in launch.reads.iter().filter(|(_, place)| program.buffers[place.buffer].key().is_some()) {
                self.buffers[place.buffer].take_if(|_| last_reads[place.buffer] == Some(time));
            }
            // Weights that have been packed or folded would otherwise stay in the pool.
            if self.device.memory_stats().pooled_bytes > pooled_before + MOST_LEFT_IN_POOL {
                self.device.trim();
                pooled_before = 0;
            }
        }
        Ok(steps)
    }

    fn plan(&mut self, problem: &Problem) -> Result<Plan<Problem>> {
        if !self.plans.contains_key(problem) {
            self.plans.insert(problem.clone(), problem.plan(self.device)?);
        }
        Ok(self.plans[problem].clone())
    }

    /// The weights that `launch` wants packed.
    fn weights(&self, launch: &'a Launch) -> Option<(&'a Place, WeightsKey)> {
        let (_, place) = launch.reads.iter().find(|(name, _)| launch.problem.packed_operand() == Some(name))?;
        Some((place, (self.program.buffers[place.buffer].key()?, place.spec.clone(), place.offset_bytes)))
    }

    /// Those weights, if they have been packed as `plan` reads them: for other shapes, or for an earlier step.
    fn packed_for(&self, launch: &'a Launch, plan: &Plan<Problem>) -> Option<Arc<PackedWeights>> {
        let forms = self.shared.packed.get(&self.weights(launch)?.1)?;
        forms.iter().filter_map(Weak::upgrade).find(|packed| plan.takes(packed))
    }

    /// Gives a step its operands.
    fn bind(&mut self, mut step: Step<'a>) -> Result<Step<'a>> {
        let (launch, repeats) = (step.launch, self.program.repeats(step.launch));
        step.packed = step.packed.or_else(|| self.packed_for(launch, &step.plan));
        if let (None, Some((place, key))) = (&step.packed, self.weights(launch)) {
            let packed = step.packed.insert(Arc::new(step.plan.pack(&self.tensor(place, false)?)?));
            self.shared.packed.entry(key).or_default().push(Arc::downgrade(packed));
        }
        for (name, place) in launch.reads.iter().chain(&launch.writes) {
            if launch.problem.packed_operand() != Some(name) {
                step.tensors.push((name, self.tensor(place, repeats)?));
            }
        }
        Ok(step)
    }

    /// The tensor at `place`, whose buffer is made if need be. One that `lasts` is held, and offered to other programs.
    fn tensor(&mut self, place: &Place, lasts: bool) -> Result<Tensor> {
        let buffer = &self.program.buffers[place.buffer];
        let bytes = TensorSpec::new(DType::U8, &[buffer.bytes()])?;
        let whole = match (self.buffers[place.buffer].take(), buffer) {
            (Some(whole), _) => whole,
            (None, Buffer::Stored(stored)) => Arc::new(Tensor::from_bytes(self.device, &bytes, &stored.bytes()?)?),
            (None, _) => Arc::new(Tensor::empty(self.device, &bytes)?),
        };
        if lasts {
            self.shared.constants.extend(buffer.key().map(|key| (key, Arc::downgrade(&whole))));
            self.holds.push(whole.clone());
        }
        self.buffers[place.buffer].insert(whole).as_strided(&place.spec, place.offset_bytes)
    }
}
