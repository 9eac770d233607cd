//! Batch, layer, RMS and group norm: one reduction for the statistics, spread back over `x`.

mod fields;
mod passes;
mod pixels;
mod reference;

pub use fields::{BatchNormFields, DEFAULT_EPS, DEFAULT_MOMENTUM, GroupNormFields, LayerNormFields, RmsNormFields};

use super::shared::Entry;
use crate::dtype::DType;
use crate::engines::map::{Split, tuned_by_split};
use crate::error::Result;
use crate::plan::{
    HostTensors, Operand, Operation, PlanBuilder, Problem, Reference, Role, Settings, Signature, Values,
};

pub const OPERATIONS: &[Entry] = &[
    Entry::of::<BatchNormFields>(),
    Entry::of::<LayerNormFields>(),
    Entry::of::<RmsNormFields>(),
    Entry::of::<GroupNormFields>(),
];

/// Where the mean and the variance come from.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// From `x`.
    Centred,
    /// From `x`, for each channel; with a momentum, they also update the operands `mean` and `var`.
    Batch(Option<f64>),
    /// From the operands `mean` and `var`.
    Running,
    /// The mean is taken to be 0.
    RootMeanSquare,
}

pub struct Norm {
    kind: Kind,
    x: Vec<usize>,
    /// `x`, with the channels cut into groups if there are any.
    shape: Vec<usize>,
    /// How the statistics, and the weight and bias, broadcast to `shape`.
    statistics: Vec<usize>,
    parameters: Vec<usize>,
    /// The weight's and the bias's own shape.
    weight_shape: Vec<usize>,
    eps: f64,
    weight: bool,
    bias: bool,
    parameter_dtype: DType,
}

impl Norm {
    /// Shapes the weight and the bias as the last `axes` of `x`.
    fn with_weight_over(self, axes: usize) -> Self {
        Self { weight_shape: self.x[self.x.len() - axes..].into(), ..self }
    }
}

impl Operation for Norm {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let image = |role, name| Operand::new(role, name, settings.dtype, &self.x);
        let images = [image(Role::Input, "x")?, image(Role::Output, "y")?.may_be(&["x"])];
        let mut signature = Signature::new(images.map(|image| image.layout(settings.layout).any_strides()));
        let vector = |role, name| Operand::new(role, name, self.parameter_dtype, &self.weight_shape);
        for (name, _) in [("weight", self.weight), ("bias", self.bias)].iter().filter(|(_, present)| *present) {
            signature.operands.push(vector(Role::Input, name)?);
        }
        let mut running = (self.kind == Kind::Running).then_some(Role::Input);
        if let Kind::Batch(Some(momentum)) = self.kind {
            (signature, running) = (signature.scalar("momentum", momentum.into()), Some(Role::Updated));
        }
        if let Some(role) = running {
            signature.operands.extend([vector(role, "mean")?, vector(role, "var")?.values(Values::Positive)]);
        }
        if self.kind != Kind::Running {
            let shape = [2, self.statistics.iter().product()];
            signature.operands.push(Operand::new(Role::Kept, "statistics", DType::F32, &shape)?);
        }
        Ok(signature)
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        if plan.problem.settings().is_backward() { self.backward(plan, split) } else { self.forward(plan, split) }
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        reference::norm(self, inputs)
    }
}
