//! How much accuracy a caller will give up for faster products.

use serde::{Deserialize, Serialize};

/// How the products of GEMM and convolution may round. Each choice is a permission: where the device or the dtype has
/// nothing faster, products are strict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Precision {
    /// Factors are used as they are, and summed in f32 or better.
    #[default]
    Strict,
    /// f32 factors may be rounded to 11 significant bits, for NVIDIA's matrix units. Sums stay f32.
    Tf32,
    /// f16 factors may be multiplied, and summed 32 at a time, in f16, which is faster on mobile GPUs. Such a sum
    /// overflows above 65,504.
    Half,
}
