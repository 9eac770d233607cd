//! Runs candidates in this process.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::testbed::{Attempt, Failure, Testbed};
use crate::bench::{LoadedProbe, Probe, Rotating, Rotation, time_runs};
use crate::check::Trial;
use crate::error::{Error, Result};
use crate::plan::{Parameters, Planner, Problem, Recipe};
use crate::runtime::{Device, Executable};

/// Enough for the finalists, which are timed by turns.
const PLANS_KEPT: usize = 6;
const SEED: u64 = 1;

pub struct InProcess {
    device: Device,
    start: Instant,
    prepared: Option<Prepared>,
    /// The last one used, and its steps.
    probe: Option<(usize, LoadedProbe)>,
}

struct Prepared {
    trial: Trial,
    rotation: Rotation,
    /// The most recently used first.
    plans: VecDeque<(Parameters, Rotating)>,
}

impl InProcess {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), start: Instant::now(), prepared: None, probe: None }
    }

    fn try_time(&mut self, parameters: &Parameters, runs: usize) -> Result<f64, Failure> {
        let Prepared { trial, rotation, plans } =
            self.prepared.as_mut().ok_or(Failure::Unfit("no problem is prepared".into()))?;
        let kept = plans.iter().position(|(known, _)| known == parameters);
        let mut plan = match kept.and_then(|index| plans.remove(index)) {
            Some((_, plan)) => plan,
            None => {
                plans.truncate(PLANS_KEPT - 1);
                let executable = Executable::plan_with(&self.device, trial.operands().problem(), parameters);
                // Nothing has run yet, so a lack of memory is just that.
                let executable = executable.map_err(|error| match error {
                    Error::OutOfMemory(why) => Failure::Unfit(why),
                    error => Failure::while_planning(error),
                })?;
                rotation.prepare(trial.operands(), executable).map_err(Failure::while_running)?
            }
        };
        let time = time_runs(&self.device, runs, &mut || rotation.enqueue(&mut plan));
        plans.push_front((parameters.clone(), plan));
        time.map_err(Failure::while_running)
    }

    fn try_verify(&self, problem: &Problem, parameters: &Parameters) -> Result<(), Failure> {
        let executable = Executable::plan_with(&self.device, problem, parameters).map_err(Failure::while_planning)?;
        let fault = match self.prepared.as_ref().map(|prepared| &prepared.trial) {
            Some(trial) if trial.operands().problem().identity() == problem.identity() => trial.fault(&executable),
            _ => Trial::new(&self.device, problem, SEED).and_then(|trial| trial.fault(&executable)),
        };
        fault.map_err(Failure::while_running)?.map_or(Ok(()), |fault| Err(Failure::Wrong(fault)))
    }

    /// Once one candidate has lost the device, the others must not be blamed for failing on it.
    fn check_alive(&self) -> Result<()> {
        self.device.flush()
    }
}

impl Testbed for InProcess {
    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn prepare(&mut self, problem: &Problem) -> Attempt<()> {
        self.prepared = None;
        self.check_alive()?;
        // The parts of this problem may have been tuned just now.
        self.device.reload_profiles()?;
        let prepared = Trial::new(&self.device, problem, SEED).and_then(|trial| {
            Ok(Prepared { rotation: Rotation::new(trial.operands())?, trial, plans: VecDeque::new() })
        });
        Ok(prepared.map(|prepared| self.prepared = Some(prepared)).map_err(Failure::while_planning))
    }

    fn compile(&mut self, candidates: &[Parameters]) -> Result<()> {
        let Some(Prepared { trial, .. }) = &self.prepared else { return Ok(()) };
        let (profiles, info) = (self.device.profiles(), self.device.planning_info());
        let planner = Planner { suggest: &|part| profiles.suggest(part, info), ..Planner::new(info) };
        let plan = |parameters| planner.plan_with(trial.operands().problem(), parameters).ok();
        let recipes: Vec<_> = candidates.iter().filter_map(plan).collect();
        self.device.compile_ahead(recipes.iter().flat_map(Recipe::all_launches));
        Ok(())
    }

    fn time(&mut self, parameters: &Parameters, runs: usize) -> Attempt<f64> {
        self.check_alive().map(|()| self.try_time(parameters, runs))
    }

    fn probe(&mut self, steps: usize, count: usize) -> Result<Vec<f64>> {
        let probe = match self.probe.take() {
            Some((known, probe)) if known == steps => probe,
            _ => Probe::arithmetic(self.device.planning_info()).with_steps(steps).load(&self.device)?,
        };
        let times = (0..count).map(|_| probe.time(1)).collect();
        self.probe = Some((steps, probe));
        times
    }

    fn verify(&mut self, problem: &Problem, parameters: &Parameters) -> Attempt<()> {
        self.check_alive().map(|()| self.try_verify(problem, parameters))
    }
}
