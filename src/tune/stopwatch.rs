//! Times the candidates of one problem on a machine whose speed changes.
//!
//! A device is slow after idling through a compile, and at any moment that something else runs. So a candidate is never
//! compared with an older time, but with the leader, run by turns with it; and only while the leader keeps its own pace.

use std::time::Duration;

use super::search::Contender;
use super::testbed::{Failure, Testbed};
use crate::bench::{Sample, Sampler};
use crate::error::Error;

/// The leader keeps its pace while it is within this factor of its last time.
const PACE_MARGIN: f64 = 1.2;
/// A run this long hides start-up costs and brief noise, so it takes fewer turns: one, if it is this many times too slow.
const LONG_RUN_US: f64 = 5e3;
const GIVE_UP_MARGIN: f64 = 1.25;
/// The turns that it takes to lose and to take the lead, and the most that are spent on getting those undisturbed.
const TURNS_TO_LOSE: usize = 2;
const TURNS_TO_LEAD: usize = 3;
const MOST_TURNS: usize = 8;

/// Why timing ended early.
pub enum Halt {
    /// The contender at this place failed.
    Failed(usize, Failure),
    Broken(Error),
}

pub struct Stopwatch<'a> {
    pub testbed: &'a mut dyn Testbed,
    pub wait_us: f64,
    /// How much longer it will wait for the leader. After that, a slower pace is taken to be the machine's new one.
    pub patience: Duration,
    pub contenders: &'a mut [Contender],
}

impl Stopwatch<'_> {
    /// Runs a contender once, which compiles it if need be. Returns the microseconds of the run and its wait.
    pub fn first_run(&mut self, index: usize) -> Result<f64, Halt> {
        self.sampling(index, |_, _, time| Ok(Sample { runs: 1, total_us: time(1)? })).map(|sample| sample.total_us)
    }

    /// The microseconds of one run among many.
    pub fn sample(&mut self, index: usize) -> Result<f64, Halt> {
        self.sampling(index, Sampler::sample).map(|sample| self.note(index, sample))
    }

    /// The time of a contender that has no leader to be compared with.
    pub fn time_alone(&mut self, index: usize) -> Result<f64, Halt> {
        let time = self.sampling(index, Sampler::warm_up).map(|sample| self.note(index, sample))?;
        self.contenders[index].pace_us = time;
        Ok(time)
    }

    /// Runs the leader until it is back to its pace, which warms the device and outlasts a burst of noise.
    pub fn settle(&mut self, leader: usize) -> Result<f64, Halt> {
        let (start, mut fastest_us) = (self.testbed.now(), self.sample(leader)?);
        while fastest_us > self.contenders[leader].pace_us * PACE_MARGIN && self.testbed.now() - start < self.patience {
            fastest_us = fastest_us.min(self.sample(leader)?);
        }
        self.patience = self.patience.saturating_sub(self.testbed.now() - start);
        self.contenders[leader].pace_us = fastest_us;
        Ok(fastest_us)
    }

    /// A contender's time as a multiple of the leader's. `first_us` is its first run, if that needed no compile.
    pub fn time_against(&mut self, index: usize, leader: usize, first_us: Option<f64>) -> Result<f64, Halt> {
        let is_long = self.contenders[leader].pace_us > LONG_RUN_US;
        let mut first_us = first_us.filter(|_| is_long);
        let mut theirs = if first_us.is_some() { self.contenders[leader].pace_us } else { self.settle(leader)? };
        let (mut ours, mut turns) = (f64::INFINITY, 0);
        for turn in 1..=MOST_TURNS {
            let time = first_us.take().map_or_else(|| self.sample(index), Ok)?;
            let control = self.sample(leader)?;
            if control > theirs * PACE_MARGIN && turn < MOST_TURNS && !self.patience.is_zero() {
                let settled = self.settle(leader)?;
                // Times from before the machine slowed down cannot be compared with those to come.
                if settled > theirs * PACE_MARGIN {
                    (ours, theirs, turns) = (f64::INFINITY, settled, 0);
                }
                continue;
            }
            (ours, theirs, turns) = (ours.min(time), theirs.min(control), turns + 1);
            let needed = match ours / theirs {
                GIVE_UP_MARGIN.. if is_long => 1,
                ratio if ratio >= 1.0 || is_long => TURNS_TO_LOSE,
                _ => TURNS_TO_LEAD,
            };
            if turns >= needed {
                break;
            }
        }
        (self.contenders[index].pace_us, self.contenders[leader].pace_us) = (ours, theirs);
        Ok(ours / theirs)
    }

    fn sampling(&mut self, index: usize, method: Method) -> Result<Sample, Halt> {
        let Contender { sampler, parameters, .. } = &mut self.contenders[index];
        method(sampler, self.wait_us, &mut |runs| {
            self.testbed.time(parameters, runs).map_err(Halt::Broken)?.map_err(|failure| Halt::Failed(index, failure))
        })
    }

    /// Takes the wait out, since its share differs between samples of different lengths.
    fn note(&mut self, index: usize, sample: Sample) -> f64 {
        let time = ((sample.total_us - self.wait_us.min(sample.total_us / 20.0)) / sample.runs as f64).max(1e-3);
        let contender = &mut self.contenders[index];
        contender.fastest_us = contender.fastest_us.min(time);
        time
    }
}

type Method = fn(&mut Sampler, f64, &mut dyn FnMut(usize) -> Result<f64, Halt>) -> Result<Sample, Halt>;
