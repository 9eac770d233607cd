//! `clprim run`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clprim::by_name::{Args, Problem};
use clprim::internal::profile::check_writable;
use clprim::internal::runtime::TensorFile;
use clprim::{DeviceOptions, Error, Plan, Tensor, TensorSpec, save_safetensors};

use crate::Outcome;

/// Run one problem on operands from a file
#[derive(clap::Args)]
pub struct Run {
    /// A file with one problem
    file: PathBuf,
    /// The operands, as safetensors
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// Where to write the results, as safetensors
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// Print the plan that ran
    #[arg(long)]
    json: bool,
}

impl Run {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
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
