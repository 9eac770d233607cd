//! The plain definition of each scan.

use super::{Cumulative, ScanFields};
use crate::ops::shared::samples::members;
use crate::ops::shared::{log_sum_exp, whole_result};
use crate::plan::{HostTensors, Problem, Reference};

pub fn scan<'a>(scan: &ScanFields, problem: &Problem, inputs: &HostTensors) -> Reference<'a> {
    let (x, dy) = (inputs.get("x"), |at: usize| inputs.get("dy").get(at).copied().unwrap_or(0.0));
    let (mut y, mut indices, mut dx) = (x.to_vec(), x.to_vec(), vec![0.0; x.len()]);
    let mut kept = scan.x.clone();
    kept[scan.axis as usize] = 1;
    for line in members(&scan.x, &kept).iter().filter(|line| !line.is_empty()) {
        // Each step's index on the axis, and in x.
        let mut steps: Vec<_> = line.iter().copied().enumerate().collect();
        if scan.reverse {
            steps.reverse();
        }
        let (totals, best) = totals(scan.function, problem, steps.iter().map(|&(_, at)| x[at]));
        // The gradient that reaches each total.
        let mut through = 0.0;
        for (step, &(_, at)) in steps.iter().enumerate().rev() {
            let (before, after) = (totals[step], totals[step + 1]);
            y[at] = if scan.exclusive { before } else { after };
            indices[at] = steps[best[step]].0 as f64;
            through += if scan.exclusive { 0.0 } else { dy(at) };
            let (to_element, to_earlier) = match scan.function {
                Cumulative::Sum => (1.0, 1.0),
                Cumulative::Prod => (before, x[at]),
                Cumulative::Max | Cumulative::Min => (f64::from(best[step] == step), f64::from(best[step] != step)),
                Cumulative::LogSumExp => ((x[at] - after).exp(), (before - after).exp()),
            };
            dx[at] = through * to_element;
            through = through * to_earlier + if scan.exclusive { dy(at) } else { 0.0 };
        }
    }
    Reference::default().all("y", y).all("indices", indices).all("dx", dx)
}

/// The total of none of `values`, of one, and so on; and after each value, the last step that equalled an extreme.
fn totals(function: Cumulative, problem: &Problem, values: impl Iterator<Item = f64>) -> (Vec<f64>, Vec<usize>) {
    let mut total = match function {
        Cumulative::Sum => 0.0,
        Cumulative::Prod => 1.0,
        Cumulative::Max | Cumulative::LogSumExp => f64::NEG_INFINITY,
        Cumulative::Min => f64::INFINITY,
    };
    let is_whole = !problem.dtype().is_float() && function != Cumulative::LogSumExp;
    let (mut totals, mut best, mut whole_product) = (vec![total], Vec::new(), 1i64);
    for (step, value) in values.enumerate() {
        let wins = value.is_nan() || if function == Cumulative::Max { value >= total } else { value <= total };
        best.push(if wins { step } else { best.last().copied().unwrap_or(0) });
        whole_product = whole_product.wrapping_mul(value as i64);
        total = match function {
            Cumulative::Sum => total + value,
            Cumulative::Prod => total * value,
            Cumulative::Max | Cumulative::Min if wins => value,
            Cumulative::Max | Cumulative::Min => total,
            Cumulative::LogSumExp => log_sum_exp([total, value].into_iter()),
        };
        let whole = if function == Cumulative::Prod { whole_product } else { total as i64 };
        totals.push(if is_whole { whole_result(problem, whole) } else { total });
    }
    (totals, best)
}
