//! An optimiser for all of a network's weights, which keeps its own state on the device.

use std::collections::BTreeMap;

use super::optimizer::{Adam, Sgd};
use crate::api::specs::placed;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops;
use crate::ops::optimizer::{GradientNormFields, LossScaling, Shapes};
use crate::order::Order;
use crate::plan::{Fields, Settings};
use crate::runtime::{Bindings, Device, Executable, Tensor};
use crate::shape::TensorSpec;

#[derive(Clone, Debug)]
enum Rule {
    Sgd(Sgd),
    Adam(Adam),
}

/// Makes an [`Optimizer`].
#[derive(Clone, Debug)]
#[must_use]
pub struct OptimizerOptions {
    rule: Rule,
    max_norm: Option<f64>,
    loss_scale: Option<f64>,
    scaling: LossScaling,
}

/// Steps all of a network's weights in a few launches, with no wait, so a step may be recorded and replayed.
///
/// A step divides the gradients by the loss scale, clips them by their global norm, and updates the weights. If any
/// gradient is not finite, it changes no weight, state or count of steps, and lowers the loss scale. Weights in 16 bits
/// get an f32 master copy, from which each step writes them.
///
/// ```
/// # use clprim::{Adam, Device, OptimizerOptions, Tensor};
/// # let device = Device::best()?;
/// let (w, gradient) = (Tensor::full(&device, &[1], 1.0f32)?, Tensor::full(&device, &[1], f32::INFINITY)?);
/// let optimizer = OptimizerOptions::adam(Adam::new(0.25)).loss_scale(1024.0).build(&[(&w, &gradient)])?;
/// let (step, ()) = device.record(|| optimizer.step())?;
/// assert_eq!((w.to_vec::<f32>()?, optimizer.loss_scale().to_vec::<f32>()?), (vec![1.0], vec![512.0]));
///
/// gradient.write(&[512.0f32])?;
/// step.run()?;
/// assert!((w.to_vec::<f32>()?[0] - 0.75).abs() < 1e-5);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone)]
pub struct Optimizer {
    /// Takes the norm of the gradients, and decides their scale and whether to skip the step.
    judge: Call,
    update: Call,
    /// What a checkpoint needs besides the weights.
    state: BTreeMap<String, Tensor>,
    norm: Tensor,
    skip: Tensor,
}

/// A plan with the tensors that it always runs on.
#[derive(Clone)]
struct Call {
    executable: Executable,
    tensors: Named,
    scalars: Vec<(&'static str, Tensor)>,
}

type Named = Vec<(String, Tensor)>;

impl OptimizerOptions {
    fn new(rule: Rule) -> Self {
        Self { rule, max_norm: None, loss_scale: None, scaling: LossScaling::default() }
    }

    /// Steps by these options of Adam or AdamW.
    pub fn adam(adam: Adam) -> Self {
        Self::new(Rule::Adam(adam))
    }

    /// Steps by these options of gradient descent.
    pub fn sgd(sgd: Sgd) -> Self {
        Self::new(Rule::Sgd(sgd))
    }

    /// Shrinks all the gradients alike, where that is needed to keep their norm down to this.
    pub fn max_norm(self, max_norm: f64) -> Self {
        Self { max_norm: Some(max_norm), ..self }
    }

    /// Turns on loss scaling, from this scale; 65,536 is usual. It halves after each overflow.
    pub fn loss_scale(self, initial: f64) -> Self {
        Self { loss_scale: Some(initial), ..self }
    }

    /// The steps without an overflow after which the loss scale doubles; 2,000 by default.
    pub fn growth_interval(self, interval: u32) -> Self {
        Self { scaling: LossScaling { interval, ..self.scaling }, ..self }
    }

