//! Reading by index.

use std::convert::identity;

use crate::api::macros::{args, family, setters};
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::{
    self,
    indexing::{EmbeddingFields, GatherFields, IndexSelectFields},
};
use crate::plan::{Interface, Problem, Settings};

/// Picks elements along one axis: for the last of two, `y[i, j] = x[i, indices[i, j]]`.
///
/// `indices` is i64 or i32, has the result's shape, and is no longer than `x` on the other axes. An index out of range is
/// never followed: its result is NaN, or 0 for integers, and the next wait returns [`Error::Fault`](crate::Error::Fault).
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
    negative_indices: bool,
}

impl Default for Gather {
    fn default() -> Self {
        Self::new()
    }
}

impl Gather {
    /// Picks along the last axis.
    pub fn new() -> Self {
        Self { axis: -1, negative_indices: false }
    }

    setters! {
        /// The axis to pick along. A negative one counts from the end.
        axis: isize => identity;
        /// Whether a negative index counts from the end, and is not out of range; false by default.
        negative_indices: bool => identity;
    }
}

impl Describe for Gather {
    fn interface(&self) -> &'static Interface {
        Interface::of::<GatherFields>()
    }

    fn only_moves(&self) -> bool {
        true
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, indices, Self { axis, negative_indices }) = (specs.shape("x")?, specs.shape("indices")?, self.clone());
        ops::problem(GatherFields { x, indices, axis: axis as i64, negative_indices }, settings)
    }
}

args! {
    /// The tensors of one run of [`Gather`] or [`IndexSelect`].
    GatherArgs(x, indices, y)
}

args! {
    /// The tensors of the backward pass of [`Gather`] or [`IndexSelect`]. Repeated indices add up, in the same order in every run.
    GatherBackwardArgs(indices, dy, dx)
}

family!(Gather, GatherArgs, backward GatherBackwardArgs, inputs(x, indices));

/// Picks whole slices along one axis, whose place in the result the axes of `indices` take.
///
/// This is NumPy's `take`, PyTorch's `index_select` and ONNX's Gather. Indices are treated as in [`Gather`].
///
/// ```
/// # use clprim::{Device, IndexSelect, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[2, 3], &[1i64, 2, 3, 4, 5, 6])?;
/// let indices = Tensor::from_slice(&device, &[2], &[1i64, -1])?;
/// let select = IndexSelect::new().negative_indices(true);
/// assert_eq!(select.clone().axis(1).apply(&x, &indices)?.to_vec::<i64>()?, [2, 3, 5, 6]);
/// assert_eq!(select.coordinates(true).apply(&x, &indices)?.to_vec::<i64>()?, [6]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct IndexSelect {
    axis: isize,
    coordinates: bool,
    negative_indices: bool,
}

impl IndexSelect {
    /// Picks along the first axis.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The axis to pick along. A negative one counts from the end.
        axis: isize => identity;
        /// Whether the last axis of `indices` holds a coordinate for each of several axes, from `axis` on; false by default.
        coordinates: bool => identity;
        /// Whether a negative index counts from the end, and is not out of range; false by default.
        negative_indices: bool => identity;
    }
}

impl Describe for IndexSelect {
    fn interface(&self) -> &'static Interface {
        Interface::of::<IndexSelectFields>()
    }

    fn only_moves(&self) -> bool {
        true
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, indices, Self { axis, coordinates, negative_indices }) =
            (specs.shape("x")?, specs.shape("indices")?, self.clone());
        ops::problem(IndexSelectFields { x, indices, axis: axis as i64, coordinates, negative_indices }, settings)
    }
}

family!(IndexSelect, GatherArgs, backward GatherBackwardArgs, inputs(x, indices));

/// Picks rows of a table `w`, [rows, depth]. The result has the shape of `indices`, and then the depth.
///
/// Indices are treated as in [`Gather`]. With `run`, the result may be another float than the table: f32 from f16, say.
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
pub struct Embedding {
    padding_idx: Option<isize>,
}

impl Embedding {
    /// Every row has a gradient.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The row that gets no gradient. A negative one counts from the end.
        padding_idx: isize => Some;
    }
}

impl Describe for Embedding {
    fn interface(&self) -> &'static Interface {
        Interface::of::<EmbeddingFields>()
    }

    fn only_moves(&self) -> bool {
        true
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let padding_idx = self.padding_idx.map(|row| row as i64);
        ops::problem(EmbeddingFields { w: specs.shape("w")?, indices: specs.shape("indices")?, padding_idx }, settings)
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
