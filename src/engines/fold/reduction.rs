//! The reductions that users can name.

use serde::{Deserialize, Serialize};

use super::definition::{Combine, Fold};
use crate::dtype::DType;
use crate::engines::map::{Formula, Number};
use crate::error::{Result, ensure};
use crate::plan::{Random, View};
use crate::shape::{element_count, resolve_axis};

/// How many elements become one.
///
/// Sums and products of integers or bools are exact, and give i64. Their means and the like give f32.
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
    /// The same for the first smallest element or NaN.
    Argmin,
    /// The product.
    Prod,
    /// Whether any element is not 0, as a bool. It has no gradient.
    Any,
    /// Whether no element is 0, as a bool. It has no gradient.
    All,
    /// The variance: the sum of squared deviations from the mean, over the count less a correction, which is usually 1.
    Var,
    /// The standard deviation: the root of that.
    Std,
    /// The logarithm of the sum of the exponentials, which does not overflow.
    LogSumExp,
}

/// What only some callers choose about a reduction.
pub struct Choices {
    /// The type of `element`: integers only if [`Reduction::is_exact`].
    pub number: Number,
    pub correction: f64,
    /// Where a largest or smallest element's index goes.
    pub indices: Option<View>,
}

impl Default for Choices {
    fn default() -> Self {
        Self { number: Number::Real, correction: Reduction::USUAL_CORRECTION, indices: None }
    }
}

impl Reduction {
    pub(crate) const USUAL_CORRECTION: f64 = 1.0;

    /// One that suits any values, and some axes.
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
        let needs_an_element = self.is_extreme() || self.is_index();
        ensure!(count > 0 || !needs_an_element, "axes {axes:?} of {shape:?} are empty, so they have no {self:?}");
        ensure!(!self.is_index() || count < 1 << 31, "too large: {} over {count} elements", self.name());
        *axes = resolved.iter().map(|&axis| axis as i64).collect();
        Ok(shape.iter().enumerate().map(|(axis, &size)| if resolved.contains(&axis) { 1 } else { size }).collect())
    }

    /// Its name in problem files.
    pub(crate) fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().into()
    }

    pub(crate) fn is_extreme(self) -> bool {
        matches!(self, Self::Max | Self::Min)
    }

    pub(crate) fn is_index(self) -> bool {
        matches!(self, Self::Argmax | Self::Argmin)
    }

    pub(crate) fn is_logical(self) -> bool {
        matches!(self, Self::Any | Self::All)
    }

    pub(crate) fn is_var_or_std(self) -> bool {
        matches!(self, Self::Var | Self::Std)
    }

    /// Whether it makes integers of integers.
    pub(crate) fn is_exact(self) -> bool {
        !self.is_var_or_std() && !matches!(self, Self::Mean | Self::LogSumExp)
    }

    pub(crate) fn result_dtype(self, dtype: DType) -> DType {
        match self {
            _ if self.is_index() => DType::I64,
            _ if self.is_logical() => DType::Bool,
            _ if self.is_extreme() || dtype.is_float() => dtype,
            _ if self.is_exact() => DType::I64,
            _ => DType::F32,
        }
    }

    /// Reduces the `realv element` that `formula` declares at each index of `shape` into `y`.
    pub(crate) fn fold(self, formula: Formula, shape: &[usize], y: &View) -> Result<Fold> {
        self.fold_with(formula, shape, y, Choices::default())
    }

    pub(crate) fn fold_with(self, mut formula: Formula, shape: &[usize], y: &View, choices: Choices) -> Result<Fold> {
        let Choices { number, correction, indices } = choices;
        let is_placed = self.is_index() || indices.is_some();
        let (combine, term, result) = match self {
            Self::Sum => (Combine::Sum, "TO(VALUE, element)", "total.value"),
            Self::Mean => (Combine::Sum, "element", "total.value / divisor"),
            Self::Max | Self::Argmax if is_placed => (Combine::ArgMax, "element", "total.value"),
            Self::Min | Self::Argmin if is_placed => (Combine::ArgMin, "element", "total.value"),
            Self::Max | Self::Argmax => (Combine::Max, "element", "total.value"),
            Self::Min | Self::Argmin => (Combine::Min, "element", "total.value"),
            Self::SumOfSquares => (Combine::Sum, "WRAPPING(element, *, element)", "total.value"),
            Self::L1 if number == Number::Real => (Combine::Sum, "fabs(element)", "total.value"),
            Self::L1 => (Combine::Sum, "TO(VALUE, abs(element))", "total.value"),
            Self::Prod => (Combine::Product, "TO(VALUE, element)", "total.value"),
            Self::Any => (Combine::Max, "TRUTH(int, element != 0)", "max(total.value, 0)"),
            Self::All => (Combine::Min, "TRUTH(int, element != 0)", "total.value"),
            Self::Var => (Combine::Moments, "element", "total.extra / divisor"),
            Self::Std => (Combine::Moments, "element", "sqrt(total.extra / divisor)"),
            Self::LogSumExp => (Combine::LogSumExp, "element", "total.value + log(total.extra)"),
        };
        let number = match self {
            _ if self.is_logical() => Number::Int,
            _ if self.is_extreme() || self.is_index() => number,
            _ => number.max(Number::Long),
        };
        let reduced = reduced_shape(shape, y.spec.shape());
        let count = reduced.iter().product::<usize>() as f64;
        let divisor = if self.is_var_or_std() { (count - correction).max(0.0) } else { count };
        let mut finish = Formula::default().constant_for(y.spec.dtype(), "divisor", divisor);
        if !self.is_index() {
            finish = finish.store_from("y", y, result, number);
        }
        if let Some(indices) = indices.as_ref().or(self.is_index().then_some(y)) {
            formula = formula.position("index", &reduced)?.then("term.where = TO(WHERE, index);");
            finish = finish.store("indices", indices, "TO(long, total.where)", false);
        }
        let term = formula.then(&format!("term.value = {term};"));
        Ok(Fold::new(shape, y.spec.shape(), combine, term, finish).of(number))
    }
}

/// `shape` with size 1 on the axes that are kept.
pub fn reduced_shape(shape: &[usize], kept: &[usize]) -> Vec<usize> {
    shape.iter().zip(kept).map(|(&size, &kept)| if kept == 1 { size } else { 1 }).collect()
}
