//! `clprim run`

use std::path::{Path, PathBuf};

use clprim::internal::check::Operands;
use clprim::internal::plan::{Operand, Role};
use clprim::internal::profile::read_problems;
use clprim::internal::runtime::{Executable, TensorFile};
use clprim::{DeviceOptions, Error, save_safetensors};
use serde_json::json;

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
        let problems = read_problems(&self.file)?;
        let [problem] = &problems[..] else {
            return Err(bad_file(&self.file, format!("run takes one problem, not {}", problems.len())).into());
        };
        let device = options.open()?;
        Executable::recipe_only(&device, problem)?;
        let file = TensorFile::read(&self.input).map_err(|error| Error::Invalid(error.to_string()))?;
        for operand in problem.signature().operands.iter().filter(|o| matches!(o.role, Role::Input | Role::Updated)) {
            self.elements(&file, operand)?;
        }

        let executable = Executable::plan(&device, problem)?;
        let operands = Operands::new(&device, problem, |operand| self.elements(&file, operand).map(Vec::from))?;
        operands.run(&executable)?;
        let results = operands.iter().filter(|(operand, _)| operand.is_written());
        save_safetensors(&self.output, results.map(|(operand, tensor)| (&operand.name, tensor)))?;
        if self.json {
            let plan = executable.recipe();
            let parts = plan.parts.iter().map(
                |part| json!({"problem": part.problem.to_json(), "parameters": part.parameters, "source": part.origin}),
            );
            let summary = json!({
                "algorithm": plan.algorithm,
                "schedule": plan.schedule,
                "scratch_bytes": plan.scratch_bytes,
                "launches": plan.launches.len(),
                "parameters": plan.parameters,
                "source": plan.origin,
                "parts": parts.collect::<Vec<_>>(),
            });
            println!("{summary}");
        }
        Ok(())
    }

    fn elements<'a>(&self, file: &'a TensorFile, operand: &Operand) -> Result<&'a [u8], Error> {
        let (name, dtype, shape) = (&operand.name, operand.spec.dtype(), operand.spec.shape());
        match file.get(name)? {
            (given, bytes) if given.dtype() == dtype && given.shape() == shape => Ok(bytes),
            (given, _) => {
                Err(bad_file(&self.input, format!("{name} is {given}, but the problem needs {dtype} {shape:?}")))
            }
        }
    }
}

fn bad_file(path: &Path, reason: String) -> Error {
    Error::Invalid(format!("{}: {reason}", path.display()))
}
