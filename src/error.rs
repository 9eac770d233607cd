//! The crate's one error type.

use std::path::PathBuf;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

const DRIVER_ADVICE: &str = "install your GPU vendor's OpenCL driver, or PoCL to run on the CPU \
    (Debian and Ubuntu: `apt install pocl-opencl-icd`)";

/// What went wrong, naming the values at fault.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A shape, option, operand or file is not valid. Nothing was written.
    #[error("{0}")]
    Invalid(String),
    /// The request is valid, but this device or these limits cannot run it.
    #[error("{0}")]
    Unsupported(String),
    /// The OpenCL loader is not installed.
    #[error(
        "no OpenCL library was found: install the loader (Debian and Ubuntu: `apt install ocl-icd-libopencl1`), then \
        {DRIVER_ADVICE}. If the library has another name, as Android's libOpenCL.so does, set OPENCL_DYLIB_PATH to it"
    )]
    NoLibrary,
    /// The OpenCL loader is installed, but no driver is.
    #[error("the OpenCL library is installed, but no driver is: {DRIVER_ADVICE}")]
    NoDriver,
    /// Drivers are installed, but none has a device. Holds the drivers' names.
    #[error("the installed OpenCL drivers ({0}) have no device: {DRIVER_ADVICE}")]
    NoDevice(String),
    /// The driver's compiler refused a kernel.
    #[error("kernel {kernel} failed to build:\n{log}")]
    #[non_exhaustive]
    Build {
        /// The kernel's entry point.
        kernel: String,
        /// What the compiler said.
        log: String,
    },
    /// The device has too little memory. It stays usable.
    #[error("out of device memory: {0}")]
    OutOfMemory(String),
    /// A kernel met a bad value, such as an index out of range. The next wait returns this.
    #[error("{0}")]
    Fault(String),
    /// The driver failed in a way that leaves queued work in doubt. Every later call fails too: open a new device.
    #[error("the device was lost: {0}")]
    Lost(String),
    /// An OpenCL call failed.
    #[error("{call} failed with {name} ({code})")]
    #[non_exhaustive]
    Driver {
        /// The OpenCL function.
        call: &'static str,
        /// Its error code.
        code: i32,
        /// The code's name in the OpenCL headers.
        name: String,
    },
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// The operating system's reason.
        source: std::io::Error,
    },
}

impl Error {
    /// Attaches `path` to an I/O error, for use with `map_err`.
    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Error {
        move |source| Error::Io { path: path.into(), source }
    }
}

/// An [`Error::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)+) => { $crate::error::Error::Invalid(format!($($message)+)) };
}

/// An [`Error::Unsupported`] with a formatted message.
macro_rules! unsupported {
    ($($message:tt)+) => { $crate::error::Error::Unsupported(format!($($message)+)) };
}

/// Returns [`Error::Invalid`] unless the caller's input meets the condition.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)+));
        }
    };
}

/// Returns [`Error::Unsupported`] unless parameters fit the problem and the device.
macro_rules! ensure_fits {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::unsupported!($($message)+));
        }
    };
}

pub(crate) use {ensure, ensure_fits, invalid, unsupported};
