//! The memory and the calls of the PyTorch device. It is tied to no build of PyTorch.

mod addresses;
mod dlpack;

use std::hash::Hash;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use clprim::{DType, Tensor, TensorSpec};
use dlpack::{ElementType, Exchange, Facts, span};
use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};

use crate::device::Device;
use crate::errors::{DeviceError, InvalidError, OrRaise, UnsupportedError};
use crate::keywords::{Frontend, Keywords, Seen};
use crate::transfer::{bytes_of, download, upload};
use crate::waiting::{detached, lock};

/// Makes PyTorch tensors over the device's buffers, and finds the buffers again.
#[pyclass(frozen, module = "clprim._native")]
pub struct TorchBridge {
    tensor_type: Py<PyType>,
    exchange: Exchange,
    /// Opens the device when it is first needed. It is gone after `close`.
    open: Mutex<Option<Py<PyAny>>>,
    device: Mutex<Option<Py<Device>>>,
}

/// The bridge with its device open.
struct Open<'a, 'py> {
    bridge: &'a TorchBridge,
    device: Bound<'py, Device>,
}

impl TorchBridge {
    fn opened<'py>(&self, py: Python<'py>) -> PyResult<Open<'_, 'py>> {
        Ok(Open { bridge: self, device: self.device(py)? })
    }

    /// The address and the size of all that a tensor spans, gaps included.
    fn extent(&self, tensor: &Bound<'_, PyAny>, device_type: i32) -> PyResult<(usize, usize)> {
        let facts = self.exchange.facts(tensor)?;
        if facts.shown.device_type != device_type {
            return Err(on_another_device(tensor));
        }
        Ok((facts.address(), span(&facts.shape, &facts.strides) * facts.shown.element.size()))
    }

    /// The bytes of `tensor` and the address of `host`, which must span as many.
    fn pair(&self, tensor: &Bound<'_, PyAny>, host: &Bound<'_, PyAny>) -> PyResult<Option<(Tensor, usize)>> {
        let (ours, theirs) = (self.extent(tensor, dlpack::OUTSIDE_DEVICE)?, self.extent(host, dlpack::HOST)?);
        if ours.1 != theirs.1 {
            return Err(InvalidError::new_err(format!("{} bytes cannot be copied as {}", ours.1, theirs.1)));
        }
        let bytes = || addresses::view(ours.0, &TensorSpec::new(DType::U8, &[ours.1])?);
        (ours.1 > 0).then(|| Ok((bytes().or_raise()?, theirs.0))).transpose()
    }
}

fn on_another_device(tensor: &Bound<'_, PyAny>) -> PyErr {
    let place = tensor.getattr("device").map(|device| device.to_string()).unwrap_or_default();
    PyRuntimeError::new_err(format!(
        "Expected all tensors to be on the same device, but found at least two devices, ocl:0 and {place}!"
    ))
}

#[pymethods]
impl TorchBridge {
    #[new]
    fn new(tensor_type: Bound<'_, PyType>, open: Py<PyAny>) -> PyResult<Self> {
        let exchange = Exchange::of(&tensor_type)?;
        Ok(Self { tensor_type: tensor_type.unbind(), exchange, open: Mutex::new(Some(open)), device: Mutex::default() })
    }

    fn device<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Device>> {
        if let Some(device) = &*lock(&self.device) {
            return Ok(device.bind(py).clone());
        }
        let open = lock(&self.open).as_ref().map(|open| open.bind(py).clone());
        let device = open.ok_or_else(|| DeviceError::new_err("the device has closed"))?.call0()?.cast_into()?;
        // Of two threads that open it at once, the first wins.
        Ok(lock(&self.device).get_or_insert(device.unbind()).bind(py).clone())
    }

    #[getter]
    fn is_open(&self) -> bool {
        lock(&self.device).is_some()
    }

    /// Frees every tensor's memory and the device, which then finishes its recording.
    fn close(&self) {
        let held = (lock(&self.open).take(), lock(&self.device).take());
        addresses::clear();
        drop(held);
    }

