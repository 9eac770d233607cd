//! Where candidates run. A testbed only does as it is told: how often, and what the times mean, is decided above it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::plan::{Parameters, Problem};

/// Why a candidate has no result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Failure {
    /// Its plan refuses the problem or the device, which is nobody's fault.
    Unfit(String),
    /// It failed to build, or gave a wrong result.
    Wrong(String),
    /// It hung, crashed or was stopped by the driver. The cause may lie elsewhere, and its result is unknown.
    Unfinished(String),
}

impl Failure {
    /// For an error from a plan that was accepted, when nothing can be put down to not fitting.
    pub fn while_running(error: Error) -> Self {
        match error {
            Error::Build { .. } | Error::Fault(_) => Self::Wrong(error.to_string()),
            // This includes a lack of memory, since NVIDIA reports a kernel's illegal access as that.
            _ => Self::Unfinished(format!("stopped: {error}")),
        }
    }

    pub fn while_planning(error: Error) -> Self {
        match error {
            Error::Invalid(why) | Error::Unsupported(why) => Self::Unfit(why),
            _ => Self::while_running(error),
        }
    }

    pub fn reason(&self) -> &str {
        let (Self::Unfit(why) | Self::Wrong(why) | Self::Unfinished(why)) = self;
        why
    }
}

/// The outer error means that the testbed itself is broken, and no candidate is to blame.
pub type Attempt<T> = Result<Result<T, Failure>>;

pub trait Testbed {
    /// The time since the testbed was made.
    fn now(&self) -> Duration;

    /// Puts the operands of `problem` on the device, in place of the last problem's.
    fn prepare(&mut self, problem: &Problem) -> Attempt<()>;

    /// Compiles these candidates for the prepared problem, side by side. It returns when all are done, so nothing is
    /// timed meanwhile. A candidate's failure shows when it is run.
    fn compile(&mut self, candidates: &[Parameters]) -> Result<()>;

    /// Queues `runs` runs of the prepared problem and waits once. Returns the microseconds of all that.
    fn time(&mut self, parameters: &Parameters, runs: usize) -> Attempt<f64>;

    /// The microseconds of each of `count` runs of the arithmetic probe with this many steps, each with its own wait.
    fn probe(&mut self, steps: usize, count: usize) -> Result<Vec<f64>>;

    /// Checks the result of any problem against the host reference.
    fn verify(&mut self, problem: &Problem, parameters: &Parameters) -> Attempt<()>;
}
