//! Devices, tensors, and the one executor that runs every plan.

mod bindings;
mod choice;
mod device;
mod effects;
mod executor;
mod frozen;
mod host_io;
mod interop;
mod kernel_cache;
mod matrix_units;
mod options;
mod packed;
mod plan_cache;
mod planning;
mod pool;
mod sequence;
mod stage;
mod stream;
mod tensor;
mod tensor_file;
mod trace;
mod transfer;
mod unit_choice;
mod user_kernel;
mod views;

pub use bindings::Bindings;
pub(crate) use bindings::pairs;
pub use device::Device;
pub use executor::Executable;
pub(crate) use host_io::scatter;
pub use interop::Event;
pub use matrix_units::{UnitVerdict, test_unit, unit_verdict};
pub use options::{DeviceOptions, device_variables};
pub use packed::PackedWeights;
pub use pool::MemoryStats;
pub use sequence::{Sequence, bare_launch};
pub use tensor::Tensor;
pub use tensor_file::{TensorFile, save_safetensors};
pub use trace::Trace;
pub use transfer::Transfer;
pub use unit_choice::MatrixUnits;
pub use user_kernel::{KernelArgs, KernelSource, UserKernel};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Nothing under these locks is left half-changed by a panic, so a poisoned one is still good.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
