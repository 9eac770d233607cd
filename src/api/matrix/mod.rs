//! Matrix products and convolutions.

mod conv;
mod gemm;

pub use crate::ops::conv::ConvAlgorithm;
pub use conv::{Conv, ConvArgs, ConvBackwardArgs};
pub use gemm::{Gemm, GemmArgs, GemmBackwardArgs};

/// The options that GEMM and convolution share. `$weights` is the operand that can be packed.
macro_rules! fused_options {
    ($options:ident, $input:ident, $weights:ident) => {
        impl $options {
            /// As [`apply`](Self::apply), adding a bias.
            pub fn apply_with_bias(
                &self,
                $input: &$crate::Tensor,
                $weights: &$crate::Tensor,
                bias: &$crate::Tensor,
            ) -> $crate::Result<$crate::Tensor> {
                let inputs = $crate::runtime::Bindings::default().tensor(stringify!($input), $input);
                $crate::api::family::apply(self, inputs.tensor(stringify!($weights), $weights).tensor("bias", bias))
            }

            /// Makes [`plan`](Self::plan) expect a bias. The other forms see it in their arguments.
            pub fn bias(self, bias: bool) -> Self {
                Self { bias, ..self }
            }

            /// Makes [`plan`](Self::plan) expect a residual. The other forms see it in their arguments.
            pub fn residual(self, residual: bool) -> Self {
                Self { residual, ..self }
            }

            /// Applies `activation` to the result.
            pub fn activation(self, activation: $crate::engines::activation::Activation) -> Self {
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
                self.executable.pack(stringify!($weights), weights)
            }
        }
    };
}

use fused_options;
