//! What several families of operations need. No family imports another.

mod entry;
pub mod fused;
mod host_math;
mod per_axis;
pub mod samples;
mod staging;

pub use entry::{Entry, read};
pub use host_math::log_sum_exp;
pub use per_axis::PerAxis;
pub use staging::problem;
