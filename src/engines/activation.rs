//! The functions that an operation can apply to its result.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, TAU};

use serde::{Deserialize, Serialize};

use crate::plan::cl_source;

/// Gives a kernel `activate` and `activation_slope`, which `Kernel::activation` chooses.
pub const ACTIVATION_SOURCE: &str = cl_source!("activation.cl");

/// A function applied to each element. Every one keeps a NaN.
// Callers cast it to a number, so new variants go last and carry no data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activation {
    /// x itself.
    #[default]
    None,
    /// max(x, 0).
    Relu,
    /// x, clamped to between 0 and 6.
    Relu6,
    /// 1 / (1 + e⁻ˣ).
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// x·Φ(x), where Φ is the standard normal distribution function.
    Gelu,
    /// GELU's usual approximation by tanh.
    GeluTanh,
    /// x·sigmoid(x).
    Silu,
    /// x·relu6(x + 3) / 6.
    Hardswish,
    /// relu6(x + 3) / 6.
    Hardsigmoid,
    /// x·tanh(log(1 + eˣ)).
    Mish,
}

impl Activation {
    /// Every activation.
    pub const ALL: &[Self] = &[
        Self::None,
        Self::Relu,
        Self::Relu6,
        Self::Sigmoid,
        Self::Tanh,
        Self::Gelu,
        Self::GeluTanh,
        Self::Silu,
        Self::Hardswish,
        Self::Hardsigmoid,
        Self::Mish,
    ];

    /// Its name in `activation.cl`.
    pub(super) fn kernel_name(self) -> &'static str {
        match self {
            Self::None => "ACTIVATION_NONE",
            Self::Relu => "ACTIVATION_RELU",
            Self::Relu6 => "ACTIVATION_RELU6",
            Self::Sigmoid => "ACTIVATION_SIGMOID",
            Self::Tanh => "ACTIVATION_TANH",
            Self::Gelu => "ACTIVATION_GELU",
            Self::GeluTanh => "ACTIVATION_GELU_TANH",
            Self::Silu => "ACTIVATION_SILU",
            Self::Hardswish => "ACTIVATION_HARDSWISH",
            Self::Hardsigmoid => "ACTIVATION_HARDSIGMOID",
            Self::Mish => "ACTIVATION_MISH",
        }
    }

    pub(super) fn is_bounded(self) -> bool {
        match self {
            Self::Relu6 | Self::Sigmoid | Self::Tanh | Self::Hardsigmoid => true,
            Self::None | Self::Relu | Self::Gelu | Self::GeluTanh | Self::Silu | Self::Hardswish | Self::Mish => false,
        }
    }

    /// The value at `x`, for host references.
    pub(crate) fn value(self, x: f64) -> f64 {
        self.value_and_slope(x).0
    }

    /// The derivative at `x`, for host references.
    pub(crate) fn slope(self, x: f64) -> f64 {
        self.value_and_slope(x).1
    }

    pub(super) fn value_and_slope(self, x: f64) -> (f64, f64) {
        let sigmoid = || 1.0 / (1.0 + (-x).exp());
        let gated = |gate: f64, gate_slope: f64| (x * gate, gate + x * gate_slope);
        match self {
            Self::None => (x, 1.0),
            Self::Relu => (x.clamp(0.0, f64::INFINITY), f64::from(x > 0.0)),
            Self::Relu6 => (x.clamp(0.0, 6.0), f64::from(x > 0.0 && x < 6.0)),
            Self::Sigmoid => (sigmoid(), sigmoid() * (1.0 - sigmoid())),
            Self::Tanh => (x.tanh(), 1.0 - x.tanh().powi(2)),
            Self::Gelu => gated(0.5 * libm::erfc(-x * FRAC_1_SQRT_2), (-0.5 * x * x).exp() / TAU.sqrt()),
            Self::GeluTanh => {
                let tanh = (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh();
                gated(0.5 + 0.5 * tanh, 0.5 * (1.0 - tanh * tanh) * FRAC_2_PI.sqrt() * (1.0 + 0.134145 * x * x))
            }
            Self::Silu => gated(sigmoid(), sigmoid() * (1.0 - sigmoid())),
            Self::Hardswish => gated(Self::Hardsigmoid.value(x), Self::Hardsigmoid.slope(x)),
            Self::Hardsigmoid => ((x + 3.0).clamp(0.0, 6.0) / 6.0, f64::from(x.abs() < 3.0) / 6.0),
            Self::Mish => {
                let gate = x.exp().ln_1p().tanh();
                gated(gate, (1.0 - gate * gate) * sigmoid())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    /// The source as the C preprocessor leaves it, or its complaint.
    fn preprocessed(name: &str) -> Result<String, String> {
        let mut command = Command::new("cc");
        command.args(["-E", "-P", "-x", "c", "-", &format!("-DACTIVATION={name}")]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(ACTIVATION_SOURCE.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    #[test]
    fn each_activation_has_its_own_code_and_an_unknown_one_does_not_compile() {
        let sources = Activation::ALL.iter().map(|activation| preprocessed(activation.kernel_name()).unwrap());
        assert_eq!(sources.collect::<std::collections::HashSet<_>>().len(), Activation::ALL.len());
        assert!(preprocessed("ACTIVATION_SELU").unwrap_err().contains("unknown ACTIVATION"));
    }
}
