//! Which elements of a row make pairs, and how fast each pair turns.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::plan::Random;
use crate::shape::element_count;

pub const USUAL_BASE: f64 = 10_000.0;

/// Keeps the table of frequencies small.
const MOST_ROTATED: usize = 1 << 16;

pub fn usual_base() -> f64 {
    USUAL_BASE
}

/// How a model that was stretched to a longer context slows its pairs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Scaling {
    /// Every pair, by `factor`.
    Linear { factor: f64 },
    /// By `factor`, the pairs that turn under `low_freq_factor` times in `original_length` positions; not at all those
    /// that turn over `high_freq_factor` times; and those between by a blend.
    Llama3 { factor: f64, low_freq_factor: f64, high_freq_factor: f64, original_length: usize },
}

#[derive(Clone, Copy)]
pub struct Rotation {
    pub base: f64,
    pub interleaved: bool,
    /// The elements at the start of a row that turn.
    pub rotated: usize,
    pub scaling: Option<Scaling>,
}

/// Checks that the operand `name` has rows of whole pairs, and gives their depth.
pub fn depth_of(name: &str, shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() == 4, "{name} must be [batch, heads, length, depth], not {shape:?}");
    element_count(shape)?;
    ensure!(shape[3] > 0 && shape[3].is_multiple_of(2), "the depth of {name} must be even and not 0, not {}", shape[3]);
    Ok(shape[3])
}

impl Rotation {
    pub fn checked(self, depth: usize) -> Result<Self> {
        let Self { base, rotated, .. } = self;
        ensure!((1.0..f64::INFINITY).contains(&base), "base must be finite and at least 1, not {base}");
        let fits = (2..=depth).contains(&rotated) && rotated.is_multiple_of(2);
        ensure!(fits, "rotated must be an even number from 2 to the depth {depth}, not {rotated}");
        ensure!(
            rotated <= MOST_ROTATED,
            "too large: {rotated} elements of a row are rotated, and {MOST_ROTATED} may be"
        );
        if let Some(Scaling::Linear { factor } | Scaling::Llama3 { factor, .. }) = self.scaling {
            ensure!(factor.is_normal() && factor > 0.0, "scaling: factor must be finite and above 0, not {factor}");
        }
        if let Some(Scaling::Llama3 { low_freq_factor: low, high_freq_factor: high, original_length, .. }) =
            self.scaling
        {
            let rises = 0.0 <= low && low < high && high.is_finite();
            ensure!(rises, "scaling: low_freq_factor {low} must be from 0 and under a finite high_freq_factor {high}");
            ensure!(original_length > 0, "scaling: original_length must be at least 1");
        }
        Ok(self)
    }

    pub fn sample(random: &mut Random, depth: usize) -> Self {
        let llama3 = Scaling::Llama3 { factor: 8.0, low_freq_factor: 1.0, high_freq_factor: 4.0, original_length: 256 };
        Self {
            base: [USUAL_BASE, 5e5][random.usize(..2)],
            interleaved: random.bool(),
            rotated: if random.bool() { depth } else { 2 * random.usize(1..=depth / 2) },
            scaling: [None, None, Some(Scaling::Linear { factor: 2.5 }), Some(llama3)][random.usize(..4)],
        }
    }

    /// The turns that `pair` makes from one position to the next.
    pub fn frequency(&self, pair: usize) -> f64 {
        let plain = self.base.powf(-2.0 * pair as f64 / self.rotated as f64) / TAU;
        match self.scaling {
            None => plain,
            Some(Scaling::Linear { factor }) => plain / factor,
            Some(Scaling::Llama3 { factor, low_freq_factor: low, high_freq_factor: high, original_length }) => {
                let unscaled = ((plain * original_length as f64 - low) / (high - low)).clamp(0.0, 1.0);
                plain * (unscaled + (1.0 - unscaled) / factor)
            }
        }
    }

    /// The definition: element `at` of `row`, turned to `position`.
    pub fn element(&self, row: &[f64], at: usize, position: f64) -> f64 {
        let pairs = self.rotated / 2;
        if at >= self.rotated {
            return row[at];
        }
        let (pair, is_second, gap) =
            if self.interleaved { (at / 2, at % 2 == 1, 1) } else { (at % pairs, at >= pairs, pairs) };
        let (sine, cosine) = (TAU * position * self.frequency(pair)).sin_cos();
        row[at] * cosine + sine * if is_second { row[at - gap] } else { -row[at + gap] }
    }
}
