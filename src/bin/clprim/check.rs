//! `clprim check`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clprim::internal::check::{Case, Depth, Failure, Findings, Scope, Suite};
use clprim::internal::ops;
use clprim::internal::profile::{plain, problems_named};
use clprim::internal::runtime::unit_verdict;
use clprim::{Device, DeviceOptions};
use indicatif::ProgressBar;
use serde_json::json;

use crate::Outcome;

/// Test every operation on this device, with its profile, against the host
#[derive(clap::Args)]
pub struct Check {
    /// Check just the problems of this file or workload
    #[arg(conflicts_with_all = ["quick", "budget", "op", "most_work"])]
    file: Option<PathBuf>,
    /// Check one small problem of each operation, and no more
    #[arg(long, conflicts_with = "budget")]
    quick: bool,
    /// Every kernel is always checked; then the profile, large problems and more variants are, until this time is up
    #[arg(long, default_value = "2m", value_parser = crate::time::duration, value_name = "TIME")]
    budget: Duration,
    /// Check just these operations
    #[arg(long, value_delimiter = ',')]
    op: Vec<String>,
    /// Pass over problems of more elements and FLOP than this, for a slow simulator
    #[arg(long, value_name = "COUNT")]
    most_work: Option<f64>,
    /// Check this many variants of the kernels too, even once the budget is spent
    #[arg(long, value_name = "COUNT", default_value_t = 0, hide = true)]
    least_varied: usize,
    /// Seeds the problems and their operands
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// With a file: the draw from the search space that a failure named; 0 is the plan that a caller gets
    #[arg(long, default_value_t = 0, requires = "file")]
    variant: u64,
    /// Print each case before it runs, to find one that crashes the driver
    #[arg(long)]
    verbose: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        let problems = self.file.as_deref().map(problems_named).transpose()?;
        let chosen = self.op.iter().map(|op| ops::entry(op)).collect::<Result<Vec<_>, _>>()?;
        let scope = Scope {
            entries: if chosen.is_empty() { ops::entries().collect() } else { chosen },
            depth: if self.quick { Depth::Operations } else { Depth::Kernels },
            budget: if self.quick { Duration::ZERO } else { self.budget },
            least_varied: self.least_varied,
            most_work: self.most_work.unwrap_or(f64::INFINITY),
        };
        let (device, start, bar) = (options.open()?, Instant::now(), ProgressBar::new_spinner());
        let starting = &|case: &Case| {
            bar.inc(1);
            bar.set_message(format!("case {}: {}", bar.position(), case.problem.op()));
            if self.verbose {
                bar.suspend(|| eprintln!("case: {} --variant {} --seed {}", case.problem, case.variant, self.seed));
            }
        };
        let failed = &|Failure { fault, problem, variant }: &Failure| {
            let again = format!("clprim check FILE --variant {variant} --seed {}", self.seed);
            bar.suspend(|| eprintln!("FAILED: {fault}\n  to reproduce: `{again}`, where FILE holds\n  {problem}"));
        };
        let mut suite = Suite { device: &device, seed: self.seed, starting, failed, findings: Findings::default() };
        let finished = match problems {
            Some(all) => all.into_iter().try_for_each(|problem| suite.check(&Case { problem, variant: self.variant })),
            None => suite.sweep(&scope),
        };
        bar.finish_and_clear();
        self.print(&device, &suite.findings, start.elapsed())?;
        finished?;
        match suite.findings.failures.len() {
            0 => Ok(()),
            count => Err(format!("{count} of the cases failed").into()),
        }
    }

    fn print(&self, device: &Device, findings: &Findings, time: Duration) -> Outcome {
        let (real, planned, seconds) = (device.info(), device.planning_info(), time.as_secs_f64().round());
        let cases: usize = findings.checked.values().sum();
        if self.json {
            let mut summary = serde_json::to_value(findings)?;
            for (key, value) in [("device", json!(real)), ("cases", json!(cases)), ("seconds", json!(seconds))] {
                summary[key] = value;
            }
            summary["matrix_unit_verdict"] = json!(unit_verdict(device).name());
            println!("{summary}");
            return Ok(());
        }
        let planned = if planned.name == real.name { String::new() } else { format!(", as {}", planned.name) };
        println!("{}{planned}", plain(&format!("{} ({} {})", real.name, real.platform, real.driver)));
        let (operations, kernels, failed) = (findings.checked.len(), findings.kernels.len(), findings.failures.len());
        println!("{} passed, {failed} failed: {operations} operations, {kernels} kernels, {seconds} s", cases - failed);
        println!("Matrix unit: {}", plain(&unit_verdict(device).to_string()));
        if !findings.unreached.is_empty() {
            println!("Not reached: {}", Vec::from_iter(findings.unreached.iter().cloned()).join(", "));
        }
        if findings.unchecked_entries > 0 && !self.quick {
            println!(
                "{} tuned problems were not checked; a larger --budget takes them in.",
                findings.unchecked_entries
            );
        }
        Ok(())
    }
}
