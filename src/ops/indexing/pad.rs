//! Adds elements before and after the last axes.

use serde::{Deserialize, Serialize};

use super::resample::{LEVELS, Resampling};
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::plan::{
    Arg, Buffer, Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference,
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
    /// Its name in `padding_taps.cl`.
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
    /// Before and after, for each of the last axes.
    pub padding: Vec<[usize; 2]>,
    #[serde(default)]
    pub mode: PadMode,
    #[serde(default, serialize_with = "write_value", deserialize_with = "read_value")]
    pub value: f64,
}

/// JSON has no infinity, which is a common value to pad with, so that is spelled "inf" or "-inf".
fn write_value<S: serde::Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if value.is_finite() { serializer.serialize_f64(*value) } else { serializer.collect_str(value) }
}

fn read_value<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    number.ok_or_else(|| serde::de::Error::custom(format!("expected a number, not {value}")))
}

impl Fields for PadFields {
    const OP: &'static str = "pad";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const SCALARS: &'static [(&'static str, Domain)] = &[("value", Domain::Real)];
    const USES_LAYOUT: bool = true;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        let Self { x, padding, mode, .. } = self;
        ensure!(!x.is_empty() && padding.len() <= x.len(), "padding {padding:?} needs more axes than x {x:?} has");
        padding.splice(..0, vec![[0, 0]; x.len() - padding.len()]);
        for (&size, sides) in x.iter().zip(&*padding).filter(|(_, sides)| **sides != [0, 0]) {
            let longest = match mode {
                PadMode::Reflect => size.saturating_sub(1),
                PadMode::Circular => size,
                PadMode::Replicate if size == 0 => 0,
                PadMode::Replicate | PadMode::Constant => usize::MAX,
            };
            ensure!(
                sides[0].max(sides[1]) <= longest,
                "padding {sides:?} is too long for {mode:?} on an axis of {size}"
            );
        }
        let count = self.padded_axes().len();
        ensure!(count <= LEVELS, "padding may change at most {LEVELS} axes, not {count}");
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        let x: Vec<_> = (0..random.usize(1..=4)).map(|_| [1, 3, 4, 8, 13][random.usize(..5)]).collect();
        let padding = (0..random.usize(1..=x.len().min(3))).map(|_| [random.usize(..4), random.usize(..3)]).collect();
        let mode = [PadMode::Constant, PadMode::Reflect, PadMode::Replicate, PadMode::Circular][random.usize(..4)];
        Self { x, padding, mode, value: random.f64() }
    }

    fn ragged(&self) -> Self {
        let x = self.x.iter().map(|&size| size.min(size % 8 + 8)).collect();
        Self { x, padding: self.padding.iter().map(|sides| sides.map(|side| side.min(5))).collect(), ..*self }
    }
}

impl PadFields {
    fn padded_axes(&self) -> Vec<usize> {
        (0..self.x.len()).filter(|&axis| self.padding[axis] != [0, 0]).collect()
    }

    fn y(&self) -> Vec<usize> {
        self.x.iter().zip(&self.padding).map(|(size, [before, after])| before + size + after).collect()
    }

    /// For the reference: the element of x that element `index` of y copies.
    fn origin(&self, index: usize, y: &[usize]) -> Option<usize> {
        let mut origin = 0;
        for ((at, &size), [before, _]) in unravel(index, y).into_iter().zip(&self.x).zip(&self.padding) {
            let (at, last) = (at as i64 - *before as i64, size as i64 - 1);
            let inside = match self.mode {
                PadMode::Constant => (0..=last).contains(&at).then_some(at)?,
                PadMode::Reflect => last - (last - at.abs()).abs(),
                PadMode::Replicate => at.clamp(0, last),
                PadMode::Circular => at.rem_euclid(last + 1),
            };
            origin = origin * size + inside as usize;
        }
        Some(origin)
    }
}

impl Operation for PadFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let operands =
            [Operand::input("x", settings.dtype, &self.x)?, Operand::output("y", settings.dtype, &self.y())?];
        Ok(Signature::new(operands.map(|operand| operand.layout(settings.layout).any_strides()))
            .scalar("value", self.value.into()))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, backward) = (split.begin(plan)?, plan.problem.settings().is_backward());
        let resampling = Resampling::new(plan, &self.padded_axes())?;
        let fill = if backward { Arg::constant(0.0.into(), false) } else { plan.scalar("value")? };
        let kernel = resampling
            .kernel(cl_source!("indexing/padding_taps.cl"), Buffer::NONE, fill)
            .text("MODE", self.mode.kernel_name())
            .define("BACKWARD", backward)
            .sizes("before", &resampling.by_level(0, |axis| self.padding[axis][0]))
            .sizes("unpadded", &resampling.by_level(1, |axis| self.x[axis]));
        resampling.launch(plan, split, kernel)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (x, y, mut dx) = (inputs.get("x"), self.y(), vec![0.0; inputs.get("x").len()]);
        for (index, dy) in inputs.get("dy").iter().enumerate() {
            self.origin(index, &y).into_iter().for_each(|at| dx[at] += dy);
        }
        Reference::default().each("y", move |index| self.origin(index, &y).map_or(self.value, |at| x[at])).all("dx", dx)
    }
}
