//! Trains a small convolutional network to read handwritten digits, and prints its accuracy on held-out ones.
//!
//! `cargo run --release --example train_digits [SEED]`. Two runs with one seed give the same bits.
//!
//! `data/digits.csv` has 1,797 rows of 64 pixels (0 to 16) and a label. It is the test set of UCI's Optical Recognition
//! of Handwritten Digits (E. Alpaydin), as scikit-learn ships it.

use std::num::NonZeroU64;

use clprim::{
    Activation, Adam, AdamArgs, BatchNorm, BatchNormArgs, BatchNormBackwardArgs, Conv, ConvBackwardArgs, CrossEntropy,
    CrossEntropyArgs, CrossEntropyBackwardArgs, DType, Device, Gemm, GemmArgs, GemmBackwardArgs, MaxPool, MaxPoolArgs,
    MaxPoolBackwardArgs, Reduce, Reduction, Result, Tensor, TensorSpec, Unary, UnaryArgs, UnaryBackwardArgs,
};
use fastrand::Rng;

const EPOCHS: usize = 8;
const BATCH: usize = 32;
const LEARNING_RATE: f64 = 0.005;
const CLASSES: usize = 10;
const CHANNELS: [usize; 3] = [1, 16, 32];
/// What is left of an 8×8 image after pooling.
const FEATURES: usize = CHANNELS[2] * 4 * 4;

struct Digit {
    pixels: Vec<f32>,
    label: i64,
}

fn empty(device: &Device, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    Tensor::empty(device, &TensorSpec::new(dtype, shape)?)
}

fn empty_like(tensor: &Tensor) -> Result<Tensor> {
    Tensor::empty(tensor.device(), tensor.spec())
}

/// Weights with their gradient and Adam's state.
struct Parameter {
    value: Tensor,
    gradient: Tensor,
    moments: [Tensor; 2],
}

impl Parameter {
    fn new(value: Tensor) -> Result<Self> {
        let zeros = || Tensor::zeros(value.device(), value.spec());
        Ok(Self { gradient: zeros()?, moments: [zeros()?, zeros()?], value })
    }

    /// Uniform weights, scaled by the number of inputs to each output.
    fn random(device: &Device, shape: &[usize], random: &mut Rng) -> Result<Self> {
        let bound = (shape[1..].iter().product::<usize>() as f32).sqrt().recip();
        let values: Vec<_> = (0..shape.iter().product()).map(|_| (2.0 * random.f32() - 1.0) * bound).collect();
        Self::new(Tensor::from_slice(device, shape, &values)?)
    }
}

/// A 3×3 convolution, batch norm and ReLU.
struct Block {
    filter: Parameter,
    weight: Parameter,
    bias: Parameter,
    mean: Tensor,
    var: Tensor,
    statistics: Tensor,
}

/// What a block's forward pass leaves for its backward pass.
struct Trace {
    x: Tensor,
    convolved: Tensor,
    y: Tensor,
}

impl Block {
    fn new(device: &Device, inputs: usize, outputs: usize, random: &mut Rng) -> Result<Self> {
        let full = |value: f32| Tensor::full(device, &[outputs], value);
        Ok(Self {
            filter: Parameter::random(device, &[outputs, inputs, 3, 3], random)?,
            weight: Parameter::new(full(1.0)?)?,
            bias: Parameter::new(full(0.0)?)?,
            mean: full(0.0)?,
            var: full(1.0)?,
            statistics: empty(device, DType::F32, &[2, outputs])?,
        })
    }

    fn forward(&self, x: &Tensor, training: bool) -> Result<Trace> {
        let convolved = Conv::new().padding(1).apply(x, &self.filter.value)?;
        let y = empty_like(&convolved)?;
        let args = BatchNormArgs::new(&convolved, &y).weight(&self.weight.value).bias(&self.bias.value);
        let args = args.mean(&self.mean).var(&self.var);
        BatchNorm::new().training(training).run(if training { args.statistics(&self.statistics) } else { args })?;
        Unary::new(Activation::Relu).run(UnaryArgs::new(&y, &y))?;
        Ok(Trace { x: x.clone(), convolved, y })
    }

