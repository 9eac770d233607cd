//! Runs plans.

use std::sync::Arc;

use super::bindings::Slots;
use super::{Bindings, Device, Tensor, lock};
use crate::cl::{Kernel, Memory, Value};
use crate::error::{Result, ensure, invalid};
use crate::plan::{Arg, Launch, Place, Plan, Problem, Scalar};

/// A plan that is ready to run on its device.
#[derive(Clone)]
pub struct Executable {
    pub(super) compiled: Arc<Compiled>,
    pub(super) device: Device,
}

/// Holds no handle to the device, so that the device's plan cache makes no cycle.
pub(super) struct Compiled {
    problem: Problem,
    plan: Plan,
    packing: Stage,
    running: Stage,
    tables: Vec<Memory>,
    can_fault: bool,
}

/// The kernels of a list of launches, and the operands that they touch.
struct Stage {
    kernels: Vec<Arc<Kernel>>,
    operands: Vec<usize>,
}

/// Constant weights in the form that one plan reads fastest. Made by that plan's `pack`.
#[derive(Clone)]
pub struct PackedWeights {
    plan: Executable,
    memory: Arc<Memory>,
    /// The weights themselves, if the plan reads them as they are.
    unpacked: Option<(usize, Tensor)>,
}

impl Stage {
    fn new(device: &Device, launches: &[Launch]) -> Result<Self> {
        let compile = |launch: &Launch| device.0.kernels.kernel(&device.0.queue, &launch.source, launch.entry);
        let operand = |arg: &Arg| match arg {
            Arg::Buffer(crate::plan::Buffer { place: Place::Operand(index), .. }) => Some(*index),
            _ => None,
        };
        let mut operands: Vec<_> = launches.iter().flat_map(|launch| &launch.args).filter_map(operand).collect();
        operands.sort_unstable();
        operands.dedup();
        Ok(Self { kernels: launches.iter().map(compile).collect::<Result<_>>()?, operands })
    }
}

impl Executable {
    pub(super) fn new(device: &Device, problem: &Problem, plan: Plan) -> Result<Self> {
        let upload = |table: &Vec<u8>| {
            let memory = device.allocate(table.len())?;
            device.0.queue.write(&memory, 0, table).map(|()| memory)
        };
        device.reserve_scratch(plan.scratch_bytes)?;
        let compiled = Compiled {
            problem: problem.clone(),
            packing: Stage::new(device, &plan.packing)?,
            running: Stage::new(device, &plan.launches)?,
            tables: plan.tables.iter().map(upload).collect::<Result<_>>()?,
            can_fault: plan.uses(Place::Fault),
            plan,
        };
        Ok(Self { compiled: Arc::new(compiled), device: device.clone() })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn problem(&self) -> &Problem {
        &self.compiled.problem
    }

    /// The plan as plain data.
    pub fn recipe(&self) -> &Plan {
        &self.compiled.plan
    }

    /// Enqueues the launches, without waiting or allocating. Operands that no launch touches may be left out.
    pub fn run(&self, bindings: &Bindings<'_>) -> Result<()> {
        let compiled = &*self.compiled;
        let mut slots = bindings.check(compiled.problem.signature(), &self.device)?;
        match bindings.packed {
            Some(packed) => {
                ensure!(Arc::ptr_eq(&packed.plan.compiled, &self.compiled), "the weights were packed by another plan");
                if let Some((index, weights)) = &packed.unpacked {
                    slots[*index] = Some(weights);
                }
            }
            None => {
                ensure!(!compiled.problem.settings().packed, "this plan takes weights that its `pack` has made");
            }
        }
        let packed = bindings.packed.map(|packed| &*packed.memory);
        self.enqueue(&compiled.running, &compiled.plan.launches, &slots, bindings, packed)
    }

    /// Does the work that depends on the weights `name` alone.
    pub fn pack(&self, name: &str, weights: &Tensor) -> Result<PackedWeights> {
        let compiled = &*self.compiled;
        ensure!(compiled.problem.settings().packed, "this plan was not made for packed weights");
        let bindings = Bindings::default().tensor(name, weights);
        let slots = bindings.check(compiled.problem.signature(), &self.device)?;
        let memory = self.device.allocate(compiled.plan.packed_bytes)?;
        self.enqueue(&compiled.packing, &compiled.plan.packing, &slots, &bindings, Some(&memory))?;
        let index = slots.iter().position(Option::is_some).filter(|index| compiled.running.operands.contains(index));
        let unpacked = index.map(|index| (index, weights.clone()));
        Ok(PackedWeights { plan: self.clone(), memory: Arc::new(memory), unpacked })
    }

    fn enqueue(
        &self,
        stage: &Stage,
        launches: &[Launch],
        slots: &Slots<'_>,
        bindings: &Bindings<'_>,
        packed: Option<&Memory>,
    ) -> Result<()> {
        let (shared, signature) = (&*self.device.0, self.compiled.problem.signature());
        if let Some(&missing) = stage.operands.iter().find(|&&index| slots[index].is_none()) {
            return Err(invalid!("missing operand {}", signature.operands[missing].name));
        }
        let scratch = lock(&shared.scratch);
        let _reporting = self.compiled.can_fault.then(|| {
            let mut possible = lock(&shared.may_have_fault);
            *possible = true;
            possible
        });
        for (launch, kernel) in launches.iter().zip(&stage.kernels) {
            let values = launch.args.iter().map(|arg| match *arg {
                Arg::Buffer(buffer) => {
                    let (memory, start) = match buffer.place {
                        Place::Operand(index) => slots[index]
                            .map_or((&shared.fault, 0), |tensor| (&tensor.storage.memory, tensor.offset_bytes)),
                        Place::Scratch => (&*scratch, 0),
                        Place::Packed => (packed.unwrap_or(&shared.fault), 0),
                        Place::Table(index) => (&self.compiled.tables[index], 0),
                        Place::Fault | Place::Nowhere => (&shared.fault, 0),
                    };
                    Value::Memory(memory, start + buffer.offset_bytes)
                }
                Arg::Scalar { index, wide } => match bindings.scalar_value(&signature.scalars[index]) {
                    Scalar::Real(real) if wide => Value::Bits(real.to_bits()),
                    Scalar::Real(real) => Value::Float(real as f32),
                    Scalar::Bits(bits) => Value::Bits(bits),
                },
                Arg::Bytes(ref bytes) => Value::Bytes(bytes),
                Arg::Local(bytes) => Value::Local(bytes),
            });
            shared.queue.launch(kernel, values, &launch.groups, launch.group_size)?;
        }
        Ok(())
    }
}

impl std::fmt::Debug for PackedWeights {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "PackedWeights(for {})", self.plan.problem())
    }
}
