//! Devices, tensors, and the one executor that runs every plan.

mod bindings;
mod device;
mod executor;
mod host_io;
mod kernel_cache;
mod options;
mod planning;
mod tensor;
mod views;

pub use bindings::Bindings;
pub(crate) use bindings::pairs;
pub use device::Device;
pub use executor::{Executable, PackedWeights};
pub(crate) use host_io::scatter;
pub use options::DeviceOptions;
pub use tensor::Tensor;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Nothing under these locks is left half-changed by a panic, so a poisoned one is still good.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
