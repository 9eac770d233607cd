//! Reading by index: `gather` takes elements, `index_select` slices, and `embedding` the rows of a table.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::lookup::Lookup;
use super::scattering::add_gradient;
use super::selection::{Picking, Selection};
use crate::dtype::DType;
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings, Signature,
};

const X_AND_INDICES: &[Declared] = &[Declared::input("x"), Declared::input("indices").index(), Declared::output("y")];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GatherFields {
    pub x: Vec<usize>,
    pub indices: Vec<usize>,
    pub axis: i64,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub negative_indices: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IndexSelectFields {
    pub x: Vec<usize>,
    pub indices: Vec<usize>,
    #[serde(default)]
    pub axis: i64,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub coordinates: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub negative_indices: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmbeddingFields {
    pub w: Vec<usize>,
    pub indices: Vec<usize>,
    /// The row that gets no gradient.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub padding_idx: Option<i64>,
}

pub struct Reading {
    /// The operand that is looked into.
    name: &'static str,
    selection: Selection,
}

impl Fields for GatherFields {
    const OP: &'static str = "gather";
    const OPERANDS: &'static [Declared] = X_AND_INDICES;
    const DTYPES: &'static [DType] = DType::EVERY;
    type Operation = Reading;

    fn validate(&mut self, _: &Settings) -> Result<Reading> {
        let selection = Selection::new(Picking::Elements, "x", &self.x, &self.indices, &mut self.axis)?;
        Ok(Reading { name: "x", selection: Selection { negative_indices: self.negative_indices, ..selection } })
    }

    fn sample(random: &mut Random) -> Self {
        let (x, indices, axis) = Picking::Elements.sample(random);
        Self { x, indices, axis, negative_indices: random.bool() }
    }

    fn ragged(&self) -> Self {
        let x = samples::ragged(&self.x);
        Self { indices: Picking::Elements.ragged(&self.indices, &x, self.axis), x, ..*self }
    }
}

impl Fields for IndexSelectFields {
    const OP: &'static str = "index_select";
    const OPERANDS: &'static [Declared] = X_AND_INDICES;
    const DTYPES: &'static [DType] = DType::EVERY;
    type Operation = Reading;

    fn validate(&mut self, _: &Settings) -> Result<Reading> {
        let selection =
            Selection::new(Picking::of_slices(self.coordinates), "x", &self.x, &self.indices, &mut self.axis)?;
        Ok(Reading { name: "x", selection: Selection { negative_indices: self.negative_indices, ..selection } })
    }

    fn sample(random: &mut Random) -> Self {
        let coordinates = random.bool();
        let (x, indices, axis) = Picking::of_slices(coordinates).sample(random);
        Self { x, indices, axis, coordinates, negative_indices: random.bool() }
    }

    fn ragged(&self) -> Self {
        let x = samples::ragged(&self.x);
        Self { indices: Picking::of_slices(self.coordinates).ragged(&self.indices, &x, self.axis), x, ..*self }
    }
}

impl Fields for EmbeddingFields {
    const OP: &'static str = "embedding";
    const OPERANDS: &'static [Declared] =
        &[Declared::input("w"), Declared::input("indices").index(), Declared::output("y")];
    const DTYPES: &'static [DType] = DType::EVERY;
    const MIXES_DTYPES: bool = true;
    type Operation = Reading;

    fn validate(&mut self, settings: &Settings) -> Result<Reading> {
        ensure!(self.w.len() == 2, "w must be [rows, depth], not {:?}", self.w);
        let table = settings.dtypes.get("w").copied().unwrap_or(settings.dtype);
        for name in ["y", "dy", "dw"] {
            let dtype = settings.dtypes.get(name).copied().unwrap_or(if name == "y" { settings.dtype } else { table });
            let converts = dtype == table || dtype.is_float() && table.is_float();
            ensure!(converts, "{name} is {dtype} and w is {table}, but only floats can differ");
        }
        let rows = self.w[0] as i64;
        if let Some(row) = &mut self.padding_idx {
            ensure!((-rows..rows).contains(row), "padding_idx {row} is out of range for {rows} rows");
            *row = row.rem_euclid(rows);
        }
        let selection = Selection::new(Picking::Slices, "w", &self.w, &self.indices, &mut 0)?;
        Ok(Reading {
            name: "w",
            selection: Selection { skipped: self.padding_idx.map(|row| row as usize), ..selection },
        })
    }

    fn sample(random: &mut Random) -> Self {
        let w = vec![random.usize(1..90), [1, 7, 24, 200][random.usize(..4)]];
        // Enough picks are merged in several passes, and summed in blocks.
        let longest = if w[1] < 200 && random.bool() { 600 } else { 14 };
        let axis = |axis| random.usize(1..if axis == 0 { longest } else { 4 });
        let indices = (0..2).map(axis).collect::<Vec<_>>()[..random.usize(..=2)].into();
        Self { w, indices, padding_idx: random.bool().then_some(-1) }
    }

    fn ragged(&self) -> Self {
        Self { w: samples::ragged(&self.w), indices: vec![37], padding_idx: self.padding_idx.map(|_| 0) }
    }
}

impl Operation for Reading {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        Ok(Signature::new([
            Operand::input(self.name, settings.dtype, &self.selection.table)?.any_strides(),
            self.selection.indices_operand()?,
            Operand::output("y", settings.dtype, &self.selection.picked)?.any_strides(),
        ]))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, indices) = (split.begin(plan)?, plan.operand("indices")?);
        match plan.optional(&format!("d{}", self.name)) {
            Some(gradient) => add_gradient(plan, split, &self.selection, [&gradient, &indices, &plan.operand("dy")?]),
            None => {
                Lookup::read(plan, split, &self.selection, [&plan.operand(self.name)?, &indices, &plan.operand("y")?])
            }
        }
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (table, origin) = (inputs.get(self.name), |at| self.selection.origin(at, inputs.get("indices")));
        let mut gradient = vec![0.0; table.len()];
        inputs.get("dy").iter().enumerate().for_each(|(at, dy)| gradient[origin(at)] += dy);
        if let Some(row) = self.selection.skipped {
            gradient[row * self.selection.table[1]..][..self.selection.table[1]].fill(0.0);
        }
        Reference::default().each("y", move |at| table[origin(at)]).all(&format!("d{}", self.name), gradient)
    }
}
