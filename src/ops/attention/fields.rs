//! Attention's fields, and what makes them valid.

use serde::{Deserialize, Serialize};

use super::Attention;
use super::parameters::ALGORITHMS;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::plan::{Declared, Domain, Fields, Random, Settings};
use crate::shape::element_count;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AttentionFields {
    pub q: Vec<usize>,
    pub k: Vec<usize>,
    pub v: Vec<usize>,
    #[serde(default)]
    pub scale: Option<f64>,
    #[serde(default)]
    pub causal: bool,
    #[serde(default)]
    pub causal_offset: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mask: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lengths: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropout: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
}

impl Fields for AttentionFields {
    const OP: &'static str = "attention";
    const OPERANDS: &'static [Declared] = &[
        Declared::input("q"),
        Declared::input("k"),
        Declared::input("v"),
        Declared::input("mask").without_gradient().optional().taking(&[
            DType::F32,
            DType::F16,
            DType::BF16,
            DType::Bool,
        ]),
        Declared::input("lengths").index().optional(),
        Declared::kept("statistics").fixed_dtype(),
        Declared::output("y"),
    ];
    const SCALARS: &'static [(&'static str, Domain)] =
        &[("scale", Domain::Finite), ("dropout", Domain::Share), ("seed", Domain::Bits)];
    const MIXES_DTYPES: bool = true;
    const ALGORITHMS: &'static [&'static str] = ALGORITHMS;
    type Operation = Attention;

    fn validate(&mut self, _: &Settings) -> Result<Attention> {
        let (q, k, v) = (&self.q, &self.k, &self.v);
        for (name, shape) in [("q", q), ("k", k), ("v", v)] {
            ensure!(shape.len() == 4, "{name} must be [batch, heads, length, depth], not {shape:?}");
            element_count(shape)?;
        }
        ensure!(k[..3] == v[..3], "k {k:?} and v {v:?} must agree in batch, heads and length");
        ensure!(q[0] == k[0] && q[3] == k[3], "q {q:?} and k {k:?} must agree in batch and depth");
        ensure!(k[1] > 0 && q[1] % k[1] == 0, "q's {} heads must be a multiple of k's {} heads", q[1], k[1]);
        ensure!(q[3] > 0, "the depth of q must be at least 1");
        let scale = *self.scale.get_or_insert(1.0 / (q[3] as f64).sqrt());
        ensure!(scale.is_finite(), "scale must be finite, not {scale}");
        ensure!(self.causal || self.causal_offset == 0, "causal_offset {} needs causal", self.causal_offset);
        if let Some(mask) = &self.mask {
            let scores = [q[0], q[1], q[2], k[2]];
            let fits = mask.len() <= 4
                && mask.iter().rev().zip(scores.iter().rev()).all(|(&ours, &full)| ours == 1 || ours == full);
            ensure!(fits, "mask {mask:?} does not broadcast to the scores {scores:?}");
        }
        ensure!(self.window != Some(0), "window must be at least 1");
        ensure!(self.causal || self.window.is_none(), "window needs causal");
        ensure!(self.dropout.is_some() || self.seed.is_none(), "seed needs dropout");
        let chance = self.dropout.unwrap_or(0.0);
        ensure!((0.0..=1.0).contains(&chance), "dropout must be from 0 to 1, not {chance}");
        let dropout = self.dropout.map(|chance| (chance, *self.seed.get_or_insert(0)));

        let (positions, keys) = (q[2] as i64, k[2] as i64);
        let reach = self.causal_offset + 1 + if self.lengths { keys - positions } else { 0 };
        // Options that hide nothing are dropped, so that all steps of decoding are one kind of problem.
        self.window.take_if(|&mut window| window as i64 >= positions - 1 + reach);
        if reach >= keys && self.window.is_none() {
            (self.causal, self.causal_offset) = (false, 0);
        }
        Ok(Attention {
            batches: q[0],
            heads: q[1],
            key_heads: k[1],
            positions: q[2],
            keys: k[2],
            key_depth: q[3],
            value_depth: v[3],
            scale,
            reach: if self.causal { reach.max(-positions) } else { keys },
            has_lengths: self.lengths,
            window: self.window,
            dropout,
            mask: self.mask.clone(),
        })
    }

    fn sample(random: &mut Random) -> Self {
        let (batches, key_heads, positions, keys) =
            (random.usize(1..3), random.usize(1..3), random.usize(1..70), random.usize(1..150));
        // Only a few queries on many keys have their keys split among groups.
        let (positions, keys) = if random.u8(..5) == 0 { (1, 300 + keys) } else { (positions, keys) };
        let (heads, depth) = (key_heads * random.usize(1..4), [5, 16, 40, 67][random.usize(..4)]);
        let value_depth = if random.bool() { depth } else { random.usize(1..80) };
        let (causal, drops) = (random.bool(), random.u8(..4) == 0);
        let mask = [batches, heads, positions, keys].map(|size| if random.bool() { size } else { 1 });
        Self {
            q: vec![batches, heads, positions, depth],
            k: vec![batches, key_heads, keys, depth],
            v: vec![batches, key_heads, keys, value_depth],
            scale: random.bool().then_some(0.1),
            causal,
            causal_offset: if causal { random.i64(-3..40) } else { 0 },
            mask: random.bool().then(|| mask[random.usize(..3)..].into()),
            lengths: random.u8(..3) == 0,
            window: (causal && random.u8(..3) == 0).then(|| random.usize(2..50)),
            dropout: drops.then(|| 0.6 * random.f64()),
            seed: drops.then(|| random.u64(..)),
        }
    }

    fn ragged(&self) -> Self {
        let heads = (self.q[1] / self.k[1]).clamp(1, 3) * 2;
        let (q, k) = (vec![1, heads, 37, self.q[3]], vec![1, 2, 139, self.k[3]]);
        let ragged_mask = |mask: &Vec<usize>| {
            let scores = [1, heads, 37, 139].into_iter().skip(4 - mask.len());
            mask.iter().zip(scores).map(|(&ours, full)| if ours == 1 { 1 } else { full }).collect()
        };
        let (mask, causal_offset) =
            (self.mask.as_ref().map(ragged_mask), if self.causal && !self.lengths { 71 } else { 0 });
        Self {
            q,
            k,
            v: vec![1, 2, 139, self.v[3]],
            scale: None,
            causal_offset,
            mask,
            window: self.window.map(|_| 43),
            dropout: self.dropout.map(|_| 0.3),
            ..*self
        }
    }
}
