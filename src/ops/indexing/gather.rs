//! Lookup by index: `gather` along an axis, and `embedding`, which takes whole rows.

use serde::{Deserialize, Serialize};

use super::RowSharing;
use crate::dtype::DType;
use crate::engines::map::{self, Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Buffer, Declared, Fields, HostTensors, Kernel, Operand, Operation, PlanBuilder, Problem, Random, Reference,
    Settings, Signature, Values, View, cl_source,
};
use crate::shape::{element_count, resolve_axis};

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

/// `y[outer, pick, inner] = table[outer, index, inner]`.
pub struct Lookup {
    /// The operand that is looked into.
    name: &'static str,
    table: Vec<usize>,
    indices: Vec<usize>,
    y: Vec<usize>,
    outer: usize,
    rows: usize,
    picks: usize,
    inner: usize,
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
        Self { w, indices: (0..random.usize(..=2)).map(|_| random.usize(1..14)).collect() }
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

    fn has_one_index_a_row(&self) -> bool {
        self.name == "w"
    }

    fn launch(&self, plan: &mut PlanBuilder<'_>, split: Split, source: &View, target: &View) -> Result<()> {
        let (backward, shared) = (plan.problem.settings().is_backward(), self.has_one_index_a_row());
        let RowSharing { width, aligned, team } = match shared {
            true => RowSharing::new(split, self.inner, &[source, target]),
            false => RowSharing { width: 1, aligned: false, team: self.inner },
        };
        // Every range goes through all the indices, so there are only as many as it takes to fill the device.
        let ranges = (split.groups(plan.device) * split.group_size / (self.outer * team)).max(1);
        let range = self.rows.div_ceil(ranges);
        let tasks = if backward { self.rows.div_ceil(range) } else { self.picks };
        let items = self.outer * tasks * team;
        let kernel = Kernel::new("gather", source.spec.dtype(), &[cl_source!("indexing/gather.cl")])
            .dtype("TARGET", target.spec.dtype())
            .define("BACKWARD", backward)
            .define("SHARED", shared)
            .define("WIDTH", width)
            .define("ALIGNED", aligned)
            .buffer(source.buffer)
            .buffer(plan.operand("indices")?.buffer)
            .buffer(target.buffer)
            .buffer(Buffer::FAULT)
            .divisor("team", team)
            .divisor("tasks", tasks)
            .size("items", items)
            .size("rows", self.rows)
            .size("range", range)
            .size("picks", self.picks)
            .size("inner", self.inner);
        // A CPU spends longer on starting a work-group than on one element.
        let group_size =
            if shared { split.group_size } else { split.group_size.max(plan.device.max_group_size.min(64)) };
        plan.launch(kernel, items.div_ceil(group_size), group_size)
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
            return self.launch(plan, split, &plan.operand(self.name)?, &plan.operand("y")?);
        };
        // A row may be picked thousands of times, so its sum is kept in f32.
        let in_place = gradient.spec.dtype() == DType::F32;
        let sums = if in_place { gradient.clone() } else { plan.scratch(DType::F32, &self.table)? };
        match (plan.problem.settings().accumulate, in_place) {
            (true, true) => {}
            (true, false) => map::copy(plan, &gradient, &sums)?,
            (false, _) => Formula::default().store("sums", &sums, "0.0f", false).map(plan, split)?,
        }
        self.launch(plan, split, &plan.operand("dy")?, &sums)?;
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
