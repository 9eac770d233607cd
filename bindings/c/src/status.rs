//! Turns errors and panics into a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use clprim::{Error, Result};

/// CLPRIM_OK, or the kind of failure. Later versions may add kinds.
pub type clprim_status = i32;

pub const CLPRIM_OK: clprim_status = 0;
/// An argument, problem or file is not valid. Nothing was written.
pub const CLPRIM_INVALID: clprim_status = 1;
/// The request is valid, but clprim or this device cannot run it.
pub const CLPRIM_UNSUPPORTED: clprim_status = 2;
/// There is no OpenCL library, driver or device.
pub const CLPRIM_NO_DEVICE: clprim_status = 3;
/// The device has too little memory. It stays usable.
pub const CLPRIM_OUT_OF_MEMORY: clprim_status = 4;
/// Queued work met a bad value, such as an index out of range. The next wait reports it.
pub const CLPRIM_FAULT: clprim_status = 5;
/// The driver failed, and every later call on the device fails too: open a new one.
pub const CLPRIM_DEVICE_LOST: clprim_status = 6;
/// An OpenCL call failed, or a kernel did not compile.
pub const CLPRIM_DRIVER: clprim_status = 7;
/// A file could not be read or written.
pub const CLPRIM_IO: clprim_status = 8;
/// A defect in clprim.
pub const CLPRIM_INTERNAL: clprim_status = 9;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// The cause of this thread's last failure, or "". It lasts until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn clprim_error_message() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// C's text ends at a NUL, so one inside is spelled out.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Runs the body of an exported function.
pub(crate) fn guarded(body: impl FnOnce() -> Result<()>) -> clprim_status {
    let (status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return CLPRIM_OK,
        Ok(Err(error)) => (status_of(&error), error.to_string()),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            (CLPRIM_INTERNAL, format!("a defect in clprim: {}", text.unwrap_or("no message")))
        }
    };
    // This fails only in a thread that is ending.
    let _ = MESSAGE.try_with(|last| last.replace(c_string(&message)));
    status
}

fn status_of(error: &Error) -> clprim_status {
    match error {
        Error::Invalid(_) => CLPRIM_INVALID,
        Error::Unsupported(_) => CLPRIM_UNSUPPORTED,
        Error::NoLibrary | Error::NoDriver | Error::NoDevice(_) => CLPRIM_NO_DEVICE,
        Error::OutOfMemory(_) => CLPRIM_OUT_OF_MEMORY,
        Error::Fault(_) => CLPRIM_FAULT,
        Error::Lost(_) => CLPRIM_DEVICE_LOST,
        Error::Build { .. } | Error::Driver { .. } => CLPRIM_DRIVER,
        Error::Io { .. } => CLPRIM_IO,
        _ => CLPRIM_INTERNAL,
    }
}

/// Refuses the caller's input unless it meets the condition.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(clprim::Error::Invalid(format!($($message)+)));
        }
    };
}

pub(crate) use ensure;

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guarded(|| panic!("index {} of\0 3", 4)), CLPRIM_INTERNAL);
        // SAFETY: the message lasts until this thread's next failure.
        assert_eq!(unsafe { CStr::from_ptr(clprim_error_message()) }, c"a defect in clprim: index 4 of\\0 3");
    }
}
