//! The operation `sample`: seeded draws from each row's distribution.

mod launches;
mod reference;

use serde::{Deserialize, Serialize};

use crate::dtype::DType;
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature, Values,
};
use crate::shape::element_count;

/// The sum of this many weights still fits an i64.
const MOST_CLASSES: usize = 1 << 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SampleFields {
    pub x: Vec<usize>,
    #[serde(default)]
    pub logits: bool,
    #[serde(default = "one")]
    pub samples: usize,
    #[serde(default)]
    pub replacement: bool,
    #[serde(default = "one")]
    pub temperature: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub top_k: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    #[serde(default)]
    pub seed: u64,
}

fn one<T: From<u8>>() -> T {
    1.into()
}

impl Fields for SampleFields {
    const OP: &'static str = "sample";
    const OPERANDS: &'static [Declared] = &[Declared::input("x"), Declared::output("y").fixed_dtype()];
    const SCALARS: &'static [(&'static str, Domain)] =
        &[("seed", Domain::Bits), ("temperature", Domain::NotNegative), ("top_p", Domain::Share)];
    const HAS_BACKWARD: bool = false;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        let Self { ref x, samples, temperature, .. } = *self;
        let classes = x.last().copied().unwrap_or(0);
        ensure!(classes > 0, "x must be [..., classes] with at least one class, not {x:?}");
        ensure!(classes <= MOST_CLASSES, "too large: x has {classes} classes, and sample takes up to {MOST_CLASSES}");
        let count = element_count(x)?.max(element_count(&self.result_shape())?);
        ensure!(count < 1 << 31, "too large: x or y has 2^31 elements or more; give each part its own seed");
        Domain::NotNegative.check("temperature", temperature.into(), DType::F32)?;
        ensure!(self.logits || temperature == 1.0, "temperature needs logits, not probabilities");
        self.top_p.map_or(Ok(()), |top_p| Domain::Share.check("top_p", top_p.into(), DType::F32))?;
        ensure!(self.top_k != Some(0), "top_k must be at least 1");
        self.top_k.take_if(|top_k| *top_k >= classes);
        let candidates = self.candidates();
        ensure!(
            self.replacement || samples <= candidates,
            "without replacement, {samples} samples cannot be drawn from {candidates} classes"
        );
        self.replacement &= samples > 1;
        Ok(self.clone())
    }

    /// A draw that falls within rounding of the edge between two classes may go either way, so these are few.
    fn sample(random: &mut Random) -> Self {
        let mut x: Vec<_> = (0..random.usize(..3)).map(|_| random.usize(1..3)).collect();
        x.push([1, 7, 64, 203, 2500][random.usize(..5)]);
        let logits = random.bool();
        Self {
            x,
            logits,
            samples: random.usize(1..5),
            replacement: random.bool(),
            temperature: if logits { [0.0, 0.25, 0.7, 1.5][random.usize(..4)] } else { 1.0 },
            top_k: random.bool().then(|| [5, 40][random.usize(..2)]),
            top_p: random.bool().then(|| random.f64()),
            seed: random.u64(..),
        }
    }

    fn ragged(&self) -> Self {
        let x = samples::ragged(&self.x);
        Self { samples: self.samples.min(x[x.len() - 1]).min(4), x, ..*self }
    }
}

impl SampleFields {
    fn classes(&self) -> usize {
        self.x[self.x.len() - 1]
    }

    fn candidates(&self) -> usize {
        self.top_k.unwrap_or(self.classes())
    }

    fn is_ranked(&self) -> bool {
        self.top_k.is_some() || self.top_p.is_some()
    }

    fn is_raced(&self) -> bool {
        self.samples > 1 && !self.replacement
    }

    fn result_shape(&self) -> Vec<usize> {
        [&self.x[..self.x.len() - 1], &[self.samples]].concat()
    }
}

impl Operation for SampleFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let values = if self.logits { Values::Any } else { Values::Positive };
        let x = Operand::input("x", settings.dtype, &self.x)?.values(values);
        let mut signature = Signature::new([x, Operand::output("y", DType::I64, &self.result_shape())?]);
        signature.scalars.push(("seed", self.seed.into()));
        signature.scalars.extend(self.logits.then_some(("temperature", self.temperature.into())));
        signature.scalars.extend(self.top_p.map(|top_p| ("top_p", top_p.into())));
        Ok(signature)
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        self.launches(plan, split)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        Reference::default().all("y", reference::draws(self, inputs.get("x")))
    }
}