    /// Sets the parameters' gradients, and the input's if there is a `dx`.
    fn backward(&self, trace: &Trace, dy: &Tensor, dx: Option<&Tensor>) -> Result<()> {
        let (dnormed, dconvolved) = (empty_like(dy)?, empty_like(dy)?);
        Unary::new(Activation::Relu).backward().run(UnaryBackwardArgs::new(&trace.y, dy, &dnormed))?;
        let args = BatchNormBackwardArgs::new(&trace.convolved, &dnormed).weight(&self.weight.value);
        let args = args.statistics(&self.statistics).dx(&dconvolved);
        BatchNorm::new()
            .training(true)
            .backward()
            .run(args.dweight(&self.weight.gradient).dbias(&self.bias.gradient))?;
        let args = ConvBackwardArgs::new(&dconvolved).x(&trace.x).w(&self.filter.value).dw(&self.filter.gradient);
        Conv::new().padding(1).backward().run(if let Some(dx) = dx { args.dx(dx) } else { args })
    }
}

/// Two blocks, max pooling and a linear layer.
struct Network {
    blocks: [Block; 2],
    weight: Parameter,
    bias: Parameter,
}

struct Forward {
    traces: [Trace; 2],
    indices: Tensor,
    features: Tensor,
    logits: Tensor,
}

impl Network {
    fn new(device: &Device, random: &mut Rng) -> Result<Self> {
        let mut block = |n: usize| Block::new(device, CHANNELS[n], CHANNELS[n + 1], random);
        Ok(Self {
            blocks: [block(0)?, block(1)?],
            weight: Parameter::random(device, &[CLASSES, FEATURES], random)?,
            bias: Parameter::new(Tensor::full(device, &[CLASSES], 0.0f32)?)?,
        })
    }

    fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        let of_blocks = self.blocks.iter().flat_map(|block| [&block.filter, &block.weight, &block.bias]);
        of_blocks.chain([&self.weight, &self.bias])
    }

    fn forward(&self, images: &Tensor, training: bool) -> Result<Forward> {
        let (device, count) = (images.device(), images.shape()[0]);
        let first = self.blocks[0].forward(images, training)?;
        let second = self.blocks[1].forward(&first.y, training)?;
        let pooled = Tensor::empty(device, &MaxPool::new(2).output_spec(second.y.spec())?)?;
        let indices = empty(device, DType::I32, pooled.shape())?;
        MaxPool::new(2).run(MaxPoolArgs::new(&second.y, &pooled).indices(&indices))?;
        let (features, logits) = (pooled.reshape(&[count, FEATURES])?, empty(device, DType::F32, &[count, CLASSES])?);
        Gemm::new().trans_b(true).run(GemmArgs::new(&features, &self.weight.value, &logits).bias(&self.bias.value))?;
        Ok(Forward { traces: [first, second], indices, features, logits })
    }

    /// Sets every parameter's gradient, and returns the loss without waiting for it.
    fn backward(&self, forward: &Forward, labels: &Tensor) -> Result<Tensor> {
        let (Forward { traces: [first, second], indices, features, logits }, device) = (forward, labels.device());
        let (loss, statistics) = (empty(device, DType::F32, &[1])?, empty(device, DType::F32, &[2, BATCH])?);
        CrossEntropy::new().run(CrossEntropyArgs::new(logits, labels, &loss).statistics(&statistics))?;

        let (one, dlogits, dfeatures) =
            (Tensor::full(device, &[1], 1.0f32)?, empty_like(logits)?, empty_like(features)?);
        CrossEntropy::new().backward().run(CrossEntropyBackwardArgs::new(
            logits,
            labels,
            &statistics,
            &one,
            &dlogits,
        ))?;
        let args = GemmBackwardArgs::new(&dlogits).a(features).b(&self.weight.value).da(&dfeatures);
        Gemm::new().trans_b(true).backward().run(args.db(&self.weight.gradient).dbias(&self.bias.gradient))?;
        let (dpooled, dsecond, dfirst) =
            (dfeatures.reshape(indices.shape())?, empty_like(&second.y)?, empty_like(&first.y)?);
        MaxPool::new(2).backward().run(MaxPoolBackwardArgs::new(indices, &dpooled, &dsecond))?;
        self.blocks[1].backward(second, &dsecond, Some(&dfirst))?;
        self.blocks[0].backward(first, &dfirst, None)?;
        Ok(loss)
    }

    fn update(&self, step: NonZeroU64, learning_rate: f64) -> Result<()> {
        let adam_w = Adam::new(LEARNING_RATE).weight_decay(0.01).decoupled(true);
        self.parameters().try_for_each(|Parameter { value, gradient, moments: [first, second] }| {
            adam_w.run(AdamArgs::new(value, gradient, first, second, step).learning_rate(learning_rate))
        })
    }
}

