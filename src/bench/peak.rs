//! Measures a device's peak arithmetic and memory speed, which bound a roofline.

use serde::{Deserialize, Serialize};

use super::probe::{LoadedProbe, Probe};
use super::throughput::pipelined;
use super::traffic::bytes_moved;
use crate::error::Result;
use crate::runtime::Device;

/// How long each peak is timed, after its warm-up.
const DURATION_US: f64 = 50e3;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Peak {
    /// Multiply-adds in f32, each counted as two operations.
    pub gflops: f64,
    /// Bytes read plus bytes written.
    pub gigabytes_per_second: f64,
}

impl Peak {
    pub fn measure(device: &Device) -> Result<Self> {
        let info = device.planning_info();
        // The work grows until starting and ending a launch no longer count.
        let mut steps = 64;
        let arithmetic = loop {
            let probe = Probe::arithmetic(info).with_steps(steps).load(device)?;
            if probe.time(1)?.min(probe.time(1)?) > 2e3 || steps >= 1 << 20 {
                break probe;
            }
            steps *= 4;
        };
        let gflops = arithmetic.executable.problem().flops() / fastest_us(&arithmetic)? / 1e3;
        let copy = Probe::copy(info).load(device)?;
        let bytes = bytes_moved(copy.executable.problem(), copy.executable.recipe());
        Ok(Self { gflops, gigabytes_per_second: bytes / fastest_us(&copy)? / 1e3 })
    }

    /// The least time in microseconds for this much work: that of whichever limit it meets first.
    pub fn least_time(&self, flops: f64, bytes: f64) -> f64 {
        (flops / self.gflops).max(bytes / self.gigabytes_per_second) / 1e3
    }
}

fn fastest_us(probe: &LoadedProbe) -> Result<f64> {
    let times = pipelined(probe.time(1)?, DURATION_US, &mut |runs| probe.time(runs))?;
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}
