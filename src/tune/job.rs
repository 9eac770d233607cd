//! Tunes one problem for a while: screens candidates, holds the finals, and verifies and saves the winner.

use std::time::Duration;

use serde_json::Value;

use super::finals::{Finalist, standings};
use super::search::{Contender, Search, State};
use super::session::Run;
use super::{Effort, Event, Failure, Outcome, Status, coverage};
use crate::bench::bytes_moved;
use crate::error::Result;
use crate::plan::{Parameters, Planner, Problem};
use crate::profile::Entry;

const CHALLENGERS: usize = 3;
/// A candidate reaches the finals within this factor of the fastest, and is dropped at once beyond the next.
const FINAL_MARGIN: f64 = 1.15;
const GIVE_UP_MARGIN: f64 = 1.4;
/// The first contender is the default.
const DEFAULT: usize = 0;
/// Roughly what moving a byte costs in floating-point operations, to weigh problems before any has been timed.
const FLOPS_A_BYTE: f64 = 10.0;

pub struct Job {
    pub outcome: Outcome,
    pub identity: Value,
    /// How often the workload holds this problem.
    pub count: usize,
    space: Vec<Parameters>,
    checksum: String,
    /// For each candidate in `space`, whether an earlier run dealt with it.
    done_before: Vec<bool>,
    search: Search,
}

fn rounds(time_us: f64) -> usize {
    ((3e4 / time_us) as usize).clamp(4, 9)
}

impl Job {
    pub fn new(problem: Problem, run: &Run<'_>) -> Self {
        let (identity, space) = (problem.identity(), problem.space(&run.session.device));
        let (checksum, entry) = (coverage::checksum(&space), run.profile.entry(&identity).cloned());
        let planner = Planner::new(&run.session.device);
        let resumed =
            entry.as_ref().filter(|entry| !run.session.again && planner.plan_with(&problem, &entry.parameters).is_ok());
        let done_before = coverage::decode(&checksum, resumed.map_or("", |entry| &entry.searched), space.len());
        let status = match resumed {
            Some(_) if !done_before.contains(&false) => Status::Complete,
            Some(_) => Status::Partial,
            None => Status::NotReached,
        };
        let outcome = Outcome { problem, entry, tried: 0, status };
        Self { outcome, identity, count: 1, space, checksum, done_before, search: Search { contenders: Vec::new() } }
    }

    /// This job's claim on the budget. The root leaves something for small problems, whose tries are cheap.
    pub fn weight(&self) -> f64 {
        let problem = &self.outcome.problem;
        (self.count as f64 * (problem.flops() + FLOPS_A_BYTE * bytes_moved(problem) + 1e6)).sqrt()
    }

    /// Searches until about `end`.
    pub fn visit(&mut self, run: &mut Run<'_>, end: Duration) -> Result<()> {
        let start = run.lab.now();
        if let Err(Failure::Unfit(why) | Failure::Wrong(why) | Failure::Crashed(why)) =
            run.lab.prepare(&self.outcome.problem)?
        {
            self.outcome.status = Status::Failed(why);
            return Ok(());
        }
        // Verifying moves the same operands as preparing did, and may compile for the neighbour.
        let verifying = (run.lab.now() - start).as_secs_f64();
        let holder = self.enrol(run);
        for index in std::iter::once(DEFAULT).chain(holder) {
            if self.search.contenders.get(index).is_some_and(|contender| contender.state == State::Untried) {
                if run.is_over() {
                    return Ok(());
                }
                self.screen(run, index)?;
            }
        }
        let mut idle = self.outcome.status == Status::Partial;
        // However long compiling takes, the candidates that need none get a third of the turn.
        let mut reserved = end.saturating_sub(start) / 3;
        while !run.is_over() {
            let finals =
                self.finalists(holder).iter().map(|&(_, time)| rounds(time) as f64 * time.max(2e3) / 1e6).sum::<f64>();
            let closing = run.lab.now().as_secs_f64() + finals + verifying;
            let spare = run.session.budget.as_secs_f64() - closing - run.experience.compile_seconds / 2.0;
            let left = end.as_secs_f64() - closing;
            // A compile may run over into the next problem's time, since that problem may use the kernel too.
            let compiling = if idle { spare } else { spare.min(2.0 * left) };
            let wanted = left > 0.0 || spare > 0.0 && !reserved.is_zero() || idle || self.search.ranking().is_empty();
            let Some(index) = self.search.next(&run.experience, compiling.max(0.0)).filter(|_| wanted) else { break };
            let (is_free, before) = (run.experience.compiles_for(&self.search.contenders[index]) == 0, run.lab.now());
            self.screen(run, index)?;
            reserved = reserved.saturating_sub(if is_free { run.lab.now() - before } else { Duration::ZERO });
            idle = false;
        }
        run.experience.learn_records(&self.search);
        self.conclude(run, holder)
    }

