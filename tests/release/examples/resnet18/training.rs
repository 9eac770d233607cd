//! One training step in the one-call forms. clprim has no autograd, so each layer keeps what its backward pass needs.

use std::collections::BTreeMap;

use clprim::{
    Activation, AdaptiveAvgPool, AvgPoolBackwardArgs, BatchNorm, BatchNormArgs, BatchNormBackwardArgs, Binary,
    BinaryArgs, Conv, ConvBackwardArgs, CrossEntropy, CrossEntropyArgs, CrossEntropyBackwardArgs, DType, Gemm,
    GemmArgs, GemmBackwardArgs, Layout, MaxPool, MaxPoolArgs, MaxPoolBackwardArgs, Tensor, TensorSpec, Unary,
    UnaryArgs, UnaryBackwardArgs,
};

use super::weights::{Weights, blocks};
use crate::Result;

pub struct Step {
    pub loss: Tensor,
    /// By the names of the weights.
    pub gradients: BTreeMap<String, Tensor>,
}

impl Step {
    /// Makes room for the gradient of one of the weights.
    fn gradient(&mut self, weights: &Weights, layer: &str, name: &str) -> Result<Tensor> {
        let gradient = like(weights.get(layer, name)?)?;
        self.gradients.insert(format!("{layer}.{name}"), gradient.clone());
        Ok(gradient)
    }
}

fn like(tensor: &Tensor) -> Result<Tensor> {
    Ok(Tensor::empty(tensor.device(), tensor.spec())?)
}

fn rectify(x: &Tensor) -> Result<()> {
    Ok(Unary::new(Activation::Relu).run(UnaryArgs::new(x, x))?)
}

/// ReLU's result has the same slope as its input.
fn unrectify(y: &Tensor, dy: &Tensor) -> Result<Tensor> {
    let dx = like(dy)?;
    Unary::new(Activation::Relu).backward().run(UnaryBackwardArgs::new(y, dy, &dx))?;
    Ok(dx)
}

/// A convolution and its batch norm, once they have run.
struct Layer {
    conv: Conv,
    names: [String; 2],
    x: Tensor,
    sums: Tensor,
    statistics: Tensor,
    y: Tensor,
}

impl Layer {
    fn forward(weights: &Weights, conv: Conv, names: [String; 2], x: &Tensor) -> Result<Self> {
        let sums = conv.apply(x, weights.get(&names[0], "weight")?)?;
        let statistics = Tensor::empty(x.device(), &TensorSpec::new(DType::F32, &[2, sums.shape()[1]])?)?;
        let (weight, bias, y) = (weights.get(&names[1], "weight")?, weights.get(&names[1], "bias")?, like(&sums)?);
        let args = BatchNormArgs::new(&sums, &y).weight(weight).bias(bias).statistics(&statistics);
        BatchNorm::new().training(true).run(args)?;
        Ok(Self { conv, names, x: x.clone(), sums, statistics, y })
    }

    /// Gives the gradient of the convolution's result, having stored those of the weights.
    fn backward_weights(&self, weights: &Weights, step: &mut Step, dy: &Tensor) -> Result<Tensor> {
        let [conv, norm] = &self.names;
        let (dweight, dbias) = (step.gradient(weights, norm, "weight")?, step.gradient(weights, norm, "bias")?);
        let (dsums, dw) = (like(&self.sums)?, step.gradient(weights, conv, "weight")?);
        let args = BatchNormBackwardArgs::new(&self.sums, dy).weight(weights.get(norm, "weight")?);
        let args = args.statistics(&self.statistics).dx(&dsums).dweight(&dweight).dbias(&dbias);
        BatchNorm::new().training(true).backward().run(args)?;
        self.conv.backward().run(ConvBackwardArgs::new(&dsums).x(&self.x).dw(&dw))?;
        Ok(dsums)
    }

    /// Gives the gradient of the input, added into `so_far` if there is one.
    fn backward(&self, weights: &Weights, step: &mut Step, dy: &Tensor, so_far: Option<Tensor>) -> Result<Tensor> {
        let dsums = self.backward_weights(weights, step, dy)?;
        let backward = self.conv.backward().accumulate(so_far.is_some());
        let dx = so_far.map_or_else(|| like(&self.x), Ok)?;
        backward.run(ConvBackwardArgs::new(&dsums).w(weights.get(&self.names[0], "weight")?).dx(&dx))?;
        Ok(dx)
    }
}

struct Block {
    first: Layer,
    second: Layer,
    shortcut: Option<Layer>,
}

