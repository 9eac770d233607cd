//! Convolutions.

use std::convert::identity;

use crate::api::Plan;
use crate::api::family;
use crate::api::macros::{activation_setters, args, family, setters};
use crate::api::specs::{Describe, Specs};
use crate::engines::fused_activation::FusedActivation;
use crate::error::Result;
use crate::ops;
use crate::ops::PerAxis;
use crate::ops::conv::{ConvAlgorithm, ConvFields, Padding, Sides};
use crate::plan::{Interface, Precision, Problem, Settings};
use crate::runtime::{Bindings, PackedWeights, Tensor};

/// y = activation(conv(x, w) + bias + residual), in one to three dimensions, as PyTorch defines it.
///
/// `x` is `[batch, channels, spatial...]` and `w` is `[output channels, channels / groups, taps...]`, in f32, f16 or
/// bf16, with any strides. The result takes the [`Layout`](crate::Layout) of `x`, and may be exactly `residual`.
///
/// ```
/// use clprim::{Conv, ConvBackwardArgs, Device, Tensor};
///
/// let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 1, 4], &[1.0f32, 2.0, 3.0, 4.0])?;
/// let w = Tensor::from_slice(&device, &[1, 1, 2], &[1.0f32, 10.0])?;
/// let conv = Conv::new().stride(2);
/// let y = conv.apply(&x, &w)?;
/// assert_eq!(y.to_vec::<f32>()?, [21.0, 43.0]);
///
/// let dx = Tensor::empty(&device, x.spec())?;
/// conv.backward().run(ConvBackwardArgs::new(&y).w(&w).dx(&dx))?;
/// assert_eq!(dx.to_vec::<f32>()?, [21.0, 210.0, 43.0, 430.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Conv {
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    groups: usize,
    transposed: bool,
    output_padding: Option<PerAxis>,
    bias: bool,
    residual: bool,
    activation: FusedActivation,
    algorithm: Option<ConvAlgorithm>,
    direct_sums: bool,
    packed: bool,
    precision: Precision,
    scratch_limit: Option<usize>,
}

impl Default for Conv {
    fn default() -> Self {
        Self::new()
    }
}

impl Conv {
    /// Stride 1, dilation 1, no padding and one group.
    pub fn new() -> Self {
        Self {
            stride: PerAxis::one(),
            padding: Padding::default(),
            dilation: PerAxis::one(),
            groups: 1,
            transposed: false,
            output_padding: None,
            bias: false,
            residual: false,
            activation: FusedActivation::NONE,
            algorithm: None,
            direct_sums: false,
            packed: false,
            precision: Precision::Strict,
            scratch_limit: None,
        }
    }

    /// A transposed convolution, whose `w` is `[channels, output channels / groups, taps...]`.
    pub fn transposed() -> Self {
        Self { transposed: true, ..Self::new() }
    }

    /// The distance between the inputs of neighbouring results.
    pub fn stride(self, stride: impl Into<PerAxis>) -> Self {
        Self { stride: stride.into(), ..self }
    }

    /// The zeros added on both sides of the input.
    pub fn padding(self, padding: impl Into<PerAxis>) -> Self {
        Self { padding: Padding::Even(padding.into()), ..self }
    }

    /// The zeros added `[before, after]` each spatial axis. A transposed convolution does not take this.
    pub fn uneven_padding(self, sides: &[[usize; 2]]) -> Self {
        Self { padding: Padding::Uneven(sides.iter().copied().map(Sides::Each).collect()), ..self }
    }

    /// The distance between the inputs of neighbouring taps.
    pub fn dilation(self, dilation: impl Into<PerAxis>) -> Self {
        Self { dilation: dilation.into(), ..self }
    }

    /// Splits the channels into this many groups, which do not mix.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Lengthens a transposed convolution's result at its far end.
    pub fn output_padding(self, output_padding: impl Into<PerAxis>) -> Self {
        Self { output_padding: Some(output_padding.into()), ..self }
    }

