//! What GEMM and convolution share around their product: the fused operands, their gradients and their reference.

use std::rc::Rc;

use super::problem;
use crate::engines::activation::Activation;
use crate::engines::fused_activation::FusedActivation;
use crate::engines::matrix::bias_along;
use crate::engines::{fold, map};
use crate::error::Result;
use crate::plan::{Fields, HostTensors, Operand, PlanBuilder, Random, Reference, Role, Settings, View};

/// The operands that a fused epilogue adds to a forward problem whose result is `y`.
pub fn fused_operands(
    y: Operand,
    bias: Option<usize>,
    residual: bool,
    activation: FusedActivation,
) -> Result<Vec<Operand>> {
    activation.check()?;
    let like_y = |name: &str, role| Operand { name: name.into(), role, ..y.clone() };
    let mut operands = Vec::new();
    if let Some(length) = bias {
        operands.push(Operand::input("bias", y.spec.dtype(), &[length])?.any_strides());
    }
    operands.extend(residual.then(|| like_y("residual", Role::Input)));
    // ReLU's slope can be read from its result.
    let keeps = !matches!(activation, FusedActivation::NONE | FusedActivation::RELU);
    operands.extend(keeps.then(|| like_y("before_activation", Role::Kept)));
    operands.push(y.may_be(&["c", "residual"]));
    Ok(operands)
}

/// Plans whichever of `dc`, `dbias` and `dresidual` a backward problem wants.
///
/// Gives the gradient with respect to the value before the activation, from which the factors' gradients start.
pub fn plan_fused_gradients(plan: &mut PlanBuilder<'_>, bias_axis: usize, activation: FusedActivation) -> Result<View> {
    let mut of_sum = plan.operand("dy")?;
    if activation != FusedActivation::NONE {
        let (dy, layout) = (of_sum, plan.problem.settings().layout);
        let before = plan.optional("before_activation").map_or_else(|| plan.operand("y"), Ok)?;
        // In the dtype of `dy` it can feed a matrix unit, but that must add no rounding of a kind that is not there yet.
        let mut gradients = plan.problem.signature().operands.iter().filter(|operand| operand.is_written());
        let stays_narrow = activation == FusedActivation::RELU
            || before.spec.dtype() == dy.spec.dtype()
            || gradients.all(|gradient| gradient.spec.dtype() == dy.spec.dtype());
        let dtype = if stays_narrow { dy.spec.dtype() } else { dy.spec.dtype().accumulator() };
        of_sum = plan.scratch(dtype, dy.spec.shape())?;
        of_sum.spec = of_sum.spec.with_layout(layout);
        map::activation_gradient(plan, activation, &before, &dy, &of_sum)?;
    }
    let accumulate = plan.problem.settings().accumulate;
    if let Some(dc) = plan.optional("dc") {
        fold::sum_into(plan, &of_sum, &dc, Some(plan.scalar("beta")?), accumulate)?;
    }
    if let Some(dbias) = plan.optional("dbias") {
        fold::sum_into(plan, &of_sum, &bias_along(dbias, of_sum.spec.shape().len(), bias_axis)?, None, accumulate)?;
    }
    if let Some(dresidual) = plan.optional("dresidual") {
        fold::sum_into(plan, &of_sum, &dresidual, None, accumulate)?;
    }
    Ok(of_sum)
}

/// Plans the wanted gradients of `factors`, each as a part: the backward pass of `bare`, which has no epilogue.
pub fn plan_factor_gradients(
    plan: &mut PlanBuilder<'_>,
    bare: &impl Fields,
    factors: [&str; 2],
    of_sum: &View,
) -> Result<()> {
    for (factor, other) in [(factors[0], factors[1]), (factors[1], factors[0])] {
        let name = format!("d{factor}");
        let Some(gradient) = plan.optional(&name) else { continue };
        let (whole, other_view) = (plan.problem.settings(), plan.operand(other)?);
        let operands = [(name.as_str(), &gradient), (other, &other_view), ("dy", of_sum)];
        let dtypes = operands.iter().map(|(name, view)| (name.to_string(), view.spec.dtype()));
        let settings = Settings {
            // What the part does not read takes the other factor's dtype, so that parts which run alike are one problem.
            dtype: other_view.spec.dtype(),
            dtypes: dtypes.collect(),
            gradients: Some([factor.into()].into()),
            scratch_limit: whole.scratch_limit.map(|_| plan.scratch_left()),
            strides: Default::default(),
            unaligned: Default::default(),
            ..whole.clone()
        };
        let settings = operands.iter().fold(settings, |settings, (name, view)| settings.placing(name, &view.spec));
        let places = operands.map(|(name, view)| (name, view.buffer));
        plan.part(&problem(bare.clone(), settings)?, &places, &[("alpha", "alpha")])?;
    }
    Ok(())
}

/// Mostly none or ReLU, since each other one is a new kernel to compile.
pub fn sample_activation(random: &mut Random) -> FusedActivation {
    use Activation::{Gelu, None, Relu, Silu};
    FusedActivation::Plain([None, None, None, Relu, Gelu, Silu][random.usize(..6)])
}

/// The plain definition of the epilogue.
#[derive(Clone, Copy)]
pub struct FusedReference<'a> {
    pub inputs: &'a HostTensors,
    pub activation: FusedActivation,
    pub beta: f64,
    /// The neighbouring results, in row-major order, that share one element of the bias.
    pub bias_step: usize,
}

impl<'a> FusedReference<'a> {
    fn before_activation(self, index: usize, sum: f64) -> f64 {
        let (bias, at) = (self.inputs.get("bias"), |name| self.inputs.get(name).get(index).copied().unwrap_or(0.0));
        let bias = if bias.is_empty() { 0.0 } else { bias[index / self.bias_step % bias.len()] };
        sum + if self.beta == 0.0 { 0.0 } else { self.beta * at("c") } + bias + at("residual")
    }

    pub fn forward(self, sum: impl Fn(usize) -> f64 + Copy + 'a) -> Reference<'a> {
        let before = move |index| self.before_activation(index, sum(index));
        Reference::default()
            .each("before_activation", before)
            .each("y", move |index| self.activation.value_and_slope(before(index)).0)
    }

    /// The gradients of the epilogue's operands, and that of each sum.
    pub fn backward(self, sum: impl Fn(usize) -> f64) -> (Reference<'a>, Rc<[f64]>) {
        let slope = |index| match self.activation {
            FusedActivation::NONE => 1.0,
            activation => activation.value_and_slope(self.before_activation(index, sum(index))).1,
        };
        let of_sum: Rc<[f64]> = self.inputs.get("dy").iter().enumerate().map(|(index, dy)| dy * slope(index)).collect();
        let mut dbias = vec![0.0; self.inputs.get("bias").len()];
        let channels = dbias.len();
        for (index, gradient) in of_sum.iter().enumerate().filter(|_| channels > 0) {
            dbias[index / self.bias_step % channels] += gradient;
        }
        let (for_c, for_residual) = (of_sum.clone(), of_sum.clone());
        let reference = Reference::default()
            .all("dbias", dbias)
            .each("dc", move |index| self.beta * for_c[index])
            .each("dresidual", move |index| for_residual[index]);
        (reference, of_sum)
    }
}
