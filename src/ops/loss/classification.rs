//! The operations `cross_entropy` and `nll`.

use serde::{Deserialize, Serialize};

use super::LossReduction;
use crate::dtype::DType;
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::log_sum_exp;
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Role, Settings,
    Signature, Values,
};

/// `nll` has all but the last.
const OPERANDS: &[Declared] = &[
    Declared::input("x"),
    Declared::input("target").index(),
    Declared::input("weight").without_gradient().optional(),
    Declared::output("y"),
    Declared::kept("statistics").fixed_dtype(),
];

/// The target that PyTorch ignores unless told otherwise.
const USUALLY_IGNORED: i64 = -100;

/// `x` is `[rows, classes]`: logits for `cross_entropy`, and log-probabilities for `nll`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClassLossFields<const FROM_LOGITS: bool> {
    pub x: Vec<usize>,
    #[serde(default)]
    pub reduction: LossReduction,
    /// Rows with this target add nothing to the loss, and do not count in the mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignore_index: Option<i64>,
    /// Whether each class has a weight.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub weight: bool,
    /// The share of each target that is spread evenly over the classes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_smoothing: Option<f64>,
}

impl<const FROM_LOGITS: bool> Fields for ClassLossFields<FROM_LOGITS> {
    const OP: &'static str = if FROM_LOGITS { "cross_entropy" } else { "nll" };
    const OPERANDS: &'static [Declared] = OPERANDS.split_at(OPERANDS.len() - !FROM_LOGITS as usize).0;
    const MIXES_DTYPES: bool = true;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        ensure!(
            self.x.len() == 2 && self.x[1] > 0,
            "x must be [rows, classes] with at least one class, not {:?}",
            self.x
        );
        ensure!(self.x[1] < 1 << 31, "too large: x has {} classes", self.x[1]);
        self.label_smoothing.take_if(|smoothing| *smoothing == 0.0);
        if let Some(smoothing) = self.label_smoothing {
            ensure!(FROM_LOGITS, "label_smoothing is for cross_entropy, not for nll");
            ensure!((0.0..=1.0).contains(&smoothing), "label_smoothing must be from 0 to 1, not {smoothing}");
        }
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        let x = samples::shape(random, 2..=2);
        Self {
            x: vec![x[0].min(1000), x[1].max(2)],
            reduction: LossReduction::sample(random),
            ignore_index: random.bool().then_some(1),
            weight: random.bool(),
            label_smoothing: (FROM_LOGITS && random.bool()).then_some(0.25),
        }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl<const FROM_LOGITS: bool> ClassLossFields<FROM_LOGITS> {
    pub(super) fn ignored(&self) -> i64 {
        self.ignore_index.unwrap_or(USUALLY_IGNORED)
    }
}

impl<const FROM_LOGITS: bool> Operation for ClassLossFields<FROM_LOGITS> {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let x = Operand::input("x", settings.dtype, &self.x)?;
        let target = Operand::input("target", DType::I64, &self.x[..1])?.values(Values::Below(self.x[1]));
        let y = Operand::output("y", settings.dtype, self.reduction.shape(&self.x[..1]))?;
        let weight = Operand::input("weight", settings.dtype, &self.x[1..])?.values(Values::Positive);
        let statistics = FROM_LOGITS.then_some(Operand::new(Role::Kept, "statistics", DType::F32, &[2, self.x[0]])?);
        let others = self.weight.then_some(weight).into_iter().chain(statistics);
        Ok(Signature::new([x, target, y].map(Operand::any_strides).into_iter().chain(others)))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        if plan.problem.settings().is_backward() { self.backward(plan, split) } else { self.forward(plan, split) }
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (x, classes, smoothing) = (inputs.get("x"), self.x[1], self.label_smoothing.unwrap_or(0.0));
        let weight = |class: usize| inputs.get("weight").get(class).copied().unwrap_or(1.0);
        let label = |&target: &f64| Some(target as usize).filter(|_| target as i64 != self.ignored());
        let labels: Vec<_> = inputs.get("target").iter().map(label).collect();
        let (mut losses, mut slopes, mut largest, mut beyond) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (row, &label) in x.chunks(classes).zip(&labels) {
            let log_sum = if FROM_LOGITS { log_sum_exp(row.iter().copied()) } else { 0.0 };
            // How much of each class the row should be.
            let wanted = |class: usize| {
                let chance = (1.0 - smoothing) * f64::from(label == Some(class)) + smoothing / classes as f64;
                if label.is_some() { weight(class) * chance } else { 0.0 }
            };
            let all: f64 = (0..classes).map(wanted).sum();
            let counted = (0..classes).filter(|&class| wanted(class) != 0.0);
            losses.push(counted.map(|class| wanted(class) * (log_sum - row[class])).sum());
            let share = |class: usize| if FROM_LOGITS { (row[class] - log_sum).exp() } else { 0.0 };
            slopes.extend((0..classes).map(|class| all * share(class) - wanted(class)));
            largest.push(row.iter().copied().fold(f64::MIN, f64::max));
            beyond.push(log_sum - largest[largest.len() - 1]);
        }
        let divisor = labels.iter().flatten().map(|&label| weight(label)).sum();
        let (y, dy) = self.reduction.of(losses, divisor, inputs.get("dy"));
        let dx = move |at: usize| labels[at / classes].map_or(0.0, |_| slopes[at] * dy[at / classes]);
        Reference::default().all("y", y).all("statistics", [largest, beyond].concat()).each("dx", dx)
    }
}
