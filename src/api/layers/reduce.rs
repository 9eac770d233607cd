//! Reductions and softmax.

use std::convert::identity;

use super::indexed::apply_with_indices;
use crate::api::macros::{args, family, setters};
use crate::api::options::{Number, following_layout, wide_axes};
use crate::api::specs::{Describe, Specs};
use crate::engines::fold::Reduction;
use crate::error::Result;
use crate::ops;
use crate::ops::reduce::ReduceFields;
use crate::ops::softmax::SoftmaxFields;
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::Tensor;

/// A reduction over any axes, which stay with size 1. It takes any strides.
///
/// ```
/// # use clprim::{Device, Reduce, Reduction, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[2, 3], &[1.0f32, 7.0, 2.0, 9.0, 0.0, 3.0])?;
/// assert_eq!(Reduce::new(Reduction::Argmax, &[-1]).apply(&x)?.to_vec::<i64>()?, [1, 0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Reduce {
    function: Reduction,
    axes: Vec<i64>,
    correction: Option<Number>,
}

impl Reduce {
    /// `reduction` over `axes`, which may count from the end.
    pub fn new(reduction: Reduction, axes: &[isize]) -> Self {
        Self { function: reduction, axes: wide_axes(axes), correction: None }
    }

    setters! {
        /// What a variance takes from the count before it divides: 1 unless set, and 0 for a whole population.
        correction: f64 => |correction| Some(Number(correction));
    }

    /// As `apply`, for the largest or smallest; also gives what argmax or argmin would.
    pub fn apply_with_indices(&self, x: &Tensor) -> Result<(Tensor, Tensor)> {
        apply_with_indices(self, x, &self.output_spec(x.spec())?)
    }
}

/// Softmax or log-softmax along one axis. It takes any strides, and `y` may be `x`.
///
/// ```
/// # use clprim::{Device, Softmax, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[3], &[500.0f32, f32::NEG_INFINITY, 500.0])?;
/// assert_eq!(Softmax::new().apply(&x)?.to_vec::<f32>()?, [0.5, 0.0, 0.5]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Softmax {
    axis: isize,
    log: bool,
}

impl Softmax {
    /// Softmax along the last axis.
    pub fn new() -> Self {
        Self { axis: -1, log: false }
    }

    setters! {
        /// The axis along which the results sum to 1. It may count from the end.
        axis: isize => identity;
        /// Whether to give the logarithms.
        log: bool => identity;
    }
}

impl Default for Softmax {
    fn default() -> Self {
        Self::new()
    }
}

args! {
    /// The tensors of one run of [`Reduce`].
    ReduceArgs(x, y)
    optional {
        /// For the largest or smallest, receives what argmax or argmin would.
        indices,
    }
}
args! {
    /// The tensors of [`Reduce`]'s backward pass.
    ReduceBackwardArgs(dy, dx)
    optional {
        /// The forward pass's input, which all but the sum and the mean need.
        x,
        /// The forward pass's result, which the largest and the smallest need.
        y,
        /// In place of `x` and `y`, the forward pass's indices. Those elements alone then take the gradient.
        indices,
    }
}
args! {
    /// The tensors of one run of [`Softmax`]. `y` may be `x`.
    SoftmaxArgs(x, y)
}
args! {
    /// The tensors of [`Softmax`]'s backward pass, where `y` is the forward pass's result. `dx` may be `dy`.
    SoftmaxBackwardArgs(y, dy, dx)
}

family!(Reduce, ReduceArgs, backward ReduceBackwardArgs, inputs(x));
family!(Softmax, SoftmaxArgs, backward SoftmaxBackwardArgs, inputs(x));

impl Describe for Reduce {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ReduceFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, axes, indices) = (specs.shape("x")?, self.axes.clone(), specs.has("indices"));
        let correction = self.correction.map(|correction| correction.0);
        ops::problem(ReduceFields { x, axes, function: self.function, correction, indices }, settings)
    }
}

impl Describe for Softmax {
    fn interface(&self) -> &'static Interface {
        Interface::of::<SoftmaxFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let x = specs.shape("x")?;
        let settings = following_layout(specs, settings, &x)?;
        ops::problem(SoftmaxFields { x, axis: self.axis as i64, log: self.log }, settings)
    }
}
