//! The operation `increment`, which advances counters: steps, seeds and positions.

use serde::{Deserialize, Serialize};

use crate::dtype::DType;
use crate::engines::map::{Formula, Split, integer_type, tuned_by_split};
use crate::error::Result;
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Role, Settings,
    Signature,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IncrementFields {
    pub x: Vec<usize>,
    #[serde(default = "one")]
    pub by: i64,
}

fn one() -> i64 {
    1
}

impl Fields for IncrementFields {
    const OP: &'static str = "increment";
    const OPERANDS: &'static [Declared] = &[Declared::updated("x")];
    const SCALARS: &'static [(&'static str, Domain)] = &[("by", Domain::Bits)];
    const DTYPES: &'static [DType] = DType::INDICES;
    const HAS_BACKWARD: bool = false;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        Self { x: samples::shape(random, 0..=2), by: random.i64(-9..100) }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl Operation for IncrementFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let x = Operand::new(Role::Updated, "x", settings.dtype, &self.x)?.any_strides();
        Ok(Signature::new([x]).scalar("by", (self.by as u64).into()))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, x) = (split.begin(plan)?, plan.operand("x")?);
        // Only unsigned sums are sure to wrap.
        let signed = integer_type(x.spec.dtype());
        let sum = format!("x = TO({signed}, TO(u{signed}, x_before) + (u{signed})by);");
        Formula::new(sum).scalars_of(plan)?.updated("x", &x).map(plan, split)
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let sum = |at: usize| problem.dtype().wrap((inputs.get("x")[at] as i64).wrapping_add(self.by)) as f64;
        Reference::default().each("x", sum)
    }
}
