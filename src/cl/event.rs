//! Points in a queue's work that others can wait for.

use std::ffi::c_void;
use std::ptr::null;

use opencl3::command_queue::{enqueue_barrier_with_wait_list, enqueue_marker_with_wait_list};
use opencl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_EVENT_CONTEXT, get_event_info, release_event, retain_event,
    wait_for_events,
};
use opencl3::types::cl_event;

use super::{Queue, failed};
use crate::error::{Result, ensure};

#[derive(Debug)]
pub struct Event(pub(super) cl_event);

// SAFETY: every OpenCL call on an event is thread-safe.
unsafe impl Send for Event {}
// SAFETY: as for `Send`.
unsafe impl Sync for Event {}

impl Event {
    /// Takes a reference of our own to a caller's event.
    ///
    /// # Safety
    /// `handle` is null or a live `cl_event`.
    pub unsafe fn adopt(queue: &Queue, handle: *mut c_void) -> Result<Self> {
        ensure!(!handle.is_null(), "the cl_event is null");
        let context = get_event_info(handle, CL_EVENT_CONTEXT).map_err(failed("clGetEventInfo"))?;
        ensure!(context.to_ptr() == queue.context as isize, "the cl_event belongs to another context");
        // SAFETY: the caller vouches for the handle; `Drop` gives this reference back.
        unsafe { retain_event(handle) }.map_err(failed("clRetainEvent"))?;
        Ok(Self(handle))
    }

    pub fn raw(&self) -> *mut c_void {
        self.0
    }

    /// Whether a wait would return at once, with success or failure.
    pub fn has_ended(&self) -> bool {
        self.status().is_none_or(|status| status <= CL_COMPLETE)
    }

    fn status(&self) -> Option<i32> {
        get_event_info(self.0, CL_EVENT_COMMAND_EXECUTION_STATUS).ok().map(|status| status.to_int())
    }

    pub fn wait(&self, queue: &Queue) -> Result<()> {
        // The wait only says that the command failed; the event says why.
        let cause = |code| self.status().filter(|&status| status < 0).unwrap_or(code);
        queue.wait("clWaitForEvents", || wait_for_events(&[self.0]).map_err(cause))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this owns one reference.
        let _ = unsafe { release_event(self.0) };
    }
}

impl Queue {
    /// An event that ends when all the work queued so far has.
    pub fn mark(&self) -> Result<Event> {
        // SAFETY: the wait list is empty.
        let marker = || unsafe { enqueue_marker_with_wait_list(self.handle, 0, null()) };
        self.call("clEnqueueMarkerWithWaitList", marker).map(Event)
    }

    /// Holds later work back until `event`, which must be of this context, has ended.
    pub fn hold_until(&self, event: &Event) -> Result<()> {
        // SAFETY: the wait list is the one live event.
        let barrier = || unsafe { enqueue_barrier_with_wait_list(self.handle, 1, &event.0) };
        self.call("clEnqueueBarrierWithWaitList", barrier).map(|event| drop(Event(event)))
    }
}
