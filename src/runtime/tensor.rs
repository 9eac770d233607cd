//! Tensors: cheap handles to device memory.

use std::sync::Arc;

use super::Device;
use super::pool::{Block, Lifetime};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::shape::{ALIGNMENT_BYTES, TensorSpec};

/// A view of device memory with a dtype, a shape and strides. Clones are cheap, and share the memory.
#[derive(Clone)]
pub struct Tensor {
    pub(super) block: Arc<Block>,
    device: Device,
    pub(super) spec: TensorSpec,
    pub(super) offset_bytes: usize,
}

impl Tensor {
    /// A tensor whose values are unspecified until something writes them. Its memory comes from the device's pool.
    pub fn empty(device: &Device, spec: &TensorSpec) -> Result<Self> {
        Self::in_block(device, device.allocate(spec.span_bytes(), Lifetime::Pooled)?, spec, 0)
    }

    /// As [`Tensor::empty`], in memory that [`Tensor::map`] reaches without a copy if the device shares the host's.
    ///
    /// On other devices it is pinned host memory, which kernels may read more slowly.
    pub fn mappable(device: &Device, spec: &TensorSpec) -> Result<Self> {
        Self::in_block(device, device.allocate(spec.span_bytes(), Lifetime::Mappable)?, spec, 0)
    }

    pub(super) fn in_block(device: &Device, block: Arc<Block>, spec: &TensorSpec, offset_bytes: usize) -> Result<Self> {
        let (end, bytes) = (offset_bytes.saturating_add(spec.span_bytes()), block.bytes);
        ensure!(end <= bytes, "{spec} at byte {offset_bytes} does not fit a buffer of {bytes} bytes");
        let address = block.memory().host_address + offset_bytes;
        let size = spec.dtype.size();
        ensure!(
            offset_bytes.is_multiple_of(size) && address.is_multiple_of(size),
            "{} cannot start at byte {offset_bytes} of this buffer: that is not a multiple of {size} in memory",
            spec.dtype
        );
        let spec = TensorSpec { aligned: address.is_multiple_of(ALIGNMENT_BYTES), ..spec.clone() };
        Ok(Self { block, device: device.clone(), spec, offset_bytes })
    }

    /// The same memory seen as `spec`, starting `offset_bytes` past this tensor's first element.
    pub(crate) fn reinterpret(&self, spec: &TensorSpec, offset_bytes: usize) -> Result<Self> {
        Self::in_block(&self.device, self.block.clone(), spec, self.offset_bytes.saturating_add(offset_bytes))
    }

    /// The device that holds the memory.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// What a plan needs to know about this tensor.
    pub fn spec(&self) -> &TensorSpec {
        &self.spec
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.spec.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.spec.shape
    }

    /// Where the first element lies in the buffer.
    pub fn offset_bytes(&self) -> usize {
        self.offset_bytes
    }

    /// Where the first element lies among all the buffers that may share its bytes.
    fn start(&self) -> usize {
        self.block.memory().origin + self.offset_bytes
    }

    /// Whether the two may share a byte. Interleaved slices of one tensor, such as two ranges of its channels, do not.
    pub(crate) fn may_overlap(&self, other: &Tensor) -> bool {
        if self.block.memory().root != other.block.memory().root || self.spec.is_empty() || other.spec.is_empty() {
            return false;
        }
        let (first, second) = if self.start() <= other.start() { (self, other) } else { (other, self) };
        let distance = second.start() - first.start();
        let apart_in_each = |period: usize| {
            distance % period >= first.reach_within(period) && distance % period + second.reach_within(period) <= period
        };
        let mut periods = first.spec.strides.iter().map(|stride| stride.saturating_mul(first.dtype().size()));
        distance < first.spec.span_bytes() && !periods.any(|period| period > 0 && apart_in_each(period))
    }

    /// The bytes spanned by the axes whose steps are not whole multiples of `period` bytes.
    fn reach_within(&self, period: usize) -> usize {
        let size = self.dtype().size();
        let axes = self.shape().iter().zip(&self.spec.strides).filter(|&(&count, _)| count > 1);
        let inner = axes.filter(|&(_, stride)| !(stride * size).is_multiple_of(period));
        size + inner.map(|(count, stride)| (count - 1) * stride * size).sum::<usize>()
    }

    /// For tensors of one buffer: whether every index names the same element in both.
    pub(super) fn coincides_with(&self, other: &Tensor) -> bool {
        self.start() == other.start()
            && self.dtype().size() == other.dtype().size()
            && self.shape() == other.shape()
            && self.spec.has_strides(&other.spec.strides)
    }
}

impl std::fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Tensor({} on {})", self.spec, self.device().info().name)
    }
}
