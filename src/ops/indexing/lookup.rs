//! The geometry of a lookup by index, and what the launches of all its kernels share.

use super::RowSharing;
use crate::engines::map::Split;
use crate::error::Result;
use crate::plan::{Kernel, PlanBuilder, View, cl_source};

pub const LOOKUP_SOURCE: &str = cl_source!("indexing/lookup.cl");

/// A CPU takes rows of up to this length in groups, if there are enough of them to keep every core busy.
const SHORT_ROW: usize = 64;
const MANY_ITEMS: usize = 1 << 14;

/// `y[outer, pick, inner] = table[outer, index, inner]`.
pub struct Lookup {
    /// The operand that is looked into.
    pub(super) name: &'static str,
    pub(super) table: Vec<usize>,
    pub(super) indices: Vec<usize>,
    pub(super) y: Vec<usize>,
    pub(super) outer: usize,
    pub(super) rows: usize,
    pub(super) picks: usize,
    pub(super) inner: usize,
}

impl Lookup {
    pub(super) fn has_one_index_a_row(&self) -> bool {
        self.name == "w"
    }

    /// How work-items share an inner row of these tensors.
    pub(super) fn sharing(&self, split: Split, tensors: &[&View]) -> RowSharing {
        match self.has_one_index_a_row() {
            true => RowSharing::new(split, self.inner, tensors),
            false => RowSharing { width: 1, aligned: false, team: self.inner },
        }
    }

    /// Runs a kernel that starts with `lookup.cl`, with a team for each of `tasks` at each outer index.
    pub(super) fn launch(
        &self,
        plan: &mut PlanBuilder<'_>,
        kernel: Kernel,
        split: Split,
        &RowSharing { width, aligned, team }: &RowSharing,
        tasks: usize,
    ) -> Result<()> {
        let (shared, items) = (self.has_one_index_a_row(), self.outer * tasks * team);
        let kernel = kernel
            .define("SHARED", shared)
            .define("WIDTH", width)
            .define("ALIGNED", aligned)
            .divisor("team", team)
            .divisor("tasks", tasks)
            .size("items", items)
            .size("rows", self.rows)
            .size("picks", self.picks)
            .size("inner", self.inner);
        // A CPU spends longer on starting a work-group than on a short row.
        let group_size = if shared && (self.inner > SHORT_ROW || items < MANY_ITEMS) {
            split.group_size
        } else {
            split.group_size.max(plan.device.max_group_size.min(64))
        };
        plan.launch(kernel, items.div_ceil(group_size), group_size)
    }
}
