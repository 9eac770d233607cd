//! `clprim kernels`

use std::collections::HashMap;
use std::path::PathBuf;

use clprim::DeviceOptions;
use clprim::internal::profile::write_atomically;
use clprim::internal::tune::recipes;
use serde_json::json;

use crate::Outcome;
use crate::model::ModelFlags;

/// Write each kernel that the problems would launch as a complete .cl file. With --as, no driver is needed
#[derive(clap::Args)]
pub struct Kernels {
    /// ONNX models, problem files, or workloads as for `tune`
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder to write into
    #[arg(long, value_name = "DIR")]
    output: PathBuf,
    /// Print each problem's launches as JSON, instead of the files' names
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl Kernels {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        let problems = Vec::from_iter(self.model.workload(&self.files)?.into_iter().map(|counted| counted.problem));
        let plans = recipes(&problems, options)?;
        std::fs::create_dir_all(&self.output).map_err(|error| format!("{}: {error}", self.output.display()))?;
        let mut files = HashMap::new();
        for launch in plans.iter().flat_map(|plan| plan.all_launches()) {
            if !files.contains_key(&launch.source) {
                let path = self.output.join(format!("{:03}-{}.cl", files.len() + 1, launch.entry));
                write_atomically(&path, launch.source.as_bytes())?;
                if !self.json {
                    println!("{}", path.display());
                }
                files.insert(&launch.source, path.display().to_string());
            }
        }
        let summaries = problems.iter().zip(&plans).map(|(problem, plan)| {
            let launches = plan.all_launches().map(|launch| {
                json!({
                    "file": files[&launch.source],
                    "entry": launch.entry,
                    "groups": launch.groups.len(),
                    "group_size": launch.group_size,
                    "local_bytes": launch.local_bytes,
                })
            });
            json!({
                "problem": problem.to_json(),
                "flops": problem.flops(),
                "algorithm": plan.algorithm,
                "schedule": plan.schedule,
                "launches": launches.collect::<Vec<_>>(),
            })
        });
        if self.json {
            println!("{}", json!({"problems": summaries.collect::<Vec<_>>()}));
        }
        Ok(())
    }
}
