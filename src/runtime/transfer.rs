//! Host transfers that do not wait, or that copy nothing.

use bytemuck::Pod;

use super::host_io::zeroed;
use super::{Device, Tensor, lock};
use crate::cl::{Access, InFlight};
use crate::dtype::Element;
use crate::error::{Result, ensure, invalid};
use crate::shape::Layout;

/// An upload or download that is under way. It owns the host's values until it ends; dropping it waits for that.
#[must_use]
pub struct Transfer<T> {
    values: InFlight<T>,
    device: Device,
}

impl<T> Transfer<T> {
    /// Whether the transfer is over.
    pub fn has_ended(&self) -> bool {
        self.values.has_ended()
    }

    /// Waits, and returns the downloaded values, or the uploaded ones for reuse.
    pub fn wait(self) -> Result<Vec<T>> {
        let values = self.values.wait(&self.device.0.queue)?;
        self.device.take_fault().map(|()| values)
    }
}

impl<T> std::fmt::Debug for Transfer<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Transfer").field("has_ended", &self.has_ended()).finish()
    }
}

/// Lets the device use a buffer again, even if the host's visit panics.
struct Visit<'a>(&'a Tensor);

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        lock(&self.0.device().0.stream).mapped.retain(|&root| root != self.0.block.memory().root);
    }
}

impl Tensor {
    /// Queues an upload of `values` into this dense, row-major tensor, and returns at once. Later work sees them.
    pub fn start_write<T: Element + Pod>(&self, values: Vec<T>) -> Result<Transfer<T>> {
        self.check_count(values.len())?;
        self.transfer(|| self.device().0.queue.start_write(self.block.memory(), self.offset_bytes, values))
    }

    /// Queues a download of this dense, row-major tensor, and returns at once. Later work does not affect it.
    pub fn start_read<T: Element + Pod>(&self) -> Result<Transfer<T>> {
        let values = zeroed(self.spec.len())?;
        self.transfer(|| self.device().0.queue.start_read(self.block.memory(), self.offset_bytes, values))
    }

    fn transfer<T: Element>(&self, enqueue: impl FnOnce() -> Result<InFlight<T>>) -> Result<Transfer<T>> {
        self.check_plain::<T>()?;
        let guard = self.device().lock_queue([&self.block])?;
        let values = enqueue()?;
        drop(guard);
        self.device().flush()?;
        Ok(Transfer { values, device: self.device().clone() })
    }

    /// Waits for queued work, then lets `visit` read and write this dense, row-major tensor in place.
    ///
    /// Until it returns, any other use of the tensor's buffer is an error. See [`Tensor::mappable`].
    pub fn map<T: Element + Pod, R>(&self, visit: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        self.map_for(Access::ReadAndWrite, visit)
    }

    /// As [`Tensor::map`], only to read. A discrete card then copies nothing back.
    pub fn map_read<T: Element + Pod, R>(&self, visit: impl FnOnce(&[T]) -> R) -> Result<R> {
        self.map_for(Access::Read, |values| visit(values))
    }

    /// As [`Tensor::map`], to overwrite every element. A discrete card then copies nothing to the host, so the elements
    /// hold rubbish until `visit` writes them.
    pub fn map_write<T: Element + Pod, R>(&self, visit: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        self.map_for(Access::Overwrite, visit)
    }

    fn map_for<T: Element + Pod, R>(&self, access: Access, visit: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        self.check_plain::<T>()?;
        let (device, memory) = (self.device(), self.block.memory());
        device.lock_queue([&self.block])?.stream.mapped.push(memory.root);
        let _visit = Visit(self);
        device.0.queue.map(memory, self.offset_bytes..self.offset_bytes + self.spec.span_bytes(), access, |bytes| {
            device.take_fault()?;
            let values = if bytes.is_empty() { Ok(&mut [][..]) } else { bytemuck::try_cast_slice_mut(bytes) };
            values.map(visit).map_err(|_| invalid!("the driver mapped {self:?} to a misaligned address"))
        })?
    }

    fn check_plain<T: Element>(&self) -> Result<()> {
        ensure!(self.spec.is_dense(Layout::ChannelsFirst), "the tensor must be dense and row-major, not {}", self.spec);
        self.check_dtype::<T>()
    }
}
