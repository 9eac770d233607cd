//! Weights in the format that the user chose, and the layers that are made of them.

use clap::ValueEnum;
use clprim::{
    DType, Embedding, EmbeddingArgs, Gemm, GemmArgs, Quantization, QuantizedEmbedding, QuantizedEmbeddingArgs,
    QuantizedGemm, QuantizedGemmArgs, QuantizedWeights, Tensor,
};

use crate::Result;
use crate::checkpoint::Checkpoint;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "lower")]
pub enum Format {
    F32,
    F16,
    #[value(name = "q8_0")]
    Q8_0,
    #[value(name = "q4_0")]
    Q4_0,
}

/// [outputs, inputs]. Clones share their memory.
#[derive(Clone)]
enum Matrix {
    Plain(Tensor),
    Quantized(Box<QuantizedWeights>),
}

#[derive(Clone)]
pub struct Linear {
    matrix: Matrix,
    bias: Option<Tensor>,
}

impl Linear {
    /// One product that does the work of several of the checkpoint's layers, each with its own number of outputs.
    pub fn load(
        checkpoint: &Checkpoint<'_>,
        layers: &[(String, usize)],
        inputs: usize,
        format: Format,
    ) -> Result<Self> {
        let named =
            |suffix| layers.iter().map(|(layer, outputs)| (format!("{layer}.{suffix}"), *outputs)).collect::<Vec<_>>();
        let (stored, biases) = (checkpoint.stacked(&named("weight"), &[inputs])?, named("bias"));
        let matrix = match format {
            Format::F32 => Matrix::Plain(stored.to_dtype(DType::F32)?),
            Format::F16 => Matrix::Plain(stored.to_dtype(DType::F16)?),
            Format::Q8_0 => Matrix::Quantized(QuantizedWeights::quantize(&stored, Quantization::Q8_0)?.into()),
            Format::Q4_0 => Matrix::Quantized(QuantizedWeights::quantize(&stored, Quantization::Q4_0)?.into()),
        };
        let has_bias = biases.iter().any(|(name, _)| checkpoint.has(name));
        let bias = if has_bias { Some(checkpoint.stacked(&biases, &[])?.to_dtype(DType::F32)?) } else { None };
        Ok(Self { matrix, bias })
    }

    /// `y = x wᵀ + bias + residual`, where `y` may be the residual.
    pub fn run(&self, x: &Tensor, residual: Option<&Tensor>, y: &Tensor) -> clprim::Result<()> {
        match &self.matrix {
            Matrix::Plain(w) => {
                let args = self.bias.iter().fold(GemmArgs::new(x, w, y), GemmArgs::bias);
                Gemm::new().trans_b(true).run(residual.into_iter().fold(args, GemmArgs::residual))
            }
            Matrix::Quantized(w) => {
                let args = self.bias.iter().fold(QuantizedGemmArgs::new(x, w, y), QuantizedGemmArgs::bias);
                QuantizedGemm::new().run(residual.into_iter().fold(args, QuantizedGemmArgs::residual))
            }
        }
    }

    /// Copies the rows `ids` of the matrix to `y`.
    pub fn look_up(&self, ids: &Tensor, y: &Tensor) -> clprim::Result<()> {
        match &self.matrix {
            Matrix::Plain(w) => Embedding::new().run(EmbeddingArgs::new(w, ids, y)),
            Matrix::Quantized(w) => QuantizedEmbedding::new().run(QuantizedEmbeddingArgs::new(w, ids, y)),
        }
    }
}
