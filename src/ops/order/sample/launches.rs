//! The launches of `sample`.
//!
//! Top-k and top-p first sort a row's best classes, which are then the candidates. A draw with replacement searches the
//! running sums of their weights. Several draws without it are the largest log-chances, once noise has been added.

use super::SampleFields;
use crate::dtype::DType;
use crate::engines::fold::{Combine, Fold, Scan};
use crate::engines::map::{Formula, LANES_SOURCE, Number, Split};
use crate::error::Result;
use crate::ops::order::rows::Rows;
use crate::plan::{Arg, Buffer, Kernel, PlanBuilder, View, cl_source};

const PHILOX: &str = cl_source!("random/philox.cl");
const NUCLEUS: &str = cl_source!("order/nucleus.cl");
const CHANCES: &str = cl_source!("order/chances.cl");

/// What `draw.cl` reads: each is `[rows, ...]`.
struct Drawn {
    candidates: View,
    largest: View,
    classes: Option<View>,
    sums: Option<View>,
    winners: Option<View>,
}

impl SampleFields {
    pub(super) fn launches(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let x = plan.operand("x")?;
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