    /// An uninitialised tensor with the dtype of `like`.
    fn empty(&self, like: &Bound<'_, PyAny>, shape: Vec<usize>, strides: Vec<usize>) -> PyResult<Py<PyAny>> {
        if shape.len() != strides.len() {
            return Err(InvalidError::new_err(format!("strides {strides:?} do not have the rank of shape {shape:?}")));
        }
        let (py, element) = (like.py(), self.exchange.facts(like)?.shown.element);
        let buffer = self.opened(py)?.buffer(span(&shape, &strides).saturating_mul(element.size()))?;
        self.exchange.tensor(py, addresses::enter(buffer).or_raise()?, element, [&shape, &strides], addresses::release)
    }

    /// Grows the buffer under `old`, which is all of its bytes, and returns the new bytes. Older views follow.
    fn grow(&self, old: &Bound<'_, PyAny>, bytes: usize) -> PyResult<Py<PyAny>> {
        let (py, facts) = (old.py(), self.exchange.facts(old)?);
        let open = self.opened(py)?;
        let (old, new) = (open.view(old, &facts)?, open.buffer(bytes)?);
        if old.spec().is_empty() {
            return open.wrap(py, new);
        }
        detached(py, || bytes_of(&new, 0, old.spec().len())?.copy_from(&old))?;
        addresses::replace(facts.address(), new);
        self.exchange.tensor(py, facts.address(), facts.shown.element, [&[bytes], &[1]], addresses::release)
    }

    /// Copies within the device, with broadcasting and conversion.
    fn copy(&self, target: &Bound<'_, PyAny>, source: &Bound<'_, PyAny>) -> PyResult<()> {
        let open = self.opened(target.py())?;
        let [to, from] = [target, source].map(|tensor| open.view(tensor, &self.exchange.facts(tensor)?));
        let (to, from) = (to?, from?);
        detached(target.py(), || to.copy_from(&from))
    }

    #[allow(unsafe_code)]
    fn upload(&self, target: &Bound<'_, PyAny>, host: &Bound<'_, PyAny>) -> PyResult<()> {
        // SAFETY: `host` is on the host, spans as many bytes, and is held meanwhile.
        self.pair(target, host)?.map_or(Ok(()), |(bytes, address)| unsafe { upload(host.py(), &bytes, address) })
    }

    #[allow(unsafe_code)]
    fn download(&self, source: &Bound<'_, PyAny>, host: &Bound<'_, PyAny>) -> PyResult<()> {
        // SAFETY: as in `upload`.
        self.pair(source, host)?.map_or(Ok(()), |(bytes, address)| unsafe { download(host.py(), &bytes, address) })
    }

    /// The same memory as one of the package's own tensors. Unless it is `lasting`, the caller drops it after one use.
    fn share(&self, tensor: &Bound<'_, PyAny>, lasting: bool) -> PyResult<crate::tensor::Tensor> {
        let (open, facts) = (self.opened(tensor.py())?, self.exchange.facts(tensor)?);
        let inner = open.view(tensor, &facts)?;
        if lasting {
            addresses::stop_counting(facts.address());
        }
        Ok(crate::tensor::Tensor { inner, device: open.device.unbind() })
    }

    /// A count that every use of the tensor's storage raises, or None if they cannot be counted: it is shared, or a
    /// recorded sequence may use it.
    fn uses(&self, tensor: &Bound<'_, PyAny>) -> PyResult<Option<u64>> {
        if self.device(tensor.py())?.get().has_recorded.load(Relaxed) {
            return Ok(None);
        }
        Ok(addresses::uses(self.exchange.facts(tensor)?.address()))
    }

    /// The same memory as a PyTorch tensor.
    fn adopt(&self, py: Python<'_>, tensor: &crate::tensor::Tensor) -> PyResult<Py<PyAny>> {
        let open = self.opened(py)?;
        if !open.device.is(&tensor.device) {
            return Err(InvalidError::new_err("the tensor is not on clprim.torch.device()"));
        }
        let adopted = open.wrap(py, tensor.inner.clone())?;
        addresses::stop_counting(self.exchange.facts(adopted.bind(py))?.address());
        Ok(adopted)
    }
}

impl Open<'_, '_> {
    fn buffer(&self, bytes: usize) -> PyResult<Tensor> {
        let device = self.device();
        detached(self.device.py(), || Tensor::empty(device, &TensorSpec::new(DType::U8, &[bytes])?))
    }

