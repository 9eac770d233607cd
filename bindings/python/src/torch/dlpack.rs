//! DLPack's C exchange API, through which any PyTorch from 2.10 shows and takes tensors without running Python.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use clprim::DType;
use pyo3::exceptions::PyImportError;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

const MAJOR_VERSION: u32 = 1;
pub const HOST: i32 = 1;
/// `kDLExtDev`, which PyTorch takes for its one outside device.
pub const OUTSIDE_DEVICE: i32 = 12;

#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct ElementType {
    code: u8,
    bits: u8,
    lanes: u16,
}

/// Each dtype with DLPack's code for its kind.
const CODES: [(DType, u8); 11] = [
    (DType::F32, 2),
    (DType::F16, 2),
    (DType::BF16, 4),
    (DType::I64, 0),
    (DType::Bool, 6),
    (DType::I32, 0),
    (DType::U8, 1),
    (DType::I8, 0),
    (DType::F64, 2),
    (DType::ComplexF32, 5),
    (DType::ComplexF64, 5),
];

impl ElementType {
    fn coded(&(dtype, code): &(DType, u8)) -> Self {
        Self { code, bits: 8 * dtype.size() as u8, lanes: 1 }
    }

    pub fn of(dtype: DType) -> Option<Self> {
        CODES.iter().find(|(known, _)| *known == dtype).map(Self::coded)
    }

    pub fn dtype(self) -> Option<DType> {
        CODES.iter().find(|row| Self::coded(row) == self).map(|&(dtype, _)| dtype)
    }

    pub fn size(self) -> usize {
        (usize::from(self.bits) * usize::from(self.lanes)).div_ceil(8)
    }
}

/// `DLTensor`. Addresses are numbers, since those of the device are never followed.
#[repr(C)]
#[derive(Default)]
pub struct Shown {
    data: usize,
    pub device_type: i32,
    pub device_index: i32,
    rank: i32,
    pub element: ElementType,
    shape: usize,
    strides: usize,
    byte_offset: u64,
}

/// `DLManagedTensorVersioned`, and then what it points to.
#[repr(C)]
struct Managed {
    version: [u32; 2],
    context: usize,
    deleter: unsafe extern "C" fn(*mut Managed),
    flags: u64,
    shown: Shown,
    sizes: Vec<i64>,
    release: fn(usize),
}

unsafe extern "C" fn delete(managed: *mut Managed) {
    // SAFETY: `Exchange::tensor` leaked this box, and PyTorch calls the deleter once.
    let managed = unsafe { Box::from_raw(managed) };
    (managed.release)(managed.shown.data);
}

/// `DLPackExchangeAPI`, as far as it is used.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Exchange {
    version: [u32; 2],
    unused: [usize; 3],
    to_python: unsafe extern "C" fn(*mut Managed, *mut *mut c_void) -> c_int,
    show: Option<unsafe extern "C" fn(*mut PyObject, *mut Shown) -> c_int>,
}

/// A tensor's facts, copied while the GIL is held.
pub struct Facts {
    pub shown: Shown,
    pub shape: smallvec::SmallVec<[usize; 8]>,
    pub strides: smallvec::SmallVec<[usize; 8]>,
}

impl Facts {
    pub fn address(&self) -> usize {
        self.shown.data.wrapping_add(self.shown.byte_offset as usize)
    }
}

/// The elements from a tensor's first to its last, gaps included.
pub fn span(shape: &[usize], strides: &[usize]) -> usize {
    let reach = |span: usize, (size, stride): (&usize, &usize)| span.saturating_add(stride.saturating_mul(size - 1));
    if shape.contains(&0) { 0 } else { shape.iter().zip(strides).fold(1, reach) }
}

impl Exchange {
    pub fn of(tensor_type: &Bound<'_, PyAny>) -> PyResult<Self> {
        let capsule = tensor_type.getattr("__dlpack_c_exchange_api__")?;
        let table = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"dlpack_exchange_api"))?;
        // SAFETY: every version of the table starts with its version, and the rest is read only if that is ours.
        let exchange = unsafe { (table.cast::<u32>().read() == MAJOR_VERSION).then(|| table.cast::<Self>().read()) };
        let usable = exchange.filter(|exchange| exchange.show.is_some());
        usable.ok_or_else(|| PyImportError::new_err("this PyTorch's DLPack exchange API is not version 1"))
    }

    pub fn facts(&self, tensor: &Bound<'_, PyAny>) -> PyResult<Facts> {
        let mut shown = Shown::default();
        // SAFETY: the GIL is held, and PyTorch checks the object's type.
        if self.show.is_none_or(|show| unsafe { show(tensor.as_ptr(), &mut shown) } != 0) {
            return Err(PyErr::fetch(tensor.py()));
        }
        let sizes = |at: usize| match shown.rank {
            0 => smallvec::SmallVec::new(),
            // SAFETY: both point to `rank` numbers of 64 bits, none negative, which stay until the tensor is changed.
            rank => smallvec::SmallVec::from_slice(unsafe { std::slice::from_raw_parts(at as _, rank as usize) }),
        };
        Ok(Facts { shape: sizes(shown.shape), strides: sizes(shown.strides), shown })
    }

    /// A PyTorch tensor on the device. `release` gets `address` when the last view of its storage dies.
    pub fn tensor(
        &self,
        py: Python<'_>,
        address: usize,
        element: ElementType,
        [shape, strides]: [&[usize]; 2],
        release: fn(usize),
    ) -> PyResult<Py<PyAny>> {
        let sizes: Vec<_> = shape.iter().chain(strides).map(|&size| size as i64).collect();
        let shown = Shown {
            data: address,
            device_type: OUTSIDE_DEVICE,
            rank: shape.len() as i32,
            element,
            shape: sizes.as_ptr() as usize,
            strides: sizes[shape.len()..].as_ptr() as usize,
            ..Shown::default()
        };
        let managed = Managed { version: self.version, context: 0, deleter: delete, flags: 0, shown, sizes, release };
        let mut object = std::ptr::null_mut();
        // SAFETY: the GIL is held, and PyTorch takes over the box. It gives a new reference, or sets an exception.
        unsafe {
            (self.to_python)(Box::into_raw(Box::new(managed)), &mut object);
            Bound::from_owned_ptr_or_err(py, object.cast()).map(Bound::unbind)
        }
    }
}
