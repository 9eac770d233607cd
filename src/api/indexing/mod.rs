//! Moving elements: [`Concatenate`], [`Pad`], [`Interpolate`], and lookup by index ([`Gather`], [`Embedding`]).

mod concatenate;
mod lookup;
mod resample;

pub use crate::ops::indexing::{Interpolation, PadMode};
pub use concatenate::{Concatenate, ConcatenateArgs, ConcatenateBackwardArgs};
pub use lookup::{Embedding, EmbeddingArgs, EmbeddingBackwardArgs, Gather, GatherArgs, GatherBackwardArgs};
pub use resample::{Interpolate, InterpolateArgs, InterpolateBackwardArgs, Pad, PadArgs, PadBackwardArgs};
