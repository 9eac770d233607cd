//! The package's own tensors, and their way to and from NumPy.
#![allow(unsafe_code)]

use clprim::{DType, Layout, TensorSpec};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use crate::device::Device;
use crate::errors::{InvalidError, OrRaise};
use crate::keywords::is_list;
use crate::spec::{Spec, dtype_named};
use crate::transfer::{bytes_of, download, upload};
use crate::waiting::detached;

/// NumPy has no bf16.
const NUMPY_DTYPES: [(DType, &str); 10] = [
    (DType::F32, "float32"),
    (DType::F16, "float16"),
    (DType::F64, "float64"),
    (DType::ComplexF32, "complex64"),
    (DType::ComplexF64, "complex128"),
    (DType::Bool, "bool"),
    (DType::U8, "uint8"),
    (DType::I8, "int8"),
    (DType::I32, "int32"),
    (DType::I64, "int64"),
];

fn numpy_name(dtype: DType) -> &'static str {
    NUMPY_DTYPES.iter().find(|(known, _)| *known == dtype).map_or("float32", |(_, name)| name)
}

fn address_of(array: &Bound<'_, PyAny>) -> PyResult<usize> {
    array.getattr("ctypes")?.getattr("data")?.extract()
}

/// A view of device memory, with a dtype, a shape and strides.
#[pyclass(frozen, module = "clprim")]
pub struct Tensor {
    pub inner: clprim::Tensor,
    pub device: Py<Device>,
}

impl Tensor {
    fn sibling(&self, py: Python<'_>, inner: PyResult<clprim::Tensor>) -> PyResult<Self> {
        Ok(Self { inner: inner?, device: self.device.clone_ref(py) })
    }
}

#[pymethods]
impl Tensor {
    /// Uploads anything that `numpy.asarray` takes. Python's own floats become f32, which every operation takes.
    #[new]
    #[pyo3(signature = (device, values, dtype=None))]
    fn new(device: Py<Device>, values: &Bound<'_, PyAny>, dtype: Option<&str>) -> PyResult<Self> {
        let (py, wanted) = (values.py(), dtype.map(dtype_named).transpose()?);
        let numpy = py.import("numpy")?;
        let array = numpy.call_method1("asarray", (values, wanted.map(numpy_name)))?;
        let mut name: String = array.getattr("dtype")?.getattr("name")?.extract()?;
        if wanted.is_none() && name == "float64" && (is_list(values) || values.is_exact_instance_of::<PyFloat>()) {
            name = "float32".into();
        }
        let Some(&(dtype, name)) = NUMPY_DTYPES.iter().find(|(_, known)| *known == name) else {
            let known = NUMPY_DTYPES.map(|(_, name)| name).join(", ");
            return Err(InvalidError::new_err(format!("a tensor cannot hold {name}; it takes {known}")));
        };
        let spec = TensorSpec::new(dtype, &array.getattr("shape")?.extract::<Vec<usize>>()?).or_raise()?;
        let inner = detached(py, || clprim::Tensor::empty(&device.get().inner, &spec))?;
        // Naming the dtype also brings it into this machine's byte order.
        let array = numpy.call_method1("ascontiguousarray", (array, name))?;
        let bytes = bytes_of(&inner, 0, spec.len() * dtype.size()).or_raise()?;
        // SAFETY: `array` is dense, has this many bytes, and is held meanwhile.
        unsafe { upload(py, &bytes, address_of(&array)?) }?;
        Ok(Self { inner: detached(py, || inner.to_dtype(wanted.unwrap_or(dtype)))?, device })
    }

    #[staticmethod]
    fn empty(py: Python<'_>, device: Py<Device>, spec: &Spec) -> PyResult<Self> {
        Ok(Self { inner: detached(py, || clprim::Tensor::empty(&device.get().inner, &spec.0))?, device })
    }

    #[staticmethod]
    fn zeros(py: Python<'_>, device: Py<Device>, spec: &Spec) -> PyResult<Self> {
        Ok(Self { inner: detached(py, || clprim::Tensor::zeros(&device.get().inner, &spec.0))?, device })
    }

