//! Rotary embedding of one tensor.

use serde::{Deserialize, Serialize};

use super::launch::launch;
use super::rotation::{Rotation, Scaling, depth_of, usual_base};
use crate::dtype::DType;
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::rows::rows_operand;
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Role, Settings,
    Signature, Values, View,
};
use crate::shape::unravel;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RotaryFields {
    pub x: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub positions: Option<Vec<usize>>,
    #[serde(default = "usual_base")]
    pub base: f64,
    #[serde(default)]
    pub interleaved: bool,
    #[serde(default)]
    pub rotated: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scaling: Option<Scaling>,
}

pub struct Rotary {
    x: Vec<usize>,
    positions: Option<Vec<usize>>,
    rotation: Rotation,
}

impl Fields for RotaryFields {
    const OP: &'static str = "rotary";
    const OPERANDS: &'static [Declared] =
        &[Declared::input("x"), Declared::input("positions").index().optional(), Declared::output("y")];
    const MIXES_DTYPES: bool = true;
    type Operation = Rotary;

    fn validate(&mut self, _: &Settings) -> Result<Rotary> {
        let Self { base, interleaved, scaling, .. } = *self;
        let depth = depth_of("x", &self.x)?;
        let rotation =
            Rotation { base, interleaved, rotated: *self.rotated.get_or_insert(depth), scaling }.checked(depth)?;
        if let Some(positions) = &self.positions {
            let [batches, tokens] = [self.x[0], self.x[2]];
            let fits = [&[tokens][..], &[1, tokens], &[batches, tokens]].contains(&&positions[..]);
            ensure!(
                fits,
                "positions must be [{tokens}] or [{batches}, {tokens}] for x {:?}, not {positions:?}",
                self.x
            );
        }
        Ok(Rotary { x: self.x.clone(), positions: self.positions.clone(), rotation })
    }

    fn sample(random: &mut Random) -> Self {
        let x = vec![random.usize(1..4), random.usize(1..5), random.usize(1..40), [2, 6, 20, 64][random.usize(..4)]];
        let positions = random.choice([None, Some(vec![x[2]]), Some(vec![x[0], x[2]])]).flatten();
        let Rotation { base, interleaved, rotated, scaling } = Rotation::sample(random, x[3]);
        Self { x, positions, base, interleaved, rotated: Some(rotated), scaling }
    }

    fn ragged(&self) -> Self {
        Self { x: vec![2, 3, 37, self.x[3]], positions: self.positions.as_ref().map(|_| vec![2, 37]), ..*self }
    }
}

impl Operation for Rotary {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let mut operands = vec![
            rows_operand(Role::Input, "x", &self.x, settings)?.gradient_may_be(&["dy"]),
            rows_operand(Role::Output, "y", &self.x, settings)?.may_be(&["x"]),
        ];
        if let Some(shape) = &self.positions {
            operands.push(Operand::input("positions", DType::I64, shape)?.values(Values::Below(1 << 24)).any_strides());
        }
        Ok(Signature::new(operands))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, &split: &Split) -> Result<()> {
        let [source, target] = if plan.problem.settings().is_backward() { ["dy", "dx"] } else { ["x", "y"] };
        let (source, target) = (plan.operand(source)?, plan.operand(target)?);
        let spread = |view: View| view.spec.broadcast_to(&[self.x[0], self.x[2]]).map(|spec| View { spec, ..view });
        let positions = plan.optional("positions").map(spread).transpose()?;
        launch(plan, split, &self.rotation, &[source, target], positions)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let turned = move |name: &'static str, direction: f64| {
            move |index: usize| {
                let (place, positions) = (unravel(index, &self.x), inputs.get("positions"));
                let token = place[0] * self.x[2] + place[2];
                let position = if positions.is_empty() { place[2] as f64 } else { positions[token % positions.len()] };
                self.rotation.element(&inputs.get(name)[index - place[3]..], place[3], direction * position)
            }
        };
        Reference::default().each("y", turned("x", 1.0)).each("dx", turned("dy", -1.0))
    }
}
