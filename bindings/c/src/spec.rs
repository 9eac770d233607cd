//! Dtypes, shapes and strides.

use clprim::{DType, Error, Result, TensorSpec};

use crate::pointers::array;
use crate::status::ensure;

/// The type of a tensor's elements. Later versions may add types.
pub type clprim_dtype = i32;

pub const CLPRIM_F32: clprim_dtype = 1;
pub const CLPRIM_F16: clprim_dtype = 2;
pub const CLPRIM_BF16: clprim_dtype = 3;
pub const CLPRIM_F64: clprim_dtype = 4;
pub const CLPRIM_COMPLEX_F32: clprim_dtype = 5;
pub const CLPRIM_COMPLEX_F64: clprim_dtype = 6;
/// One byte; zero is false.
pub const CLPRIM_BOOL: clprim_dtype = 7;
pub const CLPRIM_U8: clprim_dtype = 8;
pub const CLPRIM_I8: clprim_dtype = 9;
pub const CLPRIM_I32: clprim_dtype = 10;
pub const CLPRIM_I64: clprim_dtype = 11;

const DTYPES: [(clprim_dtype, DType); 11] = [
    (CLPRIM_F32, DType::F32),
    (CLPRIM_F16, DType::F16),
    (CLPRIM_BF16, DType::BF16),
    (CLPRIM_F64, DType::F64),
    (CLPRIM_COMPLEX_F32, DType::ComplexF32),
    (CLPRIM_COMPLEX_F64, DType::ComplexF64),
    (CLPRIM_BOOL, DType::Bool),
    (CLPRIM_U8, DType::U8),
    (CLPRIM_I8, DType::I8),
    (CLPRIM_I32, DType::I32),
    (CLPRIM_I64, DType::I64),
];

/// A larger rank is a field that was never set, so no shape is read for it.
const MOST_AXES: usize = 64;

/// How a tensor lies in memory. In one that clprim fills, the arrays last as long as the handle that it describes.
#[repr(C)]
pub struct clprim_spec {
    pub dtype: clprim_dtype,
    /// At most 64.
    pub rank: usize,
    pub shape: *const usize,
    /// In elements. NULL means dense and row-major.
    pub strides: *const usize,
}

pub(crate) fn dtype_code(dtype: DType) -> Result<clprim_dtype> {
    let known = DTYPES.iter().find(|(_, known)| *known == dtype);
    known.map(|&(code, _)| code).ok_or_else(|| Error::Unsupported(format!("the C API has no dtype {dtype}")))
}

impl clprim_spec {
    pub(crate) fn borrowing(spec: &TensorSpec) -> Result<Self> {
        let (shape, strides) = (spec.shape(), spec.strides());
        Ok(Self {
            dtype: dtype_code(spec.dtype())?,
            rank: shape.len(),
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
        })
    }

    /// # Safety
    /// Each array is null, or has `rank` entries.
    pub(crate) unsafe fn read(&self) -> Result<TensorSpec> {
        let Some(&(_, dtype)) = DTYPES.iter().find(|(code, _)| *code == self.dtype) else {
            return Err(Error::Invalid(format!("dtype {} is none of CLPRIM_F32 to CLPRIM_I64", self.dtype)));
        };
        ensure!(self.rank <= MOST_AXES, "rank must be at most {MOST_AXES}, not {}", self.rank);
        // SAFETY: as the caller promises.
        unsafe {
            let dense = TensorSpec::new(dtype, array("shape", self.shape, self.rank)?)?;
            if self.strides.is_null() {
                Ok(dense)
            } else {
                dense.with_strides(array("strides", self.strides, self.rank)?)
            }
        }
    }
}
