//! Scaled dot-product attention that never stores the scores.

mod decoding;
mod fields;
mod launch;
mod long_sums;
mod parameters;
mod passes;
mod reference;
mod schedule;
mod tiled;
mod units;
mod vector;
mod vector_decoding;

pub use self::fields::AttentionFields;
use self::parameters::Parameters;
use super::shared::Entry;
use super::shared::rows::rows_operand;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::Result;
use crate::plan::{
    HostTensors, Operand, Operation, PlanBuilder, Problem, Reference, Role, Settings, Signature, Values,
};

pub const OPERATIONS: &[Entry] = &[Entry::of::<AttentionFields>()];

pub struct Attention {
    batches: usize,
    heads: usize,
    key_heads: usize,
    positions: usize,
    keys: usize,
    key_depth: usize,
    value_depth: usize,
    scale: f64,
    /// The query at position p sees the keys before p + reach; in a sequence that is short of n keys, n fewer.
    reach: i64,
    has_lengths: bool,
    /// It sees only so many of them, the last.
    window: Option<usize>,
    /// The chance that a weight is dropped, and the seed.
    dropout: Option<(f64, u64)>,
    mask: Option<Vec<usize>>,
}

impl Attention {
    /// The query heads to each key head.
    fn sharing(&self) -> usize {
        self.heads / self.key_heads
    }

    fn query_rows(&self) -> usize {
        self.positions * self.sharing()
    }

    fn queries(&self) -> usize {
        self.batches * self.heads * self.positions
    }

    /// The length of a row in a part of dq: whole vectors, whatever the depth.
    fn part_depth(&self) -> usize {
        self.key_depth.next_multiple_of(8)
    }

    /// The most keys that any query sees.
    fn most_seen(&self) -> i64 {
        let most = self.keys.min(self.window.unwrap_or(usize::MAX));
        (self.positions as i64 - 1).saturating_add(self.reach).clamp(0, most as i64)
    }

    /// The pairs of a query and a key that it sees, if every sequence has all its keys.
    fn pairs(&self) -> f64 {
        let keys = self.keys as f64;
        // The pairs of all the queries whose horizon is under `end`.
        let below = |end: f64| end.clamp(0.0, keys) * (end.clamp(0.0, keys) - 1.0) / 2.0 + (end - keys).max(0.0) * keys;
        let before = |reach: f64| below(reach + self.positions as f64) - below(reach);
        let forgotten = self.window.map_or(0.0, |window| before(self.reach as f64 - window as f64));
        self.batches as f64 * self.heads as f64 * (before(self.reach as f64) - forgotten)
    }

    /// Into how many parts to split the keys so that there are `wanted` groups, each with `least` keys or more.
    fn splits(&self, problem: &Problem, blocks: usize, wanted: usize, least: usize) -> usize {
        let groups = self.batches.saturating_mul(self.key_heads).saturating_mul(blocks).max(1);
        if problem.settings().is_backward() {
            1
        } else {
            (wanted / groups).min(self.keys.min(self.window.unwrap_or(usize::MAX)) / least).clamp(1, 64)
        }
    }
}

impl Operation for Attention {
    type Parameters = Parameters;

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let Self { batches, heads, key_heads, positions, keys, .. } = *self;
        let rows = |role, name, shape: [usize; 4]| rows_operand(role, name, &shape, settings);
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
        if self.has_lengths {
            operands.push(Operand::input("lengths", DType::I32, &[batches])?.values(Values::Below(keys + 1)));
        }
        let signature = Signature::new(operands).scalar("scale", self.scale.into());
        Ok(match self.dropout {
            Some((chance, seed)) => signature.scalar("dropout", chance.into()).scalar("seed", seed.into()),
            None => signature,
        })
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

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let has_bool_mask = problem.operand("mask").is_some_and(|mask| mask.spec.dtype() == DType::Bool);
        reference::reference(self, has_bool_mask, inputs)
    }
}
