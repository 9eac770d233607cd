//! The plain definition of each reduction.

use super::{Reduce, Reduction};
use crate::ops::elementwise::samples::members;
use crate::plan::{HostTensors, Reference};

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

pub fn reduce<'a>(reduce: &Reduce, inputs: &HostTensors) -> Reference<'a> {
    let (x, dy) = (inputs.get("x"), inputs.get("dy"));
    let (mut y, mut dx) = (Vec::new(), vec![0.0; x.len()]);
    for (slot, indices) in members(&reduce.x, &reduce.y).iter().enumerate() {
        let values: Vec<_> = indices.iter().map(|&at| x[at]).collect();
        let result = reduce.function.of(&values);
        let ties = values.iter().filter(|&&value| value == result).count() as f64;
        for &at in indices {
            let slope = match reduce.function {
                Reduction::Sum => 1.0,
                Reduction::Mean => 1.0 / values.len() as f64,
                Reduction::SumOfSquares => 2.0 * x[at],
                Reduction::L1 => f64::from(x[at] > 0.0) - f64::from(x[at] < 0.0),
                Reduction::Max | Reduction::Min | Reduction::Argmax => f64::from(x[at] == result) / ties,
            };
            dx[at] = slope * dy.get(slot).unwrap_or(&0.0);
        }
        y.push(result);
    }
    Reference::default().all("y", y).all("dx", dx)
}
