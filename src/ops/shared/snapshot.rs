//! Makes packed weights a snapshot, whichever algorithm reads them.

use crate::engines::map;
use crate::error::Result;
use crate::plan::PlanBuilder;

/// If a run would read the weights where they lie, packs a plain copy of them and has it read that.
pub fn snapshot_weights(plan: &mut PlanBuilder<'_>) -> Result<()> {
    let problem = plan.problem;
    for operand in problem.signature().operands.iter().filter(|operand| operand.is_weights) {
        let weights = plan.operand(&operand.name)?;
        if !plan.so_far().each_run_uses(weights.buffer.place) {
            continue;
        }
        // The launches were planned for the weights' strides, so the copy keeps those, gaps and all.
        let span = [weights.spec.span()];
        let copy = plan
            .prepared(weights.spec.dtype(), &span, |plan, copy| map::copy(plan, &weights.reshaped(0, &span), copy))?;
        plan.redirect(weights.buffer.place, copy.buffer);
    }
    Ok(())
}
