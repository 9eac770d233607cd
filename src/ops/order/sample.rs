//! The operation `sample`: seeded draws from each row's distribution.
//!
//! Top-k and top-p first sort a row's best classes, which are then the candidates. A draw with replacement searches the
//! running sums of their weights. Several draws without it are the largest log-chances, once noise has been added.

use serde::{Deserialize, Serialize};

use super::rows::Rows;
use super::sample_reference;
use crate::dtype::DType;
use crate::engines::fold::{Combine, Fold, Scan};
use crate::engines::map::{Formula, LANES_SOURCE, Number, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Arg, Buffer, Declared, Domain, Fields, HostTensors, Kernel, Operand, Operation, PlanBuilder, Problem, Random,
    Reference, Settings, Signature, Values, View, cl_source,
};
use crate::shape::element_count;

const PHILOX: &str = cl_source!("random/philox.cl");
const NUCLEUS: &str = cl_source!("order/nucleus.cl");
const CHANCES: &str = cl_source!("order/chances.cl");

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

/// What `draw.cl` reads: each is `[rows, ...]`.
struct Drawn {
    candidates: View,
    largest: View,
    classes: Option<View>,
    sums: Option<View>,
    winners: Option<View>,
}

impl SampleFields {
    pub(super) fn classes(&self) -> usize {
        self.x[self.x.len() - 1]
    }

    pub(super) fn candidates(&self) -> usize {
        self.top_k.unwrap_or(self.classes())
    }

    pub(super) fn is_ranked(&self) -> bool {
        self.top_k.is_some() || self.top_p.is_some()
    }

    pub(super) fn is_raced(&self) -> bool {
        self.samples > 1 && !self.replacement
    }

    fn result_shape(&self) -> Vec<usize> {
        [&self.x[..self.x.len() - 1], &[self.samples]].concat()
    }

    /// The `keep` largest of each row, and their indices.
    fn best(plan: &mut PlanBuilder<'_>, split: Split, x: &View, keep: usize) -> Result<(View, View)> {
        let shape = [x.spec.shape()[0], keep];
        let (y, indices) = (plan.scratch(x.spec.dtype(), &shape)?, plan.scratch(DType::I64, &shape)?);
        let rows = Rows { x: x.clone(), y, indices, descending: true };
        rows.sort(plan, split).map(|()| (rows.y, rows.indices))
    }

    /// Each row's largest element, or NaN if a probability is negative.
    fn largest(&self, plan: &mut PlanBuilder<'_>, split: Split, x: &View, candidates: &View) -> Result<View> {
        if self.logits && self.is_ranked() {
            return Ok(column(candidates, 0));
        }
        let largest = plan.scratch(DType::F32, &[x.spec.shape()[0], 1])?;
        let term = if self.logits { "term.value = x;" } else { "term.value = x < 0.0f ? (realv)NAN : x;" };
        let finish = Formula::default().store("largest", &largest, "total.value", false);
        Fold::new(x.spec.shape(), largest.spec.shape(), Combine::Max, Formula::new(term).input("x", x), finish)
            .plan(plan, split)?;
        Ok(largest)
    }

    fn reading(plan: &PlanBuilder<'_>, drawn: &Drawn) -> Result<Formula> {
        let formula = Formula::default().using(PHILOX).using(NUCLEUS).using(CHANCES);
        formula.input("x", &drawn.candidates).input("largest", &drawn.largest).scalars_of(plan)
    }

