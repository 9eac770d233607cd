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
            Self::Argmin => first_best(f64::lt) as f64,
            Self::Prod => values.iter().product(),
            Self::Any => f64::from(values.iter().any(|&value| value != 0.0)),
            Self::All => f64::from(values.iter().all(|&value| value != 0.0)),
            Self::Var => squared_deviations(values) / (values.len() as f64 - Self::USUAL_CORRECTION).max(0.0),
            Self::Std => Self::Var.of(values).sqrt(),
            Self::LogSumExp => log_sum_exp(values.iter().copied()),
        }
    }
}

pub fn squared_deviations(values: &[f64]) -> f64 {
    let mean = Reduction::Mean.of(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

pub fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = values.clone().fold(f64::NEG_INFINITY, f64::max);
    let largest = if largest.is_finite() { largest } else { 0.0 };
    largest + values.map(|value| (value - largest).exp()).sum::<f64>().ln()
}

/// Philox-2x32-10 on the host.
pub fn philox(position: usize, seed: u64) -> [u32; 2] {
    let keys = std::iter::successors(Some(seed as u32), |key| Some(key.wrapping_add(0x9e37_79b9)));
    keys.take(10).fold([position as u32, (seed >> 32) as u32], |[left, right], key| {
        let product = u64::from(left) * 0xd256_d193;
        [(product >> 32) as u32 ^ right ^ key, product as u32]
    })
}
