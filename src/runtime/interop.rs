//! Shares a context, a queue, buffers and events with a caller's own OpenCL code.
//!
//! Handles are plain pointers, so that any binding can pass them and none is part of this API.
#![allow(unsafe_code)]

use std::ffi::c_void;

use super::pool::Block;
use super::{Device, DeviceOptions, Tensor};
use crate::cl::{self, Memory, Queue};
use crate::error::{Result, ensure};
use crate::shape::TensorSpec;

impl DeviceOptions {
    /// Makes a device that works on the caller's `cl_context` and in-order `cl_command_queue`.
    ///
    /// It takes references of its own, so the caller still releases theirs. [`DeviceOptions::device`] is ignored.
    ///
    /// # Safety
    /// `queue` must be a live handle: the driver follows it.
    pub unsafe fn adopt(&self, context: *mut c_void, queue: *mut c_void) -> Result<Device> {
        // SAFETY: the caller vouches for the queue, and the context is only used if it is that queue's.
        let queue = unsafe { Queue::adopt(context, queue) }?;
        let info = queue.describe()?;
        Device::new(queue, info, self)
    }
}

impl Device {
    /// The `cl_device_id`.
    pub fn raw_id(&self) -> *mut c_void {
        self.0.queue.raw()[0]
    }

    /// The `cl_context`. Retain it to use it after this device, its tensors and its plans have been dropped.
    pub fn raw_context(&self) -> *mut c_void {
        self.0.queue.raw()[1]
    }

    /// The `cl_command_queue`, valid for as long as the context. Work put on it runs in order with this device's.
    pub fn raw_queue(&self) -> *mut c_void {
        self.0.queue.raw()[2]
    }

    /// An event that ends when all the work queued so far has. That work is flushed, so another queue can wait for it.
    pub fn mark(&self) -> Result<Event> {
        let event = self.0.queue.mark()?;
        self.flush()?;
        Ok(Event { event, device: self.clone() })
    }

    /// Holds back all later work until `event` has ended, without making the host wait.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        ensure!(event.device.raw_context() == self.raw_context(), "the event belongs to another context");
        self.0.queue.hold_until(&event.event)
    }
}

impl Tensor {
    /// Sees the caller's `cl_mem` as `spec`, from `offset_bytes` on, with no copy.
    ///
    /// It takes a reference of its own, and checks the buffer's context, kind and size.
    ///
    /// # Safety
    /// `buffer` must be a live handle. While this device works on it, or has it mapped, nothing else may: order other
    /// queues with [`Device::mark`] and [`Device::wait_for`].
    pub unsafe fn from_raw(
        device: &Device,
        buffer: *mut c_void,
        spec: &TensorSpec,
        offset_bytes: usize,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        let memory = unsafe { Memory::adopt(&device.0.queue, buffer) }?;
        Self::in_block(device, Block::foreign(memory), spec, offset_bytes)
    }

    /// The `cl_mem`, in which this tensor starts at [`Tensor::offset_bytes`].
    ///
    /// Retain it to use it after the tensor and its views have been dropped: it will never be handed to another tensor.
    pub fn raw_buffer(&self) -> *mut c_void {
        self.block.export().raw()
    }
}

/// A point in a queue's work, by which two queues of one context are ordered.
#[derive(Debug)]
pub struct Event {
    event: cl::Event,
    device: Device,
}

impl Event {
    /// Wraps the caller's `cl_event`, which must be of `device`'s context, taking a reference of its own.
    ///
    /// # Safety
    /// `event` must be a live handle: the driver follows it.
    pub unsafe fn from_raw(device: &Device, event: *mut c_void) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        Ok(Self { event: unsafe { cl::Event::adopt(&device.0.queue, event) }?, device: device.clone() })
    }

    /// The `cl_event`. Retain it to use it after this has been dropped.
    pub fn raw(&self) -> *mut c_void {
        self.event.raw()
    }

    /// Whether [`Event::wait`] would return at once.
    pub fn has_ended(&self) -> bool {
        self.event.has_ended()
    }

    /// Makes the host wait for the event.
    pub fn wait(&self) -> Result<()> {
        self.event.wait(&self.device.0.queue)
    }
}
