//! Optimisers. Each run updates one tensor of weights in place.

use std::convert::identity;
use std::num::NonZeroU64;

use crate::api::macros::{args, family, setters};
use crate::api::options::Number;
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops;
use crate::ops::optimizer::{AdamFields, SgdFields};
use crate::plan::{Interface, Problem, Settings};

/// Stochastic gradient descent, with PyTorch's momentum and weight decay.
///
/// ```
/// # use clprim::{Device, Sgd, SgdArgs, Tensor};
/// # let device = Device::best()?;
/// let full = |value: f32| Tensor::full(&device, &[1], value);
/// let (w, gradient, velocity) = (full(8.0)?, full(2.0)?, full(0.0)?);
/// for _ in 0..2 {
///     Sgd::new(1.0).momentum(0.5).run(SgdArgs::new(&w, &gradient).velocity(&velocity))?;
/// }
/// assert_eq!(w.to_vec::<f32>()?, [3.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Sgd {
    learning_rate: Number,
    momentum: Option<Number>,
    weight_decay: Number,
    nesterov: bool,
}

impl Sgd {
    /// Plain descent at this rate, which a run may override.
    pub fn new(learning_rate: f64) -> Self {
        Self { learning_rate: Number(learning_rate), momentum: None, weight_decay: Number(0.0), nesterov: false }
    }

    setters! {
        /// The share of the velocity that each step keeps. Each run then needs a velocity.
        momentum: f64 => |momentum| Some(Number(momentum));
        /// The multiple of the weights that is added to their gradient; 0 by default.
        weight_decay: f64 => Number;
        /// Whether the momentum is Nesterov's.
        nesterov: bool => identity;
    }

    pub(super) fn fields<W>(&self, w: W, master: bool) -> SgdFields<W> {
        let Self { learning_rate: Number(learning_rate), momentum, weight_decay: Number(weight_decay), nesterov } =
            *self;
        SgdFields { w, learning_rate, momentum: momentum.map(|number| number.0), weight_decay, nesterov, master }
    }

    /// The learning rate, and the names of the state that each weight has.
    pub(super) fn rate_and_state(&self) -> (f64, &'static [&'static str]) {
        (self.learning_rate.0, if self.momentum.is_some() { &["velocity"] } else { &[] })
    }
}

args! {
    /// The tensors and scalars of one step of [`Sgd`]. All the tensors have one shape, and any strides.
    ///
    /// The gradient may be f32 beside 16-bit weights.
    SgdArgs(w, gradient)
    optional {
        /// The momentum's state: f32, and zero before the first step.
        velocity,
        /// An f32 copy of 16-bit weights. The step updates it and rounds it into `w`, so small steps are not lost.
        master,
    }
    scalars {
        /// The learning rate of this step.
        learning_rate: f64,
        /// The momentum of this step.
        momentum: f64,
        /// The weight decay of this step.
        weight_decay: f64,
        /// What the gradient is divided by, such as a loss scale; 1 by default.
        gradient_scale: f64,
        /// Anything but 0 makes the step change nothing. It is meant for `scalar_from`, with a flag for overflow.
        skip: f64,
    }
}

/// Adam, or AdamW, as PyTorch defines them.
///
/// ```
/// # use clprim::{Adam, AdamArgs, Device, Tensor};
/// # use std::num::NonZeroU64;
/// # let device = Device::best()?;
/// let full = |value: f32| Tensor::full(&device, &[1], value);
/// let (w, gradient, first, second) = (full(1.0)?, full(40.0)?, full(0.0)?, full(0.0)?);
/// let adam_w = Adam::new(0.1).weight_decay(0.5).decoupled(true);
/// adam_w.run(AdamArgs::new(&w, &gradient, &first, &second, NonZeroU64::MIN))?;
/// assert!((w.to_vec::<f32>()?[0] - 0.85).abs() < 1e-5);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Adam {
    learning_rate: Number,
    beta1: Number,
    beta2: Number,
    eps: Number,
    weight_decay: Number,
    decoupled: bool,
}

impl Adam {
    /// Adam at this rate, which a run may override.
    pub fn new(learning_rate: f64) -> Self {
        let [learning_rate, beta1, beta2, eps, weight_decay] = [learning_rate, 0.9, 0.999, 1e-8, 0.0].map(Number);
        Self { learning_rate, beta1, beta2, eps, weight_decay, decoupled: false }
    }

    setters! {
        /// The share of the first moment that each step keeps; 0.9 by default.
        beta1: f64 => Number;
        /// The share of the second moment that each step keeps; 0.999 by default.
        beta2: f64 => Number;
        /// What is added to the root of the second moment; 1e-8 by default.
        eps: f64 => Number;
        /// The weight decay; 0 by default.
        weight_decay: f64 => Number;
        /// Whether the decay shrinks the weights directly, as in AdamW, rather than joining the gradient.
        decoupled: bool => identity;
    }

    pub(super) fn fields<W>(&self, w: W, master: bool) -> AdamFields<W> {
        let [learning_rate, beta1, beta2, eps, weight_decay] =
            [self.learning_rate, self.beta1, self.beta2, self.eps, self.weight_decay].map(|number| number.0);
        AdamFields { w, learning_rate, beta1, beta2, eps, step: 1, weight_decay, decoupled: self.decoupled, master }
    }

    /// The learning rate, and the names of the state that each weight has.
    pub(super) fn rate_and_state(&self) -> (f64, &'static [&'static str]) {
        (self.learning_rate.0, &["first_moment", "second_moment"])
    }
}

args! {
    /// The tensors and scalars of one step of [`Adam`]. All the tensors have one shape, and any strides.
    ///
    /// The gradient may be f32 beside 16-bit weights. In a recording, make these with `with_counter`.
    AdamArgs(
        w, gradient, first_moment, second_moment;
        /// The moments are f32, and zero before the first step. `step` counts from 1.
        step: NonZeroU64
    )
    optional {
        /// An f32 copy of 16-bit weights. The step updates it and rounds it into `w`, so small steps are not lost.
        master,
    }
    scalars {
        /// The learning rate of this step.
        learning_rate: f64,
        /// The weight decay of this step.
        weight_decay: f64,
        /// What the gradient is divided by, such as a loss scale; 1 by default.
        gradient_scale: f64,
        /// Anything but 0 makes the step change nothing. It is meant for `scalar_from`, with a flag for overflow.
        skip: f64,
    }
}

family!(Sgd, SgdArgs);
family!(Adam, AdamArgs);

impl Describe for Sgd {
    fn interface(&self) -> &'static Interface {
        Interface::of::<SgdFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        ops::problem(self.fields(specs.shape("w")?, specs.has("master")), settings)
    }
}

impl Describe for Adam {
    fn interface(&self) -> &'static Interface {
        Interface::of::<AdamFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        ops::problem(self.fields(specs.shape("w")?, specs.has("master")), settings)
    }
}
