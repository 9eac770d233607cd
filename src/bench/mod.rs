//! Times plans, for any operation.

mod measurement;
mod peak;
mod roofline;

pub use measurement::{Baseline, Measurement};
pub use peak::{Peak, Probe};
pub use roofline::roofline;

use std::time::{Duration, Instant};

use crate::check::Operands;
use crate::error::Result;
use crate::plan::{Problem, Role};
use crate::runtime::{Bindings, Executable};

/// The host's clock around one run and the wait for it, in microseconds.
pub fn time_once(executable: &Executable, bindings: &Bindings<'_>) -> Result<f64> {
    let start = Instant::now();
    executable.run(bindings)?;
    executable.device().synchronize()?;
    Ok(start.elapsed().as_secs_f64() * 1e6)
}

/// The times of warm runs, repeated for `duration`; in microseconds, sorted.
pub fn sample(executable: &Executable, operands: &Operands, duration: Duration) -> Result<Vec<f64>> {
    let packed = operands.prepare(executable)?;
    let bindings = operands.bindings(packed.as_ref());
    time_once(executable, &bindings)?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < duration {
        times.push(time_once(executable, &bindings)?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).map_or(f64::NAN, |upper| (upper + sorted[(sorted.len() - 1) / 2]) / 2.0)
}

/// The least memory traffic that `problem` can cause: each operand read or written once.
pub fn bytes_moved(problem: &Problem) -> f64 {
    let operands = problem.signature().operands.iter().filter(|operand| operand.role != Role::Kept);
    let passes = |role| if role == Role::Updated { 2.0 } else { 1.0 };
    operands.map(|o| passes(o.role) * o.spec.len().min(o.spec.span()) as f64 * o.spec.dtype().size() as f64).sum()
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
