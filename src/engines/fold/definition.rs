//! What a reduction computes.

use crate::dtype::DType;
use crate::engines::map::{Formula, Number, Use};
use crate::plan::{Kernel, cl_source};

pub(super) const COMBINE_SOURCE: &str = cl_source!("fold/combine.cl");
pub(super) const RUNNING_SOURCE: &str = cl_source!("fold/running.cl");

/// The merges in each block of a sum's chain, and the fewest in that of any other.
const SHORTEST_BLOCK: usize = 32;

/// How terms merge. `cl_kernels/fold/combine.cl` says which fields of a state each kind uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Sum,
    TwoSums,
    Max,
    Min,
    ArgMax,
    ArgMin,
    Moments,
    LogSumExp,
    Product,
    ProductAndSum,
    Affine,
}

impl Combine {
    /// Its name in `combine.cl`.
    pub(super) fn kernel_name(self) -> &'static str {
        match self {
            Self::Sum => "SUM",
            Self::TwoSums => "TWO_SUMS",
            Self::Max => "MAX",
            Self::Min => "MIN",
            Self::ArgMax => "ARG_MAX",
            Self::ArgMin => "ARG_MIN",
            Self::Moments => "MOMENTS",
            Self::LogSumExp => "LOG_SUM_EXP",
            Self::Product => "PRODUCT",
            Self::ProductAndSum => "PRODUCT_AND_SUM",
            Self::Affine => "AFFINE",
        }
    }

    pub(super) fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Sum | Self::Max | Self::Min | Self::Product => &["value"],
            Self::TwoSums | Self::LogSumExp | Self::ProductAndSum | Self::Affine => &["value", "extra"],
            Self::ArgMax | Self::ArgMin => &["value", "where"],
            Self::Moments => &["value", "extra", "count"],
        }
    }

    /// The merges in each block of a chain of `steps`. See `running.cl`.
    pub(super) fn block(self, steps: usize) -> usize {
        if matches!(self, Self::Sum | Self::TwoSums) { SHORTEST_BLOCK } else { steps.isqrt().max(SHORTEST_BLOCK) }
    }
}

/// A reduction of `shape` over the axes on which `kept`, of the same rank, has size 1.
#[derive(Clone)]
#[must_use]
pub struct Fold {
    pub(super) shape: Vec<usize>,
    pub(super) kept: Vec<usize>,
    pub(super) combine: Combine,
    pub(super) number: Number,
    pub(super) term: Formula,
    pub(super) finish: Formula,
    pub(super) spread: Option<Formula>,
    pub(super) carried: &'static [&'static str],
}

impl Fold {
    /// `term` sets fields of the state `term` at each index; `finish` gives the results from the state `total`.
    pub fn new(shape: &[usize], kept: &[usize], combine: Combine, term: Formula, finish: Formula) -> Self {
        let kept = [&vec![1; shape.len().saturating_sub(kept.len())], kept].concat();
        Self { shape: shape.into(), kept, combine, number: Number::Real, term, finish, spread: None, carried: &[] }
    }

    /// Makes the states' `value` a vector of `number`, not of reals. Integers wrap.
    pub fn of(self, number: Number) -> Self {
        Self { number, ..self }
    }

    /// Then runs `spread` at each index, in the same kernel if it can. It may use `carried`, which `finish` declares.
    pub fn spread(self, carried: &'static [&'static str], spread: Formula) -> Self {
        Self { carried, spread: Some(spread), ..self }
    }

    /// The operands of all three formulas, with the spread's body.
    pub(super) fn fused(&self) -> Formula {
        let mut finish = self.finish.clone();
        finish.variables.iter_mut().filter(|v| v.usage == Use::Output).for_each(|v| v.usage = Use::Result);
        let spread = self.spread.clone().unwrap_or_default();
        Formula::new(&spread.body).with_operands_of(&self.term).with_operands_of(&finish).with_operands_of(&spread)
    }

    /// The dtype of a field of the state. `where` is as wide as `value`, so that one comparison can choose both.
    pub(super) fn dtype_of(&self, field: &str) -> DType {
        match (field, self.number) {
            ("where", _) if self.dtype_of("value").size() == 8 => DType::I64,
            ("where", _) | ("value", Number::Int) => DType::I32,
            ("value", Number::Long) => DType::I64,
            _ => self.fused().real(),
        }
    }

    /// The bytes of one lane of the state.
    pub(super) fn state_bytes(&self) -> usize {
        self.combine.fields().iter().map(|field| self.dtype_of(field).size()).sum()
    }

    /// Gives `kernel` what `combine.cl` needs.
    pub(super) fn define(&self, kernel: Kernel) -> Kernel {
        let lane = |field| Number::of(self.dtype_of(field)).name();
        let fields: String =
            self.combine.fields().iter().map(|field| format!("X({}, {field}) ", lane(field))).collect();
        let kernel = match self.number {
            Number::Int => kernel.text("LOWEST", "INT_MIN").text("HIGHEST", "INT_MAX"),
            Number::Long => kernel.text("LOWEST", "LONG_MIN").text("HIGHEST", "LONG_MAX"),
            Number::Real => kernel,
        };
        kernel
            .text("COMBINE", self.combine.kernel_name())
            .text("VALUE", lane("value"))
            .text("WHERE", lane("where"))
            .define("VALUE_IS_WHOLE", self.number != Number::Real)
            .text("FIELDS(X)", &fields)
    }
}
