//! Moves tensors between the host and the device. Host data is always in row-major order.

use std::ops::Range;

use ndarray::{Array, ArrayBase, Data, Dimension, IxDyn};

use super::{Device, Tensor};
use crate::dtype::Element;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::shape::{Layout, TensorSpec};

impl Tensor {
    /// Uploads `values`, which fill `shape` in row-major order.
    pub fn from_slice<T: Element>(device: &Device, shape: &[usize], values: &[T]) -> Result<Self> {
        let spec = TensorSpec::new(T::DTYPE, shape)?;
        ensure!(values.len() == spec.len(), "shape {shape:?} needs {} values, not {}", spec.len(), values.len());
        Self::from_bytes(device, &spec, bytemuck::cast_slice(values))
    }

    /// Uploads elements given in row-major order, laying them out on the device as `spec` says.
    pub fn from_bytes(device: &Device, spec: &TensorSpec, bytes: &[u8]) -> Result<Self> {
        let needed = spec.len() * spec.dtype.size();
        ensure!(bytes.len() == needed, "{spec} needs {needed} bytes, not {}", bytes.len());
        let tensor = Self::empty(device, spec)?;
        tensor.write_elements(bytes).map(|()| tensor)
    }

    /// Uploads any ndarray array or view, contiguous or not. The tensor is dense and row-major.
    pub fn from_array<T: Element, S: Data<Elem = T>, D: Dimension>(
        device: &Device,
        array: &ArrayBase<S, D>,
    ) -> Result<Self> {
        if let Some(values) = array.as_slice() {
            return Self::from_slice(device, array.shape(), values);
        }
        // The device goes first: it refuses a huge broadcast view before the host has tried to spell it out.
        let tensor = Self::empty(device, &TensorSpec::new(T::DTYPE, array.shape())?)?;
        let mut bytes = zeroed(tensor.spec.span_bytes())?;
        for (place, value) in bytes.chunks_exact_mut(size_of::<T>()).zip(array) {
            place.copy_from_slice(bytemuck::bytes_of(value));
        }
        tensor.write_span(&bytes).map(|()| tensor)
    }

    /// Overwrites the elements with `values`, given in row-major order, and waits.
    ///
    /// The tensor may have its axes in any order, but no gaps or repeats.
    pub fn write<T: Element>(&self, values: &[T]) -> Result<()> {
        self.check_dtype::<T>()?;
        self.check_count(values.len())?;
        let solid = self.spec.span() == self.spec.len() && !self.spec.may_overlap_itself();
        ensure!(solid, "{} has gaps or repeats; upload a dense tensor and copy it into this view", self.spec);
        self.write_elements(bytemuck::cast_slice(values))
    }

    /// A copy on `device`, made through the host, so it waits. It is dense, and channels-last if this tensor is.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        if self.spec.is_dense(Layout::ChannelsLast) {
            let copy = Self::empty(device, &self.spec)?;
            let mut span = zeroed(self.spec.span_bytes())?;
            self.read_span(&mut span)?;
            return copy.write_span(&span).map(|()| copy);
        }
        Self::from_bytes(device, &TensorSpec::new(self.dtype(), self.shape())?, &self.to_bytes()?)
    }

    /// Waits for queued work, then downloads the elements' bytes in row-major order.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = zeroed(self.spec.len() * self.dtype().size())?;
        self.read_elements(&mut bytes)?;
        Ok(bytes)
    }

    /// Waits for queued work, then downloads the elements in row-major order. `T` must be the tensor's dtype.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.check_dtype::<T>()?;
        let mut raw: Vec<T::Raw> = zeroed(self.spec.len())?;
        self.read_elements(bytemuck::cast_slice_mut(&mut raw))?;
        Ok(T::from_raw(raw))
    }

    /// Waits for queued work, then downloads into an ndarray array of the same dtype and rank.
    pub fn to_array<T: Element, D: Dimension>(&self) -> Result<Array<T, D>> {
        let array = Array::from_shape_vec(IxDyn(self.shape()), self.to_vec()?).and_then(Array::into_dimensionality);
        array.map_err(|_| invalid!("shape {:?} does not fit an array of rank {}", self.shape(), D::NDIM.unwrap_or(0)))
    }

    pub(super) fn check_dtype<T: Element>(&self) -> Result<()> {
        ensure!(T::DTYPE == self.dtype(), "the tensor holds {}, not {}", self.dtype(), T::DTYPE);
        Ok(())
    }

    pub(super) fn check_count(&self, count: usize) -> Result<()> {
        ensure!(count == self.spec.len(), "shape {:?} needs {} values, not {count}", self.shape(), self.spec.len());
        Ok(())
    }

    /// Overwrites the memory from the first element on, gaps included.
    pub(crate) fn write_span(&self, span: &[u8]) -> Result<()> {
        let (device, memory) = (self.device(), self.block.memory());
        let write = || device.0.queue.write(memory, self.offset_bytes, span, device.lock_queue([&self.block])?);
        device.0.pool.retrying(&device.0.queue, format_args!("an upload of {} bytes", span.len()), write)
    }

    fn read_span(&self, span: &mut [u8]) -> Result<()> {
        let device = self.device();
        device.0.queue.read(self.block.memory(), self.offset_bytes, span, device.lock_queue([&self.block])?)?;
        device.take_fault()
    }

    /// Zeroes any gaps.
    fn write_elements(&self, elements: &[u8]) -> Result<()> {
        if self.spec.is_dense(Layout::ChannelsFirst) {
            return self.write_span(elements);
        }
        let mut span = zeroed(self.spec.span_bytes())?;
        scatter(&self.spec, elements, &mut span);
        self.write_span(&span)
    }

    fn read_elements(&self, elements: &mut [u8]) -> Result<()> {
        if self.spec.is_dense(Layout::ChannelsFirst) {
            return self.read_span(elements);
        }
        let mut span = zeroed(self.spec.span_bytes())?;
        self.read_span(&mut span)?;
        for_each_stretch(&self.spec, |packed, placed| elements[packed].copy_from_slice(&span[placed]));
        Ok(())
    }
}

/// A broadcast view can be larger than any host, which must be an error and not an abort.
pub(super) fn zeroed<T: bytemuck::Zeroable>(count: usize) -> Result<Vec<T>> {
    let size = size_of::<T>();
    bytemuck::try_zeroed_vec(count).map_err(|()| unsupported!("too large: the host cannot hold {count} x {size} bytes"))
}

/// Puts row-major `elements` where `spec` has them in `span`.
pub(crate) fn scatter(spec: &TensorSpec, elements: &[u8], span: &mut [u8]) {
    if spec.is_dense(Layout::ChannelsFirst) {
        return span[..elements.len()].copy_from_slice(elements);
    }
    for_each_stretch(spec, |packed, placed| span[placed].copy_from_slice(&elements[packed]));
}

/// Gives the bytes of each unbroken stretch of elements: in row-major order, and as `spec` places them.
fn for_each_stretch(spec: &TensorSpec, mut visit: impl FnMut(Range<usize>, Range<usize>)) {
    let size = spec.dtype.size();
    let (row, stride) = spec.shape.last().zip(spec.strides.last()).map_or((1, 1), |(&row, &stride)| (row, stride));
    let (stretches, bytes) = if stride == 1 { (1, row * size) } else { (row, size) };
    for first in (0..spec.len()).step_by(row.max(1)) {
        let start = spec.offset_of(first);
        for index in 0..stretches {
            let (packed, placed) = ((first + index) * size, (start + index * stride) * size);
            visit(packed..packed + bytes, placed..placed + bytes);
        }
    }
}