    /// A candidate's weight, in a formula that `reading` began.
    fn weight(&self) -> &'static str {
        if self.logits { "logit_weight(x, largest, temperature)" } else { "weight_of(x / largest)" }
    }

    fn running_sums(&self, plan: &mut PlanBuilder<'_>, split: Split, drawn: &Drawn) -> Result<View> {
        let sums = plan.scratch(DType::I64, drawn.candidates.spec.shape())?;
        let term = Self::reading(plan, drawn)?.then(&format!("term.value = {};", self.weight()));
        let results = Formula::default().store("sums", &sums, "total.value", false);
        Scan::new(sums.spec.shape(), 1, Combine::Sum, term, results).of(Number::Long).plan(plan, split)?;
        Ok(sums)
    }

    fn race(&self, plan: &mut PlanBuilder<'_>, split: Split, drawn: &Drawn) -> Result<View> {
        let scores = plan.scratch(DType::F32, drawn.candidates.spec.shape())?;
        let score = match self.logits {
            true => "(x - largest) + temperature * gumbel_noise(at, seed)",
            false => "log(x / largest) + gumbel_noise(at, seed)",
        };
        let formula = Self::reading(plan, drawn)?.position("at", scores.spec.shape())?;
        let mut formula = formula.store("score", &scores, score, false);
        if let Some(sums) = &drawn.sums {
            let before = format!("through - {}", self.weight());
            formula = formula.input("through", sums).input("whole", &column(sums, self.candidates() - 1));
            formula = formula.then(&format!("score = in_nucleus(score, {before}, whole, top_p);"));
        }
        // The generator is long: Intel's compiler will not unroll a batch of it, and then keeps the batch in memory.
        formula.map(plan, Split { batch: 1, ..split })?;
        Ok(Self::best(plan, split, &scores, self.samples)?.1)
    }

    fn draw(&self, plan: &mut PlanBuilder<'_>, drawn: &Drawn) -> Result<()> {
        let (y, Drawn { largest, .. }) = (plan.operand("y")?, drawn);
        let [sums, winners, classes] =
            [&drawn.sums, &drawn.winners, &drawn.classes].map(|view| view.as_ref().map_or(Buffer::NONE, |v| v.buffer));
        let or_one = |name| plan.scalar(name).unwrap_or(Arg::constant(1.0.into(), false));
        let kernel =
            Kernel::new("draw", largest.spec.dtype(), &[LANES_SOURCE, PHILOX, NUCLEUS, cl_source!("order/draw.cl")]);
        let kernel = [largest.buffer, sums, winners, classes, y.buffer, Buffer::FAULT]
            .into_iter()
            .fold(kernel, Kernel::buffer)
            .arg(plan.scalar("seed")?)
            .arg(or_one("temperature"))
            .arg(or_one("top_p"))
            .define("FROM_LOGITS", self.logits)
            .define("NUCLEUS", self.top_p.is_some())
            .define("RACED", self.is_raced())
            .define("RANKED", self.is_ranked())
            .size("results", y.spec.len())
            .size("candidates", self.candidates())
            .size("largest_stride", largest.spec.strides()[0])
            .divisor("samples", self.samples);
        let group_size = plan.device.max_group_size.min(64);
        plan.launch(kernel, y.spec.len().div_ceil(group_size), group_size)
    }
}

/// One column of a matrix.
fn column(matrix: &View, index: usize) -> View {
    let mut column = View { buffer: matrix.buffer.advanced(index * matrix.spec.dtype().size()), ..matrix.clone() };
    column.spec.shape[1] = 1;
    column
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
        let (split, x) = (split.begin(plan)?, plan.operand("x")?);
        let x = x.reshaped(0, &[x.spec.len() / self.classes(), self.classes()]);
        let best = self.is_ranked().then(|| Self::best(plan, split, &x, self.candidates())).transpose()?;
        let (candidates, classes) = best.map_or((x.clone(), None), |(values, classes)| (values, Some(classes)));
        let largest = self.largest(plan, split, &x, &candidates)?;
        let mut drawn = Drawn { candidates, largest, classes, sums: None, winners: None };
        if self.top_p.is_some() || !self.is_raced() {
            drawn.sums = Some(self.running_sums(plan, split, &drawn)?);
        }
        if self.is_raced() {
            drawn.winners = Some(self.race(plan, split, &drawn)?);
        }
        self.draw(plan, &drawn)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        Reference::default().all("y", sample_reference::draws(self, inputs.get("x")))
    }
}
