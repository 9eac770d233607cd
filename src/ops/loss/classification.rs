//! The operations `cross_entropy` and `nll`.

use serde::{Deserialize, Serialize};

use super::LossReduction;
use crate::dtype::DType;
use crate::engines::fold::{Combine, Fold};
use crate::engines::map::{Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::log_sum_exp;
use crate::ops::shared::samples;
use crate::plan::{
    Arg, Buffer, Declared, Fields, HostTensors, Kernel, Operand, Operation, PlanBuilder, Problem, Random, Reference,
    Role, Scalar, Settings, Signature, Values, View, cl_source,
};

/// `nll` has all but the last.
const OPERANDS: &[Declared] = &[
    Declared::input("x"),
    Declared::input("target").fixed_dtype(),
    Declared::output("y"),
    Declared::kept("statistics").fixed_dtype(),
];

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
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        let x = samples::shape(random, 2..=2);
        let x = vec![x[0].min(1000), x[1].max(2)];
        Self { x, reduction: LossReduction::sample(random), ignore_index: random.bool().then_some(1) }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl<const FROM_LOGITS: bool> ClassLossFields<FROM_LOGITS> {
    fn ignored(&self) -> Arg {
        Arg::constant(Scalar::Bits(self.ignore_index.unwrap_or(0) as u64), true)
    }

    /// Reads `target`, and declares `counted`: 1 for a row that is not ignored, else 0.
    fn counting(&self, target: &View) -> Formula {
        let counted = if self.ignore_index.is_some() { "TRUTH(real, target != (long)ignored)" } else { "1.0f" };
        Formula::new(format!("const realv counted = {counted};"))
            .input("target", target)
            .bits("ignored", self.ignored())
    }

    /// Each row's largest logit, and the log of its sum of exp(x - largest), as columns.
    fn columns(&self, statistics: &View) -> [View; 2] {
        [0, self.x[0]].map(|skipped| statistics.reshaped(skipped, &[self.x[0], 1]))
    }

    /// Gives `kernel` what it needs to judge the targets, and runs it with an item for each row.
    fn launch_on_rows(&self, plan: &mut PlanBuilder<'_>, kernel: Kernel, target: &View) -> Result<()> {
        let kernel = kernel
            .arg(self.ignored())
            .define("IGNORES", self.ignore_index.is_some())
            .size("rows", self.x[0])
            .size("classes", self.x[1])
            .size("target_stride", target.spec.strides()[0]);
        let group_size = plan.device.max_group_size.min(64);
        plan.launch(kernel, self.x[0].div_ceil(group_size), group_size)
    }

    fn forward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (rows, x, target, y) = (self.x[0], plan.operand("x")?, plan.operand("target")?, plan.operand("y")?);
        let mut statistics = Buffer::NONE;
        if FROM_LOGITS {
            let view = plan.operand("statistics").or_else(|_| plan.scratch(DType::F32, &[2, rows]))?;
            let [largest, log_sum] = self.columns(&view);
            let finish = Formula::default().store("largest", &largest, "total.value", false);
            let finish = finish.store("log_sum", &log_sum, "log(total.extra)", false);
            let term = Formula::new("term.value = x;").input("x", &x);
            Fold::new(&self.x, &[rows, 1], Combine::LogSumExp, term, finish).plan(plan, split)?;
            statistics = view.buffer;
        }
        let losses = plan.scratch(DType::F32, &[rows])?;
        let buffers = [x.buffer, target.buffer, statistics, losses.buffer, Buffer::FAULT];
        let pick = buffers
            .into_iter()
            .fold(Kernel::new("pick", x.spec.dtype(), &[cl_source!("loss/pick.cl")]), Kernel::buffer)
            .define("FROM_LOGITS", FROM_LOGITS)
            .sizes("strides", x.spec.strides());
        self.launch_on_rows(plan, pick, &target)?;

        let term = self.counting(&target).input("loss", &losses).then("term.value = loss; term.extra = counted;");
        let result = if self.reduction == LossReduction::Mean { "total.value / total.extra" } else { "total.value" };
        let finish = Formula::default().store("y", &y, result, false);
        Fold::new(&[rows], y.spec.shape(), Combine::TwoSums, term, finish).plan(plan, split)
    }

    fn backward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let column = |mut view: View| {
            view.spec.shape.push(1);
            view.spec.strides.push(0);
            view
        };
        let (rows, target, dy) = (self.x[0], plan.operand("target")?, column(plan.operand("dy")?));
        let check = Kernel::new("check_targets", DType::F32, &[cl_source!("loss/targets.cl")]);
        self.launch_on_rows(plan, check.buffer(target.buffer).buffer(Buffer::FAULT), &target)?;

        let is_mean = self.reduction == LossReduction::Mean;
        let mut divisor = None;
        if is_mean && self.ignore_index.is_some() {
            let view = divisor.insert(plan.scratch(DType::F32, &[1])?);
            let finish = Formula::default().store("divisor", view, "total.value", false);
            let term = self.counting(&target).then("term.value = counted;");
            Fold::new(&[rows], &[1], Combine::Sum, term, finish).plan(plan, split)?;
        }
        let mut formula = self
            .counting(&column(target))
            .input("dy", &dy)
            .input_or("divisor", divisor.as_ref(), if is_mean { rows as f64 } else { 1.0 })
            .position("column", &self.x[1..])?
            .bits("classes", Arg::constant(Scalar::Bits(self.x[1] as u64), true))
            .using(cl_source!("loss/slope.cl"));
        let mut slope = "likelihood_slope(target, column, classes)";
        if FROM_LOGITS {
            let [largest, log_sum] = self.columns(&plan.operand("statistics")?);
            formula = formula.input("x", &plan.operand("x")?).input("largest", &largest).input("log_sum", &log_sum);
            slope = "entropy_slope(target, column, classes, x, largest, log_sum)";
        }
        let gradient = format!("counted != 0.0f ? {slope} * (dy / divisor) : (realv)0.0f");
        formula.gradient(plan, "dx", &gradient).map(plan, split)
    }
}

