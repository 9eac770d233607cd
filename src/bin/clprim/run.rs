//! `clprim run`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clprim::by_name::{Args, Problem};
use clprim::internal::profile::check_writable;
use clprim::internal::runtime::TensorFile;
use clprim::onnx::{Model, SessionOptions};
use clprim::{DeviceOptions, Error, Plan, Tensor, TensorSpec, save_safetensors};
use serde_json::json;

use crate::Outcome;
use crate::model::{is_model, named, needs_model, read_inputs};

/// Run an ONNX model, or one problem, on operands from a file
#[derive(clap::Args)]
pub struct Run {
    /// An .onnx file, or a file with one problem
    file: PathBuf,
    /// The operands, as safetensors
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// Where to write the results, as safetensors
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// Print the plan that ran, or a model's outputs' dtypes and shapes
    #[arg(long)]
    json: bool,
    /// Keep a model's products, convolutions and their weights in f16
    #[arg(long)]
    f16: bool,
}

impl Run {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        if is_model(&self.file) {
            return self.run_model(options);
        }
        if self.f16 {
            return Err(needs_model("--f16").into());
        }
        let problems = Problem::read_file(&self.file)?;
        let [problem] = &problems[..] else {
            return Err(bad_file(&self.file, format!("run takes one problem, not {}", problems.len())).into());
        };
        check_writable(&self.output)?;
        let device = options.open()?;
        problem.check(&device)?;
        let file = TensorFile::read(&self.input).map_err(|error| Error::Invalid(error.to_string()))?;
        let inputs = problem.inputs().map(|(name, spec)| Ok((name, spec, self.elements(&file, name, spec)?)));
        let inputs = inputs.collect::<Result<Vec<_>, Error>>()?;

        let plan = problem.plan(&device)?;
        let mut tensors = BTreeMap::new();
        for (name, spec, elements) in inputs {
            tensors.insert(name.to_owned(), Tensor::from_bytes(&device, spec, elements)?);
        }
        if problem.kept().any(|(name, _)| plan.needs(name)) {
            let forward = problem.forward()?;
            run(&forward, &forward.plan(&device)?, &mut tensors)?;
        }
        run(problem, &plan, &mut tensors)?;
        save_safetensors(&self.output, problem.outputs().map(|(name, _)| (name, &tensors[name])))?;
        if self.json {
            println!("{}", plan.to_json());
        }
        Ok(())
    }

    fn run_model(&self, options: &DeviceOptions) -> Outcome {
        let model = Model::load(&self.file)?;
        check_writable(&self.output)?;
        let device = options.open()?;
        let inputs = read_inputs(&device, &model, &self.input)?;
        let session = SessionOptions::new().f16(self.f16).open(&device, &model)?;
        // A graph may list an output twice.
        let outputs = BTreeMap::from_iter(session.run(&named(&model, &inputs))?);
        // An index out of range, such as an unknown token, is bad input.
        device.synchronize().map_err(|error| match error {
            Error::Fault(reason) => bad_file(&self.input, reason),
            other => other,
        })?;
        save_safetensors(&self.output, &outputs)?;
        if self.json {
            let specs = outputs.iter().map(|(name, y)| (name, json!({"dtype": y.dtype(), "shape": y.shape()})));
            println!("{}", json!({"outputs": BTreeMap::from_iter(specs)}));
        }
        Ok(())
    }

    fn elements<'a>(&self, file: &'a TensorFile, name: &str, spec: &TensorSpec) -> Result<&'a [u8], Error> {
        let (dtype, shape) = (spec.dtype(), spec.shape());
        match file.get(name)? {
            (given, bytes) if given.dtype() == dtype && given.shape() == shape => Ok(bytes),
            (given, _) => {
                Err(bad_file(&self.input, format!("{name} is {given}, but the problem needs {dtype} {shape:?}")))
            }
        }
    }
}

/// Runs `plan` on the inputs in `tensors`, and adds its outputs to them.
fn run(problem: &Problem, plan: &Plan<Problem>, tensors: &mut BTreeMap<String, Tensor>) -> Result<(), Error> {
    for (name, spec) in problem.outputs() {
        if !tensors.contains_key(name) {
            tensors.insert(name.into(), Tensor::empty(plan.device(), spec)?);
        }
    }
    let packed = problem.packed_operand().map(|name| plan.pack(&tensors[name])).transpose()?;
    let needed = tensors.iter().filter(|(name, _)| plan.needs(name));
    let args = needed.fold(Args::new(), |args, (name, tensor)| args.tensor(name, tensor));
    plan.run(packed.iter().fold(args, Args::packed))
}

fn bad_file(path: &Path, reason: String) -> Error {
    Error::Invalid(format!("{}: {reason}", path.display()))
}
