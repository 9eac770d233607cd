//! ONNX models, for `clprim.onnx`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clprim::onnx::{Dim, Model, Port, SessionOptions};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::{Value, json};

use crate::device::{Device, from_json};
use crate::tensor::Tensor;
use crate::waiting::interruptible;

#[pyfunction]
pub fn onnx_operators() -> Vec<&'static str> {
    clprim::onnx::operators().collect()
}

#[pyclass(frozen, module = "clprim._native")]
pub struct OnnxSession {
    session: clprim::onnx::Session,
    device: Py<Device>,
}

fn described<'py>(py: Python<'py>, ports: &[Port]) -> PyResult<Bound<'py, PyAny>> {
    let size = |dim: &Dim| match dim {
        Dim::Fixed(size) => json!(size),
        Dim::Named(name) => json!(name),
        _ => Value::Null,
    };
    let port = |port: &Port| {
        json!([port.name(), port.dtype(), port.shape().map(|dims| Value::from_iter(dims.iter().map(size)))])
    };
    from_json(py, &ports.iter().map(port).collect::<Value>().to_string())
}

#[pymethods]
impl OnnxSession {
    #[new]
    fn new(device: Py<Device>, model: &Bound<'_, PyAny>, f16: bool, cache_limit: usize) -> PyResult<Self> {
        let source = match model.cast::<PyBytes>() {
            Ok(bytes) => Ok(bytes.as_bytes().to_vec()),
            Err(_) => Err(model.extract::<PathBuf>()?),
        };
        let (options, inner) = (SessionOptions::new().f16(f16).cache_limit(cache_limit), device.get().inner.clone());
        let open = move || options.open(&inner, &source.map_or_else(Model::load, Model::from_bytes)?);
        Ok(Self { session: interruptible(model.py(), open)?, device })
    }

    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        described(py, self.session.inputs())
    }

    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        described(py, self.session.outputs())
    }

    /// A first run may compile for a long time, so Ctrl-C must be able to end it.
    fn run(&self, py: Python<'_>, inputs: BTreeMap<String, Bound<'_, Tensor>>) -> PyResult<Vec<(String, Tensor)>> {
        let inputs: Vec<_> = inputs.into_iter().map(|(name, tensor)| (name, tensor.get().inner.clone())).collect();
        let session = self.session.clone();
        let run = move || session.run(&Vec::from_iter(inputs.iter().map(|(name, tensor)| (name.as_str(), tensor))));
        let results = interruptible(py, run)?.into_iter();
        Ok(results.map(|(name, inner)| (name, Tensor { inner, device: self.device.clone_ref(py) })).collect())
    }
}
