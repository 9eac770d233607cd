//! Times plans, for any operation.

mod measurement;
mod peak;
mod probe;
mod roofline;
mod rotation;
mod throughput;
mod traffic;

pub use measurement::{Baseline, Measurement};
pub use peak::Peak;
pub use probe::{LoadedProbe, Probe};
pub use roofline::roofline;
pub use rotation::{Rotating, Rotation, sets_needed};
pub use throughput::{Sample, Sampler, pipelined, time_runs};
pub use traffic::bytes_moved;

use crate::order::Order;
use crate::plan::Problem;

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.order_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).map_or(f64::NAN, |upper| (upper + sorted[(sorted.len() - 1) / 2]) / 2.0)
}

/// The problem's name as plain text, or else its operation and shapes.
pub fn label(problem: &Problem) -> String {
    if let Some(name) = &problem.name {
        return crate::profile::plain(name);
    }
    let operands =
        problem.signature().operands.iter().filter(|o| problem.fields().get(&o.name).is_some_and(|f| f.is_array()));
    let shapes =
        operands.map(|operand| operand.spec.shape().iter().map(usize::to_string).collect::<Vec<_>>().join("x"));
    let pass = problem.settings().is_backward().then(|| "backward".into());
    std::iter::once(problem.op().into()).chain(shapes).chain(pass).collect::<Vec<String>>().join(" ")
}

/// A time to three figures, with its unit.
pub fn format_time(microseconds: f64) -> String {
    let (value, unit) = match microseconds {
        ..1e3 => (microseconds, "us"),
        ..1e6 => (microseconds / 1e3, "ms"),
        _ => (microseconds / 1e6, "s"),
    };
    format!("{value:.*} {unit}", usize::from(value < 100.0) + usize::from(value < 10.0))
}
