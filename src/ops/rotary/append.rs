//! All that lies between a decoder's projections and its attention: rotating q and k, and adding k and v to their caches.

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
pub struct RotaryAppendFields {
    pub q: Vec<usize>,
    /// The shape of `v` too.
    pub k: Vec<usize>,
    pub capacity: usize,
    #[serde(default = "usual_base")]
    pub base: f64,
    #[serde(default)]
    pub interleaved: bool,
    #[serde(default)]
    pub rotated: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scaling: Option<Scaling>,
}

pub struct RotaryAppend {
    q: Vec<usize>,
    k: Vec<usize>,
    cache: [usize; 4],
    rotation: Rotation,
}

impl Fields for RotaryAppendFields {
    const OP: &'static str = "rotary_append";
    const OPERANDS: &'static [Declared] = &[
        Declared::input("q"),
        Declared::input("k"),
        Declared::input("v"),
        Declared::input("lengths").index(),
        Declared::updated("keys"),
        Declared::updated("values"),
        Declared::output("y"),
    ];
    const MIXES_DTYPES: bool = true;
    const HAS_BACKWARD: bool = false;
    type Operation = RotaryAppend;

    fn validate(&mut self, _: &Settings) -> Result<RotaryAppend> {
        let Self { q, k, capacity, base, interleaved, scaling, .. } = self.clone();
        let depth = depth_of("q", &q).and(depth_of("k", &k))?;
        ensure!(q[0] == k[0] && q[2..] == k[2..], "q {q:?} and k {k:?} must agree in batch, length and depth");
        let rotation =
            Rotation { base, interleaved, rotated: *self.rotated.get_or_insert(depth), scaling }.checked(depth)?;
        Ok(RotaryAppend { cache: [k[0], k[1], capacity, depth], q, k, rotation })
    }

    fn sample(random: &mut Random) -> Self {
        let k = vec![random.usize(1..4), random.usize(1..3), random.usize(1..12), [2, 6, 20, 64][random.usize(..4)]];
        let q = vec![k[0], k[1] * random.usize(1..4), k[2], k[3]];
        let Rotation { base, interleaved, rotated, scaling } = Rotation::sample(random, k[3]);
        Self { q, k, capacity: random.usize(1..70), base, interleaved, rotated: Some(rotated), scaling }
    }

    fn ragged(&self) -> Self {
        Self { q: vec![3, 6, 7, self.q[3]], k: vec![3, 2, 7, self.k[3]], capacity: 37, ..*self }
    }
}

impl Operation for RotaryAppend {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        Ok(Signature::new([
            rows_operand(Role::Input, "q", &self.q, settings)?,
            rows_operand(Role::Input, "k", &self.k, settings)?,
            rows_operand(Role::Input, "v", &self.k, settings)?,
            Operand::input("lengths", DType::I32, &self.q[..1])?.values(Values::Below(self.cache[2] + 1)),
            rows_operand(Role::Updated, "keys", &self.cache, settings)?,
            rows_operand(Role::Updated, "values", &self.cache, settings)?,
            rows_operand(Role::Output, "y", &self.q, settings)?.may_be(&["q"]),
        ]))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, &split: &Split) -> Result<()> {
        let tensors = ["q", "y", "k", "keys", "v", "values"].map(|name| plan.operand(name));
        let lengths = plan.operand("lengths")?.reshaped(0, &[self.q[0], 1]);
        let lengths = View { spec: lengths.spec.broadcast_to(&[self.q[0], self.q[2]])?, ..lengths };
        launch(plan, split, &self.rotation, &tensors.into_iter().collect::<Result<Vec<_>>>()?, Some(lengths))
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (tokens, depth) = (self.q[2], self.q[3]);
        let first_position = move |batch: usize| inputs.get("lengths")[batch] - tokens as f64;
        let appended = move |cache: &'static str, new: &'static str| {
            move |index: usize| {
                let place = unravel(index, &self.cache);
                let token = place[2] as f64 - first_position(place[0]);
                if !(0.0..tokens as f64).contains(&token) {
                    return inputs.get(cache)[index];
                }
                let row = &inputs.get(new)[((place[0] * self.k[1] + place[1]) * tokens + token as usize) * depth..];
                if new == "k" { self.rotation.element(row, place[3], place[2] as f64) } else { row[place[3]] }
            }
        };
        let y = move |index: usize| {
            let place = unravel(index, &self.q);
            self.rotation.element(
                &inputs.get("q")[index - place[3]..],
                place[3],
                first_position(place[0]) + place[2] as f64,
            )
        };
        Reference::default().each("y", y).each("keys", appended("keys", "k")).each("values", appended("values", "v"))
    }
}
