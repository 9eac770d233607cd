//! Sampling from a distribution.

use std::convert::identity;

use crate::api::macros::{args, family, setters};
use crate::api::options::Number;
use crate::api::specs::{Describe, Specs};
use crate::api::{Plan, family};
use crate::error::Result;
use crate::ops;
use crate::ops::order::SampleFields;
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Bindings, Device, Tensor};
use crate::shape::TensorSpec;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/order.md")]
struct Guide;

/// Draws classes from each row of `[..., classes]`, and gives `[..., samples]` of i64.
///
/// The temperature applies first, then top-k, then top-p. The same row and seed give the same classes in every run, and
/// on every device but for a draw within rounding of the edge between two. A class with under 2⁻³⁶ of the largest's
/// chance is never the first drawn. A row that is no distribution (it has a NaN, an infinite chance, a negative one, or
/// none at all) gives class 0, and an error at the next wait.
///
/// ```
/// # use clprim::{Device, Sample, Tensor};
/// # let device = Device::best()?;
/// let logits = Tensor::from_slice(&device, &[1, 4], &[0.5f32, 3.0, -1.0, 2.5])?;
/// let token = Sample::logits().temperature(0.8).top_k(2).apply(&logits, 7)?.to_vec::<i64>()?;
/// assert!(token == [1] || token == [3]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Sample {
    logits: bool,
    samples: usize,
    replacement: bool,
    temperature: Number,
    top_k: Option<usize>,
    top_p: Option<Number>,
}

impl Sample {
    /// One sample from each row of probabilities, which need not sum to 1.
    pub fn probabilities() -> Self {
        Self { logits: false, samples: 1, replacement: false, temperature: Number(1.0), top_k: None, top_p: None }
    }

    /// One sample from the softmax of each row.
    pub fn logits() -> Self {
        Self { logits: true, ..Self::probabilities() }
    }

    setters! {
        /// How many to draw from each row.
        samples: usize => identity;
        /// Whether a class may be drawn again. If not, those with no chance follow once the others are used up.
        replacement: bool => identity;
        /// What the logits are divided by. At 0, the first of the largest is taken.
        temperature: f64 => Number;
        /// Draws only from this many of the likeliest classes.
        top_k: usize => Some;
        /// Draws only from the fewest of the likeliest classes that have this share of the chance together.
        top_p: f64 => |top_p| Some(Number(top_p));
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

args! {
    /// The tensors and scalars of one run of [`Sample`].
    SampleArgs(
        x, y;
        /// Any two seeds give unrelated draws, so a step's number will do.
        seed: u64
    )
    scalars {
        /// Overrides the temperature of logits for this run.
        temperature: f64,
        /// Overrides the share of top-p for this run, if the options have one.
        top_p: f64,
    }
}

family!(Sample, SampleArgs);

impl Describe for Sample {
    fn interface(&self) -> &'static Interface {
        Interface::of::<SampleFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Self { logits, samples, replacement, temperature: Number(temperature), top_k, top_p } = *self;
        let (x, top_p) = (specs.shape("x")?, top_p.map(|top_p| top_p.0));
        ops::problem(SampleFields { x, logits, samples, replacement, temperature, top_k, top_p, seed: 0 }, settings)
    }
}
