//! Sets a kernel's arguments and enqueues it.

use std::ptr::{null, null_mut};
use std::sync::PoisonError;

use opencl3::error_codes::{CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE};
use opencl3::kernel::{CL_KERNEL_NUM_ARGS, get_kernel_info, set_kernel_arg};
use opencl3::types::cl_mem;

use super::program::HeldScalars;
use super::{BoundKernel, Kernel, Memory, Queue, failed};
use crate::error::{Error, Result, invalid};

/// Some drivers start nothing until a flush, so a long run of launches with no wait would leave the device idle.
const LAUNCHES_BETWEEN_FLUSHES: u64 = 32;

/// A kernel argument. `M` is the memory, and `B` the bytes of a plain value.
#[derive(Clone, Copy, Debug)]
pub enum Value<M, B> {
    /// Two arguments: a pointer, and then its offset in bytes as a `ulong`.
    Offset(M, usize),
    Pointer(M),
    Bytes(B),
    Float(f32),
    Bits(u64),
    Local(usize),
}

impl<M, B> Value<M, B> {
    /// The same argument, with its memory and bytes held another way.
    pub fn map<'a, N, C>(&'a self, memory: impl FnOnce(&'a M) -> N, bytes: impl FnOnce(&'a B) -> C) -> Value<N, C> {
        match self {
            Self::Offset(held, offset) => Value::Offset(memory(held), *offset),
            Self::Pointer(held) => Value::Pointer(memory(held)),
            Self::Bytes(held) => Value::Bytes(bytes(held)),
            Self::Float(real) => Value::Float(*real),
            Self::Bits(bits) => Value::Bits(*bits),
            Self::Local(size) => Value::Local(*size),
        }
    }

    pub fn memory(&self) -> Option<&M> {
        match self {
            Self::Offset(memory, _) | Self::Pointer(memory) => Some(memory),
            _ => None,
        }
    }
}

/// The work-items of a launch, along its first `rank` dimensions.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub rank: u32,
    pub first: [usize; 3],
    pub items: [usize; 3],
    pub group: [usize; 3],
}

impl Grid {
    pub fn line(groups: &std::ops::Range<usize>, size: usize) -> Self {
        Self { rank: 1, first: [groups.start * size, 0, 0], items: [groups.len() * size, 1, 1], group: [size, 1, 1] }
    }
}

/// Sets a kernel's parameters in order.
struct Setter<'a> {
    queue: &'a Queue,
    kernel: &'a Kernel,
    held: &'a mut HeldScalars,
    index: usize,
}

impl Setter<'_> {
    fn memory(&mut self, memory: &Memory) -> Result<()> {
        self.set(size_of::<cl_mem>(), (&raw const memory.handle).cast())
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let scalar = match *bytes {
            [a, b, c, d] => Some((4, u32::from_ne_bytes([a, b, c, d]).into())),
            _ => bytes.try_into().ok().map(|bytes| (8, u64::from_ne_bytes(bytes))),
        };
        let index = self.index;
        if scalar.is_some() && self.held.0.get(index) == Some(&scalar) {
            self.index += 1;
            return Ok(());
        }
        self.set(bytes.len(), bytes.as_ptr())?;
        self.remember(index, scalar);
        Ok(())
    }

    fn set(&mut self, size: usize, pointer: *const u8) -> Result<()> {
        let index = self.index;
        self.index += 1;
        self.remember(index, None);
        // SAFETY: each pointer given here is null or has `size` readable bytes, which the driver copies at once.
        unsafe { set_kernel_arg(self.kernel.handle, index as u32, size, pointer.cast()) }
            .map_err(|code| self.queue.refused_argument(index + 1, size, code))
    }

    fn remember(&mut self, index: usize, scalar: Option<(u8, u64)>) {
        if let Some(held) = self.held.0.get_mut(index) {
            *held = scalar;
        }
    }
}

