//! Functions of each element.

use crate::api::macros::{args, family};
use crate::api::options::{Number, following_layout, promoting};
use crate::api::specs::{Describe, Specs};
use crate::engines::activation::Activation;
use crate::error::Result;
use crate::ops;
use crate::ops::elementwise::{BinaryFields, BinaryFunction, Function, SelectFields, UnaryFields, UnaryFunction};
use crate::plan::{Interface, Problem, Settings};
use crate::shape::broadcast_shapes;

/// A function of each element of `x`. It takes any strides, and `y` may be `x`.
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

/// A function of `a` and `b`, which broadcast against each other. It takes any strides, and `y` may be either.
///
/// If their floating types differ, `apply` gives f32. A comparison gives `bool`, and has no backward pass.
///
/// ```
/// # use clprim::{Binary, Device, Tensor};
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 1], &[10.0f32, 20.0])?;
/// let b = Tensor::from_slice(&device, &[2], &[1.0f32, 2.0])?;
/// assert_eq!(Binary::add().apply(&a, &b)?.to_vec::<f32>()?, [11.0, 12.0, 21.0, 22.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Binary {
    function: BinaryFunction,
    weights: [Option<Number>; 2],
}

/// `a` where the `bool` tensor `condition` holds, and `b` elsewhere. All three broadcast.
///
/// ```
/// # use clprim::{Binary, Device, Select, Tensor};
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2], &[1.0f32, 5.0])?;
/// let b = Tensor::from_slice(&device, &[2], &[3.0f32, 4.0])?;
/// let smaller = Select::new().apply(&Binary::less().apply(&a, &b)?, &a, &b)?;
/// assert_eq!(smaller.to_vec::<f32>()?, [1.0, 4.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
#[non_exhaustive]
pub struct Select {}

fn up_to_two(constants: &[f64]) -> [Option<Number>; 2] {
    // A problem is JSON, which has no infinity; the largest f64 becomes one again in f32.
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

impl Binary {
    /// a + b.
    pub fn add() -> Self {
        Self::of(BinaryFunction::Add)
    }

    /// a − b.
    pub fn sub() -> Self {
        Self::of(BinaryFunction::Sub)
    }

    /// a · b.
    pub fn mul() -> Self {
        Self::of(BinaryFunction::Mul)
    }

    /// a / b.
    pub fn div() -> Self {
        Self::of(BinaryFunction::Div)
    }

    /// The larger, or NaN if either is. Equals share the gradient.
    pub fn max() -> Self {
        Self::of(BinaryFunction::Max)
    }

    /// The smaller, or NaN if either is. Equals share the gradient.
    pub fn min() -> Self {
        Self::of(BinaryFunction::Min)
    }

    /// a = b.
    pub fn equal() -> Self {
        Self::of(BinaryFunction::Equal)
    }

    /// a ≠ b.
    pub fn not_equal() -> Self {
        Self::of(BinaryFunction::NotEqual)
    }

    /// a < b.
    pub fn less() -> Self {
        Self::of(BinaryFunction::Less)
    }

    /// a ≤ b.
    pub fn less_equal() -> Self {
        Self::of(BinaryFunction::LessEqual)
    }

    /// a > b.
    pub fn greater() -> Self {
        Self::of(BinaryFunction::Greater)
    }

    /// a ≥ b.
    pub fn greater_equal() -> Self {
        Self::of(BinaryFunction::GreaterEqual)
    }

    /// `alpha`·a + `beta`·b. A run may give other weights.
    pub fn weighted_sum(alpha: f64, beta: f64) -> Self {
        Self { function: BinaryFunction::WeightedSum, weights: [Some(Number(alpha)), Some(Number(beta))] }
    }

    fn of(function: BinaryFunction) -> Self {
        Self { function, weights: [None; 2] }
    }
}

impl Select {
    /// It has no options.
    pub fn new() -> Self {
        Self {}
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
args! {
    /// The tensors and scalars of one run of [`Binary`].
    BinaryArgs(a, b, y)
    scalars {
        /// A weighted sum's weight for `a`, in this run.
        alpha: f64,
        /// A weighted sum's weight for `b`, in this run.
        beta: f64,
    }
}
args! {
    /// The tensors and scalars of [`Binary`]'s backward pass.
    BinaryBackwardArgs(a, b, dy)
    optional {
        /// Receives the gradient of `a`, summed over the axes that `a` was broadcast along.
        da,
        /// Receives the gradient of `b`, summed likewise.
        db,
    }
    scalars {
        /// The weight for `a` that the forward pass had.
        alpha: f64,
        /// The weight for `b` that the forward pass had.
        beta: f64,
    }
}
args! {
    /// The tensors of one run of [`Select`].
    SelectArgs(condition, a, b, y)
}
args! {
    /// The tensors of [`Select`]'s backward pass.
    SelectBackwardArgs(condition, a, b, dy)
    optional {
        /// Receives the gradient of `a`.
        da,
        /// Receives the gradient of `b`.
        db,
    }
}

family!(Unary, UnaryArgs, backward UnaryBackwardArgs, inputs(x));
family!(Binary, BinaryArgs, backward BinaryBackwardArgs, inputs(a, b));
family!(Select, SelectArgs, backward SelectBackwardArgs, inputs(condition, a, b));

impl Describe for Unary {
    fn interface(&self) -> &'static Interface {
        Interface::of::<UnaryFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, [alpha, beta]) = (specs.shape("x")?, self.constants.map(|constant| constant.map(|number| number.0)));
        let settings = following_layout(specs, settings, &x)?;
        ops::problem(UnaryFields { x, function: self.function, alpha, beta }, settings)
    }
}

impl Describe for Binary {
    fn interface(&self) -> &'static Interface {
        Interface::of::<BinaryFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (a, b) = (specs.shape("a")?, specs.shape("b")?);
        let [alpha, beta] = self.weights.map(|weight| weight.map(|number| number.0));
        let settings = following_layout(specs, settings, &broadcast_shapes(&a, &b)?)?;
        let settings = if self.function.is_comparison() { settings } else { promoting(specs, settings) };
        ops::problem(BinaryFields { a, b, function: self.function, alpha, beta }, settings)
    }
}

impl Describe for Select {
    fn interface(&self) -> &'static Interface {
        Interface::of::<SelectFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (condition, a, b) = (specs.shape("condition")?, specs.shape("a")?, specs.shape("b")?);
        let y = broadcast_shapes(&condition, &broadcast_shapes(&a, &b)?)?;
        let settings = following_layout(specs, settings, &y)?;
        ops::problem(SelectFields { condition, a, b }, promoting(specs, settings))
    }
}
