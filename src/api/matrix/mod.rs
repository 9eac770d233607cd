//! Matrix products and convolutions.

mod conv;
mod gemm;

pub use conv::{Conv, ConvAlgorithm, ConvArgs, ConvBackwardArgs};
pub use gemm::{Gemm, GemmArgs, GemmBackwardArgs};

/// The options that GEMM and convolution share. `$weights` names the operand that can be packed.
macro_rules! fused_options {
    ($options:ident, $weights:literal) => {
        impl $options {
            /// Makes [`plan`](Self::plan) expect a bias. The other forms see it in their arguments.
            pub fn bias(self, bias: bool) -> Self {
                Self { bias, ..self }
            }

            /// Makes [`plan`](Self::plan) expect a residual. The other forms see it in their arguments.
            pub fn residual(self, residual: bool) -> Self {
                Self { residual, ..self }
            }

            /// Applies `activation` to the result.
            pub fn activation(self, activation: $crate::ops::activation::Activation) -> Self {
                Self { activation, ..self }
            }

            /// Plans for constant weights, which are given once to the plan's `pack`.
            pub fn packed(self, packed: bool) -> Self {
                Self { packed, ..self }
            }

            /// Lets the plan take at most this many bytes of scratch.
            pub fn scratch_limit(self, bytes: usize) -> Self {
                Self { scratch_limit: Some(bytes), ..self }
            }
        }

        impl $crate::api::Plan<$options> {
            /// Does the work that depends on the weights alone, for a plan that was made `packed`.
            ///
            /// The result may refer to `weights`, so do not change them while it is in use.
            pub fn pack(&self, weights: &$crate::Tensor) -> $crate::Result<$crate::PackedWeights> {
                self.executable.pack($weights, weights)
            }
        }
    };
}

use fused_options;
