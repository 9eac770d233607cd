//! Other ways to see a tensor's memory. None copies anything or touches the device.

use std::ops::{Bound, RangeBounds};

use super::Tensor;
use crate::error::{Result, ensure, invalid};
use crate::shape::{Dims, TensorSpec};

impl Tensor {
    /// The elements whose index along `axis` is in `range`, sharing this tensor's memory.
    ///
    /// ```
    /// # use clprim::{Device, Tensor};
    /// let x = Tensor::from_slice(&Device::best()?, &[2, 3], &[1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(x.slice(1, 1..)?.permute(&[1, 0])?.to_vec::<i32>()?, [2, 5, 3, 6]);
    /// # Ok::<(), clprim::Error>(())
    /// ```
    pub fn slice(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<Tensor> {
        let size = self.size_of_axis(axis)?;
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => size,
        };
        ensure!(start <= end && end <= size, "slice {start}..{end} is out of range for axis {axis} of size {size}");
        let mut spec = self.spec.clone();
        spec.shape[axis] = end - start;
        let skipped = if spec.is_empty() { 0 } else { start * spec.strides[axis] };
        self.reinterpret(&spec, skipped * spec.dtype.size())
    }

    /// Every `step`th element along `axis`, from the first, sharing this tensor's memory.
    pub fn step_by(&self, axis: usize, step: usize) -> Result<Tensor> {
        let size = self.size_of_axis(axis)?;
        ensure!(step > 0, "step must be at least 1");
        let mut spec = self.spec.clone();
        spec.shape[axis] = size.div_ceil(step);
        if step < size {
            spec.strides[axis] *= step;
        }
        self.reinterpret(&spec, 0)
    }

    /// The view whose axis `i` is this tensor's axis `axes[i]`.
    pub fn permute(&self, axes: &[usize]) -> Result<Tensor> {
        let rank = self.shape().len();
        let each_once = axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis));
        ensure!(each_once, "axes {axes:?} are not a permutation of the {rank} axes of shape {:?}", self.shape());
        let pick = |values: &[usize]| axes.iter().map(|&axis| values[axis]).collect();
        self.reinterpret(&TensorSpec { shape: pick(self.shape()), strides: pick(&self.spec.strides), ..self.spec }, 0)
    }

    /// The same elements, in row-major order, with another shape.
    ///
    /// It never copies, so it is an error to join axes that are not evenly spaced in memory.
    pub fn reshape(&self, shape: &[usize]) -> Result<Tensor> {
        let (old, mut new) = (&self.spec, TensorSpec::new(self.dtype(), shape)?);
        ensure!(new.len() == old.len(), "cannot reshape {:?} to {shape:?}: the element counts differ", old.shape);
        if !new.is_empty() {
            new.strides = strides_for(old, shape).ok_or_else(|| {
                invalid!("cannot reshape {old} to {shape:?} without a copy; make it contiguous first")
            })?;
        }
        self.reinterpret(&new, 0)
    }

    /// This tensor repeated to fill `shape`, by NumPy's rule. The view can be read, but not written.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Tensor> {
        self.reinterpret(&self.spec.broadcast_to(shape)?, 0)
    }

    /// Any view of this tensor's memory: `spec`, starting `offset_bytes` past this tensor's first element.
    ///
    /// The dtype may differ, and bits are then read as they lie. A view that leaves the allocation is an error.
    ///
    /// ```
    /// # use clprim::{DType, Device, Tensor, TensorSpec};
    /// let x = Tensor::from_slice(&Device::best()?, &[5], &[1, 2, 3, 4, 5])?;
    /// let windows = TensorSpec::new(DType::I32, &[3, 2])?.with_strides(&[1, 1])?;
    /// assert_eq!(x.as_strided(&windows, 4)?.to_vec::<i32>()?, [2, 3, 3, 4, 4, 5]);
    /// # Ok::<(), clprim::Error>(())
    /// ```
    pub fn as_strided(&self, spec: &TensorSpec, offset_bytes: usize) -> Result<Tensor> {
        self.reinterpret(spec, offset_bytes)
    }

    fn size_of_axis(&self, axis: usize) -> Result<usize> {
        self.shape().get(axis).copied().ok_or_else(|| invalid!("axis {axis} is out of range for {}", self.spec))
    }
}

/// Cuts each of the new axes, innermost first, out of an evenly spaced run of the old ones.
fn strides_for(old: &TensorSpec, shape: &[usize]) -> Option<Dims> {
    let mut axes = old.shape.iter().zip(&old.strides).rev().filter(|&(&size, _)| size > 1);
    let mut strides = Dims::from_elem(0, shape.len());
    let (mut run_length, mut run_stride) = (1, 1);
    for (stride, &size) in strides.iter_mut().zip(shape).rev() {
        while run_length % size != 0 {
            let (&next_size, &next_stride) = axes.next()?;
            if run_length == 1 {
                run_stride = next_stride;
            } else if next_stride != run_length * run_stride {
                return None;
            }
            run_length *= next_size;
        }
        *stride = run_stride;
        (run_length, run_stride) = (run_length / size, run_stride * size);
    }
    Some(strides)
}
