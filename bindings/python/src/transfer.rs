//! Bytes between the device and memory that NumPy or PyTorch owns.
#![allow(unsafe_code)]

use clprim::{DType, Result, Tensor, TensorSpec};
use pyo3::prelude::*;

use crate::waiting::{catch_up, detached};

/// The `count` bytes that start `offset` bytes past the first element of `tensor`.
pub fn bytes_of(tensor: &Tensor, offset: usize, count: usize) -> Result<Tensor> {
    tensor.as_strided(&TensorSpec::new(DType::U8, &[count])?, offset)
}

/// Overwrites `bytes` from the host.
///
/// # Safety
/// `address` must be readable for the length of `bytes` until this returns.
pub unsafe fn upload(py: Python<'_>, bytes: &Tensor, address: usize) -> PyResult<()> {
    if bytes.spec().is_empty() {
        return Ok(());
    }
    catch_up(py, bytes.device())?;
    // SAFETY: the caller vouches for the memory.
    let source = unsafe { std::slice::from_raw_parts(address as *const u8, bytes.spec().len()) };
    detached(py, || bytes.write(source))
}

/// Copies `bytes` to the host.
///
/// # Safety
/// `address` must be writable for the length of `bytes` until this returns.
pub unsafe fn download(py: Python<'_>, bytes: &Tensor, address: usize) -> PyResult<()> {
    if bytes.spec().is_empty() {
        return Ok(());
    }
    catch_up(py, bytes.device())?;
    // Mapping would save a copy, but makes other threads' work on the same buffer an error meanwhile.
    detached(py, || {
        let values = bytes.to_bytes()?;
        // SAFETY: the caller vouches for the memory, which cannot overlap a new vector.
        unsafe { std::ptr::copy_nonoverlapping(values.as_ptr(), address as *mut u8, values.len()) };
        Ok(())
    })
}
