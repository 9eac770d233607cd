//! The functions of `unary`, each in OpenCL C and on the host.

use std::f64::consts::FRAC_2_SQRT_PI;

use serde::{Deserialize, Serialize};

use super::host;
use crate::engines::activation::Activation;
use crate::engines::fused_activation::FusedActivation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    Abs,
    Neg,
    Sign,
    Floor,
    Ceil,
    /// Halves go to the even neighbour.
    Round,
    Trunc,
    Reciprocal,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    Erf,
    /// `alpha` is the exponent.
    Pow,
    /// `alpha` is the slope below 0.
    LeakyRelu,
    /// `alpha` times eˣ - 1 below 0.
    Elu,
    /// `alpha` is the sharpness; x itself where `alpha` x is over `beta`.
    Softplus,
    /// To between `alpha` and `beta`.
    Clamp,
    /// `beta` where x is at most `alpha`.
    Threshold,
    LogicalNot,
    BitwiseNot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, try_from = "String")]
pub enum UnaryFunction {
    Activation(Activation),
    Other(Function),
}

/// A function of an integer `x` and the constants `alpha` and `beta`: its OpenCL C, and its meaning.
pub type OnIntegers = (&'static str, fn(i64, i64, i64) -> i64);

impl TryFrom<String> for UnaryFunction {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let name = serde_json::Value::String(name);
        Activation::deserialize(&name).map(Self::Activation).or_else(|_| {
            Function::deserialize(&name).map(Self::Other).map_err(|error| format!("{error}, or an activation"))
        })
    }
}

impl UnaryFunction {
    pub fn all() -> Vec<Self> {
        use Function::*;
        let exact = [Abs, Neg, Sign, Floor, Ceil, Round, Trunc, LogicalNot, BitwiseNot];
        let smooth = [Reciprocal, Exp, Expm1, Log, Log1p, Sqrt, Rsqrt, Sin, Cos, Erf];
        let with_constants = [Pow, LeakyRelu, Elu, Softplus, Clamp, Threshold];
        let others = [&exact[..], &smooth, &with_constants].concat().into_iter().map(Self::Other);
        Activation::ALL.iter().copied().map(Self::Activation).chain(others).collect()
    }

    /// Whether it takes `alpha`, and `beta`.
    pub fn takes(self) -> [bool; 2] {
        use Function::*;
        let takes_both = matches!(self, Self::Other(Softplus | Clamp | Threshold));
        [takes_both || matches!(self, Self::Other(Pow | LeakyRelu | Elu)), takes_both]
    }

    /// Whether it is undefined, or very large, for some numbers near 0 or below.
    pub fn wants_positive(self) -> bool {
        use Function::*;
        matches!(self, Self::Other(Reciprocal | Log | Log1p | Sqrt | Rsqrt | Pow))
    }

    /// The value and the gradient of a real `x`, in OpenCL C.
    pub fn source(self) -> (&'static str, &'static str) {
        const FLAT: &str = "(realv)0.0f";
        let function = match self {
            Self::Activation(activation) => return ("activate(x)", FusedActivation::Plain(activation).chain_rule()),
            Self::Other(function) => function,
        };
        match function {
            Function::Abs => ("fabs(x)", "dy * sign(x)"),
            Function::Neg => ("-x", "-dy"),
            Function::Sign => ("sign(x)", FLAT),
            Function::Floor => ("floor(x)", FLAT),
            Function::Ceil => ("ceil(x)", FLAT),
            Function::Round => ("rint(x)", FLAT),
            Function::Trunc => ("trunc(x)", FLAT),
            Function::Reciprocal => ("1.0f / x", "-dy / x / x"),
            Function::Exp => ("exponential(x)", "dy * exponential(x)"),
            Function::Expm1 => ("exp_less_one(x)", "dy * exponential(x)"),
            Function::Log => ("logarithm(x)", "dy / x"),
            Function::Log1p => ("log_one_plus(x)", "dy / (1.0f + x)"),
            Function::Sqrt => ("sqrt(x)", "0.5f * dy / sqrt(x)"),
            Function::Rsqrt => ("rsqrt(x)", "-0.5f * dy * rsqrt(x) / x"),
            Function::Sin => ("sine(x)", "dy * cosine(x)"),
            Function::Cos => ("cosine(x)", "-dy * sine(x)"),
            Function::Erf => ("error_function(x)", "dy * LITERAL(1.1283791670955126) * exp_nonpositive(-x * x)"),
            Function::Pow => {
                ("power_of(x, alpha)", "alpha == 0.0f ? (realv)0.0f : dy * alpha * power_of(x, alpha - 1.0f)")
            }
            Function::LeakyRelu => ("x > 0.0f ? x : alpha * x", "x > 0.0f ? dy : alpha * dy"),
            Function::Elu => {
                ("x > 0.0f ? x : alpha * exp_less_one(x)", "x > 0.0f ? dy : dy * alpha * exp_nonpositive(-fabs(x))")
            }
            Function::Softplus => ("softplus(x, alpha, beta)", "x * alpha > beta ? dy : dy * sigmoid(x * alpha)"),
            Function::Clamp => ("clamp_keeping_nan(x, alpha, beta)", "x >= alpha && x <= beta ? dy : (realv)0.0f"),
            Function::Threshold => ("x <= alpha ? (realv)beta : x", "x <= alpha ? (realv)0.0f : dy"),
            Function::LogicalNot | Function::BitwiseNot => ("TRUTH(real, x == 0.0f)", FLAT),
        }
    }

