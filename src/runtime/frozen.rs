//! Finds the scalars that a recording freezes although each replay needs a new value.

use super::bindings::Slots;
use super::stream::RecordedRun;
use super::{Bindings, Tensor};
use crate::error::{Result, ensure};
use crate::plan::{Problem, Role, Scalar};

/// What one run of a plan means for a replay.
#[derive(Clone)]
pub(super) struct Effects {
    /// The tensors whose old values it discards.
    overwritten: Vec<Tensor>,
    /// An optimiser's first tensor of weights.
    trained: Option<Tensor>,
    /// Adam's first tensor of moments, if it corrects their bias by a frozen step.
    miscounted: Option<Tensor>,
    has_frozen_seed: bool,
    /// Whether that seed is for dropout.
    has_frozen_mask: bool,
}

impl Effects {
    pub fn of(problem: &Problem, slots: &Slots<'_>, bindings: &Bindings<'_>) -> Self {
        let signature = problem.signature();
        let scalar = |name: &str| signature.scalars.iter().find(|(known, _)| *known == name);
        let is_read = |name: &str| bindings.sources.iter().any(|(given, _)| *given == name);
        let frozen = |name| scalar(name).filter(|_| !is_read(name)).map(|scalar| bindings.scalar_value(scalar));
        let given = || signature.operands.iter().zip(slots).filter_map(|(operand, slot)| Some((operand, (*slot)?)));
        let first =
            |name| given().find(|(operand, _)| operand.name.starts_with(name)).map(|(_, tensor)| tensor.clone());

        let beta =
            ["beta1", "beta2"].iter().filter_map(|&name| problem.fields().get(name)?.as_f64()).fold(0.0, f64::max);
        // The correction is 1 - beta^step, which in the end is 1 in f32 for every step.
        let corrects =
            matches!(frozen("step"), Some(Scalar::Bits(step)) if beta.powf(step as f64) > f32::EPSILON.into());
        let drops_nothing = ["p", "dropout"].into_iter().any(|name| frozen(name) == Some(Scalar::Real(0.0)));
        let has_frozen_seed = frozen("seed").is_some() && !drops_nothing;
        let outputs = given().filter(|(operand, _)| operand.role == Role::Output);
        Self {
            overwritten: outputs.map(|(_, tensor)| tensor.clone()).collect(),
            trained: scalar("learning_rate").and_then(|_| first("w")),
            miscounted: first("first_moment").filter(|_| corrects),
            has_frozen_seed,
            has_frozen_mask: has_frozen_seed && problem.interface().has_backward,
        }
    }
}

/// Refuses a recording whose replays would be wrong, and warns of one whose random numbers never change.
pub(super) fn check(runs: &[RecordedRun]) -> Result<()> {
    let effects = || runs.iter().filter_map(|run| Some((&run.info.label, run.effects.as_ref()?)));
    // A recording that also resets a tensor starts afresh in each replay, so its frozen values are right.
    let carries_over = |state: &Option<Tensor>| state.as_ref().is_some_and(|state| !may_reset(runs, state));
    let trains = effects().any(|(_, effects)| carries_over(&effects.trained));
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
