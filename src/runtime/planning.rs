//! Chooses the parameters for a problem on a real device.

use super::{Device, DeviceOptions, Executable};
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result, ensure_fits};
use crate::plan::{Candidate, Parameters, Plan, Planner, Problem};

/// Where a device's tuned parameters come from.
pub struct ParameterSource {}

impl ParameterSource {
    pub fn new(_: &DeviceInfo, _: &DeviceOptions) -> Result<Self> {
        Ok(Self {})
    }

    fn suggest(&self, _: &Problem) -> Vec<Candidate> {
        Vec::new()
    }
}

impl Executable {
    /// Plans `problem` with the best parameters known, and compiles it.
    pub fn plan(device: &Device, problem: &Problem) -> Result<Self> {
        Self::planned_by(device, problem, |planner| planner.plan(problem))
    }

    /// Plans `problem` with exactly these parameters, and compiles it.
    pub fn plan_with(device: &Device, problem: &Problem, parameters: &Parameters) -> Result<Self> {
        Self::planned_by(device, problem, |planner| planner.plan_with(problem, parameters))
    }

    /// The plan that `problem` would get, without compiling it.
    pub fn recipe_only(device: &Device, problem: &Problem) -> Result<Plan> {
        let suggest = |problem: &Problem| device.0.parameters.suggest(problem);
        Planner { suggest: &suggest, ..Planner::new(device.planning_info()) }.plan(problem)
    }

    /// Compiles the plan that `choose` makes with the device's planner.
    pub fn planned_by(
        device: &Device,
        problem: &Problem,
        choose: impl FnOnce(Planner<'_>) -> Result<Plan>,
    ) -> Result<Self> {
        let planner = Planner {
            suggest: &|problem| device.0.parameters.suggest(problem),
            vet: &|plan| check_kernel_limits(device, plan),
            skipped: &report_skipped,
            ..Planner::new(device.planning_info())
        };
        Self::new(device, problem, choose(planner)?)
    }
}

fn report_skipped(problem: &Problem, candidate: &Candidate, error: &Error) {
    let level = if matches!(error, Error::Build { .. }) { log::Level::Warn } else { log::Level::Debug };
    log::log!(level, "{} parameters {} do not fit {problem}: {error}", candidate.origin, candidate.parameters);
}

fn check_kernel_limits(device: &Device, plan: &Plan) -> Result<()> {
    for launch in plan.all_launches() {
        let kernel = device.0.kernels.kernel(&device.0.queue, &launch.source, launch.entry)?;
        let (entry, size, most) = (launch.entry, launch.group_size, kernel.max_group_size);
        ensure_fits!(size <= most, "kernel {entry} can run in groups of {most}, not {size}");
        let (needed, limit) = (kernel.local_bytes, device.planning_info().local_bytes);
        ensure_fits!(needed <= limit, "kernel {entry} takes {needed} bytes of local memory, over the limit of {limit}");
    }
    Ok(())
}
