//! Losses.

use std::convert::identity;

use crate::api::macros::{args, family, setters};
use crate::api::options::{Number, promoting};
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops;
use crate::ops::loss::{ClassLossFields, LossReduction, MseFields};
use crate::plan::{Interface, Problem, Settings};

/// The cross-entropy of logits `[rows, classes]` against i64 or i32 classes `[rows]`.
///
/// A class out of range gives NaN in either pass, and the next wait returns an error that names it.
///
/// ```
/// # use clprim::{CrossEntropy, Device, Tensor};
/// # let device = Device::best()?;
/// let logits = Tensor::full(&device, &[2, 10], 3.0f32)?;
/// let target = Tensor::from_slice(&device, &[2], &[4i64, 9])?;
/// let loss = CrossEntropy::new().apply(&logits, &target)?.to_vec::<f32>()?;
/// assert!((loss[0] - 10f32.ln()).abs() < 1e-5);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct CrossEntropy {
    reduction: LossReduction,
    ignore_index: Option<i64>,
    label_smoothing: Option<Number>,
}

/// The negative log-likelihood: as [`CrossEntropy`], but of log-probabilities.
///
/// ```
/// # use clprim::{Device, Nll, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[2, 2], &[-0.25f32, -1.5, -0.5, -1.0])?;
/// let target = Tensor::from_slice(&device, &[2], &[1i64, -100])?;
/// assert_eq!(Nll::new().apply(&x, &target)?.to_vec::<f32>()?, [1.5]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct Nll {
    reduction: LossReduction,
    ignore_index: Option<i64>,
}

/// The squared error between `x` and a `target` of the same shape.
///
/// ```
/// # use clprim::{Device, Mse, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[2], &[1.0f32, 3.0])?;
/// assert_eq!(Mse::new().apply(&x, &Tensor::full(&device, &[2], 0.0f32)?)?.to_vec::<f32>()?, [5.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct Mse {
    reduction: LossReduction,
}

impl CrossEntropy {
    /// The mean loss.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// How the losses become the result.
        reduction: LossReduction => identity;
        /// Rows with this target add no loss and no gradient, and do not count in the mean; -100 by default.
        ignore_index: i64 => Some;
        /// The share of each target, from 0 to 1, that is spread evenly over all the classes; 0 by default.
        label_smoothing: f64 => |share| Some(Number(share));
    }
}

impl Describe for CrossEntropy {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ClassLossFields<true>>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, Self { reduction, ignore_index, label_smoothing }) = (specs.shape("x")?, self.clone());
        let (weight, label_smoothing) = (specs.has("weight"), label_smoothing.map(|share| share.0));
        ops::problem(ClassLossFields::<true> { x, reduction, ignore_index, weight, label_smoothing }, settings)
    }
}

impl Nll {
    /// The mean loss.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// How the losses become the result.
        reduction: LossReduction => identity;
        /// Rows with this target add no loss and no gradient, and do not count in the mean; -100 by default.
        ignore_index: i64 => Some;
    }
}

impl Describe for Nll {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ClassLossFields<false>>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, Self { reduction, ignore_index }) = (specs.shape("x")?, self.clone());
        let weight = specs.has("weight");
        ops::problem(ClassLossFields::<false> { x, reduction, ignore_index, weight, label_smoothing: None }, settings)
    }
}

impl Mse {
    /// The mean loss.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// How the losses become the result.
        reduction: LossReduction => identity;
    }
}

impl Describe for Mse {
    fn interface(&self) -> &'static Interface {
        Interface::of::<MseFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        ops::problem(MseFields { x: specs.shape("x")?, reduction: self.reduction }, promoting(specs, settings))
    }
}

args! {
    /// The tensors of one run of [`CrossEntropy`].
    CrossEntropyArgs(x, target, y)
    optional {
        /// Receives each row's normaliser, for the backward pass: f32 `[2, rows]`.
        statistics,
        /// Scales each class's losses: `[classes]`. The mean divides by the sum of the targets' weights.
        weight,
    }
}
args! {
    /// The tensors of [`CrossEntropy`]'s backward pass. `dy` has the result's shape, and is usually 1.
    CrossEntropyBackwardArgs(x, target, statistics, dy, dx)
    optional {
        /// The forward pass's weight, if it had one.
        weight,
    }
}
args! {
    /// The tensors of one run of [`Nll`].
    NllArgs(x, target, y)
    optional {
        /// Scales each class's losses, as in [`CrossEntropyArgs::weight`].
        weight,
    }
}
args! {
    /// The tensors of [`Nll`]'s backward pass. `dy` has the result's shape, and is usually 1.
    NllBackwardArgs(x, target, dy, dx)
    optional {
        /// The forward pass's weight, if it had one.
        weight,
    }
}
args! {
    /// The tensors of one run of [`Mse`].
    MseArgs(x, target, y)
}
args! {
    /// The tensors of [`Mse`]'s backward pass. `dy` has the result's shape, and is usually 1.
    MseBackwardArgs(x, target, dy)
    optional {
        /// Receives the gradient of `x`.
        dx,
        /// Receives the gradient of the target.
        dtarget,
    }
}

family!(CrossEntropy, CrossEntropyArgs, backward CrossEntropyBackwardArgs, inputs(x, target));
family!(Nll, NllArgs, backward NllBackwardArgs, inputs(x, target));
family!(Mse, MseArgs, backward MseBackwardArgs, inputs(x, target));
