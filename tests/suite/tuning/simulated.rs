//! A made-up device on a made-up clock, with the habits that make real ones hard to time.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use clprim::internal::plan::{Parameters, Problem, Random};
use clprim::internal::profile::{Choice, Counted, Profile};
use clprim::internal::tune::{self, Attempt, Calm, Failure, Outcome, Terms, Testbed};
use clprim::{DeviceInfo, Result};

use super::Home;

pub const COMPILE_SECONDS: f64 = 1.0;

type Rule<T> = Box<dyn Fn(&Problem, &Parameters) -> T + Send>;

pub struct Simulated {
    /// The microseconds of one undisturbed run.
    pub cost: Rule<f64>,
    pub fails_to_run: Rule<Option<Failure>>,
    pub fails_to_verify: Rule<Option<Failure>>,
    pub wait_us: f64,
    pub first_launch_us: f64,
    /// How many times slower it is after idling. It takes 80 ms of work to get back to full speed.
    pub cold_slowdown: f64,
    /// Each sample is slower by up to this share.
    pub jitter: f64,
    /// The mean time between bursts of noise. Each slows it 1.5 to 5 times, for 2 to 40 ms.
    pub burst_gap_us: f64,
    /// The seconds during which another program takes every second time slice of 4 ms.
    pub shared: Range<f64>,
    pub random: Random,
    pub log: Log,
    pub state: State,
}

/// What the tuner has asked for.
#[derive(Default)]
pub struct Log {
    /// Each sample's problem, candidate and microseconds.
    pub samples: Vec<(Problem, Parameters, f64)>,
    pub largest_batch: usize,
}

#[derive(Default)]
pub struct State {
    clock_us: f64,
    warmth: f64,
    burst: (Range<f64>, f64),
    prepared: Option<Problem>,
    compiled: HashSet<String>,
    launched: HashSet<String>,
}

fn kernel_of(parameters: &Parameters) -> String {
    format!("{} {}", parameters["algorithm"], parameters["unroll"])
}

impl Simulated {
    /// A device with no bad habits.
    pub fn steady(cost: impl Fn(&Parameters) -> f64 + Send + 'static) -> Self {
        Self {
            cost: Box::new(move |_, parameters| cost(parameters)),
            fails_to_run: Box::new(|_, _| None),
            fails_to_verify: Box::new(|_, _| None),
            wait_us: 0.0,
            first_launch_us: 0.0,
            cold_slowdown: 1.0,
            jitter: 0.0,
            burst_gap_us: f64::INFINITY,
            shared: 0.0..0.0,
            random: Random::with_seed(7),
            log: Log::default(),
            state: State::default(),
        }
    }

    /// A device with all of them, but no other user.
    pub fn gpu(seed: u64, cost: impl Fn(&Parameters) -> f64 + Send + 'static) -> Self {
        let (random, steady) = (Random::with_seed(seed), Self::steady(cost));
        Self {
            wait_us: 200.0,
            first_launch_us: 8e3,
            cold_slowdown: 2.5,
            jitter: 0.03,
            burst_gap_us: 120e3,
            random,
            ..steady
        }
    }

    pub fn seconds(&self) -> f64 {
        self.state.clock_us / 1e6
    }

    pub fn has_timed(&self, parameters: &Parameters) -> bool {
        self.log.samples.iter().any(|sample| sample.1 == *parameters)
    }

    pub fn tune(&mut self, terms: &Terms, problems: &[Problem]) -> Vec<Outcome> {
        let workload: Vec<_> = problems.iter().cloned().map(Counted::once).collect();
        tune::tune(terms, &workload, self, &mut |_| ()).unwrap()
    }

    fn idle(&mut self, seconds: f64) {
        self.state.clock_us += seconds * 1e6;
        self.state.warmth = (self.state.warmth - seconds / 0.05).max(0.0);
    }

    /// Does this much work and waits, and returns how long that took.
    fn work(&mut self, work_us: f64) -> f64 {
        let (state, random) = (&mut self.state, &mut self.random);
        let (start_us, mut left_us) = (state.clock_us, work_us * (1.0 + self.jitter * random.f64()));
        while left_us > 0.0 {
            if state.clock_us >= state.burst.0.end {
                let start = state.clock_us - self.burst_gap_us * random.f64().max(1e-9).ln();
                state.burst = (start..start + 2e3 + 38e3 * random.f64(), 1.5 + 3.5 * random.f64());
            }
            if self.shared.contains(&(state.clock_us / 1e6)) && state.clock_us % 8e3 >= 4e3 {
                state.clock_us += 8e3 - state.clock_us % 8e3;
            }
            let noise = if state.burst.0.contains(&state.clock_us) { state.burst.1 } else { 1.0 };
            let step_us = left_us.min(250.0);
            let taken_us = step_us * noise * (1.0 + (self.cold_slowdown - 1.0) * (1.0 - state.warmth));
            state.warmth = (state.warmth + taken_us / 80e3).min(1.0);
            (state.clock_us, left_us) = (state.clock_us + taken_us, left_us - step_us);
        }
        state.clock_us += self.wait_us * (1.0 + 5.0 * self.jitter * random.f64());
        state.clock_us - start_us
    }
}

impl Testbed for Simulated {
    fn now(&self) -> Duration {
        Duration::from_secs_f64(self.seconds())
    }

    fn prepare(&mut self, problem: &Problem) -> Attempt<()> {
        self.idle(0.02);
        self.state.prepared = Some(problem.clone());
        Ok(Ok(()))
    }

    fn compile(&mut self, candidates: &[Parameters]) -> Result<()> {
        self.log.largest_batch = self.log.largest_batch.max(candidates.len());
        if candidates.iter().filter(|parameters| self.state.compiled.insert(kernel_of(parameters))).count() > 0 {
            self.idle(COMPILE_SECONDS);
        }
        Ok(())
    }

    fn time(&mut self, parameters: &Parameters, runs: usize) -> Attempt<f64> {
        self.compile(std::slice::from_ref(parameters))?;
        let problem = self.state.prepared.clone().unwrap();
        if let Some(failure) = (self.fails_to_run)(&problem, parameters) {
            return Ok(Err(failure));
        }
        let start_up_us = if self.state.launched.insert(kernel_of(parameters)) { self.first_launch_us } else { 0.0 };
        self.idle(start_up_us / 1e6);
        let total_us = start_up_us + self.work(runs as f64 * (self.cost)(&problem, parameters));
        self.log.samples.push((problem, parameters.clone(), total_us));
        Ok(Ok(total_us))
    }

    fn probe(&mut self, steps: usize, count: usize) -> Result<Vec<f64>> {
        Ok((0..count).map(|_| self.work(0.1 * steps as f64)).collect())
    }

    fn verify(&mut self, problem: &Problem, parameters: &Parameters) -> Attempt<()> {
        self.idle(0.02);
        Ok((self.fails_to_verify)(problem, parameters).map_or(Ok(()), Err))
    }
}

impl Home {
    /// For tuning a described device into `p.json`.
    pub fn terms(&self, seconds: f64) -> Terms {
        let (device, choice) = (DeviceInfo::described("small-gpu").unwrap(), Choice::Named(self.path("p.json")));
        let budget = Duration::from_secs_f64(seconds);
        Terms { device, choice, budget, again: false, calm: Calm::Idle, compiled_ahead: 1 }
    }

    pub fn saved(&self) -> Profile {
        Profile::read(&self.path("p.json")).unwrap()
    }
}
