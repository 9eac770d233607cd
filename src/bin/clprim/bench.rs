//! `clprim bench`

use std::path::PathBuf;
use std::time::Duration;

use clprim::internal::bench::{Baseline, Measurement, Peak, format_time, label, roofline};
use clprim::internal::plan::{Parameters, Planner};
use clprim::internal::profile::{check_writable, plain, write_atomically};
use clprim::internal::runtime::Executable;
use clprim::{DeviceOptions, Error};
use serde_json::json;

use crate::Outcome;
use crate::bench_model::ModelBench;
use crate::model::{ModelFlags, is_model, needs_model};

/// Time problems, or an ONNX model
#[derive(clap::Args)]
pub struct Bench {
    /// An ONNX model, a problem file, or a workload as for `tune`
    #[arg(default_value = "default")]
    file: PathBuf,
    /// Print the results as JSON, and nothing else
    #[arg(long)]
    json: bool,
    /// How long to time each problem
    #[arg(long, default_value = "0.25", value_parser = seconds, value_name = "S")]
    seconds: Duration,
    /// Use these parameters, in the form that `tune --show-parameters` prints
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Parameters>(text))]
    parameters: Option<Parameters>,
    /// Compare with what an earlier `bench --json` printed
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Draw a roofline
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// With --json, measure the device's peaks too
    #[arg(long)]
    peak: bool,
    /// Time the cost of a launch, instead of problems
    #[arg(long, conflicts_with_all = ["file", "parameters", "baseline", "plot", "shape", "f16", "input"])]
    launch: bool,
    #[command(flatten)]
    model: ModelFlags,
    /// Time a model on the inputs in this safetensors file, instead of random ones
    #[arg(long, value_name = "FILE", conflicts_with = "shape")]
    input: Option<PathBuf>,
}

fn seconds(text: &str) -> Result<Duration, String> {
    if text.parse() == Ok(0.0) { Ok(Duration::ZERO) } else { crate::time::duration(text) }
}

impl Bench {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        if self.launch {
            return crate::launch::execute(options, self.json);
        }
        if is_model(&self.file) {
            if self.parameters.is_some() || self.baseline.is_some() || self.plot.is_some() || self.peak {
                let reason = "--parameters, --baseline, --plot and --peak are for problems, not for a model";
                return Err(Error::Invalid(reason.into()).into());
            }
            let (file, flags, input) = (&self.file, &self.model, self.input.as_deref());
            return ModelBench { file, flags, input, duration: self.seconds, json: self.json }.execute(options);
        }
        if self.input.is_some() {
            return Err(needs_model("--input").into());
        }
        let workload = self.model.workload(std::slice::from_ref(&self.file))?;
        let problems = Vec::from_iter(workload.into_iter().map(|counted| counted.problem));
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        self.plot.as_deref().map(check_writable).transpose()?;
        let device = options.open()?;
        for problem in &problems {
            match &self.parameters {
                Some(parameters) => Planner::new(device.planning_info()).plan_with(problem, parameters)?,
                None => Executable::recipe_only(&device, problem)?,
            };
        }
        let peak = (!self.json || self.peak || self.plot.is_some()).then(|| Peak::measure(&device)).transpose()?;
        let width = problems.iter().map(|problem| label(problem).chars().count()).fold(7, usize::max);
        if let Some(Peak { gflops, gigabytes_per_second }) = peak.filter(|_| !self.json) {
            println!(
                "{}: measured peaks of {gflops:.0} GFLOP/s and {gigabytes_per_second:.0} GB/s",
                device.info().name
            );
            let gain = if baseline.is_some() { "    gain" } else { "" };
            println!(
                "{:width$} {:>9} {:>6} {:>9} {:>16} {:>7}{gain}  algorithm",
                "problem", "time", "spread", "pipelined", "rate", "of peak"
            );
        }

        let mut results = Vec::new();
        for problem in &problems {
            let executable = match &self.parameters {
                Some(parameters) => Executable::plan_with(&device, problem, parameters)?,
                None => Executable::plan(&device, problem)?,
            };
            let mut result = Measurement::take(&executable, self.seconds, peak.as_ref())?;
            result.baseline_us = baseline.as_ref().and_then(|baseline| baseline.time_of(&result));
            if !self.json {
                print_row(&result, width, baseline.is_some());
            }
            results.push(result);
        }

        let gains: Vec<_> =
            results.iter().filter_map(|result| Some((result.baseline_us? / result.median_us).ln())).collect();
        let gain = (!gains.is_empty()).then(|| (gains.iter().sum::<f64>() / gains.len() as f64).exp());
        if self.json {
            println!("{}", json!({"device": device.info(), "peak": peak, "results": results, "mean_gain": gain}));
        } else if let Some(gain) = gain {
            println!("{gain:.2}x the baseline's speed, as the geometric mean of {} problems", gains.len());
        } else if baseline.is_some() {
            println!("The baseline has none of these problems.");
        }
        // Last, so that a full disk costs only the plot.
        if let (Some(path), Some(peak)) = (&self.plot, &peak) {
            write_atomically(path, roofline(&device.info().name, peak, &results).as_bytes())?;
        }
        Ok(())
    }
}

fn print_row(result: &Measurement, width: usize, compared: bool) {
    let rate = match result.flops > 0.0 {
        true => format!("{:.1} GFLOP/s", result.gflops),
        false => format!("{:.1} GB/s   ", result.gigabytes_per_second),
    };
    let gain = result.baseline_us.map_or("-".into(), |before| format!("{:.2}x", before / result.median_us));
    println!(
        "{:width$} {:>9} {:>5.0}% {:>9} {rate:>16} {:>6.0}%{}  {}{}",
        plain(&result.name),
        format_time(result.median_us),
        result.spread * 100.0,
        format_time(result.pipelined_us),
        result.share_of_peak.unwrap_or_default() * 100.0,
        if compared { format!(" {gain:>7}") } else { String::new() },
        result.algorithm,
        if result.source.contains("entry") { " (tuned)" } else { "" },
    );
}
