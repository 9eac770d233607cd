//! Quantised weights: making them, and the product and the embedding that read them.

mod embedding;
mod gemm;
mod scheme;
mod writing;

pub use embedding::QuantizedEmbeddingFields;
pub use gemm::QuantizedGemmFields;
pub use scheme::Scheme;
pub use writing::{FLOATS, GGUF, NBITS, WritingFields};

use super::shared::Entry;

pub const OPERATIONS: &[Entry] = &[
    Entry::of::<QuantizedGemmFields>(),
    Entry::of::<QuantizedEmbeddingFields>(),
    Entry::of::<WritingFields<FLOATS>>(),
    Entry::of::<WritingFields<GGUF>>(),
    Entry::of::<WritingFields<NBITS>>(),
];
