//! Tunes one problem for a while: screens candidates, holds the finals, and verifies and saves the winner.

use std::time::Duration;

use serde_json::Value;

use super::context::{Calm, Context};
use super::coverage;
use super::finals::{self, Finalist};
use super::lengths::Representative;
use super::outcome::{Event, Outcome, Status};
use super::search::{Contender, DEFAULT, Search, State};
use super::stopwatch::{Halt, Stopwatch};
use super::testbed::Failure;
use crate::bench::{Sampler, bytes_moved};
use crate::error::Result;
use crate::plan::{Parameters, Planner};
use crate::profile::{Counted, Entry, Rejection, for_other_sizes};

/// Roughly what moving a byte costs in floating-point operations, and what a launch does.
const FLOPS_A_BYTE: f64 = 10.0;
const FLOPS_A_LAUNCH: f64 = 1e6;
/// How long one candidate waits for the machine to get back to its pace. A GPU's clock ramps up in less.
const PATIENCE: Duration = Duration::from_millis(150);
/// How often disturbed finals are held in one turn, and after how many disturbed turns in a row a problem is left.
const MOST_FINALS: usize = 3;
const MOST_DISTURBED_TURNS: usize = 3;

pub struct Job {
    pub outcome: Outcome,
    pub has_parts: bool,
    identity: Value,
    estimated_flops: f64,
    /// The best time known, which may be one that was not fit to save.
    time_us: f64,
    space: Vec<Parameters>,
    checksum: String,
    /// For each candidate in `space`, whether an earlier run dealt with it.
    done_before: Vec<bool>,
    search: Search,
    /// What a turn has cost besides trying candidates.
    overhead_seconds: f64,
    disturbed_turns: usize,
    last_failure: Option<String>,
}

impl Job {
    pub fn new(chosen: Representative, has_parts: bool, context: &Context<'_>) -> Self {
        let (Representative { counted: Counted { problem, calls }, stands_for }, terms) = (chosen, context.terms);
        let (identity, mut space) = (problem.identity(), problem.space(&terms.device));
        // Sizes that are compiled in would serve this length alone.
        space.retain(|parameters| stands_for == 0 || for_other_sizes(parameters) == *parameters);
        let (checksum, entry) = (coverage::checksum(&space), context.profile.entry(&identity).cloned());
        let planner = Planner::new(&terms.device);
        let resumed =
            entry.as_ref().filter(|entry| !terms.again && planner.plan_with(&problem, &entry.parameters).is_ok());
        let done_before = coverage::decode(&checksum, resumed.map_or("", |entry| &entry.searched), space.len());
        let is_unsettled = |rejection: &Rejection| rejection.problem == identity && rejection.is_provisional();
        let status = match resumed {
            Some(_) if done_before.contains(&false) || context.profile.rejected.iter().any(is_unsettled) => {
                Status::Partial
            }
            Some(_) => Status::Complete,
            None => Status::NotReached,
        };
        let bytes = planner.plan(&problem).map_or(0.0, |recipe| bytes_moved(&problem, &recipe));
        Self {
            has_parts,
            identity,
            estimated_flops: problem.flops() + FLOPS_A_BYTE * bytes + FLOPS_A_LAUNCH,
            time_us: resumed.map_or(0.0, |entry| entry.time_us),
            space,
            checksum,
            done_before,
            search: Search::default(),
            overhead_seconds: 0.0,
            disturbed_turns: 0,
            last_failure: None,
            outcome: Outcome { problem, calls, stands_for, entry, tried: 0, status },
        }
    }

    /// This problem's part in the workload's time, before it has been timed.
    pub fn estimated_load(&self) -> f64 {
        self.outcome.calls.max(1) as f64 * self.estimated_flops
    }

    /// A profile is untrusted, so its time is kept within reason.
    pub fn measured_load(&self) -> f64 {
        self.outcome.calls.max(1) as f64 * self.time_us.clamp(1e-3, 1e12)
    }

    pub fn wants_a_turn(&self) -> bool {
        matches!(self.outcome.status, Status::Partial | Status::Disturbed)
            && self.disturbed_turns < MOST_DISTURBED_TURNS
    }

