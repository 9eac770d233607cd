//! The `clprim` command. The Python package builds this file as a library, and calls [`run`].

#[macro_use]
mod output;

mod bench;
mod bench_model;
mod cache;
mod check;
mod devices;
mod kernels;
mod launch;
mod model;
mod profile;
mod report;
mod run;
mod time;
mod tune;
mod units;
mod worker;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{Args, Parser, Subcommand};
use clprim::{DeviceOptions, Error, MatrixUnits};

/// Autotuned deep-learning primitives for any OpenCL 1.2 device.
#[derive(Parser)]
#[command(name = "clprim", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    device: DeviceFlags,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Bench(bench::Bench),
    Kernels(kernels::Kernels),
    Report(report::Report),
    Check(check::Check),
    #[command(hide = true)]
    Worker(worker::Worker),
    #[command(hide = true)]
    TestUnit(units::TestUnit),
    Cache(cache::Cache),
    Profile(profile::Profile),
    Tune(tune::Tune),
    Devices(devices::Devices),
}

#[derive(Args)]
#[command(next_help_heading = "Device")]
struct DeviceFlags {
    /// An index from `clprim devices`, `gpu`, `cpu`, or part of a name [env: CLPRIM_DEVICE]
    #[arg(long, global = true)]
    device: Option<String>,
    /// Plan as for a described device, such as nvidia-sm80 or small-gpu [env: CLPRIM_AS]
    #[arg(long = "as", global = true, value_name = "DESCRIBED")]
    plan_as: Option<String>,
    /// One profile to use and tune into, or `none` for untuned defaults [env: CLPRIM_PROFILE]
    #[arg(long, global = true, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Where compiled kernels are kept [env: CLPRIM_CACHE_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Append each distinct problem that is planned to this file [env: CLPRIM_RECORD]
    #[arg(long, global = true, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Whether products may use the matrix units: auto, on or off [env: CLPRIM_MATRIX_UNITS]
    #[arg(long, global = true, value_name = "CHOICE")]
    matrix_units: Option<MatrixUnits>,
}

impl DeviceFlags {
    fn options(self) -> DeviceOptions {
        let options = DeviceOptions::from_env();
        let options = self.device.into_iter().fold(options, DeviceOptions::device);
        let options = self.plan_as.into_iter().fold(options, DeviceOptions::plan_as);
        let options = self.profile.into_iter().fold(options, DeviceOptions::profile);
        let options = self.cache_dir.into_iter().fold(options, DeviceOptions::cache_dir);
        let options = self.matrix_units.into_iter().fold(options, DeviceOptions::matrix_units);
        self.record.into_iter().fold(options, DeviceOptions::record)
    }
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

static LAUNCHER: OnceLock<Vec<OsString>> = OnceLock::new();

/// Starts this command again, for work that needs a process of its own.
fn this_command() -> std::io::Result<std::process::Command> {
    let Some((program, arguments)) = LAUNCHER.get().and_then(|words| words.split_first()) else {
        return std::env::current_exe().map(std::process::Command::new);
    };
    let mut command = std::process::Command::new(program);
    command.args(arguments);
    Ok(command)
}

pub fn main() -> ExitCode {
    ExitCode::from(run(Vec::new(), std::env::args_os().collect()))
}

/// Runs the command once, before the process has other threads, and returns its exit status.
///
/// `launcher` is the command line that starts it again, or empty for this executable.
pub fn run(launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    LAUNCHER.get_or_init(|| launcher);
    pin_pocl_threads();
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("warn")).format_target(false).init();
    let Cli { command, device } = Cli::parse_from(arguments);
    let options = device.options();
    if matches!(command, Command::Check(_) | Command::Tune(_) | Command::Report(_))
        && let Err(error) = units::test_in_worker(&options)
    {
        log::warn!("the matrix unit was not tested: {error}");
    }
    let outcome = match command {
        Command::Run(run) => run.execute(&options),
        Command::Bench(bench) => bench.execute(&options),
        Command::Kernels(kernels) => kernels.execute(&options),
        Command::Report(report) => report.execute(&options),
        Command::Check(check) => check.execute(&options),
        Command::Worker(worker) => worker.execute(&options),
        Command::TestUnit(test) => test.execute(&options),
        Command::Cache(cache) => cache.execute(&options),
        Command::Profile(profile) => profile.execute(&options),
        Command::Tune(tune) => tune.execute(&options),
        Command::Devices(devices) => devices.execute(&options),
    };
    let Err(error) = outcome.and(output::finish()) else { return 0 };
    eprintln!("error: {error}");
    let bad_input = matches!(error.downcast_ref(), Some(Error::Invalid(_) | Error::Unsupported(_)));
    if bad_input { 2 } else { 1 }
}

/// Unpinned, PoCL often runs a short kernel on one core.
#[allow(unsafe_code)]
fn pin_pocl_threads() {
    if std::env::var_os("POCL_AFFINITY").is_none() {
        // SAFETY: this runs first in `run`, before any other thread exists.
        unsafe { std::env::set_var("POCL_AFFINITY", "1") };
    }
}
