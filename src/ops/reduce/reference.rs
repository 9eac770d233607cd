//! The plain definition of each reduction.

use super::Reduce;
use crate::engines::fold::Reduction;
use crate::ops::shared::samples::members;
use crate::plan::{HostTensors, Reference};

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