impl Block {
    fn forward(weights: &Weights, name: &str, halves: bool, x: &Tensor) -> Result<Self> {
        let layer =
            |conv, names: [&str; 2], x| Layer::forward(weights, conv, names.map(|part| format!("{name}.{part}")), x);
        let first = layer(Conv::new().stride(if halves { 2 } else { 1 }).padding(1), ["conv1", "bn1"], x)?;
        rectify(&first.y)?;
        let second = layer(Conv::new().padding(1), ["conv2", "bn2"], &first.y)?;
        let shortcut = halves.then(|| layer(Conv::new().stride(2), ["downsample.0", "downsample.1"], x)).transpose()?;
        Binary::add().run(BinaryArgs::new(&second.y, shortcut.as_ref().map_or(x, |layer| &layer.y), &second.y))?;
        rectify(&second.y)?;
        Ok(Self { first, second, shortcut })
    }

    fn backward(&self, weights: &Weights, step: &mut Step, dy: &Tensor) -> Result<Tensor> {
        let dy = unrectify(&self.second.y, dy)?;
        let inner = unrectify(&self.first.y, &self.second.backward(weights, step, &dy, None)?)?;
        let dx = match &self.shortcut {
            Some(shortcut) => shortcut.backward(weights, step, &dy, None)?,
            None => dy,
        };
        self.first.backward(weights, step, &inner, Some(dx))
    }
}

/// The loss of calling every image `class`, and its gradient for each weight.
pub fn step(weights: &Weights, images: &Tensor, class: i64) -> Result<Step> {
    let (device, batch) = (images.device(), images.shape()[0]);
    let stem = Layer::forward(weights, Conv::new().stride(2).padding(3), ["conv1".into(), "bn1".into()], images)?;
    rectify(&stem.y)?;
    let max_pool = MaxPool::new(3).stride(2).padding(1);
    let mut x = Tensor::empty(device, &max_pool.output_spec(stem.y.spec())?)?;
    let indices = Tensor::empty(device, &TensorSpec::new(DType::I32, x.shape())?.with_layout(Layout::ChannelsLast))?;
    max_pool.run(MaxPoolArgs::new(&stem.y, &x).indices(&indices))?;
    let mut body = Vec::new();
    for (name, halves) in blocks() {
        let block = Block::forward(weights, &name, halves, &x)?;
        x = block.second.y.clone();
        body.push(block);
    }
    let (mean_pool, linear, weight) =
        (AdaptiveAvgPool::new(1), Gemm::new().trans_b(true), weights.get("fc", "weight")?);
    let means = mean_pool.apply(&x)?;
    let features = means.reshape(&x.shape()[..2])?;
    let logits = Tensor::empty(device, &linear.output_spec(features.spec(), weight.spec())?)?;
    linear.run(GemmArgs::new(&features, weight, &logits).bias(weights.get("fc", "bias")?))?;

    let (targets, one) = (Tensor::full(device, &[batch], class)?, Tensor::full(device, &[1], 1.0f32)?);
    let mut step = Step { loss: like(&one)?, gradients: BTreeMap::new() };
    let statistics = Tensor::empty(device, &TensorSpec::new(DType::F32, &[2, batch])?)?;
    CrossEntropy::new().run(CrossEntropyArgs::new(&logits, &targets, &step.loss).statistics(&statistics))?;

    let (dlogits, dfeatures, mut dx) = (like(&logits)?, like(&features)?, like(&x)?);
    CrossEntropy::new().backward().run(CrossEntropyBackwardArgs::new(
        &logits,
        &targets,
        &statistics,
        &one,
        &dlogits,
    ))?;
    let (dweight, dbias) = (step.gradient(weights, "fc", "weight")?, step.gradient(weights, "fc", "bias")?);
    linear
        .backward()
        .run(GemmBackwardArgs::new(&dlogits).a(&features).b(weight).da(&dfeatures).db(&dweight).dbias(&dbias))?;
    mean_pool.backward().run(AvgPoolBackwardArgs::new(&dfeatures.reshape(means.shape())?, &dx))?;
    while let Some(block) = body.pop() {
        dx = block.backward(weights, &mut step, &dx)?;
    }
    let dstem = like(&stem.y)?;
    max_pool.backward().run(MaxPoolBackwardArgs::new(&indices, &dx, &dstem))?;
    stem.backward_weights(weights, &mut step, &unrectify(&stem.y, &dstem)?)?;
    Ok(step)
}
