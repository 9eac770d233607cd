//! What the jobs of one run share: its terms, the testbed and its clock, the profile, and what earlier problems taught.

use std::path::PathBuf;
use std::time::Duration;

use super::gauge::Gauge;
use super::outcome::Event;
use super::search::Experience;
use super::testbed::{Attempt, Failure, Testbed};
use crate::device_info::DeviceInfo;
use crate::error::{Result, ensure};
use crate::ops;
use crate::order::Order;
use crate::plan::{Parameters, Problem};
use crate::profile::{self, Choice, Entry, Identity, Library, Profile, Rejection, for_other_sizes, size_distance};
use crate::runtime::Device;

/// How many winners of other problems are tried first.
const BORROWED_SEEDS: usize = 2;
/// Each candidate that is compiled ahead is chosen without knowing how the others did.
const MOST_COMPILED_AHEAD: usize = 8;

/// How calm the machine must be for times to be saved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Calm {
    /// The times repeat, and nothing else is using the device.
    Idle,
    /// The times repeat roughly. This is for a caller's own work, whose threads or queues may keep the machine busy.
    Repeatable,
    Any,
}

/// The terms of one run of the tuner.
#[derive(Clone, Debug)]
pub struct Terms {
    pub device: DeviceInfo,
    /// The profiles to start from, and the one to write.
    pub choice: Choice,
    pub budget: Duration,
    /// Whether to search afresh, whatever earlier runs have tried or rejected.
    pub again: bool,
    pub calm: Calm,
    /// How many candidates compile side by side.
    pub compiled_ahead: usize,
}

impl Terms {
    pub fn for_device(device: &Device, budget: Duration) -> Result<Self> {
        let (real, planned) = (device.info(), device.planning_info());
        ensure!(real == planned, "cannot tune as {} (CLPRIM_AS): timings hold only for the real device", planned.name);
        let compiled_ahead = match real.platform.as_str() {
            // Its compiler takes one kernel at a time, and does most of its work at the first launch.
            "Portable Computing Language" => 1,
            _ => std::thread::available_parallelism().map_or(1, usize::from).min(MOST_COMPILED_AHEAD),
        };
        let (device, choice) = (real.clone(), device.profile_choice().clone());
        Ok(Self { device, choice, budget, again: false, calm: Calm::Idle, compiled_ahead })
    }

    /// The profile that is written.
    pub fn path(&self) -> Result<PathBuf> {
        self.choice.target(&Identity::of(&self.device))
    }
}

pub(super) struct Context<'a> {
    pub terms: &'a Terms,
    pub testbed: &'a mut dyn Testbed,
    pub observe: &'a mut dyn FnMut(Event<'_>),
    pub gauge: Gauge,
    pub experience: Experience,
    /// As last saved.
    pub profile: Profile,
    pub library: Library,
}

impl Context<'_> {
    /// Times are in seconds and in floating point, so that no budget is too long to add to.
    pub fn now(&self) -> f64 {
        self.testbed.now().as_secs_f64()
    }

    pub fn seconds_left(&self) -> f64 {
        self.terms.budget.as_secs_f64() - self.now()
    }

    pub fn is_over(&self) -> bool {
        self.seconds_left() <= 0.0
    }

    /// Whether the machine is as idle as the terms ask.
    pub fn is_calm(&mut self) -> Result<bool> {
        Ok(self.terms.calm != Calm::Idle || self.gauge.is_calm(self.testbed)?)
    }

    /// What the profiles suggest for `problem`, and what won on the nearest problems of the same operation.
    pub fn seeds(&self, problem: &Problem) -> Vec<Parameters> {
        let identity = problem.identity();
        let alike = |entry: &&Entry| {
            !entry.is_default()
                && ["op", "pass", "dtype", "layout"].iter().all(|key| entry.problem[key] == identity[key])
        };
        let winners = self.profile.entries.iter().filter(alike).filter(|entry| entry.problem != identity);
        let mut winners: Vec<_> =
            winners.filter_map(|entry| Some((size_distance(problem, &entry.problem)?, entry))).collect();
        winners.order_by(|a, b| a.0.total_cmp(&b.0));
        let borrowed = winners.iter().take(BORROWED_SEEDS).map(|(_, entry)| for_other_sizes(&entry.parameters));
        self.library.tuned(problem).into_iter().take(2).map(|candidate| candidate.parameters).chain(borrowed).collect()
    }

    /// Checks `parameters` on `problem`, and on a ragged neighbour such as a nearest-entry lookup would give them to.
    pub fn verify(&mut self, problem: &Problem, parameters: &Parameters) -> Attempt<()> {
        let verdict = self.testbed.verify(problem, parameters)?;
        let (Ok(()), Ok(neighbour)) = (&verdict, ops::ragged_neighbour(problem)) else { return Ok(verdict) };
        Ok(match self.testbed.verify(&neighbour, &for_other_sizes(parameters))? {
            // What the plan refuses can give no wrong result.
            Ok(()) | Err(Failure::Unfit(_)) => Ok(()),
            Err(Failure::Wrong(why)) => Err(Failure::Wrong(format!("{why} on {neighbour}"))),
            Err(Failure::Unfinished(why)) => Err(Failure::Unfinished(format!("{why} on {neighbour}"))),
        })
    }

    /// Reports and saves a candidate's failure. Returns whether that settles it: the first failure to finish does not.
    pub fn reject(&mut self, problem: &Problem, parameters: &Parameters, failure: &Failure) -> Result<bool> {
        let (identity, reason) = (problem.identity(), format!("{:.500}", failure.reason()));
        let earlier = self.profile.rejection(&identity, parameters).filter(|_| !self.terms.again);
        let rejection = Rejection { problem: identity.clone(), parameters: parameters.clone(), reason };
        let rejection = match failure {
            Failure::Unfit(_) => return self.acquit(problem, parameters).map(|()| true),
            Failure::Unfinished(_) if earlier.is_some() => rejection.confirmed(),
            _ => rejection,
        };
        (self.observe)(Event::Rejected { problem, rejection: &rejection });
        let is_settled = !rejection.is_provisional();
        self.acquit(problem, parameters)?;
        self.save(&|profile| profile.reject(rejection.clone())).map(|()| is_settled)
    }

    /// Forgets that a candidate failed to finish.
    pub fn acquit(&mut self, problem: &Problem, parameters: &Parameters) -> Result<()> {
        let identity = problem.identity();
        match self.profile.rejection(&identity, parameters).is_some_and(Rejection::is_unfinished) {
            true => self.save(&|profile| profile.forgive(&identity, parameters)),
            false => Ok(()),
        }
    }

    pub fn save(&mut self, change: &dyn Fn(&mut Profile)) -> Result<()> {
        self.profile = profile::update(&self.terms.path()?, &Identity::of(&self.terms.device), |profile| {
            change(profile);
            Ok(())
        })?;
        Ok(())
    }
}
