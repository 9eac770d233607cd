//! Scaled dot-product attention that never stores the scores.

mod decoding;
mod parameters;
mod passes;
mod reference;
mod tiled;
mod units;
mod vector;

use serde::{Deserialize, Serialize};

use self::parameters::{ALGORITHMS, Parameters};
use super::shared::Entry;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Role, Settings,
    Signature,
};
use crate::shape::element_count;

pub const OPERATIONS: &[Entry] = &[Entry::of::<AttentionFields>()];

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
}

pub struct Attention {
    batches: usize,
    heads: usize,
    key_heads: usize,
    positions: usize,
    keys: usize,
    key_depth: usize,
    value_depth: usize,
    scale: f64,
    /// The query at position p sees the keys before p + reach.
    reach: i64,
    mask: Option<Vec<usize>>,
}

impl Fields for AttentionFields {
    const OP: &'static str = "attention";
    const OPERANDS: &'static [Declared] = &[
        Declared::input("q"),
        Declared::input("k"),
        Declared::input("v"),
        Declared::input("mask").without_gradient().optional(),
        Declared::kept("statistics").fixed_dtype(),
        Declared::output("y"),
    ];
    const SCALARS: &'static [(&'static str, Domain)] = &[("scale", Domain::Finite)];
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
        // A step of decoding sees every key, so all steps are one kind of problem.
        if self.causal_offset + 1 >= k[2] as i64 {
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
            reach: if self.causal { (self.causal_offset + 1).max(-(q[2] as i64)) } else { k[2] as i64 },
            mask: self.mask.clone(),
        })
    }

    fn sample(random: &mut Random) -> Self {
        let (batches, key_heads, positions, keys) =
            (random.usize(1..3), random.usize(1..3), random.usize(1..70), random.usize(1..150));
        let (heads, depth) = (key_heads * random.usize(1..4), [5, 16, 40, 67][random.usize(..4)]);
        let value_depth = if random.bool() { depth } else { random.usize(1..80) };
        let causal = random.bool();
        let mask = [batches, heads, positions, keys].map(|size| if random.bool() { size } else { 1 });
        Self {
            q: vec![batches, heads, positions, depth],
            k: vec![batches, key_heads, keys, depth],
            v: vec![batches, key_heads, keys, value_depth],
            scale: random.bool().then_some(0.1),
            causal,
            causal_offset: if causal { random.i64(-3..40) } else { 0 },
            mask: random.bool().then(|| mask[random.usize(..3)..].into()),
        }
    }

    fn ragged(&self) -> Self {
        let heads = (self.q[1] / self.k[1]).clamp(1, 3) * 2;
        let (q, k) = (vec![1, heads, 37, self.q[3]], vec![1, 2, 139, self.k[3]]);
        let ragged_mask = |mask: &Vec<usize>| {
            let scores = [1, heads, 37, 139].into_iter().skip(4 - mask.len());
            mask.iter().zip(scores).map(|(&ours, full)| if ours == 1 { 1 } else { full }).collect()
        };
        let (mask, causal_offset) = (self.mask.as_ref().map(ragged_mask), if self.causal { 71 } else { 0 });
        Self { q, k, v: vec![1, 2, 139, self.v[3]], scale: None, causal: self.causal, causal_offset, mask }
    }
}

impl Attention {
    /// The query heads to each key head.
    fn sharing(&self) -> usize {
        self.heads / self.key_heads
    }

    fn query_rows(&self) -> usize {
        self.positions * self.sharing()
    }

    /// The pairs of a query and a key that it sees.
    fn pairs(&self) -> f64 {
        let keys = self.keys as f64;
        // The pairs of all the queries whose horizon is under `end`.
        let below = |end: f64| end.clamp(0.0, keys) * (end.clamp(0.0, keys) - 1.0) / 2.0 + (end - keys).max(0.0) * keys;
        let first = self.reach as f64;
        self.batches as f64 * self.heads as f64 * (below(first + self.positions as f64) - below(first))
    }

    /// Into how many parts to split the keys so that there are `wanted` groups, each with `least` keys or more.
    fn splits(&self, problem: &Problem, blocks: usize, wanted: usize, least: usize) -> usize {
        let groups = self.batches.saturating_mul(self.key_heads).saturating_mul(blocks).max(1);
        if problem.settings().is_backward() { 1 } else { (wanted / groups).min(self.keys / least).clamp(1, 64) }
    }
}

impl Operation for Attention {
    type Parameters = Parameters;

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let Self { batches, heads, key_heads, positions, keys, .. } = *self;
        // The kernels take any strides between rows, such as those of a [batch, length, heads, depth] tensor.
        let rows = |role, name: &str, shape: [usize; 4]| {
            let in_runs = |name: &str| settings.strides.get(name).is_none_or(|strides| strides.last() == Some(&1));
            let operand = Operand::new(role, name, settings.dtype, &shape);
            operand.map(
                |operand| if in_runs(name) && in_runs(&format!("d{name}")) { operand.any_strides() } else { operand },
            )
        };
        let mut operands = vec![
            rows(Role::Input, "q", [batches, heads, positions, self.key_depth])?,
            rows(Role::Input, "k", [batches, key_heads, keys, self.key_depth])?,
            rows(Role::Input, "v", [batches, key_heads, keys, self.value_depth])?,
            rows(Role::Output, "y", [batches, heads, positions, self.value_depth])?,
            Operand::new(Role::Kept, "statistics", DType::F32, &[batches, heads, positions, 2])?,
        ];
        if let Some(mask) = &self.mask {
            operands.push(Operand::input("mask", settings.dtype, mask)?.any_strides());
        }
        Ok(Signature::new(operands).scalar("scale", self.scale.into()))
    }

    fn flops(&self, problem: &Problem) -> f64 {
        let products = if problem.settings().is_backward() { 2.0 } else { 1.0 };
        2.0 * products * self.pairs() * (self.key_depth + self.value_depth) as f64
    }

    fn default(&self, problem: &Problem, device: &DeviceInfo) -> Parameters {
        Parameters::default_for(self, problem, device)
    }

    fn space(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Parameters> {
        Parameters::space(self, problem, device)
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, parameters: &Parameters) -> Result<()> {
        parameters.plan(self, plan)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        reference::reference(self, inputs)
    }
}
