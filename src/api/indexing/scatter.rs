//! Writing by index.

use std::convert::identity;

use crate::api::macros::{args, family, setters};
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::{
    self,
    indexing::{Combine, IndexPutFields, ScatterFields},
};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Bindings, Tensor};

/// Writes elements along one axis, where [`Gather`](crate::Gather) would read them: `y[i, indices[i, j]] = source[i, j]`.
///
/// The rest of `y` is `x`. The result has the same bits in every run. `source` has the shape of `indices`, and either may
/// be a broadcast view. An index out of range writes nothing, and the next wait returns
/// [`Error::Fault`](crate::Error::Fault). Only [`Combine::Replace`] and [`Combine::Add`] have a backward pass.
///
/// ```
/// # use clprim::{Combine, Device, Scatter, Tensor};
/// # let device = Device::best()?;
/// let counts = Tensor::from_slice(&device, &[3], &[0i32; 3])?;
/// let indices = Tensor::from_slice(&device, &[4], &[2i64, 0, 2, 2])?;
/// let ones = Tensor::from_slice(&device, &[1], &[1i32])?.broadcast_to(&[4])?;
/// assert_eq!(Scatter::new().combine(Combine::Add).apply(&counts, &indices, &ones)?.to_vec::<i32>()?, [1, 0, 3]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Scatter {
    axis: isize,
    combine: Combine,
    negative_indices: bool,
}

/// Writes whole slices along one axis, where [`IndexSelect`](crate::IndexSelect) would read them.
///
/// `source` has the shape that it would give. In all else this is like [`Scatter`].
///
/// ```
/// # use clprim::{Device, IndexPut, ScatterArgs, Tensor};
/// # let device = Device::best()?;
/// let cache = Tensor::from_slice(&device, &[3, 2], &[0.0f32; 6])?;
/// let position = Tensor::from_slice(&device, &[1], &[1i64])?;
/// let key = Tensor::from_slice(&device, &[1, 2], &[7.0f32, 8.0])?;
/// IndexPut::new().run(ScatterArgs::in_place(&cache, &position, &key))?;
/// assert_eq!(cache.to_vec::<f32>()?, [0.0, 0.0, 7.0, 8.0, 0.0, 0.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct IndexPut {
    axis: isize,
    coordinates: bool,
    combine: Combine,
    negative_indices: bool,
}

impl Default for Scatter {
    fn default() -> Self {
        Self::new()
    }
}

impl Scatter {
    /// Replaces along the last axis.
    pub fn new() -> Self {
        Self { axis: -1, combine: Combine::Replace, negative_indices: false }
    }

    setters! {
        /// The axis to write along. A negative one counts from the end.
        axis: isize => identity;
        /// What is done with each element and what is in its place.
        combine: Combine => identity;
        /// Whether a negative index counts from the end, and is not out of range; false by default.
        negative_indices: bool => identity;
    }
}

impl IndexPut {
    /// Replaces along the first axis.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The axis to write along. A negative one counts from the end.
        axis: isize => identity;
        /// Whether the last axis of `indices` holds a coordinate for each of several axes, from `axis` on; false by default.
        coordinates: bool => identity;
        /// What is done with each element and what is in its place.
        combine: Combine => identity;
        /// Whether a negative index counts from the end, and is not out of range; false by default.
        negative_indices: bool => identity;
    }
}

/// The shapes of the table and the indices, and whether the table is written in place.
fn shapes(specs: Specs<'_>) -> Result<(Vec<usize>, Vec<usize>, bool)> {
    let table = ["into", "x", "y"].into_iter().find(|name| specs.has(name)).unwrap_or("x");
    Ok((specs.shape(table)?, specs.shape("indices")?, table == "into"))
}

impl Describe for Scatter {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ScatterFields>()
    }

    fn only_moves(&self) -> bool {
        matches!(self.combine, Combine::Replace | Combine::Add)
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let ((x, indices, in_place), Self { axis, combine, negative_indices }) = (shapes(specs)?, self.clone());
        ops::problem(ScatterFields { x, indices, axis: axis as i64, combine, negative_indices, in_place }, settings)
    }
}

impl Describe for IndexPut {
    fn interface(&self) -> &'static Interface {
        Interface::of::<IndexPutFields>()
    }

    fn only_moves(&self) -> bool {
        matches!(self.combine, Combine::Replace | Combine::Add)
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let ((x, indices, in_place), Self { axis, coordinates, combine, negative_indices }) =
            (shapes(specs)?, self.clone());
        let fields = IndexPutFields { x, indices, axis: axis as i64, coordinates, combine, negative_indices, in_place };
        ops::problem(fields, settings)
    }
}

args! {
    /// The tensors of one run of [`Scatter`] or [`IndexPut`].
    ScatterArgs(x, indices, source, y)
}

impl<'a> ScatterArgs<'a> {
    /// Writes into a tensor where it lies, at a cost that follows the size of `source` alone.
    pub fn in_place(into: &'a Tensor, indices: &'a Tensor, source: &'a Tensor) -> Self {
        Self(Bindings::default().tensor("into", into).tensor("indices", indices).tensor("source", source))
    }
}

args! {
    /// The tensors of the backward pass of [`Scatter`] or [`IndexPut`].
    ScatterBackwardArgs(indices, dy)
    optional {
        /// Receives the gradient of `x`.
        dx,
        /// Receives the gradient of `source`. As in PyTorch, an element that a later one replaced has one too.
        dsource,
    }
}

family!(Scatter, ScatterArgs, backward ScatterBackwardArgs, inputs(x, indices, source));
family!(IndexPut, ScatterArgs, backward ScatterBackwardArgs, inputs(x, indices, source));
