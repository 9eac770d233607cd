//! What a reduction computes.

use crate::engines::map::Formula;

/// How terms merge. `cl_kernels/fold/combine.cl` says which fields of a state each kind uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Sum,
    TwoSums,
    Max,
    Min,
    ArgMax,
    Moments,
    LogSumExp,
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
            Self::Moments => "MOMENTS",
            Self::LogSumExp => "LOG_SUM_EXP",
        }
    }

    pub(super) fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Sum | Self::Max | Self::Min => &["value"],
            Self::TwoSums | Self::LogSumExp => &["value", "extra"],
            Self::ArgMax => &["value", "where"],
            Self::Moments => &["value", "extra", "count"],
        }
    }
}

/// A reduction of `shape` over the axes on which `kept`, of the same rank, has size 1.
#[derive(Clone)]
#[must_use]
pub struct Fold {
    pub(super) shape: Vec<usize>,
    pub(super) kept: Vec<usize>,
    pub(super) combine: Combine,
    pub(super) term: Formula,
    pub(super) finish: Formula,
    pub(super) spread: Option<Formula>,
    pub(super) carried: &'static [&'static str],
}

impl Fold {
    /// `term` sets fields of the state `term` at each index; `finish` gives the results from the state `total`.
    pub fn new(shape: &[usize], kept: &[usize], combine: Combine, term: Formula, finish: Formula) -> Self {
        let kept = [&vec![1; shape.len().saturating_sub(kept.len())], kept].concat();
        Self { shape: shape.into(), kept, combine, term, finish, spread: None, carried: &[] }
    }

    /// Then runs `spread` at each index, in the same kernel if it can. It may use `carried`, which `finish` declares.
    pub fn spread(self, carried: &'static [&'static str], spread: Formula) -> Self {
        Self { carried, spread: Some(spread), ..self }
    }
}
