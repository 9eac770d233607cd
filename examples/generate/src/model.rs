//! The decoder: its weights, its cache of keys and values, and its forward pass.

use std::path::Path;

use clprim::{
    Attention, AttentionArgs, DType, Device, Expression, ExpressionArgs, NormArgs, RmsNorm, RotaryAppend,
    RotaryAppendArgs, Tensor, TensorSpec,
};

use crate::Result;
use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::matrix::{Format, Linear};

pub struct Model {
    pub device: Device,
    config: Config,
    format: Format,
    rotary: RotaryAppend,
    embedding: Linear,
    layers: Vec<Layer>,
    last_norm: Tensor,
    head: Linear,
    /// [1, vocabulary], for the token after the last that was read.
    pub logits: Tensor,
}

struct Layer {
    attention_norm: Tensor,
    /// Makes the queries, keys and values side by side.
    projections: Linear,
    attention: Attention,
    /// [1, key heads, capacity, depth]. Rows past the length hold rubbish, which is never read.
    keys: Tensor,
    values: Tensor,
    output: Linear,
    feed_forward_norm: Tensor,
    gate_and_up: Linear,
    down: Linear,
}

/// What passes between the operations of a layer, with a row for each token. All layers use the same tensors.
struct Activations {
    /// The residual stream.
    state: Tensor,
    normed: Tensor,
    projected: Tensor,
    queries: Tensor,
    attended: Tensor,
    gate_and_up: Tensor,
    gated: Tensor,
}

impl Model {
    /// Loads the weights, and makes a cache for `capacity` tokens.
    pub fn load(device: &Device, folder: &Path, config: Config, format: Format, capacity: usize) -> Result<Self> {
        let [hidden, inner, vocabulary] =
            [config.hidden_size, config.intermediate_size, config.vocab_size].map(usize::from);
        let [queries, keys] =
            [config.num_attention_heads.get(), config.key_heads()].map(|heads| heads * config.depth());
        let cache_dtype = if format == Format::F32 { DType::F32 } else { DType::F16 };
        let cache = TensorSpec::new(cache_dtype, &[1, config.key_heads(), capacity, config.depth()])?;
        Checkpoint::open(device, folder, |checkpoint| {
            let norm = |name: String| -> Result<_> {
                Ok(checkpoint.stacked(&[(format!("{name}.weight"), hidden)], &[])?.to_dtype(DType::F32)?)
            };
            let linear = |prefix: &str, layers: &[(&str, usize)], inputs| {
                let layers: Vec<_> =
                    layers.iter().map(|&(name, outputs)| (format!("{prefix}{name}"), outputs)).collect();
                Linear::load(checkpoint, &layers, inputs, format)
            };
            let layer = |number| -> Result<_> {
                let layer = format!("model.layers.{number}");
                let (attention, mlp) = (format!("{layer}.self_attn."), format!("{layer}.mlp."));
                Ok(Layer {
                    attention_norm: norm(format!("{layer}.input_layernorm"))?,
                    projections: linear(
                        &attention,
                        &[("q_proj", queries), ("k_proj", keys), ("v_proj", keys)],
                        hidden,
                    )?,
                    attention: config.attention(number),
                    keys: Tensor::empty(device, &cache)?,
                    values: Tensor::empty(device, &cache)?,
                    output: linear(&attention, &[("o_proj", hidden)], queries)?,
                    feed_forward_norm: norm(format!("{layer}.post_attention_layernorm"))?,
                    gate_and_up: linear(&mlp, &[("gate_proj", inner), ("up_proj", inner)], hidden)?,
                    down: linear(&mlp, &[("down_proj", hidden)], inner)?,
                })
            };
            let table = |name| linear("", &[(name, vocabulary)], hidden);
            let embedding = table("model.embed_tokens")?;
            Ok(Self {
                device: device.clone(),
                rotary: config.rotary()?.appending(),
                layers: (0..config.num_hidden_layers.get()).map(layer).collect::<Result<_>>()?,
                last_norm: norm("model.norm".into())?,
                head: if config.tie_word_embeddings { embedding.clone() } else { table("lm_head")? },
                logits: Tensor::empty(device, &TensorSpec::new(DType::F32, &[1, vocabulary])?)?,
                embedding,
                config,
                format,
            })
        })
    }

