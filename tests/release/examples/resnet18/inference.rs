//! The network for inference: batch norms folded into packed filters, and every step planned beforehand.

use clprim::ndarray::{Array1, Array4, Axis};
use clprim::{
    Activation, AdaptiveAvgPool, AvgPoolArgs, Conv, ConvArgs, Gemm, GemmArgs, Layout, MaxPool, MaxPoolArgs, Tensor,
};

use super::weights::{Weights, blocks};
use crate::Result;

const EPSILON: f32 = 1e-5;

type Step = Box<dyn Fn() -> clprim::Result<()>>;

pub struct Classifier {
    steps: Vec<Step>,
    /// [batch, 1000], once `run` has been called.
    pub logits: Tensor,
}

impl Classifier {
    pub fn new(weights: &Weights, images: &Tensor) -> Result<Self> {
        let mut builder = Builder { weights, steps: Vec::new() };
        let relu = Conv::new().activation(Activation::Relu);
        let stem = builder.layer(relu.clone().stride(2).padding(3), ["conv1", "bn1"], images, None)?;
        let mut x = builder.max_pool(&stem)?;
        for (block, halves) in blocks() {
            let mut layer = |conv: Conv, [filter, norm]: [&str; 2], x: &Tensor, residual| {
                builder.layer(conv, [&format!("{block}.{filter}"), &format!("{block}.{norm}")], x, residual)
            };
            let inner = layer(relu.clone().stride(if halves { 2 } else { 1 }).padding(1), ["conv1", "bn1"], &x, None)?;
            if halves {
                x = layer(Conv::new().stride(2), ["downsample.0", "downsample.1"], &x, None)?;
            }
            x = layer(relu.clone().padding(1), ["conv2", "bn2"], &inner, Some(x))?;
        }
        let logits = builder.head(&x)?;
        Ok(Self { steps: builder.steps, logits })
    }

    pub fn run(&self) -> Result<()> {
        Ok(self.steps.iter().try_for_each(|step| step())?)
    }
}

struct Builder<'a> {
    weights: &'a Weights,
    steps: Vec<Step>,
}

impl Builder<'_> {
    /// The filter and the bias that do the work of a convolution and the batch norm after it.
    fn folded(&self, [conv, norm]: [&str; 2]) -> Result<(Tensor, Tensor)> {
        let of_norm = |name| -> Result<Array1<f32>> { Ok(self.weights.get(norm, name)?.to_array()?) };
        let (filter, variance) = (self.weights.get(conv, "weight")?, of_norm("running_var")?);
        let [weight, bias, mean] = [of_norm("weight")?, of_norm("bias")?, of_norm("running_mean")?];
        if [&variance, &weight, &bias, &mean].iter().any(|values| Some(&values.len()) != filter.shape().first()) {
            return Err(format!("{norm} does not have the channels of {conv}").into());
        }
        let scale = weight / (variance + EPSILON).sqrt();
        let mut scaled: Array4<f32> = filter.to_array()?;
        scaled.axis_iter_mut(Axis(0)).zip(&scale).for_each(|(mut channel, &scale)| channel *= scale);
        let device = filter.device();
        let filter = Tensor::from_array(device, &scaled)?.to_layout(Layout::ChannelsLast)?;
        Ok((filter, Tensor::from_array(device, &(bias - mean * scale))?))
    }

    /// With a residual, the result overwrites it.
    fn layer(&mut self, conv: Conv, names: [&str; 2], x: &Tensor, residual: Option<Tensor>) -> Result<Tensor> {
        let ((filter, bias), adds) = (self.folded(names)?, residual.is_some());
        let plan = conv.bias(true).residual(adds).packed(true).plan(x.device(), x.spec(), filter.spec())?;
        let y = residual.map_or_else(|| Tensor::empty(x.device(), plan.spec("y")?), Ok)?;
        let (x, filter, result) = (x.clone(), plan.pack(&filter)?, y.clone());
        self.steps.push(Box::new(move || {
            let args = ConvArgs::packed(&x, &filter, &y).bias(&bias);
            plan.run(if adds { args.residual(&y) } else { args })
        }));
        Ok(result)
    }

    fn max_pool(&mut self, x: &Tensor) -> Result<Tensor> {
        let plan = MaxPool::new(3).stride(2).padding(1).plan(x.device(), x.spec())?;
        let result = Tensor::empty(x.device(), plan.spec("y")?)?;
        let (x, y) = (x.clone(), result.clone());
        self.steps.push(Box::new(move || plan.run(MaxPoolArgs::new(&x, &y))));
        Ok(result)
    }

    fn head(&mut self, x: &Tensor) -> Result<Tensor> {
        let (device, weight, bias) = (x.device(), self.weights.get("fc", "weight")?, self.weights.get("fc", "bias")?);
        let pool = AdaptiveAvgPool::new(1).plan(device, x.spec())?;
        let means = Tensor::empty(device, pool.spec("y")?)?;
        let features = means.reshape(&x.shape()[..2])?;
        let linear = Gemm::new().trans_b(true).bias(true).packed(true).plan(device, features.spec(), weight.spec())?;
        let result = Tensor::empty(device, linear.spec("y")?)?;
        let (x, weight, bias, logits) = (x.clone(), linear.pack(weight)?, bias.clone(), result.clone());
        self.steps.push(Box::new(move || {
            pool.run(AvgPoolArgs::new(&x, &means))?;
            linear.run(GemmArgs::packed(&features, &weight, &logits).bias(&bias))
        }));
        Ok(result)
    }
}
