//! What an operation writes its plan into.

use super::{Arg, Buffer, Kernel, Launch, Parameters, Part, Place, Planner, Problem, Recipe, Scalar, Schedule};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Result, ensure_fits, invalid, unsupported};
use crate::machine::GpuCore;
use crate::shape::{Layout, TensorSpec};

/// Scratch and packed allocations start on a boundary that suits every vector type and cache line.
const ALLOCATION_ALIGNMENT: usize = 256;

/// Tensors up to this size use 32-bit indices, with room for a kernel to step past the end before it checks.
const NARROW_INDEX_LIMIT: usize = 1 << 30;

/// Display watchdogs kill a kernel after two seconds. A launch may take this many cycles at the device's peak rate:
/// a quarter of a second at 1 GHz, which leaves room for a kernel that reaches a fifth of the peak.
const LAUNCH_CYCLES: f64 = (1u64 << 28) as f64;

/// A CPU driver keeps a whole group's private arrays on one thread's stack, and a GPU's core has no more registers.
const GROUP_PRIVATE_BYTES: usize = 512 << 10;

/// A tensor as a plan sees it.
#[derive(Clone, Debug)]
pub struct View {
    pub buffer: Buffer,
    pub spec: TensorSpec,
}

impl View {
    /// Dense elements of this view as `shape`, starting `skipped` in.
    pub fn reshaped(&self, skipped: usize, shape: &[usize]) -> View {
        let spec = TensorSpec { shape: shape.into(), strides: Layout::ChannelsFirst.strides(shape), ..self.spec };
        View { buffer: self.buffer.advanced(skipped * spec.dtype().size()), spec }
    }
}

pub struct PlanBuilder<'a> {
    pub problem: &'a Problem,
    pub device: &'a DeviceInfo,
    planner: Planner<'a>,
    plan: Recipe,
    scratch_in_use: usize,
    largest_tensor: usize,
}

impl<'a> PlanBuilder<'a> {
    pub(super) fn new(planner: Planner<'a>, problem: &'a Problem, parameters: &Parameters) -> Self {
        let algorithm = parameters["algorithm"].as_str().filter(|&name| name != "parts");
        let algorithm = algorithm.or(problem.settings().algorithm.as_deref());
        let plan = Recipe {
            algorithm: algorithm.unwrap_or(problem.op()).into(),
            parameters: parameters.clone(),
            origin: "caller".into(),
            ..Recipe::default()
        };
        let sizes = problem.signature().operands.iter().map(|operand| operand.spec.span().max(operand.spec.len()));
        let largest_tensor = sizes.max().unwrap_or(0);
        Self { problem, device: planner.device, planner, plan, scratch_in_use: 0, largest_tensor }
    }

    /// The operand `name`, if this problem has it.
    pub fn optional(&self, name: &str) -> Option<View> {
        self.problem.view(name).ok()
    }

    pub fn operand(&self, name: &str) -> Result<View> {
        self.problem.view(name)
    }

    /// The run-time scalar `name`, as a kernel argument.
    pub fn scalar(&self, name: &str) -> Result<Arg> {
        self.problem.scalar(name)
    }

    /// The bytes of scratch that may still be taken.
    pub fn scratch_left(&self) -> usize {
        let limit = self.problem.settings().scratch_limit.unwrap_or(self.device.default_scratch_limit());
        let limit = limit.min(usize::try_from(self.device.max_buffer_bytes).unwrap_or(usize::MAX));
        limit.saturating_sub(self.scratch_in_use.next_multiple_of(ALLOCATION_ALIGNMENT))
    }

    /// A dense temporary tensor. It holds rubbish until a launch writes it.
    pub fn scratch(&mut self, dtype: DType, shape: &[usize]) -> Result<View> {
        let spec = TensorSpec::new(dtype, shape)?;
        self.largest_tensor = self.largest_tensor.max(spec.span());
        Ok(View { buffer: self.take_scratch(spec.span_bytes())?, spec })
    }

    fn take_scratch(&mut self, bytes: usize) -> Result<Buffer> {
        let left = self.scratch_left();
        ensure_fits!(
            bytes <= left,
            "{} needs {bytes} bytes of scratch, and scratch_limit leaves {left}",
            self.plan.algorithm
        );
        if bytes == 0 {
            return Ok(Buffer::NONE);
        }
        let start = self.scratch_in_use.next_multiple_of(ALLOCATION_ALIGNMENT);
        self.scratch_in_use = start + bytes;
        self.plan.scratch_bytes = self.plan.scratch_bytes.max(self.scratch_in_use);
        Ok(Buffer::at(Place::Scratch).advanced(start))
    }

    /// Runs `steps`, then frees the scratch that they took for later launches to use again.
    pub fn scope<T>(&mut self, steps: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let in_use = self.scratch_in_use;
        let result = steps(self);
        self.scratch_in_use = in_use;
        result
    }

