//! Runs a problem on dense copies of the operands whose strides its kernels do not take.

use crate::device_info::DeviceInfo;
use crate::engines::map;
use crate::error::Result;
use crate::plan::{
    HostTensors, Operand, Operation, Parts, PlanBuilder, Problem, Reference, Role, Settings, Signature, View,
};

struct Staged {
    dense: Problem,
}

fn needs_copy(operand: &Operand) -> bool {
    operand.restrided && !operand.any_strides
}

pub fn staged(problem: Problem) -> Result<Problem> {
    if !problem.signature().operands.iter().any(needs_copy) {
        return Ok(problem);
    }
    let mut settings = problem.settings().clone();
    for operand in problem.signature().operands.iter().filter(|operand| needs_copy(operand)) {
        settings.strides.remove(&operand.name);
        settings.unaligned.remove(&operand.name);
    }
    let dense = problem.revalidated(settings)?;
    Ok(problem.planned_by(Staged { dense }))
}

impl Operation for Staged {
    type Parameters = Parts;

    fn signature(&self, _: &Settings) -> Result<Signature> {
        Ok(self.dense.signature().clone())
    }

    fn flops(&self, _: &Problem) -> f64 {
        self.dense.flops()
    }

    fn default(&self, _: &Problem, _: &DeviceInfo) -> Parts {
        Parts {}
    }

    fn space(&self, _: &Problem, _: &DeviceInfo) -> Vec<Parts> {
        Vec::new()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, _: &Parts) -> Result<()> {
        let (mut places, mut results) = (Vec::new(), Vec::new());
        for (given, dense) in plan.problem.signature().operands.iter().zip(&self.dense.signature().operands) {
            let mut view = plan.operand(&given.name)?;
            if needs_copy(given) {
                let buffer = plan.scratch(dense.spec.dtype, &[dense.spec.span()])?.buffer;
                let copy = View { buffer, spec: dense.spec.clone() };
                if given.role != Role::Output {
                    map::copy(plan, &view, &copy)?;
                }
                if given.is_written() {
                    results.push((copy.clone(), view));
                }
                view = copy;
            }
            places.push((given.name.as_str(), view.buffer));
        }
        let scalars: Vec<_> = self.dense.signature().scalars.iter().map(|&(name, _)| (name, name)).collect();
        plan.part(&self.dense, &places, &scalars).or_else(|_| {
            // The copies took some of the scratch that the dense problem counted on.
            let settings = Settings { scratch_limit: Some(plan.scratch_left()), ..self.dense.settings().clone() };
            plan.part(&self.dense.revalidated(settings)?, &places, &scalars)
        })?;
        results.iter().try_for_each(|(copy, view)| map::copy(plan, copy, view))
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        self.dense.reference(inputs)
    }

    fn tolerance(&self) -> f64 {
        self.dense.f32_tolerance()
    }
}
