//! Operations that move elements about: joining, padding, resizing, masking, and reading and writing by index.

mod arange;
mod combine;
mod concatenate;
mod elements;
mod gather;
mod gradient;
mod grid_reference;
mod grid_sample;
mod interpolate;
mod literal;
mod lookup;
mod mask;
mod nonzero;
mod pad;
mod reorder;
mod resample;
mod resize_rows;
mod scatter;
mod scattering;
mod selection;
mod shift;
mod sorted;
mod taps;

pub use arange::ArangeFields;
pub use combine::Combine;
pub use concatenate::{ConcatenateFields, input_name};
pub use gather::{EmbeddingFields, GatherFields, IndexSelectFields};
pub use grid_sample::GridSampleFields;
pub use interpolate::InterpolateFields;
pub use literal::Literal;
pub use mask::{MaskedFillFields, TriangleFields};
pub use nonzero::NonzeroFields;
pub use pad::{PadFields, PadMode};
pub use reorder::{FlipFields, RollFields};
pub use scatter::{IndexPutFields, ScatterFields};
pub use taps::{GridPadding, Interpolation, NearestRounding, ResizeCoordinates};

use super::shared::Entry;

pub const OPERATIONS: &[Entry] = &[
    Entry::of::<ConcatenateFields>(),
    Entry::of::<PadFields>(),
    Entry::of::<InterpolateFields>(),
    Entry::of::<GridSampleFields>(),
    Entry::of::<GatherFields>(),
    Entry::of::<EmbeddingFields>(),
    Entry::of::<IndexSelectFields>(),
    Entry::of::<IndexPutFields>(),
    Entry::of::<ScatterFields>(),
    Entry::of::<MaskedFillFields>(),
    Entry::of::<TriangleFields>(),
    Entry::of::<FlipFields>(),
    Entry::of::<RollFields>(),
    Entry::of::<ArangeFields>(),
    Entry::of::<NonzeroFields>(),
];
