//! Reversing and rotating axes.

use crate::api::macros::{args, family};
use crate::api::options::wide_axes;
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::{
    self,
    indexing::{FlipFields, RollFields},
};
use crate::plan::{Interface, Problem, Settings};

/// Reverses some axes.
///
/// ```
/// # use clprim::{Device, Flip, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[2, 2], &[1u8, 2, 3, 4])?;
/// assert_eq!(Flip::new(&[-1]).apply(&x)?.to_vec::<u8>()?, [2, 1, 4, 3]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Flip {
    axes: Vec<i64>,
}

/// Moves the elements along some axes. Those that pass the end come in at the start.
///
/// ```
/// # use clprim::{Device, Roll, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[4], &[1u8, 2, 3, 4])?;
/// assert_eq!(Roll::new(&[0], &[1]).apply(&x)?.to_vec::<u8>()?, [4, 1, 2, 3]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Roll {
    axes: Vec<i64>,
    shifts: Vec<i64>,
}

impl Flip {
    /// A negative axis counts from the end.
    pub fn new(axes: &[isize]) -> Self {
        Self { axes: wide_axes(axes) }
    }
}

impl Roll {
    /// Each of `axes` moves by its entry of `shifts`. A negative axis counts from the end.
    pub fn new(axes: &[isize], shifts: &[isize]) -> Self {
        Self { axes: wide_axes(axes), shifts: wide_axes(shifts) }
    }
}

impl Describe for Flip {
    fn interface(&self) -> &'static Interface {
        Interface::of::<FlipFields>()
    }

    fn only_moves(&self) -> bool {
        true
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let fields = FlipFields { x: specs.shape("x")?, axes: self.axes.clone() };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}

impl Describe for Roll {
    fn interface(&self) -> &'static Interface {
        Interface::of::<RollFields>()
    }

    fn only_moves(&self) -> bool {
        true
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let fields = RollFields { x: specs.shape("x")?, axes: self.axes.clone(), shifts: self.shifts.clone() };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}

args! {
    /// The tensors of one run of [`Flip`] or [`Roll`].
    ReorderArgs(x, y)
}

args! {
    /// The tensors of the backward pass of [`Flip`] or [`Roll`].
    ReorderBackwardArgs(dy, dx)
}

family!(Flip, ReorderArgs, backward ReorderBackwardArgs, inputs(x));
family!(Roll, ReorderArgs, backward ReorderBackwardArgs, inputs(x));
