//! Fused [`Attention`], which never stores its scores.

use super::macros::{args, family};
use super::options::Number;
use super::specs::{Describe, Specs};
use crate::error::Result;
use crate::ops::{self, attention::AttentionFields};
use crate::plan::{Interface, Problem, Settings};

/// `y = softmax(scale · q kᵀ + mask) v`, without ever storing the scores: memory grows linearly with the length.
///
/// `q`, `k` and `v` are [batch, heads, length, depth]. `k` and `v` may have fewer heads, each shared by neighbouring
/// heads of `q`, and `v` may have its own depth. Views need no copy if their depth is contiguous, so a permuted
/// [batch, length, heads, depth] tensor or a slice of a cache is used where it lies. A query that sees no key gives 0.
///
/// ```
/// use clprim::{Attention, Device, Tensor};
///
/// let device = Device::best()?;
/// let q = Tensor::from_slice(&device, &[1, 1, 2, 1], &[0.0f32, 0.0])?;
/// let v = Tensor::from_slice(&device, &[1, 1, 2, 1], &[2.0f32, 4.0])?;
/// // The first query sees one key; the second weighs both alike.
/// let y = Attention::new().causal(true).apply(&q, &q, &v)?;
/// assert_eq!(y.to_vec::<f32>()?, [2.0, 3.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct Attention {
    scale: Option<Number>,
    causal: bool,
    causal_offset: isize,
}

impl Attention {
    /// Every query sees every key, and the scale is 1/√depth.
    pub fn new() -> Self {
        Self::default()
    }

    /// The factor on the dot products.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale: Some(Number(scale)), ..self }
    }

    /// Whether query i sees only the keys up to i, plus the offset.
    pub fn causal(self, causal: bool) -> Self {
        Self { causal, ..self }
    }

    /// With [`Attention::causal`], the position of the first query among the keys: the length of a cache of earlier ones.
    pub fn causal_offset(self, causal_offset: isize) -> Self {
        Self { causal_offset, ..self }
    }
}

impl Describe for Attention {
    fn interface(&self) -> &'static Interface {
        Interface::of::<AttentionFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let fields = AttentionFields {
            q: specs.shape("q")?,
            k: specs.shape("k")?,
            v: specs.shape("v")?,
            scale: self.scale.map(|scale| scale.0),
            causal: self.causal,
            causal_offset: self.causal_offset as i64,
            mask: specs.optional("mask").map(|mask| mask.shape().into()),
        };
        ops::problem(fields, settings)
    }
}

args! {
    /// The tensors of one run of [`Attention`].
    AttentionArgs(q, k, v, y)
    optional {
        /// Added to the scores; it broadcasts to [batch, heads, queries, keys]. Negative infinity hides a key.
        mask,
        /// Receives what the backward pass needs: f32, [batch, heads, queries, 2].
        statistics,
    }
}

args! {
    /// The tensors of [`Attention`]'s backward pass. `y` and `statistics` are those that the forward pass wrote.
    AttentionBackwardArgs(q, k, v, y, statistics, dy)
    optional {
        /// The mask of the forward pass.
        mask,
        /// Receives the gradient of `q`.
        dq,
        /// Receives the gradient of `k`.
        dk,
        /// Receives the gradient of `v`.
        dv,
    }
}

family!(Attention, AttentionArgs, backward AttentionBackwardArgs, inputs(q, k, v));
