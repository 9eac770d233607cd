//! Calls into the driver that leave the interpreter free, and waits that Ctrl-C can end.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;

use crate::errors::{DeviceError, OrRaise};

const CHECK_SIGNALS_EVERY: Duration = Duration::from_millis(50);

static DRIVER_IS_LOADED: AtomicBool = AtomicBool::new(false);
static IS_IN_BAD_FORK: AtomicBool = AtomicBool::new(false);

/// Called in the child after a fork, which has none of the driver's threads.
#[pyfunction]
pub fn note_fork() {
    IS_IN_BAD_FORK.store(DRIVER_IS_LOADED.load(Relaxed), Relaxed);
}

#[pyfunction]
pub fn is_in_bad_fork() -> bool {
    IS_IN_BAD_FORK.load(Relaxed)
}

/// Runs `work` without the GIL.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> clprim::Result<T> + Send) -> PyResult<T> {
    if is_in_bad_fork() {
        return Err(DeviceError::new_err(
            "OpenCL cannot be used in a process that was forked after using it: start processes with \"spawn\"",
        ));
    }
    DRIVER_IS_LOADED.store(true, Relaxed);
    py.detach(work).or_raise()
}

/// Runs `work` on a thread of its own. After Ctrl-C this returns at once, and the thread ends by itself.
pub fn interruptible<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> clprim::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, mut receiver) = channel();
    detached(py, || Ok(std::thread::Builder::new().spawn(move || sender.send(work()).is_ok())))??;
    loop {
        let outcome;
        (outcome, receiver) = py.detach(move || (receiver.recv_timeout(CHECK_SIGNALS_EVERY), receiver));
        match outcome {
            Ok(result) => return result.or_raise(),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => return Err(DeviceError::new_err("a waiting thread failed")),
        }
    }
}

/// Waits for the work queued so far, so that a blocking call after it is short.
pub fn catch_up(py: Python<'_>, device: &clprim::Device) -> PyResult<()> {
    let event = detached(py, || device.mark())?;
    if event.has_ended() { Ok(()) } else { interruptible(py, move || event.wait()) }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
