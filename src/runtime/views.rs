//! Other ways to see a tensor's memory. None copies anything or touches the device.

use std::ops::{Bound, RangeBounds};

use super::{Tensor, pairs};
use crate::dtype::DType;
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
    /// One whose elements may overlap can be read, but not written.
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

    /// Windows of `size` elements along `axis`, `step` apart. `axis` then counts the windows, and a new last axis runs
    /// along each. If they overlap, the view can be read, but not written.
    ///
    /// ```
    /// # use clprim::{Device, Tensor};
    /// let frames = Tensor::from_slice(&Device::best()?, &[6], &[1, 2, 3, 4, 5, 6])?.unfold(0, 3, 2)?;
    /// assert_eq!((frames.shape(), frames.to_vec::<i32>()?), (&[2, 3][..], vec![1, 2, 3, 3, 4, 5]));
    /// # Ok::<(), clprim::Error>(())
    /// ```
    pub fn unfold(&self, axis: usize, size: usize, step: usize) -> Result<Tensor> {
        let length = self.size_of_axis(axis)?;
        ensure!(step > 0, "step must be at least 1");
        ensure!(size <= length, "a window of {size} does not fit axis {axis} of size {length}");
        let (mut shape, mut strides) = (self.spec.shape.clone(), self.spec.strides.clone());
        shape.push(size);
        strides.push(strides[axis]);
        shape[axis] = (length - size) / step + 1;
        strides[axis] *= if shape[axis] > 1 { step } else { 1 };
        self.reinterpret(&TensorSpec::new(self.dtype(), &shape)?.with_strides(&strides)?, 0)
    }

    /// A complex tensor as reals, with a new last axis of size 2: real, imaginary.
    pub fn view_as_real(&self) -> Result<Tensor> {
        ensure!(self.dtype().is_complex(), "view_as_real takes a complex tensor, not {}", self.spec);
        self.reinterpret(&pairs(&self.spec), 0)
    }

    /// f32 or f64 pairs along the last axis as complex numbers. Each pair must lie as a complex number does: adjacent,
    /// and an even number of elements into the buffer.
    ///
    /// ```
    /// # use clprim::{Device, Tensor, num_complex::Complex32};
    /// let z = Tensor::from_slice(&Device::best()?, &[1, 2], &[3.0f32, 4.0])?.view_as_complex()?;
    /// assert_eq!(z.to_vec::<Complex32>()?, [Complex32::new(3.0, 4.0)]);
    /// assert_eq!(z.view_as_real()?.to_vec::<f32>()?, [3.0, 4.0]);
    /// # Ok::<(), clprim::Error>(())
    /// ```
    pub fn view_as_complex(&self) -> Result<Tensor> {
        let dtype = match (self.dtype(), self.shape().last()) {
            (DType::F32, Some(2)) => DType::ComplexF32,
            (DType::F64, Some(2)) => DType::ComplexF64,
            _ => return Err(invalid!("view_as_complex takes f32 or f64 with a last axis of 2, not {}", self.spec)),
        };
        self.view_dtype(dtype)?.reshape(&self.shape()[..self.shape().len() - 1])
    }

    /// The same bytes as elements of `dtype`. If their size differs, the last axis must be contiguous, and its length
    /// changes to suit.
    ///
    /// ```
    /// # use clprim::{DType, Device, Tensor};
    /// let bytes = Tensor::from_slice(&Device::best()?, &[1], &[-1i32])?.view_dtype(DType::U8)?;
    /// assert_eq!(bytes.to_vec::<u8>()?, [255; 4]);
    /// # Ok::<(), clprim::Error>(())
    /// ```
    pub fn view_dtype(&self, dtype: DType) -> Result<Tensor> {
        let (old, new, mut spec) = (self.dtype().size(), dtype.size(), self.spec.clone());
        if old == new {
            return self.reinterpret(&TensorSpec { dtype, ..spec }, 0);
        }
        let refusal = |why: &str| invalid!("cannot view {} as {dtype}: {why}", self.spec);
        let last = spec.shape.len().checked_sub(1).ok_or_else(|| refusal("it has no axis to resize"))?;
        let is_used = |axis: usize| self.shape()[axis] > 1 && !self.spec.is_empty();
        if is_used(last) && spec.strides[last] != 1 {
            return Err(refusal("its last axis is not contiguous"));
        }
        let is_whole = |count: usize| (count * old).is_multiple_of(new);
        if !is_whole(spec.shape[last]) || (0..last).any(|axis| is_used(axis) && !is_whole(spec.strides[axis])) {
            return Err(refusal(&format!("its rows, and the steps between them, must be multiples of {new} bytes")));
        }
        spec.strides.iter_mut().for_each(|stride| *stride = *stride * old / new);
        (spec.shape[last], spec.strides[last]) = (spec.shape[last] * old / new, 1);
        self.reinterpret(&TensorSpec::new(dtype, &spec.shape)?.with_strides(&spec.strides)?, 0)
    }

    /// The real (0) or imaginary (1) parts of a complex tensor.
    pub(crate) fn component(&self, half: usize) -> Result<Tensor> {
        let (dtype, strides) =
            (self.dtype().accumulator(), self.spec.strides.iter().map(|stride| 2 * stride).collect());
        let skipped = if self.spec.is_empty() { 0 } else { half * dtype.size() };
        self.reinterpret(&TensorSpec { dtype, strides, ..self.spec.clone() }, skipped)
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
