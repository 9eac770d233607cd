//! What a kernel can apply to its result: an [`Activation`], or a function with constants.

use std::hash::{Hash, Hasher};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::activation::Activation;
use crate::error::{Result, ensure};
use crate::plan::Kernel;

/// In JSON, an activation's name, `{"leaky_relu": slope}` or `{"clamp": [low, high]}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum FusedActivation {
    Plain(Activation),
    WithConstants(WithConstants),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WithConstants {
    LeakyRelu(Constant),
    Clamp(Constant, Constant),
}

/// A number in an activation. Two are equal if their bits are.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Constant(f64);

impl PartialEq for Constant {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Constant {}

impl Hash for Constant {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.to_bits().hash(hasher);
    }
}

// Derived for an untagged enum, it would not answer an unknown name with the known ones.
impl<'de> Deserialize<'de> for FusedActivation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        match json.get("leaky_relu").or(json.get("clamp")) {
            Some(_) => WithConstants::deserialize(json).map(Self::WithConstants),
            None => Activation::deserialize(json).map(Self::Plain),
        }
        .map_err(D::Error::custom)
    }
}

impl Default for FusedActivation {
    fn default() -> Self {
        Self::NONE
    }
}

impl Kernel {
    /// Chooses what `activate` and `activation_slope` are.
    pub fn activation(self, activation: FusedActivation) -> Self {
        let name = match activation {
            FusedActivation::Plain(plain) => return self.text("ACTIVATION", plain.kernel_name()),
            FusedActivation::WithConstants(WithConstants::LeakyRelu(_)) => "ACTIVATION_LEAKY_RELU",
            FusedActivation::WithConstants(WithConstants::Clamp(..)) => "ACTIVATION_CLAMP",
        };
        let literal = |&constant: &f64| match constant.abs() < f64::MAX {
            true => format!("LITERAL({constant:e})"),
            false => format!("{}INFINITY", if constant < 0.0 { "-" } else { "" }),
        };
        let constants: Vec<_> = activation.constants().iter().map(literal).collect();
        self.text("ACTIVATION", name).text("ACTIVATION_CONSTANTS", &constants.join(", "))
    }
}

impl FusedActivation {
    pub const NONE: Self = Self::Plain(Activation::None);
    pub const RELU: Self = Self::Plain(Activation::Relu);

    pub fn leaky_relu(slope: f64) -> Self {
        Self::WithConstants(WithConstants::LeakyRelu(Constant(slope)))
    }

    pub fn clamp(low: f64, high: f64) -> Self {
        // A problem is JSON, which has no infinity, so the largest f64 stands for one.
        let [low, high] = [low, high].map(|limit| Constant(limit.clamp(f64::MIN, f64::MAX)));
        Self::WithConstants(WithConstants::Clamp(low, high))
    }

    fn constants(self) -> Vec<f64> {
        match self {
            Self::Plain(_) => Vec::new(),
            Self::WithConstants(WithConstants::LeakyRelu(slope)) => vec![slope.0],
            Self::WithConstants(WithConstants::Clamp(low, high)) => vec![low.0, high.0],
        }
    }

    pub fn check(self) -> Result<()> {
        let constants = self.constants();
        ensure!(constants.iter().all(|constant| constant.is_finite()), "activation: {constants:?} must be finite");
        Ok(())
    }

    /// Whether large values all give much the same result, beside which the rounding of a large sum looks large.
    pub fn is_bounded(self) -> bool {
        match self {
            Self::Plain(plain) => plain.is_bounded(),
            Self::WithConstants(function) => matches!(function, WithConstants::Clamp(..)),
        }
    }

    /// The gradient from `x` and `dy`, for a formula. Where a rectifier is flat it is 0, even if `dy` is not finite.
    pub fn chain_rule(self) -> &'static str {
        match self {
            Self::Plain(Activation::Relu | Activation::Relu6) | Self::WithConstants(WithConstants::Clamp(..)) => {
                "activation_slope(x) == 0.0f ? (realv)0.0f : dy"
            }
            _ => "dy * activation_slope(x)",
        }
    }

    /// The value at `x` and the derivative there, for host references.
    pub fn value_and_slope(self, x: f64) -> (f64, f64) {
        match self {
            Self::Plain(plain) => plain.value_and_slope(x),
            Self::WithConstants(WithConstants::LeakyRelu(Constant(slope))) if x <= 0.0 => (slope * x, slope),
            Self::WithConstants(WithConstants::Clamp(Constant(low), Constant(high))) if x < low || x > high => {
                (x.max(low).min(high), 0.0)
            }
            Self::WithConstants(_) => (x, 1.0),
        }
    }
}
