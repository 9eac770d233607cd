//! Tensors with signed strides, so that a filter can be read backwards.

use crate::dtype::DType;
use crate::plan::{Buffer, View};
use crate::shape::ALIGNMENT_BYTES;

#[derive(Clone, Debug)]
pub struct Strided {
    pub buffer: Buffer,
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    /// The first element's offset from `buffer`.
    pub origin: isize,
    /// The elements from `buffer` on that may be read.
    pub span: usize,
    /// Whether `buffer` is aligned.
    aligned: bool,
}

impl From<View> for Strided {
    fn from(View { buffer, spec }: View) -> Self {
        let strides =
            spec.shape().iter().zip(spec.strides()).map(|(&size, &stride)| if size > 1 { stride as isize } else { 0 });
        Self {
            buffer,
            dtype: spec.dtype(),
            shape: spec.shape().into(),
            strides: strides.collect(),
            origin: 0,
            span: spec.span(),
            aligned: spec.is_aligned(),
        }
    }
}

impl Strided {
    /// Keeps `count` places along `axis`, from `start` on and `step` apart.
    pub fn sliced(mut self, axis: usize, start: usize, count: usize, step: isize) -> Self {
        self.origin += start as isize * self.strides[axis];
        self.strides[axis] = if count > 1 { self.strides[axis] * step } else { 0 };
        self.shape[axis] = count;
        self
    }

    /// Keeps one place along `axis`, and drops the axis.
    pub fn at(mut self, axis: usize, place: usize) -> Self {
        self.shape.remove(axis);
        self.origin += place as isize * self.strides.remove(axis);
        self
    }

    /// Keeps the first place along every axis after the first `rank`.
    pub fn truncated(mut self, rank: usize) -> Self {
        self.shape.truncate(rank);
        self.strides.truncate(rank);
        self
    }

    pub fn reversed(self, axis: usize) -> Self {
        let count = self.shape[axis];
        self.sliced(axis, count.saturating_sub(1), count, -1)
    }

    pub fn swapped(mut self, a: usize, b: usize) -> Self {
        self.shape.swap(a, b);
        self.strides.swap(a, b);
        self
    }

    /// Makes `axis` two: `outer` places, and then the places within each.
    pub fn split(self, axis: usize, outer: usize) -> Self {
        let inner = self.shape[axis] / outer;
        let stride = self.strides[axis] * inner as isize;
        self.sliced(axis, 0, inner, 1).with_axis(axis, outer, stride)
    }

    pub fn with_axis(mut self, axis: usize, size: usize, stride: isize) -> Self {
        self.shape.insert(axis, size);
        self.strides.insert(axis, stride);
        self
    }

    pub fn span_bytes(&self) -> usize {
        self.span.saturating_mul(self.dtype.size())
    }

    /// The place of the first element.
    pub fn start(&self) -> Buffer {
        self.buffer.advanced(self.origin as usize * self.dtype.size())
    }

    /// Whether vectors of `lanes` are aligned when they start at any sum of multiples of `offsets`.
    pub fn aligns(&self, lanes: usize, offsets: impl IntoIterator<Item = isize>) -> bool {
        let mut offsets = offsets.into_iter().chain([self.origin]);
        self.aligned
            && lanes * self.dtype.size() <= ALIGNMENT_BYTES
            && offsets.all(|offset| offset % lanes as isize == 0)
    }
}
