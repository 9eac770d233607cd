//! Softmax and log-softmax along any axis, each one reduction that spreads its result.

use serde::{Deserialize, Serialize};

use super::shared::{Entry, log_sum_exp};
use crate::engines::fold::{Combine, Fold};
use crate::engines::map::{Formula, Split, tuned_by_split};
use crate::error::Result;
use crate::ops::shared::samples::{self, members};
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings, Signature,
};
use crate::shape::resolve_axis;

pub const OPERATIONS: &[Entry] = &[Entry::of::<SoftmaxFields>()];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SoftmaxFields {
    pub x: Vec<usize>,
    #[serde(default = "last_axis")]
    pub axis: i64,
    #[serde(default)]
    pub log: bool,
}

fn last_axis() -> i64 {
    -1
}

impl SoftmaxFields {
    /// The shape with one element for each distribution. Only for validated fields.
    fn kept(&self) -> Vec<usize> {
        let mut kept = self.x.clone();
        kept[self.axis as usize] = 1;
        kept
    }
}

impl Fields for SoftmaxFields {
    const OP: &'static str = "softmax";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const MIXES_DTYPES: bool = true;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        self.axis = resolve_axis("axis", self.axis, self.x.len())? as i64;
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        let x = samples::shape(random, 1..=3);
        Self { axis: random.i64(-1..x.len() as i64), x, log: random.bool() }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl Operation for SoftmaxFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let x = Operand::input("x", settings.dtype, &self.x)?.gradient_may_be(&["dy"]);
        let y = Operand::output("y", settings.dtype, &self.x)?.may_be(&["x"]);
        Ok(Signature::new([x, y].map(Operand::any_strides)))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, kept) = (split.begin(plan)?, self.kept());
        if plan.problem.settings().is_backward() {
            let (term, gradient) = match self.log {
                true => ("term.value = dy;", "dy - exp_nonpositive(y) * sum"),
                false => ("term.value = dy * y;", "y * (dy - sum)"),
            };
            let spread = Formula::reading(plan, gradient)?.gradient(plan, "dx", gradient);
            let (term, finish) =
                (Formula::reading(plan, term)?.then(term), Formula::new("const realv sum = total.value;"));
            return Fold::new(&self.x, &kept, Combine::Sum, term, finish).spread(&["sum"], spread).plan(plan, split);
        }
        let (normaliser, value) = match self.log {
            true => ("log(softmax_divisor(total))", "(x - largest) - normaliser"),
            false => ("1.0f / softmax_divisor(total)", "exp_nonpositive(x - largest) * normaliser"),
        };
        let x = Formula::reading(plan, "x")?;
        let finish = Formula::new(format!("const realv largest = total.value, normaliser = {normaliser};"));
        Fold::new(&self.x, &kept, Combine::LogSumExp, x.clone().then("term.value = x;"), finish)
            .spread(&["largest", "normaliser"], x.store("y", &plan.operand("y")?, value, false))
            .plan(plan, split)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (x, dy) = (inputs.get("x"), |at: usize| inputs.get("dy").get(at).copied().unwrap_or(0.0));
        let (mut y, mut dx) = (x.to_vec(), x.to_vec());
        for row in members(&self.x, &self.kept()) {
            let log_sum = log_sum_exp(row.iter().map(|&at| x[at]));
            let share = |at: usize| (x[at] - log_sum).exp();
            let sum: f64 = row.iter().map(|&at| if self.log { dy(at) } else { dy(at) * share(at) }).sum();
            for at in row {
                (y[at], dx[at]) = match self.log {
                    true => (x[at] - log_sum, dy(at) - share(at) * sum),
                    false => (share(at), share(at) * (dy(at) - sum)),
                };
            }
        }
        Reference::default().all("y", y).all("dx", dx)
    }
}
