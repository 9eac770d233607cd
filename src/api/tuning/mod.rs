//! Tuning from a program, and a caller's own parameters.

use std::path::Path;
use std::time::Duration;

use super::{Family, Plan};
use crate::bench::label;
use crate::error::{Error, Result, invalid};
use crate::plan::{Planner, refuse_repeated_keys};
use crate::profile::{Counted, workload_named};
use crate::runtime::{Device, Executable};
use crate::tune::{Calm, Event, InProcess, Outcome, Status, Terms, tune};

/// Finds the fastest parameters for some problems, verifies them and keeps them in the device's profile.
///
/// Candidates run in this process. `clprim tune` runs them in another, and so survives a driver that crashes.
///
/// ```
/// use std::time::Duration;
/// use clprim::{DType, DeviceOptions, Gemm, TensorSpec, Tuner};
///
/// # let folder = tempfile::tempdir()?;
/// # let profile = folder.path().join("profile.json");
/// let device = DeviceOptions::new().profile(profile).open()?;
/// let a = TensorSpec::new(DType::F32, &[64, 64])?;
/// let plan = Gemm::new().plan(&device, &a, &a)?;
/// for tuned in Tuner::new().budget(Duration::from_secs(1)).problem_of(&plan).run(&device)? {
///     println!("{}: {:?}, by default {:?}", tuned.name, tuned.time, tuned.default_time);
/// }
/// let faster = Gemm::new().plan(&device, &a, &a)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tuner {
    problems: Vec<Counted>,
    budget: Duration,
    accept_noise: bool,
}

/// What tuning found for one problem.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuned {
    /// The problem's name, or else its operation and shapes.
    pub name: String,
    /// The best parameters known, as JSON; nothing if the budget ran out first, the machine was busy,
    /// or the problem failed.
    pub parameters: Option<String>,
    /// The time of one run with them, among many that are queued back to back.
    pub time: Option<Duration>,
    /// The time of one run with the default parameters.
    pub default_time: Option<Duration>,
    /// Whether no candidate is left for a later run to try.
    pub is_complete: bool,
    /// Why the problem could not be tuned.
    pub failure: Option<String>,
}

impl Default for Tuner {
    fn default() -> Self {
        Self::new()
    }
}

impl Tuner {
    /// No problems yet, and a budget of 90 seconds.
    pub fn new() -> Self {
        Self { problems: Vec::new(), budget: Duration::from_secs(90), accept_noise: false }
    }

    /// The time to spend; `Duration::MAX` sets no limit. A later run goes on where this one stops.
    pub fn budget(self, budget: Duration) -> Self {
        Self { budget, ..self }
    }

    /// Saves times even if the machine is busy. By default they are taken again, or else left unsaved with a warning.
    pub fn accept_noise(self, accept_noise: bool) -> Self {
        Self { accept_noise, ..self }
    }

    /// Adds the problem that `plan` solves. The plan itself keeps its parameters, so plan again after tuning.
    pub fn problem_of<F: Family>(mut self, plan: &Plan<F>) -> Self {
        self.problems.push(Counted::once(plan.executable.problem().clone()));
        self
    }

    /// Adds the problems of a file, or of a built-in workload such as `resnet18`.
    pub fn workload(mut self, name: impl AsRef<Path>) -> Result<Self> {
        self.problems.extend(workload_named(name.as_ref())?);
        Ok(self)
    }

    /// Tunes, and returns a result for each problem, or part of one, that has parameters to choose between.
    ///
    /// Of more than 16 problems that differ only in one length, a few are tuned, and their entries serve the rest.
    pub fn run(&self, device: &Device) -> Result<Vec<Tuned>> {
        self.run_with_progress(device, |_| ())
    }

    /// As [`Tuner::run`], calling `progress` each time that a result has been saved.
    pub fn run_with_progress(&self, device: &Device, mut progress: impl FnMut(&Tuned)) -> Result<Vec<Tuned>> {
        let calm = if self.accept_noise { Calm::Any } else { Calm::Idle };
        let terms = Terms { calm, ..Terms::for_device(device, self.budget)? };
        let outcomes = tune(&terms, &self.problems, &mut InProcess::new(device), &mut |event| match event {
            Event::TurnEnded { outcome, .. } if outcome.status == Status::Disturbed => {
                log::warn!("the machine was busy, so the times of {} were not saved", label(&outcome.problem));
            }
            Event::TurnEnded { outcome, .. } => progress(&Tuned::of(outcome)),
            Event::Rejected { problem, rejection } => {
                log::warn!("rejected {} for {}: {}", rejection.parameters, label(problem), rejection.reason);
            }
            Event::Tried { .. } | Event::Waiting(_) => {}
        })?;
        device.reload_profiles()?;
        device.forget_plans();
        Ok(outcomes.iter().map(Tuned::of).collect())
    }
}

impl Tuned {
    fn of(Outcome { problem, entry, status, .. }: &Outcome) -> Self {
        let duration = |microseconds: f64| Duration::try_from_secs_f64(microseconds / 1e6).ok();
        Self {
            name: label(problem),
            parameters: entry.as_ref().map(|entry| entry.parameters.to_string()),
            time: entry.as_ref().and_then(|entry| duration(entry.time_us)),
            default_time: entry.as_ref().and_then(|entry| duration(entry.default_time_us?)),
            is_complete: *status == Status::Complete,
            failure: if let Status::Failed(why) = status { Some(why.clone()) } else { None },
        }
    }
}

impl<F: Family> Plan<F> {
    /// The parameters in use, as JSON. Their names belong to the kernels, and may change between releases.
    pub fn parameters(&self) -> String {
        self.executable.recipe().parameters.to_string()
    }

    /// The same problem planned with the caller's own parameters, whatever the profiles say.
    ///
    /// Parameters that do not fit are an error; they are never swapped for others. The parts of a plan that is made
    /// of other problems get their untuned defaults.
    pub fn with_parameters(&self, json: &str) -> Result<Self> {
        let parameters = refuse_repeated_keys(json).and_then(|()| serde_json::from_str(json));
        let parameters = parameters.map_err(|error| -> Error { invalid!("parameters: {error}") })?;
        let problem = self.executable.problem();
        let executable = Executable::planned_by(self.device(), problem, |planner| {
            Planner { suggest: &|_| Vec::new(), ..planner }.plan_with(problem, &parameters)
        })?;
        Ok(self.run_by(executable))
    }
}