    /// Reads `ids`, which are the last of the sequence's `length` tokens, into the cache and the logits.
    pub fn read(&self, ids: &Tensor, length: &Tensor) -> clprim::Result<()> {
        let mut rows = self.activations(ids.shape()[0])?;
        self.embedding.look_up(ids, &rows.state)?;
        for (number, layer) in self.layers.iter().enumerate() {
            self.project(layer, &rows, length)?;
            if number + 1 == self.layers.len() {
                // The cache is complete, and only the last token makes logits.
                rows = rows.last()?;
            }
            self.attend(layer, &rows, length)?;
            self.feed_forward(layer, &rows)?;
        }
        self.normalize(&rows, &self.last_norm)?;
        self.head.run(&rows.normed, None, &self.logits)
    }

    fn normalize(&self, rows: &Activations, weight: &Tensor) -> clprim::Result<()> {
        RmsNorm::new().eps(self.config.rms_norm_eps).run(NormArgs::new(&rows.state, &rows.normed).weight(weight))
    }

    /// [tokens, heads × depth] as [1, heads, tokens, depth].
    fn by_head(&self, rows: &Tensor) -> clprim::Result<Tensor> {
        let (shape, depth) = (rows.shape(), self.config.depth());
        rows.reshape(&[1, shape[0], shape[1] / depth, depth])?.permute(&[0, 2, 1, 3])
    }

    /// Makes the queries, and adds the keys and values to the cache.
    fn project(&self, layer: &Layer, rows: &Activations, length: &Tensor) -> clprim::Result<()> {
        self.normalize(rows, &layer.attention_norm)?;
        layer.projections.run(&rows.normed, None, &rows.projected)?;
        let (all, queries) = (self.by_head(&rows.projected)?, self.by_head(&rows.queries)?);
        let (first_key, first_value) = (queries.shape()[1], queries.shape()[1] + self.config.key_heads());
        let (q, k, v) =
            (all.slice(1, ..first_key)?, all.slice(1, first_key..first_value)?, all.slice(1, first_value..)?);
        self.rotary.run(RotaryAppendArgs::new(&q, &k, &v, length, &layer.keys, &layer.values, &queries))
    }

    fn attend(&self, layer: &Layer, rows: &Activations, length: &Tensor) -> clprim::Result<()> {
        let (queries, attended) = (self.by_head(&rows.queries)?, self.by_head(&rows.attended)?);
        layer.attention.run(AttentionArgs::new(&queries, &layer.keys, &layer.values, &attended).lengths(length))?;
        layer.output.run(&rows.attended, Some(&rows.state), &rows.state)
    }

    fn feed_forward(&self, layer: &Layer, rows: &Activations) -> clprim::Result<()> {
        self.normalize(rows, &layer.feed_forward_norm)?;
        layer.gate_and_up.run(&rows.normed, None, &rows.gate_and_up)?;
        let inner = self.config.intermediate_size.get();
        let (gate, up) = (rows.gate_and_up.slice(1, ..inner)?, rows.gate_and_up.slice(1, inner..)?);
        Expression::new("gate * sigmoid(gate) * up", &["gate", "up"])
            .run(ExpressionArgs::new(&[&gate, &up], &rows.gated))?;
        layer.down.run(&rows.gated, Some(&rows.state), &rows.state)
    }

    fn activations(&self, tokens: usize) -> clprim::Result<Activations> {
        let config = &self.config;
        let (hidden, inner) = (config.hidden_size.get(), config.intermediate_size.get());
        let [queries, keys] =
            [config.num_attention_heads.get(), config.key_heads()].map(|heads| heads * config.depth());
        // A matrix unit takes only 16-bit factors, and pays only for many rows.
        let uses_unit = self.device.planning_info().matrix_unit.is_some() && self.format != Format::F32 && tokens > 1;
        let factor = if uses_unit { DType::F16 } else { DType::F32 };
        let rows = |dtype, width| Tensor::empty(&self.device, &TensorSpec::new(dtype, &[tokens, width])?);
        Ok(Activations {
            state: rows(DType::F32, hidden)?,
            normed: rows(factor, hidden)?,
            projected: rows(DType::F32, queries + 2 * keys)?,
            queries: rows(factor, queries)?,
            attended: rows(factor, queries)?,
            gate_and_up: rows(DType::F32, 2 * inner)?,
            gated: rows(factor, inner)?,
        })
    }
}

impl Activations {
    /// Those of the last token.
    fn last(&self) -> clprim::Result<Self> {
        let last = |rows: &Tensor| rows.slice(0, rows.shape()[0] - 1..);
        Ok(Self {
            state: last(&self.state)?,
            normed: last(&self.normed)?,
            projected: last(&self.projected)?,
            queries: last(&self.queries)?,
            attended: last(&self.attended)?,
            gate_and_up: last(&self.gate_and_up)?,
            gated: last(&self.gated)?,
        })
    }
}