    /// Insists on one algorithm. Planning fails where it does not apply.
    pub fn algorithm(self, algorithm: ConvAlgorithm) -> Self {
        Self { algorithm: Some(algorithm), ..self }
    }

    /// Rules out Winograd and FFT, which round more than plain sums and spread a NaN over a whole tile.
    pub fn direct_sums(self, direct_sums: bool) -> Self {
        Self { direct_sums, ..self }
    }

    activation_setters!();

    setters! {
        /// Makes [`plan`](Self::plan) expect a bias. The other forms see it in their arguments.
        bias: bool => identity;
        /// Makes [`plan`](Self::plan) expect a residual. The other forms see it in their arguments.
        residual: bool => identity;
        /// Plans for constant weights, which are given once to the plan's `pack`.
        packed: bool => identity;
        /// Lets the products round more, where that makes them faster.
        precision: Precision => identity;
    }

    /// Lets the plan take at most this many bytes of scratch.
    pub fn scratch_limit(self, bytes: usize) -> Self {
        Self { scratch_limit: Some(bytes), ..self }
    }

    /// As [`apply`](Self::apply), adding a bias.
    pub fn apply_with_bias(&self, x: &Tensor, w: &Tensor, bias: &Tensor) -> Result<Tensor> {
        family::apply(self, Bindings::default().tensor("x", x).tensor("w", w).tensor("bias", bias))
    }
}

impl Plan<Conv> {
    /// Does the work that depends on the weights alone, for a plan that was made `packed`.
    ///
    /// The result is a snapshot: `weights` may then be changed or dropped.
    pub fn pack(&self, weights: &Tensor) -> Result<PackedWeights> {
        self.pack_weights(weights)
    }
}

impl Describe for Conv {
    fn interface(&self) -> &'static Interface {
        Interface::of::<ConvFields<false>>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let fields = ConvFields::<false> {
            x: specs.shape("x")?,
            w: specs.shape("w")?,
            stride: self.stride.clone(),
            padding: self.padding.clone(),
            dilation: self.dilation.clone(),
            output_padding: self.output_padding.clone(),
            groups: self.groups,
            bias: self.bias || specs.has("bias"),
            residual: self.residual || specs.has("residual"),
            activation: self.activation,
            direct_sums: self.direct_sums,
        };
        let settings = Settings {
            layout: specs.layout("x")?,
            algorithm: self.algorithm.map(|algorithm| algorithm.name().into()),
            packed: self.packed && !settings.is_backward(),
            precision: self.precision,
            scratch_limit: self.scratch_limit,
            ..settings
        };
        if self.transposed { ops::problem(fields.retagged::<true>(), settings) } else { ops::problem(fields, settings) }
    }
}

args! {
    /// The operands of a [`Conv`].
    ConvArgs(x, w, y)
    optional {
        /// One value for each output channel.
        bias,
        /// Shaped like `y`; added before the activation.
        residual,
        /// Receives the value before the activation, which the backward pass needs unless that is none or ReLU.
        before_activation,
    }
}

args! {
    /// The operands of a [`Conv`]'s backward pass. Give a tensor for each gradient that is wanted.
    ConvBackwardArgs(dy)
    optional {
        /// The forward pass's input. Without `dw`, `dx` can stand in for it.
        x,
        /// The forward pass's filter. Without `dx`, `dw` can stand in for it.
        w,
        /// The forward pass's result, which ReLU needs.
        y,
        /// What the forward pass kept, which other activations need.
        before_activation,
        /// Receives the gradient of the input.
        dx,
        /// Receives the gradient of the filter.
        dw,
        /// Receives the gradient of the bias.
        dbias,
        /// Receives the gradient of the residual.
        dresidual,
    }
}

family!(Conv, ConvArgs, backward ConvBackwardArgs, inputs(x, w));

impl<'a> ConvArgs<'a> {
    /// The operands for a plan that was made with [`Conv::packed`].
    pub fn packed(x: &'a Tensor, w: &'a PackedWeights, y: &'a Tensor) -> Self {
        Self(Bindings { packed: Some(w), ..Bindings::default() }.tensor("x", x).tensor("y", y))
    }
}