    /// Wraps a `cl_mem` of the device's context, and retains it.
    #[staticmethod]
    #[pyo3(signature = (device, buffer, spec, offset_bytes=0))]
    fn from_raw(py: Python<'_>, device: Py<Device>, buffer: usize, spec: &Spec, offset_bytes: usize) -> PyResult<Self> {
        // SAFETY: the Python caller vouches for the handle.
        let wrap = || unsafe { clprim::Tensor::from_raw(&device.get().inner, buffer as _, &spec.0, offset_bytes) };
        Ok(Self { inner: detached(py, wrap)?, device })
    }

    /// Waits, and downloads a copy. bf16 arrives as float32.
    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let dtype = Some(self.inner.dtype()).filter(|&dtype| dtype != DType::BF16).unwrap_or(DType::F32);
        let dense = detached(py, || self.inner.to_dtype(dtype)?.to_layout(Layout::ChannelsFirst))?;
        let array = py.import("numpy")?.call_method1("empty", (self.shape(py)?, numpy_name(dtype)))?;
        let bytes = bytes_of(&dense, 0, dense.spec().len() * dtype.size()).or_raise()?;
        // SAFETY: `array` is new, dense, and has this many bytes.
        unsafe { download(py, &bytes, address_of(&array)?) }?;
        Ok(array)
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(false) {
            return Err(InvalidError::new_err("a tensor on a device cannot become an array without a copy"));
        }
        py.import("numpy")?.call_method1("asarray", (self.numpy(py)?, dtype))
    }

    /// As for an array. Otherwise every tensor would be true.
    fn __bool__(&self, py: Python<'_>) -> PyResult<bool> {
        self.numpy(py)?.is_truthy()
    }

    #[getter]
    fn device(&self, py: Python<'_>) -> Py<Device> {
        self.device.clone_ref(py)
    }

    #[getter]
    fn spec(&self) -> Spec {
        Spec(self.inner.spec().clone())
    }

    #[getter]
    fn dtype(&self) -> String {
        self.inner.dtype().to_string()
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.inner.shape())
    }

    #[getter]
    fn offset_bytes(&self) -> usize {
        self.inner.offset_bytes()
    }

    /// The `cl_mem`. Once it has been given out, the buffer never returns to the pool.
    #[getter]
    fn raw_buffer(&self) -> usize {
        self.inner.raw_buffer() as usize
    }

    fn slice(&self, py: Python<'_>, axis: usize, start: usize, stop: usize) -> PyResult<Self> {
        self.sibling(py, self.inner.slice(axis, start..stop).or_raise())
    }

    fn permute(&self, py: Python<'_>, axes: Vec<usize>) -> PyResult<Self> {
        self.sibling(py, self.inner.permute(&axes).or_raise())
    }

    fn reshape(&self, py: Python<'_>, shape: Vec<usize>) -> PyResult<Self> {
        self.sibling(py, self.inner.reshape(&shape).or_raise())
    }

    fn broadcast_to(&self, py: Python<'_>, shape: Vec<usize>) -> PyResult<Self> {
        self.sibling(py, self.inner.broadcast_to(&shape).or_raise())
    }

    #[pyo3(signature = (spec, offset_bytes=0))]
    fn as_strided(&self, py: Python<'_>, spec: &Spec, offset_bytes: usize) -> PyResult<Self> {
        self.sibling(py, self.inner.as_strided(&spec.0, offset_bytes).or_raise())
    }

    fn contiguous(&self, py: Python<'_>) -> PyResult<Self> {
        self.sibling(py, detached(py, || self.inner.contiguous()))
    }

    fn to_dtype(&self, py: Python<'_>, dtype: &str) -> PyResult<Self> {
        let dtype = dtype_named(dtype)?;
        self.sibling(py, detached(py, || self.inner.to_dtype(dtype)))
    }

    fn copy_from(&self, py: Python<'_>, source: &Self) -> PyResult<()> {
        detached(py, || self.inner.copy_from(&source.inner))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.inner)
    }
}
