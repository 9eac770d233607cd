//! Overwrites some elements with one value: those under a mask, or outside a triangle.

use serde::{Deserialize, Serialize};

use super::literal::{FILL_SCALARS, Literal, fill_bits};
use crate::dtype::DType;
use crate::engines::map::{self, Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature,
};
use crate::shape::broadcast_shapes;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MaskedFillFields {
    pub x: Vec<usize>,
    pub mask: Vec<usize>,
    #[serde(default = "Literal::zero")]
    pub value: Literal,
}

/// Keeps a triangle of each matrix in the last two axes. `diagonal` moves its edge up and to the right.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TriangleFields {
    pub x: Vec<usize>,
    #[serde(default)]
    pub upper: bool,
    #[serde(default)]
    pub diagonal: i64,
}

/// `x` and `y`, which may be one tensor.
fn operands(shape: &[usize], dtype: DType) -> Result<[Operand; 2]> {
    let x = Operand::input("x", dtype, shape)?.gradient_may_be(&["dy"]);
    Ok([x, Operand::output("y", dtype, shape)?.may_be(&["x"])].map(Operand::any_strides))
}

/// Gives y the bits `fill` where the vector `condition` is not 0, and x elsewhere; or dx its gradient.
fn overwrite(plan: &mut PlanBuilder<'_>, split: Split, formula: Formula, condition: &str, fill: &str) -> Result<()> {
    if let Some(dy) = plan.optional("dy") {
        let gradient = format!("TO(real, {condition}) != (realv)0.0f ? (realv)0.0f : dy");
        return formula.input("dy", &dy).gradient(plan, "dx", &gradient).map(plan, split);
    }
    let bits = map::integer_type(plan.problem.dtype());
    let value = format!("TO({bits}, {condition}) != ({bits})0 ? (VECTOR({bits}, WIDTH))(({bits}){fill}) : x");
    formula.input("x", &plan.operand("x")?).store("y", &plan.operand("y")?, &value, false).on_bits().map(plan, split)
}

fn overwritten<'a>(inputs: &'a HostTensors, value: f64, is_hit: impl Fn(usize) -> bool + Copy + 'a) -> Reference<'a> {
    Reference::default()
        .each("y", move |at| if is_hit(at) { value } else { inputs.get("x")[at] })
        .each("dx", move |at| if is_hit(at) { 0.0 } else { inputs.get("dy")[at] })
}

impl Fields for MaskedFillFields {
    const OP: &'static str = "masked_fill";
    const OPERANDS: &'static [Declared] =
        &[Declared::input("x"), Declared::input("mask").fixed_dtype(), Declared::output("y")];
    const SCALARS: &'static [(&'static str, Domain)] = FILL_SCALARS;
    const DTYPES: &'static [DType] = DType::EVERY;
    type Operation = Self;

    fn validate(&mut self, settings: &Settings) -> Result<Self> {
        let Self { x, mask, value } = self;
        let broadcasts = broadcast_shapes(x, mask).is_ok_and(|shape| shape[..] == x[..]);
        ensure!(broadcasts, "mask {mask:?} does not broadcast to x {x:?}");
        value.resolve_element("value", settings.dtype)?;
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        let x = samples::shape(random, 0..=4);
        Self { mask: samples::broadcast_from(random, &x), x, value: Literal::Real(f64::from(random.u8(..12)) / 4.0) }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), mask: samples::ragged(&self.mask), ..*self }
    }
}

impl Operation for MaskedFillFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let ([x, y], (name, value)) = (operands(&self.x, settings.dtype)?, self.value.scalar(FILL_SCALARS));
        Ok(Signature::new([x, Operand::input("mask", DType::Bool, &self.mask)?.any_strides(), y]).scalar(name, value))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, formula) = (split.begin(plan)?, Formula::default().input("mask", &plan.operand("mask")?));
        let (fill, (taken_as, bits)) =
            (plan.scalar(self.value.scalar(FILL_SCALARS).0)?, fill_bits(plan.problem.dtype()));
        let formula = if taken_as == "ulong" { formula.bits("fill", fill) } else { formula.scalar("fill", fill) };
        overwrite(plan, split, formula, "mask", bits)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let is_hit = |at| inputs.get("mask")[samples::broadcast_index(at, &self.x, &self.mask)] != 0.0;
        overwritten(inputs, self.value.real(), is_hit)
    }
}

impl Fields for TriangleFields {
    const OP: &'static str = "triangle";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const DTYPES: &'static [DType] = DType::EVERY;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        let x = &self.x;
        ensure!(x.len() >= 2, "x must have at least two axes, not {x:?}");
        let fits = x[x.len() - 2..].iter().all(|&size| size <= i32::MAX as usize);
        ensure!(fits, "too large: the last two axes of x {x:?} must each be under 2^31");
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        Self { x: samples::shape(random, 2..=4), upper: random.bool(), diagonal: random.i64(-4..5) }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl TriangleFields {
    fn sides(&self) -> [usize; 2] {
        [self.x[self.x.len() - 2], self.x[self.x.len() - 1]]
    }
}

impl Operation for TriangleFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        Ok(Signature::new(operands(&self.x, settings.dtype)?))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, [rows, columns]) = (split.begin(plan)?, self.sides());
        let diagonal = self.diagonal.clamp(i32::MIN.into(), i32::MAX.into());
        let formula = Formula::default().position("row", &[rows, 1])?.position("column", &[columns])?;
        let outside = format!("TRUTH(int, column - row {} (int)diagonal)", if self.upper { '<' } else { '>' });
        overwrite(plan, split, formula.whole("diagonal", diagonal), &outside, "0")
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let [rows, columns] = self.sides();
        overwritten(inputs, 0.0, move |at| {
            let edge = (at / columns % rows) as i64 + self.diagonal;
            if self.upper { ((at % columns) as i64) < edge } else { (at % columns) as i64 > edge }
        })
    }
}