    /// Searches for about `seconds`. If it `must_try`, then one candidate may take any time that the budget has left.
    pub fn take_turn(&mut self, context: &mut Context<'_>, seconds: f64, must_try: bool) -> Result<()> {
        let (start, holder) = (context.now(), self.enrol(context));
        let mut must_try = must_try && self.outcome.status == Status::Partial;
        if self.outcome.status == Status::Partial && self.outcome.tried > 0 {
            let searching = if must_try { context.seconds_left() } else { seconds - self.overhead_seconds };
            if searching <= 0.0 || self.search.next(&context.experience, 2.0 * searching, 1).is_empty() {
                return Ok(());
            }
        }
        if let Err(failure) = context.testbed.prepare(&self.outcome.problem)? {
            self.outcome.status = Status::Failed(failure.reason().into());
            return Ok(());
        }
        // Verifying moves the same operands as preparing did, and may compile for the neighbour.
        let preparing = context.now() - start;
        let least_sample_us = Sampler::least_us(context.gauge.wait_us(context.testbed)?);
        for index in std::iter::once(DEFAULT).chain(holder) {
            if self.search.contenders.get(index).is_some_and(|contender| contender.state == State::Untried) {
                if context.is_over() {
                    return Ok(());
                }
                self.screen(context, &[index])?;
            }
        }
        // However long compiling takes, the candidates that need none get a third of the turn.
        let mut reserved = seconds / 3.0;
        while !context.is_over() {
            let closing = finals::seconds(&self.search.finalists(holder), least_sample_us) + preparing;
            let spare = context.seconds_left() - closing - context.experience.compile_seconds / 2.0;
            let left = start + seconds - context.now() - closing;
            must_try |= self.search.ranking().is_empty();
            // A compile may run over into the next problem's time, since that problem may use the kernel too.
            let compiling = if must_try { spare } else { spare.min(2.0 * left) };
            let most = if left > 0.0 { context.terms.compiled_ahead } else { 1 };
            let batch = self.search.next(&context.experience, compiling.max(0.0), most);
            if batch.is_empty() || !(left > 0.0 || spare > 0.0 && reserved > 0.0 || must_try) {
                break;
            }
            let (is_free, before) =
                (context.experience.compiles_for(&self.search.contenders[batch[0]]) == 0, context.now());
            self.screen(context, &batch)?;
            reserved -= if is_free { context.now() - before } else { 0.0 };
            must_try = false;
        }
        self.overhead_seconds = finals::seconds(&self.search.finalists(holder), least_sample_us) + 2.0 * preparing;
        context.experience.learn_records(&self.search);
        self.conclude(context, holder)
    }

    /// Enters the candidates that fit, and marks the seeds. Returns the place of the profile's entry.
    fn enrol(&mut self, context: &Context<'_>) -> Option<usize> {
        let (problem, planner) = (&self.outcome.problem, Planner::new(&context.terms.device));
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
        for seed in context.seeds(problem) {
            if let Some(index) = enter(search, &seed) {
                search.contenders[index].is_seed = true;
            }
        }
        let holder = context.profile.entry(&self.identity).and_then(|entry| enter(search, &entry.parameters));
        for (index, contender) in search.contenders.iter_mut().enumerate() {
            let rejection =
                context.profile.rejection(&self.identity, &contender.parameters).filter(|_| !context.terms.again);
            contender.is_suspect = rejection.is_some();
            if let Some(ban) = rejection.filter(|rejection| !rejection.is_provisional()) {
                contender.state = State::Failed;
                self.last_failure.get_or_insert_with(|| format!("{}; --again tries them afresh", ban.reason));
            } else if contender.state == State::Beaten && (Some(index) == holder || contender.is_suspect) {
                contender.state = State::Untried;
            }
        }
        holder
    }

    /// Compiles some candidates side by side, and then times each against the leader.
    fn screen(&mut self, context: &mut Context<'_>, batch: &[usize]) -> Result<()> {
        let start = context.now();
        if batch.len() > 1 {
            let candidates: Vec<_> =
                batch.iter().map(|&index| self.search.contenders[index].parameters.clone()).collect();
            context.testbed.compile(&candidates)?;
        }
        let compiling = (context.now() - start) / batch.len() as f64;
        for &index in batch {
            if index != batch[0] && context.is_over() {
                break;
            }
            let leader = self.search.ranking().first().copied();
            let is_compiled = context.experience.compiles_for(&self.search.contenders[index]) == 0;
            let mut starting = 0.0;
            let time = self.with_stopwatch(context, &mut |stopwatch| {
                let before = stopwatch.testbed.now();
                let first_us = stopwatch.first_run(index);
                starting = (stopwatch.testbed.now() - before).as_secs_f64();
                let first_us = Some(first_us?).filter(|_| is_compiled);
                match leader {
                    Some((leader, time)) => Ok(time * stopwatch.time_against(index, leader, first_us)?),
                    None => stopwatch.time_alone(index),
                }
            })?;
            self.outcome.tried += 1;
            if let Some(time) = time {
                let contender = &mut self.search.contenders[index];
                context.experience.learn_cost(contender, compiling + starting - time / 1e6);
                contender.state = State::Timed(time);
            }
            (context.observe)(Event::Tried { elapsed: context.testbed.now(), problem: &self.outcome.problem });
        }
        Ok(())
    }