    pub fn value_and_slope(self, x: f64, alpha: f64, beta: f64) -> (f64, f64) {
        let function = match self {
            Self::Activation(activation) => return (activation.value(x), activation.slope(x)),
            Self::Other(function) => function,
        };
        match function {
            Function::Abs => (x.abs(), host::sign(x)),
            Function::Neg => (-x, -1.0),
            Function::Sign => (host::sign(x), 0.0),
            Function::Floor => (x.floor(), 0.0),
            Function::Ceil => (x.ceil(), 0.0),
            Function::Round => (x.round_ties_even(), 0.0),
            Function::Trunc => (x.trunc(), 0.0),
            Function::Reciprocal => (x.recip(), -x.powi(-2)),
            Function::Exp => (x.exp(), x.exp()),
            Function::Expm1 => (x.exp_m1(), x.exp()),
            Function::Log => (x.ln(), 1.0 / x),
            Function::Log1p => (x.ln_1p(), 1.0 / (1.0 + x)),
            Function::Sqrt => (x.sqrt(), 0.5 / x.sqrt()),
            Function::Rsqrt => (x.sqrt().recip(), -0.5 * x.powf(-1.5)),
            Function::Sin => (x.sin(), x.cos()),
            Function::Cos => (x.cos(), -x.sin()),
            Function::Erf => (libm::erf(x), FRAC_2_SQRT_PI * (-x * x).exp()),
            Function::Pow => (x.powf(alpha), if alpha == 0.0 { 0.0 } else { alpha * x.powf(alpha - 1.0) }),
            Function::LeakyRelu if x <= 0.0 => (alpha * x, alpha),
            Function::Elu if x <= 0.0 => (alpha * x.exp_m1(), alpha * x.exp()),
            Function::Softplus if alpha * x <= beta => ((alpha * x).exp().ln_1p() / alpha, host::sigmoid(alpha * x)),
            Function::Clamp if x < alpha || x > beta => (x.max(alpha).min(beta), 0.0),
            Function::Threshold if x <= alpha => (beta, 0.0),
            Function::LeakyRelu | Function::Elu | Function::Softplus | Function::Clamp | Function::Threshold => {
                (x, 1.0)
            }
            Function::LogicalNot | Function::BitwiseNot => (f64::from(x == 0.0), 0.0),
        }
    }

    /// Its exact form, if it takes integers to integers.
    pub fn on_integers(self) -> Option<OnIntegers> {
        use Function::*;
        Some(match self {
            Self::Activation(Activation::None) | Self::Other(Floor | Ceil | Round | Trunc) => ("x", |x, _, _| x),
            Self::Activation(Activation::Relu) => ("max_#(x, (#v)0)", |x, _, _| x.max(0)),
            Self::Activation(Activation::Relu6) => ("clamp_#(x, (#v)0, (#v)6)", |x, _, _| x.clamp(0, 6)),
            Self::Other(Abs) => ("abs_#(x)", |x, _, _| x.wrapping_abs()),
            Self::Other(Neg) => ("neg_#(x)", |x, _, _| x.wrapping_neg()),
            Self::Other(Sign) => ("sign_#(x)", |x, _, _| x.signum()),
            Self::Other(Pow) => ("pow_#(x, alpha)", |x, exponent, _| host::pow(x, exponent)),
            Self::Other(Clamp) => ("clamp_#(x, alpha, beta)", |x, low, high| x.max(low).min(high)),
            Self::Other(Threshold) => ("x <= alpha ? beta : x", |x, limit, value| if x <= limit { value } else { x }),
            Self::Other(LogicalNot) => ("TRUTH(#, x == 0)", |x, _, _| i64::from(x == 0)),
            Self::Other(BitwiseNot) => ("~x", |x, _, _| !x),
            _ => return None,
        })
    }
}