    /// A tensor that `fill` makes from the weights alone: once if the problem is `packed`, else in every run.
    pub fn prepared(
        &mut self,
        dtype: DType,
        shape: &[usize],
        fill: impl FnOnce(&mut Self, &View) -> Result<()>,
    ) -> Result<View> {
        if !self.problem.settings().packed {
            let view = self.scratch(dtype, shape)?;
            self.scope(|plan| fill(plan, &view))?;
            return Ok(view);
        }
        let spec = TensorSpec::new(dtype, shape)?;
        self.largest_tensor = self.largest_tensor.max(spec.span());
        let view = View { buffer: self.take_packed(spec.span_bytes())?, spec };
        let first = self.plan.launches.len();
        self.scope(|plan| fill(plan, &view))?;
        self.plan.packing.extend(self.plan.launches.drain(first..));
        Ok(view)
    }

    /// Makes every launch so far that points into `from` point into `to` instead.
    pub fn redirect(&mut self, from: Place, to: Buffer) {
        for arg in self.plan.launches.iter_mut().flat_map(|launch| &mut launch.args) {
            match arg {
                Arg::Buffer(buffer) if buffer.place == from => *buffer = to.advanced(buffer.offset_bytes),
                _ => {}
            }
        }
    }

    /// The plan as far as it has been made.
    pub fn so_far(&self) -> &Recipe {
        &self.plan
    }

    fn take_packed(&mut self, bytes: usize) -> Result<Buffer> {
        let start = self.plan.packed_bytes.next_multiple_of(ALLOCATION_ALIGNMENT);
        let end = start.saturating_add(bytes);
        ensure_fits!(end as u64 <= self.device.max_buffer_bytes, "too large: the packed weights take {end} bytes");
        if bytes > 0 {
            self.plan.packed_bytes = end;
        }
        Ok(Buffer::at(Place::Packed).advanced(start))
    }

    /// Constant data that the plan keeps on the device. One that grows with the problem starts from `blank_table`.
    pub fn table<T: bytemuck::NoUninit>(&mut self, values: &[T]) -> Buffer {
        self.keep_table(bytemuck::cast_slice(values).into())
    }

    /// Zeroed bytes to fill and give to `keep_table`, or an error where a `Vec` would abort the process.
    pub fn blank_table(&self, bytes: usize) -> Result<Vec<u8>> {
        bytemuck::try_zeroed_vec(bytes)
            .map_err(|()| unsupported!("too large: the host cannot hold a table of {bytes} bytes"))
    }

    pub fn keep_table(&mut self, table: Vec<u8>) -> Buffer {
        let tables = &mut self.plan.tables;
        let index = tables.iter().position(|known| *known == table).unwrap_or_else(|| {
            tables.push(table);
            tables.len() - 1
        });
        Buffer::at(Place::Table(index))
    }

    /// States that these launches round more than the operation's plain definition does: by up to `share` of an
    /// output's largest magnitude. The checker and the tuner hold the plan, and any that it is a part of, to that.
    pub fn allow_error(&mut self, share: f64) {
        self.plan.allowed_error = self.plan.allowed_error.max(share);
    }

    pub fn set_schedule(&mut self, schedule: Schedule) {
        self.plan.schedule = Some(schedule);
    }

    /// Runs `kernel` on `groups` work-groups of `group_size` items each.
    pub fn launch(&mut self, kernel: Kernel, groups: usize, group_size: usize) -> Result<()> {
        let DeviceInfo { max_group_size, local_bytes, .. } = *self.device;
        ensure_fits!(
            (1..=max_group_size).contains(&group_size),
            "a work-group of {group_size} items does not fit the device's limit of {max_group_size}"
        );
        let needed = kernel.local_bytes;
        ensure_fits!(needed <= local_bytes, "{needed} bytes of local memory are over the device's {local_bytes}");
        let private = kernel.private_bytes.saturating_mul(group_size);
        ensure_fits!(
            private <= GROUP_PRIVATE_BYTES,
            "a work-group's {private} bytes of private memory are over the limit of {GROUP_PRIVATE_BYTES}"
        );
        if groups == 0 {
            return Ok(());
        }
        let largest = self.largest_tensor.max(groups.saturating_mul(group_size)).max(kernel.largest_size());
        let wide = self.planner.wide_indices || largest > NARROW_INDEX_LIMIT;
        let pieces = self.pieces(&kernel);
        // Drivers with 32-bit grids take no more than this.
        let step = groups.div_ceil(pieces).min(i32::MAX as usize / group_size);
        let launch = kernel.assemble(group_size, wide, self.device.is_cpu());
        launch.check_arguments(self.device)?;
        for first in (0..groups).step_by(step) {
            self.plan.launches.push(Launch { groups: first..groups.min(first + step), ..launch.clone() });
        }
        Ok(())
    }

