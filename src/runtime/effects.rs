//! What a recording notes about each run of a plan, besides its launches.

use super::bindings::Slots;
use super::{Bindings, Tensor};
use crate::plan::{Problem, Role, Scalar};

/// What one run of a plan means for a replay.
#[derive(Clone)]
pub(super) struct Effects {
    /// The tensors whose old values it discards.
    pub overwritten: Vec<Tensor>,
    /// An optimiser's first tensor of weights.
    pub trained: Option<Tensor>,
    /// Adam's first tensor of moments, if it corrects their bias by a frozen step.
    pub miscounted: Option<Tensor>,
    /// The counter that it increments.
    pub advanced: Option<Tensor>,
    pub has_frozen_seed: bool,
    /// Whether that seed is for dropout.
    pub has_frozen_mask: bool,
    /// Whether it is for sampling.
    pub has_frozen_draw: bool,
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
        let ignores_seed =
            ["p", "dropout", "temperature"].into_iter().any(|name| frozen(name) == Some(Scalar::Real(0.0)));
        let has_frozen_seed = frozen("seed").is_some() && !ignores_seed;
        let outputs = given().filter(|(operand, _)| operand.role == Role::Output);
        Self {
            overwritten: outputs.map(|(_, tensor)| tensor.clone()).collect(),
            trained: scalar("learning_rate").and_then(|_| first("w")),
            miscounted: first("first_moment").filter(|_| corrects),
            advanced: first("x").filter(|_| problem.op() == "increment"),
            has_frozen_seed,
            has_frozen_mask: has_frozen_seed && problem.interface().has_backward,
            has_frozen_draw: has_frozen_seed && problem.op() == "sample",
        }
    }
}
