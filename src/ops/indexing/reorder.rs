//! Reverses or rotates some axes.

use serde::{Deserialize, Serialize};

use super::gradient::write_gradient;
use super::shift::Shift;
use crate::dtype::DType;
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings, Signature,
};
use crate::shape::{ravel, resolve_axis, unravel};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FlipFields {
    pub x: Vec<usize>,
    pub axes: Vec<i64>,
}

/// Element i of each of `axes` moves to i + its shift, and those that pass the end come in at the start.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RollFields {
    pub x: Vec<usize>,
    pub axes: Vec<i64>,
    pub shifts: Vec<i64>,
}

pub struct Reorder {
    x: Vec<usize>,
    flips: bool,
    /// For each axis that moves, its shift, which is less than its size.
    shifts: Vec<Option<i64>>,
}

fn sample_axes(random: &mut Random) -> (Vec<usize>, Vec<i64>) {
    let x = samples::shape(random, 1..=4);
    let axes = (0..x.len() as i64).filter(|_| random.bool()).collect();
    (x, axes)
}

impl Fields for FlipFields {
    const OP: &'static str = "flip";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const DTYPES: &'static [DType] = DType::EVERY;
    const USES_LAYOUT: bool = true;
    type Operation = Reorder;

    fn validate(&mut self, _: &Settings) -> Result<Reorder> {
        let mut shifts = vec![None; self.x.len()];
        for &axis in &self.axes {
            let earlier = shifts[resolve_axis("axes", axis, self.x.len())?].replace(0);
            ensure!(earlier.is_none(), "axes {:?} name an axis twice", self.axes);
        }
        self.axes = (0..).zip(&shifts).filter_map(|(axis, shift)| shift.map(|_| axis)).collect();
        Ok(Reorder { x: self.x.clone(), flips: true, shifts })
    }

    fn sample(random: &mut Random) -> Self {
        let (x, axes) = sample_axes(random);
        Self { x, axes }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..self.clone() }
    }
}

impl Fields for RollFields {
    const OP: &'static str = "roll";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const DTYPES: &'static [DType] = DType::EVERY;
    const USES_LAYOUT: bool = true;
    type Operation = Reorder;

    fn validate(&mut self, _: &Settings) -> Result<Reorder> {
        let Self { x, axes, shifts } = self;
        ensure!(axes.len() == shifts.len(), "shifts {shifts:?} must have one entry for each of axes {axes:?}");
        let mut totals = vec![0; x.len()];
        for (&axis, shift) in axes.iter().zip(&*shifts) {
            let axis = resolve_axis("axes", axis, x.len())?;
            totals[axis] = (totals[axis] + shift).rem_euclid(x[axis].max(1) as i64);
        }
        (*axes, *shifts) = (0..).zip(totals.iter().copied()).filter(|&(_, shift)| shift != 0).unzip();
        let shifts = totals.iter().map(|&shift| (shift != 0).then_some(shift)).collect();
        Ok(Reorder { x: x.clone(), flips: false, shifts })
    }

    fn sample(random: &mut Random) -> Self {
        let (x, axes) = sample_axes(random);
        Self { x, shifts: axes.iter().map(|_| random.i64(-20..20)).collect(), axes }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..self.clone() }
    }
}

impl Reorder {
    /// For the reference: the element that comes to `at` or, with a `direction` of -1, the place that it goes to.
    fn origin(&self, at: usize, direction: i64) -> usize {
        let mut place = unravel(at, &self.x);
        for ((place, &size), shift) in place.iter_mut().zip(&self.x).zip(&self.shifts) {
            *place = match shift {
                Some(_) if self.flips => size - 1 - *place,
                Some(shift) => (*place as i64 - direction * shift).rem_euclid(size as i64) as usize,
                None => *place,
            };
        }
        ravel(&place, &self.x)
    }
}

impl Operation for Reorder {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let operands = [Operand::input("x", settings.dtype, &self.x)?, Operand::output("y", settings.dtype, &self.x)?];
        Ok(Signature::new(operands.map(|operand| operand.layout(settings.layout).any_strides())))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, mode) = (split.begin(plan)?, if self.flips { "FLIP" } else { "CIRCULAR" });
        let Some(dy) = plan.optional("dy") else {
            let (x, y) = (plan.operand("x")?, plan.operand("y")?);
            return Shift { mode, before: &self.shifts, fill: None }.launch(plan, split, &x, &y);
        };
        let back: Vec<_> = self.shifts.iter().map(|shift| shift.map(|shift| -shift)).collect();
        write_gradient(plan, split, "dx", |plan, dx| {
            Shift { mode, before: &back, fill: None }.launch(plan, split, &dy, dx)
        })
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        Reference::default()
            .each("y", |at| inputs.get("x")[self.origin(at, 1)])
            .each("dx", |at| inputs.get("dy")[self.origin(at, -1)])
    }
}
