//! Sorting and top-k.

use std::convert::identity;

use super::indexed::apply_with_indices;
use crate::api::macros::{args, family, setters};
use crate::api::specs::{Describe, Specs};
use crate::api::{Plan, family};
use crate::error::Result;
use crate::ops;
use crate::ops::order::{SortFields, TopKFields};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Device, Tensor};
use crate::shape::TensorSpec;

/// A stable sort along one axis, of any dtype but the complex ones. NaN is the largest, and the two zeros are equal.
///
/// ```
/// # use clprim::{Device, Sort, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[4], &[3i32, -1, 3, 0])?;
/// let (sorted, indices) = Sort::new().descending(true).apply(&x)?;
/// assert_eq!((sorted.to_vec::<i32>()?, indices.to_vec::<i64>()?), (vec![3, 3, 0, -1], vec![0, 2, 3, 1]));
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Sort {
    axis: isize,
    descending: bool,
}

impl Sort {
    /// Ascending, along the last axis.
    pub fn new() -> Self {
        Self { axis: -1, descending: false }
    }

    setters! {
        /// The axis to sort. It may count from the end.
        axis: isize => identity;
        /// Whether the largest come first. Equal elements keep their order either way.
        descending: bool => identity;
    }
}

impl Default for Sort {
    fn default() -> Self {
        Self::new()
    }
}

/// The first `k` elements that [`Sort`] would give, for much less work.
///
/// ```
/// # use clprim::{Device, Tensor, TopK};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[4], &[0.5f32, 2.0, -1.0, 1.5])?;
/// let (best, indices) = TopK::new(2).apply(&x)?;
/// assert_eq!((best.to_vec::<f32>()?, indices.to_vec::<i64>()?), (vec![2.0, 1.5], vec![1, 3]));
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct TopK {
    k: usize,
    axis: isize,
    largest: bool,
}

impl TopK {
    /// The `k` largest along the last axis.
    pub fn new(k: usize) -> Self {
        Self { k, axis: -1, largest: true }
    }

    setters! {
        /// The axis to choose along. It may count from the end.
        axis: isize => identity;
        /// Whether to take the largest, or the smallest.
        largest: bool => identity;
    }
}

args! {
    /// The tensors of one run of [`Sort`] or [`TopK`]. `indices` is i64, and has the shape of `y`.
    SortArgs(x, y, indices)
}
args! {
    /// The tensors of the backward pass of [`Sort`] or [`TopK`], with the forward pass's `indices`.
    SortBackwardArgs(indices, dy, dx)
}

macro_rules! ordering {
    ($($options:ident),+) => {$(
        family!($options, SortArgs, backward SortBackwardArgs);

        impl $options {
            /// Runs once with a cached plan, and returns the elements and their indices in `x`. It does not wait.
            pub fn apply(&self, x: &Tensor) -> Result<(Tensor, Tensor)> {
                apply_with_indices(self, x, &self.output_spec(x.spec())?)
            }

            /// Plans for this input and dense results. For other strides, use `plan_for`.
            pub fn plan(&self, device: &Device, x: &TensorSpec) -> Result<Plan<Self>> {
                family::plan(self, device, &[("x", x)])
            }

            /// The spec of `y` for this input.
            pub fn output_spec(&self, x: &TensorSpec) -> Result<TensorSpec> {
                family::output_spec(self, &[("x", x)])
            }
        }
    )+};
}
ordering!(Sort, TopK);

impl Describe for Sort {
    fn interface(&self) -> &'static Interface {
        Interface::of::<SortFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        ops::problem(SortFields { x: specs.shape("x")?, axis: self.axis as i64, descending: self.descending }, settings)
    }
}

impl Describe for TopK {
    fn interface(&self) -> &'static Interface {
        Interface::of::<TopKFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Self { k, axis, largest } = *self;
        ops::problem(TopKFields { x: specs.shape("x")?, k, axis: axis as i64, largest }, settings)
    }
}
