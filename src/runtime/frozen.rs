//! Finds the scalars that a recording freezes although each replay needs a new value.

use super::Tensor;
use super::stream::RecordedRun;
use crate::error::{Result, ensure};

/// Refuses a recording whose replays would be wrong, and warns of one whose random numbers never change.
pub(super) fn check(runs: &[RecordedRun]) -> Result<()> {
    let effects = || runs.iter().filter_map(|run| Some((&run.info.label, run.effects.as_ref()?)));
    // A recording that also resets a tensor starts afresh in each replay, so its frozen values are right.
    let carries_over = |state: &Option<Tensor>| state.as_ref().is_some_and(|state| !may_reset(runs, state));
    let trains = effects().any(|(_, effects)| carries_over(&effects.trained));
    let advances = effects().any(|(_, effects)| carries_over(&effects.advanced));
    for (label, effects) in effects() {
        ensure!(
            !carries_over(&effects.miscounted),
            "every replay of {label} would repeat one `step`: use `Optimizer`, or keep the step in a tensor, with \
             `AdamArgs::with_counter` or `scalar_from`, and record its `increment`"
        );
        ensure!(
            !(trains && effects.has_frozen_mask),
            "every replay would train with the same mask in {label}: keep its `seed` in a tensor, with `with_counter` \
             or `scalar_from`, and record its `increment`"
        );
        ensure!(
            !(advances && effects.has_frozen_draw),
            "every replay would take a step further, but {label} would draw with the same number: keep its `seed` in a \
             tensor, with `SampleArgs::with_counter` or `scalar_from`, and record its `increment`"
        );
    }
    if let Some((label, _)) = effects().find(|(_, effects)| effects.has_frozen_seed) {
        log::warn!("every replay of {label} will draw the same numbers; `scalar_from` reads a seed from a tensor");
    }
    Ok(())
}

fn may_reset(runs: &[RecordedRun], state: &Tensor) -> bool {
    runs.iter().any(|run| match &run.effects {
        Some(effects) => effects.overwritten.iter().any(|output| output.may_overlap(state)),
        // A user's kernel may write any buffer that it is given.
        None => run
            .launches
            .iter()
            .flat_map(|launch| launch.blocks())
            .any(|block| block.memory().root == state.block.memory().root),
    })
}