impl<const FROM_LOGITS: bool> Operation for ClassLossFields<FROM_LOGITS> {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let x = Operand::input("x", settings.dtype, &self.x)?;
        let target = Operand::input("target", DType::I64, &self.x[..1])?.values(Values::Below(self.x[1]));
        let y = Operand::output("y", settings.dtype, self.reduction.shape(&self.x[..1]))?;
        let statistics = FROM_LOGITS.then_some(Operand::new(Role::Kept, "statistics", DType::F32, &[2, self.x[0]])?);
        Ok(Signature::new([x, target, y].map(Operand::any_strides).into_iter().chain(statistics)))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        if plan.problem.settings().is_backward() { self.backward(plan, split) } else { self.forward(plan, split) }
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (x, classes) = (inputs.get("x"), self.x[1]);
        let label = |&target: &f64| Some(target as usize).filter(|_| Some(target as i64) != self.ignore_index);
        let labels: Vec<_> = inputs.get("target").iter().map(label).collect();
        let log_sum = |row: &[f64]| if FROM_LOGITS { log_sum_exp(row.iter().copied()) } else { 0.0 };
        let log_sums: Vec<_> = x.chunks(classes).map(log_sum).collect();
        let largest: Vec<_> = x.chunks(classes).map(|row| row.iter().copied().fold(f64::MIN, f64::max)).collect();
        let beyond_largest: Vec<_> =
            log_sums.iter().zip(&largest).map(|(log_sum, largest)| log_sum - largest).collect();
        let loss = |row: usize| labels[row].map_or(0.0, |label| log_sums[row] - x[row * classes + label]);
        let counted = labels.iter().flatten().count();
        let (y, dy) = self.reduction.of((0..labels.len()).map(loss).collect(), counted, inputs.get("dy"));
        Reference::default().all("y", y).all("statistics", [largest, beyond_largest].concat()).each("dx", move |at| {
            let row = at / classes;
            let share = if FROM_LOGITS { (x[at] - log_sums[row]).exp() } else { 0.0 };
            labels[row].map_or(0.0, |label| (share - f64::from(at % classes == label)) * dy[row])
        })
    }
}
