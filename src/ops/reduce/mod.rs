//! The reduction engine, and the operation `reduce`.

mod fold;
mod launch;
mod reference;

use serde::{Deserialize, Serialize};

pub use fold::{Combine, Fold, sum_into};

use super::Entry;
use super::elementwise::{Formula, Split, samples, tuned_by_split};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::plan::{
    Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings, Signature, View,
};
use crate::shape::{element_count, resolve_axis};

pub const OPERATIONS: &[Entry] = &[Entry::of::<ReduceFields>()];

/// How many elements become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The mean.
    Mean,
    /// The largest, or NaN if there is one. Equal elements share the gradient.
    Max,
    /// The smallest, or NaN if there is one. Equal elements share the gradient.
    Min,
    /// The sum of the squares.
    SumOfSquares,
    /// The sum of the magnitudes.
    L1,
    /// The row-major index, over the reduced axes, of the first largest element or NaN, as an i64. It has no gradient.
    Argmax,
}

impl Reduction {
    pub(super) fn sample(random: &mut Random, rank: usize) -> (Self, Vec<i64>) {
        let all = [Self::Sum, Self::Mean, Self::Max, Self::Min, Self::SumOfSquares, Self::L1, Self::Argmax];
        (all[random.usize(..all.len())], (0..rank as i64).filter(|_| random.u8(..5) < 3).collect())
    }

    /// The result's shape. Rewrites `axes` as a sorted list that counts from the start.
    pub(super) fn resolve(self, shape: &[usize], axes: &mut Vec<i64>) -> Result<Vec<usize>> {
        element_count(shape)?;
        let resolved = axes.iter().map(|&axis| resolve_axis("axes", axis, shape.len()));
        let mut resolved = resolved.collect::<Result<Vec<_>>>()?;
        resolved.sort_unstable();
        ensure!(resolved.windows(2).all(|pair| pair[0] < pair[1]), "axes {axes:?} name one axis twice");
        let count: usize = resolved.iter().map(|&axis| shape[axis]).product();
        let needs_an_element = matches!(self, Self::Max | Self::Min | Self::Argmax);
        ensure!(count > 0 || !needs_an_element, "axes {axes:?} of {shape:?} are empty, so they have no {self:?}");
        ensure!(self != Self::Argmax || count < 1 << 31, "too large: argmax over {count} elements");
        *axes = resolved.iter().map(|&axis| axis as i64).collect();
        Ok(shape.iter().enumerate().map(|(axis, &size)| if resolved.contains(&axis) { 1 } else { size }).collect())
    }

    pub(super) fn result_dtype(self, dtype: DType) -> DType {
        if self == Self::Argmax { DType::I64 } else { dtype }
    }

    /// Reduces the `realv element` that `formula` declares at each index of `shape` into `y`.
    pub(super) fn fold(self, formula: Formula, shape: &[usize], y: &View) -> Result<Fold> {
        let reduced = reduced_shape(shape, y.spec.shape());
        let (combine, term, result) = match self {
            Self::Sum => (Combine::Sum, "element", "total.value"),
            Self::Mean => (Combine::Sum, "element", "total.value / terms_each"),
            Self::Max => (Combine::Max, "element", "total.value"),
            Self::Min => (Combine::Min, "element", "total.value"),
            Self::SumOfSquares => (Combine::Sum, "element * element", "total.value"),
            Self::L1 => (Combine::Sum, "fabs(element)", "total.value"),
            Self::Argmax => (Combine::ArgMax, "element; term.where = index", "TO(long, total.where)"),
        };
        let formula = if self == Self::Argmax { formula.position("index", &reduced)? } else { formula };
        let finish = Formula::default().constant("terms_each", reduced.iter().product::<usize>() as f64);
        let term = formula.then(&format!("term.value = {term};"));
        Ok(Fold::new(shape, y.spec.shape(), combine, term, finish.store("y", y, result, false)))
    }
}

/// `shape` with size 1 on the axes that are kept.
fn reduced_shape(shape: &[usize], kept: &[usize]) -> Vec<usize> {
    shape.iter().zip(kept).map(|(&size, &kept)| if kept == 1 { size } else { 1 }).collect()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReduceFields {
    pub x: Vec<usize>,
    pub axes: Vec<i64>,
    #[serde(rename = "fn")]
    pub function: Reduction,
}

pub struct Reduce {
    x: Vec<usize>,
    y: Vec<usize>,
    function: Reduction,
}

impl Fields for ReduceFields {
    const OP: &'static str = "reduce";
    type Operation = Reduce;

    fn validate(&mut self, settings: &Settings) -> Result<Reduce> {
        ensure!(self.function != Reduction::Argmax || !settings.is_backward(), "pass: argmax has no backward pass");
        Ok(Reduce { x: self.x.clone(), y: self.function.resolve(&self.x, &mut self.axes)?, function: self.function })
    }

    fn sample(random: &mut Random) -> Self {
        let x = samples::shape(random, 1..=4);
        let (function, axes) = Reduction::sample(random, x.len());
        Self { x, axes, function }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..self.clone() }
    }
}

impl Operation for Reduce {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let x = Operand::input("x", settings.dtype, &self.x)?;
        let y = Operand::output("y", self.function.result_dtype(settings.dtype), &self.y)?;
        Ok(Signature::new([x, y].map(Operand::any_strides)))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, x, y) = (split.begin(plan)?, plan.operand("x")?, plan.operand("y")?);
        if !plan.problem.settings().is_backward() {
            let formula = Formula::new("const realv element = x;").input("x", &x);
            return self.function.fold(formula, &self.x, &y)?.plan(plan, split);
        }
        let gradient = match self.function {
            Reduction::Sum => "dy",
            Reduction::Mean => "dy * share",
            Reduction::SumOfSquares => "2.0f * x * dy",
            Reduction::L1 => "sign(x) * dy",
            Reduction::Max | Reduction::Min | Reduction::Argmax => "TRUTH(real, x == y) * dy * share",
        };
        let formula = Formula::reading(plan, gradient)?.gradient(plan, "dx", gradient);
        if !matches!(self.function, Reduction::Max | Reduction::Min) {
            let count: usize = reduced_shape(&self.x, &self.y).iter().product();
            return formula.constant("share", 1.0 / count as f64).map(plan, split);
        }
        let ties = Formula::new("term.value = TRUTH(real, x == y);").input("x", &x).input("y", &y);
        let finish = Formula::new("const realv share = 1.0f / total.value;");
        Fold::new(&self.x, &self.y, Combine::Sum, ties, finish).spread(&["share"], formula).plan(plan, split)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        reference::reduce(self, inputs)
    }
}
