//! Lookup by index.

use crate::api::macros::{args, family};
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::{
    self,
    indexing::{EmbeddingFields, GatherFields},
};
use crate::plan::{Interface, Problem, Settings};

/// Picks elements along one axis: for the last of two, `y[i, j] = x[i, indices[i, j]]`.
///
/// `indices` is i64, has the result's shape, and matches `x` on the other axes. An index that is negative or too
/// large is never followed: its result is NaN, and the next wait returns [`Error::Fault`](crate::Error::Fault).
///
/// ```
/// # use clprim::{Device, Gather, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[2, 3], &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let indices = Tensor::from_slice(&device, &[2, 1], &[2i64, 0])?;
/// assert_eq!(Gather::new().apply(&x, &indices)?.to_vec::<f32>()?, [3.0, 4.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Gather {
    axis: isize,
}

impl Default for Gather {
    fn default() -> Self {
        Self::new()
    }
}

impl Gather {
    /// Picks along the last axis.
    pub fn new() -> Self {
        Self { axis: -1 }
    }

    /// The axis to pick along. A negative one counts from the end.
    pub fn axis(self, axis: isize) -> Self {
        Self { axis }
    }
}

impl Describe for Gather {
    fn interface(&self) -> &'static Interface {
        Interface::of::<GatherFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        ops::problem(
            GatherFields { x: specs.shape("x")?, indices: specs.shape("indices")?, axis: self.axis as i64 },
            settings,
        )
    }
}

args! {
    /// The tensors of one run of [`Gather`].
    GatherArgs(x, indices, y)
}

args! {
    /// The tensors of [`Gather`]'s backward pass. Repeated indices add up, in the same order in every run.
    GatherBackwardArgs(indices, dy, dx)
}

family!(Gather, GatherArgs, backward GatherBackwardArgs, inputs(x, indices));

/// Picks rows of a table `w`, [rows, depth]. The result has the shape of `indices`, and then the depth.
///
/// `indices` is i64. One out of range is treated as in [`Gather`].
///
/// ```
/// # use clprim::{Device, Embedding, Tensor};
/// # let device = Device::best()?;
/// let w = Tensor::from_slice(&device, &[3, 2], &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let tokens = Tensor::from_slice(&device, &[2], &[2i64, 0])?;
/// assert_eq!(Embedding::new().apply(&w, &tokens)?.to_vec::<f32>()?, [5.0, 6.0, 1.0, 2.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
#[non_exhaustive]
pub struct Embedding {}

impl Embedding {
    /// It has no options.
    pub fn new() -> Self {
        Self {}
    }
}

impl Describe for Embedding {
    fn interface(&self) -> &'static Interface {
        Interface::of::<EmbeddingFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        ops::problem(EmbeddingFields { w: specs.shape("w")?, indices: specs.shape("indices")? }, settings)
    }
}

args! {
    /// The tensors of one run of [`Embedding`].
    EmbeddingArgs(w, indices, y)
}

args! {
    /// The tensors of [`Embedding`]'s backward pass. Repeated indices add up, in the same order in every run.
    EmbeddingBackwardArgs(indices, dy, dw)
}

family!(Embedding, EmbeddingArgs, backward EmbeddingBackwardArgs, inputs(w, indices));
