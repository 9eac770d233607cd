//! Joins tensors along an axis.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::map::{self, Formula, Split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, Parts, PlanBuilder, Problem, Random, Reference, Settings,
    Signature, View,
};
use crate::shape::{TensorSpec, resolve_axis};

const MOST_INPUTS: usize = 256;

/// The name of an input, `x0` and so on, or of its gradient. Inputs past the limit share one name that no problem has.
pub fn input_name(number: usize, gradient: bool) -> &'static str {
    static NAMES: LazyLock<Vec<String>> =
        LazyLock::new(|| (0..=MOST_INPUTS).map(|number| format!("dx{number}")).collect());
    &NAMES[number.min(MOST_INPUTS)][usize::from(!gradient)..]
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConcatenateFields {
    /// The shapes of the operands `x0`, `x1` and so on.
    pub inputs: Vec<Vec<usize>>,
    pub axis: i64,
}

pub struct Concatenate {
    inputs: Vec<Vec<usize>>,
    y: Vec<usize>,
    axis: usize,
}

impl Fields for ConcatenateFields {
    const OP: &'static str = "concatenate";
    const OPERANDS: &'static [Declared] = &[Declared::input("x").numbered(), Declared::output("y")];
    const DTYPES: &'static [DType] = DType::EVERY;
    const MIXES_DTYPES: bool = true;
    const USES_LAYOUT: bool = true;
    type Operation = Concatenate;

    fn validate(&mut self, settings: &Settings) -> Result<Concatenate> {
        let inputs = self.inputs.clone();
        ensure!((1..=MOST_INPUTS).contains(&inputs.len()), "inputs must hold from 1 to {MOST_INPUTS} tensors");
        let mut y = inputs[0].clone();
        let axis = resolve_axis("axis", self.axis, y.len())?;
        self.axis = axis as i64;
        for shape in &inputs[1..] {
            let agree = shape.len() == y.len() && (0..y.len()).all(|other| other == axis || shape[other] == y[other]);
            ensure!(agree, "inputs {:?} and {shape:?} must match on every axis but {axis}", inputs[0]);
            y[axis] += shape[axis];
        }
        let dtype_of = |name: &str| settings.dtypes.get(name).copied().unwrap_or(settings.dtype);
        for name in (0..inputs.len()).map(|number| input_name(number, false)) {
            let (from, to) = (dtype_of(name), dtype_of("y"));
            ensure!(to.is_float() || to.promoted(from) == to, "y is {to}, which cannot hold {name}'s {from}");
        }
        Ok(Concatenate { inputs, y, axis })
    }

    fn sample(random: &mut Random) -> Self {
        let shape: Vec<_> = (0..random.usize(1..=4)).map(|_| [1, 3, 8][random.usize(..3)]).collect();
        let (axis, mut inputs) = (random.usize(..shape.len()), vec![shape; random.usize(1..4)]);
        inputs.iter_mut().for_each(|shape| shape[axis] = [0, 5, 16][random.usize(..3)]);
        Self { inputs, axis: axis as i64 }
    }

    fn ragged(&self) -> Self {
        Self { inputs: self.inputs.iter().map(|shape| samples::ragged(shape)).collect(), ..*self }
    }
}

impl Concatenate {
    /// Each input's number, shape and first position along the axis.
    fn pieces(&self) -> impl Iterator<Item = (usize, &[usize], usize)> {
        self.inputs.iter().enumerate().scan(0, |end, (number, shape)| {
            *end += shape[self.axis];
            Some((number, &shape[..], *end - shape[self.axis]))
        })
    }
}

impl Operation for Concatenate {
    type Parameters = Parts;

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let inputs =
            self.pieces().map(|(number, shape, _)| Operand::input(input_name(number, false), settings.dtype, shape));
        let operands: Vec<_> = inputs.chain([Operand::output("y", settings.dtype, &self.y)]).collect::<Result<_>>()?;
        Ok(Signature::new(operands.into_iter().map(|operand| operand.layout(settings.layout).any_strides())))
    }

    fn default(&self, _: &Problem, _: &DeviceInfo) -> Parts {
        Parts {}
    }

    fn space(&self, _: &Problem, _: &DeviceInfo) -> Vec<Parts> {
        Vec::new()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, _: &Parts) -> Result<()> {
        let (backward, accumulate) = (plan.problem.settings().is_backward(), plan.problem.settings().accumulate);
        let View { buffer, spec: whole } = plan.operand(if backward { "dy" } else { "y" })?;
        let split = Split::default_for(plan.device).begin(plan)?;
        for (number, shape, start) in self.pieces() {
            let Some(part) = plan.optional(input_name(number, backward)) else { continue };
            let spec = TensorSpec { shape: shape.into(), ..whole.clone() };
            let slice =
                View { buffer: buffer.advanced(start * whole.strides()[self.axis] * whole.dtype().size()), spec };
            match (backward, accumulate) {
                (false, _) => map::copy(plan, &part, &slice),
                (true, false) => map::copy(plan, &slice, &part),
                (true, true) => Formula::default().input("dy", &slice).store("dx", &part, "dy", true).map(plan, split),
            }?;
        }
        Ok(())
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let inner: usize = self.y[self.axis + 1..].iter().product();
        let (mut reference, mut y) = (Reference::default(), vec![0.0; self.y.iter().product()]);
        for (number, shape, start) in self.pieces() {
            let run = shape[self.axis] * inner;
            let place = move |at: usize| (at / run * self.y[self.axis] + start) * inner + at % run;
            inputs.get(input_name(number, false)).iter().enumerate().for_each(|(at, &value)| y[place(at)] = value);
            reference = reference.each(input_name(number, true), move |at| inputs.get("dy")[place(at)]);
        }
        reference.all("y", y)
    }
}
