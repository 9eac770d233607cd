//! `clprim bench`

use std::path::PathBuf;
use std::time::Duration;

use clprim::DeviceOptions;
use clprim::internal::check::Operands;
use clprim::internal::profile::problems_named;
use clprim::internal::runtime::Executable;
use serde_json::json;

use crate::Outcome;

/// Time problems
#[derive(clap::Args)]
pub struct Bench {
    #[arg(default_value = "default")]
    file: PathBuf,
    #[arg(long)]
    json: bool,
    #[arg(long, default_value_t = 0.25)]
    seconds: f64,
    #[arg(long)]
    parameters: Option<String>,
    #[arg(long)]
    launch: bool,
}

impl Bench {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        if self.launch {
            return crate::launch::execute(options, self.json);
        }
        let problems = problems_named(&self.file)?;
        let device = options.open()?;
        let mut results = Vec::new();
        for problem in &problems {
            let executable = match &self.parameters {
                Some(text) => Executable::plan_with(&device, problem, &serde_json::from_str(text)?)?,
                None => Executable::plan(&device, problem)?,
            };
            let operands = Operands::random(&device, problem, 0)?;
            let times =
                clprim::internal::bench::sample(&executable, &operands, Duration::try_from_secs_f64(self.seconds)?)?;
            let (name, median) = (problem.name.as_deref().unwrap_or(problem.op()), times[times.len() / 2]);
            if !self.json {
                let (rate, plan) = (problem.flops() / median / 1e3, executable.recipe());
                println!("{name:32} {median:10.0} us {rate:8.1} GFLOP/s  {}", plan.parameters);
            }
            results.push(json!({"name": name, "median_us": median}));
        }
        if self.json {
            println!("{}", json!({"results": results}));
        }
        Ok(())
    }
}
