//! Batch, layer, RMS and group norm.

use std::convert::identity;

use crate::api::macros::{args, family, setters};
use crate::api::options::Number;
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops;
use crate::ops::norm::{
    BatchNormFields, DEFAULT_EPS, DEFAULT_MOMENTUM, GroupNormFields, LayerNormFields, RmsNormFields,
};
use crate::plan::{Interface, Problem, Settings};

/// Normalises each channel of `[batch, channels, ...]`, then scales and shifts it.
///
/// The weight, bias, mean and variance have one element for each channel. Each may have its own floating type.
///
/// ```
/// # use clprim::{BatchNorm, BatchNormArgs, Device, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[2, 1], &[1.0f32, 5.0])?;
/// let (mean, var) = (Tensor::full(&device, &[1], 0.0f32)?, Tensor::full(&device, &[1], 1.0f32)?);
/// let norm = BatchNorm::new().training(true).momentum(0.5);
/// norm.run(BatchNormArgs::new(&x, &x).mean(&mean).var(&var))?;
/// assert!((x.to_vec::<f32>()?[0] + 1.0).abs() < 1e-4);
/// assert_eq!(mean.to_vec::<f32>()?, [1.5]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct BatchNorm {
    eps: Number,
    training: bool,
    momentum: Number,
}

/// Normalises the last axis, then scales and shifts it. Each operand may have its own floating type.
///
/// ```
/// # use clprim::{Device, LayerNorm, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 2], &[1000.0f32, 1004.0])?;
/// let (weight, bias) = (Tensor::full(&device, &[2], 3.0f32)?, Tensor::full(&device, &[2], 1.0f32)?);
/// let y = LayerNorm::new().apply(&x, &weight, &bias)?.to_vec::<f32>()?;
/// assert!((y[0] + 2.0).abs() < 1e-4 && (y[1] - 4.0).abs() < 1e-4);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct LayerNorm {
    eps: Number,
    trailing_axes: usize,
}

/// Divides the last axis by its root mean square, then scales it. Each operand may have its own floating type.
///
/// ```
/// # use clprim::{Device, RmsNorm, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 2], &[1.0f32, 7.0])?;
/// let y = RmsNorm::new().apply(&x, &Tensor::full(&device, &[2], 1.0f32)?)?;
/// assert!((y.to_vec::<f32>()?[1] - 1.4).abs() < 1e-4);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct RmsNorm {
    eps: Number,
    trailing_axes: usize,
}

/// Normalises each group of channels of each image of `[batch, channels, ...]`, then scales and shifts each channel.
///
/// With a group for each channel, it is instance norm. Each operand may have its own floating type.
///
/// ```
/// # use clprim::{Device, GroupNorm, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 4], &[0.0f32, 2.0, 50.0, 30.0])?;
/// let (weight, bias) = (Tensor::full(&device, &[4], 1.0f32)?, Tensor::full(&device, &[4], 0.0f32)?);
/// let y = GroupNorm::new(2).apply(&x, &weight, &bias)?.to_vec::<f32>()?;
/// assert_eq!(y.iter().map(|value| value.round()).collect::<Vec<_>>(), [-1.0, 1.0, 1.0, -1.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct GroupNorm {
    eps: Number,
    groups: usize,
}

impl Default for BatchNorm {
    fn default() -> Self {
        Self::new()
    }
}

impl Default for LayerNorm {
    fn default() -> Self {
        Self::new()
    }
}

impl Default for RmsNorm {
    fn default() -> Self {
        Self::new()
    }
}

impl BatchNorm {
    /// Inference, which normalises by the given mean and variance.
    pub fn new() -> Self {
        Self { eps: Number(DEFAULT_EPS), training: false, momentum: Number(DEFAULT_MOMENTUM) }
    }

    setters! {
        /// What is added to the variance before its root is taken; 1e-5 by default.
        eps: f64 => Number;
        /// Whether to normalise by the batch's own statistics, and update the mean and variance if they are given.
        training: bool => identity;
        /// The share of the batch in the updated mean and (unbiased) variance; 0.1 by default.
        momentum: f64 => Number;
    }
}

impl LayerNorm {
    /// Over the last axis, with the default `eps`.
    pub fn new() -> Self {
        Self { eps: Number(DEFAULT_EPS), trailing_axes: 1 }
    }

    setters! {
        /// What is added to the variance before its root is taken; 1e-5 by default.
        eps: f64 => Number;
        /// How many of the last axes are normalised together. The weight has their shape.
        trailing_axes: usize => identity;
    }
}

impl RmsNorm {
    /// Over the last axis, with the default `eps`.
    pub fn new() -> Self {
        Self { eps: Number(DEFAULT_EPS), trailing_axes: 1 }
    }

