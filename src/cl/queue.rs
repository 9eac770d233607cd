//! A context with its one in-order command queue.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use opencl3::command_queue::{
    CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROPERTIES,
    create_command_queue, finish, flush, get_command_queue_info, release_command_queue, retain_command_queue,
};
use opencl3::context::context::{create_context, release_context, retain_context};
use opencl3::device::Device;
use opencl3::error_codes::{
    CL_DEVICE_NOT_AVAILABLE, CL_INVALID_COMMAND_QUEUE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    CL_OUT_OF_RESOURCES,
};
use opencl3::types::{cl_command_queue, cl_context};

use super::{DeviceId, Progress, devices, failed};
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result, ensure, invalid};

/// What NVIDIA's driver returns once a kernel has made an illegal access.
const NVIDIA_ILLEGAL_ACCESS: i32 = -9999;

#[derive(Debug)]
pub struct Queue {
    pub(super) device: DeviceId,
    pub(super) context: cl_context,
    pub(super) handle: cl_command_queue,
    /// The failure after which nothing that this queue did can be trusted.
    lost: OnceLock<String>,
    pub progress: Arc<Progress>,
}

// SAFETY: every OpenCL call on a context or a queue is thread-safe.
unsafe impl Send for Queue {}
// SAFETY: as for `Send`.
unsafe impl Sync for Queue {}

impl Queue {
    pub fn new(device: DeviceId) -> Result<Self> {
        let context = create_context(&[device.0], null(), None, null_mut()).map_err(failed("clCreateContext"))?;
        let mut queue = Self::owning(device, context);
        // SAFETY: the context was made for this device.
        queue.handle = unsafe { create_command_queue(context, device.0, 0) }.map_err(failed("clCreateCommandQueue"))?;
        Ok(queue)
    }

    /// Takes references of our own to a caller's context and queue.
    ///
    /// # Safety
    /// `handle` is null or a live `cl_command_queue`.
    pub unsafe fn adopt(context: *mut c_void, handle: *mut c_void) -> Result<Self> {
        ensure!(!handle.is_null(), "the cl_command_queue is null");
        let query = |name| get_command_queue_info(handle, name).map_err(failed("clGetCommandQueueInfo"));
        ensure!(query(CL_QUEUE_CONTEXT)?.to_ptr() == context as isize, "the queue belongs to another context");
        let in_order = query(CL_QUEUE_PROPERTIES)?.to_ulong() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        ensure!(in_order, "the queue is out of order; clprim needs an in-order one");
        let device = DeviceId(query(CL_QUEUE_DEVICE)?.to_ptr() as _);
        // SAFETY: the live queue keeps its context alive; `Drop` gives this reference back.
        unsafe { retain_context(context) }.map_err(failed("clRetainContext"))?;
        let mut queue = Self::owning(device, context);
        // SAFETY: the caller vouches for the handle; `Drop` gives this reference back.
        unsafe { retain_command_queue(handle) }.map_err(failed("clRetainCommandQueue"))?;
        queue.handle = handle;
        Ok(queue)
    }

    fn owning(device: DeviceId, context: cl_context) -> Self {
        Self { device, context, handle: null_mut(), lost: OnceLock::new(), progress: Arc::default() }
    }

    /// The facts of this queue's device. A sub-device has those of the whole, but its own compute units.
    pub fn describe(&self) -> Result<DeviceInfo> {
        let device = Device::new(self.device.0);
        let parent = |&id: &*mut c_void| Device::new(id).parent_device().ok().filter(|parent| !parent.is_null());
        let lineage: Vec<_> = std::iter::successors(Some(device.id()), parent).collect();
        let listed = devices()?.into_iter().find(|(id, _)| lineage.contains(&id.0));
        let (_, mut info) = listed.ok_or_else(|| invalid!("no installed OpenCL driver lists the queue's device"))?;
        let units = device.max_compute_units().map_or(info.compute_units, |units| units.max(1) as usize);
        info.cores = Some((info.cores() * units).div_ceil(info.compute_units));
        info.compute_units = units;
        Ok(info)
    }

    /// The `cl_device_id`, `cl_context` and `cl_command_queue`.
    pub fn raw(&self) -> [*mut c_void; 3] {
        [self.device.0, self.context, self.handle]
    }

    pub fn flush(&self) -> Result<()> {
        self.call("clFlush", || flush(self.handle))
    }

    pub fn finish(&self) -> Result<()> {
        let latest = self.progress.latest();
        self.wait("clFinish", || finish(self.handle)).inspect(|()| self.progress.reached(latest))
    }

    /// Makes a call that does not wait, unless the device is lost.
    pub(super) fn call<T>(&self, name: &'static str, call: impl FnOnce() -> Result<T, i32>) -> Result<T> {
        self.check_alive()?;
        call().map_err(|code| match code {
            CL_DEVICE_NOT_AVAILABLE | CL_INVALID_COMMAND_QUEUE | NVIDIA_ILLEGAL_ACCESS => self.lose(name, code),
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => exhausted(name, code),
            // NVIDIA also says this of any call after a kernel's fault. Only a wait tells the two apart.
            CL_OUT_OF_RESOURCES => self.finish().err().unwrap_or_else(|| exhausted(name, code)),
            _ => failed(name)(code),
        })
    }

    /// Waits, even on a lost device, so that the driver is done with host memory. A failure means work went undone.
    pub(super) fn wait(&self, name: &'static str, wait: impl FnOnce() -> Result<(), i32>) -> Result<()> {
        match wait() {
            Ok(()) => self.check_alive(),
            Err(code @ CL_MEM_OBJECT_ALLOCATION_FAILURE) => self.check_alive().and(Err(exhausted(name, code))),
            Err(code) => Err(self.lose(name, code)),
        }
    }

    pub fn check_alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |reason| Err(Error::Lost(reason.clone())))
    }

    fn lose(&self, name: &'static str, code: i32) -> Error {
        Error::Lost(self.lost.get_or_init(|| failed(name)(code).to_string()).clone())
    }
}

fn exhausted(name: &'static str, code: i32) -> Error {
    Error::OutOfMemory(failed(name)(code).to_string())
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
