//! Times plans, for any operation.

use std::time::{Duration, Instant};

use crate::check::Operands;
use crate::error::Result;
use crate::runtime::Executable;

/// The host's clock around one warm run and the wait for it, repeated for `duration`; in microseconds, sorted.
pub fn sample(executable: &Executable, operands: &Operands, duration: Duration) -> Result<Vec<f64>> {
    let packed = operands.prepare(executable)?;
    let bindings = operands.bindings(packed.as_ref());
    let once = || -> Result<f64> {
        let start = Instant::now();
        executable.run(&bindings)?;
        executable.device().synchronize()?;
        Ok(start.elapsed().as_secs_f64() * 1e6)
    };
    once()?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < duration {
        times.push(once()?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}
