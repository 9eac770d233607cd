//! What `clprim bench` reports for one problem, and how two reports compare.

use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Peak, Rotation, bytes_moved, label, median, pipelined, time_runs};
use crate::check::Operands;
use crate::error::{Result, invalid};
use crate::order::Order;
use crate::plan::{Parameters, Schedule};
use crate::profile::read_text;
use crate::runtime::Executable;

#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    pub name: String,
    pub problem: Value,
    /// One run and the wait for it, on operands that the last run has just used.
    pub median_us: f64,
    /// One run among many that are queued back to back, on operands that are rotated past the cache.
    pub pipelined_us: f64,
    /// The sets of operands that those runs took in turn.
    pub operand_sets: usize,
    pub min_us: f64,
    /// The distance between the quartiles, as a share of the median.
    pub spread: f64,
    pub samples: usize,
    pub flops: f64,
    pub bytes: f64,
    pub gflops: f64,
    pub gigabytes_per_second: f64,
    /// The least time that the device's measured peaks allow, as a share of the median.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share_of_peak: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_us: Option<f64>,
    pub algorithm: String,
    pub schedule: Option<Schedule>,
    pub parameters: Parameters,
    pub source: String,
}

impl Measurement {
    pub fn take(executable: &Executable, duration: Duration, peak: Option<&Peak>) -> Result<Self> {
        let (problem, plan) = (executable.problem(), executable.recipe());
        let (device, operands) = (executable.device(), Operands::random(executable.device(), problem, 0)?);
        let times = single_runs(executable, &operands, duration)?;
        let (median_us, flops, bytes) = (median(&times).max(1e-3), problem.flops(), bytes_moved(problem, plan));
        let rotation = Rotation::new(&operands)?;
        let mut rotating = rotation.prepare(&operands, executable.clone())?;
        let time = &mut |runs| time_runs(device, runs, &mut || rotation.enqueue(&mut rotating));
        let pipelined_us = median(&pipelined(median_us, duration.as_secs_f64() * 1e6 / 2.0, time)?);
        let quartile = (times.len() - 1) / 4;
        Ok(Self {
            name: problem.name.clone().unwrap_or_else(|| label(problem)),
            problem: problem.identity(),
            median_us,
            pipelined_us,
            operand_sets: rotation.sets().len(),
            min_us: times[0],
            spread: (times[times.len() - 1 - quartile] - times[quartile]) / median_us,
            samples: times.len(),
            flops,
            bytes,
            gflops: flops / median_us / 1e3,
            gigabytes_per_second: bytes / median_us / 1e3,
            share_of_peak: peak.map(|peak| peak.least_time(flops, bytes) / median_us),
            baseline_us: None,
            algorithm: plan.algorithm.clone(),
            schedule: plan.schedule,
            parameters: plan.parameters.clone(),
            source: plan.origin.clone(),
        })
    }
}

/// The times of warm runs, each with its wait, repeated for `duration`; sorted.
fn single_runs(executable: &Executable, operands: &Operands, duration: Duration) -> Result<Vec<f64>> {
    let packed = operands.prepare(executable)?;
    let bindings = operands.bindings(packed.as_ref());
    let once = || time_runs(executable.device(), 1, &mut || executable.run(&bindings));
    once()?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < duration {
        times.push(once()?);
    }
    times.order_by(f64::total_cmp);
    Ok(times)
}

/// What an earlier `clprim bench --json` printed.
#[derive(Deserialize)]
pub struct Baseline {
    results: Vec<Earlier>,
}

#[derive(Deserialize)]
struct Earlier {
    name: Option<String>,
    problem: Option<Value>,
    median_us: f64,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        serde_json::from_str(&read_text(path)?)
            .map_err(|error| invalid!("{} is not the output of `clprim bench --json`: {error}", path.display()))
    }

    /// The earlier time of the same problem. The name decides only where a result does not state its problem.
    pub fn time_of(&self, now: &Measurement) -> Option<f64> {
        let named = |earlier: &Earlier| earlier.name.as_ref() == Some(&now.name);
        let same =
            |earlier: &&Earlier| earlier.problem.as_ref().map_or(named(earlier), |problem| *problem == now.problem);
        let earlier = self.results.iter().filter(same).min_by_key(|earlier| !named(earlier));
        earlier.map(|earlier| earlier.median_us).filter(|&time| time > 0.0)
    }
}
