//! Weights in 8 or 4 bits ([`QuantizedWeights`]), and the product ([`QuantizedGemm`]) and the embedding
//! ([`QuantizedEmbedding`]) that read them.

mod embedding;
mod gemm;
mod weights;

pub use embedding::{QuantizedEmbedding, QuantizedEmbeddingArgs};
pub use gemm::{QuantizedGemm, QuantizedGemmArgs};
pub use weights::{Quantization, QuantizedWeights};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/quantised-weights.md")]
struct Guide;
