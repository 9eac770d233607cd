//! Shares a budget of time among problems, and keeps the profile up to date.

use std::path::PathBuf;
use std::time::Duration;

use super::job::Job;
use super::search::Experience;
use super::{Failure, Lab, Verdict};
use crate::device_info::DeviceInfo;
use crate::error::{Result, ensure};
use crate::ops;
use crate::plan::{Parameters, Planner, Problem};
use crate::profile::{self, Choice, Entry, Identity, Library, Profile, Rejection, for_other_sizes, size_distance};
use crate::runtime::Device;

/// How many winners of other problems are tried first.
const BORROWED_SEEDS: usize = 2;

pub struct Session {
    pub device: DeviceInfo,
    /// The profiles to start from, and the one to write.
    pub choice: Choice,
    pub budget: Duration,
    /// Whether to time candidates again that an earlier run has dealt with.
    pub again: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// The budget ran out first.
    NotReached,
    /// Another run would try more candidates.
    Partial,
    Complete,
    Failed(String),
}

/// Where the tuning of one problem stands.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub problem: Problem,
    pub entry: Option<Entry>,
    /// The candidates that this run tried.
    pub tried: usize,
    pub status: Status,
}

pub enum Event<'a> {
    Tried {
        elapsed: Duration,
        problem: &'a Problem,
    },
    Rejected {
        problem: &'a Problem,
        rejection: &'a Rejection,
    },
    /// A problem's turn is over, and its result saved. It may get another.
    Saved {
        elapsed: Duration,
        outcome: &'a Outcome,
    },
}

/// What the jobs of a running session share.
pub(super) struct Run<'a> {
    pub session: &'a Session,
    pub lab: &'a mut dyn Lab,
    pub observe: &'a mut dyn FnMut(Event<'_>),
    pub experience: Experience,
    /// As last saved.
    pub profile: Profile,
    library: Library,
}

impl Session {
    pub fn for_device(device: &Device, budget: Duration) -> Result<Self> {
        let (real, planned) = (device.info(), device.planning_info());
        ensure!(real == planned, "cannot tune as {} (CLPRIM_AS): timings hold only for the real device", planned.name);
        Ok(Self { device: real.clone(), choice: device.profile_choice().clone(), budget, again: false })
    }

    /// The profile that this writes.
    pub fn path(&self) -> Result<PathBuf> {
        self.choice.target(&Identity::of(&self.device))
    }

    /// Tunes `problems`, or the parts that they are made of, within the budget on `lab`'s clock.
    pub fn run(
        &self,
        problems: &[Problem],
        lab: &mut dyn Lab,
        observe: &mut dyn FnMut(Event<'_>),
    ) -> Result<Vec<Outcome>> {
        let identity = Identity::of(&self.device);
        let library = Library::load(&identity, &self.choice)?;
        let tunable = self.tunable(problems, &library)?;
        // Saving at once shows a profile that cannot be written before any time is spent.
        let profile = profile::update(&self.path()?, &identity, |_| Ok(()))?;
        let mut run = Run { session: self, lab, observe, experience: Experience::new(), profile, library };
        run.verify_stale()?;

        let mut jobs: Vec<(bool, Job)> = Vec::new();
        for (problem, has_parts) in tunable {
            let identity = problem.identity();
            match jobs.iter_mut().find(|(_, job)| job.identity == identity) {
                Some((_, job)) => job.count += 1,
                None => jobs.push((has_parts, Job::new(problem, &run))),
            }
        }
        // The heaviest problems pay for the compiles, and the lighter ones then try those kernels for nothing.
        let mut queue: Vec<_> = jobs.iter_mut().collect();
        queue.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.weight().total_cmp(&a.1.weight())));
        let mut queue: Vec<_> = queue.into_iter().map(|(_, job)| job).collect();
        run.round(&mut queue, &Status::NotReached)?;
        while run.round(&mut queue, &Status::Partial)? {}
        Ok(jobs.into_iter().map(|(_, job)| job.outcome).collect())
    }

    /// The problems and parts that have a choice of parameters, and whether each has parts of its own.
    fn tunable(&self, problems: &[Problem], library: &Library) -> Result<Vec<(Problem, bool)>> {
        let suggest = |problem: &Problem| library.suggest(problem, &self.device);
        let planner = Planner { suggest: &suggest, ..Planner::new(&self.device) };
        let mut tunable = Vec::new();
        for problem in problems {
            let parts = planner.plan(problem)?.parts;
            tunable.push((problem.clone(), !parts.is_empty()));
            for (mut part, number) in parts.into_iter().map(|part| part.problem).zip(1..) {
                part.name = problem.name.as_ref().map(|name| format!("{name}, part {number}"));
                tunable.push((part, false));
            }
        }
        tunable.retain(|(problem, _)| {
            let default = problem.default_parameters(&self.device);
            problem.space(&self.device).iter().any(|parameters| *parameters != default)
        });
        Ok(tunable)
    }
}