    /// How many launches keep `kernel` safe from a display's watchdog.
    fn pieces(&self, kernel: &Kernel) -> usize {
        if self.device.is_cpu() {
            return 1;
        }
        let core = GpuCore::of(self.device);
        let slowdown = if kernel.real == DType::F64 { core.f64_slowdown } else { 1 };
        let flops_per_cycle = (2 * core.lanes * self.device.cores()) as f64 / slowdown as f64;
        (kernel.flops / flops_per_cycle / LAUNCH_CYCLES).ceil().max(1.0) as usize
    }

    /// Runs another problem here, with its own tuned parameters.
    ///
    /// `operands` gives the place of each of its operands. Its scalars take the run-time values of ours where
    /// `scalars` pairs them (its name, then ours), and otherwise keep the values in its fields.
    pub fn part(&mut self, problem: &Problem, operands: &[(&str, Buffer)], scalars: &[(&str, &str)]) -> Result<()> {
        let part = self.planner.plan(problem)?;
        let scratch = self.scope(|plan| plan.take_scratch(part.scratch_bytes))?;
        let packed = self.take_packed(part.packed_bytes)?;
        let tables: Vec<_> = part.tables.into_iter().map(|table| self.keep_table(table)).collect();
        let signature = problem.signature();
        let adopt_arg = |arg: Arg| -> Result<Arg> {
            match arg {
                Arg::Buffer(Buffer { place, offset_bytes }) => {
                    let start = match place {
                        Place::Operand(index) => {
                            let name = &signature.operands[index].name;
                            let given = operands.iter().find(|(given, _)| given == name);
                            given.ok_or_else(|| invalid!("missing operand {name}"))?.1
                        }
                        Place::Scratch => scratch,
                        Place::Packed => packed,
                        Place::Table(index) => tables[index],
                        Place::Fault | Place::Nowhere => Buffer::at(place),
                    };
                    Ok(Arg::Buffer(start.advanced(offset_bytes)))
                }
                Arg::Scalar { index, wide } => {
                    let (name, value) = signature.scalars[index];
                    let ours = scalars.iter().find(|(theirs, _)| *theirs == name);
                    ours.map_or(Ok(Arg::constant(value, wide)), |(_, ours)| self.scalar(ours))
                }
                fixed => Ok(fixed),
            }
        };
        let adopt = |launches: Vec<Launch>| -> Result<Vec<Launch>> {
            let adopt_launch = |launch: Launch| {
                Ok(Launch { args: launch.args.into_iter().map(adopt_arg).collect::<Result<_>>()?, ..launch })
            };
            launches.into_iter().map(adopt_launch).collect()
        };
        let (packing, launches) = (adopt(part.packing)?, adopt(part.launches)?);
        self.plan.packing.extend(packing);
        self.plan.launches.extend(launches);

        // A plan with no algorithm of its own is described by its first part of the same operation.
        if problem.op() == self.problem.op() && self.plan.algorithm == self.problem.op() {
            self.plan.algorithm = part.algorithm;
        }
        self.plan.schedule = self.plan.schedule.or(part.schedule);
        self.allow_error(part.allowed_error);
        if part.parts.is_empty() {
            self.plan.parts.push(Part { problem: problem.clone(), parameters: part.parameters, origin: part.origin });
        }
        self.plan.parts.extend(part.parts);
        Ok(())
    }

    pub(super) fn finish(self) -> Recipe {
        self.plan
    }
}

impl Launch {
    /// What its arguments count against the device's limit, at most.
    pub fn argument_bytes(&self) -> usize {
        let bytes = |arg: &Arg| match arg {
            Arg::Buffer(_) => 16,
            Arg::Scalar { .. } | Arg::Local(_) => 8,
            Arg::Bytes(bytes) => bytes.len().next_multiple_of(8),
        };
        self.args.iter().map(bytes).sum()
    }

    pub fn check_arguments(&self, device: &DeviceInfo) -> Result<()> {
        let (entry, taken, most) = (self.entry, self.argument_bytes(), device.max_argument_bytes);
        ensure_fits!(taken <= most, "too large: {entry}'s arguments take {taken} bytes, and the device allows {most}");
        Ok(())
    }
}

impl Arg {
    /// A scalar whose value is known when planning.
    pub fn constant(value: Scalar, wide: bool) -> Arg {
        Arg::Bytes(match value {
            Scalar::Real(real) if wide => real.to_ne_bytes().into(),
            Scalar::Real(real) => (real as f32).to_ne_bytes().into(),
            Scalar::Bits(bits) => bits.to_ne_bytes().into(),
        })
    }
}
