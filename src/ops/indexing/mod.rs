//! Operations that move elements about: concatenation, padding, interpolation and lookup by index.

mod concatenate;
mod gather;
mod interpolate;
mod lookup;
mod pad;
mod resample;
mod sorted_gradient;

pub use concatenate::{ConcatenateFields, input_name};
pub use gather::{EmbeddingFields, GatherFields};
pub use interpolate::{InterpolateFields, Interpolation};
pub use pad::{PadFields, PadMode};

use super::shared::Entry;
use crate::engines::map::{Split, floor_power_of_two};
use crate::plan::View;
use crate::shape::ALIGNMENT_BYTES;

pub const OPERATIONS: &[Entry] = &[
    Entry::of::<ConcatenateFields>(),
    Entry::of::<PadFields>(),
    Entry::of::<InterpolateFields>(),
    Entry::of::<GatherFields>(),
    Entry::of::<EmbeddingFields>(),
];

/// How work-items share a row of `length` elements.
struct RowSharing {
    width: usize,
    aligned: bool,
    team: usize,
}

impl RowSharing {
    /// `contiguous` holds the tensors if their rows can all be taken in vectors, and is empty if not.
    fn new(split: Split, length: usize, contiguous: &[&View]) -> Self {
        let widest = contiguous.iter().map(|view| view.spec.dtype().size()).max();
        let most = widest.map_or(1, |size| if split.is_tiled() { ALIGNMENT_BYTES / size } else { split.width });
        let width = floor_power_of_two(most.min(split.width)).min(1 << length.max(1).trailing_zeros());
        let stays_aligned = |view: &&View| {
            let mut axes = view.spec.shape().iter().zip(view.spec.strides());
            view.spec.is_aligned()
                && axes.all(|(&size, &stride)| size == 1 || stride == 1 && size == length || stride % width == 0)
        };
        let aligned = split.is_tiled() && width > 1 && contiguous.iter().all(stays_aligned);
        // A team under a warp's size would spread that warp's accesses over many short runs.
        let vectors = length / width;
        let team = if split.is_tiled() { vectors.div_ceil(split.batch).next_multiple_of(32).min(vectors) } else { 1 };
        Self { width, aligned, team: team.max(1) }
    }
}
