//! Arithmetic that the references of several families need.

use crate::engines::fold::Reduction;

impl Reduction {
    /// The result for `values`, on the host.
    pub(in crate::ops) fn of(self, values: &[f64]) -> f64 {
        let first_best = |beats: fn(&f64, &f64) -> bool| {
            let best = (0..values.len()).fold(0, |best, at| if beats(&values[at], &values[best]) { at } else { best });
            values.iter().position(|value| value.is_nan()).unwrap_or(best)
        };
        match self {
            Self::Sum => values.iter().sum(),
            Self::Mean => values.iter().sum::<f64>() / values.len() as f64,
            Self::Max => values[first_best(f64::gt)],
            Self::Min => values[first_best(f64::lt)],
            Self::SumOfSquares => values.iter().map(|value| value * value).sum(),
            Self::L1 => values.iter().map(|value| value.abs()).sum(),
            Self::Argmax => first_best(f64::gt) as f64,
        }
    }
}

pub fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = values.clone().fold(f64::NEG_INFINITY, f64::max);
    largest + values.map(|value| (value - largest).exp()).sum::<f64>().ln()
}
