//! Writing by index: `scatter` writes elements, and `index_put` slices.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::combine::Combine;
use super::gradient::write_gradient;
use super::lookup::Lookup;
use super::scattering::{Start, scatter};
use super::selection::{Picking, Selection};
use crate::dtype::DType;
use crate::engines::map::{Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Role, Settings,
    Signature, View,
};
use crate::shape::TensorSpec;

/// In place, `into` stands for both `x` and `y`.
const OPERANDS: &[Declared] = &[
    Declared::input("x").optional(),
    Declared::updated("into").optional(),
    Declared::input("indices").index(),
    Declared::input("source"),
    Declared::output("y").optional(),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScatterFields {
    pub x: Vec<usize>,
    pub indices: Vec<usize>,
    pub axis: i64,
    #[serde(default)]
    pub combine: Combine,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub negative_indices: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub in_place: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IndexPutFields {
    pub x: Vec<usize>,
    pub indices: Vec<usize>,
    #[serde(default)]
    pub axis: i64,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub coordinates: bool,
    #[serde(default)]
    pub combine: Combine,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub negative_indices: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub in_place: bool,
}

pub struct Writing {
    selection: Selection,
    combine: Combine,
    in_place: bool,
}

impl Writing {
    fn checked(self, settings: &Settings) -> Result<Self> {
        if settings.is_backward() {
            ensure!(!self.in_place, "in_place needs \"pass\": \"forward\"");
            let is_linear = matches!(self.combine, Combine::Replace | Combine::Add);
            ensure!(is_linear, "pass: only replace and add have a backward pass, not {:?}", self.combine);
        }
        Ok(self)
    }
}

/// Products of many random terms would overflow, so only few picks multiply.
fn sample_combine(random: &mut Random, indices: &[usize]) -> Combine {
    let all = [Combine::Replace, Combine::Add, Combine::Add, Combine::Max, Combine::Min, Combine::Multiply];
    all[random.usize(..all.len() - usize::from(indices.iter().any(|&size| size > 29)))]
}

impl Fields for ScatterFields {
    const OP: &'static str = "scatter";
    const OPERANDS: &'static [Declared] = OPERANDS;
    const DTYPES: &'static [DType] = DType::EVERY;
    type Operation = Writing;

    fn validate(&mut self, settings: &Settings) -> Result<Writing> {
        let selection = Selection::new(Picking::Elements, "x", &self.x, &self.indices, &mut self.axis)?;
        let selection = Selection { negative_indices: self.negative_indices, ..selection };
        Writing { selection, combine: self.combine, in_place: self.in_place }.checked(settings)
    }

    fn sample(random: &mut Random) -> Self {
        let (x, indices, axis) = Picking::Elements.sample(random);
        let combine = sample_combine(random, &indices);
        Self { x, indices, axis, combine, negative_indices: random.bool(), in_place: random.bool() }
    }

    fn ragged(&self) -> Self {
        let x = samples::ragged(&self.x);
        Self { indices: Picking::Elements.ragged(&self.indices, &x, self.axis), x, ..*self }
    }
}

impl Fields for IndexPutFields {
    const OP: &'static str = "index_put";
    const OPERANDS: &'static [Declared] = OPERANDS;
    const DTYPES: &'static [DType] = DType::EVERY;
    type Operation = Writing;

    fn validate(&mut self, settings: &Settings) -> Result<Writing> {
        let selection =
            Selection::new(Picking::of_slices(self.coordinates), "x", &self.x, &self.indices, &mut self.axis)?;
        let selection = Selection { negative_indices: self.negative_indices, ..selection };
        Writing { selection, combine: self.combine, in_place: self.in_place }.checked(settings)
    }

    fn sample(random: &mut Random) -> Self {
        let coordinates = random.bool();
        let (x, indices, axis) = Picking::of_slices(coordinates).sample(random);
        let combine = sample_combine(random, &indices);
        Self { x, indices, axis, coordinates, combine, negative_indices: random.bool(), in_place: random.bool() }
    }

    fn ragged(&self) -> Self {
        let x = samples::ragged(&self.x);
        Self { indices: Picking::of_slices(self.coordinates).ragged(&self.indices, &x, self.axis), x, ..*self }
    }
}

impl Writing {
    /// As in PyTorch, an element of `source` gets its place's gradient even if a later one replaced it.
    fn plan_backward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (selection, indices, dy) = (&self.selection, plan.operand("indices")?, plan.operand("dy")?);
        write_gradient(plan, split, "dsource", |plan, into| {
            Lookup::read(plan, split, selection, [&dy, &indices, into])
        })?;
        if self.combine == Combine::Add {
            return Formula::default().input("dy", &dy).gradient(plan, "dx", "dy").map(plan, split);
        }
        write_gradient(plan, split, "dx", |plan, dx| {
            let spec = TensorSpec::new(dy.spec.dtype(), &[])?.broadcast_to(&selection.picked)?;
            let zeros = View { buffer: plan.table(&[0u64]), spec };
            scatter(plan, split, selection, Combine::Replace, [dx, &indices, &zeros], Start::Copy(&dy))
        })
    }

    /// For the reference.
    fn combined(&self, old: f64, term: f64, dtype: DType) -> f64 {
        let (whole, other) = (old as i64, term as i64);
        match self.combine {
            Combine::Replace => term,
            Combine::Add if !dtype.is_float() => dtype.wrap(whole.wrapping_add(other)) as f64,
            Combine::Multiply if !dtype.is_float() => dtype.wrap(whole.wrapping_mul(other)) as f64,
            Combine::Add => old + term,
            Combine::Multiply => old * term,
            _ if old.is_nan() || term.is_nan() => f64::NAN,
            Combine::Max => old.max(term),
            Combine::Min => old.min(term),
        }
    }
}

impl Operation for Writing {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let (dtype, Selection { table, picked, .. }) = (settings.dtype, &self.selection);
        let mut operands = vec![self.selection.indices_operand()?, Operand::input("source", dtype, picked)?];
        if self.in_place {
            operands.insert(0, Operand::new(Role::Updated, "into", dtype, table)?);
        } else {
            operands.insert(0, Operand::input("x", dtype, table)?);
            operands.push(Operand::output("y", dtype, table)?.may_be(&["x"]));
        }
        Ok(Signature::new(operands.into_iter().map(Operand::any_strides)))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        if plan.problem.settings().is_backward() {
            return self.plan_backward(plan, split);
        }
        let table = plan.operand(if self.in_place { "into" } else { "y" })?;
        let (x, indices, source) = (plan.optional("x"), plan.operand("indices")?, plan.operand("source")?);
        let start = x.as_ref().map_or(Start::Itself, Start::Copy);
        scatter(plan, split, &self.selection, self.combine, [&table, &indices, &source], start)
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let [before, after] = if self.in_place { ["into"; 2] } else { ["x", "y"] };
        let origin = |at| self.selection.origin(at, inputs.get("indices"));
        let (mut y, mut dx) = (inputs.get(before).to_vec(), inputs.get("dy").to_vec());
        // A product of i64 passes what f64 holds exactly.
        let mut products: Vec<_> = y.iter().map(|&value| value as i64).collect();
        for (at, &term) in inputs.get("source").iter().enumerate() {
            let place = origin(at);
            products[place] = products[place].wrapping_mul(term as i64);
            y[place] = match (self.combine, problem.dtype()) {
                (Combine::Multiply, DType::I64) => products[place] as f64,
                (_, dtype) => self.combined(y[place], term, dtype),
            };
            if let Some(gradient) = dx.get_mut(place).filter(|_| self.combine == Combine::Replace) {
                *gradient = 0.0;
            }
        }
        Reference::default().all(after, y).all("dx", dx).each("dsource", move |at| inputs.get("dy")[origin(at)])
    }
}
