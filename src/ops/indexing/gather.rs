//! Lookup by index: `gather` along an axis, and `embedding`, which takes whole rows.

use serde::{Deserialize, Serialize};

use super::lookup::{LOOKUP_SOURCE, Lookup};
use super::sorted_gradient::SortedGradient;
use crate::dtype::DType;
use crate::engines::map::{self, Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Buffer, Declared, Fields, HostTensors, Kernel, Operand, Operation, PlanBuilder, Problem, Random, Reference,
    Settings, Signature, Values, View, cl_source,
};
use crate::shape::{element_count, resolve_axis};

/// The most picks for which going through them all can beat sorting them: on a GPU with few lines of indices, on one
/// that has a line for every work-item, and on a CPU, where sorting is for the sake of accuracy alone.
const MOST_SCANNED: [usize; 3] = [16, 1024, 1 << 18];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GatherFields {
    pub x: Vec<usize>,
    pub indices: Vec<usize>,
    pub axis: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmbeddingFields {
    pub w: Vec<usize>,
    pub indices: Vec<usize>,
}

impl Fields for GatherFields {
    const OP: &'static str = "gather";
    const OPERANDS: &'static [Declared] =
        &[Declared::input("x"), Declared::input("indices").fixed_dtype(), Declared::output("y")];
    type Operation = Lookup;

    fn validate(&mut self, _: &Settings) -> Result<Lookup> {
        let Self { x, indices, axis } = self.clone();
        let axis = resolve_axis("axis", axis, x.len())?;
        self.axis = axis as i64;
        let agree = x.len() == indices.len() && (0..x.len()).all(|other| other == axis || x[other] == indices[other]);
        ensure!(agree, "indices {indices:?} must match x {x:?} on every axis but {axis}");
        let (outer, inner) = (element_count(&x[..axis])?, element_count(&x[axis + 1..])?);
        Lookup { name: "x", outer, rows: x[axis], picks: indices[axis], inner, table: x, y: indices.clone(), indices }
            .checked()
    }

    fn sample(random: &mut Random) -> Self {
        let x: Vec<_> = (0..random.usize(1..=3)).map(|_| random.usize(1..20)).collect();
        let (axis, mut indices) = (random.usize(..x.len()), x.clone());
        indices[axis] = random.usize(1..30);
        Self { x, indices, axis: axis as i64 }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), indices: samples::ragged(&self.indices), ..*self }
    }
}

impl Fields for EmbeddingFields {
    const OP: &'static str = "embedding";
    const OPERANDS: &'static [Declared] =
        &[Declared::input("w"), Declared::input("indices").fixed_dtype(), Declared::output("y")];
    type Operation = Lookup;

    fn validate(&mut self, _: &Settings) -> Result<Lookup> {
        let Self { w, indices } = self.clone();
        ensure!(w.len() == 2, "w must be [rows, depth], not {w:?}");
        let (picks, y) = (element_count(&indices)?, [&indices[..], &w[1..]].concat());
        Lookup { name: "w", outer: 1, rows: w[0], picks, inner: w[1], table: w, y, indices }.checked()
    }

    fn sample(random: &mut Random) -> Self {
        let w = vec![random.usize(1..90), [1, 7, 24, 200][random.usize(..4)]];
        // Enough picks are merged in several passes, and summed in blocks.
        let longest = if w[1] < 200 && random.bool() { 600 } else { 14 };
        let axis = |axis| random.usize(1..if axis == 0 { longest } else { 4 });
        Self { w, indices: (0..2).map(axis).collect::<Vec<_>>()[..random.usize(..=2)].into() }
    }

    fn ragged(&self) -> Self {
        Self { w: samples::ragged(&self.w), indices: vec![37] }
    }
}

impl Lookup {
    fn checked(self) -> Result<Self> {
        let Self { name, table, indices, .. } = &self;
        ensure!(self.rows > 0 || indices.contains(&0), "{name} {table:?} has nothing for indices {indices:?} to pick");
        Ok(self)
    }

    /// Copies the picked rows or, backward, adds each term to its row.
    fn gather(&self, plan: &mut PlanBuilder<'_>, split: Split, source: &View, target: &View) -> Result<()> {
        let (backward, sharing) = (plan.problem.settings().is_backward(), self.sharing(split, &[source, target]));
        // Every range goes through all the indices, so there are only as many as it takes to fill the device.
        let ranges = (split.groups(plan.device) * split.group_size / (self.outer * sharing.team)).max(1);
        let range = self.rows.div_ceil(ranges);
        let kernel = Kernel::new("gather", source.spec.dtype(), &[LOOKUP_SOURCE, cl_source!("indexing/gather.cl")])
            .dtype("TARGET", target.spec.dtype())
            .define("BACKWARD", backward)
            .buffer(source.buffer)
            .buffer(plan.operand("indices")?.buffer)
            .buffer(target.buffer)
            .buffer(Buffer::FAULT)
            .size("range", range);
        self.launch(plan, kernel, split, &sharing, if backward { self.rows.div_ceil(range) } else { self.picks })
    }

    /// Whether the gradient is better found by sorting the picks than by going through them.
    fn is_worth_sorting(&self, plan: &PlanBuilder<'_>, split: Split) -> bool {
        let shared = self.has_one_index_a_row();
        let lines_fill = !shared && 4 * self.outer * self.inner >= split.groups(plan.device) * split.group_size;
        let most_scanned = MOST_SCANNED[if plan.device.is_cpu() { 2 } else { usize::from(lines_fill) }];
        // Going through the picks of a 16-bit table takes a whole copy of it in f32.
        self.picks > if shared && plan.problem.dtype() != DType::F32 { 0 } else { most_scanned }
    }
}

impl Operation for Lookup {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        Ok(Signature::new([
            Operand::input(self.name, settings.dtype, &self.table)?,
            Operand::input("indices", DType::I64, &self.indices)?.values(Values::Below(self.rows)),
            Operand::output("y", settings.dtype, &self.y)?,
        ]))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        let Some(gradient) = plan.optional(&format!("d{}", self.name)) else {
            return self.gather(plan, split, &plan.operand(self.name)?, &plan.operand("y")?);
        };
        if self.is_worth_sorting(plan, split) && SortedGradient(self).fits(plan) {
            return SortedGradient(self).plan(plan, split, &gradient);
        }
        // A row may be picked thousands of times, so its sum is kept in f32.
        let in_place = gradient.spec.dtype() == DType::F32;
        let sums = if in_place { gradient.clone() } else { plan.scratch(DType::F32, &self.table)? };
        match (plan.problem.settings().accumulate, in_place) {
            (true, true) => {}
            (true, false) => map::copy(plan, &gradient, &sums)?,
            (false, _) => Formula::default().store("sums", &sums, "0.0f", false).map(plan, split)?,
        }
        self.gather(plan, split, &plan.operand("dy")?, &sums)?;
        if in_place { Ok(()) } else { map::copy(plan, &sums, &gradient) }
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (table, indices) = (inputs.get(self.name), inputs.get("indices"));
        let origin = move |at: usize| {
            let index = indices[if self.has_one_index_a_row() { at / self.inner } else { at }] as usize;
            (at / self.inner / self.picks * self.rows + index) * self.inner + at % self.inner
        };
        let mut gradient = vec![0.0; table.len()];
        inputs.get("dy").iter().enumerate().for_each(|(at, dy)| gradient[origin(at)] += dy);
        Reference::default().each("y", move |at| table[origin(at)]).all(&format!("d{}", self.name), gradient)
    }
}
