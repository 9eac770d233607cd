//! A tensor's dtype, shape and strides.

use clprim::{DType, TensorSpec};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::{InvalidError, OrRaise};

/// All that a plan needs to know about a tensor.
#[pyclass(frozen, eq, hash, module = "clprim")]
#[derive(PartialEq, Hash)]
pub struct Spec(pub TensorSpec);

pub fn dtype_named(name: &str) -> PyResult<DType> {
    serde_json::from_value(name.into()).map_err(|error| InvalidError::new_err(format!("dtype: {error}")))
}

#[pymethods]
impl Spec {
    #[new]
    #[pyo3(signature = (dtype, shape, strides=None))]
    pub fn new(dtype: &str, shape: Vec<usize>, strides: Option<Vec<usize>>) -> PyResult<Self> {
        let spec = TensorSpec::new(dtype_named(dtype)?, &shape).or_raise()?;
        match strides {
            Some(strides) => spec.with_strides(&strides).or_raise().map(Self),
            None => Ok(Self(spec)),
        }
    }

    #[getter]
    fn dtype(&self) -> String {
        self.0.dtype().to_string()
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.strides())
    }

    fn __repr__(&self) -> String {
        format!("Spec({})", self.0)
    }
}
