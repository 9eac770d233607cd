//! The operation `sgd`.

use serde::{Deserialize, Serialize};

use super::{old_weights, state, update, weights};
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operation, PlanBuilder, Problem, Random, Reference, Settings, Signature,
    cl_source,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SgdFields {
    pub w: Vec<usize>,
    pub learning_rate: f64,
    /// With a momentum there is a `velocity` operand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub momentum: Option<f64>,
    #[serde(default)]
    pub weight_decay: f64,
    #[serde(default)]
    pub nesterov: bool,
    #[serde(default)]
    pub master: bool,
}

impl Fields for SgdFields {
    const OP: &'static str = "sgd";
    const OPERANDS: &'static [Declared] = &[
        Declared::updated("w"),
        Declared::input("gradient"),
        Declared::updated("velocity").fixed_dtype().optional(),
        Declared::updated("master").fixed_dtype().optional(),
    ];
    const SCALARS: &'static [(&'static str, Domain)] =
        &[("learning_rate", Domain::Finite), ("weight_decay", Domain::Finite), ("momentum", Domain::Finite)];
    const MIXES_DTYPES: bool = true;
    const HAS_BACKWARD: bool = false;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        let rates = [("learning_rate", self.learning_rate), ("weight_decay", self.weight_decay)];
        for (name, value) in rates.into_iter().chain(self.momentum.map(|momentum| ("momentum", momentum))) {
            ensure!(value >= 0.0 && value.is_finite(), "{name} must be finite and not negative, not {value}");
        }
        ensure!(self.momentum.is_some() || !self.nesterov, "nesterov needs a momentum");
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        let (w, momentum) = (samples::shape(random, 1..=3), (random.u8(..4) > 0).then_some(0.9));
        Self { w, learning_rate: 0.3, momentum, weight_decay: 0.2, nesterov: random.bool(), master: random.bool() }
    }

    fn ragged(&self) -> Self {
        Self { w: samples::ragged(&self.w), ..*self }
    }
}

impl Operation for SgdFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let mut signature = Signature::new(weights(settings, &self.w, self.master)?)
            .scalar("learning_rate", self.learning_rate.into())
            .scalar("weight_decay", self.weight_decay.into());
        if let Some(momentum) = self.momentum {
            signature = signature.scalar("momentum", momentum.into());
            signature.operands.push(state("velocity", &self.w)?);
        }
        Ok(signature)
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        let formula = match (self.momentum, self.nesterov) {
            (None, _) => update(plan, "sgd_step", &[], "learning_rate, weight_decay"),
            (Some(_), false) => update(plan, "momentum_step", &["velocity"], "learning_rate, weight_decay, momentum"),
            (Some(_), true) => update(plan, "nesterov_step", &["velocity"], "learning_rate, weight_decay, momentum"),
        };
        formula?.using(cl_source!("optimizer/sgd.cl")).map(plan, split)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (w, momentum) = (old_weights(inputs, self.master), self.momentum.unwrap_or(0.0));
        let slope = move |at: usize| inputs.get("gradient")[at] + self.weight_decay * w[at];
        let velocity = move |at: usize| momentum * inputs.get("velocity").get(at).unwrap_or(&0.0) + slope(at);
        let direction = move |at| if self.nesterov { slope(at) + momentum * velocity(at) } else { velocity(at) };
        let stepped = move |at: usize| w[at] - self.learning_rate * direction(at);
        Reference::default().each("w", stepped).each("master", stepped).each("velocity", velocity)
    }
}
