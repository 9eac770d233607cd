//! Moves tensors between the host and the device. Host data is always in row-major order.

use ndarray::{Array, ArrayBase, Data, Dimension, IxDyn};

use super::{Device, Tensor};
use crate::dtype::Element;
use crate::error::{Result, ensure, invalid};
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
        if spec.is_dense(Layout::ChannelsFirst) {
            tensor.write_span(bytes)?;
        } else {
            let mut span = vec![0; spec.span_bytes()];
            scatter(spec, bytes, &mut span);
            tensor.write_span(&span)?;
        }
        Ok(tensor)
    }

    /// Uploads any ndarray array or view, contiguous or not. The tensor is dense and row-major.
    pub fn from_array<T: Element, S: Data<Elem = T>, D: Dimension>(
        device: &Device,
        array: &ArrayBase<S, D>,
    ) -> Result<Self> {
        match array.as_slice() {
            Some(values) => Self::from_slice(device, array.shape(), values),
            None => Self::from_slice(device, array.shape(), &array.iter().copied().collect::<Vec<_>>()),
        }
    }

    /// Waits for queued work, then downloads the elements' bytes in row-major order.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.spec.len() * self.dtype().size()];
        self.read_into(&mut bytes)?;
        Ok(bytes)
    }

    /// Waits for queued work, then downloads the elements in row-major order. `T` must be the tensor's dtype.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        ensure!(T::DTYPE == self.dtype(), "the tensor holds {}, not {}", self.dtype(), T::DTYPE);
        let mut raw: Vec<T::Raw> = bytemuck::zeroed_vec(self.spec.len());
        self.read_into(bytemuck::cast_slice_mut(&mut raw))?;
        Ok(T::from_raw(raw))
    }

    /// Waits for queued work, then downloads into an ndarray array of the same dtype and rank.
    pub fn to_array<T: Element, D: Dimension>(&self) -> Result<Array<T, D>> {
        let array = Array::from_shape_vec(IxDyn(self.shape()), self.to_vec()?).and_then(Array::into_dimensionality);
        array.map_err(|_| invalid!("shape {:?} does not fit an array of rank {}", self.shape(), D::NDIM.unwrap_or(0)))
    }

    /// Overwrites the memory from the first element on, gaps included.
    pub(crate) fn write_span(&self, span: &[u8]) -> Result<()> {
        self.device().0.queue.write(&self.storage.memory, self.offset_bytes, span)
    }

    fn read_into(&self, bytes: &mut [u8]) -> Result<()> {
        let queue = &self.device().0.queue;
        if self.spec.is_dense(Layout::ChannelsFirst) {
            queue.read(&self.storage.memory, self.offset_bytes, bytes)?;
        } else {
            let mut span = vec![0; self.spec.span_bytes()];
            queue.read(&self.storage.memory, self.offset_bytes, &mut span)?;
            let size = self.dtype().size();
            for (index, element) in bytes.chunks_exact_mut(size).enumerate() {
                element.copy_from_slice(&span[self.spec.offset_of(index) * size..][..size]);
            }
        }
        self.device().take_fault()
    }
}

/// Puts row-major `elements` where `spec` has them in `span`.
pub(crate) fn scatter(spec: &TensorSpec, elements: &[u8], span: &mut [u8]) {
    if spec.is_dense(Layout::ChannelsFirst) {
        return span[..elements.len()].copy_from_slice(elements);
    }
    let size = spec.dtype.size();
    for (index, element) in elements.chunks_exact(size).enumerate() {
        span[spec.offset_of(index) * size..][..size].copy_from_slice(element);
    }
}
