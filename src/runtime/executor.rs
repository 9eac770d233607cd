//! Runs plans.

use std::sync::{Arc, Mutex};

use super::bindings::Slots;
use super::effects::Effects;
use super::packed::Form;
use super::pool::{Block, Lifetime};
use super::stage::{Stage, Variant};
use super::stream::RunInfo;
use super::{Bindings, Device, PackedWeights, Tensor, lock};
use crate::cl::{Grid, Value};
use crate::error::{Result, ensure, invalid};
use crate::plan::{Arg, Launch, Place, Problem, Recipe, Role, Scalar};
use crate::profile::CallCounter;
use crate::shape::Layout;

/// Plans lay their scratch out from a boundary of this many bytes.
const SCRATCH_ALIGNMENT: usize = 256;

/// A plan that is ready to run on its device.
#[derive(Clone)]
pub struct Executable {
    pub(super) compiled: Arc<Compiled>,
    pub(super) device: Device,
}

/// Holds no handle to the device, so that the device's plan cache makes no cycle.
pub(super) struct Compiled {
    problem: Arc<Problem>,
    plan: Recipe,
    /// That of the packed weights, if it takes any.
    form: Option<Form>,
    packing: Stage,
    running: Stage,
    /// One for each set of scalars that runs have taken from tensors.
    variants: Mutex<Vec<Arc<Variant>>>,
    pub tables: Vec<Arc<Block>>,
    info: RunInfo,
}

impl Executable {
    pub(super) fn new(device: &Device, problem: &Problem, mut plan: Recipe) -> Result<Self> {
        let upload = |table: Vec<u8>| {
            let block = device.allocate(table.len(), Lifetime::Single)?;
            device.0.queue.write(block.memory(), 0, &table, ()).map(|()| block)
        };
        if !device.0.lazy_scratch {
            device.lock_queue([])?.reserve_scratch(plan.scratch_bytes)?;
        }
        let compiled = Compiled {
            problem: Arc::new(problem.clone()),
            form: Form::of(problem, &plan),
            packing: Stage::new(device, &plan.packing)?,
            running: Stage::new(device, &plan.launches)?,
            variants: Mutex::default(),
            tables: plan.tables.drain(..).map(upload).collect::<Result<_>>()?,
            info: RunInfo {
                label: label(problem, &plan).into(),
                scratch_bytes: plan.scratch_bytes,
                can_fault: plan.uses(Place::Fault),
                calls: None,
            },
            plan,
        };
        Ok(Self { compiled: Arc::new(compiled), device: device.clone() })
    }

