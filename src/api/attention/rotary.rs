//! Rotary position embedding.

use std::hash::{Hash, Hasher};

use crate::api::macros::{args, family};
use crate::api::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops;
use crate::ops::rotary::{RotaryAppendFields, RotaryFields, Scaling, USUAL_BASE};
use crate::plan::{Interface, Problem, Settings};

/// Turns each pair of a row's elements by its token's position times that pair's frequency, in one launch.
///
/// `x` is [batch, heads, length, depth], with an even depth. It may be any view with a contiguous depth, and `y` may be
/// `x`. Pair j has the frequency base^(−2j / depth). Angles are reduced exactly, so late positions lose no accuracy.
///
/// ```
/// use clprim::{Device, Rotary, Tensor};
///
/// let x = Tensor::from_slice(&Device::best()?, &[1, 1, 2, 2], &[1.0f32, 0.0, 1.0, 0.0])?;
/// // The first pair turns by one radian from each position to the next.
/// let y = Rotary::new().apply(&x)?.to_vec::<f32>()?;
/// assert!(y[..2] == [1.0, 0.0] && (y[2] - 1f32.cos()).abs() < 1e-6 && (y[3] - 1f32.sin()).abs() < 1e-6);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Rotary {
    base: f64,
    interleaved: bool,
    rotated: Option<usize>,
    scaling: Option<Scaling>,
}

impl Default for Rotary {
    fn default() -> Self {
        Self { base: USUAL_BASE, interleaved: false, rotated: None, scaling: None }
    }
}

impl Hash for Rotary {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let scaling = self.scaling.map(|scaling| match scaling {
            Scaling::Linear { factor } => (factor.to_bits(), None),
            Scaling::Llama3 { factor, low_freq_factor: low, high_freq_factor: high, original_length } => {
                (factor.to_bits(), Some((low.to_bits(), high.to_bits(), original_length)))
            }
        });
        (self.base.to_bits(), self.interleaved, self.rotated, scaling).hash(hasher);
    }
}

impl Rotary {
    /// As in Llama: element j pairs with element j + depth / 2, and the base is 10,000.
    pub fn new() -> Self {
        Self::default()
    }

    /// The base of the frequencies, which a model's configuration calls `rope_theta`.
    pub fn base(self, base: f64) -> Self {
        Self { base, ..self }
    }

    /// Whether neighbours make the pairs, as in GPT-J.
    pub fn interleaved(self, interleaved: bool) -> Self {
        Self { interleaved, ..self }
    }

    /// Treats the first `rotated` elements as the whole row, and copies the rest.
    pub fn rotated(self, rotated: usize) -> Self {
        Self { rotated: Some(rotated), ..self }
    }

    /// Divides every frequency by `factor`.
    pub fn linear_scaling(self, factor: f64) -> Self {
        Self { scaling: Some(Scaling::Linear { factor }), ..self }
    }

    /// Llama 3's scaling. Pairs that turn under `low_freq_factor` times in `original_length` positions are slowed by
    /// `factor`, those that turn over `high_freq_factor` times are not, and those between are blended.
    pub fn llama3_scaling(
        self,
        factor: f64,
        low_freq_factor: f64,
        high_freq_factor: f64,
        original_length: usize,
    ) -> Self {
        Self { scaling: Some(Scaling::Llama3 { factor, low_freq_factor, high_freq_factor, original_length }), ..self }
    }

    /// The same rotation, for new tokens on their way into a cache.
    pub fn appending(&self) -> RotaryAppend {
        RotaryAppend(self.clone())
    }
}

impl Describe for Rotary {
    fn interface(&self) -> &'static Interface {
        Interface::of::<RotaryFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Self { base, interleaved, rotated, scaling } = *self;
        let positions = specs.optional("positions").map(|positions| positions.shape().into());
        ops::problem(RotaryFields { x: specs.shape("x")?, positions, base, interleaved, rotated, scaling }, settings)
    }
}

args! {
    /// The tensors of one run of [`Rotary`].
    RotaryArgs(x, y)
    optional {
        /// Each token's position: i64 or i32, `[length]` or `[batch, length]`. Without it they count from 0.
        positions,
    }
}

args! {
    /// The tensors of [`Rotary`]'s backward pass.
    RotaryBackwardArgs(dy, dx)
    optional {
        /// The positions of the forward pass.
        positions,
    }
}

family!(Rotary, RotaryArgs, backward RotaryBackwardArgs, inputs(x));

/// Rotates new tokens' queries into `y`, and adds their rotated keys and their values to a cache, in one launch.
/// [`Rotary::appending`] makes it.
///
/// `q`, `k` and `v` are [batch, heads, tokens, depth], and the caches `keys` and `values` [batch, heads, capacity,
/// depth]; each has its own dtype. `lengths`, i32 or i64 `[batch]`, counts the new tokens too, as
/// [`AttentionArgs::lengths`](crate::AttentionArgs::lengths) does: they are the last of their sequence, and any that
/// would come before its start are padding. A length outside the cache writes nothing there, and the next wait returns
/// [`Error::Fault`](crate::Error::Fault).
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct RotaryAppend(Rotary);

impl Describe for RotaryAppend {
    fn interface(&self) -> &'static Interface {
        Interface::of::<RotaryAppendFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Rotary { base, interleaved, rotated, scaling } = self.0;
        let (q, k, capacity) =
            (specs.shape("q")?, specs.shape("k")?, specs.shape("keys")?.get(2).copied().unwrap_or(0));
        ops::problem(RotaryAppendFields { q, k, capacity, base, interleaved, rotated, scaling }, settings)
    }
}

args! {
    /// The tensors of one run of [`RotaryAppend`]. `y` may be `q`.
    RotaryAppendArgs(q, k, v, lengths, keys, values, y)
}

family!(RotaryAppend, RotaryAppendArgs);
