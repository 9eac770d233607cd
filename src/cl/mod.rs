//! The only calls into OpenCL, and the only `unsafe` outside the functions that take raw handles.
//!
//! This uses opencl3's functions, not its wrapper types, whose `Drop` panics when a release fails.
#![allow(unsafe_code)]

mod bare;
mod discovery;
mod event;
mod launch;
mod memory;
mod program;
mod progress;
mod queue;
mod transfer;

#[cfg(test)]
pub use discovery::real_drivers;
pub use discovery::{DeviceId, devices};
pub use event::Event;
pub use launch::{Grid, Value};
pub use memory::Memory;
pub use program::{BoundKernel, Kernel, Program};
pub use progress::Progress;
pub use queue::Queue;
pub use transfer::{Access, InFlight};

use crate::error::Error;

/// Turns the status of a failed `call` into an error, for use with `map_err`.
fn failed(call: &'static str) -> impl Fn(i32) -> Error {
    move |code| Error::Driver { call, code, name: opencl3::error_codes::error_text(code).into() }
}