    /// Allocates the state, and compiles, for up to 2,048 pairs of weights and their gradient.
    ///
    /// Each tensor is f32, f16 or bf16. The master copies are taken now, so give the weights their values first.
    pub fn build(&self, pairs: &[(&Tensor, &Tensor)]) -> Result<Optimizer> {
        ensure!(!pairs.is_empty(), "an optimiser needs at least one tensor of weights");
        let (device, scale) = (pairs[0].0.device(), self.loss_scale.unwrap_or(1.0) as f32);
        ensure!(scale.is_normal() && scale > 0.0, "the loss scale must be finite and above 0, not {scale}");
        let (learning_rate, kept) = match &self.rule {
            Rule::Sgd(sgd) => sgd.rate_and_state(),
            Rule::Adam(adam) => adam.rate_and_state(),
        };
        let real = |value: f32| Tensor::from_slice(device, &[1], &[value]);
        let count = || Tensor::from_slice(device, &[1], &[0i64]);
        let (norm, skip, gradient_scale, step) = (real(0.0)?, real(0.0)?, real(1.0)?, count()?);
        let mut state = BTreeMap::from([
            ("learning_rate".to_owned(), real(learning_rate as f32)?),
            ("scale".to_owned(), real(scale)?),
            ("good_steps".to_owned(), Tensor::from_slice(device, &[1], &[0i32])?),
            ("steps".to_owned(), count()?),
        ]);

        let (mut gradients, mut updated) = (Named::new(), Named::new());
        for (number, &(w, gradient)) in pairs.iter().enumerate() {
            let (shape, other) = (w.shape(), gradient.shape());
            ensure!(shape == other, "gradient{number} must have the shape {shape:?} of its weights, not {other:?}");
            // Seen in the order of their strides, channels-last and transposed weights are dense too.
            let (order, back) = memory_order(w.spec());
            let w = w.permute(&order)?;
            let spec = TensorSpec::new(DType::F32, w.shape())?;
            for &name in kept.iter().chain((w.dtype() != DType::F32).then_some(&"master")) {
                let tensor = Tensor::zeros(device, &spec)?;
                if name == "master" {
                    tensor.copy_from(&w)?;
                }
                state.insert(format!("{name}{number}"), tensor.permute(&back)?);
                updated.push((format!("{name}{number}"), tensor));
            }
            updated.push((format!("w{number}"), w));
            gradients.push((format!("gradient{number}"), gradient.permute(&order)?));
            updated.extend(gradients.last().cloned());
        }
        let shapes: Shapes = gradients.iter().map(|(_, gradient)| gradient.shape().into()).collect();

        let results = [("norm", &norm), ("skip", &skip), ("gradient_scale", &gradient_scale), ("step", &step)];
        let counters = if self.loss_scale.is_some() { &["steps", "scale", "good_steps"][..] } else { &["steps"] };
        let others = results.into_iter().chain(counters.iter().map(|&name| (name, &state[name])));
        gradients.extend(others.map(|(name, tensor)| (name.into(), tensor.clone())));
        let (max_norm, loss_scale) = (self.max_norm, self.loss_scale.map(|_| self.scaling));
        let fields = GradientNormFields { gradient: shapes.clone(), max_norm, loss_scale, counts_steps: true };
        let judge = Call::new(device, fields, gradients, Vec::new())?;

        let rate = state["learning_rate"].clone();
        let scalars = vec![("learning_rate", rate), ("gradient_scale", gradient_scale), ("skip", skip.clone())];
        let update = match &self.rule {
            Rule::Sgd(sgd) => Call::new(device, sgd.fields(shapes, true), updated, scalars),
            Rule::Adam(adam) => {
                Call::new(device, adam.fields(shapes, true), updated, [scalars, vec![("step", step)]].concat())
            }
        }?;
        Ok(Optimizer { judge, update, state, norm, skip })
    }
}

/// The axes from the slowest to the fastest, and the permutation that undoes that.
fn memory_order(spec: &TensorSpec) -> (Vec<usize>, Vec<usize>) {
    let mut order: Vec<_> = (0..spec.shape().len()).collect();
    let mut back = order.clone();
    order.order_by_key(|&axis| usize::MAX - spec.strides()[axis]);
    back.order_by_key(|&axis| order[axis]);
    (order, back)
}

impl Call {
    fn new(device: &Device, fields: impl Fields, tensors: Named, scalars: Vec<(&'static str, Tensor)>) -> Result<Self> {
        let dtypes = tensors.iter().map(|(name, tensor)| (name.clone(), tensor.dtype())).collect();
        let dense = ops::problem(fields, Settings { dtypes, ..Settings::default() })?;
        let given: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor.spec())).collect();
        let executable = Executable::plan(device, &placed(&dense, dense.settings().clone(), &given)?)?;
        let call = Self { executable, tensors, scalars };
        call.executable.check(&call.bindings())?;
        call.executable.prepare(&call.bindings())?;
        Ok(call)
    }

    fn bindings(&self) -> Bindings<'_> {
        let tensors = self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
        let sources = self.scalars.iter().map(|(name, tensor)| (*name, tensor)).collect();
        Bindings { tensors, sources, ..Bindings::default() }
    }
}

impl Optimizer {
    /// Enqueues one step, from the gradients as they then are. It leaves them unchanged, and does not wait.
    pub fn step(&self) -> Result<()> {
        [&self.judge, &self.update].into_iter().try_for_each(|call| call.executable.run(&call.bindings()))
    }

    /// An f32 of shape `[1]`, to give as `dy` to the loss's backward pass. Without loss scaling it stays 1.
    pub fn loss_scale(&self) -> &Tensor {
        &self.state["scale"]
    }

    /// An f32 of shape `[1]` that each step reads. Write it, or compute a schedule into it on the device.
    pub fn learning_rate(&self) -> &Tensor {
        &self.state["learning_rate"]
    }

    /// An i64 of shape `[1]`: the steps so far that were not skipped.
    pub fn steps(&self) -> &Tensor {
        &self.state["steps"]
    }

    /// An f32 of shape `[1]`: the last step's global norm, after unscaling and before clipping.
    pub fn gradient_norm(&self) -> &Tensor {
        &self.norm
    }

    /// An f32 of shape `[1]`: 1 if the last step was skipped, else 0.
    pub fn skipped(&self) -> &Tensor {
        &self.skip
    }

    /// All that a checkpoint needs besides the weights. To resume, copy the saved values into these tensors.
    ///
    /// They are `learning_rate`, `scale`, `good_steps` and `steps`; and for pair N those that it has of `masterN`,
    /// `velocityN`, `first_momentN` and `second_momentN`.
    pub fn state(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.state.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }
}

impl std::fmt::Debug for Optimizer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [judge, update] = [&self.judge, &self.update].map(|call| call.executable.recipe().launches.len());
        write!(formatter, "Optimizer({} in {} launches)", self.update.executable.problem().op(), judge + update)
    }
}
