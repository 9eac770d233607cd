//! The operations `copy` and `fill`.

use half::f16;
use serde::{Deserialize, Serialize};

use super::host;
use crate::dtype::DType;
use crate::engines::map::{self, Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Scalar,
    Settings, Signature,
};

/// Copies `x`, which has dtype `from`, into `y`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CopyFields {
    pub x: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<DType>,
}

impl Fields for CopyFields {
    const OP: &'static str = "copy";
    const OPERANDS: &'static [Declared] = &[Declared::output("y"), Declared::input("x")];
    const MIXES_DTYPES: bool = true;
    const DTYPES: &'static [DType] = DType::EVERY;
    const HAS_BACKWARD: bool = false;
    const USES_LAYOUT: bool = true;
    type Operation = Self;

    fn validate(&mut self, settings: &Settings) -> Result<Self> {
        self.from = settings.dtypes.get("x").copied().or(self.from);
        let from = self.from.unwrap_or(settings.dtype);
        ensure!(Self::DTYPES.contains(&from), "from: a copy takes {from} as pairs of real numbers");
        self.from.take_if(|from| *from == settings.dtype);
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        let from = random.choice(Self::DTYPES).copied().filter(|&dtype| dtype != DType::F64 && random.bool());
        Self { x: samples::shape(random, 0..=4), from }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl Operation for CopyFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let x = Operand::input("x", self.from.unwrap_or(settings.dtype), &self.x)?;
        let y = Operand::output("y", settings.dtype, &self.x)?.layout(settings.layout).may_be(&["x"]);
        Ok(Signature::new([x, y].map(Operand::any_strides)))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, x, y) = (split.begin(plan)?, plan.operand("x")?, plan.operand("y")?);
        map::copy_with(plan, split, &x, &y)
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let x = inputs.get("x");
        Reference::default().each("y", move |at| host::stored(problem.dtype(), x[at]))
    }
}

/// Sets every element of `y` to the low bits of `bits`. There is one dtype for each size of element.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FillFields {
    pub x: Vec<usize>,
    #[serde(default)]
    pub bits: u64,
}

impl Fields for FillFields {
    const OP: &'static str = "fill";
    const OPERANDS: &'static [Declared] = Declared::ONLY_Y;
    const SCALARS: &'static [(&'static str, Domain)] = &[("bits", Domain::Bits)];
    const MIXES_DTYPES: bool = true;
    const DTYPES: &'static [DType] = &[DType::U8, DType::F16, DType::I32, DType::I64];
    const HAS_BACKWARD: bool = false;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        Self { x: samples::shape(random, 0..=4), bits: random.u64(..1 << 40) }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl Operation for FillFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let y = Operand::output("y", settings.dtype, &self.x)?.any_strides();
        Ok(Signature::new([y]).scalar("bits", Scalar::Bits(self.bits)))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, y) = (split.begin(plan)?, plan.operand("y")?);
        let value = format!("({})bits", map::integer_type(y.spec.dtype()));
        Formula::default().scalars_of(plan)?.store("y", &y, &value, false).on_bits().map(plan, split)
    }

    fn reference<'a>(&'a self, problem: &'a Problem, _: &'a HostTensors) -> Reference<'a> {
        Reference::default().each("y", |_| match problem.dtype() {
            DType::U8 => f64::from(self.bits as u8),
            DType::F16 => f16::from_bits(self.bits as u16).to_f64(),
            DType::I32 => f64::from(self.bits as i32),
            _ => self.bits as i64 as f64,
        })
    }
}