/// The digits to train on, and every fifth one, which is held out.
fn read_digits() -> [Vec<Digit>; 2] {
    let mut sets = [Vec::new(), Vec::new()];
    for (row, line) in include_str!("../../../examples/data/digits.csv").lines().enumerate() {
        let numbers: Vec<u8> = line.split(',').map(|number| number.parse().expect("the file is built in")).collect();
        let pixels = numbers[..64].iter().map(|&pixel| f32::from(pixel) / 16.0).collect();
        sets[usize::from(row % 5 == 4)].push(Digit { pixels, label: numbers[64].into() });
    }
    sets
}

fn upload(device: &Device, digits: &[Digit]) -> Result<(Tensor, Tensor)> {
    let pixels: Vec<_> = digits.iter().flat_map(|digit| &digit.pixels).copied().collect();
    let labels: Vec<_> = digits.iter().map(|digit| digit.label).collect();
    let images = Tensor::from_slice(device, &[digits.len(), 1, 8, 8], &pixels)?;
    Ok((images, Tensor::from_slice(device, &[digits.len()], &labels)?))
}

/// Gives a hash of the trained weights, and the share of the held-out digits that the network reads correctly.
pub fn train(device: &Device, seed: u64) -> Result<(u64, f64)> {
    let ([mut training, held_out], mut random) = (read_digits(), Rng::with_seed(seed));
    let (network, mut step) = (Network::new(device, &mut random)?, NonZeroU64::MIN);
    let steps = EPOCHS * (training.len() / BATCH);
    for epoch in 1..=EPOCHS {
        random.shuffle(&mut training);
        let mut losses = Vec::new();
        for batch in training.chunks_exact(BATCH) {
            let (images, labels) = upload(device, batch)?;
            losses.push(network.backward(&network.forward(&images, true)?, &labels)?);
            network.update(step, LEARNING_RATE * (1.0 - step.get() as f64 / steps as f64))?;
            step = step.saturating_add(1);
        }
        let total = losses.iter().map(|loss| Ok(loss.to_vec::<f32>()?[0])).sum::<Result<f32>>()?;
        println!("epoch {epoch}: loss {:.4}", total / losses.len() as f32);
    }

    let logits = network.forward(&upload(device, &held_out)?.0, false)?.logits;
    let guesses = Reduce::new(Reduction::Argmax, &[1]).apply(&logits)?.to_vec::<i64>()?;
    let correct = guesses.iter().zip(&held_out).filter(|(guess, digit)| **guess == digit.label).count();
    let weights = network.parameters().map(|parameter| parameter.value.to_bytes()).collect::<Result<Vec<_>>>()?;
    Ok((xxhash_rust::xxh3::xxh3_64(&weights.concat()), correct as f64 / held_out.len() as f64))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let parse = |text: String| text.parse().map_err(|_| format!("the seed must be a whole number, not `{text}`"));
    let seed = std::env::args().nth(1).map_or(Ok(0), parse)?;
    let (hash, accuracy) = train(&Device::best()?, seed)?;
    println!("weights: {hash:016x}");
    println!("accuracy: {accuracy:.3}");
    Ok(())
}
