//! The crate's errors as the exceptions of `clprim.errors`.

use clprim::Error;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

pyo3::import_exception!(clprim.errors, BuildError);
pyo3::import_exception!(clprim.errors, DeviceError);
pyo3::import_exception!(clprim.errors, FaultError);
pyo3::import_exception!(clprim.errors, InvalidError);
pyo3::import_exception!(clprim.errors, OutOfMemoryError);
pyo3::import_exception!(clprim.errors, UnsupportedError);

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for clprim::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Invalid(_) => InvalidError::new_err(message),
        Error::Unsupported(_) => UnsupportedError::new_err(message),
        Error::Build { .. } => BuildError::new_err(message),
        Error::OutOfMemory(_) => OutOfMemoryError::new_err(message),
        Error::Fault(_) => FaultError::new_err(message),
        // With a number, Python picks the subclass, such as FileNotFoundError.
        Error::Io { source, .. } => match source.raw_os_error() {
            Some(number) => PyOSError::new_err((number, message)),
            None => PyOSError::new_err(message),
        },
        _ => DeviceError::new_err(message),
    }
}

/// Carries an exception from a Python callback past the crate, whose callbacks can only return its own errors.
#[derive(Default)]
pub struct Raised(std::sync::Mutex<Option<PyErr>>);

impl Raised {
    pub fn attach<T>(&self, callback: impl FnOnce(Python<'_>) -> PyResult<T>) -> clprim::Result<T> {
        let mut first = crate::waiting::lock(&self.0);
        if first.is_none() {
            match Python::attach(|py| py.check_signals().and_then(|()| callback(py))) {
                Ok(value) => return Ok(value),
                Err(error) => *first = Some(error),
            }
        }
        // A lost device is the one error that ends a search at once, and blames no candidate.
        Err(Error::Lost("a Python callback raised an exception".into()))
    }

    /// `outcome`, unless a callback raised.
    pub fn or<T>(self, outcome: PyResult<T>) -> PyResult<T> {
        crate::waiting::lock(&self.0).take().map_or(outcome, Err)
    }
}
