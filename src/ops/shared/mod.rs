//! What several families of operations need. No family imports another.

mod entry;
pub mod fused;
mod host_math;
mod per_axis;
pub mod rows;
pub mod samples;
mod snapshot;
mod staging;
mod totals;

pub use entry::{Entry, read};
pub use host_math::{log_sum_exp, philox, squared_deviations};
pub use per_axis::PerAxis;
pub use totals::{check_result_dtype, product_tolerance, whole_result};

use crate::error::Result;
use crate::plan::{Fields, Problem, Settings};

/// Validates a problem.
pub fn problem<F: Fields>(fields: F, settings: Settings) -> Result<Problem> {
    completed(Problem::new(fields, settings)?)
}

/// Adds what no operation need do for itself: copies of views that its kernels do not take, and of packed weights.
pub fn completed(problem: Problem) -> Result<Problem> {
    let problem = staging::staged(problem)?;
    Ok(if problem.settings().packed { problem.ending_with(snapshot::snapshot_weights) } else { problem })
}
