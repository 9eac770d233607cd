//! Tests a whole device: every operation and kernel, then as much more as there is time for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;

use super::{Case, Coverage, Depth, Trial};
use crate::error::{Error, Result};
use crate::ops::{self, Entry};
use crate::plan::Random;
use crate::profile::problems_named;
use crate::runtime::Device;

pub struct Suite<'a> {
    pub device: &'a Device,
    pub seed: u64,
    /// Hears of each case before it runs, so that a crash can be traced to it.
    pub starting: &'a dyn Fn(&Case),
    pub failed: &'a dyn Fn(&Failure),
    pub findings: Findings,
}

/// What a sweep takes in.
pub struct Scope {
    pub entries: Vec<&'static Entry>,
    /// This much is always checked, however long it takes.
    pub depth: Depth,
    /// So are this many of the cases that vary defines.
    pub least_varied: usize,
    /// Until this much time has passed in all, more is checked.
    pub budget: Duration,
    /// Problems of more elements and FLOP than this are passed over.
    pub most_work: f64,
}

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    /// The cases run, by operation.
    pub checked: BTreeMap<&'static str, usize>,
    /// The entry points that ran.
    pub kernels: BTreeSet<&'static str>,
    /// The operations and algorithms that no case ran.
    pub unreached: BTreeSet<String>,
    /// The profile's entries that there was no time for.
    pub unchecked_entries: usize,
    /// The cases of a sweep's last stage, which varies each kernel's defines, and whether there was time for them all.
    pub varied: usize,
    pub complete: bool,
    pub failures: Vec<Failure>,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    pub fault: String,
    pub problem: Value,
    pub variant: u64,
}

impl Suite<'_> {
    /// Runs one case. It is an error only if the device is lost, and no other could run.
    pub fn check(&mut self, case: &Case) -> Result<()> {
        (self.starting)(case);
        *self.findings.checked.entry(case.problem.op()).or_default() += 1;
        let verdict = case.compile(self.device).and_then(|executable| {
            self.findings.kernels.extend(executable.recipe().all_launches().map(|launch| launch.entry));
            Trial::new(self.device, &case.problem, self.seed)?.explained_fault(&executable)
        });
        if let Some(fault) = verdict.as_ref().map_or_else(|error| Some(error.to_string()), Clone::clone) {
            let failure = Failure { fault, problem: case.problem.to_json(), variant: case.variant };
            (self.failed)(&failure);
            self.findings.failures.push(failure);
        }
        verdict.map(drop).or_else(|error| if matches!(error, Error::Lost(_)) { Err(error) } else { Ok(()) })
    }

    pub fn sweep(&mut self, scope: &Scope) -> Result<()> {
        let start = Instant::now();
        let mut coverage = Coverage::new(self.device.planning_info(), self.seed, scope.most_work);
        for entry in &scope.entries {
            coverage.extend(entry, scope.depth)?.iter().try_for_each(|case| self.check(case))?;
        }
        self.findings.unreached = coverage.unreached.clone();

        let in_time = |_: &Case| start.elapsed() < scope.budget;
        let tuned = self.tuned_cases(scope);
        self.findings.unchecked_entries = tuned.len();
        for case in tuned.into_iter().take_while(in_time) {
            self.check(&case)?;
            self.findings.unchecked_entries -= 1;
        }
        if start.elapsed() >= scope.budget && scope.least_varied == 0 {
            return Ok(());
        }
        // Only large problems get the largest tiles by default, so they take turns with the small ones.
        let mut large = self.cases(scope, problems_named(Path::new("default"))?).into_iter();
        let mut small = Vec::new();
        for entry in &scope.entries {
            small.extend(coverage.extend(entry, Depth::Defines)?);
        }
        Random::with_seed(self.seed).shuffle(&mut small);
        let mut mixed: Vec<_> = small.chunks(3).flat_map(|few| large.next().into_iter().chain(few.to_vec())).collect();
        mixed.extend(large);
        for case in &mixed {
            if !in_time(case) && self.findings.varied >= scope.least_varied {
                return Ok(());
            }
            self.check(case)?;
            self.findings.varied += 1;
        }
        self.findings.complete = true;
        Ok(())
    }

    /// The problems for which the active profiles have other parameters than the defaults.
    fn tuned_cases(&self, scope: &Scope) -> Vec<Case> {
        let library = self.device.profiles();
        let entries = library.sources.iter().flat_map(|source| &source.profile.entries);
        self.cases(
            scope,
            entries.filter(|entry| !entry.is_default()).filter_map(|entry| ops::parse(&entry.problem).ok()),
        )
    }

    /// Leaves out the problems that are beyond the scope, or too large for the device.
    fn cases(&self, scope: &Scope, problems: impl IntoIterator<Item = crate::plan::Problem>) -> Vec<Case> {
        let wanted = |case: &Case| {
            scope.entries.iter().any(|entry| entry.op == case.problem.op())
                && super::coverage::work(&case.problem) <= scope.most_work
                && case.recipe(self.device.planning_info()).is_ok()
        };
        problems.into_iter().map(|problem| Case { problem, variant: 0 }).filter(wanted).collect()
    }
}