    setters! {
        /// What is added to the variance before its root is taken; 1e-5 by default.
        eps: f64 => Number;
        /// How many of the last axes are normalised together. The weight has their shape.
        trailing_axes: usize => identity;
    }
}

impl GroupNorm {
    /// This many groups, which must divide the channels.
    pub fn new(groups: usize) -> Self {
        Self { eps: Number(DEFAULT_EPS), groups }
    }

    setters! {
        /// What is added to the variance before its root is taken; 1e-5 by default.
        eps: f64 => Number;
    }
}

args! {
    /// The tensors and scalars of one run of [`BatchNorm`]. `y` may be `x`.
    BatchNormArgs(x, y)
    optional {
        /// Scales each channel.
        weight,
        /// Shifts each channel.
        bias,
        /// The running mean, which inference reads and training updates.
        mean,
        /// The running variance, which inference reads and training updates.
        var,
        /// In training, receives each channel's mean and inverse deviation for the backward pass: f32 `[2, channels]`.
        statistics,
    }
    scalars {
        /// The momentum of this run.
        momentum: f64,
    }
}
args! {
    /// The tensors of [`BatchNorm`]'s backward pass.
    BatchNormBackwardArgs(x, dy)
    optional {
        /// The forward pass's weight, if it had one.
        weight,
        /// In training, what the forward pass kept.
        statistics,
        /// In inference, the running mean.
        mean,
        /// In inference, the running variance.
        var,
        /// Receives the gradient of `x`.
        dx,
        /// Receives the gradient of the weight.
        dweight,
        /// Receives the gradient of the bias.
        dbias,
    }
}
args! {
    /// The tensors of one run of [`LayerNorm`], [`RmsNorm`] or [`GroupNorm`]. `y` may be `x`.
    NormArgs(x, y)
    optional {
        /// Scales the result.
        weight,
        /// Shifts the result; not in [`RmsNorm`].
        bias,
        /// Receives each mean and inverse deviation for the backward pass: f32 `[2, rows]`, or `[2, batch · groups]`.
        statistics,
    }
}
args! {
    /// The tensors of the backward pass of [`LayerNorm`], [`RmsNorm`] or [`GroupNorm`].
    NormBackwardArgs(x, statistics, dy)
    optional {
        /// The forward pass's weight, if it had one.
        weight,
        /// Receives the gradient of `x`.
        dx,
        /// Receives the gradient of the weight.
        dweight,
        /// Receives the gradient of the bias.
        dbias,
    }
}

family!(BatchNorm, BatchNormArgs, backward BatchNormBackwardArgs, inputs(x, weight, bias, mean, var));
family!(LayerNorm, NormArgs, backward NormBackwardArgs, inputs(x, weight, bias));
family!(RmsNorm, NormArgs, backward NormBackwardArgs, inputs(x, weight));
family!(GroupNorm, NormArgs, backward NormBackwardArgs, inputs(x, weight, bias));

/// The shape of `x`; and whether there is a weight, and a bias. Validation finds `f32_parameters` from their dtypes.
fn operands(specs: Specs<'_>) -> Result<(Vec<usize>, [bool; 2])> {
    Ok((specs.shape("x")?, [specs.has("weight"), specs.has("bias")]))
}

impl Describe for BatchNorm {
    fn interface(&self) -> &'static Interface {
        Interface::of::<BatchNormFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, [weight, bias]) = operands(specs)?;
        let Self { eps: Number(eps), training, momentum: Number(momentum) } = *self;
        let running = !training || specs.has("mean") || specs.has("var");
        let fields = BatchNormFields { x, eps, weight, f32_parameters: false, bias, training, running, momentum };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}

impl Describe for LayerNorm {
    fn interface(&self) -> &'static Interface {
        Interface::of::<LayerNormFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, [weight, bias]) = operands(specs)?;
        let Self { eps: Number(eps), trailing_axes } = *self;
        ops::problem(LayerNormFields { x, eps, weight, f32_parameters: false, bias, trailing_axes }, settings)
    }
}

impl Describe for RmsNorm {
    fn interface(&self) -> &'static Interface {
        Interface::of::<RmsNormFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, [weight, _]) = operands(specs)?;
        let Self { eps: Number(eps), trailing_axes } = *self;
        ops::problem(RmsNormFields { x, eps, weight, f32_parameters: false, trailing_axes }, settings)
    }
}

impl Describe for GroupNorm {
    fn interface(&self) -> &'static Interface {
        Interface::of::<GroupNormFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, [weight, bias]) = operands(specs)?;
        let fields = GroupNormFields { x, eps: self.eps.0, weight, f32_parameters: false, bias, groups: self.groups };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}
