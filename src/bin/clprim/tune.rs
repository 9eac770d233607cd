//! `clprim tune`

use std::path::PathBuf;
use std::time::Duration;

use clprim::DeviceOptions;
use clprim::internal::bench::{format_time, label};
use clprim::internal::profile::plain;
use clprim::internal::tune::{self, Calm, Event, InWorker, Status, Terms};
use console::{Alignment, measure_text_width, pad_str};
use indicatif::{ProgressBar, ProgressStyle};

use crate::Outcome;
use crate::model::ModelFlags;
use crate::time::duration;

/// The widest name that leaves a row of the table within 80 columns.
const NAME_COLUMNS: usize = 43;

/// Find the fastest parameters for this device, and keep them in its profile
#[derive(clap::Args)]
pub struct Tune {
    /// ONNX models, problem files, or workloads: default, resnet18, resnet50, mobilenet, unet, bert, fft
    #[arg(value_name = "FILE", default_value = "default")]
    files: Vec<PathBuf>,
    /// The time to spend, such as 90s, 5m or 1h. Another run goes on where this one stops
    #[arg(long, default_value = "90s", value_parser = duration, value_name = "TIME")]
    budget: Duration,
    /// The time after which one candidate counts as hung
    #[arg(long, default_value = "120s", value_parser = duration, value_name = "TIME")]
    timeout: Duration,
    /// Search afresh, whatever earlier runs have tried or rejected
    #[arg(long)]
    again: bool,
    /// Save times even if the machine is busy
    #[arg(long)]
    accept_noise: bool,
    /// Print each problem's best parameters too
    #[arg(long)]
    show_parameters: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl Tune {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        let workload = self.model.workload(&self.files)?;
        let mut worker = crate::this_command()?;
        worker.arg("worker");
        let mut testbed = InWorker::new(worker, options, self.timeout);
        // The tuner reads the profile itself, and a file that does not exist yet is no cause for a warning.
        let level = log::max_level();
        log::set_max_level(log::LevelFilter::Error);
        let device = options.open();
        log::set_max_level(level);
        let calm = if self.accept_noise { Calm::Any } else { Calm::Idle };
        let terms = Terms { again: self.again, calm, ..Terms::for_device(&device?, self.budget)? };
        let path = terms.path()?;
        eprintln!("Tuning {} for up to {:.0?}, into {}", terms.device.name, self.budget, path.display());

        // It hides itself when not on a terminal, which leaves the plain lines.
        let bar = ProgressBar::new(self.budget.as_millis() as u64);
        bar.set_style(ProgressStyle::with_template("{spinner} {bar:30} {prefix} {wide_msg}")?);
        bar.enable_steady_tick(Duration::from_millis(250));
        let left = |elapsed| format!("{:>4} s left", self.budget.saturating_sub(elapsed).as_secs());
        let outcomes = tune::tune(&terms, &workload, &mut testbed, &mut |event| match event {
            Event::Tried { elapsed, problem } => {
                bar.set_position(elapsed.as_millis() as u64);
                bar.set_prefix(left(elapsed));
                bar.set_message(label(problem));
            }
            Event::Rejected { problem, rejection } => bar.suspend(|| {
                let how = if rejection.is_provisional() { " for now" } else { "" };
                eprintln!(
                    "rejected{how} for {}: {}: {}",
                    label(problem),
                    rejection.parameters,
                    plain(&rejection.reason)
                );
            }),
            Event::TurnEnded { elapsed, outcome } => bar.suspend(|| {
                let note = if outcome.status == Status::Disturbed { ", but the machine was busy" } else { "" };
                eprintln!("[{}] {}: {} tried{note}", left(elapsed), label(&outcome.problem), outcome.tried);
            }),
            Event::Waiting(time) => bar.suspend(|| eprintln!("The machine is busy: waiting for up to {time:.0?}")),
        });
        bar.finish_and_clear();
        let outcomes = outcomes?;
        if outcomes.is_empty() {
            println!("These problems have no parameters to choose between.");
            return Ok(());
        }
        print_table(&outcomes, self.show_parameters);
        print_verdict(&outcomes)
    }
}

fn print_table(outcomes: &[tune::Outcome], show_parameters: bool) {
    let widths = outcomes.iter().map(|outcome| measure_text_width(&label(&outcome.problem)));
    let width = widths.fold(7, usize::max).min(NAME_COLUMNS);
    let row = |name: &str, calls: &str, rest: &str| {
        println!("{} {calls:>8} {rest}", pad_str(name, width, Alignment::Left, Some("…")));
    };
    let times = |default: Option<f64>, tuned: f64| {
        let gain = default.map_or("-".into(), |default| format!("{:.2}x", default / tuned));
        format!("{:>9} {:>9} {gain:>7}", default.map_or("failed".into(), format_time), format_time(tuned))
    };
    row("problem", "calls", &format!("{:>9} {:>9} {:>7}", "default", "tuned", "gain"));
    let (mut default_total, mut tuned_total) = (0.0, 0.0);
    for tune::Outcome { problem, calls, entry, status, .. } in outcomes {
        let rest = match (entry, status) {
            (_, Status::Failed(_)) => "failed".into(),
            (None, Status::Disturbed) => "disturbed, and not saved".into(),
            (None, _) => "not reached".into(),
            (Some(entry), _) => {
                default_total += *calls as f64 * entry.default_time_us.unwrap_or(entry.time_us);
                tuned_total += *calls as f64 * entry.time_us;
                times(entry.default_time_us, entry.time_us)
            }
        };
        row(&label(problem), &if *calls < 100_000_000 { calls.to_string() } else { format!("{calls:.1e}") }, &rest);
        if let Some(entry) = entry.as_ref().filter(|_| show_parameters) {
            println!("  {}", plain(&entry.parameters.to_string()));
        }
    }
    if tuned_total > 0.0 {
        row("total", "", &times(Some(default_total), tuned_total));
    }
}

fn print_verdict(outcomes: &[tune::Outcome]) -> Outcome {
    let count = |wanted: fn(&Status) -> bool| outcomes.iter().filter(|outcome| wanted(&outcome.status)).count();
    if let others @ 1.. = outcomes.iter().map(|outcome| outcome.stands_for).sum::<usize>() {
        println!("{others} more differ from these only in a length, and use their entries.");
    }
    match count(|status| matches!(status, Status::NotReached | Status::Partial | Status::Disturbed)) {
        0 => println!("No candidate is left to try; --again searches afresh."),
        open => println!("{open} of {} have candidates left: run this again to go on.", outcomes.len()),
    }
    if let disturbed @ 1.. = count(|status| *status == Status::Disturbed) {
        log::warn!(
            "the machine was busy, so the latest times of {disturbed} of {} problems were not saved; \
             tune when it is idle, or pass --accept-noise",
            outcomes.len()
        );
    }
    for tune::Outcome { problem, status, .. } in outcomes {
        if let Status::Failed(why) = status {
            eprintln!("{} failed: {}", label(problem), plain(why));
        }
    }
    match count(|status| matches!(status, Status::Failed(_))) {
        0 => Ok(()),
        failed => Err(format!("{failed} of {} problems could not be tuned", outcomes.len()).into()),
    }
}
