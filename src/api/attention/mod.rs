//! Fused [`Attention`], which never stores its scores, and [`Rotary`] position embedding.

mod rotary;

use std::ops::RangeInclusive;

pub use self::rotary::{Rotary, RotaryAppend, RotaryAppendArgs, RotaryArgs, RotaryBackwardArgs};
use super::ahead;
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
/// Each tensor may be f32, f16 or bf16. The backward pass reads `y`, so it is only as exact as `y` is: keep that in f32
/// if a query's scores are all far from 0.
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
    window: Option<usize>,
    dropout: Option<Number>,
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

    /// With [`Attention::causal`], a query sees only the last `window` keys, its own among them. No time goes on the others.
    pub fn window(self, window: usize) -> Self {
        Self { window: Some(window), ..self }
    }

    /// Drops each weight after the softmax with this chance, and scales up the others. Give each step its own
    /// [`AttentionArgs::seed`].
    pub fn dropout(self, chance: f64) -> Self {
        Self { dropout: Some(Number(chance)), ..self }
    }

    /// As [`Gemm::compile_for_rows`](crate::Gemm::compile_for_rows), for each of these numbers of queries.
    ///
    /// The number of keys follows too, if it is that of the queries and there are no [`AttentionArgs::lengths`].
    pub fn compile_for_rows(&self, args: AttentionArgs<'_>, rows: RangeInclusive<usize>) -> Result<()> {
        let bindings = args.0;
        let shape = |name| bindings.tensors.iter().find(|(given, _)| *given == name).map(|(_, tensor)| tensor.shape());
        let size = |name, from_end: usize| shape(name)?.iter().nth_back(from_end - 1).copied();
        let keys_follow = shape("lengths").is_none() && size("k", 2) == size("q", 2);
        let mut axes = vec![("q", 2), ("y", 2), ("statistics", 2)];
        axes.extend((size("mask", 2) > Some(1)).then_some(("mask", 2)));
        if keys_follow {
            axes.extend([("k", 2), ("v", 2)]);
            axes.extend((size("mask", 1) == size("k", 2)).then_some(("mask", 1)));
        }
        ahead::compile_for_rows(self, &bindings, rows, &axes)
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
            lengths: specs.has("lengths"),
            window: self.window,
            dropout: self.dropout.map(|chance| chance.0),
            seed: None,
        };
        ops::problem(fields, settings)
    }
}

args! {
    /// The tensors of one run of [`Attention`].
    AttentionArgs(q, k, v, y)
    optional {
        /// Added to the scores; it broadcasts to [batch, heads, queries, keys]. Negative infinity hides a key, as
        /// does false if it is bool.
        mask,
        /// The keys that each sequence has: i32 or i64, `[batch]`. What lies beyond is never read, and takes no time. With
        /// `causal`, the queries are the last of their sequence, and `causal_offset` counts from there. A length outside
        /// `k` is clamped, and the next wait returns [`Error::Fault`](crate::Error::Fault).
        lengths,
        /// Receives what the backward pass needs: f32, [batch, heads, queries, 2].
        statistics,
    }
    scalars {
        /// With [`Attention::dropout`], chooses the weights to drop. It is 0 unless given.
        seed: u64,
    }
}

args! {
    /// The tensors of [`Attention`]'s backward pass. `y` and `statistics` are those that the forward pass wrote.
    AttentionBackwardArgs(q, k, v, y, statistics, dy)
    optional {
        /// The mask of the forward pass.
        mask,
        /// The lengths of the forward pass. The gradients of the keys and values beyond them are 0.
        lengths,
        /// Receives the gradient of `q`.
        dq,
        /// Receives the gradient of `k`.
        dk,
        /// Receives the gradient of `v`.
        dv,
    }
    scalars {
        /// The seed of the forward pass.
        seed: u64,
    }
}

family!(Attention, AttentionArgs, backward AttentionBackwardArgs, inputs(q, k, v));
