//! `clprim tune`

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use clprim::DeviceOptions;
use clprim::internal::bench::{format_time, label};
use clprim::internal::profile::{plain, problems_named};
use clprim::internal::tune::{self, Event, Session, Status, Supervisor};
use indicatif::{ProgressBar, ProgressStyle};

use crate::Outcome;
use crate::time::duration;

/// Find the fastest parameters for this device, and keep them in its profile
#[derive(clap::Args)]
pub struct Tune {
    /// Problem files, or workloads: default, resnet18, resnet50, mobilenet, unet, bert, fft
    #[arg(value_name = "FILE", default_value = "default")]
    files: Vec<PathBuf>,
    /// The time to spend, such as 90s, 5m or 1h. Another run goes on where this one stops
    #[arg(long, default_value = "90s", value_parser = duration, value_name = "TIME")]
    budget: Duration,
    /// The time after which one candidate counts as hung
    #[arg(long, default_value = "120s", value_parser = duration, value_name = "TIME")]
    timeout: Duration,
    /// Also time the candidates that earlier runs have dealt with
    #[arg(long)]
    again: bool,
}

impl Tune {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        let problems = self.files.iter().map(|file| problems_named(file)).collect::<Result<Vec<_>, _>>()?.concat();
        let mut worker = Command::new(std::env::current_exe()?);
        worker.arg("worker");
        let mut lab = Supervisor::new(worker, options, self.timeout);
        // The session reads the profile itself, and a file that does not exist yet is no cause for a warning.
        let level = log::max_level();
        log::set_max_level(log::LevelFilter::Error);
        let device = options.open();
        log::set_max_level(level);
        let session = Session { again: self.again, ..Session::for_device(&device?, self.budget)? };
        let path = session.path()?;
        eprintln!("Tuning {} for up to {:.0?}, into {}", session.device.name, self.budget, path.display());

        // It hides itself when not on a terminal, which leaves the plain lines.
        let bar = ProgressBar::new(self.budget.as_millis() as u64);
        bar.set_style(ProgressStyle::with_template("{spinner} {bar:30} {prefix} {wide_msg}")?);
        bar.enable_steady_tick(Duration::from_millis(250));
        let left = |elapsed| format!("{:>4} s left", self.budget.saturating_sub(elapsed).as_secs());
        let outcomes = session.run(&problems, &mut lab, &mut |event| match event {
            Event::Tried { elapsed, problem } => {
                bar.set_position(elapsed.as_millis() as u64);
                bar.set_prefix(left(elapsed));
                bar.set_message(label(problem));
            }
            Event::Rejected { problem, rejection } => bar.suspend(|| {
                eprintln!("rejected for {}: {}: {}", label(problem), rejection.parameters, plain(&rejection.reason));
            }),
            Event::Saved { elapsed, outcome } => bar.suspend(|| {
                eprintln!("[{}] {}: {} tried", left(elapsed), label(&outcome.problem), outcome.tried);
            }),
        });
        bar.finish_and_clear();
        summarise(&outcomes?)
    }
}

fn summarise(outcomes: &[tune::Outcome]) -> Outcome {
    if outcomes.is_empty() {
        println!("These problems have no parameters to choose between.");
        return Ok(());
    }
    let width = outcomes.iter().map(|outcome| label(&outcome.problem).chars().count()).fold(7, usize::max);
    let row = |name: &str, default: Option<f64>, tuned: f64, rest: &str| {
        let gain = default.map_or("-".into(), |default| format!("{:.2}x", default / tuned));
        let default = default.map_or("failed".into(), format_time);
        println!("{name:width$} {default:>9} {:>9} {gain:>6}  {rest}", format_time(tuned));
    };
    println!("{:width$} {:>9} {:>9} {:>6}  parameters", "problem", "default", "tuned", "gain");
    let (mut default_total, mut tuned_total) = (0.0, 0.0);
    for tune::Outcome { problem, entry, status, .. } in outcomes {
        match (entry, status) {
            (_, Status::Failed(why)) => println!("{:width$} failed: {}", label(problem), plain(why)),
            (None, _) => println!("{:width$} not reached", label(problem)),
            (Some(entry), _) => {
                row(&label(problem), entry.default_time_us, entry.time_us, &entry.parameters.to_string());
                default_total += entry.default_time_us.unwrap_or(entry.time_us);
                tuned_total += entry.time_us;
            }
        }
    }
    if tuned_total > 0.0 {
        row("total", Some(default_total), tuned_total, "");
    }
    let count = |wanted: fn(&Status) -> bool| outcomes.iter().filter(|outcome| wanted(&outcome.status)).count();
    match count(|status| matches!(status, Status::NotReached | Status::Partial)) {
        0 => println!("No candidate is left to try; --again searches afresh."),
        open => println!("{open} of {} have candidates left: run this again to go on.", outcomes.len()),
    }
    match count(|status| matches!(status, Status::Failed(_))) {
        0 => Ok(()),
        failed => Err(format!("{failed} of {} problems could not be tuned", outcomes.len()).into()),
    }
}
