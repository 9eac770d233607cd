//! `clprim._native`: the part of the Python package that must be fast or must call the crate.
//!
//! `python/clprim/_native.pyi` documents it for Python, and has to be kept in step.

mod calls;
mod device;
mod errors;
mod kernel;
mod keywords;
mod onnx;
mod problem;
mod spec;
mod tensor;
mod torch;
mod transfer;
mod waiting;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `clprim` command. `launcher` is the command line that starts it again.
#[pyfunction]
fn command(py: Python<'_>, launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| clprim_command::run(launcher, arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::command;
    #[pymodule_export]
    use crate::device::{Device, Event, Sequence, devices};
    #[pymodule_export]
    use crate::kernel::{Kernel, KernelSource};
    #[pymodule_export]
    use crate::onnx::{OnnxSession, onnx_operators};
    #[pymodule_export]
    use crate::problem::{PackedWeights, Plan, Problem, operations};
    #[pymodule_export]
    use crate::spec::Spec;
    #[pymodule_export]
    use crate::tensor::Tensor;
    #[pymodule_export]
    use crate::torch::{GuardType, TorchBridge, TorchCaller};
    #[pymodule_export]
    use crate::waiting::{is_in_bad_fork, note_fork};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
