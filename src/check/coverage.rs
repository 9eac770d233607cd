//! Picks few cases that together reach every kernel. Planning is cheap and compiling is dear, so it plans many.

use std::collections::{BTreeSet, HashSet};

use super::{Case, random_problem};
use crate::device_info::DeviceInfo;
use crate::engines::units::ON_UNITS;
use crate::error::Result;
use crate::ops::{self, Entry};
use crate::order::Order;
use crate::plan::{Problem, Random, Recipe, Settings};

/// The problems drawn for each operation, and the most that are drawn while one of its algorithms has not come up.
const DRAWS: usize = 60;
const MOST_DRAWS: usize = 1000;

/// How much a sweep takes in. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Each operation, as a caller gets it.
    Operations,
    /// Each pass, algorithm and schedule of each operation, and each kernel.
    Kernels,
    /// Each dtype and layout of each operation, and each value of each kernel's defines.
    Defines,
}

/// What the cases picked so far have reached.
pub struct Coverage<'a> {
    device: &'a DeviceInfo,
    /// Problems of more elements and FLOP than this are passed over, for the sake of slow simulators.
    most_work: f64,
    random: Random,
    reached: HashSet<String>,
    /// Such as `conv by fft`: algorithms that no problem drawn could use.
    pub unreached: BTreeSet<String>,
}

impl<'a> Coverage<'a> {
    pub fn new(device: &'a DeviceInfo, seed: u64, most_work: f64) -> Self {
        Self { device, most_work, random: Random::with_seed(seed), reached: HashSet::new(), unreached: BTreeSet::new() }
    }

    /// Cases of `entry`'s operation that each reach something new.
    pub fn extend(&mut self, entry: &Entry, depth: Depth) -> Result<Vec<Case>> {
        let mut drawn = Vec::new();
        let is_due =
            |name: &&&str| depth == Depth::Kernels && (**name != ON_UNITS || self.device.matrix_unit.is_some());
        let mut missing: BTreeSet<_> = entry.algorithms.iter().filter(is_due).collect();
        let enough = if depth == Depth::Operations { 1 } else { DRAWS };
        for draw in 0..MOST_DRAWS {
            if drawn.len() >= enough && missing.is_empty() {
                break;
            }
            let mut problem = random_problem(entry, self.device, self.random.u64(..))?;
            if work(&problem) > self.most_work {
                continue;
            }
            // An algorithm that never pays on small problems is only offered when it is asked for.
            let forced = self.random.choice(&missing).filter(|_| drawn.len() >= enough).map(|name| name.to_string());
            if forced.is_some() {
                let settings = Settings { algorithm: forced.clone(), ..problem.settings().clone() };
                let Ok(applicable) = ops::with_settings(&problem, settings) else { continue };
                problem = applicable;
            }
            let variant = if depth == Depth::Operations || draw % 3 == 0 { 0 } else { self.random.u64(1..1_000_000) };
            let case = Case { problem, variant };
            match case.recipe(self.device) {
                Ok(plan) if plan.launches.is_empty() => {}
                Ok(plan) => {
                    missing.retain(|algorithm| **algorithm != plan.algorithm);
                    drawn.push((features(&case.problem, &plan, depth), case));
                }
                Err(_) if forced.is_some() => {}
                // Running it will report why it cannot be planned.
                Err(_) => drawn.push((vec![format!("{} refused", entry.op)], case)),
            }
        }
        self.unreached.extend(missing.iter().map(|algorithm| format!("{} by {algorithm}", entry.op)));
        self.unreached.extend(drawn.is_empty().then(|| entry.op.into()));

        let mut picked = Vec::new();
        loop {
            let news = |features: &[String]| features.iter().filter(|&feature| !self.reached.contains(feature)).count();
            let best = (0..drawn.len()).rev().max_by_key(|&index| news(&drawn[index].0));
            let Some(best) = best.filter(|&index| news(&drawn[index].0) > 0) else { return Ok(picked) };
            let (features, case) = drawn.swap_remove(best);
            self.reached.extend(features);
            picked.push(case);
        }
    }
}

pub(super) fn work(problem: &Problem) -> f64 {
    problem.flops() + problem.signature().operands.iter().map(|operand| operand.spec.len() as f64).sum::<f64>()
}

fn features(problem: &Problem, plan: &Recipe, depth: Depth) -> Vec<String> {
    let (op, settings) = (problem.op(), problem.settings());
    if depth == Depth::Operations {
        return vec![op.into()];
    }
    let mut features = vec![format!("{op} {:?} {} {:?}", settings.pass, plan.algorithm, plan.schedule)];
    for launch in plan.all_launches() {
        // One entry point can be built from different files.
        let files: String = launch.source.lines().filter(|line| line.starts_with("#line")).collect();
        features.push(format!("{} {files}", launch.entry));
        if depth == Depth::Defines {
            let defines = launch.source.lines().take_while(|line| !line.starts_with("#line"));
            features.extend(defines.map(|define| format!("{} {define}", launch.entry)));
        }
    }
    if depth == Depth::Defines {
        features.extend([format!("{op} {}", settings.dtype), format!("{op} {:?}", settings.layout)]);
    }
    features.order_by(Ord::cmp);
    features.dedup();
    features
}
