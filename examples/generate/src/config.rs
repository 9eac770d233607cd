//! A model's `config.json`, with the meanings and defaults that transformers gives it.

use std::num::NonZeroUsize;
use std::path::Path;

use clprim::{Attention, Rotary};
use serde::Deserialize;
use serde_json::Value;

use crate::Result;
use crate::files::read_json;

const MODEL_TYPES: [&str; 3] = ["llama", "mistral", "qwen2"];

#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    pub vocab_size: NonZeroUsize,
    pub hidden_size: NonZeroUsize,
    pub intermediate_size: NonZeroUsize,
    pub num_hidden_layers: NonZeroUsize,
    pub num_attention_heads: NonZeroUsize,
    num_key_value_heads: Option<NonZeroUsize>,
    head_dim: Option<NonZeroUsize>,
    pub max_position_embeddings: NonZeroUsize,
    #[serde(default = "usual_eps")]
    pub rms_norm_eps: f64,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    hidden_act: Option<String>,
    rope_theta: Option<f64>,
    /// transformers 5 calls this `rope_parameters`, and moves `rope_theta` into it.
    rope_scaling: Option<Rope>,
    rope_parameters: Option<Rope>,
    #[serde(default = "usual_window")]
    sliding_window: Option<usize>,
    #[serde(default)]
    use_sliding_window: bool,
    max_window_layers: Option<usize>,
    layer_types: Option<Vec<String>>,
    quantization_config: Option<Value>,
}

#[derive(Deserialize)]
struct Rope {
    rope_type: Option<String>,
    #[serde(rename = "type")]
    older_type: Option<String>,
    rope_theta: Option<f64>,
    factor: Option<f64>,
    low_freq_factor: Option<f64>,
    high_freq_factor: Option<f64>,
    original_max_position_embeddings: Option<usize>,
}

fn usual_eps() -> f64 {
    1e-6
}

fn usual_window() -> Option<usize> {
    Some(4096)
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("config.json");
        let unsupported = |what: String| Err(format!("{}: {what}", path.display()).into());
        // Other architectures have other fields, whose absence would make a poorer message.
        let model_type = &read_json::<Value>(&path)?["model_type"];
        if !MODEL_TYPES.iter().any(|known| model_type == known) {
            return unsupported(format!("model_type {model_type} is not supported; it must be one of {MODEL_TYPES:?}"));
        }
        let config: Self = read_json(&path)?;
        if let Some(activation) = config.hidden_act.as_deref().filter(|name| !["silu", "swish"].contains(name)) {
            return unsupported(format!("hidden_act {activation:?} is not supported; it must be \"silu\""));
        }
        if config.quantization_config.is_some() {
            return unsupported("a quantization_config is not supported; give the plain model, with --weights".into());
        }
        let sizes =
            [config.intermediate_size.get(), config.num_attention_heads.get(), config.key_heads(), config.depth()];
        if sizes.iter().any(|&size| size > 1 << 24) {
            return unsupported(format!("intermediate_size, the heads and their depth are too large: {sizes:?}"));
        }
        match config.rotary() {
            Ok(_) => Ok(config),
            Err(error) => unsupported(error.to_string()),
        }
    }

    pub fn key_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads).get()
    }

    /// The depth of one head.
    pub fn depth(&self) -> usize {
        self.head_dim.map_or(self.hidden_size.get() / self.num_attention_heads, NonZeroUsize::get)
    }

    pub fn rotary(&self) -> Result<Rotary> {
        let rope = self.rope_scaling.as_ref().or(self.rope_parameters.as_ref());
        let rotary = Rotary::new().base(rope.and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0));
        let Some(rope) = rope else { return Ok(rotary) };
        let needed = |value: Option<f64>, name| value.ok_or_else(|| format!("the rope scaling has no {name}"));
        match rope.rope_type.as_deref().or(rope.older_type.as_deref()).unwrap_or("default") {
            "default" => Ok(rotary),
            "linear" => Ok(rotary.linear_scaling(needed(rope.factor, "factor")?)),
            "llama3" => Ok(rotary.llama3_scaling(
                needed(rope.factor, "factor")?,
                needed(rope.low_freq_factor, "low_freq_factor")?,
                needed(rope.high_freq_factor, "high_freq_factor")?,
                rope.original_max_position_embeddings.unwrap_or(self.max_position_embeddings.get()),
            )),
            other => Err(format!("rope_type {other:?} is not supported; it must be default, linear or llama3").into()),
        }
    }

    pub fn attention(&self, layer: usize) -> Attention {
        let slides = match (self.model_type.as_str(), &self.layer_types) {
            ("mistral", _) => true,
            ("qwen2", Some(types)) => {
                self.use_sliding_window && types.get(layer).is_some_and(|kind| kind == "sliding_attention")
            }
            ("qwen2", None) => self.use_sliding_window && layer >= self.max_window_layers.unwrap_or(28),
            _ => false,
        };
        self.sliding_window.filter(|_| slides).into_iter().fold(Attention::new().causal(true), Attention::window)
    }
}
