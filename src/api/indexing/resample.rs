//! Padding and interpolation.

use crate::api::macros::{args, family, setters};
use crate::api::options::Number;
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::PerAxis;
use crate::ops::{
    self,
    indexing::{InterpolateFields, Interpolation, Literal, NearestRounding, PadFields, PadMode, ResizeCoordinates},
};
use crate::plan::{Interface, Problem, Settings};

/// Adds elements before and after axes, or takes them away. The backward pass takes up to three such axes.
///
/// ```
/// # use clprim::{Device, Pad, PadMode, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[3], &[1.0f32, 2.0, 3.0])?;
/// let y = Pad::new(&[[2, 1]]).mode(PadMode::Reflect).apply(&x)?;
/// assert_eq!(y.to_vec::<f32>()?, [3.0, 2.0, 1.0, 2.0, 3.0, 2.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Pad {
    padding: Vec<[i64; 2]>,
    mode: PadMode,
    value: Literal,
}

impl Pad {
    /// Zeros: `[before, after]` for each of the last axes, in the order of the shape.
    pub fn new(padding: &[[usize; 2]]) -> Self {
        Self::signed(&Vec::from_iter(
            padding.iter().map(|sides| sides.map(|side| side.try_into().unwrap_or(isize::MAX))),
        ))
    }

    /// The same, where a negative number takes elements away.
    pub fn signed(padding: &[[isize; 2]]) -> Self {
        let padding = padding.iter().map(|sides| sides.map(|side| side as i64)).collect();
        Self { padding, mode: PadMode::Constant, value: Literal::zero() }
    }

    /// What the new elements hold.
    pub fn mode(self, mode: PadMode) -> Self {
        Self { mode, ..self }
    }

    /// The value of [`PadMode::Constant`]. The other modes do not use it.
    pub fn value(self, value: f64) -> Self {
        Self { value: Literal::Real(value), ..self }
    }

    /// The same, for an integer that an `f64` would round.
    pub fn integer_value(self, value: i64) -> Self {
        Self { value: Literal::Integer(value), ..self }
    }
}

impl Describe for Pad {
    fn interface(&self) -> &'static Interface {
        Interface::of::<PadFields>()
    }

    fn only_moves(&self) -> bool {
        true
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (padding, value) = (self.padding.clone(), self.value);
        let fields = PadFields { x: specs.shape("x")?, padding, mode: self.mode, value };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}

args! {
    /// The tensors of one run of [`Pad`].
    PadArgs(x, y)
}

args! {
    /// The tensors of [`Pad`]'s backward pass.
    PadBackwardArgs(dy, dx)
}

family!(Pad, PadArgs, backward PadBackwardArgs, inputs(x));

/// Resizes the 1, 2 or 3 spatial axes of a [batch, channels, …] tensor, as PyTorch's `interpolate` does.
///
/// ```
/// # use clprim::{Device, Interpolate, Interpolation, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 1, 1, 2], &[0.0f32, 4.0])?;
/// let y = Interpolate::new([1, 4]).mode(Interpolation::Bilinear).apply(&x)?;
/// assert_eq!(y.to_vec::<f32>()?, [0.0, 1.0, 3.0, 4.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Interpolate {
    size: PerAxis,
    mode: Interpolation,
    align_corners: bool,
    scale: Option<Vec<Number>>,
    coordinates: Option<ResizeCoordinates>,
    rounding: Option<NearestRounding>,
    cubic_coefficient: Option<Number>,
}

impl Interpolate {
    /// To this spatial size, by the nearest element.
    pub fn new(size: impl Into<PerAxis>) -> Self {
        Self {
            size: size.into(),
            mode: Interpolation::Nearest,
            align_corners: false,
            scale: None,
            coordinates: None,
            rounding: None,
            cubic_coefficient: None,
        }
    }

    /// How values between the input's elements are found.
    pub fn mode(self, mode: Interpolation) -> Self {
        Self { mode, ..self }
    }

    /// Unless the mode is nearest: whether the corner elements' centres coincide, rather than their outer edges.
    pub fn align_corners(self, align_corners: bool) -> Self {
        Self { align_corners, ..self }
    }

    /// A factor for each spatial axis that places the outputs, in place of the ratio of the sizes. It changes no size.
    pub fn scale(self, scale: &[f64]) -> Self {
        Self { scale: Some(scale.iter().copied().map(Number).collect()), ..self }
    }

    setters! {
        /// Where the outputs lie: by default `Asymmetric` for the nearest element, and otherwise `HalfPixel`.
        coordinates: ResizeCoordinates => Some;
        /// Which element is the nearest.
        rounding: NearestRounding => Some;
        /// The parameter of [`Interpolation::Bicubic`]; −0.75 by default.
        cubic_coefficient: f64 => |a| Some(Number(a));
    }
}

impl Describe for Interpolate {
    fn interface(&self) -> &'static Interface {
        Interface::of::<InterpolateFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Self { size, mode, align_corners, scale, coordinates, rounding, cubic_coefficient } = self.clone();
        let (x, scale) = (specs.shape("x")?, scale.map(|scale| scale.iter().map(|factor| factor.0).collect()));
        let cubic_coefficient = cubic_coefficient.map(|a| a.0);
        let fields =
            InterpolateFields { x, size, mode, align_corners, scale, coordinates, rounding, cubic_coefficient };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}

args! {
    /// The tensors of one run of [`Interpolate`].
    InterpolateArgs(x, y)
}

args! {
    /// The tensors of [`Interpolate`]'s backward pass.
    InterpolateBackwardArgs(dy, dx)
}

family!(Interpolate, InterpolateArgs, backward InterpolateBackwardArgs, inputs(x));
