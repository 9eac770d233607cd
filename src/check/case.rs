//! One problem and one way to plan it, in a form that can be printed and run again.

use std::cell::RefCell;

use super::Trial;
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result, ensure_fits};
use crate::order::Order;
use crate::plan::{Candidate, Planner, Problem, Random, Recipe};
use crate::runtime::{Device, Executable};

#[derive(Clone, Debug)]
pub struct Case {
    pub problem: Problem,
    /// 0 is the plan that a caller gets. Any other number seeds a draw from the search space of each part.
    pub variant: u64,
}

impl Case {
    /// The plan without a profile or a driver, which shows what the case would exercise.
    pub fn recipe(&self, device: &DeviceInfo) -> Result<Recipe> {
        self.plan_by(Planner::new(device))
    }

    pub fn compile(&self, device: &Device) -> Result<Executable> {
        Executable::planned_by(device, &self.problem, |planner| {
            // Falling back from a kernel that fails to build would hide it.
            let broken = RefCell::new(None);
            let vet = |plan: &Recipe| {
                ensure_fits!(broken.borrow().is_none(), "a kernel has failed to build");
                (planner.vet)(plan).inspect_err(|error| {
                    if !matches!(error, Error::Unsupported(_)) {
                        broken.borrow_mut().get_or_insert(Error::Fault(format!("{error} with {}", plan.parameters)));
                    }
                })
            };
            let plan = self.plan_by(Planner { vet: &vet, ..planner });
            broken.take().map_or(plan, Err)
        })
    }

    fn plan_by(&self, planner: Planner<'_>) -> Result<Recipe> {
        if self.variant == 0 {
            return planner.plan(&self.problem);
        }
        let random = RefCell::new(Random::with_seed(self.variant));
        let wide_indices = random.borrow_mut().u8(..4) == 0;
        let suggest = |problem: &Problem| shuffled_space(problem, planner.device, &mut random.borrow_mut());
        Planner { suggest: &suggest, skipped: &|_, _, _| (), wide_indices, ..planner }.plan(&self.problem)
    }
}

fn shuffled_space(problem: &Problem, device: &DeviceInfo, random: &mut Random) -> Vec<Candidate> {
    let mut space = problem.space(device);
    random.shuffle(&mut space);
    // An algorithm with few candidates is as likely as one with many.
    let mut algorithms: Vec<_> = space.iter().map(|parameters| parameters["algorithm"].as_str()).collect();
    algorithms.order_by(Ord::cmp);
    algorithms.dedup();
    let first = random.choice(algorithms).flatten().map(String::from);
    space.order_by_key(|parameters| parameters["algorithm"].as_str() != first.as_deref());
    space.into_iter().map(|parameters| Candidate { parameters, origin: "sampled".into() }).collect()
}

impl Trial {
    /// As [`Trial::fault`], with the parameters that were at fault.
    pub fn explained_fault(&self, executable: &Executable) -> Result<Option<String>> {
        let plan = executable.recipe();
        let parts: String = plan.parts.iter().map(|part| format!(" {}", part.parameters)).collect();
        Ok(self.fault(executable)?.map(|fault| format!("{fault}, with {}{parts}", plan.parameters)))
    }
}

/// Checks the device's own plan and `candidates` others. Gives a line that reproduces each wrong result.
pub fn check_problem(device: &Device, problem: &Problem, seed: u64, candidates: usize) -> Result<Vec<String>> {
    let trial = Trial::new(device, problem, seed)?;
    let mut random = Random::with_seed(seed);
    let mut faults = Vec::new();
    for variant in std::iter::once(0).chain((0..candidates).map(|_| random.u64(1..1_000_000))) {
        let executable = Case { problem: problem.clone(), variant }.compile(device)?;
        let fault = trial.explained_fault(&executable)?;
        faults.extend(fault.map(|fault| format!("{fault}: {problem} --variant {variant} --seed {seed}")));
    }
    Ok(faults)
}
