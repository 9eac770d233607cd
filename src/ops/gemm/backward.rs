//! The gradients of a matrix product. Each factor's is one product, tuned as a problem of its own.

use super::{Gemm, GemmFields};
use crate::engines::fused_activation::FusedActivation;
use crate::engines::matrix::{Contraction, Epilogue, Factor};
use crate::error::{Result, ensure_fits, unsupported};
use crate::ops::shared::fused::{plan_factor_gradients, plan_fused_gradients};
use crate::plan::{PlanBuilder, Problem};

impl Gemm {
    /// The product for a problem with no epilogue that wants one gradient.
    pub(super) fn gradient_contraction(&self, problem: &Problem) -> Result<Contraction> {
        let GemmFields { trans_a, trans_b, activation, .. } = self.fields;
        let outputs = problem.signature().operands.iter().filter(|operand| operand.is_written()).count();
        ensure_fits!(outputs == 1 && activation == FusedActivation::NONE, "these gradients are more than one product");
        let matrices = |name, transposed| self.matrices(problem.view(name)?, transposed);
        let (left, right, gradient) = match (problem.operand("da"), problem.operand("db")) {
            (Some(_), _) => (matrices("dy", false)?, matrices("b", !trans_b)?, matrices("da", trans_a)?),
            (_, Some(_)) => (matrices("a", !trans_a)?, matrices("dy", false)?, matrices("db", trans_b)?),
            _ => return Err(unsupported!("this gradient is not a product")),
        };
        let epilogue = Epilogue::storing(gradient, problem.settings().accumulate).scaled_by(problem.scalar("alpha")?);
        Ok(self.product(Factor::new(left), Factor::new(right), epilogue))
    }

    pub(super) fn plan_gradients(&self, plan: &mut PlanBuilder<'_>) -> Result<()> {
        let is_one_product = self.contraction(plan.problem).is_ok();
        let algorithm = plan.problem.settings().algorithm.as_deref().unwrap_or("parts");
        ensure_fits!(!is_one_product, "algorithm {algorithm} does not apply to this product");
        let of_sum = plan_fused_gradients(plan, self.batch.len() + 1, self.fields.activation)?;
        let bare = GemmFields {
            beta: None,
            bias: false,
            residual: false,
            activation: FusedActivation::NONE,
            ..self.fields.clone()
        };
        plan_factor_gradients(plan, &bare, ["a", "b"], &of_sum)
    }
}