impl Run<'_> {
    pub fn is_over(&self) -> bool {
        self.lab.now() >= self.session.budget
    }

    /// Shares all the time left among the jobs of this `status`. Returns whether any candidate was tried.
    fn round(&mut self, jobs: &mut [&mut Job], status: &Status) -> Result<bool> {
        let mut waiting: Vec<_> = jobs.iter_mut().filter(|job| job.outcome.status == *status).collect();
        let mut weight_left: f64 = waiting.iter().map(|job| job.weight()).sum();
        let mut progressed = false;
        for job in &mut waiting {
            let (now, budget, tried) = (self.lab.now(), self.session.budget, job.outcome.tried);
            // The last moments would go on setting a problem up and closing it again.
            if self.is_over() || tried > 0 && budget - now < budget / 20 {
                break;
            }
            let share = (job.weight() / weight_left).clamp(0.0, 1.0);
            weight_left -= job.weight();
            job.visit(self, now + (budget - now).mul_f64(share))?;
            if job.outcome.tried > tried || matches!(job.outcome.status, Status::Failed(_)) {
                progressed = true;
                (self.observe)(Event::Saved { elapsed: self.lab.now(), outcome: &job.outcome });
            }
        }
        Ok(progressed)
    }

    /// Checks the entries of another driver version again, whether or not their problems were asked for.
    fn verify_stale(&mut self) -> Result<()> {
        let stale: Vec<_> = self.profile.stale(&self.session.device.driver).cloned().collect();
        for entry in stale {
            let Some(problem) = ops::parse(&entry.problem).ok().filter(|_| !self.is_over()) else { continue };
            match self.verify(&problem, &entry.parameters)? {
                // The new compiler may favour other candidates.
                Ok(()) => {
                    self.save(|profile| profile.insert(Entry { driver: None, searched: String::new(), ..entry }))?
                }
                Err(failure) => {
                    self.reject(&problem, &entry.parameters, failure)?;
                    self.save(|profile| profile.entries.retain(|known| *known != entry))?;
                }
            }
            (self.observe)(Event::Tried { elapsed: self.lab.now(), problem: &problem });
        }
        Ok(())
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
        winners.sort_by(|a, b| a.0.total_cmp(&b.0));
        let borrowed = winners.iter().take(BORROWED_SEEDS).map(|(_, entry)| for_other_sizes(&entry.parameters));
        self.library.tuned(problem).into_iter().take(2).map(|candidate| candidate.parameters).chain(borrowed).collect()
    }

    /// Checks `parameters` on `problem`, and on a ragged neighbour such as a nearest-entry lookup would give them to.
    pub fn verify(&mut self, problem: &Problem, parameters: &Parameters) -> Verdict<()> {
        let verdict = self.lab.verify(problem, parameters)?;
        let (Ok(()), Ok(neighbour)) = (&verdict, ops::ragged_neighbour(problem)) else { return Ok(verdict) };
        Ok(match self.lab.verify(&neighbour, &for_other_sizes(parameters))? {
            // What the plan refuses can give no wrong result.
            Ok(()) | Err(Failure::Unfit(_)) => Ok(()),
            Err(Failure::Wrong(why) | Failure::Crashed(why)) => Err(Failure::Wrong(format!("{why} on {neighbour}"))),
        })
    }

    /// Reports a candidate that was at fault, and makes sure that it is never tried again.
    pub fn reject(&mut self, problem: &Problem, parameters: &Parameters, failure: Failure) -> Result<()> {
        let (Failure::Wrong(reason) | Failure::Crashed(reason)) = failure else { return Ok(()) };
        let rejection =
            Rejection { problem: problem.identity(), parameters: parameters.clone(), reason: format!("{reason:.500}") };
        (self.observe)(Event::Rejected { problem, rejection: &rejection });
        self.save(|profile| profile.reject(rejection))
    }

    pub fn save(&mut self, change: impl FnOnce(&mut Profile)) -> Result<()> {
        self.profile = profile::update(&self.session.path()?, &Identity::of(&self.session.device), |profile| {
            change(profile);
            Ok(())
        })?;
        Ok(())
    }
}