    /// Gives nothing if a contender failed meanwhile. That one drops out, and it may be the leader.
    fn with_stopwatch<T>(
        &mut self,
        context: &mut Context<'_>,
        timing: &mut dyn FnMut(&mut Stopwatch<'_>) -> Result<T, Halt>,
    ) -> Result<Option<T>> {
        let wait_us = context.gauge.wait_us(context.testbed)?;
        let patience = if context.terms.calm == Calm::Any { Duration::ZERO } else { PATIENCE };
        match timing(&mut Stopwatch {
            testbed: context.testbed,
            wait_us,
            patience,
            contenders: &mut self.search.contenders,
        }) {
            Ok(result) => Ok(Some(result)),
            Err(Halt::Failed(index, failure)) => self.drop_out(context, index, &failure).map(|()| None),
            Err(Halt::Broken(error)) => Err(error),
        }
    }

    fn drop_out(&mut self, context: &mut Context<'_>, index: usize, failure: &Failure) -> Result<()> {
        let contender = &mut self.search.contenders[index];
        let is_settled = context.reject(&self.outcome.problem, &contender.parameters, failure)?;
        contender.state = if is_settled { State::Failed } else { State::Postponed };
        self.last_failure = Some(failure.reason().into());
        Ok(())
    }

    /// Times the best by turns until their times can be trusted. Gives nothing if they never can, or none is left.
    fn hold_finals(&mut self, context: &mut Context<'_>, holder: Option<usize>) -> Result<Option<Vec<Finalist>>> {
        let (mut held, end) = (0, context.terms.budget);
        while held == 0 || held < MOST_FINALS && !context.is_over() {
            let entered = self.search.finalists(holder);
            let Some(&(_, time_us)) = entered.first() else { break };
            self.time_us = time_us;
            let Some(finalists) =
                self.with_stopwatch(context, &mut |stopwatch| finals::hold(stopwatch, &entered, end))?
            else {
                continue;
            };
            let is_trusted = match context.terms.calm {
                Calm::Idle => finalists.iter().all(Finalist::repeats) && context.is_calm()?,
                Calm::Repeatable => finalists.iter().all(Finalist::repeats_roughly),
                Calm::Any => true,
            };
            if is_trusted {
                return Ok(Some(finalists));
            }
            held += 1;
        }
        Ok(None)
    }

    fn conclude(&mut self, context: &mut Context<'_>, holder: Option<usize>) -> Result<()> {
        loop {
            let finalists = self.hold_finals(context, holder)?.unwrap_or_default();
            let standings = finals::standings(&finalists, &holder.into_iter().chain([DEFAULT]).collect::<Vec<_>>());
            // Even after disturbed finals the leader is verified, since a wrong one may be why they were.
            let Some((index, time_us)) = standings.first().or(self.search.ranking().first()).copied() else { break };
            let default_time_us = standings.iter().find(|&&(index, _)| index == DEFAULT).map(|&(_, time)| time);
            match self.verify(context, index)? {
                Err(failure) => self.drop_out(context, index, &failure)?,
                Ok(()) if standings.is_empty() => break,
                Ok(()) => return self.save(context, index, time_us, default_time_us),
            }
        }
        self.outcome.entry = context.profile.entry(&self.identity).cloned();
        if !self.search.ranking().is_empty() {
            self.search.forget_times();
            (self.outcome.status, self.disturbed_turns) = (Status::Disturbed, self.disturbed_turns + 1);
        } else if self.search.is_exhausted() {
            let example = self.last_failure.as_deref().unwrap_or("none fits");
            self.outcome.status = Status::Failed(format!("every candidate failed, such as: {example}"));
        }
        Ok(())
    }

    fn verify(&self, context: &mut Context<'_>, index: usize) -> Result<Result<(), Failure>> {
        let (problem, parameters) = (&self.outcome.problem, &self.search.contenders[index].parameters);
        let entry = context
            .profile
            .entry(&self.identity)
            .filter(|_| !context.terms.again || self.outcome.status != Status::NotReached);
        match entry.is_some_and(|entry| entry.parameters == *parameters && entry.driver.is_none()) {
            true => Ok(Ok(())),
            // A default is never lent to a neighbour.
            false if index == DEFAULT => context.testbed.verify(problem, parameters),
            false => context.verify(problem, parameters),
        }
    }

    fn save(
        &mut self,
        context: &mut Context<'_>,
        index: usize,
        time_us: f64,
        default_time_us: Option<f64>,
    ) -> Result<()> {
        let open = self.search.still_open();
        let done: Vec<_> = self.space.iter().map(|parameters| !open.contains(parameters)).collect();
        self.outcome.status = if open.is_empty() { Status::Complete } else { Status::Partial };
        let rounded = |time: f64| (time * 100.0).round().max(1.0) / 100.0;
        let entry = Entry {
            problem: self.identity.clone(),
            parameters: self.search.contenders[index].parameters.clone(),
            time_us: rounded(time_us),
            default_time_us: default_time_us.map(rounded),
            searched: coverage::encode(&self.checksum, &done),
            driver: None,
        };
        // Whatever has now run to its end is cleared of having failed to. Only verifying clears a wrong result.
        let is_cleared = |Rejection { problem, parameters, .. }: &Rejection, is_unfinished: bool| {
            let has_failed =
                |index: usize| matches!(self.search.contenders[index].state, State::Failed | State::Postponed);
            let is_dealt_with = !open.contains(parameters) && !self.search.position(parameters).is_some_and(has_failed);
            *problem == self.identity && (*parameters == entry.parameters || is_unfinished && is_dealt_with)
        };
        context.save(&|profile| {
            profile.rejected.retain(|rejection| !is_cleared(rejection, rejection.is_unfinished()));
            profile.insert(entry.clone());
        })?;
        (self.outcome.entry, self.time_us, self.disturbed_turns) = (Some(entry), time_us, 0);
        Ok(())
    }
}
