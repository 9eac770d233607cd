//! Shapes, strides and layouts.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::dtype::DType;
use crate::error::{Result, ensure, invalid};

/// Sizes or strides, kept off the heap up to rank 6.
pub type Dims = SmallVec<[usize; 6]>;

/// An aligned tensor starts at a multiple of this many bytes, which allows 128-bit loads.
pub const ALIGNMENT_BYTES: usize = 16;

/// Leaves room to multiply by an element's size and add offsets without overflow.
const MAX_ELEMENTS: usize = 1 << (usize::BITS - 8);

/// How a `[batch, channels, spatial...]` tensor lies in memory. Its shape is always given in that order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Layout {
    /// NCHW: the last spatial axis is contiguous.
    #[default]
    ChannelsFirst,
    /// NHWC: the channels are contiguous.
    ChannelsLast,
}

impl Layout {
    /// The strides of a dense tensor. Below rank 3 the layouts are the same.
    pub(crate) fn strides(self, shape: &[usize]) -> Dims {
        let mut order: Dims = (0..shape.len()).collect();
        if self == Layout::ChannelsLast && shape.len() > 2 {
            order[1..].rotate_left(1);
        }
        let mut strides = Dims::from_elem(0, shape.len());
        let mut step = 1usize;
        for &axis in order.iter().rev() {
            strides[axis] = step;
            step = step.saturating_mul(shape[axis].max(1));
        }
        strides
    }
}

/// All that a plan needs to know about a tensor: dtype, shape, strides and alignment, but not its place in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorSpec {
    pub(crate) dtype: DType,
    pub(crate) shape: Dims,
    pub(crate) strides: Dims,
    pub(crate) aligned: bool,
}

impl TensorSpec {
    /// A dense, row-major, aligned tensor.
    pub fn new(dtype: DType, shape: &[usize]) -> Result<Self> {
        element_count(shape)?;
        Ok(Self { dtype, shape: shape.into(), strides: Layout::ChannelsFirst.strides(shape), aligned: true })
    }

    /// The same shape, dense in `layout`.
    pub fn with_layout(mut self, layout: Layout) -> Self {
        self.strides = layout.strides(&self.shape);
        self
    }

    /// The same shape with these strides, in elements. A stride of 0 broadcasts.
    pub fn with_strides(mut self, strides: &[usize]) -> Result<Self> {
        let shape = &self.shape;
        ensure!(strides.len() == shape.len(), "strides {strides:?} do not have the rank of shape {shape:?}");
        let reach = shape.iter().zip(strides).try_fold(0usize, |sum, (&size, &stride)| {
            sum.checked_add(size.max(1).checked_mul(stride)?).filter(|&sum| sum <= 8 * MAX_ELEMENTS)
        });
        ensure!(reach.is_some(), "too large: shape {shape:?} with strides {strides:?}");
        self.strides = strides.into();
        Ok(self)
    }

