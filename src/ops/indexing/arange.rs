//! Evenly spaced numbers.

use serde::{Deserialize, Serialize};

use super::literal::Literal;
use crate::dtype::DType;
use crate::engines::map::{Formula, Number, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature,
};

/// `y[i] = start + i * step`. Integers are exact, and wrap.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArangeFields {
    pub length: usize,
    #[serde(default = "Literal::zero")]
    pub start: Literal,
    #[serde(default = "Literal::one")]
    pub step: Literal,
}

impl Fields for ArangeFields {
    const OP: &'static str = "arange";
    const OPERANDS: &'static [Declared] = Declared::ONLY_Y;
    const SCALARS: &'static [(&'static str, Domain)] = &[
        ("start", Domain::Finite),
        ("integer_start", Domain::Bits),
        ("step", Domain::Finite),
        ("integer_step", Domain::Bits),
    ];
    const DTYPES: &'static [DType] =
        &[DType::F32, DType::F16, DType::BF16, DType::F64, DType::U8, DType::I8, DType::I32, DType::I64];
    const HAS_BACKWARD: bool = false;
    type Operation = Self;

    fn validate(&mut self, settings: &Settings) -> Result<Self> {
        let dtype = settings.dtype;
        ensure!(self.length <= i32::MAX as usize, "too large: length {} is not under 2^31", self.length);
        for (name, number) in [("start", &mut self.start), ("step", &mut self.step)] {
            let real = number.real();
            Domain::Finite.check(name, real.into(), dtype.accumulator())?;
            ensure!(dtype.is_float() || real.fract() == 0.0, "{name} must be a whole number for {dtype}, not {real}");
            number.resolve(name, dtype)?;
        }
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        let (start, step) = (Literal::Integer(random.i64(-9..10)), Literal::Integer(random.i64(-1..2)));
        Self { length: samples::shape(random, 1..=1)[0], start, step }
    }

    fn ragged(&self) -> Self {
        Self { length: samples::ragged(&[self.length])[0], ..*self }
    }
}

impl Operation for ArangeFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let y = Operand::output("y", settings.dtype, &[self.length])?.any_strides();
        let scalars = vec![self.start.scalar(Self::SCALARS), self.step.scalar(&Self::SCALARS[2..])];
        Ok(Signature { scalars, ..Signature::new([y]) })
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, y) = (split.begin(plan)?, plan.operand("y")?);
        let formula = Formula::default().position("count", &[self.length])?;
        let formula = match y.spec.dtype().is_float() {
            // OpenCL C has a function called `step`.
            true => formula.scalar("start", plan.scalar("start")?).scalar("stride", plan.scalar("step")?).store(
                "y",
                &y,
                "fma(TO(real, count), (realv)stride, (realv)start)",
                false,
            ),
            false => formula.scalars_of(plan)?.store_from(
                "y",
                &y,
                "TO(ulong, count) * integer_step + integer_start",
                Number::Long,
            ),
        };
        formula.map(plan, split)
    }

    fn reference<'a>(&'a self, problem: &'a Problem, _: &'a HostTensors) -> Reference<'a> {
        Reference::default().each("y", |at| match (self.start, self.step) {
            (Literal::Integer(start), Literal::Integer(step)) => {
                problem.dtype().wrap(start.wrapping_add(step.wrapping_mul(at as i64))) as f64
            }
            (start, step) => start.real() + step.real() * at as f64,
        })
    }
}
