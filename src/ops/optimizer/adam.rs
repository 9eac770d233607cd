//! The operations `adam` and `adam_many`, which are AdamW if the weight decay is decoupled.

use serde::{Deserialize, Serialize};

use super::operations::optimiser_operations;
use super::rule::{Rule, old_weights};
use crate::error::{Result, ensure};
use crate::plan::{Declared, Domain, HostTensors, Random, Reference, cl_source};

/// `W` is one shape, or a list of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AdamFields<W = Vec<usize>> {
    pub w: W,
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

const OPERANDS: &[Declared] = &[
    Declared::updated("w"),
    Declared::input("gradient"),
    Declared::updated("first_moment").fixed_dtype(),
    Declared::updated("second_moment").fixed_dtype(),
    Declared::updated("master").fixed_dtype().optional(),
];

const SCALARS: &[(&str, Domain)] = &[
    ("step", Domain::Count),
    ("learning_rate", Domain::Finite),
    ("eps", Domain::Finite),
    ("weight_decay", Domain::Finite),
    ("gradient_scale", Domain::Positive),
    ("skip", Domain::Real),
];

impl<W: Clone> AdamFields<W> {
    fn rates(&self) -> [(&'static str, f64); 3] {
        [("learning_rate", self.learning_rate), ("eps", self.eps), ("weight_decay", self.weight_decay)]
    }

    fn checked(&self) -> Result<Self> {
        for (name, value) in self.rates() {
            ensure!(value >= 0.0 && value.is_finite(), "{name} must be finite and not negative, not {value}");
        }
        for (name, value) in [("beta1", self.beta1), ("beta2", self.beta2)] {
            ensure!((0.0..1.0).contains(&value), "{name} must be at least 0 and under 1, not {value}");
        }
        ensure!(self.step > 0, "step must be at least 1");
        Ok(self.clone())
    }

    fn sampled(w: W, random: &mut Random) -> Self {
        let (step, decoupled, master) = ([1, 7, 5000][random.usize(..3)], random.bool(), random.bool());
        Self { w, learning_rate: 0.5, beta1: 0.9, beta2: 0.999, eps: 0.1, step, weight_decay: 0.2, decoupled, master }
    }

    fn rule(&self) -> Rule {
        let rates = self.rates().map(|(name, value)| (name, value.into()));
        Rule {
            source: cl_source!("optimizer/adam.cl"),
            function: if self.decoupled { "adamw_step" } else { "adam_step" },
            state: &["first_moment", "second_moment"],
            rates: "adam",
            setup: "const Adam adam = \
                adam_at(step, learning_rate, weight_decay, eps, rate1, rate2, log_beta1, log_beta2);",
            scalars: [("step", self.step.into())].into_iter().chain(rates).collect(),
            constants: vec![
                ("rate1", 1.0 - self.beta1),
                ("rate2", 1.0 - self.beta2),
                ("log_beta1", self.beta1.ln()),
                ("log_beta2", self.beta2.ln()),
            ],
        }
    }

    /// Adds the results for the operands that have `number` after their names.
    fn expect<'a>(&'a self, reference: Reference<'a>, inputs: &'a HostTensors, number: &str) -> Reference<'a> {
        let named = |name| format!("{name}{number}");
        let [gradient, old_first, old_second] =
            ["gradient", "first_moment", "second_moment"].map(|name| inputs.get(&named(name)));
        let (w, step) = (old_weights(inputs, number), self.step as f64);
        let (coupled, decoupled) = if self.decoupled { (0.0, self.weight_decay) } else { (self.weight_decay, 0.0) };
        let slope = move |at: usize| gradient[at] + coupled * w[at];
        let first = move |at: usize| self.beta1 * old_first[at] + (1.0 - self.beta1) * slope(at);
        let second = move |at: usize| self.beta2 * old_second[at] + (1.0 - self.beta2) * slope(at).powi(2);
        let stepped = move |at: usize| {
            let (mean, square) =
                (first(at) / (1.0 - self.beta1.powf(step)), second(at) / (1.0 - self.beta2.powf(step)));
            w[at] - self.learning_rate * (decoupled * w[at] + mean / (square.sqrt() + self.eps))
        };
        let weights = reference.each(&named("w"), stepped).each(&named("master"), stepped);
        weights.each(&named("first_moment"), first).each(&named("second_moment"), second)
    }
}

optimiser_operations!(AdamFields, "adam", OPERANDS, SCALARS);
