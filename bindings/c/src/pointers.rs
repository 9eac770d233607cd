//! The caller's pointers. One to a single value is declared as an optional reference, which C passes alike.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use clprim::{Error, Result};

use crate::status::{clprim_status, ensure, guarded};

/// Refuses a null pointer, by its parameter's name.
macro_rules! given {
    ($pointer:expr) => {
        $pointer.ok_or_else(|| $crate::pointers::null(stringify!($pointer)))?
    };
}

pub(crate) use given;

pub(crate) fn null(name: &str) -> Error {
    Error::Invalid(format!("{name} is a null pointer"))
}

/// # Safety
/// Unless it is null, `pointer` ends in a NUL and outlives the result.
pub(crate) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    if pointer.is_null() {
        return Err(null(name));
    }
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(pointer) }.to_str().map_err(|error| Error::Invalid(format!("{name} is not UTF-8: {error}")))
}

/// # Safety
/// Unless it is null, `pointer` has `count` values, which outlive the result.
pub(crate) unsafe fn array<'a, T>(name: &str, pointer: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    ensure!(count <= isize::MAX as usize / size_of::<T>(), "too large: {name} has a count of {count}");
    if pointer.is_null() {
        return Err(null(name));
    }
    // SAFETY: as the caller promises.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// The body of a function that makes a handle.
pub(crate) fn making<T>(
    result: Option<&mut MaybeUninit<Option<Box<T>>>>,
    make: impl FnOnce() -> Result<T>,
) -> clprim_status {
    guarded(|| {
        let handle = given!(result).write(None);
        *handle = Some(Box::new(make()?));
        Ok(())
    })
}

pub(crate) fn free<T>(handle: Option<Box<T>>) {
    guarded(|| {
        drop(handle);
        Ok(())
    });
}
