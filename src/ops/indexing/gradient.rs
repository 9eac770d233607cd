//! Gradients from kernels that can only overwrite their result.

use crate::engines::map::{Formula, Split};
use crate::error::Result;
use crate::plan::{PlanBuilder, View};

/// Lets `write` make the gradient `name`, if that is wanted: in its place or, to be accumulated, in scratch.
pub fn write_gradient(
    plan: &mut PlanBuilder<'_>,
    split: Split,
    name: &str,
    write: impl FnOnce(&mut PlanBuilder<'_>, &View) -> Result<()>,
) -> Result<()> {
    let Some(gradient) = plan.optional(name) else { return Ok(()) };
    if !plan.problem.settings().accumulate {
        return write(plan, &gradient);
    }
    plan.scope(|plan| {
        let term = plan.scratch(gradient.spec.dtype(), gradient.spec.shape())?;
        write(plan, &term)?;
        Formula::default().input("term", &term).store("sum", &gradient, "term", true).map(plan, split)
    })
}

pub fn clear(plan: &mut PlanBuilder<'_>, split: Split, floats: &View) -> Result<()> {
    Formula::default().store("sums", floats, "0.0f", false).map(plan, split)
}
