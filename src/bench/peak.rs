//! Measures a device's peak arithmetic and memory speed, which bound a roofline.

use serde::{Deserialize, Serialize};

use super::time_once;
use crate::check::Operands;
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
const RUNS: usize = 5;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Peak {
    /// Multiply-adds in f32, each counted as two operations.
    pub gflops: f64,
    /// Bytes read plus bytes written.
    pub gigabytes_per_second: f64,
}

impl Peak {
    pub fn measure(device: &Device) -> Result<Self> {
        let info = device.planning_info();
        let fastest = |executable: &Executable, bindings: &Bindings<'_>| {
            (0..RUNS).try_fold(f64::INFINITY, |best, _| time_once(executable, bindings).map(|time| best.min(time)))
        };

        // The work grows until a launch's own cost no longer counts.
        let mut probe = Probe::arithmetic(info);
        let gflops = loop {
            let problem = probe.problem()?;
            let (executable, operands) = (
                Executable::plan_with(device, &problem, &serde_json::json!({}))?,
                Operands::random(device, &problem, 0)?,
            );
            let time = fastest(&executable, &operands.bindings(None))?;
            if time > 2e3 || probe.steps >= 1 << 20 {
                break problem.flops() / time / 1e3;
            }
            probe.steps *= 4;
        };

        let problem = Probe::copy(info).problem()?;
        let (executable, spec) =
            (Executable::plan_with(device, &problem, &serde_json::json!({}))?, &problem.signature().operands[0].spec);
        let (x, y) = (Tensor::empty(device, spec)?, Tensor::empty(device, spec)?);
        // Memory that was never written may all be one page.
        executable.run(&Bindings::default().tensor("x", &y).tensor("y", &x))?;
        let time = fastest(&executable, &Bindings::default().tensor("x", &x).tensor("y", &y))?;
        Ok(Self { gflops, gigabytes_per_second: super::bytes_moved(&problem) / time / 1e3 })
    }

    /// The least time in microseconds for this much work: that of whichever limit it meets first.
    pub fn least_time(&self, flops: f64, bytes: f64) -> f64 {
        (flops / self.gflops).max(bytes / self.gigabytes_per_second) / 1e3
    }
}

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

    /// Large enough to overflow the last cache.
    fn copy(device: &DeviceInfo) -> Self {
        let bytes = (device.global_bytes / 16).min(device.max_buffer_bytes).min(128 << 20) as usize;
        let Self { group_size, width, .. } = Self::arithmetic(device);
        let (width, steps) = if device.is_cpu() { (width.min(4), 4096) } else { (4, 4) };
        Self { copy: true, groups: (bytes / (4 * group_size * width * steps)).max(1), group_size, width, steps }
    }

    pub fn problem(self) -> Result<Problem> {
        ops::problem(self, Settings::default())
    }

    fn lanes(&self) -> usize {
        self.groups * self.group_size * self.width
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
