//! Decides whether a device's matrix unit may be used.
//!
//! A kernel that builds proves nothing, so the unit must first pass an exact test. The verdict is kept beside the
//! compiled kernels, for this device, driver and test.

use std::fmt;
use std::sync::Mutex;

use super::kernel_cache::KernelCache;
use super::pool::Lifetime;
use super::{Device, MatrixUnits, lock};
use crate::cl::{Grid, Value};
use crate::device_info::{DeviceInfo, Vendor};
use crate::engines::units::SelfTest;
use crate::error::{Error, Result, ensure_fits};

/// What is known of a device's matrix unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UnitVerdict {
    Absent,
    Off,
    /// The described device has a unit that the real one lacks.
    Emulated,
    /// It will be tested at its first use.
    Untested,
    /// It is not used until another process has tested it.
    AwaitingCheck,
    Passed,
    Failed(String),
}

/// What is on record while a test runs, in case it kills the process.
const UNFINISHED: &str = "its self-test did not finish";

impl UnitVerdict {
    fn allows_use(&self) -> bool {
        matches!(self, Self::Emulated | Self::Untested | Self::Passed)
    }

    /// One word, for programs to read.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::Off => "off",
            Self::Emulated => "emulated",
            Self::Untested => "untested",
            Self::AwaitingCheck => "awaiting_check",
            Self::Passed => "passed",
            Self::Failed(_) => "failed",
        }
    }
}

impl fmt::Display for UnitVerdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => write!(formatter, "none"),
            Self::Off => write!(formatter, "turned off"),
            Self::Emulated => write!(formatter, "emulated"),
            Self::Untested => write!(formatter, "to be tested at its first use"),
            Self::AwaitingCheck => write!(formatter, "not used until `clprim check` or `clprim tune` has tested it"),
            Self::Passed => write!(formatter, "passed its self-test"),
            Self::Failed(reason) => write!(formatter, "not used, since {reason}; `clprim check` tests it again"),
        }
    }
}

pub(super) struct UnitGate {
    tests: Vec<SelfTest>,
    /// Locked while the tests run, so that they run once.
    verdict: Mutex<UnitVerdict>,
}

/// Names the verdict among the kept kernels. A changed test or instruction makes it another.
fn subject(tests: &[SelfTest]) -> String {
    tests.iter().map(|test| test.launch().source.to_string()).collect()
}

impl UnitGate {
    /// Takes the unit out of `planned` if it is known already that it cannot be used.
    pub fn new(real: &DeviceInfo, planned: &mut DeviceInfo, choice: MatrixUnits, kernels: &KernelCache) -> Self {
        let tests: Vec<_> = SelfTest::all(planned).collect();
        let verdict = match choice {
            _ if tests.is_empty() => UnitVerdict::Absent,
            MatrixUnits::Off => UnitVerdict::Off,
            _ if kernels.emulates_unit => UnitVerdict::Emulated,
            _ => match kernels.recall(&subject(&tests)) {
                Some(fault) if fault.is_empty() => UnitVerdict::Passed,
                Some(fault) => failed(fault),
                None if choice == MatrixUnits::Auto && real.vendor() == Vendor::Amd => UnitVerdict::AwaitingCheck,
                None => UnitVerdict::Untested,
            },
        };
        planned.matrix_unit = planned.matrix_unit.filter(|_| verdict.allows_use());
        Self { tests, verdict: Mutex::new(verdict) }
    }
}

fn failed(reason: String) -> UnitVerdict {
    let verdict = UnitVerdict::Failed(reason);
    log::warn!("the matrix unit is {}", crate::profile::plain(&verdict.to_string()));
    verdict
}

/// What is known of the matrix unit that `device` plans for.
pub fn unit_verdict(device: &Device) -> UnitVerdict {
    lock(&device.0.unit.verdict).clone()
}

/// Tests the unit now, whatever is on record, and records the verdict. A bad driver may end the process.
pub fn test_unit(device: &Device) -> Result<UnitVerdict> {
    let (tests, kernels) = (&device.0.unit.tests, &device.0.kernels);
    if tests.is_empty() {
        return Ok(UnitVerdict::Absent);
    }
    // Memory comes first, since lack of it says nothing of the unit.
    let bytes = tests.iter().map(|test| test.input().len().max(4 * test.result_count())).max().unwrap_or(0);
    let (input, output) = (device.allocate(bytes, Lifetime::Single)?, device.allocate(bytes, Lifetime::Single)?);
    let run = |test: &SelfTest| -> Result<Option<String>> {
        let (queue, launch) = (&device.0.queue, test.launch());
        let kernel = kernels.kernel(queue, &launch.source, launch.entry)?;
        let mut results = vec![f32::NAN; test.result_count()];
        queue.write(input.memory(), 0, &test.input(), ())?;
        queue.write(output.memory(), 0, bytemuck::cast_slice(&results), ())?;
        let arguments = [&input, &output].map(|block| Value::Pointer(block.memory()));
        queue.launch(&kernel, arguments.into_iter(), &Grid::line(&launch.groups, launch.group_size))?;
        queue.read(output.memory(), 0, bytemuck::cast_slice_mut(&mut results), ())?;
        Ok(test.fault(&results))
    };
    let subject = subject(tests);
    kernels.remember(&subject, UNFINISHED);
    let fault = tests.iter().find_map(|test| run(test).unwrap_or_else(|error| Some(error.to_string())));
    let fault = fault.map(|fault| format!("its self-test failed: {fault}"));
    kernels.remember(&subject, fault.as_deref().unwrap_or_default());
    Ok(fault.map_or(UnitVerdict::Passed, failed))
}

impl Device {
    /// Whether new plans may still count on the unit.
    pub(super) fn may_use_unit(&self) -> bool {
        lock(&self.0.unit.verdict).allows_use()
    }

    /// Comes before any kernel for the unit is compiled.
    pub(super) fn admit_unit(&self) -> Result<()> {
        let mut verdict = lock(&self.0.unit.verdict);
        if *verdict == UnitVerdict::Untested {
            *verdict = test_unit(self)?;
        }
        ensure_fits!(verdict.allows_use(), "the matrix unit is {}", *verdict);
        Ok(())
    }

    /// Leaves the unit alone for as long as this device is open.
    pub(super) fn give_up_unit(&self, error: &Error) {
        let mut verdict = lock(&self.0.unit.verdict);
        if verdict.allows_use() {
            *verdict = failed(error.to_string());
        }
    }
}
