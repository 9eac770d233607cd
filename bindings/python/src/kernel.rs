//! Users' own OpenCL kernels.

use std::collections::BTreeMap;

use clprim::{KernelArgs, TunableKernel, UserKernel};
use pyo3::prelude::*;

use crate::device::{Device, budget};
use crate::errors::{InvalidError, Raised};
use crate::keywords::Number;
use crate::spec::dtype_named;
use crate::tensor::Tensor;
use crate::waiting::detached;

/// OpenCL C, with the macros that it is built with and those that tuning may choose.
#[pyclass(frozen, module = "clprim")]
pub struct KernelSource {
    source: clprim::KernelSource,
    tunable: Option<TunableKernel>,
}

#[pymethods]
impl KernelSource {
    #[new]
    #[pyo3(signature = (
        entry, text, *, defines=BTreeMap::new(), dtype="f32", group=None, prelude=true, wide_indices=false,
        choices=BTreeMap::new(), key="",
    ))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        entry: String,
        text: String,
        defines: BTreeMap<String, Bound<'_, PyAny>>,
        dtype: &str,
        group: Option<Vec<usize>>,
        prelude: bool,
        wide_indices: bool,
        choices: BTreeMap<String, Vec<usize>>,
        key: &str,
    ) -> PyResult<Self> {
        let mut source = clprim::KernelSource::new(entry, text).dtype(dtype_named(dtype)?);
        source = group.iter().fold(source, |source, group| source.group(group));
        source = source.prelude(prelude).wide_indices(wide_indices);
        for (name, value) in defines {
            source = match Number::of(&value)? {
                Some(Number::Bool(truth)) => source.define(name, u8::from(truth)),
                _ => source.define(name, value),
            };
        }
        let choose = |tunable: TunableKernel, (name, values): (&String, &Vec<usize>)| tunable.choose(name, values);
        let tunable = choices.iter().fold(TunableKernel::new(source.clone()).key(key), choose);
        Ok(Self { source, tunable: (!choices.is_empty()).then_some(tunable) })
    }

    /// Compiles, with the profile's choices if it has been tuned.
    fn build(&self, py: Python<'_>, device: &Device) -> PyResult<Kernel> {
        let device = &device.inner;
        detached(py, || self.tunable.as_ref().map_or_else(|| self.source.build(device), |own| own.build(device)))
            .map(Kernel)
    }

    /// Times `launch` on each choice, and saves the fastest that `is_right` accepts.
    #[pyo3(signature = (device, launch, is_right, seconds=10.0))]
    fn tune(
        &self,
        py: Python<'_>,
        device: &Device,
        launch: Py<PyAny>,
        is_right: Py<PyAny>,
        seconds: f64,
    ) -> PyResult<Kernel> {
        let tunable =
            self.tunable.as_ref().ok_or_else(|| InvalidError::new_err("this kernel has no choices to tune"))?;
        let (budget, raised) = (budget(seconds)?, Raised::default());
        let call = |function: &Py<PyAny>, kernel: &UserKernel, is_asked: bool| {
            raised.attach(|py| {
                let answer = function.call1(py, (Kernel(kernel.clone()),))?;
                Ok(is_asked && answer.is_truthy(py)?)
            })
        };
        let launch = |kernel: &UserKernel| call(&launch, kernel, false).map(drop);
        let outcome = detached(py, || tunable.tune(&device.inner, budget, launch, |one| call(&is_right, one, true)));
        raised.or(outcome).map(Kernel)
    }
}

/// A compiled kernel.
#[pyclass(frozen, module = "clprim")]
pub struct Kernel(UserKernel);

/// `clprim.Pointer`, `clprim.Local`, a tensor, or a value.
#[derive(FromPyObject)]
enum Argument<'py> {
    Tensor(Bound<'py, Tensor>),
    Pointer { tensor: Bound<'py, Tensor> },
    Local { local_bytes: usize },
    Value(Bound<'py, PyAny>),
}

/// A NumPy scalar or record gives its own bytes. Python's numbers are `int` and `float`.
fn with_value<'a>(args: KernelArgs<'a>, value: &Bound<'_, PyAny>) -> PyResult<KernelArgs<'a>> {
    if !value.hasattr("tobytes")? {
        return match Number::of(value)? {
            Some(Number::Real(real)) => Ok(args.value(real as f32)),
            Some(_) => Ok(args.value(value.extract::<i32>()?)),
            None => Err(InvalidError::new_err(format!("a kernel cannot take {}", value.get_type()))),
        };
    }
    let bytes: Vec<u8> = value.call_method0("tobytes")?.extract()?;
    macro_rules! of_size {
        ($($size:literal)+) => {
            $(if let Ok(bytes) = <[u8; $size]>::try_from(&bytes[..]) {
                return Ok(args.value(bytes));
            })+
        };
    }
    of_size!(1 2 4 8 12 16 20 24 28 32 48 64 96 128);
    Err(InvalidError::new_err(format!("a value cannot have {} bytes: pad it to 32, 64 or 128", bytes.len())))
}

#[pymethods]
impl Kernel {
    /// Enqueues so many work-groups in each dimension. Nothing can check that a kernel stays inside its tensors.
    #[pyo3(signature = (groups, *arguments))]
    #[allow(unsafe_code)]
    fn launch(&self, py: Python<'_>, groups: Vec<usize>, arguments: Vec<Argument<'_>>) -> PyResult<()> {
        let mut args = KernelArgs::new();
        for argument in &arguments {
            args = match argument {
                Argument::Tensor(tensor) => args.tensor(&tensor.get().inner),
                Argument::Pointer { tensor } => args.pointer(&tensor.get().inner),
                Argument::Local { local_bytes } => args.local(*local_bytes),
                Argument::Value(value) => with_value(args, value)?,
            };
        }
        // SAFETY: the Python caller vouches for the kernel and its arguments.
        detached(py, || unsafe { self.0.launch(&groups, &args) })
    }

    #[getter]
    fn group_size(&self) -> usize {
        self.0.group_size()
    }

    fn defined(&self, name: &str) -> Option<usize> {
        self.0.defined(name)
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
