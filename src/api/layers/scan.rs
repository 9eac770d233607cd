//! Cumulative sums, products and extremes.

use std::convert::identity;

use super::indexed::apply_with_indices;
use crate::api::macros::{args, family, setters};
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops;
use crate::ops::scan::{Cumulative, ScanFields};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::Tensor;

/// At each element, the sum (or product, or extreme) of those so far along one axis. It takes any strides.
///
/// ```
/// # use clprim::{Cumulative, Device, Scan, Tensor};
/// # let device = Device::best()?;
/// let mask = Tensor::from_slice(&device, &[4], &[true, false, true, true])?;
/// let count = Scan::new(Cumulative::Sum);
/// assert_eq!(count.apply(&mask)?.to_vec::<i64>()?, [1, 1, 2, 3]);
/// assert_eq!(count.exclusive(true).reverse(true).apply(&mask)?.to_vec::<i64>()?, [2, 2, 1, 0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Scan {
    function: Cumulative,
    axis: isize,
    exclusive: bool,
    reverse: bool,
}

impl Scan {
    /// `function` along the last axis.
    pub fn new(function: Cumulative) -> Self {
        Self { function, axis: -1, exclusive: false, reverse: false }
    }

    setters! {
        /// The axis to go along. It may count from the end.
        axis: isize => identity;
        /// Whether a sum or product leaves out the element itself, and so starts with 0 or 1.
        exclusive: bool => identity;
        /// Whether to start from the end of the axis.
        reverse: bool => identity;
    }

    /// As `apply`, for the largest or smallest; also gives the index of each, as i64.
    pub fn apply_with_indices(&self, x: &Tensor) -> Result<(Tensor, Tensor)> {
        apply_with_indices(self, x, &self.output_spec(x.spec())?)
    }
}

args! {
    /// The tensors of one run of [`Scan`]. `y` may be `x`.
    ScanArgs(x, y)
    optional {
        /// Receives, as i64, where each largest or smallest element lies on the axis.
        indices,
    }
}
args! {
    /// The tensors of [`Scan`]'s backward pass.
    ScanBackwardArgs(dy, dx)
    optional {
        /// The forward pass's input, which the product and log-sum-exp need.
        x,
        /// The forward pass's result, which log-sum-exp needs.
        y,
        /// The forward pass's indices, which the largest and the smallest need.
        indices,
    }
}

family!(Scan, ScanArgs, backward ScanBackwardArgs, inputs(x));

impl Describe for Scan {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ScanFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Self { function, axis, exclusive, reverse } = *self;
        ops::problem(ScanFields { x: specs.shape("x")?, function, axis: axis as i64, exclusive, reverse }, settings)
    }
}
