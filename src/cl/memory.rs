//! Device buffers.

use opencl3::memory::{CL_MEM_READ_WRITE, create_buffer, release_mem_object};
use opencl3::types::cl_mem;

use super::{Queue, failed};
use crate::error::Result;

#[derive(Debug)]
pub struct Memory {
    pub(super) handle: cl_mem,
    bytes: usize,
}

// SAFETY: every OpenCL call on a memory object is thread-safe.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    pub fn new(queue: &Queue, bytes: usize) -> Result<Self> {
        // OpenCL 1.2 has no empty buffers.
        let bytes = bytes.max(16);
        // SAFETY: there is no host pointer.
        let handle = unsafe { create_buffer(queue.context, CL_MEM_READ_WRITE, bytes, std::ptr::null_mut()) };
        Ok(Self { handle: handle.map_err(failed("clCreateBuffer"))?, bytes })
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this owns one reference. The driver keeps the memory until queued work on it has finished.
        let _ = unsafe { release_mem_object(self.handle) };
    }
}
