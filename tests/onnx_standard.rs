//! Runs the ONNX standard's operator tests, which scripts/onnx_cases.py has written, and prints the counts.
//!
//! They share one process, and so one compile of each kernel. `make test-onnx` runs this.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use clprim::internal::check::decode;
use clprim::onnx::{Model, SessionOptions};
use clprim::{DType, Device, Error, Tensor, load_safetensors};

/// The fewest that a whole run may pass.
const LEAST_PASSED: usize = 900;

#[derive(Parser)]
struct Arguments {
    folder: PathBuf,
    /// Only the cases whose names hold one of these
    names: Vec<String>,
    /// Take the cases in a random order, for so many seconds
    #[arg(long, value_name = "SECONDS")]
    sample: Option<f64>,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Print why each refused case was refused
    #[arg(long)]
    refusals: bool,
}

#[derive(serde::Deserialize)]
struct Case {
    name: String,
    rtol: f64,
    atol: f64,
}

enum Verdict {
    Passed,
    Refused(String),
    Wrong(String),
}

impl Case {
    fn run(&self, device: &Device, folder: &Path) -> clprim::Result<Option<String>> {
        let file = |extension| folder.join(format!("{}.{extension}", self.name));
        let session = SessionOptions::new().open(device, &Model::load(file("onnx"))?)?;
        let (inputs, expected) =
            (load_safetensors(device, file("inputs"))?, load_safetensors(device, file("outputs"))?);
        let inputs = Vec::from_iter(session.inputs().iter().map(|port| (port.name(), &inputs[port.name()])));
        for (name, ours) in session.run(&inputs)? {
            if let Some(difference) = self.difference(&ours, &expected[&name])? {
                return Ok(Some(format!("{name} {difference}")));
            }
        }
        Ok(None)
    }

    /// By the rules of the standard's own runner.
    fn difference(&self, ours: &Tensor, theirs: &Tensor) -> clprim::Result<Option<String>> {
        let dtype = theirs.dtype();
        if (ours.dtype(), ours.shape()) != (dtype, theirs.shape()) {
            return Ok(Some(format!("is {}, not {}", ours.spec(), theirs.spec())));
        }
        let rtol = if dtype == DType::BF16 { self.rtol.max(1.0 / 64.0) } else { self.rtol };
        let near = |a: f64, b: f64| dtype.is_float() && b.is_finite() && (a - b).abs() <= self.atol + rtol * b.abs();
        let differs = |&(_, (a, b)): &(usize, (f64, f64))| !(a == b || near(a, b) || (a.is_nan() && b.is_nan()));
        let pairs = decode(dtype, &ours.to_bytes()?).into_iter().zip(decode(dtype, &theirs.to_bytes()?));
        Ok(pairs.enumerate().find(differs).map(|(index, (a, b))| format!("has {a} at {index}, not {b}")))
    }

    fn verdict(&self, device: &Device, folder: &Path) -> Verdict {
        match self.run(device, folder) {
            Ok(None) => Verdict::Passed,
            Ok(Some(difference)) => Verdict::Wrong(difference),
            Err(Error::Unsupported(reason) | Error::Invalid(reason)) => Verdict::Refused(reason.replace("\n ", "")),
            Err(other) => Verdict::Wrong(other.to_string()),
        }
    }
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let Arguments { folder, names, sample, seed, refusals } = Arguments::parse();
    let mut cases: Vec<Case> = serde_json::from_slice(&std::fs::read(folder.join("index.json"))?)?;
    cases.retain(|case| names.is_empty() || names.iter().any(|name| case.name.contains(name)));
    if sample.is_some() {
        fastrand::Rng::with_seed(seed).shuffle(&mut cases);
    }
    let (device, start, [mut passed, mut refused, mut wrong]) = (Device::best()?, Instant::now(), [0; 3]);
    for case in cases.iter().take_while(|_| sample.is_none_or(|seconds| start.elapsed().as_secs_f64() < seconds)) {
        match case.verdict(&device, &folder) {
            Verdict::Passed => passed += 1,
            Verdict::Refused(reason) => {
                refused += 1;
                if refusals {
                    println!("refused {}: {reason}", case.name);
                }
            }
            Verdict::Wrong(difference) => {
                wrong += 1;
                println!("WRONG {}: {difference}", case.name);
            }
        }
    }
    println!("{passed} passed, {refused} refused and {wrong} wrong, of {} cases", passed + refused + wrong);
    let least = if sample.is_none() && names.is_empty() { LEAST_PASSED } else { 1 };
    Ok(if wrong == 0 && passed >= least { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
