//! Checks an operation on random problems, with its default and sampled parameters.

use super::Trial;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::ops::{self, Entry};
use crate::plan::{Pass, Planner, Problem, Random, Settings};
use crate::runtime::{Device, Executable};
use crate::shape::{Layout, TensorSpec};

/// A small problem of `entry`'s operation, in any dtype, pass and layout, often with odd strides and offsets.
pub fn random_problem(entry: &Entry, device: &DeviceInfo, seed: u64) -> Result<Problem> {
    let mut random = Random::with_seed(seed);
    let mut attempt = || {
        let dtypes: Vec<_> = entry.dtypes.iter().filter(|&&dtype| dtype != DType::F64 || device.has_f64).collect();
        let backward = entry.has_backward && random.u8(..5) < 2;
        let settings = Settings {
            dtype: random.choice(dtypes).copied().unwrap_or_default(),
            pass: if backward { Pass::Backward } else { Pass::Forward },
            layout: if random.bool() { Layout::ChannelsLast } else { Layout::ChannelsFirst },
            accumulate: backward && random.u8(..3) == 0,
            keep: !backward && random.u8(..3) == 0,
            packed: !backward && random.u8(..4) == 0,
            ..Settings::default()
        };
        let dense = (entry.sample)(&mut random, settings)?;
        let mut settings = dense.settings().clone();
        for operand in &dense.signature().operands {
            if random.u8(..6) == 0 {
                settings = settings.placing(&operand.name, &padded(&operand.spec, &mut random)?);
            }
        }
        ops::with_settings(&dense, settings)
    };
    (0..50).find_map(|_| attempt().ok()).map_or_else(attempt, Ok)
}

/// `spec` at an odd offset, as a slice of a slightly larger tensor.
fn padded(spec: &TensorSpec, random: &mut Random) -> Result<TensorSpec> {
    let larger: Vec<_> = spec.shape().iter().map(|size| size + random.usize(..2)).collect();
    let layout = if spec.is_dense(Layout::ChannelsFirst) { Layout::ChannelsFirst } else { Layout::ChannelsLast };
    Ok(spec.clone().with_strides(&layout.strides(&larger))?.unaligned())
}

/// Checks the device's own plan and up to `candidates` others. Gives a line that reproduces each wrong result.
pub fn check_problem(device: &Device, problem: &Problem, seed: u64, candidates: usize) -> Result<Vec<String>> {
    let trial = Trial::new(device, problem, seed)?;
    let mut faults = Vec::new();
    let mut check = |executable: Executable| -> Result<()> {
        let plan = executable.recipe();
        let parts = plan.parts.iter().map(|part| format!(" {}", part.parameters)).collect::<String>();
        faults.extend(
            trial.fault(&executable)?.map(|fault| format!("{fault}: {problem} with {}{parts}", plan.parameters)),
        );
        Ok(())
    };
    check(Executable::plan(device, problem)?)?;

    let random = std::cell::RefCell::new(Random::with_seed(seed));
    // Offers each problem, and each part of one, its search space in random order.
    let shuffled = |problem: &Problem| {
        let mut space = problem.space(device.planning_info());
        let mut random = random.borrow_mut();
        random.shuffle(&mut space);
        // An algorithm with few candidates is as likely as one with many.
        let mut algorithms: Vec<_> = space.iter().map(|parameters| parameters["algorithm"].to_string()).collect();
        algorithms.sort();
        algorithms.dedup();
        let first = random.choice(algorithms);
        space.sort_by_key(|parameters| Some(parameters["algorithm"].to_string()) != first);
        space.into_iter().map(|parameters| crate::plan::Candidate { parameters, origin: "sampled".into() }).collect()
    };
    for _ in 0..candidates {
        let wide_indices = random.borrow_mut().u8(..4) == 0;
        // Passing over a kernel that fails to build would hide it.
        let broken = std::cell::RefCell::new(None);
        let skipped = |problem: &Problem, candidate: &crate::plan::Candidate, error: &Error| {
            if matches!(error, Error::Build { .. }) {
                broken.replace(Some(Error::Fault(format!("{error}: {problem} with {}", candidate.parameters))));
            }
        };
        let sampled = Executable::planned_by(device, problem, |planner| {
            Planner { suggest: &shuffled, skipped: &skipped, wide_indices, ..planner }.plan(problem)
        });
        check(broken.take().map_or(sampled, Err)?)?;
    }
    Ok(faults)
}
