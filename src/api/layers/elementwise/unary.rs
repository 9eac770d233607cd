//! Functions of one tensor.

use crate::api::macros::{args, family};
use crate::api::options::{Number, following_layout};
use crate::api::specs::{Describe, Specs};
use crate::dtype::DType;
use crate::engines::activation::Activation;
use crate::error::Result;
use crate::ops;
use crate::ops::elementwise::{Function, UnaryFields, UnaryFunction};
use crate::plan::{Interface, Problem, Settings};

/// A function of each element of `x`. It takes any strides, and `y` may be `x`.
///
/// Integers stay exact through the functions that take integers to integers. Through the others, or with a constant
/// that is not whole, `apply` gives f32.
///
/// ```
/// # use clprim::{Activation, Device, Tensor, Unary, UnaryArgs};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[3], &[-2.0f32, 0.5, 3.0])?;
/// Unary::new(Activation::Relu).run(UnaryArgs::new(&x, &x))?;
/// assert_eq!(Unary::clamp(0.25, 1.0).apply(&x)?.to_vec::<f32>()?, [0.25, 0.5, 1.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Unary {
    function: UnaryFunction,
    constants: [Option<Number>; 2],
}

fn up_to_two(constants: &[f64]) -> [Option<Number>; 2] {
    // In a problem, the largest f64 stands for infinity.
    [0, 1].map(|index| constants.get(index).map(|constant| Number(constant.clamp(f64::MIN, f64::MAX))))
}

impl Unary {
    /// An activation.
    pub fn new(activation: Activation) -> Self {
        Self { function: UnaryFunction::Activation(activation), constants: [None; 2] }
    }

    /// The magnitude.
    pub fn abs() -> Self {
        Self::of(Function::Abs, &[])
    }

    /// eˣ.
    pub fn exp() -> Self {
        Self::of(Function::Exp, &[])
    }

    /// The natural logarithm.
    pub fn log() -> Self {
        Self::of(Function::Log, &[])
    }

    /// The square root.
    pub fn sqrt() -> Self {
        Self::of(Function::Sqrt, &[])
    }

    /// The sine.
    pub fn sin() -> Self {
        Self::of(Function::Sin, &[])
    }

    /// The cosine.
    pub fn cos() -> Self {
        Self::of(Function::Cos, &[])
    }

    /// −x.
    pub fn neg() -> Self {
        Self::of(Function::Neg, &[])
    }

    /// −1, 0 or 1. That of NaN is 0.
    pub fn sign() -> Self {
        Self::of(Function::Sign, &[])
    }

    /// Rounds down.
    pub fn floor() -> Self {
        Self::of(Function::Floor, &[])
    }

    /// Rounds up.
    pub fn ceil() -> Self {
        Self::of(Function::Ceil, &[])
    }

    /// Rounds to the nearest whole number, and halves to the even one.
    pub fn round() -> Self {
        Self::of(Function::Round, &[])
    }

    /// Rounds toward 0.
    pub fn trunc() -> Self {
        Self::of(Function::Trunc, &[])
    }

    /// 1 / x.
    pub fn reciprocal() -> Self {
        Self::of(Function::Reciprocal, &[])
    }

    /// 1 / √x.
    pub fn rsqrt() -> Self {
        Self::of(Function::Rsqrt, &[])
    }

    /// eˣ − 1, accurate near 0.
    pub fn expm1() -> Self {
        Self::of(Function::Expm1, &[])
    }

    /// log(1 + x), accurate near 0.
    pub fn log1p() -> Self {
        Self::of(Function::Log1p, &[])
    }

    /// The error function.
    pub fn erf() -> Self {
        Self::of(Function::Erf, &[])
    }

    /// Whether x is 0, as a `bool`. It has no backward pass.
    pub fn logical_not() -> Self {
        Self::of(Function::LogicalNot, &[])
    }

    /// An integer or a `bool` with every bit flipped. It has no backward pass.
    pub fn bitwise_not() -> Self {
        Self::of(Function::BitwiseNot, &[])
    }

    /// x to the power `exponent`. A negative power of an integer is 0, unless that is 1 or −1.
    pub fn pow(exponent: f64) -> Self {
        Self::of(Function::Pow, &[exponent])
    }

    /// x where it is positive, and `alpha`·(eˣ − 1) elsewhere.
    pub fn elu(alpha: f64) -> Self {
        Self::of(Function::Elu, &[alpha])
    }

    /// log(1 + exp(`beta`·x)) / `beta`, or x where `beta`·x is over `threshold`. PyTorch's defaults are 1 and 20.
    pub fn softplus(beta: f64, threshold: f64) -> Self {
        Self::of(Function::Softplus, &[beta, threshold])
    }

    /// x where it is positive, and `slope`·x elsewhere.
    pub fn leaky_relu(slope: f64) -> Self {
        Self { constants: [Some(Number(slope)), None], ..Self::of(Function::LeakyRelu, &[]) }
    }

    /// x, limited to between `low` and `high`, which may be infinite.
    pub fn clamp(low: f64, high: f64) -> Self {
        Self::of(Function::Clamp, &[low, high])
    }

    /// `value` where x is at most `threshold`, and x elsewhere.
    pub fn threshold(threshold: f64, value: f64) -> Self {
        Self::of(Function::Threshold, &[threshold, value])
    }

    fn of(function: Function, constants: &[f64]) -> Self {
        Self { function: UnaryFunction::Other(function), constants: up_to_two(constants) }
    }
}

args! {
    /// The tensors of one run of [`Unary`]. `y` may be `x`.
    UnaryArgs(x, y)
}
args! {
    /// The tensors of [`Unary`]'s backward pass. For ReLU, the forward pass's result serves as `x` too.
    /// `dx` may be `dy`.
    UnaryBackwardArgs(x, dy, dx)
}

family!(Unary, UnaryArgs, backward UnaryBackwardArgs, inputs(x));

impl Describe for Unary {
    fn interface(&self) -> &'static Interface {
        Interface::of::<UnaryFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, [alpha, beta]) = (specs.shape("x")?, self.constants.map(|constant| constant.map(|number| number.0)));
        let mut settings = following_layout(specs, settings, &x)?;
        let has_fraction = [alpha, beta].into_iter().flatten().any(|constant| constant.fract() != 0.0);
        let widened = (has_fraction && !settings.dtype.is_float()).then_some(DType::F32);
        settings.dtypes.extend(specs.optional("y").map(|y| y.dtype()).or(widened).map(|dtype| ("y".into(), dtype)));
        ops::problem(UnaryFields { x, function: self.function, alpha, beta }, settings)
    }
}
