//! Times many runs behind one wait. A wait costs from 10 to over 200 microseconds, which is more than many kernels do.

use std::time::Instant;

use crate::error::Result;
use crate::runtime::Device;

/// A sample lasts this many waits, so that its one wait is under 5% of it.
const WAITS_IN_A_SAMPLE: f64 = 20.0;
/// Shorter samples are at the mercy of a single interrupt.
const SHORTEST_SAMPLE_US: f64 = 1e3;
/// Work that takes no time at all must not be queued without end.
const MOST_RUNS: usize = 20_000;

/// A device is warm once its times have not fallen by this share for this long, or after the longest warm-up.
const WARMING_GAIN: f64 = 0.03;
const LEVEL_US: f64 = 15e3;
const LONGEST_WARM_UP_US: f64 = 400e3;

/// Queues `runs` runs and waits for them all. Returns the microseconds that this took on the host's clock.
pub fn time_runs(device: &Device, runs: usize, enqueue: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    (0..runs).try_for_each(|_| enqueue())?;
    device.synchronize()?;
    Ok(start.elapsed().as_secs_f64() * 1e6)
}

/// Does what [`time_runs`] does, for one piece of work.
pub type Runs<'a, E> = &'a mut dyn FnMut(usize) -> Result<f64, E>;

/// Some runs and the one wait for them.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub runs: usize,
    pub total_us: f64,
}

impl Sample {
    pub fn each_us(self) -> f64 {
        self.total_us / self.runs as f64
    }
}

/// Learns how many runs of one piece of work make a sample.
#[derive(Clone, Copy, Debug)]
pub struct Sampler {
    runs: usize,
}

impl Sampler {
    pub fn new(least_runs: usize) -> Self {
        Self { runs: least_runs }
    }

    /// The least time that a sample takes, on a device where a wait takes `wait_us`.
    pub fn least_us(wait_us: f64) -> f64 {
        (WAITS_IN_A_SAMPLE * wait_us).max(SHORTEST_SAMPLE_US)
    }

    pub fn sample<E>(&mut self, wait_us: f64, time: Runs<'_, E>) -> Result<Sample, E> {
        let least_us = Self::least_us(wait_us);
        loop {
            let sample = Sample { runs: self.runs, total_us: time(self.runs)? };
            if sample.total_us > least_us || self.runs >= MOST_RUNS {
                return Ok(sample);
            }
            // Where the wait hides the work, the count grows by steps, since a guess could be far too high.
            let work_us = (sample.total_us - wait_us).max(sample.total_us / 2.0).max(1.0);
            self.runs = ((self.runs as f64 * 1.1 * least_us / work_us).ceil() as usize).min(MOST_RUNS);
        }
    }

    /// Samples until the times stop falling, as they do while an idle GPU raises its clock. Returns the fastest.
    pub fn warm_up<E>(&mut self, wait_us: f64, time: Runs<'_, E>) -> Result<Sample, E> {
        let mut fastest = self.sample(wait_us, time)?;
        let (mut mark_us, mut level_us, mut spent_us) = (fastest.each_us(), 0.0, 0.0);
        for _ in 0..MOST_RUNS {
            let sample = self.sample(wait_us, time)?;
            if sample.each_us() < fastest.each_us() {
                fastest = sample;
            }
            match sample.each_us() < mark_us * (1.0 - WARMING_GAIN) {
                true => (mark_us, level_us) = (sample.each_us(), 0.0),
                false => level_us += sample.total_us,
            }
            spent_us += sample.total_us;
            if level_us >= LEVEL_US || spent_us >= LONGEST_WARM_UP_US {
                break;
            }
        }
        Ok(fastest)
    }
}

/// Samples of warm, pipelined runs, taken for about `duration_us`. `single_us` is the time of one run and its wait.
pub fn pipelined<E>(single_us: f64, duration_us: f64, time: Runs<'_, E>) -> Result<Vec<f64>, E> {
    // A wait is no longer than a run with its wait, and no known driver's takes a millisecond.
    let (wait_us, mut sampler) = (single_us.min(1e3), Sampler::new(2));
    let (mut times, mut spent_us) = (Vec::new(), 0.0);
    // Work as long as a warm-up needs none.
    if single_us < LEVEL_US {
        sampler.warm_up(wait_us, time)?;
    }
    while spent_us < duration_us || times.len() < 3 && spent_us < LONGEST_WARM_UP_US {
        let sample = sampler.sample(wait_us, time)?;
        times.push(sample.each_us());
        spent_us += sample.total_us.max(1.0);
    }
    Ok(times)
}
