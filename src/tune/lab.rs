//! Where candidates are timed and verified.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bench::time_once;
use crate::check::Trial;
use crate::error::{Error, Result};
use crate::plan::{Parameters, Problem};
use crate::runtime::{Device, Executable, PackedWeights};

/// Enough for the finalists, which are timed by turns.
const PLANS_KEPT: usize = 5;
const SEED: u64 = 1;

/// Why a candidate has no result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Failure {
    /// It is beyond the device's limits, which is nobody's fault.
    Unfit(String),
    /// It failed to build, or gave a wrong result.
    Wrong(String),
    /// It crashed or hung, or the driver failed, and the device may be lost.
    Crashed(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) | Error::Unsupported(_) | Error::OutOfMemory(_) => Self::Unfit(error.to_string()),
            Error::Build { .. } | Error::Fault(_) => Self::Wrong(error.to_string()),
            _ => Self::Crashed(error.to_string()),
        }
    }
}

/// The outer error means that the lab itself is broken, and no candidate is to blame.
pub type Verdict<T> = Result<Result<T, Failure>>;

/// How long to time a candidate. The result is the shortest run, since noise only ever adds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Effort {
    pub least_runs: usize,
    /// Runs go on until there are `runs` and they have taken `span_us`, not counting the first.
    pub runs: usize,
    pub span_us: f64,
    /// They stop after `least_runs` if all took longer than this.
    pub give_up_us: Option<f64>,
}

pub trait Lab {
    /// The time since the lab was made.
    fn now(&self) -> Duration;

    /// Puts the operands of `problem` on the device, in place of the last problem's.
    fn prepare(&mut self, problem: &Problem) -> Verdict<()>;

    /// Microseconds for one run of the prepared problem.
    fn time(&mut self, parameters: &Parameters, effort: Effort) -> Verdict<f64>;

    /// Checks the result of any problem against the host reference.
    fn verify(&mut self, problem: &Problem, parameters: &Parameters) -> Verdict<()>;
}

/// Runs candidates in this process.
pub struct Local {
    device: Device,
    start: Instant,
    prepared: Option<(Value, Trial)>,
    plans: VecDeque<(Executable, Option<PackedWeights>)>,
}

impl Local {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), start: Instant::now(), prepared: None, plans: VecDeque::new() }
    }

    fn try_time(&mut self, parameters: &Parameters, effort: Effort) -> Result<f64, Failure> {
        let (_, trial) = self.prepared.as_ref().ok_or(Failure::Unfit("no problem is prepared".into()))?;
        let operands = trial.operands();
        let kept = self.plans.iter().position(|(plan, _)| plan.recipe().parameters == *parameters);
        let (executable, packed) = match kept.and_then(|index| self.plans.remove(index)) {
            Some(plan) => plan,
            None => {
                self.plans.truncate(PLANS_KEPT - 1);
                let executable = Executable::plan_with(&self.device, operands.problem(), parameters)?;
                let packed = operands.prepare(&executable)?;
                self.device.synchronize()?;
                (executable, packed)
            }
        };
        let (mut shortest, mut spent) = (f64::INFINITY, 0.0);
        let bindings = operands.bindings(packed.as_ref());
        for run in 1.. {
            let time = time_once(&executable, &bindings)?;
            shortest = shortest.min(time);
            // A first run may include the driver's code generation.
            spent += if run == 1 { time.min(effort.span_us * f64::from(kept.is_some())) } else { time };
            let hopeless = effort.give_up_us.is_some_and(|limit| shortest > limit);
            if run >= effort.least_runs && (hopeless || run >= effort.runs && spent >= effort.span_us) {
                break;
            }
        }
        drop(bindings);
        self.plans.push_front((executable, packed));
        Ok(shortest)
    }

    fn try_verify(&self, problem: &Problem, parameters: &Parameters) -> Result<(), Failure> {
        let executable = Executable::plan_with(&self.device, problem, parameters)?;
        let fault = match &self.prepared {
            Some((identity, trial)) if *identity == problem.identity() => trial.fault(&executable)?,
            _ => Trial::new(&self.device, problem, SEED)?.fault(&executable)?,
        };
        fault.map_or(Ok(()), |fault| Err(Failure::Wrong(fault)))
    }
}

impl Lab for Local {
    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn prepare(&mut self, problem: &Problem) -> Verdict<()> {
        self.plans.clear();
        self.prepared = None;
        // The parts of this problem may have been tuned just now.
        self.device.reload_profiles()?;
        let trial = Trial::new(&self.device, problem, SEED).map_err(Failure::from);
        Ok(trial.map(|trial| self.prepared = Some((problem.identity(), trial))))
    }

    fn time(&mut self, parameters: &Parameters, effort: Effort) -> Verdict<f64> {
        Ok(self.try_time(parameters, effort))
    }

    fn verify(&mut self, problem: &Problem, parameters: &Parameters) -> Verdict<()> {
        Ok(self.try_verify(problem, parameters))
    }
}
