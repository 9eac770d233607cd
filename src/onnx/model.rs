//! A model that has been read and checked.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::file::{self, Contents};
use super::graph::{Lacks, shown, within};
use super::lower::lower;
use super::passes::simplify;
use super::port::{Dim, Port};
use super::program::{Program, build};
use super::review::{Findings, review};
use super::values::{Op, Value};
use crate::error::{ensure, invalid};
use crate::{Result, TensorSpec};

/// An ONNX model that has been read and checked. It needs no device, and clones are cheap.
#[derive(Clone)]
pub struct Model {
    contents: Arc<Contents>,
    pub(super) findings: Arc<Findings>,
}

impl Model {
    /// Reads a model, whose external data must be in its own folder or below.
    ///
    /// A file that is missing or damaged is [`Invalid`](crate::Error::Invalid).
    /// [`Unsupported`](crate::Error::Unsupported) names every operator, attribute and type that clprim lacks. Large
    /// weights are read when a session needs them: their files must not be written to meanwhile.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (file, bytes) = file::open(path)?;
        file::read(bytes, Some((path, file))).and_then(Self::new).map_err(|error| within(path.display(), error))
    }

    /// As [`Model::load`], for a model in memory. It can have no external data.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        file::read(bytes, None).and_then(Self::new)
    }

    fn new((contents, mut lacks): (Contents, Lacks)) -> Result<Self> {
        let findings = Arc::new(review(&contents, &mut lacks));
        lacks.into_result()?;
        let model = Self { contents: Arc::new(contents), findings };
        for (port, dtype) in model.outputs().iter().zip(&model.findings.output_dtypes) {
            dtype.map(|dtype| port.check_result(dtype)).transpose()?;
        }
        // With no size left open, all that a run could refuse is known now.
        if model.inputs().iter().all(|port| port.fixed_shape().is_some()) && model.deciding_input().is_none() {
            model.outputs_for(model.unknown_inputs(&model.input_specs(&[])?)?)?;
        }
        Ok(model)
    }

    /// The inputs, in the graph's order. One that has an initializer is a constant, and is not listed.
    pub fn inputs(&self) -> &[Port] {
        &self.contents.inputs
    }

    /// The outputs, in the graph's order.
    pub fn outputs(&self) -> &[Port] {
        &self.contents.outputs
    }

    /// A spec for each input, given the shapes of some.
    ///
    /// In the others, a symbolic size is what a given shape has for the same name, or else 1.
    pub fn input_specs(&self, shapes: &[(&str, &[usize])]) -> Result<Vec<TensorSpec>> {
        let (given, mut sizes) = (self.by_input(shapes)?, HashMap::new());
        for (port, shape) in self.inputs().iter().zip(&given).filter_map(|(port, shape)| Some((port, (*shape)?))) {
            port.check(port.dtype, shape)?;
            let dims = port.shape().unwrap_or_default().iter().zip(shape);
            sizes.extend(
                dims.filter_map(|(dim, &size)| if let Dim::Named(name) = dim { Some((name, size)) } else { None }),
            );
        }
        let size = |dim: &Dim| match dim {
            Dim::Fixed(size) => *size,
            Dim::Named(name) => sizes.get(name).copied().unwrap_or(1),
            Dim::Any => 1,
        };
        let spec = |(port, shape): (&Port, Option<&[usize]>)| {
            let shape = shape.map(Vec::from).or_else(|| Some(port.shape()?.iter().map(size).collect()));
            TensorSpec::new(
                port.dtype,
                &shape.ok_or_else(|| invalid!("the model leaves the shape of {port} open: give one"))?,
            )
        };
        self.inputs().iter().zip(given).map(spec).collect()
    }

    /// The first input whose values decide a shape.
    pub(super) fn deciding_input(&self) -> Option<&Port> {
        self.inputs().iter().zip(&self.findings.deciding).find_map(|(port, decides)| decides.then_some(port))
    }

    /// What is given for each input, in their order.
    pub(super) fn by_input<T: Copy>(&self, named: &[(&str, T)]) -> Result<Vec<Option<T>>> {
        let mut given = vec![None; self.inputs().len()];
        for &(name, item) in named {
            let Some(index) = self.inputs().iter().position(|port| port.name == name) else {
                let names = Vec::from_iter(self.inputs().iter().map(|port| shown(&port.name)));
                return Err(invalid!("the model has no input `{}`; it has {}", shown(name), names.join(", ")));
            };
            ensure!(given[index].replace(item).is_none(), "the input `{}` is given twice", shown(name));
        }
        Ok(given)
    }

    /// Inputs of which only the specs are known.
    pub(super) fn unknown_inputs(&self, specs: &[TensorSpec]) -> Result<Vec<Value>> {
        let input = |(index, spec): (_, &TensorSpec)| {
            Value::new(Op::Input(index), Vec::new(), spec.dtype(), spec.shape().into())
        };
        specs.iter().enumerate().map(input).collect()
    }

    fn outputs_for(&self, inputs: Vec<Value>) -> Result<Vec<Value>> {
        let outputs = lower(&self.contents.graph, self.contents.slots, inputs)?;
        self.outputs().iter().zip(&outputs).try_for_each(|(port, output)| port.check_result(output.dtype))?;
        Ok(outputs)
    }

    pub(super) fn program(&self, inputs: Vec<Value>, f16: bool) -> Result<Program> {
        build(&simplify(self.outputs_for(inputs)?, f16)?)
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let list = |ports: &[Port]| Vec::from_iter(ports.iter().map(Port::to_string)).join("; ");
        write!(formatter, "Model({} -> {})", list(self.inputs()), list(self.outputs()))
    }
}
