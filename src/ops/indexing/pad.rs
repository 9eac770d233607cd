//! Adds elements before and after the last axes, or takes them away.

use serde::{Deserialize, Serialize};

use super::literal::{FILL_SCALARS, Literal};
use super::resample::{LEVELS, Resampling};
use super::shift::Shift;
use crate::dtype::DType;
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::plan::{
    Buffer, Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference,
    Settings, Signature, cl_source,
};
use crate::shape::unravel;

/// What [`Pad`](crate::Pad) puts in the new elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PadMode {
    /// One value.
    #[default]
    Constant,
    /// The mirror image about the edge element: 3 2 | 1 2 3. The padding must be shorter than the axis.
    Reflect,
    /// The edge element: 1 1 | 1 2 3.
    Replicate,
    /// The other end: 2 3 | 1 2 3. The padding must be no longer than the axis.
    Circular,
}

impl PadMode {
    /// Its name in `shift.cl` and `padding_taps.cl`.
    fn kernel_name(self) -> &'static str {
        match self {
            Self::Constant => "CONSTANT",
            Self::Reflect => "REFLECT",
            Self::Replicate => "REPLICATE",
            Self::Circular => "CIRCULAR",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PadFields {
    pub x: Vec<usize>,
    /// Before and after, for each of the last axes. A negative number crops.
    pub padding: Vec<[i64; 2]>,
    #[serde(default)]
    pub mode: PadMode,
    #[serde(default = "Literal::zero")]
    pub value: Literal,
}

impl Fields for PadFields {
    const OP: &'static str = "pad";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const SCALARS: &'static [(&'static str, Domain)] = FILL_SCALARS;
    const DTYPES: &'static [DType] = DType::EVERY;
    const USES_LAYOUT: bool = true;
    type Operation = Self;

    fn validate(&mut self, settings: &Settings) -> Result<Self> {
        let Self { x, padding, value, .. } = self;
        ensure!(!x.is_empty() && padding.len() <= x.len(), "padding {padding:?} needs more axes than x {x:?} has");
        padding.splice(..0, vec![[0, 0]; x.len() - padding.len()]);
        value.resolve_element("value", settings.dtype)?;
        for axis in self.padded_axes() {
            let (size, sides, mode) = (self.x[axis] as i64, self.padding[axis], self.mode);
            ensure!(
                size + sides[0].min(0) + sides[1].min(0) >= 0,
                "padding {sides:?} crops more than an axis of {size}"
            );
            let longest = match mode {
                PadMode::Reflect => size - 1,
                PadMode::Circular => self.copied(axis).len() as i64,
                PadMode::Replicate if size == 0 => 0,
                PadMode::Replicate | PadMode::Constant => i64::MAX,
            };
            ensure!(
                sides[0].max(sides[1]) <= longest,
                "padding {sides:?} is too long for {mode:?} on an axis of {size}"
            );
        }
        let count = self.padded_axes().len();
        ensure!(
            count <= LEVELS || !settings.is_backward(),
            "in a backward pass, padding may change at most {LEVELS} axes, not {count}"
        );
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        let x: Vec<_> = (0..random.usize(1..=4)).map(|_| [1, 3, 4, 8, 13][random.usize(..5)]).collect();
        let padding = (0..random.usize(1..=x.len())).map(|_| [random.i64(-1..4), random.i64(-1..3)]).collect();
        let mode = [PadMode::Constant, PadMode::Reflect, PadMode::Replicate, PadMode::Circular][random.usize(..4)];
        Self { x, padding, mode, value: Literal::Real(3.0 * random.f64()) }
    }

    fn ragged(&self) -> Self {
        let x = self.x.iter().map(|&size| size.min(size % 8 + 8)).collect();
        Self { x, padding: self.padding.iter().map(|sides| sides.map(|side| side.clamp(-1, 5))).collect(), ..*self }
    }
}

impl PadFields {
    fn padded_axes(&self) -> Vec<usize> {
        (0..self.x.len()).filter(|&axis| self.padding[axis] != [0, 0]).collect()
    }

    fn y(&self) -> Vec<usize> {
        self.x
            .iter()
            .zip(&self.padding)
            .map(|(&size, [before, after])| (before + size as i64 + after) as usize)
            .collect()
    }

    /// The part of an axis that new elements may copy. As in PyTorch, only circular padding is of the cropped axis.
    fn copied(&self, axis: usize) -> std::ops::Range<usize> {
        let cropped = self.padding[axis].map(|side| if self.mode == PadMode::Circular { (-side).max(0) } else { 0 });
        cropped[0] as usize..self.x[axis] - cropped[1] as usize
    }

    /// For the reference: the element of x that element `index` of y copies.
    fn origin(&self, index: usize, y: &[usize]) -> Option<usize> {
        let mut origin = 0;
        for ((at, &size), &[before, after]) in unravel(index, y).into_iter().zip(&self.x).zip(&self.padding) {
            let (at, last, first_kept) = (at as i64 - before, size as i64 - 1, -before.min(0));
            let inside = match self.mode {
                PadMode::Constant => (0..=last).contains(&at).then_some(at)?,
                PadMode::Reflect => last - (last - at.abs()).abs(),
                PadMode::Replicate => at.clamp(0, last),
                PadMode::Circular => first_kept + (at - first_kept).rem_euclid(last + 1 - first_kept + after.min(0)),
            };
            origin = origin * size + inside as usize;
        }
        Some(origin)
    }

    fn plan_forward(&self, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
        let (mut x, mut before) = (plan.operand("x")?, vec![None; self.x.len()]);
        for axis in self.padded_axes() {
            let copied = self.copied(axis);
            x.buffer = x.buffer.advanced(copied.start * x.spec.strides()[axis] * x.spec.dtype().size());
            x.spec.shape[axis] = copied.len();
            before[axis] = Some(self.padding[axis][0] + copied.start as i64);
        }
        let fill = (self.mode == PadMode::Constant).then(|| plan.scalar(self.value.scalar(FILL_SCALARS).0));
        let shift = Shift { mode: self.mode.kernel_name(), before: &before, fill: fill.transpose()? };
        shift.launch(plan, split, &x, &plan.operand("y")?)
    }
}

impl Operation for PadFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let operands =
            [Operand::input("x", settings.dtype, &self.x)?, Operand::output("y", settings.dtype, &self.y())?];
        let (name, value) = self.value.scalar(FILL_SCALARS);
        Ok(Signature::new(operands.map(|operand| operand.layout(settings.layout).any_strides())).scalar(name, value))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        if !plan.problem.settings().is_backward() {
            return self.plan_forward(plan, split);
        }
        let resampling = Resampling::new(plan, &self.padded_axes())?;
        let replicas = |&axis: &usize| 1 + (self.padding[axis][0].max(0) + self.padding[axis][1].max(0)) as usize;
        let most_terms = if self.mode == PadMode::Replicate {
            resampling.axes.iter().map(replicas).fold(1, usize::saturating_mul)
        } else {
            27
        };
        let kernel = resampling
            .kernel(cl_source!("indexing/padding_taps.cl"), Buffer::NONE, most_terms)
            .text("MODE", self.mode.kernel_name())
            .sizes("before", &resampling.by_level(0, |axis| self.padding[axis][0]))
            .sizes("dropped", &resampling.by_level(0, |axis| self.copied(axis).start))
            .sizes("kept", &resampling.by_level(1, |axis| self.copied(axis).len()));
        resampling.launch(plan, split, kernel)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (x, y, mut dx) = (inputs.get("x"), self.y(), vec![0.0; inputs.get("x").len()]);
        for (index, dy) in inputs.get("dy").iter().enumerate() {
            self.origin(index, &y).into_iter().for_each(|at| dx[at] += dy);
        }
        let element = move |index| self.origin(index, &y).map_or(self.value.real(), |at| x[at]);
        Reference::default().each("y", element).all("dx", dx)
    }
}
