//! `clprim profile`

use std::path::{Path, PathBuf};

use clprim::DeviceOptions;
use clprim::internal::bench::{format_time, label};
use clprim::internal::profile::{self, parse_problems, plain, problems_named};
use clprim::internal::tune::{Explanation, explain, profiles_for};

use crate::Outcome;

/// Show, merge and explain profiles
#[derive(clap::Args)]
pub struct Profile {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the entries of a profile, or of those that the device uses
    Show { file: Option<PathBuf> },
    /// Join profiles of one architecture, keeping the faster entry for each problem
    Merge {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The profile to add to, or to make
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
    },
    /// Say which parameters a problem gets, from where, and why others were skipped
    Explain {
        /// A problem as JSON, a problem file or a workload
        problem: String,
    },
}

impl Profile {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        match self.action {
            Action::Show { file: Some(file) } => {
                let profile = profile::Profile::read(&file)?;
                show(&file.display().to_string(), &profile, &profile.device.driver);
            }
            Action::Show { file: None } => {
                let device = options.open()?;
                let sources = profiles_for(device.info(), options)?.sources;
                if sources.is_empty() {
                    println!("{} has no profile; `clprim tune` makes one.", device.planning_info().name);
                }
                sources.iter().for_each(|source| show(&source.label, &source.profile, &device.info().driver));
            }
            Action::Merge { files, output } => merge(&files, &output)?,
            Action::Explain { problem } => explain_all(&problem, options)?,
        }
        Ok(())
    }
}

fn show(file: &str, profile: &profile::Profile, driver: &str) {
    let device = &profile.device;
    let (count, identity) = (profile.entries.len(), device.file_name());
    println!(
        "{}",
        plain(&format!("{file}: {count} entries for {} under driver {}, or {identity}", device.name, device.driver))
    );
    let stale: Vec<_> = profile.stale(driver).collect();
    for entry in &profile.entries {
        let default = entry.default_time_us.map_or("failed".into(), format_time);
        let mark = if stale.contains(&entry) { ", stale" } else { "" };
        println!("  {}", plain(&entry.problem.to_string()));
        println!(
            "    {} (default {default}{mark}) with {}",
            format_time(entry.time_us),
            plain(&entry.parameters.to_string())
        );
    }
    for rejection in &profile.rejected {
        println!("  {}", plain(&rejection.problem.to_string()));
        println!("    {}", plain(&format!("rejected {}: {}", rejection.parameters, rejection.reason)));
    }
}

fn merge(files: &[PathBuf], output: &Path) -> Outcome {
    // Merging in memory first means that a bad input leaves no output.
    let mut merged = profile::Profile::read(&files[0])?;
    for file in &files[1..] {
        let named = |error| clprim::Error::Invalid(format!("{}: {error}", file.display()));
        merged.merge(profile::Profile::read(file)?).map_err(named)?;
    }
    let device = if output.is_file() { profile::Profile::read(output)?.device } else { merged.device.clone() };
    let saved = profile::update(output, &device, |profile| profile.merge(merged))?;
    println!("{} now has {} entries", output.display(), saved.entries.len());
    Ok(())
}

fn explain_all(problem: &str, options: &DeviceOptions) -> Outcome {
    let inline = problem.trim_start().starts_with(['{', '[']) && !Path::new(problem).exists();
    let problems = if inline { parse_problems(problem, "the problem") } else { problems_named(Path::new(problem)) }?;
    let device = options.open()?;
    for problem in &problems {
        let Explanation { plan, skipped } = explain(&device, problem)?;
        let line = |text: String| println!("  {}", plain(&text));
        println!("{}", label(problem));
        line(format!("uses {} by {}", plan.parameters, plan.algorithm));
        line(format!("from {}", plan.origin));
        for part in &plan.parts {
            line(format!("part {} uses {} from {}", label(&part.problem), part.parameters, part.origin));
        }
        for (candidate, reason) in skipped {
            line(format!("skipped {} ({}): {reason}", candidate.parameters, candidate.origin));
        }
    }
    Ok(())
}
