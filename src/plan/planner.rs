//! Finds parameters that fit, and plans with them.

use super::{Parameters, PlanBuilder, Problem, Recipe};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure_fits};

/// Parameters on offer, and where they come from.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub parameters: Parameters,
    pub origin: String,
}

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub device: &'a DeviceInfo,
    /// Tuned parameters to try before the defaults, best first.
    pub suggest: &'a dyn Fn(&Problem) -> Vec<Candidate>,
    /// Vets a plan against what only the compiled kernels can tell.
    pub vet: &'a dyn Fn(&Recipe) -> Result<()>,
    /// Hears of each candidate that was passed over.
    pub skipped: &'a dyn Fn(&Problem, &Candidate, &Error),
    /// Uses 64-bit indices even for small tensors, so that tests can run those kernels.
    pub wide_indices: bool,
}

impl<'a> Planner<'a> {
    /// Plans with untuned defaults and no driver.
    pub fn new(device: &'a DeviceInfo) -> Self {
        Self { device, suggest: &|_| Vec::new(), vet: &|_| Ok(()), skipped: &|_, _, _| (), wide_indices: false }
    }

    /// Plans with the first parameters that fit: a suggestion, the default, or one from the search space.
    pub fn plan(&self, problem: &Problem) -> Result<Recipe> {
        self.check_operands(problem)?;
        let attempt = |candidate: Candidate| match self.plan_with(problem, &candidate.parameters) {
            Ok(plan) => Ok(Recipe { origin: candidate.origin, ..plan }),
            Err(error) => {
                (self.skipped)(problem, &candidate, &error);
                Err(error)
            }
        };
        if let Some(plan) = (self.suggest)(problem).into_iter().find_map(|candidate| attempt(candidate).ok()) {
            return Ok(plan);
        }
        attempt(Candidate { parameters: problem.default_parameters(self.device), origin: "default".into() }).or_else(
            |refusal| {
                let mut fallbacks = problem.space(self.device).into_iter();
                let plan = fallbacks.find_map(|parameters| self.plan_with(problem, &parameters).ok()).ok_or(refusal)?;
                Ok(Recipe { origin: "fallback".into(), ..plan })
            },
        )
    }

    /// Plans with exactly these parameters.
    pub fn plan_with(&self, problem: &Problem, parameters: &Parameters) -> Result<Recipe> {
        self.check_operands(problem)?;
        let mut builder = PlanBuilder::new(*self, problem, parameters);
        if problem.signature().operands.iter().any(|operand| operand.is_written() && !operand.spec.is_empty()) {
            problem.add_launches(&mut builder, parameters)?;
        }
        let plan = builder.finish();
        if let Some(wanted) = &problem.settings().algorithm {
            ensure_fits!(plan.algorithm == *wanted, "algorithm {wanted} was asked for, not {}", plan.algorithm);
        }
        (self.vet)(&plan)?;
        Ok(plan)
    }

    fn check_operands(&self, problem: &Problem) -> Result<()> {
        let (device, limit) = (&self.device.name, self.device.max_buffer_bytes);
        for operand in &problem.signature().operands {
            let (name, bytes) = (&operand.name, operand.spec.span_bytes() as u64);
            ensure_fits!(bytes <= limit, "too large: {name} takes {bytes} bytes, and {device} allows {limit} a buffer");
            ensure_fits!(operand.spec.dtype != DType::F64 || self.device.has_f64, "dtype: {device} has no f64");
        }
        // A field may be finite as JSON holds it, and yet overflow the kernel's type.
        for &(name, value) in &problem.signature().scalars {
            problem.interface().domain(name)?.check(name, value, problem.dtype().accumulator())?;
        }
        Ok(())
    }
}
