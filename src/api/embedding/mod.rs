//! What a framework needs to put this crate under its own tensors.

mod tunable;

pub use tunable::TunableKernel;

pub use crate::runtime::{
    Event, KernelArgs, KernelSource, MemoryStats, Sequence, Trace, Transfer, UserKernel, load_safetensors,
    save_safetensors,
};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Guide;
