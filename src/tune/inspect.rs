//! Shows what a set of options leads to: the device, its profiles, and the parameters that a problem gets.

use std::cell::RefCell;

use crate::device_info::DeviceInfo;
use crate::error::{Error, Result};
use crate::plan::{Candidate, Planner, Problem, Recipe};
use crate::profile::{DiskCache, Library};
use crate::runtime::{Device, DeviceOptions, Executable};

pub struct Explanation {
    pub plan: Recipe,
    /// Each candidate that came before the one chosen, with the reason why it was passed over.
    pub skipped: Vec<(Candidate, String)>,
}

/// The profiles that `device` would take its parameters from.
pub fn profiles_for(device: &DeviceInfo, options: &DeviceOptions) -> Result<Library> {
    options.profiles_for(device).map(|(_, _, library)| library)
}

pub fn disk_cache_of(options: &DeviceOptions) -> Option<DiskCache> {
    DiskCache::new(options.cache_dir.as_deref())
}

/// The place among `devices` of the one that `options` open.
pub fn chosen_device(devices: &[DeviceInfo], options: &DeviceOptions) -> Result<usize> {
    let device = options.clone().without_profile().open()?;
    let DeviceInfo { name, platform, .. } = device.info();
    let is_it =
        |&index: &usize| devices.get(index).is_some_and(|known| known.name == *name && known.platform == *platform);
    // Twin cards differ only in their index.
    let asked = options.selector.as_deref().and_then(|selector| selector.trim().parse().ok());
    Ok(asked.into_iter().chain(0..devices.len()).find(is_it).unwrap_or(0))
}

/// The plans that `problems` would get, without compiling them. For a described device, no driver is needed.
pub fn recipes(problems: &[Problem], options: &DeviceOptions) -> Result<Vec<Recipe>> {
    match (options.open(), &options.plan_as) {
        (Err(Error::NoLibrary | Error::NoDriver | Error::NoDevice(_)), Some(name)) => {
            let device = DeviceInfo::described(name)?;
            let library = profiles_for(&device, options)?;
            let suggest = |problem: &Problem| library.suggest(problem, &device);
            problems
                .iter()
                .map(|problem| Planner { suggest: &suggest, ..Planner::new(&device) }.plan(problem))
                .collect()
        }
        (device, _) => {
            let device = device?;
            problems.iter().map(|problem| Executable::recipe_only(&device, problem)).collect()
        }
    }
}

/// Plans and compiles `problem` just as a program would.
pub fn explain(device: &Device, problem: &Problem) -> Result<Explanation> {
    let (mut rejected, identity) = (Vec::new(), problem.identity());
    for source in &device.profiles().sources {
        rejected.extend(source.profile.rejected.iter().filter(|known| known.problem == identity).map(|known| {
            let origin = format!("rejected in {}", source.label);
            (Candidate { parameters: known.parameters.clone(), origin }, known.reason.clone())
        }));
    }
    let skipped = RefCell::new(rejected);
    let note = |_: &Problem, candidate: &Candidate, error: &Error| {
        skipped.borrow_mut().push((candidate.clone(), error.to_string()));
    };
    let executable =
        Executable::planned_by(device, problem, |planner| Planner { skipped: &note, ..planner }.plan(problem))?;
    Ok(Explanation { plan: executable.recipe().clone(), skipped: skipped.take() })
}
