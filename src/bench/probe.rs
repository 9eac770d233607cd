//! The kernel that measures a device itself: multiply-adds on registers, or a copy.

use serde::{Deserialize, Serialize};

use super::throughput::time_runs;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::Result;
use crate::ops;
use crate::plan::{
    Declared, Fields, HostTensors, Kernel, Operand, Operation, Parts, PlanBuilder, Problem, Random, Reference,
    Settings, Signature, cl_source,
};
use crate::runtime::{Bindings, Device, Executable, Tensor};

const CHAINS: usize = 12;

/// One launch of `peak.cl`. It is not among the operations that problem files can name.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Probe {
    copy: bool,
    groups: usize,
    group_size: usize,
    width: usize,
    steps: usize,
}

impl Probe {
    pub fn arithmetic(device: &DeviceInfo) -> Self {
        let (group_size, width) =
            if device.is_cpu() { (1, device.vector_width) } else { (device.max_group_size.min(256), 1) };
        Self { copy: false, groups: device.cores() * 32, group_size, width, steps: 64 }
    }

    /// The same with about this many steps in each chain. With none it is the least launch: one idle group.
    pub fn with_steps(self, steps: usize) -> Self {
        Self { steps: steps.next_multiple_of(8), groups: if steps == 0 { 1 } else { self.groups }, ..self }
    }

    /// Large enough to overflow the last cache.
    pub(super) fn copy(device: &DeviceInfo) -> Self {
        let wanted = (2 * device.cache_bytes).clamp(128 << 20, 512 << 20);
        let bytes = wanted.min(device.global_bytes / 16).min(device.max_buffer_bytes) as usize;
        let Self { group_size, width, .. } = Self::arithmetic(device);
        let (width, steps) = if device.is_cpu() { (width.min(4), 4096) } else { (4, 4) };
        Self { copy: true, groups: (bytes / (4 * group_size * width * steps)).max(1), group_size, width, steps }
    }

    pub fn problem(self) -> Result<Problem> {
        ops::problem(self, Settings::default())
    }

    /// Compiles the probe, gives it operands, and runs it once, since a first launch is slow.
    pub fn load(self, device: &Device) -> Result<LoadedProbe> {
        let executable = Executable::plan_with(device, &self.problem()?, &serde_json::json!({}))?;
        let spec = &executable.problem().signature().operands[0].spec;
        // Memory that was never written may all be one page, and some GPUs compress memory that is all alike.
        let mut random = Random::with_seed(0);
        let noise: Vec<_> = (0..4099).map(|_| random.f32()).collect();
        let x =
            Tensor::from_slice(device, spec.shape(), &noise.repeat(spec.len().div_ceil(noise.len()))[..spec.len()])?;
        let probe = LoadedProbe { x, y: Tensor::empty(device, spec)?, executable };
        probe.time(1).map(|_| probe)
    }

    fn lanes(&self) -> usize {
        self.groups * self.group_size * self.width
    }
}

pub struct LoadedProbe {
    pub(super) executable: Executable,
    x: Tensor,
    y: Tensor,
}

impl LoadedProbe {
    /// The microseconds of `runs` runs and one wait.
    pub fn time(&self, runs: usize) -> Result<f64> {
        let bindings = Bindings::default().tensor("x", &self.x).tensor("y", &self.y);
        time_runs(self.executable.device(), runs, &mut || self.executable.run(&bindings))
    }
}

impl Fields for Probe {
    const OP: &'static str = "peak";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const HAS_BACKWARD: bool = false;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        Ok(*self)
    }

    fn sample(random: &mut Random) -> Self {
        Self { copy: random.bool(), groups: random.usize(1..9), group_size: 1, width: 4, steps: 8 }
    }

    fn ragged(&self) -> Self {
        Self { groups: 3, ..*self }
    }
}

impl Operation for Probe {
    type Parameters = Parts;

    fn signature(&self, _: &Settings) -> Result<Signature> {
        let shape = [self.lanes() * if self.copy { self.steps } else { 1 }];
        Ok(Signature::new([Operand::input("x", DType::F32, &shape)?, Operand::output("y", DType::F32, &shape)?]))
    }

    fn flops(&self, _: &Problem) -> f64 {
        if self.copy { 0.0 } else { 2.0 * self.lanes() as f64 * (self.steps * CHAINS) as f64 }
    }

    fn default(&self, _: &Problem, _: &DeviceInfo) -> Parts {
        Parts {}
    }

    fn space(&self, _: &Problem, _: &DeviceInfo) -> Vec<Parts> {
        Vec::new()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, _: &Parts) -> Result<()> {
        let kernel = Kernel::new("peak", DType::F32, &[cl_source!("bench/peak.cl")])
            .define("COPY", self.copy)
            .define("WIDTH", self.width)
            .define("CHAINS", CHAINS)
            .buffer(plan.operand("x")?.buffer)
            .buffer(plan.operand("y")?.buffer)
            .size("steps", self.steps);
        plan.launch(kernel, self.groups, self.group_size)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        Reference::default().each("y", |index| {
            let x = inputs.get("x")[index];
            let chain = |start: usize| (0..self.steps).fold(start as f64, |sum, _| sum * 0.25 * x + x);
            if self.copy { x } else { (0..CHAINS).map(chain).sum() }
        })
    }
}
