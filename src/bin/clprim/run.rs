//! `clprim run`

use std::path::{Path, PathBuf};

use clprim::internal::check::Operands;
use clprim::internal::plan::{Operand, Role};
use clprim::internal::profile::read_problems;
use clprim::internal::runtime::Executable;
use clprim::{DType, DeviceOptions, Error};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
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
        let bytes = std::fs::read(&self.input).map_err(|error| bad_file(&self.input, error))?;
        let file = SafeTensors::deserialize(&bytes).map_err(|error| bad_file(&self.input, error))?;
        let elements = |operand: &Operand| elements(&file, operand).map_err(|error| bad_file(&self.input, error));
        for operand in problem.signature().operands.iter().filter(|o| matches!(o.role, Role::Input | Role::Updated)) {
            elements(operand)?;
        }

        let executable = Executable::plan(&device, problem)?;
        let operands = Operands::new(&device, problem, |operand| elements(operand).map(Vec::from))?;
        operands.run(&executable)?;
        write_results(&operands, &self.output)?;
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
}

fn bad_file(path: &Path, reason: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("{}: {reason}", path.display()))
}

fn file_dtype(dtype: DType) -> Dtype {
    match dtype {
        DType::F16 => Dtype::F16,
        DType::BF16 => Dtype::BF16,
        DType::F64 => Dtype::F64,
        DType::Bool => Dtype::BOOL,
        DType::U8 => Dtype::U8,
        DType::I32 => Dtype::I32,
        DType::I64 => Dtype::I64,
        _ => Dtype::F32,
    }
}

fn elements<'a>(file: &SafeTensors<'a>, operand: &Operand) -> Result<&'a [u8], String> {
    let (name, dtype, shape) = (&operand.name, file_dtype(operand.spec.dtype()), operand.spec.shape());
    let tensor = file.tensor(name).map_err(|_| format!("missing operand {name}"))?;
    if tensor.dtype() != dtype || tensor.shape() != shape {
        return Err(format!(
            "{name} is {:?} {:?}, but the problem needs {dtype:?} {shape:?}",
            tensor.dtype(),
            tensor.shape()
        ));
    }
    Ok(tensor.data())
}

/// Writes beside `path` and renames, so that a failure leaves no file.
fn write_results(operands: &Operands, path: &Path) -> Outcome {
    let written = || operands.iter().filter(|(operand, _)| operand.is_written());
    let data: Vec<_> = written().map(|(_, tensor)| tensor.to_bytes()).collect::<Result<_, _>>()?;
    let mut views = Vec::new();
    for ((operand, tensor), bytes) in written().zip(&data) {
        views.push((&operand.name, TensorView::new(file_dtype(tensor.dtype()), tensor.shape().into(), bytes)?));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let save = |bytes: Vec<u8>| -> std::io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(folder)?;
        std::fs::write(&file, bytes)?;
        file.persist(path)?;
        Ok(())
    };
    Ok(save(safetensors::serialize(views, None)?).map_err(|error| format!("{}: {error}", path.display()))?)
}
