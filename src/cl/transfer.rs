//! Moves and maps bytes between the host and a buffer.
//!
//! Each transfer is queued under a lock of the caller's, and waited for after that is released, so that one thread's
//! wait never holds up another's launches.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use opencl3::command_queue::{enqueue_map_buffer, enqueue_read_buffer, enqueue_unmap_mem_object, enqueue_write_buffer};
use opencl3::event::wait_for_events;
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};
use opencl3::types::CL_NON_BLOCKING;

use super::{Event, Memory, Queue};
use crate::error::{Result, ensure};

/// Host values that the driver may be using. It owns them, so even forgetting it cannot free them too soon.
pub struct InFlight<T> {
    values: Vec<T>,
    event: Option<Event>,
}

impl<T> InFlight<T> {
    pub fn has_ended(&self) -> bool {
        self.event.as_ref().is_none_or(Event::has_ended)
    }

    pub fn wait(mut self, queue: &Queue) -> Result<Vec<T>> {
        wait(queue, self.event.take())?;
        Ok(std::mem::take(&mut self.values))
    }
}

impl<T> Drop for InFlight<T> {
    fn drop(&mut self) {
        if let Some(event) = &self.event {
            let _ = wait_for_events(&[event.0]);
        }
    }
}

/// What the host does with a mapping. On a discrete card, each direction is a copy.
#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Overwrite,
    ReadAndWrite,
}

/// Part of a buffer that the host can see until this is dropped.
struct Mapping<'a> {
    queue: &'a Queue,
    memory: &'a Memory,
    pointer: *mut c_void,
}

impl Drop for Mapping<'_> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from mapping this buffer, and no slice of it is left.
        let event = unsafe { enqueue_unmap_mem_object(self.queue.handle, self.memory.handle, self.pointer, 0, null()) };
        drop(event.map(Event));
    }
}

fn wait(queue: &Queue, event: Option<Event>) -> Result<()> {
    event.map_or_else(|| queue.finish(), |event| event.wait(queue))
}

impl Queue {
    pub fn write(&self, memory: &Memory, offset: usize, bytes: &[u8], lock: impl Sized) -> Result<()> {
        // SAFETY: the wait comes before `bytes` is let go.
        self.complete(|| unsafe { self.enqueue_write(memory, offset, bytes) }, lock)
    }

    pub fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8], lock: impl Sized) -> Result<()> {
        // SAFETY: the wait comes before `bytes` is let go.
        self.complete(|| unsafe { self.enqueue_read(memory, offset, bytes) }, lock)
    }

    fn complete(&self, enqueue: impl FnOnce() -> Result<Option<Event>>, lock: impl Sized) -> Result<()> {
        let earlier = self.progress.latest();
        let event = enqueue()?;
        drop(lock);
        wait(self, event).inspect(|()| self.progress.reached(earlier))
    }

    pub fn start_write<T: Pod>(&self, memory: &Memory, offset: usize, values: Vec<T>) -> Result<InFlight<T>> {
        // SAFETY: the result keeps `values` until the event has ended.
        let event = unsafe { self.enqueue_write(memory, offset, bytemuck::cast_slice(&values)) }?;
        self.progress.add();
        Ok(InFlight { values, event })
    }

    pub fn start_read<T: Pod>(&self, memory: &Memory, offset: usize, mut values: Vec<T>) -> Result<InFlight<T>> {
        // SAFETY: the result keeps `values`, untouched, until the event has ended.
        let event = unsafe { self.enqueue_read(memory, offset, bytemuck::cast_slice_mut(&mut values)) }?;
        self.progress.add();
        Ok(InFlight { values, event })
    }

    /// Shows `visit` these bytes of `memory` in place. The caller keeps all other work off the buffer meanwhile.
    pub fn map<R>(
        &self,
        memory: &Memory,
        bytes: Range<usize>,
        access: Access,
        visit: impl FnOnce(&mut [u8]) -> R,
    ) -> Result<R> {
        if bytes.is_empty() {
            return self.finish().map(|()| visit(&mut []));
        }
        let flags = match access {
            Access::Read => CL_MAP_READ,
            Access::Overwrite => CL_MAP_WRITE_INVALIDATE_REGION,
            Access::ReadAndWrite => CL_MAP_READ | CL_MAP_WRITE,
        };
        let (Range { start, end }, mut pointer) = (bytes, null_mut());
        // SAFETY: the driver checks the range.
        let event = self.call("clEnqueueMapBuffer", || unsafe {
            let (queue, buffer) = (self.handle, memory.handle);
            enqueue_map_buffer(queue, buffer, CL_NON_BLOCKING, flags, start, end - start, &mut pointer, 0, null())
        });
        let event = Event(event?);
        ensure!(!pointer.is_null(), "the driver mapped the buffer to a null pointer");
        let mapping = Mapping { queue: self, memory, pointer };
        event.wait(self)?;
        // SAFETY: the map has ended, so this many bytes are ours alone until `mapping` is dropped.
        Ok(visit(unsafe { std::slice::from_raw_parts_mut(mapping.pointer.cast(), end - start) }))
    }

    /// # Safety
    /// `bytes` must stay as they are until the event has ended.
    unsafe fn enqueue_write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<Option<Event>> {
        let (size, pointer) = (bytes.len(), bytes.as_ptr().cast());
        // SAFETY: the caller keeps `bytes`; the driver checks the range.
        let enqueue = || unsafe {
            enqueue_write_buffer(self.handle, memory.handle, CL_NON_BLOCKING, offset, size, pointer, 0, null())
        };
        (size > 0).then(|| self.call("clEnqueueWriteBuffer", enqueue).map(Event)).transpose()
    }

    /// # Safety
    /// Nothing may touch `bytes` until the event has ended.
    unsafe fn enqueue_read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<Option<Event>> {
        let (size, pointer) = (bytes.len(), bytes.as_mut_ptr().cast());
        // SAFETY: the caller keeps `bytes`; the driver checks the range.
        let enqueue = || unsafe {
            enqueue_read_buffer(self.handle, memory.handle, CL_NON_BLOCKING, offset, size, pointer, 0, null())
        };
        (size > 0).then(|| self.call("clEnqueueReadBuffer", enqueue).map(Event)).transpose()
    }
}
