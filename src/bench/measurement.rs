//! What `clprim bench` reports for one problem, and how two reports compare.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Peak, bytes_moved, label, median, sample};
use crate::check::Operands;
use crate::error::{Result, invalid};
use crate::plan::{Parameters, Schedule};
use crate::profile::read_text;
use crate::runtime::Executable;

#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    pub name: String,
    pub problem: Value,
    pub median_us: f64,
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
        let times = sample(executable, &Operands::random(executable.device(), problem, 0)?, duration)?;
        let (median_us, flops, bytes) = (median(&times).max(1e-3), problem.flops(), bytes_moved(problem));
        let quartile = (times.len() - 1) / 4;
        Ok(Self {
            name: problem.name.clone().unwrap_or_else(|| label(problem)),
            problem: problem.identity(),
            median_us,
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
