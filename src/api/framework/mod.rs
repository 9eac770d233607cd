//! What a framework needs to put this crate under its own tensors: its own kernels ([`KernelSource`]), transfers that
//! do not wait ([`Transfer`]), recorded work ([`Sequence`]), timings ([`Trace`]) and tensor files.
//!
//! docs/embedding.md is the guide.

mod tensor_files;
mod tunable;

pub use tensor_files::{Safetensors, load_safetensors};
pub use tunable::TunableKernel;

pub use crate::runtime::{
    Event, KernelArgs, KernelSource, MemoryStats, Sequence, Trace, Transfer, UserKernel, save_safetensors,
};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Guide;
