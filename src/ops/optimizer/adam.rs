//! The operation `adam`, which is AdamW if its weight decay is decoupled.

use serde::{Deserialize, Serialize};

use super::{old_weights, state, update, weights};
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operation, PlanBuilder, Problem, Random, Reference, Settings, Signature,
    Values, cl_source,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AdamFields {
    pub w: Vec<usize>,
    pub learning_rate: f64,
    pub beta1: f64,
    pub beta2: f64,
    pub eps: f64,
    /// The number of this step, from 1.
    pub step: u64,
    #[serde(default)]
    pub weight_decay: f64,
    #[serde(default)]
    pub decoupled: bool,
    #[serde(default)]
    pub master: bool,
}

impl AdamFields {
    fn rates(&self) -> [(&'static str, f64); 3] {
        [("learning_rate", self.learning_rate), ("eps", self.eps), ("weight_decay", self.weight_decay)]
    }
}

impl Fields for AdamFields {
    const OP: &'static str = "adam";
    const OPERANDS: &'static [Declared] = &[
        Declared::updated("w"),
        Declared::input("gradient"),
        Declared::updated("first_moment").fixed_dtype(),
        Declared::updated("second_moment").fixed_dtype(),
        Declared::updated("master").fixed_dtype().optional(),
    ];
    const SCALARS: &'static [(&'static str, Domain)] = &[
        ("step", Domain::Count),
        ("learning_rate", Domain::Finite),
        ("eps", Domain::Finite),
        ("weight_decay", Domain::Finite),
    ];
    const MIXES_DTYPES: bool = true;
    const HAS_BACKWARD: bool = false;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        for (name, value) in self.rates() {
            ensure!(value >= 0.0 && value.is_finite(), "{name} must be finite and not negative, not {value}");
        }
        for (name, value) in [("beta1", self.beta1), ("beta2", self.beta2)] {
            ensure!((0.0..1.0).contains(&value), "{name} must be at least 0 and under 1, not {value}");
        }
        ensure!(self.step > 0, "step must be at least 1");
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        let (w, step) = (samples::shape(random, 1..=3), [1, 7, 5000][random.usize(..3)]);
        let (decoupled, master) = (random.bool(), random.bool());
        Self { w, learning_rate: 0.5, beta1: 0.9, beta2: 0.999, eps: 0.1, step, weight_decay: 0.2, decoupled, master }
    }

    fn ragged(&self) -> Self {
        Self { w: samples::ragged(&self.w), ..*self }
    }
}

impl Operation for AdamFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let mut signature = Signature::new(weights(settings, &self.w, self.master)?).scalar("step", self.step.into());
        signature.scalars.extend(self.rates().map(|(name, value)| (name, value.into())));
        signature.operands.push(state("first_moment", &self.w)?);
        signature.operands.push(state("second_moment", &self.w)?.values(Values::Positive));
        Ok(signature)
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        let step = if self.decoupled { "adamw_step" } else { "adam_step" };
        update(plan, step, &["first_moment", "second_moment"], "adam")?
            .using(cl_source!("optimizer/adam.cl"))
            .constant("rate1", 1.0 - self.beta1)
            .constant("rate2", 1.0 - self.beta2)
            .constant("log_beta1", self.beta1.ln())
            .constant("log_beta2", self.beta2.ln())
            .setup("const Adam adam = adam_at(step, learning_rate, weight_decay, eps, rate1, rate2, log_beta1, log_beta2);")
            .map(plan, split)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (w, step) = (old_weights(inputs, self.master), self.step as f64);
        let (coupled, decoupled) = if self.decoupled { (0.0, self.weight_decay) } else { (self.weight_decay, 0.0) };
        let slope = move |at: usize| inputs.get("gradient")[at] + coupled * w[at];
        let first = move |at: usize| self.beta1 * inputs.get("first_moment")[at] + (1.0 - self.beta1) * slope(at);
        let second =
            move |at: usize| self.beta2 * inputs.get("second_moment")[at] + (1.0 - self.beta2) * slope(at).powi(2);
        let stepped = move |at: usize| {
            let (mean, square) =
                (first(at) / (1.0 - self.beta1.powf(step)), second(at) / (1.0 - self.beta2.powf(step)));
            w[at] - self.learning_rate * (decoupled * w[at] + mean / (square.sqrt() + self.eps))
        };
        let weights = Reference::default().each("w", stepped).each("master", stepped);
        weights.each("first_moment", first).each("second_moment", second)
    }
}
