//! What reductions and scans share.

use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::plan::{Problem, Settings};

/// Refuses a dtype for `y`, which is usually `usual`, that cannot stand for it.
///
/// A number may be rounded to any float, and an integer may also wrap to any integer. An index or a truth may not.
pub fn check_result_dtype(settings: &Settings, usual: DType, is_number: bool) -> Result<()> {
    let Some(&y) = settings.dtypes.get("y").filter(|&&y| y != usual) else { return Ok(()) };
    ensure!(is_number, "y must be {usual}, not {y}");
    ensure!(y.is_float() || !usual.is_float(), "y must be a float, such as {usual}, not {y}");
    ensure!(y != DType::Bool, "y must be a number, such as {usual}, not {y}");
    Ok(())
}

/// The error allowed in a product of `factors`. No order of multiplying spares it a rounding for each.
pub fn product_tolerance(factors: usize) -> f64 {
    (2e-7 * (factors as f64).sqrt()).max(1e-5)
}

/// On the host: `value` as the problem's `y` holds it.
pub fn whole_result(problem: &Problem, value: i64) -> f64 {
    problem.operand("y").map_or(value, |y| y.spec.dtype().wrap(value)) as f64
}
