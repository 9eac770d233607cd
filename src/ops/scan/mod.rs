//! The operation `scan`: cumulative sums, products and extremes along one axis.

mod passes;
mod reference;

use serde::{Deserialize, Serialize};

use super::shared::{Entry, check_result_dtype, product_tolerance, samples};
use crate::dtype::DType;
use crate::engines::fold::Reduction;
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Role, Settings,
    Signature, Values,
};
use crate::shape::resolve_axis;

pub const OPERATIONS: &[Entry] = &[Entry::of::<ScanFields>()];

/// What a scan gives at each element, of that element and all those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cumulative {
    /// Their sum. Integers and bools are exact, and give i64.
    Sum,
    /// Their product, likewise.
    Prod,
    /// The largest, or NaN if there is one. The last of equals has the index, and takes the gradient.
    Max,
    /// The smallest, likewise.
    Min,
    /// The logarithm of the sum of their exponentials.
    LogSumExp,
}

impl Cumulative {
    fn reduction(self) -> Reduction {
        match self {
            Self::Sum => Reduction::Sum,
            Self::Prod => Reduction::Prod,
            Self::Max => Reduction::Max,
            Self::Min => Reduction::Min,
            Self::LogSumExp => Reduction::LogSumExp,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScanFields {
    pub x: Vec<usize>,
    #[serde(rename = "fn")]
    pub function: Cumulative,
    #[serde(default = "last_axis")]
    pub axis: i64,
    #[serde(default)]
    pub exclusive: bool,
    #[serde(default)]
    pub reverse: bool,
}

fn last_axis() -> i64 {
    -1
}

impl Fields for ScanFields {
    const OP: &'static str = "scan";
    const OPERANDS: &'static [Declared] =
        &[Declared::input("x"), Declared::output("y"), Declared::kept("indices").fixed_dtype()];
    const DTYPES: &'static [DType] = DType::EVERY;
    const MIXES_DTYPES: bool = true;
    type Operation = Self;

    fn validate(&mut self, settings: &Settings) -> Result<Self> {
        self.axis = resolve_axis("axis", self.axis, self.x.len())? as i64;
        let (reduction, length) = (self.function.reduction(), self.length());
        let has_neutral = matches!(self.function, Cumulative::Sum | Cumulative::Prod);
        ensure!(has_neutral || !self.exclusive, "exclusive is for sum and prod, not for {}", reduction.name());
        ensure!(!reduction.is_extreme() || length < 1 << 31, "too large: {} over {length} elements", reduction.name());
        let x = settings.dtypes.get("x").copied().unwrap_or(settings.dtype);
        check_result_dtype(settings, reduction.result_dtype(x), true).map(|()| self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        use Cumulative::*;
        let ((x, axis), choice) = (samples::shape_and_axis(random), random.usize(..7));
        let function = [Sum, Sum, Sum, Prod, Max, Min, LogSumExp][choice];
        Self { x, function, axis: axis as i64, exclusive: choice < 4 && random.bool(), reverse: random.bool() }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl ScanFields {
    /// Only for validated fields.
    fn length(&self) -> usize {
        self.x[self.axis as usize]
    }
}

impl Operation for ScanFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let reduction = self.function.reduction();
        let values = if self.function == Cumulative::Prod { Values::Factors } else { Values::Any };
        let x = Operand::input("x", settings.dtype, &self.x)?.values(values);
        let y = Operand::output("y", reduction.result_dtype(settings.dtype), &self.x)?.may_be(&["x"]);
        let indices = reduction.is_extreme().then_some(Operand::new(Role::Kept, "indices", DType::I64, &self.x)?);
        Ok(Signature::new([x, y].into_iter().chain(indices).map(Operand::any_strides)))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        if plan.problem.settings().is_backward() { self.backward(plan, split) } else { self.forward(plan, split) }
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        reference::scan(self, problem, inputs)
    }

    fn tolerance(&self) -> f64 {
        product_tolerance(if self.function == Cumulative::Prod { self.length() } else { 0 })
    }
}
