//! Seeded random tensors ([`Uniform`], [`Normal`]) and [`Dropout`].

use super::Plan;
use super::family;
use super::macros::{args, family};
use super::options::Number;
use super::specs::{Describe, Specs};
use super::traits::Options;
use crate::error::Result;
use crate::ops::{
    self,
    random::{DropoutFields, NormalFields, UniformFields},
};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Bindings, Device, Tensor};
use crate::shape::TensorSpec;

// A seed cannot be left out: a default would quietly repeat the same numbers in every run.
args! {
    /// The tensor that one run of [`Uniform`] or [`Normal`] fills.
    RandomArgs(
        y;
        /// Any two seeds give unrelated numbers, so a step's number will do.
        seed: u64
    )
}

fn draw(distribution: &dyn Options, device: &Device, y: &TensorSpec, seed: u64) -> Result<Tensor> {
    let y = Tensor::empty(device, y)?;
    family::run(distribution, &RandomArgs::new(&y, seed).into())?;
    Ok(y)
}

/// Evenly distributed random numbers.
///
/// Each depends only on the seed and its row-major position, not on the device, the layout or the tuning. A tensor
/// must have under 2³¹ elements. The numbers are not fit for cryptography.
///
/// ```
/// # use clprim::{DType, Device, TensorSpec, Uniform};
/// # let device = Device::best()?;
/// let weights = Uniform::new().range(-0.5, 0.5).apply(&device, &TensorSpec::new(DType::F32, &[64])?, 7)?;
/// assert!(weights.to_vec::<f32>()?.iter().all(|weight| weight.abs() <= 0.5));
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Uniform {
    low: Number,
    high: Number,
}

impl Uniform {
    /// From 0 up to but not including 1.
    pub fn new() -> Self {
        Self { low: Number(0.0), high: Number(1.0) }
    }

    /// From `low` up to but not including `high`, even after rounding, if the dtype has any number there.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { low: Number(low), high: Number(high) }
    }

    /// Runs once with a cached plan, and returns a new tensor. It does not wait.
    pub fn apply(&self, device: &Device, y: &TensorSpec, seed: u64) -> Result<Tensor> {
        draw(self, device, y, seed)
    }

    /// Plans for this result.
    pub fn plan(&self, device: &Device, y: &TensorSpec) -> Result<Plan<Self>> {
        family::plan(self, device, &[("y", y)])
    }
}

impl Describe for Uniform {
    fn interface(&self) -> &'static Interface {
        Interface::of::<UniformFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Self { low: Number(low), high: Number(high) } = *self;
        ops::problem(UniformFields { y: specs.shape("y")?, low, high, seed: 0 }, settings)
    }
}

family!(Uniform, RandomArgs);

impl Default for Uniform {
    fn default() -> Self {
        Self::new()
    }
}

/// Normally distributed random numbers, repeatable as those of [`Uniform`] are, up to the device's rounding.
///
/// ```
/// # use clprim::{DType, Device, Normal, TensorSpec};
/// # let device = Device::best()?;
/// let spec = TensorSpec::new(DType::F32, &[64])?;
/// let draw = |seed| Normal::new().deviation(0.02).apply(&device, &spec, seed)?.to_vec::<f32>();
/// assert_eq!(draw(1)?, draw(1)?);
/// assert_ne!(draw(1)?, draw(2)?);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Normal {
    mean: Number,
    deviation: Number,
}

impl Normal {
    /// With mean 0 and standard deviation 1.
    pub fn new() -> Self {
        Self { mean: Number(0.0), deviation: Number(1.0) }
    }

    /// The mean.
    pub fn mean(self, mean: f64) -> Self {
        Self { mean: Number(mean), ..self }
    }

    /// The standard deviation.
    pub fn deviation(self, deviation: f64) -> Self {
        Self { deviation: Number(deviation), ..self }
    }

    /// Runs once with a cached plan, and returns a new tensor. It does not wait.
    pub fn apply(&self, device: &Device, y: &TensorSpec, seed: u64) -> Result<Tensor> {
        draw(self, device, y, seed)
    }

    /// Plans for this result.
    pub fn plan(&self, device: &Device, y: &TensorSpec) -> Result<Plan<Self>> {
        family::plan(self, device, &[("y", y)])
    }
}

impl Describe for Normal {
    fn interface(&self) -> &'static Interface {
        Interface::of::<NormalFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Self { mean: Number(mean), deviation: Number(deviation) } = *self;
        ops::problem(NormalFields { y: specs.shape("y")?, mean, deviation, seed: 0 }, settings)
    }
}

family!(Normal, RandomArgs);

impl Default for Normal {
    fn default() -> Self {
        Self::new()
    }
}

/// Zeroes each element with probability p, and scales the others by 1 / (1 − p).
///
/// No mask is stored: the backward pass draws it again from the same seed, whatever the layouts.
///
/// ```
/// # use clprim::{Device, Dropout, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[64], &[1.0f32; 64])?;
/// let y = Dropout::new(0.5).apply(&x, 7)?.to_vec::<f32>()?;
/// assert!(y.contains(&0.0) && y.iter().all(|&value| value == 0.0 || value == 2.0));
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Dropout {
    p: Number,
}

impl Dropout {
    /// `p` is from 0 to 1.
    pub fn new(p: f64) -> Self {
        Self { p: Number(p) }
    }

    /// Runs once with a cached plan, and returns a new tensor. It does not wait.
    pub fn apply(&self, x: &Tensor, seed: u64) -> Result<Tensor> {
        family::apply(self, Bindings::default().tensor("x", x).scalar("seed", seed.into()))
    }

    /// Plans for this input and a dense result. For other strides, use `plan_for`.
    pub fn plan(&self, device: &Device, x: &TensorSpec) -> Result<Plan<Self>> {
        family::plan(self, device, &[("x", x)])
    }

    /// The spec of the result for this input.
    pub fn output_spec(&self, x: &TensorSpec) -> Result<TensorSpec> {
        family::output_spec(self, &[("x", x)])
    }
}

impl Describe for Dropout {
    fn interface(&self) -> &'static Interface {
        Interface::of::<DropoutFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let fields = DropoutFields { x: specs.shape("x")?, p: self.p.0, seed: 0 };
        ops::problem(fields, Settings { layout: specs.layout("x")?, ..settings })
    }
}

args! {
    /// The tensors of one run of [`Dropout`]. `y` may be `x`.
    DropoutArgs(
        x, y;
        /// Any two seeds give unrelated numbers, so a step's number will do.
        seed: u64
    )
}

args! {
    /// The tensors of [`Dropout`]'s backward pass, with the forward pass's seed. `dx` may be `dy`.
    DropoutBackwardArgs(
        dy, dx;
        /// Any two seeds give unrelated numbers, so a step's number will do.
        seed: u64
    )
}

family!(Dropout, DropoutArgs, backward DropoutBackwardArgs);