    /// The same, for a tensor that may start anywhere. Plans for it accept any offset, and may be slower.
    pub fn unaligned(mut self) -> Self {
        self.aligned = false;
        self
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The distance between neighbours along each axis, in elements.
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    /// Whether the first element lies on a 16-byte boundary.
    pub fn is_aligned(&self) -> bool {
        self.aligned
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Whether the elements lie without gaps in `layout`.
    pub fn is_dense(&self, layout: Layout) -> bool {
        self.has_strides(&layout.strides(&self.shape))
    }

    /// Whether `strides` reach the same elements. The stride of an axis of size 1 never matters.
    pub(crate) fn has_strides(&self, strides: &[usize]) -> bool {
        let same = |((&size, ours), theirs)| size == 1 || ours == theirs;
        self.shape.iter().zip(&self.strides).zip(strides).all(same) || self.is_empty()
    }

    /// The elements from the first to the last, gaps included.
    pub(crate) fn span(&self) -> usize {
        if self.is_empty() {
            return 0;
        }
        1 + self.shape.iter().zip(&self.strides).map(|(size, stride)| (size - 1) * stride).sum::<usize>()
    }

    pub(crate) fn span_bytes(&self) -> usize {
        self.span().saturating_mul(self.dtype.size())
    }

    /// Whether two indices may name one element, which rules a tensor out as an output.
    pub(crate) fn may_overlap_itself(&self) -> bool {
        let mut axes: SmallVec<[(usize, usize); 6]> =
            self.strides.iter().copied().zip(self.shape.iter().copied()).filter(|&(_, size)| size > 1).collect();
        axes.sort_unstable();
        let mut reach = 0;
        let overlaps = axes.iter().any(|&(stride, size)| {
            let inside = stride <= reach;
            reach += (size - 1) * stride;
            inside
        });
        overlaps && !self.is_empty()
    }

    /// The offset of the element that is `index`th in row-major order.
    pub(crate) fn offset_of(&self, mut index: usize) -> usize {
        let mut offset = 0;
        for (size, stride) in self.shape.iter().zip(&self.strides).rev() {
            offset += index % size * stride;
            index /= size;
        }
        offset
    }

    /// This tensor seen with `shape`, by NumPy's broadcasting rule.
    pub(crate) fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        element_count(shape)?;
        let refusal = || invalid!("shape {:?} does not broadcast to {shape:?}", self.shape);
        let added = shape.len().checked_sub(self.shape.len()).ok_or_else(refusal)?;
        let mut strides = Dims::from_elem(0, shape.len());
        for (axis, &size) in self.shape.iter().enumerate() {
            if size == shape[added + axis] {
                strides[added + axis] = self.strides[axis];
            } else if size != 1 {
                return Err(refusal());
            }
        }
        Ok(Self { shape: shape.into(), strides, ..*self })
    }
}

impl std::fmt::Display for TensorSpec {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {:?}", self.dtype, self.shape)?;
        if !self.is_dense(Layout::ChannelsFirst) {
            write!(formatter, " with strides {:?}", self.strides)?;
        }
        Ok(())
    }
}

/// The number of elements of `shape`. Once this succeeds, no product of its sizes can overflow.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    let bound = shape.iter().try_fold(1usize, |product, &size| product.checked_mul(size.max(1)));
    ensure!(bound.is_some_and(|bound| bound <= MAX_ELEMENTS), "too large: shape {shape:?}");
    Ok(shape.iter().product())
}

/// The shape to which both `a` and `b` broadcast.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Dims> {
    let rank = a.len().max(b.len());
    let size = |shape: &[usize], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(1, |axis| shape[axis]);
    (0..rank)
        .map(|axis| match (size(a, axis), size(b, axis)) {
            (1, size) | (size, 1) => Ok(size),
            (left, right) if left == right => Ok(left),
            _ => Err(invalid!("shapes {a:?} and {b:?} do not broadcast together")),
        })
        .collect()
}

/// Resolves an axis that may count from the end; `field` names it in the error.
pub fn resolve_axis(field: &str, axis: i64, rank: usize) -> Result<usize> {
    let resolved = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!((0..rank as i64).contains(&resolved), "{field}: {axis} is out of range for rank {rank}");
    Ok(resolved as usize)
}

/// The position along each axis of the element that is `index`th in row-major order.
pub fn unravel(mut index: usize, shape: &[usize]) -> Dims {
    let mut position = Dims::from_elem(0, shape.len());
    for (place, size) in position.iter_mut().zip(shape).rev() {
        *place = index % size;
        index /= size;
    }
    position
}

/// The inverse of [`unravel`].
pub fn ravel(position: &[usize], shape: &[usize]) -> usize {
    position.iter().zip(shape).fold(0, |index, (place, size)| index * size + place)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(shape: &[usize]) -> TensorSpec {
        TensorSpec::new(DType::F32, shape).unwrap()
    }

    #[test]
    fn channels_last_makes_the_second_axis_contiguous() {
        assert_eq!(spec(&[2, 3, 4, 5]).with_layout(Layout::ChannelsLast).strides(), [60, 1, 15, 3]);
    }

    #[test]
    fn an_empty_axis_does_not_hide_an_overflow() {
        assert!(element_count(&[0, 1 << 40, 1 << 40]).unwrap_err().to_string().contains("too large"));
    }

    #[test]
    fn broadcast_and_interleaved_views_overlap_themselves() {
        assert!(spec(&[3]).broadcast_to(&[2, 3]).unwrap().may_overlap_itself());
        assert!(spec(&[2, 3]).with_strides(&[2, 1]).unwrap().may_overlap_itself());
        assert!(!spec(&[2, 3]).with_strides(&[1, 2]).unwrap().may_overlap_itself());
    }
}
