//! A launch as a program would make it by hand through opencl3: the floor that `clprim bench --launch` measures from.

use std::ptr::null;
use std::sync::PoisonError;

use opencl3::command_queue::enqueue_nd_range_kernel;
use opencl3::kernel::set_kernel_arg;

use super::program::HeldScalars;
use super::{Event, Grid, Kernel, Queue, failed};
use crate::error::Result;

impl Queue {
    /// Sets each argument from its bytes, and enqueues, with no check.
    ///
    /// # Safety
    /// The arguments must be right for the kernel.
    pub unsafe fn launch_bare(&self, kernel: &Kernel, arguments: &[Vec<u8>], grid: &Grid) -> Result<()> {
        let mut held = kernel.arguments.lock().unwrap_or_else(PoisonError::into_inner);
        *held = HeldScalars::default();
        for (bytes, index) in arguments.iter().zip(0..) {
            // SAFETY: the driver copies the bytes at once.
            unsafe { set_kernel_arg(kernel.handle, index, bytes.len(), bytes.as_ptr().cast()) }
                .map_err(failed("clSetKernelArg"))?;
        }
        let (items, group) = (grid.items.as_ptr(), grid.group.as_ptr());
        // SAFETY: the caller vouches for the arguments.
        unsafe { enqueue_nd_range_kernel(self.handle, kernel.handle, grid.rank, null(), items, group, 0, null()) }
            .map(|event| drop(Event(event)))
            .map_err(failed("clEnqueueNDRangeKernel"))
    }
}
