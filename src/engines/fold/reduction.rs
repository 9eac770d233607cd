//! The reductions that users can name.

use serde::{Deserialize, Serialize};

use super::definition::{Combine, Fold};
use crate::dtype::DType;
use crate::engines::map::Formula;
use crate::error::{Result, ensure};
use crate::plan::{Random, View};
use crate::shape::{element_count, resolve_axis};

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
    pub(crate) fn sample(random: &mut Random, rank: usize) -> (Self, Vec<i64>) {
        let all = [Self::Sum, Self::Mean, Self::Max, Self::Min, Self::SumOfSquares, Self::L1, Self::Argmax];
        (all[random.usize(..all.len())], (0..rank as i64).filter(|_| random.u8(..5) < 3).collect())
    }

    /// The result's shape. Rewrites `axes` as a sorted list that counts from the start.
    pub(crate) fn resolve(self, shape: &[usize], axes: &mut Vec<i64>) -> Result<Vec<usize>> {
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

    pub(crate) fn result_dtype(self, dtype: DType) -> DType {
        if self == Self::Argmax { DType::I64 } else { dtype }
    }

    /// Reduces the `realv element` that `formula` declares at each index of `shape` into `y`.
    pub(crate) fn fold(self, formula: Formula, shape: &[usize], y: &View) -> Result<Fold> {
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
pub fn reduced_shape(shape: &[usize], kept: &[usize]) -> Vec<usize> {
    shape.iter().zip(kept).map(|(&size, &kept)| if kept == 1 { size } else { 1 }).collect()
}
