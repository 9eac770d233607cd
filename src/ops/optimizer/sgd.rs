//! The operations `sgd` and `sgd_many`.

use serde::{Deserialize, Serialize};

use super::operations::optimiser_operations;
use super::rule::{Rule, old_weights};
use crate::error::{Result, ensure};
use crate::plan::{Declared, Domain, HostTensors, Random, Reference, cl_source};

/// `W` is one shape, or a list of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SgdFields<W = Vec<usize>> {
    pub w: W,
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

const OPERANDS: &[Declared] = &[
    Declared::updated("w"),
    Declared::input("gradient"),
    Declared::updated("velocity").fixed_dtype().optional(),
    Declared::updated("master").fixed_dtype().optional(),
];

const SCALARS: &[(&str, Domain)] = &[
    ("learning_rate", Domain::Finite),
    ("weight_decay", Domain::Finite),
    ("momentum", Domain::Finite),
    ("gradient_scale", Domain::Positive),
    ("skip", Domain::Real),
];

impl<W: Clone> SgdFields<W> {
    fn rates(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let rates = [("learning_rate", self.learning_rate), ("weight_decay", self.weight_decay)];
        rates.into_iter().chain(self.momentum.map(|momentum| ("momentum", momentum)))
    }

    fn checked(&self) -> Result<Self> {
        for (name, value) in self.rates() {
            ensure!(value >= 0.0 && value.is_finite(), "{name} must be finite and not negative, not {value}");
        }
        ensure!(self.momentum.is_some() || !self.nesterov, "nesterov needs a momentum");
        Ok(self.clone())
    }

    fn sampled(w: W, random: &mut Random) -> Self {
        let momentum = (random.u8(..4) > 0).then_some(0.9);
        Self { w, learning_rate: 0.3, momentum, weight_decay: 0.2, nesterov: random.bool(), master: random.bool() }
    }

    fn rule(&self) -> Rule {
        let (function, state, rates): (_, &[_], _) = match (self.momentum, self.nesterov) {
            (None, _) => ("sgd_step", &[], "learning_rate, weight_decay"),
            (Some(_), false) => ("momentum_step", &["velocity"], "learning_rate, weight_decay, momentum"),
            (Some(_), true) => ("nesterov_step", &["velocity"], "learning_rate, weight_decay, momentum"),
        };
        let scalars = self.rates().map(|(name, value)| (name, value.into())).collect();
        Rule { source: cl_source!("optimizer/sgd.cl"), function, state, rates, setup: "", scalars, constants: vec![] }
    }

    /// Adds the results for the operands that have `number` after their names.
    fn expect<'a>(&'a self, reference: Reference<'a>, inputs: &'a HostTensors, number: &str) -> Reference<'a> {
        let named = |name| format!("{name}{number}");
        let [gradient, old_velocity] = ["gradient", "velocity"].map(|name| inputs.get(&named(name)));
        let (w, momentum) = (old_weights(inputs, number), self.momentum.unwrap_or(0.0));
        let slope = move |at: usize| gradient[at] + self.weight_decay * w[at];
        let velocity = move |at: usize| momentum * old_velocity.get(at).unwrap_or(&0.0) + slope(at);
        let direction = move |at| if self.nesterov { slope(at) + momentum * velocity(at) } else { velocity(at) };
        let stepped = move |at: usize| w[at] - self.learning_rate * direction(at);
        reference.each(&named("w"), stepped).each(&named("master"), stepped).each(&named("velocity"), velocity)
    }
}

optimiser_operations!(SgdFields, "sgd", OPERANDS, SCALARS);
