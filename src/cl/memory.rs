//! Device buffers.

use std::ffi::c_void;

use opencl3::memory::{
    CL_MEM_ALLOC_HOST_PTR, CL_MEM_ASSOCIATED_MEMOBJECT, CL_MEM_CONTEXT, CL_MEM_FLAGS, CL_MEM_HOST_PTR,
    CL_MEM_OBJECT_BUFFER, CL_MEM_OFFSET, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_SIZE, CL_MEM_TYPE,
    CL_MEM_USE_HOST_PTR, CL_MEM_WRITE_ONLY, create_buffer, get_mem_object_info, release_mem_object, retain_mem_object,
};
use opencl3::types::cl_mem;

use super::{Queue, failed};
use crate::error::{Result, ensure};

#[derive(Debug)]
pub struct Memory {
    pub(super) handle: cl_mem,
    bytes: usize,
    /// Equal for all buffers that can share bytes: a sub-buffer has its parent's.
    pub root: usize,
    /// Where this buffer starts in its root.
    pub origin: usize,
    /// The address of the caller's host memory behind the buffer, else 0. Only that can be badly aligned.
    pub host_address: usize,
    pub read_only: bool,
}

// SAFETY: every OpenCL call on a memory object is thread-safe.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    /// `for_host` asks for memory that the host can map without a copy.
    pub fn new(queue: &Queue, bytes: usize, for_host: bool) -> Result<Self> {
        // OpenCL 1.2 has no empty buffers.
        let bytes = bytes.max(16);
        let flags = CL_MEM_READ_WRITE | if for_host { CL_MEM_ALLOC_HOST_PTR } else { 0 };
        // SAFETY: there is no host pointer.
        let handle = queue
            .call("clCreateBuffer", || unsafe { create_buffer(queue.context, flags, bytes, std::ptr::null_mut()) })?;
        Ok(Self { handle, bytes, root: handle.addr(), origin: 0, host_address: 0, read_only: false })
    }

    /// Takes a reference of our own to a caller's buffer.
    ///
    /// # Safety
    /// `handle` is null or a live `cl_mem`.
    pub unsafe fn adopt(queue: &Queue, handle: *mut c_void) -> Result<Self> {
        ensure!(!handle.is_null(), "the cl_mem is null");
        let query = |name| get_mem_object_info(handle, name).map_err(failed("clGetMemObjectInfo"));
        let address = |name| query(name).map(|pointer| pointer.to_ptr() as usize);
        ensure!(address(CL_MEM_CONTEXT)? == queue.context.addr(), "the cl_mem belongs to another context");
        ensure!(query(CL_MEM_TYPE)?.to_uint() == CL_MEM_OBJECT_BUFFER, "the cl_mem is not a buffer");
        let flags = query(CL_MEM_FLAGS)?.to_ulong();
        ensure!(flags & CL_MEM_WRITE_ONLY == 0, "the cl_mem is CL_MEM_WRITE_ONLY, and kernels may read their outputs");
        let (root, origin) = match address(CL_MEM_ASSOCIATED_MEMOBJECT)? {
            0 => (handle.addr(), 0),
            parent => (parent, query(CL_MEM_OFFSET)?.to_size()),
        };
        let host_address = if flags & CL_MEM_USE_HOST_PTR == 0 { 0 } else { address(CL_MEM_HOST_PTR)? };
        let bytes = query(CL_MEM_SIZE)?.to_size();
        // SAFETY: the caller vouches for the handle; `Drop` gives this reference back.
        unsafe { retain_mem_object(handle) }.map_err(failed("clRetainMemObject"))?;
        Ok(Self { handle, bytes, root, origin, host_address, read_only: flags & CL_MEM_READ_ONLY != 0 })
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn raw(&self) -> *mut c_void {
        self.handle
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this owns one reference. The driver keeps the memory until queued work on it has finished.
        let _ = unsafe { release_mem_object(self.handle) };
    }
}
