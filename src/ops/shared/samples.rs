//! Shapes on which the checker and the tuner try the layers, and indexing for their references.

use std::ops::RangeInclusive;

use crate::plan::Random;
use crate::shape::{ravel, unravel};

/// A small shape with awkward sizes. Now and then one axis is long enough to be cut into pieces and split.
pub fn shape(random: &mut Random, ranks: RangeInclusive<usize>) -> Vec<usize> {
    let mut shape: Vec<_> = (0..random.usize(ranks)).map(|_| [1, 2, 3, 4, 5, 8, 9, 12][random.usize(..8)]).collect();
    if !shape.is_empty() {
        let axis = random.usize(..shape.len());
        shape[axis] = 1;
        let room = 100_000 / shape.iter().product::<usize>();
        shape[axis] = [7, 16, 37, 64, 203, 1000, 4100, 33_003][random.usize(..8)].min(room);
    }
    shape
}

/// Such a shape and one of its axes, which is most often the longest.
pub fn shape_and_axis(random: &mut Random) -> (Vec<usize>, usize) {
    let shape = shape(random, 1..=3);
    let longest = (0..shape.len()).max_by_key(|&axis| shape[axis]).filter(|_| random.u8(..4) > 0);
    let axis = longest.unwrap_or_else(|| random.usize(..shape.len()));
    (shape, axis)
}

/// `shape` with some axes made 1, and perhaps its leading axes dropped.
pub fn broadcast_from(random: &mut Random, shape: &[usize]) -> Vec<usize> {
    let dropped = if random.u8(..4) == 0 { random.usize(..=shape.len()) } else { 0 };
    shape[dropped..].iter().map(|&size| if random.u8(..4) == 0 { 1 } else { size }).collect()
}

/// A small shape that broadcasts as `shape` does. Sizes keep their remainder by 8, and so their vectors' width.
pub fn ragged(shape: &[usize]) -> Vec<usize> {
    let shrink = |(axis, &size): (usize, &usize)| size.min(size % 8 + if axis + 1 == shape.len() { 136 } else { 8 });
    shape.iter().enumerate().map(shrink).collect()
}

/// The row-major index in `part` of element `index` of `whole`, to which `part` broadcasts.
pub fn broadcast_index(index: usize, whole: &[usize], part: &[usize]) -> usize {
    let position = unravel(index, whole);
    let position = position[whole.len() - part.len()..].iter().zip(part).map(|(place, size)| place % size);
    ravel(&position.collect::<crate::shape::Dims>(), part)
}

/// For each element of `part`, the row-major indices in `whole` that it is broadcast to.
pub fn members(whole: &[usize], part: &[usize]) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); part.iter().product()];
    for index in 0..whole.iter().product() {
        members[broadcast_index(index, whole, part)].push(index);
    }
    members
}

/// Sums `term` of each index of `whole` into the shape `part`.
pub fn sum_to(whole: &[usize], part: &[usize], term: impl Fn(usize) -> f64) -> Vec<f64> {
    members(whole, part).iter().map(|indices| indices.iter().map(|&index| term(index)).sum()).collect()
}