    fn view(&self, tensor: &Bound<'_, PyAny>, facts: &Facts) -> PyResult<Tensor> {
        if (facts.shown.device_type, facts.shown.device_index) != (dlpack::OUTSIDE_DEVICE, 0) {
            return Err(on_another_device(tensor));
        }
        let Some(dtype) = facts.shown.element.dtype() else {
            return Err(UnsupportedError::new_err(format!(
                "the device computes nothing in {}",
                tensor.getattr("dtype")?
            )));
        };
        let spec = TensorSpec::new(dtype, &facts.shape).or_raise()?;
        // PyTorch gives an empty tensor no address.
        if spec.is_empty() {
            return self.buffer(0)?.as_strided(&spec, 0).or_raise();
        }
        spec.with_strides(&facts.strides).and_then(|spec| addresses::view(facts.address(), &spec)).or_raise()
    }
}

impl Frontend for Open<'_, '_> {
    fn device(&self) -> &clprim::Device {
        &self.device.get().inner
    }

    fn recognise<'py>(&self, value: &Bound<'py, PyAny>) -> PyResult<Seen<'py>> {
        let tensor_type = self.bridge.tensor_type.bind(value.py());
        if !value.is_exact_instance(tensor_type) && !value.get_type().is_subclass(tensor_type)? {
            return Ok(Seen::Other);
        }
        let facts = self.bridge.exchange.facts(value)?;
        if facts.shown.device_type == dlpack::HOST && facts.shape.is_empty() {
            let py = value.py();
            return Ok(Seen::Number(value.call_method0(intern!(py, "item"))?, value.getattr(intern!(py, "dtype"))?));
        }
        self.view(value, &facts).map(Seen::Tensor)
    }

    fn wrap(&self, py: Python<'_>, tensor: Tensor) -> PyResult<Py<PyAny>> {
        let spec = tensor.spec().clone();
        let unknown = || UnsupportedError::new_err(format!("PyTorch has no {}", spec.dtype()));
        let element = ElementType::of(spec.dtype()).ok_or_else(unknown)?;
        let address = addresses::enter(tensor).or_raise()?;
        self.bridge.exchange.tensor(py, address, element, [spec.shape(), spec.strides()], addresses::release)
    }
}

/// Runs operations on PyTorch tensors. `describe` gives the problem for a name and keywords.
#[pyclass(frozen, module = "clprim._native")]
pub struct TorchCaller {
    bridge: Py<TorchBridge>,
    describe: Py<PyAny>,
    /// Gives the one piece of global state that `describe` reads, as an object that lives for ever.
    state: Py<PyAny>,
}

#[pymethods]
impl TorchCaller {
    #[new]
    fn new(bridge: Py<TorchBridge>, describe: Py<PyAny>, state: Py<PyAny>) -> Self {
        Self { bridge, describe, state }
    }

    /// With just this signature, PyO3 passes the keywords on without a copy.
    #[pyo3(signature = (*args, **keywords))]
    fn __call__(&self, args: &Bound<'_, PyTuple>, keywords: Option<Bound<'_, PyDict>>) -> PyResult<Py<PyAny>> {
        let (name,) = args.extract::<(Bound<'_, PyString>,)>()?;
        let (py, mut read) = (args.py(), Keywords::default());
        (self.describe.as_ptr(), self.state.call0(py)?.as_ptr(), name.to_str()?).hash(&mut read.key);
        let (open, keywords) = (self.bridge.get().opened(py)?, keywords.unwrap_or_else(|| PyDict::new(py)));
        open.device
            .get()
            .calls
            .run(&open, &mut read, &keywords, |keywords| self.describe.bind(py).call1((&name, keywords)))
    }
}

/// Answers the device guard's `type_`, even while an exception is being raised.
///
/// When a hook raises in a backward pass, PyTorch asks again from a destructor, with that exception still set. A Python
/// function would fail there, and abort the process. This one sets the exception aside, for `take` to raise.
#[pyclass(frozen, module = "clprim._native")]
pub struct GuardType {
    answer: Py<PyAny>,
    raised: Mutex<Option<PyErr>>,
}

#[pymethods]
impl GuardType {
    #[new]
    fn new(answer: Py<PyAny>) -> Self {
        Self { answer, raised: Mutex::default() }
    }

    fn __call__(&self, py: Python<'_>) -> Py<PyAny> {
        if let Some(error) = PyErr::take(py) {
            let earlier = lock(&self.raised).replace(error);
            drop(earlier);
        }
        self.answer.clone_ref(py)
    }

    fn take(&self) -> Option<PyErr> {
        lock(&self.raised).take()
    }
}
