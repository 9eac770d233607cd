//! What the commands share when their file is an ONNX model.

use std::path::{Path, PathBuf};

use clprim::internal::profile::{Counted, parse_problems, plain, workload_named};
use clprim::internal::runtime::TensorFile;
use clprim::onnx::{Dim, Model, Port, SessionOptions};
use clprim::{Device, Error, Result, Tensor, TensorSpec};

#[derive(clap::Args)]
#[command(next_help_heading = "ONNX models")]
pub struct ModelFlags {
    /// The shape of an input, such as x=16x3x224x224. A symbolic size that no shape gives is 1
    #[arg(long, value_name = "NAME=SHAPE", value_parser = named_shape)]
    shape: Vec<(String, Vec<usize>)>,
    /// Keep products, convolutions and their weights in f16
    #[arg(long)]
    f16: bool,
}

/// The name is all before the last `=`, since it may hold any character.
fn named_shape(text: &str) -> Result<(String, Vec<usize>), String> {
    let parsed = text.rsplit_once('=').and_then(|(name, sizes)| {
        let sizes = sizes.trim().trim_matches(['[', ']', '(', ')']).split_terminator(['x', 'X', '×', ',']);
        Some((name.into(), sizes.map(|size| size.trim().parse().ok()).collect::<Option<_>>()?))
    });
    parsed.ok_or_else(|| "expected an input's name and its sizes, such as x=16x3x224x224".into())
}

pub fn is_model(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

/// The error for a flag that means nothing without a model.
pub fn needs_model(flag: &str) -> Error {
    Error::Invalid(format!("{flag} needs an .onnx file"))
}

impl ModelFlags {
    pub fn options(&self) -> SessionOptions {
        SessionOptions::new().f16(self.f16)
    }

    fn shapes(&self) -> Vec<(&str, &[usize])> {
        self.shape.iter().map(|(name, shape)| (name.as_str(), shape.as_slice())).collect()
    }

    /// The spec of each input. It says which sizes it has chosen.
    pub fn input_specs(&self, model: &Model) -> Result<Vec<TensorSpec>> {
        let specs = model.input_specs(&self.shapes())?;
        let is_open = |port: &Port| {
            let is_given = self.shape.iter().any(|(name, _)| name == port.name());
            !is_given && port.shape().unwrap_or_default().iter().any(|dim| !matches!(dim, Dim::Fixed(_)))
        };
        for (port, spec) in model.inputs().iter().zip(&specs).filter(|(port, _)| is_open(port)) {
            eprintln!("Taking {port} as {:?}; --shape gives another.", spec.shape());
        }
        Ok(specs)
    }

    /// The problems of models, problem files and built-in workloads.
    pub fn workload(&self, files: &[PathBuf]) -> Result<Vec<Counted>> {
        match (files.iter().any(|file| is_model(file)), self.shape.is_empty(), self.f16) {
            (false, false, _) => return Err(needs_model("--shape")),
            (false, _, true) => return Err(needs_model("--f16")),
            _ => {}
        }
        let each = files.iter().map(|file| if is_model(file) { self.problems(file) } else { workload_named(file) });
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Each distinct problem of a run, with its calls.
    fn problems(&self, file: &Path) -> Result<Vec<Counted>> {
        let model = Model::load(file)?;
        self.input_specs(&model)?;
        let (mut places, mut counted) = (std::collections::HashMap::new(), Vec::<Counted>::new());
        for problem in self.options().problems(&model, &self.shapes())? {
            let place = *places.entry(problem.clone()).or_insert(counted.len());
            match counted.get_mut(place) {
                Some(known) => known.calls += 1,
                None => {
                    counted.extend(parse_problems(&problem.to_string(), "the model")?.into_iter().map(Counted::once))
                }
            }
        }
        Ok(counted)
    }
}

/// Uploads the model's inputs from a safetensors file.
pub fn read_inputs(device: &Device, model: &Model, path: &Path) -> Result<Vec<Tensor>> {
    let file = TensorFile::read(path).map_err(|error| Error::Invalid(error.to_string()))?;
    for name in file.names().iter().filter(|name| model.inputs().iter().all(|port| port.name() != *name)) {
        log::warn!("{}: `{}` is not an input of the model, and is left out", path.display(), plain(name));
    }
    let upload = |port: &Port| {
        let (spec, bytes) = file.get(port.name()).map_err(|error| Error::Invalid(plain(&error.to_string())))?;
        Tensor::from_bytes(device, &spec, bytes)
    };
    model.inputs().iter().map(upload).collect()
}

pub fn named<'a>(model: &'a Model, tensors: &'a [Tensor]) -> Vec<(&'a str, &'a Tensor)> {
    model.inputs().iter().map(Port::name).zip(tensors).collect()
}
