//! Matrix products.

use std::convert::identity;
use std::ops::RangeInclusive;

use crate::api::Plan;
use crate::api::macros::{activation_setters, args, family, setters};
use crate::api::specs::{Describe, Specs};
use crate::api::{ahead, family};
use crate::engines::fused_activation::FusedActivation;
use crate::error::Result;
use crate::ops::gemm::GemmFields;
use crate::plan::{Interface, Precision, Problem, Settings};
use crate::runtime::{Bindings, PackedWeights, Tensor};

/// y = activation(alpha·a·b + beta·c + bias + residual), over the last two axes. Leading axes broadcast.
///
/// Each operand may be f32, f16 or bf16, or else all are f64; `apply` gives the dtype of `a`. It takes any strides without
/// a copy. `y` may be exactly `c` or `residual`.
///
/// ```
/// use clprim::{Device, Gemm, GemmArgs, Tensor};
///
/// let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
/// let y = Gemm::new().trans_b(true).apply(&a, &a)?;
/// assert_eq!(y.to_vec::<f32>()?, [5.0, 11.0, 11.0, 25.0]);
///
/// // As in BLAS: y = 2·a·a − y.
/// Gemm::new().run(GemmArgs::new(&a, &a, &y).alpha(2.0).c(&y).beta(-1.0))?;
/// assert_eq!(y.to_vec::<f32>()?, [9.0, 9.0, 19.0, 19.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct Gemm {
    trans_a: bool,
    trans_b: bool,
    c: bool,
    bias: bool,
    residual: bool,
    activation: FusedActivation,
    packed: bool,
    precision: Precision,
    scratch_limit: Option<usize>,
}

impl Gemm {
    /// A plain product.
    pub fn new() -> Self {
        Self::default()
    }

    /// Swaps the last two axes of `a`.
    pub fn trans_a(self, trans_a: bool) -> Self {
        Self { trans_a, ..self }
    }

    /// Swaps the last two axes of `b`, as for a linear layer's `[out, in]` weights.
    pub fn trans_b(self, trans_b: bool) -> Self {
        Self { trans_b, ..self }
    }

    /// Makes [`plan`](Self::plan) expect `c`. The other forms see it in their arguments.
    pub fn c(self, c: bool) -> Self {
        Self { c, ..self }
    }

    activation_setters!();

    setters! {
        /// Makes [`plan`](Self::plan) expect a bias. The other forms see it in their arguments.
        bias: bool => identity;
        /// Makes [`plan`](Self::plan) expect a residual. The other forms see it in their arguments.
        residual: bool => identity;
        /// Plans for constant weights, which are given once to the plan's `pack`.
        packed: bool => identity;
        /// Lets the products round more, where that makes them faster.
        precision: Precision => identity;
    }

    /// Lets the plan take at most this many bytes of scratch.
    pub fn scratch_limit(self, bytes: usize) -> Self {
        Self { scratch_limit: Some(bytes), ..self }
    }

    /// Compiles now every kernel that these operands would need with any of these numbers of rows, and waits for that.
    ///
    /// A later call or plan in that range then compiles nothing. The tensors are not written, and may have any rows.
    pub fn compile_for_rows(&self, args: GemmArgs<'_>, rows: RangeInclusive<usize>) -> Result<()> {
        ahead::compile_for_rows(self, &args.into(), rows, &ahead::of_product(self.trans_a))
    }

    /// As [`apply`](Self::apply), adding a bias.
    pub fn apply_with_bias(&self, a: &Tensor, b: &Tensor, bias: &Tensor) -> Result<Tensor> {
        family::apply(self, Bindings::default().tensor("a", a).tensor("b", b).tensor("bias", bias))
    }
}

impl Plan<Gemm> {
    /// Does the work that depends on the weights alone, for a plan that was made `packed`.
    ///
    /// The result is a snapshot: `weights` may then be changed or dropped. It serves the same product at any number of rows.
    pub fn pack(&self, weights: &Tensor) -> Result<PackedWeights> {
        self.pack_weights(weights)
    }
}

impl Describe for Gemm {
    fn interface(&self) -> &'static Interface {
        Interface::of::<GemmFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let fields = GemmFields {
            a: specs.shape("a")?,
            b: specs.shape("b")?,
            trans_a: self.trans_a,
            trans_b: self.trans_b,
            alpha: 1.0,
            beta: (self.c || specs.has("c")).then_some(1.0),
            bias: self.bias || specs.has("bias"),
            residual: self.residual || specs.has("residual"),
            activation: self.activation,
        };
        let packed = self.packed && !settings.is_backward();
        crate::ops::problem(
            fields,
            Settings { packed, precision: self.precision, scratch_limit: self.scratch_limit, ..settings },
        )
    }
}

args! {
    /// The operands of a [`Gemm`].
    GemmArgs(a, b, y)
    optional {
        /// Shaped like `y`; scaled by `beta` and added. It is not read when `beta` is 0.
        c,
        /// One value for each column.
        bias,
        /// Shaped like `y`; added before the activation.
        residual,
        /// Receives the value before the activation, which the backward pass needs unless that is none or ReLU.
        before_activation,
    }
    scalars {
        /// Scales the product; 1 by default.
        alpha: f64,
        /// Scales `c`; 1 by default.
        beta: f64,
    }
}

args! {
    /// The operands of a [`Gemm`]'s backward pass. Give a tensor for each gradient that is wanted.
    GemmBackwardArgs(dy)
    optional {
        /// The forward pass's `a`. Without `db`, `da` can stand in for it.
        a,
        /// The forward pass's `b`. Without `da`, `db` can stand in for it.
        b,
        /// The forward pass's result, which ReLU needs.
        y,
        /// What the forward pass kept, which other activations need.
        before_activation,
        /// Receives the gradient of `a`, summed over the axes on which `a` was broadcast.
        da,
        /// Receives the gradient of `b`, summed likewise.
        db,
        /// Receives the gradient of `c`.
        dc,
        /// Receives the gradient of the bias.
        dbias,
        /// Receives the gradient of the residual.
        dresidual,
    }
    scalars {
        /// The forward pass's `alpha`.
        alpha: f64,
        /// The forward pass's `beta`.
        beta: f64,
    }
}

family!(Gemm, GemmArgs, backward GemmBackwardArgs, inputs(a, b));

impl<'a> GemmArgs<'a> {
    /// The operands for a plan that was made with [`Gemm::packed`].
    pub fn packed(a: &'a Tensor, b: &'a PackedWeights, y: &'a Tensor) -> Self {
        Self(Bindings { packed: Some(b), ..Bindings::default() }.tensor("a", a).tensor("y", y))
    }
}
