//! Overwriting some elements with one value.

use crate::api::macros::{args, family};
use crate::api::options::following_layout;
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::{
    self,
    indexing::{Literal, MaskedFillFields, TriangleFields},
};
use crate::plan::{Interface, Problem, Settings};

/// `x`, with one value wherever `mask` is true. The mask is bool, and broadcasts to `x`. `y` may be `x`.
///
/// ```
/// # use clprim::{Device, MaskedFill, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
/// let mask = Tensor::from_slice(&device, &[2], &[false, true])?;
/// assert_eq!(MaskedFill::new(-9.0).apply(&x, &mask)?.to_vec::<f32>()?, [1.0, -9.0, 3.0, -9.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct MaskedFill {
    value: Literal,
}

impl MaskedFill {
    /// Fills with `value`. In a tensor of integers it loses its fraction, and must fit.
    pub fn new(value: f64) -> Self {
        Self { value: Literal::Real(value) }
    }

    /// The same, for an integer that an `f64` would round.
    pub fn integer(value: i64) -> Self {
        Self { value: Literal::Integer(value) }
    }
}

impl Describe for MaskedFill {
    fn interface(&self) -> &'static Interface {
        Interface::of::<MaskedFillFields>()
    }

    fn only_moves(&self) -> bool {
        true
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let fields = MaskedFillFields { x: specs.shape("x")?, mask: specs.shape("mask")?, value: self.value };
        let settings = following_layout(specs, settings, &fields.x)?;
        ops::problem(fields, settings)
    }
}

args! {
    /// The tensors of one run of [`MaskedFill`].
    MaskedFillArgs(x, mask, y)
}

args! {
    /// The tensors of [`MaskedFill`]'s backward pass.
    MaskedFillBackwardArgs(mask, dy, dx)
}

family!(MaskedFill, MaskedFillArgs, backward MaskedFillBackwardArgs, inputs(x, mask));

/// Keeps a triangle of each matrix in the last two axes, and makes the rest zero. `y` may be `x`.
///
/// ```
/// # use clprim::{Device, Tensor, Triangle};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[2, 2], &[true; 4])?;
/// assert_eq!(Triangle::lower().apply(&x)?.to_vec::<bool>()?, [true, false, true, true]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Triangle {
    upper: bool,
    diagonal: isize,
}

impl Triangle {
    /// Keeps the diagonal and what is below it, as `tril` does.
    pub fn lower() -> Self {
        Self { upper: false, diagonal: 0 }
    }

    /// Keeps the diagonal and what is above it, as `triu` does.
    pub fn upper() -> Self {
        Self { upper: true, diagonal: 0 }
    }

    /// Which diagonal is the triangle's edge: 0 is the main one, and 1 the next above it.
    pub fn diagonal(self, diagonal: isize) -> Self {
        Self { diagonal, ..self }
    }
}

impl Describe for Triangle {
    fn interface(&self) -> &'static Interface {
        Interface::of::<TriangleFields>()
    }

    fn only_moves(&self) -> bool {
        true
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        ops::problem(
            TriangleFields { x: specs.shape("x")?, upper: self.upper, diagonal: self.diagonal as i64 },
            settings,
        )
    }
}

args! {
    /// The tensors of one run of [`Triangle`].
    TriangleArgs(x, y)
}

args! {
    /// The tensors of [`Triangle`]'s backward pass.
    TriangleBackwardArgs(dy, dx)
}

family!(Triangle, TriangleArgs, backward TriangleBackwardArgs, inputs(x));
