//! Trains a small transformer in f16 through one replayed sequence, beside tests/fixtures/make_training.py.

use std::collections::BTreeMap;

use clprim::DType::{F16, F32};
use clprim::*;
use serde::Deserialize;

use super::{floats, only};
use crate::common::device;

const BATCH: usize = 2;
const LENGTH: usize = 8;
const ROWS: usize = BATCH * LENGTH;
const HEADS: usize = 2;
const WIDTH: usize = 16;
const HIDDEN: usize = 32;
const TOKENS: usize = 24;

/// As under PyTorch's autocast, the embedding, the norms and the residual stream stay f32.
const WEIGHTS: [(&str, DType, &[usize]); 8] = [
    ("embedding", F32, &[TOKENS, WIDTH]),
    ("norm1", F32, &[WIDTH]),
    ("qkv", F16, &[3 * WIDTH, WIDTH]),
    ("out", F16, &[WIDTH, WIDTH]),
    ("norm2", F32, &[WIDTH]),
    ("up", F16, &[HIDDEN, WIDTH]),
    ("down", F16, &[WIDTH, HIDDEN]),
    ("head", F16, &[TOKENS, WIDTH]),
];

#[derive(Deserialize)]
struct Fixture {
    steps: Vec<Step>,
    updates: BTreeMap<String, Vec<f32>>,
}

#[derive(Deserialize)]
struct Step {
    tokens: Vec<i64>,
    /// Multiplies the loss. A large one makes the f16 gradients overflow.
    boost: f32,
    learning_rate: f32,
    loss: f32,
    norm: Option<f32>,
    next_scale: f32,
}

fn empty(dtype: DType, shape: &[usize]) -> Result<Tensor> {
    Tensor::empty(device(), &TensorSpec::new(dtype, shape)?)
}

/// Each tensor of weights, with its f32 gradient.
struct Network(BTreeMap<&'static str, (Tensor, Tensor)>);

impl Network {
    fn new() -> Result<Self> {
        let make = |(seed, (name, dtype, shape)): (u64, (_, _, &[usize]))| {
            let uniform =
                if shape.len() == 1 { Uniform::new().range(0.5, 1.5) } else { Uniform::new().range(-0.25, 0.25) };
            let w = uniform.apply(device(), &TensorSpec::new(F32, shape)?, seed)?.to_dtype(F16)?.to_dtype(dtype)?;
            Ok((name, (w, empty(F32, shape)?)))
        };
        (0..).zip(WEIGHTS).map(make).collect::<Result<_>>().map(Self)
    }

    fn linear(&self, name: &str, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let w = &self.0[name].0;
        let y = empty(residual.map_or(F16, Tensor::dtype), &[ROWS, w.shape()[0]])?;
        let args = GemmArgs::new(x, w, &y);
        Gemm::new().trans_b(true).run(residual.into_iter().fold(args, GemmArgs::residual))?;
        Ok(y)
    }

    fn linear_backward(&self, name: &str, x: &Tensor, dy: &Tensor) -> Result<Tensor> {
        let ((w, dw), dx) = (&self.0[name], Tensor::empty(device(), x.spec())?);
        Gemm::new().trans_b(true).backward().run(GemmBackwardArgs::new(dy).a(x).b(w).da(&dx).db(dw))?;
        Ok(dx)
    }

    /// The result, and the statistics.
    fn norm(&self, name: &str, x: &Tensor) -> Result<(Tensor, Tensor)> {
        let (y, kept) = (empty(F16, x.shape())?, empty(F32, &[2, ROWS])?);
        LayerNorm::new().run(NormArgs::new(x, &y).weight(&self.0[name].0).statistics(&kept))?;
        Ok((y, kept))
    }

    /// The gradient of `x`, with what comes back along the residual stream.
    fn norm_backward(&self, name: &str, x: &Tensor, kept: &Tensor, dy: &Tensor, dstream: &Tensor) -> Result<Tensor> {
        let ((w, dw), dx) = (&self.0[name], empty(F32, x.shape())?);
        LayerNorm::new().backward().run(NormBackwardArgs::new(x, kept, dy).weight(w).dx(&dx).dweight(dw))?;
        Binary::add().apply(&dx, dstream)
    }

    /// Fills the gradients of `dloss` times the loss, and returns the loss.
    fn differentiate(&self, tokens: &Tensor, targets: &Tensor, seed: &Tensor, dloss: &Tensor) -> Result<Tensor> {
        let heads = |x: &Tensor, part: usize| {
            let parts = x.reshape(&[BATCH, LENGTH, x.shape()[1] / WIDTH * HEADS, WIDTH / HEADS])?;
            parts.slice(2, part * HEADS..(part + 1) * HEADS)?.permute(&[0, 2, 1, 3])
        };
        let (dropout, attention, gelu) =
            (Dropout::new(0.125), Attention::new().causal(true), Unary::new(Activation::Gelu));

        let x0 = Embedding::new().apply(&self.0["embedding"].0, tokens)?;
        dropout.run(DropoutArgs::with_counter(&x0, &x0, seed))?;
        let (normed1, kept1) = self.norm("norm1", &x0)?;
        let qkv = self.linear("qkv", &normed1, None)?;
        let (mixed, scores) = (empty(F16, &[ROWS, WIDTH])?, empty(F32, &[BATCH, HEADS, LENGTH, 2])?);
        let (q, k, v, y) = (heads(&qkv, 0)?, heads(&qkv, 1)?, heads(&qkv, 2)?, heads(&mixed, 0)?);
        attention.run(AttentionArgs::new(&q, &k, &v, &y).statistics(&scores))?;
        let x1 = self.linear("out", &mixed, Some(&x0))?;
        let (normed2, kept2) = self.norm("norm2", &x1)?;
        let raised = self.linear("up", &normed2, None)?;
        let hidden = gelu.apply(&raised)?;
        let x2 = self.linear("down", &hidden, Some(&x1))?;
        let logits = self.linear("head", &x2, None)?;
        let (loss, kept) = (empty(F32, &[1])?, empty(F32, &[2, ROWS])?);
        CrossEntropy::new().run(CrossEntropyArgs::new(&logits, targets, &loss).statistics(&kept))?;

        let (dlogits, dqkv) = (empty(F16, logits.shape())?, empty(F16, qkv.shape())?);
        CrossEntropy::new().backward().run(CrossEntropyBackwardArgs::new(&logits, targets, &kept, dloss, &dlogits))?;
        let dx2 = self.linear_backward("head", &x2, &dlogits)?;
        let dhidden = self.linear_backward("down", &hidden, &dx2)?;
        gelu.backward().run(UnaryBackwardArgs::new(&raised, &dhidden, &dhidden))?;
        let dx1 = self.norm_backward("norm2", &x1, &kept2, &self.linear_backward("up", &normed2, &dhidden)?, &dx2)?;
        let dy = heads(&self.linear_backward("out", &mixed, &dx1)?, 0)?;
        let (dq, dk, dv) = (heads(&dqkv, 0)?, heads(&dqkv, 1)?, heads(&dqkv, 2)?);
        attention.backward().run(AttentionBackwardArgs::new(&q, &k, &v, &y, &scores, &dy).dq(&dq).dk(&dk).dv(&dv))?;
        let dx0 = self.norm_backward("norm1", &x0, &kept1, &self.linear_backward("qkv", &normed1, &dqkv)?, &dx1)?;
        dropout.backward().run(DropoutBackwardArgs::with_counter(&dx0, &dx0, seed))?;
        Embedding::new().backward().run(EmbeddingBackwardArgs::new(tokens, &dx0, &self.0["embedding"].1))?;
        Ok(loss)
    }

    fn values(&self) -> Result<BTreeMap<&'static str, Vec<f32>>> {
        self.0.iter().map(|(&name, (w, _))| Ok((name, floats(&w.to_dtype(F32)?)))).collect()
    }
}

