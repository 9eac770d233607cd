//! Operations that move elements about: joining, padding, resizing, masking, and reading and writing by index.

mod arange;
mod combine;
mod concatenate;
mod elements;
mod gather;
mod gradient;
mod interpolate;
mod literal;
mod lookup;
mod mask;
mod nonzero;
mod pad;
mod reorder;
mod resample;
mod scatter;
mod scattering;
mod selection;
mod shift;
mod sorted;

pub use arange::ArangeFields;
pub use combine::Combine;
pub use concatenate::{ConcatenateFields, input_name};
pub use gather::{EmbeddingFields, GatherFields, IndexSelectFields};
pub use interpolate::{InterpolateFields, Interpolation};
pub use literal::Literal;
pub use mask::{MaskedFillFields, TriangleFields};
pub use nonzero::NonzeroFields;
pub use pad::{PadFields, PadMode};
pub use reorder::{FlipFields, RollFields};
pub use scatter::{IndexPutFields, ScatterFields};

use super::shared::Entry;

pub const OPERATIONS: &[Entry] = &[
    Entry::of::<ConcatenateFields>(),
    Entry::of::<PadFields>(),
    Entry::of::<InterpolateFields>(),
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
