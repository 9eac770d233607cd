//! `clprim test-unit`, in which `check` and `tune` test a matrix unit at no risk to themselves.

use std::process::Stdio;
use std::time::{Duration, Instant};

use clprim::internal::runtime::{UnitVerdict, device_variables, test_unit, unit_verdict};
use clprim::{Device, DeviceOptions};

use crate::Outcome;

/// Three small kernels take a few seconds to compile.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Test the device's matrix unit, and record the verdict
#[derive(clap::Args)]
pub struct TestUnit {}

impl TestUnit {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        match test_unit(&options.clone().without_profile().open()?)? {
            UnitVerdict::Failed(reason) => Err(reason.into()),
            _ => Ok(()),
        }
    }
}

/// Has another process test the unit, unless it has passed already. Devices that are opened later find the verdict.
pub fn test_in_worker(options: &DeviceOptions) -> Outcome {
    if !Device::list().is_ok_and(|devices| devices.iter().any(|device| device.matrix_unit.is_some())) {
        return Ok(());
    }
    // The command itself says why a device does not open.
    let verdict = options.clone().without_profile().open().map_or(UnitVerdict::Absent, |device| unit_verdict(&device));
    if !matches!(verdict, UnitVerdict::Untested | UnitVerdict::AwaitingCheck | UnitVerdict::Failed(_)) {
        return Ok(());
    }
    let mut command = crate::this_command()?;
    command.arg("test-unit").envs(device_variables(options)).stdout(Stdio::null()).stderr(Stdio::null());
    let (mut worker, start) = (command.spawn()?, Instant::now());
    while worker.try_wait()?.is_none() {
        if start.elapsed() > TIME_LIMIT {
            worker.kill()?;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
