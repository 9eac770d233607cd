//! Products with quantised weights.

use std::ops::RangeInclusive;

use super::weights::{QuantizedWeights, check_scheme};
use crate::api::macros::{activation_setters, setters};
use crate::api::specs::{Describe, Specs};
use crate::api::{Family, Plan, ahead, family};
use crate::engines::fused_activation::FusedActivation;
use crate::error::Result;
use crate::ops::quantized::{QuantizedGemmFields, Scheme};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Bindings, Tensor};

/// y = activation(a·wᵀ + bias + residual), for [`QuantizedWeights`] `w` of `[out, in]` and `a` of `[..., rows, in]`.
///
/// Each tensor may be f32, f16 or bf16, with any strides, and `y` may be exactly `residual`. Sums are in f32. On a matrix
/// unit, which takes a 16-bit `a`, the weights are first rounded to its dtype. There is no backward pass.
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct QuantizedGemm {
    activation: FusedActivation,
    scratch_limit: Option<usize>,
    /// Taken from the weights of each call.
    scheme: Scheme,
}

impl QuantizedGemm {
    /// A plain product.
    pub fn new() -> Self {
        Self::default()
    }

    activation_setters!();

    setters! {
        /// Lets the plan take at most this many bytes of scratch.
        scratch_limit: usize => Some;
    }

    fn of(&self, scheme: Scheme) -> Self {
        Self { scheme, ..*self }
    }

    /// Runs once with a cached plan, and returns a new tensor with the dtype of `a`. It does not wait.
    pub fn apply(&self, a: &Tensor, w: &QuantizedWeights) -> Result<Tensor> {
        family::apply(&self.of(w.scheme), w.bindings().tensor("a", a))
    }

    /// Runs once with a cached plan, into the caller's tensors. It does not wait.
    pub fn run(&self, args: QuantizedGemmArgs<'_>) -> Result<()> {
        family::run(&self.of(args.scheme), &args.bindings)
    }

    /// Makes a plan for these tensors' shapes, strides and alignment, and for any weights of this shape and quantisation.
    pub fn plan_for(&self, args: QuantizedGemmArgs<'_>) -> Result<Plan<Self>> {
        family::plan_for(&self.of(args.scheme), &args.bindings)
    }

    /// As [`Gemm::compile_for_rows`](crate::Gemm::compile_for_rows).
    pub fn compile_for_rows(&self, args: QuantizedGemmArgs<'_>, rows: RangeInclusive<usize>) -> Result<()> {
        ahead::compile_for_rows(&self.of(args.scheme), &args.bindings, rows, &ahead::of_product(false))
    }
}

impl Describe for QuantizedGemm {
    fn interface(&self) -> &'static Interface {
        Interface::of::<QuantizedGemmFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Self { activation, scratch_limit, scheme: Scheme { rows, depth, bits, block, zero_points } } = *self;
        let (a, bias, residual) = (specs.shape("a")?, specs.has("bias"), specs.has("residual"));
        let fields = QuantizedGemmFields { a, w: [rows, depth], bits, block, zero_points, bias, residual, activation };
        crate::ops::problem(fields, Settings { scratch_limit, ..settings })
    }
}

impl Family for QuantizedGemm {
    type Args<'a> = QuantizedGemmArgs<'a>;

    fn check_args(args: &Self::Args<'_>, problem: &Problem) -> Result<()> {
        check_scheme(args.scheme, problem)
    }
}

/// The operands of a [`QuantizedGemm`].
#[derive(Clone, Debug)]
#[must_use]
pub struct QuantizedGemmArgs<'a> {
    bindings: Bindings<'a>,
    scheme: Scheme,
}

impl<'a> QuantizedGemmArgs<'a> {
    /// The operands that every run takes.
    pub fn new(a: &'a Tensor, w: &'a QuantizedWeights, y: &'a Tensor) -> Self {
        Self { bindings: w.bindings().tensor("a", a).tensor("y", y), scheme: w.scheme }
    }

    /// One value for each column.
    pub fn bias(self, bias: &'a Tensor) -> Self {
        Self { bindings: self.bindings.tensor("bias", bias), ..self }
    }

    /// Shaped like `y`; added before the activation.
    pub fn residual(self, residual: &'a Tensor) -> Self {
        Self { bindings: self.bindings.tensor("residual", residual), ..self }
    }
}

#[doc(hidden)]
impl<'a> From<QuantizedGemmArgs<'a>> for Bindings<'a> {
    fn from(args: QuantizedGemmArgs<'a>) -> Self {
        args.bindings
    }
}
