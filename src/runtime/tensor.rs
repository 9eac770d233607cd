//! Tensors: cheap handles to device memory.

use std::sync::Arc;

use super::Device;
use crate::cl::Memory;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::shape::{ALIGNMENT_BYTES, TensorSpec};

/// A view of device memory with a dtype, a shape and strides. Clones are cheap, and share the memory.
#[derive(Clone)]
pub struct Tensor {
    pub(super) storage: Arc<Storage>,
    pub(super) spec: TensorSpec,
    pub(super) offset_bytes: usize,
}

pub(super) struct Storage {
    pub memory: Memory,
    /// What tensors may reach; the buffer itself can be larger.
    pub bytes: usize,
    pub device: Device,
}

impl Tensor {
    /// A tensor whose values are unspecified until something writes them.
    pub fn empty(device: &Device, spec: &TensorSpec) -> Result<Self> {
        let bytes = spec.span_bytes();
        let storage = Storage { memory: device.allocate(bytes)?, bytes, device: device.clone() };
        Ok(Self { storage: Arc::new(storage), spec: TensorSpec { aligned: true, ..spec.clone() }, offset_bytes: 0 })
    }

    /// The same memory seen as `spec`, starting `offset_bytes` past this tensor's first element.
    pub(crate) fn reinterpret(&self, spec: &TensorSpec, offset_bytes: usize) -> Result<Self> {
        let offset_bytes = self.offset_bytes.saturating_add(offset_bytes);
        let (end, bytes) = (offset_bytes.saturating_add(spec.span_bytes()), self.storage.bytes);
        ensure!(
            spec.is_empty() || end <= bytes,
            "{spec} at byte {offset_bytes} does not fit a buffer of {bytes} bytes"
        );
        ensure!(offset_bytes % spec.dtype.size() == 0, "{} cannot start at byte {offset_bytes}", spec.dtype);
        let spec = TensorSpec { aligned: offset_bytes % ALIGNMENT_BYTES == 0, ..spec.clone() };
        Ok(Self { storage: self.storage.clone(), spec, offset_bytes })
    }

    /// The device that holds the memory.
    pub fn device(&self) -> &Device {
        &self.storage.device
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

    /// Whether the stretches of memory from the first to the last element of each meet.
    pub(crate) fn may_overlap(&self, other: &Tensor) -> bool {
        let starts_before_end = |a: &Tensor, b: &Tensor| a.offset_bytes < b.offset_bytes + b.spec.span_bytes();
        Arc::ptr_eq(&self.storage, &other.storage)
            && !self.spec.is_empty()
            && !other.spec.is_empty()
            && starts_before_end(self, other)
            && starts_before_end(other, self)
    }

    /// For tensors of one buffer: whether every index names the same element in both.
    pub(super) fn coincides_with(&self, other: &Tensor) -> bool {
        self.offset_bytes == other.offset_bytes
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
