//! The built-in sets of problems, from `tuning/workloads/`.

use std::path::Path;

use super::problem_file::{Counted, parse_counted};
use super::read_text;
use crate::error::{Result, ensure};
use crate::plan::Problem;

macro_rules! workloads {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../../tuning/workloads/", $name, ".jsonl")))),+] };
}

const WORKLOADS: &[(&str, &str)] = workloads!("default", "resnet18", "resnet50", "mobilenet", "unet", "bert", "fft");

pub fn workload_names() -> Vec<&'static str> {
    WORKLOADS.iter().map(|&(name, _)| name).collect()
}

/// The problems of a built-in workload, or else of the file at this path. `./bert` always means a file.
pub fn problems_named(name: &Path) -> Result<Vec<Problem>> {
    Ok(workload_named(name)?.into_iter().map(|counted| counted.problem).collect())
}

/// As [`problems_named`], with the count of each problem's calls.
pub fn workload_named(name: &Path) -> Result<Vec<Counted>> {
    if let Some((name, text)) = WORKLOADS.iter().find(|(known, _)| name.as_os_str() == *known) {
        return parse_counted(text, name);
    }
    ensure!(name.exists(), "{} is neither a file nor a workload ({})", name.display(), workload_names().join(", "));
    parse_counted(&read_text(name)?, &name.display().to_string())
}
