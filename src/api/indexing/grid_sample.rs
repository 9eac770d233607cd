//! Sampling images at the points of a grid.

use std::convert::identity;

use crate::api::macros::{args, family, setters};
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::{
    self,
    indexing::{GridPadding, GridSampleFields, Interpolation},
};
use crate::plan::{Interface, Problem, Settings};

/// Samples [batch, channels, spatial…] at the points of a grid, as PyTorch's `grid_sample` does.
///
/// `grid` is [batch, the result's spatial…, coordinates]. A point has a coordinate from −1 to 1 for each of the 1, 2 or 3
/// spatial axes, the last axis's first.
///
/// ```
/// # use clprim::{Device, GridSample, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 1, 2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
/// let grid = Tensor::from_slice(&device, &[1, 1, 2, 2], &[0.0f32, 0.0, 1.0, -1.0])?;
/// assert_eq!(GridSample::new().align_corners(true).apply(&x, &grid)?.to_vec::<f32>()?, [2.5, 2.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct GridSample {
    mode: Interpolation,
    padding: GridPadding,
    align_corners: bool,
}

impl Default for GridSample {
    fn default() -> Self {
        Self::new()
    }
}

impl GridSample {
    /// Bilinear, with zeros outside the image.
    pub fn new() -> Self {
        Self { mode: Interpolation::Bilinear, padding: GridPadding::Zeros, align_corners: false }
    }

    setters! {
        /// How values between pixels are found. [`Interpolation::Bicubic`] takes up to two spatial axes.
        mode: Interpolation => identity;
        /// What lies outside the image.
        padding: GridPadding => identity;
        /// Whether −1 and 1 are the centres of the corner pixels, rather than their outer edges; false by default.
        align_corners: bool => identity;
    }
}

impl Describe for GridSample {
    fn interface(&self) -> &'static Interface {
        Interface::of::<GridSampleFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Self { mode, padding, align_corners } = self.clone();
        let fields =
            GridSampleFields { x: specs.shape("x")?, grid: specs.shape("grid")?, mode, padding, align_corners };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}

args! {
    /// The tensors of one run of [`GridSample`].
    GridSampleArgs(x, grid, y)
}

args! {
    /// The tensors of [`GridSample`]'s backward pass.
    GridSampleBackwardArgs(x, grid, dy)
    optional {
        /// Receives the gradient of `x`, with the same bits in every run.
        dx,
        /// Receives the gradient of `grid`.
        dgrid,
    }
}

family!(GridSample, GridSampleArgs, backward GridSampleBackwardArgs, inputs(x, grid));
