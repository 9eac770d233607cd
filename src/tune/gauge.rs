//! Measures the machine itself with a fixed kernel: what a wait costs, and whether other work is taking the device.

use super::testbed::Testbed;
use crate::bench::median;
use crate::error::Result;

/// The probe is shorter than a scheduler's time slice, so on a busy machine some runs are whole and others stall.
const PROBE_US: f64 = 500.0;
const MOST_STEPS: usize = 1 << 20;
/// A run has stalled for as long as it exceeds this many times the fastest. Drifting clocks stay under that.
const STALLED: f64 = 2.0;
/// The machine is busy if stalls take this share of the time.
const BUSY_SHARE: f64 = 0.15;
/// How long one check lasts, and how long at first or after one that failed, when a lull must not pass for calm.
const CHECK_US: f64 = 20e3;
const WARY_CHECK_US: f64 = 100e3;

#[derive(Default)]
pub struct Gauge {
    wait_us: Option<f64>,
    /// The probe's steps, and the fastest that it has run with them.
    probe: Option<(usize, f64)>,
    was_calm: bool,
}

impl Gauge {
    /// The time of the least launch and the wait for it.
    pub fn wait_us(&mut self, testbed: &mut dyn Testbed) -> Result<f64> {
        if let Some(wait_us) = self.wait_us {
            return Ok(wait_us);
        }
        let times = testbed.probe(0, 32)?;
        // On a busy machine most waits are long, and samples of twenty of those would take an age.
        Ok(*self.wait_us.insert(median(&times).min(STALLED * fastest(&times))))
    }

    pub fn is_calm(&mut self, testbed: &mut dyn Testbed) -> Result<bool> {
        let (steps, known_us) = match self.probe {
            Some(probe) => probe,
            None => self.size_probe(testbed)?,
        };
        let count = if self.was_calm { CHECK_US } else { WARY_CHECK_US } / known_us;
        let times = testbed.probe(steps, (count as usize).clamp(8, 400))?;
        let fastest_us = fastest(&times).min(known_us);
        let stalled_us: f64 = times.iter().map(|time| (time - STALLED * fastest_us).max(0.0)).sum();
        self.probe = Some((steps, fastest_us));
        self.was_calm = stalled_us <= BUSY_SHARE * times.iter().sum::<f64>();
        // A wait that was measured on a busy machine may be far too long.
        self.wait_us.take_if(|_| !self.was_calm);
        Ok(self.was_calm)
    }

    fn size_probe(&mut self, testbed: &mut dyn Testbed) -> Result<(usize, f64)> {
        let (wanted_us, mut steps) = (PROBE_US.max(3.0 * self.wait_us(testbed)?), 8);
        loop {
            let time = fastest(&testbed.probe(steps, 4)?);
            if time >= wanted_us || steps >= MOST_STEPS {
                return Ok((steps, time));
            }
            steps = (steps as f64 * (1.2 * wanted_us / time).min(8.0)).ceil() as usize;
        }
    }
}

pub fn fastest(times: &[f64]) -> f64 {
    times.iter().copied().fold(f64::INFINITY, f64::min)
}