    /// Makes a new plan's runs count in a recording.
    pub(super) fn counted_by(mut self, calls: Option<CallCounter>) -> Self {
        if let Some(compiled) = Arc::get_mut(&mut self.compiled) {
            compiled.info.calls = calls;
        }
        self
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn problem(&self) -> &Problem {
        &self.compiled.problem
    }

    pub fn table_bytes(&self) -> usize {
        self.compiled.tables.iter().map(|table| table.bytes).sum()
    }

    /// The plan as plain data, but for its tables, which only the device keeps.
    pub fn recipe(&self) -> &Recipe {
        &self.compiled.plan
    }

    /// Enqueues the launches, without waiting or allocating. Operands that no launch touches may be left out.
    pub fn run(&self, bindings: &Bindings<'_>) -> Result<()> {
        self.run_in(bindings, None)
    }

    /// As `run`, with the caller's scratch if there is one.
    pub fn run_in(&self, bindings: &Bindings<'_>, scratch: Option<&Tensor>) -> Result<()> {
        let compiled = &*self.compiled;
        let slots = bindings.check(&compiled.problem, &self.device)?;
        match bindings.packed {
            Some(packed) => {
                ensure!(
                    self.takes(packed),
                    "the weights were packed by another plan, in a form that this one does not read"
                );
            }
            None => {
                ensure!(!compiled.problem.settings().packed, "this plan takes weights that its `pack` has made");
            }
        }
        scratch.map_or(Ok(()), |scratch| self.check_scratch(scratch, bindings))?;
        let packed = bindings.packed.map(|packed| &packed.memory);
        let variant = self.variant(bindings)?;
        let (stage, launches) = match &variant {
            Some(variant) => (&variant.stage, &variant.launches),
            None => (&compiled.running, &compiled.plan.launches),
        };
        self.enqueue(stage, launches, &slots, bindings, packed, scratch)
    }

    pub fn takes(&self, packed: &PackedWeights) -> bool {
        self.compiled.form == Some(packed.form) && self.device.is(&packed.device)
    }

    /// Refuses the tensors and scalars that a run would refuse.
    pub fn check(&self, bindings: &Bindings<'_>) -> Result<()> {
        bindings.check(&self.compiled.problem, &self.device).map(drop)
    }

    /// Compiles now what a run would compile in order to read these bindings' scalars from tensors.
    pub fn prepare(&self, bindings: &Bindings<'_>) -> Result<()> {
        self.variant(bindings).map(drop)
    }

    fn variant(&self, bindings: &Bindings<'_>) -> Result<Option<Arc<Variant>>> {
        if bindings.sources.is_empty() {
            return Ok(None);
        }
        let compiled = &*self.compiled;
        let given = || bindings.sources.iter().map(|&(name, tensor)| (name, tensor.dtype()));
        let serves = |known: &&Arc<Variant>| known.sources.iter().map(|source| (source.name, source.dtype)).eq(given());
        let known = lock(&compiled.variants).iter().find(serves).cloned();
        if known.is_some() {
            return Ok(known);
        }
        let sources = bindings.scalar_sources(&compiled.problem, &self.device)?;
        let variant = Arc::new(Variant::new(&self.device, &compiled.plan.launches, sources)?);
        lock(&compiled.variants).push(variant.clone());
        Ok(Some(variant))
    }

    fn check_scratch(&self, scratch: &Tensor, bindings: &Bindings<'_>) -> Result<()> {
        let (spec, needed) = (scratch.spec(), self.compiled.plan.scratch_bytes);
        ensure!(scratch.device().is(&self.device), "the scratch belongs to another device than the plan's");
        ensure!(spec.is_dense(Layout::ChannelsFirst), "the scratch must be dense, not {spec}");
        ensure!(
            spec.span_bytes() >= needed,
            "the scratch has {} bytes, and the plan needs {needed}",
            spec.span_bytes()
        );
        let memory = scratch.block.memory();
        ensure!(!memory.read_only, "the scratch is in a read-only buffer");
        let aligned = (memory.host_address + scratch.offset_bytes).is_multiple_of(SCRATCH_ALIGNMENT);
        ensure!(aligned, "the scratch must start on a {SCRATCH_ALIGNMENT}-byte boundary");
        for (name, tensor) in bindings.tensors.iter().chain(&bindings.sources) {
            ensure!(!tensor.may_overlap(scratch), "the scratch overlaps {name}");
        }
        Ok(())
    }

    /// Does the work that depends on the weights `name` alone.
    pub fn pack(&self, name: &str, weights: &Tensor) -> Result<PackedWeights> {
        let compiled = &*self.compiled;
        let form = compiled.form.ok_or_else(|| invalid!("this plan was not made for packed weights"))?;
        let bindings = Bindings::default().tensor(name, weights);
        let slots = bindings.check(&compiled.problem, &self.device)?;
        let memory = self.device.allocate(compiled.plan.packed_bytes, Lifetime::Pooled)?;
        self.enqueue(&compiled.packing, &compiled.plan.packing, &slots, &bindings, Some(&memory), None)?;
        Ok(PackedWeights { problem: compiled.problem.clone(), form, device: self.device.clone(), memory })
    }

    fn enqueue(
        &self,
        stage: &Stage,
        launches: &[Launch],
        slots: &Slots<'_>,
        bindings: &Bindings<'_>,
        packed: Option<&Arc<Block>>,
        scratch: Option<&Tensor>,
    ) -> Result<()> {
        let (shared, signature) = (&*self.device.0, self.compiled.problem.signature());
        if let Some(&missing) = stage.operands.iter().find(|&&index| slots[index].is_none()) {
            return Err(invalid!("missing operand {}", signature.operands[missing].name));
        }
        let mut guard = self.device.lock_queue(slots.iter().chain([&scratch]).flatten().map(|tensor| &tensor.block))?;
        let (info, can_fault) = (&self.compiled.info, stage.can_fault);
        match scratch {
            Some(_) => guard.begin(&RunInfo { scratch_bytes: 0, can_fault, ..info.clone() }),
            // Packing is not a call.
            None if std::ptr::eq(stage, &self.compiled.packing) => {
                guard.begin(&RunInfo { calls: None, can_fault, ..info.clone() })
            }
            None if can_fault != info.can_fault => guard.begin(&RunInfo { can_fault, ..info.clone() }),
            None => guard.begin(info),
        }?;
        guard.note_effects(|| Some(Effects::of(&self.compiled.problem, slots, bindings)));
        let unused = (Some(&shared.fault), 0);
        for (launch, kernel) in launches.iter().zip(&stage.kernels) {
            let values = launch.args.iter().map(|arg| match *arg {
                Arg::Buffer(buffer) => {
                    let (block, start) = match buffer.place {
                        Place::Operand(index) => slots[index].map_or(unused, place_of),
                        Place::Scratch => scratch.map_or((None, 0), place_of),
                        Place::Packed => packed.map_or(unused, |packed| (Some(packed), 0)),
                        Place::Table(index) => (Some(&self.compiled.tables[index]), 0),
                        Place::Fault | Place::Nowhere => unused,
                    };
                    Value::Offset(block, start + buffer.offset_bytes)
                }
                Arg::Scalar { index, wide } => match bindings.scalar_value(&signature.scalars[index]) {
                    Scalar::Real(real) if wide => Value::Bits(real.to_bits()),
                    Scalar::Real(real) => Value::Float(real as f32),
                    Scalar::Bits(bits) => Value::Bits(bits),
                },
                Arg::Bytes(ref bytes) => Value::Bytes(&bytes[..]),
                Arg::Local(bytes) => Value::Local(bytes),
            });
            guard.launch(launch.entry, kernel, values, &Grid::line(&launch.groups, launch.group_size))?;
        }
        Ok(())
    }
}

fn place_of(tensor: &Tensor) -> (Option<&Arc<Block>>, usize) {
    (Some(&tensor.block), tensor.offset_bytes)
}

/// Such as `conv backward f16 [8, 64, 56, 56] [64, 64, 3, 3] by winograd_4x4`.
fn label(problem: &Problem, plan: &Recipe) -> String {
    let mut words = vec![problem.op().to_owned()];
    words.extend(problem.fields().get("fn").and_then(|function| function.as_str()).map(String::from));
    words.extend(problem.settings().is_backward().then(|| "backward".into()));
    words.push(problem.dtype().to_string());
    let inputs = problem.signature().operands.iter().filter(|operand| operand.role == Role::Input);
    words.extend(inputs.take(2).map(|operand| format!("{:?}", operand.spec.shape())));
    words.extend((plan.algorithm != problem.op()).then(|| format!("by {}", plan.algorithm)));
    words.join(" ")
}
