//! A context with its one in-order command queue.

use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError};

use opencl3::command_queue::{
    create_command_queue, enqueue_nd_range_kernel, enqueue_read_buffer, enqueue_write_buffer, finish, flush,
    release_command_queue,
};
use opencl3::context::context::{create_context, release_context};
use opencl3::event::release_event;
use opencl3::kernel::set_kernel_arg;
use opencl3::types::{CL_BLOCKING, cl_command_queue, cl_context, cl_event, cl_mem};

use super::{DeviceId, Kernel, Memory, failed};
use crate::error::Result;

#[derive(Debug)]
pub struct Queue {
    pub(super) device: DeviceId,
    pub(super) context: cl_context,
    handle: cl_command_queue,
    /// Held from a launch's first argument to its enqueue.
    launching: Mutex<()>,
}

// SAFETY: every OpenCL call on a context or a queue is thread-safe.
unsafe impl Send for Queue {}
// SAFETY: as for `Send`.
unsafe impl Sync for Queue {}

/// A kernel argument as the driver takes it.
pub enum Value<'a> {
    /// A pointer, and then its offset in bytes.
    Memory(&'a Memory, usize),
    Bytes(&'a [u8]),
    Float(f32),
    Bits(u64),
    Local(usize),
}

impl Queue {
    pub fn new(device: DeviceId) -> Result<Self> {
        let context = create_context(&[device.0], null(), None, null_mut()).map_err(failed("clCreateContext"))?;
        let mut queue = Self { device, context, handle: null_mut(), launching: Mutex::new(()) };
        // SAFETY: the context was made for this device.
        queue.handle = unsafe { create_command_queue(context, device.0, 0) }.map_err(failed("clCreateCommandQueue"))?;
        Ok(queue)
    }

    /// Enqueues `kernel`, which must belong to this queue. The plan vouches that it stays inside its buffers.
    pub fn launch<'a>(
        &self,
        kernel: &Kernel,
        values: impl Iterator<Item = Value<'a>>,
        groups: &Range<usize>,
        group_size: usize,
    ) -> Result<()> {
        let _alone = self.launching.lock().unwrap_or_else(PoisonError::into_inner);
        let mut index = 0;
        let mut set = |size: usize, pointer: *const u8| {
            index += 1;
            // SAFETY: each pointer below is null or has `size` readable bytes, which the driver copies at once.
            unsafe { set_kernel_arg(kernel.handle, index - 1, size, pointer.cast()) }.map_err(failed("clSetKernelArg"))
        };
        for value in values {
            match value {
                Value::Memory(memory, offset) => {
                    set(size_of::<cl_mem>(), (&raw const memory.handle).cast())?;
                    set(8, (offset as u64).to_ne_bytes().as_ptr())
                }
                Value::Bytes(bytes) => set(bytes.len(), bytes.as_ptr()),
                Value::Float(real) => set(4, real.to_ne_bytes().as_ptr()),
                Value::Bits(bits) => set(8, bits.to_ne_bytes().as_ptr()),
                Value::Local(bytes) => set(bytes, null()),
            }?;
        }
        let (first, items) = (groups.start * group_size, groups.len() * group_size);
        // SAFETY: every argument is set, and each size points to the one dimension stated.
        let event =
            unsafe { enqueue_nd_range_kernel(self.handle, kernel.handle, 1, &first, &items, &group_size, 0, null()) };
        discard(event, "clEnqueueNDRangeKernel")
    }

    pub fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (size, pointer) = (bytes.len(), bytes.as_ptr().cast());
        // SAFETY: the call blocks, so `bytes` outlives it; the driver checks the range.
        let event =
            unsafe { enqueue_write_buffer(self.handle, memory.handle, CL_BLOCKING, offset, size, pointer, 0, null()) };
        discard(event, "clEnqueueWriteBuffer")
    }

    pub fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return self.finish();
        }
        let (size, pointer) = (bytes.len(), bytes.as_mut_ptr().cast());
        // SAFETY: the call blocks, so `bytes` outlives it; the driver checks the range.
        let event =
            unsafe { enqueue_read_buffer(self.handle, memory.handle, CL_BLOCKING, offset, size, pointer, 0, null()) };
        discard(event, "clEnqueueReadBuffer")
    }

    pub fn flush(&self) -> Result<()> {
        flush(self.handle).map_err(failed("clFlush"))
    }

    pub fn finish(&self) -> Result<()> {
        finish(self.handle).map_err(failed("clFinish"))
    }
}

fn discard(event: Result<cl_event, i32>, call: &'static str) -> Result<()> {
    let event = event.map_err(failed(call))?;
    // SAFETY: the enqueue gave us one reference.
    unsafe { release_event(event) }.map_err(failed("clReleaseEvent"))
}

impl Drop for Queue {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // Work still in flight when the process exits crashes some drivers.
            let _ = self.finish();
            // SAFETY: this owns one reference.
            let _ = unsafe { release_command_queue(self.handle) };
        }
        // SAFETY: this owns one reference; buffers and programs hold their own.
        let _ = unsafe { release_context(self.context) };
    }
}
