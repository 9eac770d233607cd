//! Functions of two tensors.

use crate::api::macros::{args, family};
use crate::api::options::{Number, following_layout};
use crate::api::specs::{Describe, Specs};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops;
use crate::ops::elementwise::{BinaryFields, BinaryFunction, SelectFields};
use crate::plan::{Interface, Problem, Settings};
use crate::shape::broadcast_shapes;

/// A function of `a` and `b`, which broadcast against each other. It takes any strides, and `y` may be either.
///
/// If their dtypes differ, `apply` gives the wider, a float rather than an integer, and f32 for f16 with bf16.
/// Comparisons and logic give `bool`, and have no backward pass.
///
/// Arithmetic is exact if `a`, `b` and `y` are integers or bools. It wraps, and dividing by 0 gives 0.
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

    /// a / b. For integers, `apply` gives f32.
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

    /// a / b, rounded toward 0.
    pub fn div_trunc() -> Self {
        Self::of(BinaryFunction::DivTrunc)
    }

    /// a / b, rounded down.
    pub fn div_floor() -> Self {
        Self::of(BinaryFunction::DivFloor)
    }

    /// What [`Binary::div_trunc`] leaves, which has the sign of a.
    pub fn fmod() -> Self {
        Self::of(BinaryFunction::Fmod)
    }

    /// What [`Binary::div_floor`] leaves, which has the sign of b.
    pub fn remainder() -> Self {
        Self::of(BinaryFunction::Remainder)
    }

    /// a to the power b. A negative power of an integer is 0, unless that is 1 or −1.
    pub fn pow() -> Self {
        Self::of(BinaryFunction::Pow)
    }

    /// a where it is positive, and a · b elsewhere: PReLU. For a slope in each channel of images, b is `[channels, 1, 1]`.
    pub fn prelu() -> Self {
        Self::of(BinaryFunction::Prelu)
    }

    /// Whether neither is 0.
    pub fn logical_and() -> Self {
        Self::of(BinaryFunction::LogicalAnd)
    }

    /// Whether either is not 0.
    pub fn logical_or() -> Self {
        Self::of(BinaryFunction::LogicalOr)
    }

    /// Whether just one is 0.
    pub fn logical_xor() -> Self {
        Self::of(BinaryFunction::LogicalXor)
    }

    /// a & b, of integers or bools.
    pub fn bitwise_and() -> Self {
        Self::of(BinaryFunction::BitwiseAnd)
    }

    /// a | b, of integers or bools.
    pub fn bitwise_or() -> Self {
        Self::of(BinaryFunction::BitwiseOr)
    }

    /// a ^ b, of integers or bools.
    pub fn bitwise_xor() -> Self {
        Self::of(BinaryFunction::BitwiseXor)
    }

    /// a << b, of integers. A count that is negative, or too large, gives 0.
    pub fn shift_left() -> Self {
        Self::of(BinaryFunction::ShiftLeft)
    }

    /// a >> b, of integers, keeping the sign. A count that is negative, or too large, gives 0 or −1.
    pub fn shift_right() -> Self {
        Self::of(BinaryFunction::ShiftRight)
    }

    /// `alpha`·a + `beta`·b. If a, b or the result is a float, a run may give other weights.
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

family!(Binary, BinaryArgs, backward BinaryBackwardArgs, inputs(a, b));
family!(Select, SelectArgs, backward SelectBackwardArgs, inputs(condition, a, b));

/// Names each operand's dtype. That of a `y` that the caller did not give is `result` of the inputs' common one.
fn with_dtypes(specs: Specs<'_>, mut settings: Settings, result: impl Fn(DType) -> DType) -> Result<Settings> {
    let (a, b) = (specs.get("a")?.dtype(), specs.get("b")?.dtype());
    let y = specs.optional("y").map_or(result(a.promoted(b)), |y| y.dtype());
    settings.dtypes.extend([("b".into(), b), ("y".into(), y)]);
    Ok(settings)
}

impl Describe for Binary {
    fn interface(&self) -> &'static Interface {
        Interface::of::<BinaryFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (a, b) = (specs.shape("a")?, specs.shape("b")?);
        let [alpha, beta] = self.weights.map(|weight| weight.map(|number| number.0));
        let settings = following_layout(specs, settings, &broadcast_shapes(&a, &b)?)?;
        let has_fraction = [alpha, beta].into_iter().flatten().any(|weight| weight.fract() != 0.0);
        let settings = with_dtypes(specs, settings, |common| match self.function {
            function if function.gives_bool() => DType::Bool,
            function if (function == BinaryFunction::Div || has_fraction) && !common.is_float() => DType::F32,
            _ => common,
        })?;
        ops::problem(BinaryFields { a, b, function: self.function, alpha, beta }, settings)
    }
}

impl Describe for Select {
    fn interface(&self) -> &'static Interface {
        Interface::of::<SelectFields>()
    }

    fn only_moves(&self) -> bool {
        true
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (condition, a, b) = (specs.shape("condition")?, specs.shape("a")?, specs.shape("b")?);
        let y = broadcast_shapes(&condition, &broadcast_shapes(&a, &b)?)?;
        let settings = following_layout(specs, settings, &y)?;
        ops::problem(SelectFields { condition, a, b }, with_dtypes(specs, settings, |common| common)?)
    }
}
