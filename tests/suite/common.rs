//! Devices and checks that the tests share. A test that finds no device fails.

use std::sync::LazyLock;

use clprim::internal::check::{check_problem, random_problem};
use clprim::internal::ops;
use clprim::{Device, DeviceOptions};
use serde_json::Value;

/// The real device, then the same planned as a large GPU and as a small one; all without profiles.
pub static DEVICES: LazyLock<[Device; 3]> = LazyLock::new(|| {
    let options = || DeviceOptions::from_env().without_profile();
    [options(), options().plan_as("nvidia-sm80"), options().plan_as("small-gpu")].map(|options| options.open().unwrap())
});

pub fn device() -> &'static Device {
    &DEVICES[0]
}

/// Checks one problem against the host reference, with the default parameters and `candidates` sampled ones.
pub fn check(device: &Device, problem: &Value, candidates: usize) {
    let faults = check_problem(device, &ops::parse(problem).unwrap(), 1, candidates).unwrap();
    assert!(faults.is_empty(), "as {}: {faults:#?}", device.planning_info().name);
}

/// Checks seeded random problems of `op`, spread over the devices. `CLPRIM_TEST_CASES` and `CLPRIM_TEST_SEED` ask for others.
pub fn check_random(op: &str, cases: u32) {
    let variable = |name| std::env::var(name).ok().map(|text: String| text.parse::<u32>().unwrap());
    let mut seeds = fastrand::Rng::with_seed(variable("CLPRIM_TEST_SEED").unwrap_or(0).into());
    for case in 0..variable("CLPRIM_TEST_CASES").unwrap_or(cases) {
        let (device, seed) = (&DEVICES[[0, 1, 0, 2][case as usize % 4]], seeds.u64(..));
        let problem = random_problem(ops::entry(op).unwrap(), device.planning_info(), seed).unwrap();
        let faults = check_problem(device, &problem, seed, 1).unwrap_or_else(|error| panic!("{problem}: {error}"));
        assert!(faults.is_empty(), "as {}, with seed {seed}: {faults:#?}", device.planning_info().name);
    }
}

/// The message with which a problem is refused.
pub fn refusal(problem: &Value) -> String {
    ops::parse(problem).unwrap_err().to_string()
}
