//! Rows of quantised weights.

use super::weights::{QuantizedWeights, check_scheme};
use crate::api::specs::{Describe, Specs};
use crate::api::{Family, Plan, family};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::quantized::{QuantizedEmbeddingFields, Scheme};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Bindings, Tensor};
use crate::shape::TensorSpec;

/// Picks rows of [`QuantizedWeights`]. The result has the shape of `indices` and then the depth, in f32, f16 or bf16.
///
/// `indices` is i64 or i32. One that is negative or too large is never followed: its row is NaN, and the next wait
/// returns [`Error::Fault`](crate::Error::Fault). There is no backward pass.
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct QuantizedEmbedding {
    /// Taken from the weights of each call.
    scheme: Scheme,
}

impl QuantizedEmbedding {
    /// It has no options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs once with a cached plan, and returns a new f32 tensor. It does not wait.
    pub fn apply(&self, w: &QuantizedWeights, indices: &Tensor) -> Result<Tensor> {
        family::apply(&Self { scheme: w.scheme }, w.bindings().tensor("indices", indices))
    }

    /// Runs once with a cached plan, into the caller's tensor. It does not wait.
    pub fn run(&self, args: QuantizedEmbeddingArgs<'_>) -> Result<()> {
        family::run(&Self { scheme: args.scheme }, &args.bindings)
    }

    /// Makes a plan for these tensors' shapes, strides and alignment, and for any weights of this shape and quantisation.
    pub fn plan_for(&self, args: QuantizedEmbeddingArgs<'_>) -> Result<Plan<Self>> {
        family::plan_for(&Self { scheme: args.scheme }, &args.bindings)
    }
}

impl QuantizedWeights {
    /// All the weights, as a new `[rows, depth]` tensor of f32, f16 or bf16. It does not wait.
    pub fn dequantize(&self, dtype: DType) -> Result<Tensor> {
        let y = Tensor::empty(self.codes.device(), &TensorSpec::new(dtype, &self.shape())?)?;
        family::run(&QuantizedEmbedding { scheme: self.scheme }, &self.bindings().tensor("y", &y))?;
        Ok(y)
    }
}

impl Describe for QuantizedEmbedding {
    fn interface(&self) -> &'static Interface {
        Interface::of::<QuantizedEmbeddingFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let (Scheme { rows, depth, bits, block, zero_points }, indices) = (self.scheme, specs.shape("indices").ok());
        crate::ops::problem(QuantizedEmbeddingFields { w: [rows, depth], bits, block, zero_points, indices }, settings)
    }
}

impl Family for QuantizedEmbedding {
    type Args<'a> = QuantizedEmbeddingArgs<'a>;

    fn check_args(args: &Self::Args<'_>, problem: &Problem) -> Result<()> {
        check_scheme(args.scheme, problem)
    }
}

/// The operands of a [`QuantizedEmbedding`].
#[derive(Clone, Debug)]
#[must_use]
pub struct QuantizedEmbeddingArgs<'a> {
    bindings: Bindings<'a>,
    scheme: Scheme,
}

impl<'a> QuantizedEmbeddingArgs<'a> {
    /// The operands that every run takes.
    pub fn new(w: &'a QuantizedWeights, indices: &'a Tensor, y: &'a Tensor) -> Self {
        Self { bindings: w.bindings().tensor("indices", indices).tensor("y", y), scheme: w.scheme }
    }
}

#[doc(hidden)]
impl<'a> From<QuantizedEmbeddingArgs<'a>> for Bindings<'a> {
    fn from(args: QuantizedEmbeddingArgs<'a>) -> Self {
        args.bindings
    }
}