impl Kernel {
    pub fn parameter_count(&self) -> Result<usize> {
        Ok(get_kernel_info(self.handle, CL_KERNEL_NUM_ARGS).map_err(failed("clGetKernelInfo"))?.to_uint() as usize)
    }
}

impl Queue {
    /// Enqueues `kernel`, which must belong to this queue.
    ///
    /// Its plan, or the `unsafe` caller of a user's kernel, vouches that it stays inside its buffers.
    pub fn launch<'a>(
        &self,
        kernel: &Kernel,
        values: impl Iterator<Item = Value<&'a Memory, &'a [u8]>>,
        grid: &Grid,
    ) -> Result<()> {
        let mut held = kernel.arguments.lock().unwrap_or_else(PoisonError::into_inner);
        self.set_arguments(kernel, &mut held, values)?;
        self.enqueue(kernel, grid)
    }

    /// Gives `kernel` the arguments of all its later launches. The caller keeps their memory alive for those.
    pub fn bind<'a>(
        &self,
        kernel: &mut BoundKernel,
        values: impl Iterator<Item = Value<&'a Memory, &'a [u8]>>,
    ) -> Result<()> {
        self.set_arguments(&kernel.0, &mut HeldScalars::default(), values)
    }

    /// As [`Queue::launch`], with the arguments that [`Queue::bind`] last gave.
    pub fn launch_bound(&self, kernel: &BoundKernel, grid: &Grid) -> Result<()> {
        self.enqueue(&kernel.0, grid)
    }

    fn set_arguments<'a>(
        &self,
        kernel: &Kernel,
        held: &mut HeldScalars,
        mut values: impl Iterator<Item = Value<&'a Memory, &'a [u8]>>,
    ) -> Result<()> {
        let mut setter = Setter { queue: self, kernel, held, index: 0 };
        values.try_for_each(|value| match value {
            Value::Offset(memory, offset) => {
                setter.memory(memory)?;
                setter.bytes(&(offset as u64).to_ne_bytes())
            }
            Value::Pointer(memory) => setter.memory(memory),
            Value::Bytes(bytes) => setter.bytes(bytes),
            Value::Float(real) => setter.bytes(&real.to_ne_bytes()),
            Value::Bits(bits) => setter.bytes(&bits.to_ne_bytes()),
            Value::Local(bytes) => setter.set(bytes, null()),
        })
    }

    fn enqueue(&self, kernel: &Kernel, grid: &Grid) -> Result<()> {
        // A watchdog times all that was handed over together, so each piece of a split launch goes alone.
        if grid.first[0] > 0 {
            self.flush()?;
        }
        self.call("clEnqueueNDRangeKernel", || {
            // opencl3's own function always asks for an event, which a GPU's driver must then make and signal.
            let library = cl3::load_library().as_ref().map_err(|_| DLOPEN_FUNCTION_NOT_AVAILABLE)?;
            let [first, items, group] = [&grid.first, &grid.items, &grid.group].map(|sizes| sizes.as_ptr());
            let (queue, kernel) = (self.handle, kernel.handle);
            match library.clEnqueueNDRangeKernel(queue, kernel, grid.rank, first, items, group, 0, null(), null_mut()) {
                Some(CL_SUCCESS) => Ok(()),
                status => Err(status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE)),
            }
        })?;
        if self.progress.add().is_multiple_of(LAUNCHES_BETWEEN_FLUSHES) {
            // The launch is queued, so a caller must not try it again. The next wait reports any failure.
            let _ = self.flush();
        }
        Ok(())
    }

    #[cold]
    fn refused_argument(&self, position: usize, size: usize, code: i32) -> Error {
        match self.call("clSetKernelArg", || Err::<(), _>(code)) {
            Err(error @ (Error::Lost(_) | Error::OutOfMemory(_))) => error,
            _ => {
                let reason = failed("clSetKernelArg")(code);
                invalid!("the kernel's parameter {position} (from 1) does not take these {size} bytes: {reason}")
            }
        }
    }
}
