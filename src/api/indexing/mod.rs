//! Moving elements about.
//!
//! | To | Use |
//! |---|---|
//! | Read by index | [`Gather`], [`IndexSelect`], [`Embedding`] |
//! | Write by index | [`Scatter`], [`IndexPut`] |
//! | Make indices | [`Arange`], [`Nonzero`] |
//! | Overwrite a part | [`MaskedFill`], [`Triangle`] |
//! | Rearrange | [`Concatenate`], [`Pad`], [`Flip`], [`Roll`] |
//! | Resample | [`Interpolate`], [`GridSample`] |

mod concatenate;
mod grid_sample;
mod lookup;
mod mask;
mod positions;
mod reorder;
mod resample;
mod scatter;

pub use crate::ops::indexing::{Combine, GridPadding, Interpolation, NearestRounding, PadMode, ResizeCoordinates};
pub use concatenate::{Concatenate, ConcatenateArgs, ConcatenateBackwardArgs};
pub use grid_sample::{GridSample, GridSampleArgs, GridSampleBackwardArgs};
pub use lookup::{
    Embedding, EmbeddingArgs, EmbeddingBackwardArgs, Gather, GatherArgs, GatherBackwardArgs, IndexSelect,
};
pub use mask::{MaskedFill, MaskedFillArgs, MaskedFillBackwardArgs, Triangle, TriangleArgs, TriangleBackwardArgs};
pub use positions::{Arange, ArangeArgs, Nonzero, NonzeroArgs};
pub use reorder::{Flip, ReorderArgs, ReorderBackwardArgs, Roll};
pub use resample::{Interpolate, InterpolateArgs, InterpolateBackwardArgs, Pad, PadArgs, PadBackwardArgs};
pub use scatter::{IndexPut, Scatter, ScatterArgs, ScatterBackwardArgs};
