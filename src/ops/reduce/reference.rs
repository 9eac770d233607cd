//! The plain definition of each reduction.

use super::Reduce;
use crate::engines::fold::Reduction;
use crate::ops::shared::samples::members;
use crate::ops::shared::{squared_deviations, whole_result};
use crate::plan::{HostTensors, Problem, Reference};

pub fn reduce<'a>(reduce: &Reduce, problem: &Problem, inputs: &HostTensors) -> Reference<'a> {
    let (x, dy, function) = (inputs.get("x"), inputs.get("dy"), reduce.function);
    let (mut y, mut places, mut dx) = (Vec::new(), Vec::new(), vec![0.0; x.len()]);
    for (slot, members) in members(&reduce.x, &reduce.y).iter().enumerate() {
        let values: Vec<_> = members.iter().map(|&at| x[at]).collect();
        let (count, mean) = (values.len() as f64, Reduction::Mean.of(&values));
        let freedom = (count - reduce.correction).max(0.0);
        let result = match function {
            Reduction::Var => squared_deviations(&values) / freedom,
            Reduction::Std => (squared_deviations(&values) / freedom).sqrt(),
            _ if problem.dtype().is_float() || !function.is_exact() => function.of(&values),
            Reduction::Prod => whole_result(problem, values.iter().fold(1, |all, &x| i64::wrapping_mul(all, x as i64))),
            _ => whole_result(problem, function.of(&values) as i64),
        };
        let ties = values.iter().filter(|&&value| value == result).count() as f64;
        let finder = if function == Reduction::Max { Reduction::Argmax } else { Reduction::Argmin };
        let place = reduce.indices.then(|| finder.of(&values) as usize);
        let others = if function == Reduction::Prod { products_of_others(&values) } else { Vec::new() };
        for (index, (&at, &x)) in members.iter().zip(&values).enumerate() {
            let slope = match function {
                Reduction::Sum => 1.0,
                Reduction::Mean => 1.0 / count,
                Reduction::SumOfSquares => 2.0 * x,
                Reduction::L1 => f64::from(x > 0.0) - f64::from(x < 0.0),
                Reduction::Max | Reduction::Min if reduce.indices => f64::from(Some(index) == place),
                Reduction::Max | Reduction::Min => f64::from(x == result) / ties,
                Reduction::Prod => others[index],
                Reduction::Var => 2.0 * (x - mean) / freedom,
                Reduction::Std if result == 0.0 => 0.0,
                Reduction::Std => (x - mean) / (freedom * result),
                Reduction::LogSumExp => (x - result).exp(),
                Reduction::Argmax | Reduction::Argmin | Reduction::Any | Reduction::All => 0.0,
            };
            dx[at] = slope * dy.get(slot).unwrap_or(&0.0);
        }
        y.push(result);
        places.push(place.unwrap_or(0) as f64);
    }
    Reference::default().all("y", y).all("indices", places).all("dx", dx)
}

fn products_of_others(values: &[f64]) -> Vec<f64> {
    let (mut others, mut before, mut after) = (vec![1.0; values.len()], 1.0, 1.0);
    for (index, mirrored) in (0..values.len()).zip((0..values.len()).rev()) {
        others[index] *= before;
        others[mirrored] *= after;
        (before, after) = (before * values[index], after * values[mirrored]);
    }
    others
}