fn length(values: impl Iterator<Item = f32>) -> f32 {
    values.map(|value| value * value).sum::<f32>().sqrt()
}

#[test]
#[ignore = "compiles every kernel of a transformer's training step; `make test-long` runs it"]
fn long_a_replayed_transformer_survives_an_overflow_and_follows_pytorch() -> Result<()> {
    let fixture: Fixture = serde_json::from_str(include_str!("../../fixtures/training.json")).unwrap();
    let network = Network::new()?;
    let (start, pairs) = (network.values()?, Vec::from_iter(network.0.values().map(|(w, dw)| (w, dw))));
    let adam = Adam::new(1.0).eps(1e-4).weight_decay(0.1).decoupled(true);
    let optimizer = OptimizerOptions::adam(adam).max_norm(1.5).loss_scale(4096.0).growth_interval(3).build(&pairs)?;

    let [tokens, targets] = [empty(DType::I64, &[ROWS])?, empty(DType::I64, &[ROWS])?];
    let (boost, seed) = (empty(F32, &[1])?, Tensor::from_slice(device(), &[], &[0i64])?);
    let train = || {
        seed.increment(1)?;
        let dloss = Binary::mul().apply(optimizer.loss_scale(), &boost)?;
        let loss = network.differentiate(&tokens, &targets, &seed, &dloss)?;
        optimizer.step().map(|()| loss)
    };
    let mut recorded: Option<(Sequence, Tensor)> = None;
    for (number, step) in fixture.steps.iter().enumerate() {
        let shifted =
            |by| Vec::from_iter(step.tokens.chunks(LENGTH + 1).flat_map(|row| &row[by..by + LENGTH]).copied());
        tokens.write(&shifted(0)).and(targets.write(&shifted(1))).and(boost.write(&[step.boost]))?;
        optimizer.learning_rate().write(&[step.learning_rate])?;
        let before = network.values()?;
        match &recorded {
            Some((sequence, _)) => sequence.run()?,
            None => recorded = Some(device().record(train)?),
        }

        let (loss, norm) = (only(&recorded.as_ref().unwrap().1), only(optimizer.gradient_norm()));
        assert!((loss - step.loss).abs() < 2e-3 * step.loss, "step {number}: the loss is {loss}, not {}", step.loss);
        assert_eq!(only(optimizer.loss_scale()), step.next_scale, "step {number}");
        assert_eq!(
            (only(optimizer.skipped()) == 1.0, network.values()? == before),
            (step.norm.is_none(), step.norm.is_none())
        );
        assert!(step.norm.is_none_or(|want| (norm - want).abs() < 5e-3 * want), "step {number}: the norm is {norm}");
    }
    assert_eq!(optimizer.steps().to_vec::<i64>()?, [fixture.steps.len() as i64 - 1], "one step overflows");

    for (name, now) in network.values()? {
        let wanted = &fixture.updates[name];
        let errors = now.iter().zip(&start[name]).zip(wanted).map(|((now, start), wanted)| now - start - wanted);
        let share = length(errors) / length(wanted.iter().copied());
        assert!(share < 0.01, "the update of {name} is off by {share} of its length");
    }
    Ok(())
}
