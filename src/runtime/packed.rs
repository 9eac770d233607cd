//! Constant weights that a plan has packed, and which plans can read them.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::Device;
use super::pool::Block;
use crate::plan::{Operand, Place, Problem, Recipe};

/// A snapshot of constant weights, in the form that a plan reads fastest. Made by that plan's `pack`.
///
/// They serve every plan on their device that reads the same form, which [`Plan::takes`](crate::Plan::takes) tells. For
/// a `Gemm`, that is the same product at any number of rows.
#[derive(Clone)]
pub struct PackedWeights {
    pub(super) problem: Arc<Problem>,
    pub(super) form: Form,
    pub(super) device: Device,
    pub(super) memory: Arc<Block>,
}

impl PackedWeights {
    /// The operand that they stand for.
    pub(crate) fn operand(&self) -> Option<&Operand> {
        weights_of(&self.problem)
    }
}

impl std::fmt::Debug for PackedWeights {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "PackedWeights(for {})", self.problem)
    }
}

/// A digest of all that packing does. Plans with equal forms would make the same bytes from the same weights.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Form(u128);

impl Form {
    pub(super) fn of(problem: &Problem, plan: &Recipe) -> Option<Self> {
        let Operand { name, spec, .. } = weights_of(problem).filter(|_| problem.settings().packed)?;
        let is_read = |index: &usize| plan.packing.iter().any(|launch| launch.uses(Place::Table(*index)));
        let tables: Vec<_> =
            (0..plan.tables.len()).filter(is_read).map(|index| xxh3_128(&plan.tables[index])).collect();
        Some(Self(xxh3_128(format!("{:?}", (name, spec, plan.packed_bytes, &plan.packing, tables)).as_bytes())))
    }
}

fn weights_of(problem: &Problem) -> Option<&Operand> {
    problem.signature().operands.iter().find(|operand| operand.is_weights)
}