    /// Enters the candidates that fit, and marks the seeds. Returns the place of the profile's entry.
    fn enrol(&mut self, run: &Run<'_>) -> Option<usize> {
        let (problem, planner) = (&self.outcome.problem, Planner::new(&run.session.device));
        let enter = |search: &mut Search, parameters: &Parameters| {
            search.position(parameters).or_else(|| {
                search.contenders.push(Contender::new(problem, planner.plan_with(problem, parameters).ok()?));
                Some(search.contenders.len() - 1)
            })
        };
        let search = &mut self.search;
        if search.contenders.is_empty() {
            search.contenders.extend(planner.plan(problem).map(|plan| Contender::new(problem, plan)));
            for (parameters, &done) in self.space.iter().zip(&self.done_before) {
                if let Some(index) = enter(search, parameters).filter(|&index| done && index != DEFAULT) {
                    search.contenders[index].state = State::Beaten;
                }
            }
        }
        for seed in run.seeds(problem) {
            if let Some(index) = enter(search, &seed) {
                search.contenders[index].is_seed = true;
            }
        }
        let holder = run.profile.entry(&self.identity).and_then(|entry| enter(search, &entry.parameters));
        for (index, contender) in search.contenders.iter_mut().enumerate() {
            if run.profile.rejection(&self.identity, &contender.parameters).is_some() {
                contender.state = State::Failed;
            } else if Some(index) == holder && contender.state == State::Beaten {
                contender.state = State::Untried;
            }
        }
        holder
    }

    fn screen(&mut self, run: &mut Run<'_>, index: usize) -> Result<()> {
        let fastest = self.search.ranking().first().map(|&(_, time)| time);
        // A long run of compiled kernels has no start-up cost to speak of, so one can settle it.
        let settled =
            run.experience.compiles_for(&self.search.contenders[index]) == 0 && fastest.is_some_and(|time| time > 5e3);
        let (least_runs, give_up_us) = (if settled { 1 } else { 2 }, fastest.map(|time| time * GIVE_UP_MARGIN));
        let effort = Effort { least_runs, runs: least_runs + 1, span_us: 3e3, give_up_us };
        let start = run.lab.now();
        let time = self.time(run, index, effort)?;
        self.outcome.tried += 1;
        if let Some(time) = time {
            let contender = &mut self.search.contenders[index];
            run.experience
                .learn_cost(contender, (run.lab.now() - start).as_secs_f64() - effort.runs as f64 * time / 1e6);
            contender.state = State::Timed(time);
        }
        let elapsed = run.lab.now();
        (run.observe)(Event::Tried { elapsed, problem: &self.outcome.problem });
        Ok(())
    }

    fn time(&mut self, run: &mut Run<'_>, index: usize, effort: Effort) -> Result<Option<f64>> {
        match run.lab.time(&self.search.contenders[index].parameters, effort)? {
            Ok(time) => Ok(Some(time.max(1e-3))),
            Err(failure) => self.drop_out(run, index, failure).map(|()| None),
        }
    }

    fn drop_out(&mut self, run: &mut Run<'_>, index: usize, failure: Failure) -> Result<()> {
        let contender = &mut self.search.contenders[index];
        contender.state = State::Failed;
        run.reject(&self.outcome.problem, &contender.parameters, failure)
    }

    fn finalists(&self, holder: Option<usize>) -> Vec<(usize, f64)> {
        let ranking = self.search.ranking();
        let qualifies = |&(place, &(index, time)): &(usize, &(usize, f64))| {
            index == DEFAULT || Some(index) == holder || place < CHALLENGERS && time < ranking[0].1 * FINAL_MARGIN
        };
        ranking.iter().enumerate().filter(qualifies).map(|(_, &finalist)| finalist).collect()
    }

    fn hold_finals(&mut self, run: &mut Run<'_>, holder: Option<usize>) -> Result<Vec<(usize, f64)>> {
        let entered = self.finalists(holder);
        let [(_, fastest), _, ..] = entered[..] else { return Ok(entered) };
        let mut finalists: Vec<_> = entered.iter().map(|&(index, _)| Finalist { index, times: Vec::new() }).collect();
        for round in 0..rounds(fastest) {
            if round >= 2 && run.is_over() {
                break;
            }
            for finalist in &mut finalists {
                let effort = Effort { least_runs: 1, runs: 1, span_us: 2e3, give_up_us: None };
                finalist.times.extend(self.time(run, finalist.index, effort)?);
            }
            finalists.retain(|finalist| finalist.times.len() > round);
            finalists.reverse();
        }
        Ok(standings(&finalists, &holder.into_iter().chain([DEFAULT]).collect::<Vec<_>>()))
    }

    fn conclude(&mut self, run: &mut Run<'_>, holder: Option<usize>) -> Result<()> {
        while !self.search.ranking().is_empty() {
            let standings = self.hold_finals(run, holder)?;
            let Some(&(index, time_us)) = standings.first() else { continue };
            let parameters = self.search.contenders[index].parameters.clone();
            let verified = run
                .profile
                .entry(&self.identity)
                .is_some_and(|entry| entry.parameters == parameters && entry.driver.is_none());
            if (!verified || run.session.again)
                && let Err(failure) = run.verify(&self.outcome.problem, &parameters)?
            {
                self.drop_out(run, index, failure)?;
                continue;
            }
            let rounded = |time: f64| (time * 100.0).round() / 100.0;
            let default_time_us =
                standings.iter().find(|&&(index, _)| index == DEFAULT).map(|&(_, time)| rounded(time));
            let open = self.search.still_open();
            let done: Vec<_> = self.space.iter().map(|parameters| !open.contains(parameters)).collect();
            self.outcome.status = if done.contains(&false) { Status::Partial } else { Status::Complete };
            let (problem, searched) = (self.identity.clone(), coverage::encode(&self.checksum, &done));
            let entry =
                Entry { problem, parameters, time_us: rounded(time_us), default_time_us, searched, driver: None };
            run.save(|profile| profile.insert(entry.clone()))?;
            self.outcome.entry = Some(entry);
            return Ok(());
        }
        self.outcome.entry = run.profile.entry(&self.identity).cloned();
        if self.search.still_open().is_empty() {
            self.outcome.status = Status::Failed("no candidate gave a right result".into());
        }
        Ok(())
    }
}
