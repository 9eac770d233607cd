//! Pooling.

use std::convert::identity;

use crate::api::macros::{args, family, setters};
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::PerAxis;
use crate::ops::{self, pool};
use crate::plan::{Interface, Problem, Settings};

/// The largest element of each window of `[batch, channels, spatial...]`, with one to three spatial axes.
///
/// NaN wins, and the first of equal elements gets the gradient. The result has the layout of `x`.
///
/// ```
/// # use clprim::{Device, MaxPool, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 1, 5], &[1.0f32, 4.0, 2.0, 0.0, 3.0])?;
/// assert_eq!(MaxPool::new(3).stride(2).padding(1).apply(&x)?.to_vec::<f32>()?, [4.0, 4.0, 3.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct MaxPool {
    kernel: PerAxis,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    ceil_mode: bool,
}

/// The mean of each window of `[batch, channels, spatial...]`, with one to three spatial axes.
///
/// ```
/// # use clprim::{AvgPool, Device, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 1, 5], &[1.0f32, 2.0, 3.0, 4.0, 5.0])?;
/// assert_eq!(AvgPool::new(2).ceil_mode(true).apply(&x)?.to_vec::<f32>()?, [1.5, 3.5, 5.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct AvgPool {
    kernel: PerAxis,
    stride: PerAxis,
    padding: PerAxis,
    ceil_mode: bool,
    count_include_pad: bool,
}

/// Average pooling to a given spatial size. Size 1 is global average pooling.
///
/// ```
/// # use clprim::{AdaptiveAvgPool, Device, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 1, 2, 2], &[1.0f32, 2.0, 3.0, 6.0])?;
/// assert_eq!(AdaptiveAvgPool::new(1).apply(&x)?.to_vec::<f32>()?, [3.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct AdaptiveAvgPool {
    size: PerAxis,
}

/// Max pooling to a given spatial size, over the windows of [`AdaptiveAvgPool`].
///
/// ```
/// # use clprim::{AdaptiveMaxPool, Device, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 1, 5], &[1.0f32, 4.0, 2.0, 0.0, 3.0])?;
/// assert_eq!(AdaptiveMaxPool::new(2).apply(&x)?.to_vec::<f32>()?, [4.0, 3.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct AdaptiveMaxPool {
    size: PerAxis,
}

impl MaxPool {
    /// Windows of size `kernel`.
    pub fn new(kernel: impl Into<PerAxis>) -> Self {
        let kernel: PerAxis = kernel.into();
        Self { stride: kernel.clone(), kernel, padding: PerAxis::zero(), dilation: PerAxis::one(), ceil_mode: false }
    }

    setters! {
        /// The step between windows; the kernel's size by default.
        stride: impl Into<PerAxis> => Into::into;
        /// The padding on both sides, at most half the kernel; 0 by default.
        padding: impl Into<PerAxis> => Into::into;
        /// Whether a last window may hang over the end; false by default.
        ceil_mode: bool => identity;
        /// The step between a window's elements; 1 by default.
        dilation: impl Into<PerAxis> => Into::into;
    }
}

impl AvgPool {
    /// Windows of size `kernel`.
    pub fn new(kernel: impl Into<PerAxis>) -> Self {
        let kernel: PerAxis = kernel.into();
        Self { stride: kernel.clone(), kernel, padding: PerAxis::zero(), ceil_mode: false, count_include_pad: true }
    }

    setters! {
        /// The step between windows; the kernel's size by default.
        stride: impl Into<PerAxis> => Into::into;
        /// The padding on both sides, at most half the kernel; 0 by default.
        padding: impl Into<PerAxis> => Into::into;
        /// Whether a last window may hang over the end; false by default.
        ceil_mode: bool => identity;
        /// Whether the padding counts in the divisor; true by default.
        count_include_pad: bool => identity;
    }
}

impl AdaptiveAvgPool {
    /// A result whose spatial axes have this size.
    pub fn new(size: impl Into<PerAxis>) -> Self {
        Self { size: size.into() }
    }
}

impl AdaptiveMaxPool {
    /// A result whose spatial axes have this size.
    pub fn new(size: impl Into<PerAxis>) -> Self {
        Self { size: size.into() }
    }
}

args! {
    /// The tensors of one run of [`MaxPool`] or [`AdaptiveMaxPool`].
    MaxPoolArgs(x, y)
    optional {
        /// Receives each maximum's row-major position within its channel, for the backward pass: i32 or i64, like `y`.
        indices,
    }
}
args! {
    /// The tensors of the backward pass of [`MaxPool`] or [`AdaptiveMaxPool`].
    MaxPoolBackwardArgs(indices, dy, dx)
}
args! {
    /// The tensors of one run of [`AvgPool`] or [`AdaptiveAvgPool`].
    AvgPoolArgs(x, y)
}
args! {
    /// The tensors of the backward pass of [`AvgPool`] or [`AdaptiveAvgPool`].
    AvgPoolBackwardArgs(dy, dx)
}

family!(MaxPool, MaxPoolArgs, backward MaxPoolBackwardArgs, inputs(x));
family!(AdaptiveMaxPool, MaxPoolArgs, backward MaxPoolBackwardArgs, inputs(x));
family!(AvgPool, AvgPoolArgs, backward AvgPoolBackwardArgs, inputs(x));
family!(AdaptiveAvgPool, AvgPoolArgs, backward AvgPoolBackwardArgs, inputs(x));

impl Describe for MaxPool {
    fn interface(&self) -> &'static Interface {
        Interface::of::<pool::MaxPoolFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Self { kernel, stride, padding, dilation, ceil_mode } = self.clone();
        let fields =
            pool::MaxPoolFields { x: specs.shape("x")?, kernel, stride: Some(stride), padding, dilation, ceil_mode };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}

impl Describe for AvgPool {
    fn interface(&self) -> &'static Interface {
        Interface::of::<pool::AvgPoolFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (x, Self { kernel, stride, padding, ceil_mode, count_include_pad }) = (specs.shape("x")?, self.clone());
        let fields = pool::AvgPoolFields { x, kernel, stride: Some(stride), padding, ceil_mode, count_include_pad };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}

impl Describe for AdaptiveAvgPool {
    fn interface(&self) -> &'static Interface {
        Interface::of::<pool::AdaptiveAvgPoolFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let fields = pool::AdaptiveAvgPoolFields { x: specs.shape("x")?, size: self.size.clone() };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}

impl Describe for AdaptiveMaxPool {
    fn interface(&self) -> &'static Interface {
        Interface::of::<pool::AdaptiveMaxPoolFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let fields = pool::AdaptiveMaxPoolFields { x: specs.shape("x")?, size: self.size.clone() };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}
