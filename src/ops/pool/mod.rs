//! Max and average pooling, plain or adaptive, in one to three dimensions.

mod blocks;
mod fields;
mod reference;
mod sliding;

pub use fields::{AdaptiveAvgPoolFields, AdaptiveMaxPoolFields, AvgPoolFields, MaxPoolFields};

use super::shared::Entry;
use crate::dtype::DType;
use crate::engines::map::{Split, tuned_by_split};
use crate::error::Result;
use crate::plan::{HostTensors, Operand, Operation, PlanBuilder, Problem, Reference, Role, Settings, Signature};

pub const OPERATIONS: &[Entry] = &[
    Entry::of::<MaxPoolFields>(),
    Entry::of::<AvgPoolFields>(),
    Entry::of::<AdaptiveAvgPoolFields>(),
    Entry::of::<AdaptiveMaxPoolFields>(),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Max,
    Average { counts_padding: bool },
}

/// The windows along one spatial axis.
#[derive(Clone, Copy)]
struct Window {
    input: usize,
    output: usize,
    taps: usize,
    stride: usize,
    padding: usize,
    dilation: usize,
}

impl Window {
    /// From the first tap to the last.
    fn span(self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }

    /// From the start of the padding to the end of the last window.
    fn reach(self) -> usize {
        (self.output - 1) * self.stride + self.span()
    }
}

pub struct Pool {
    kind: Kind,
    /// Whether the windows differ in size. Only their `input` and `output` then apply.
    is_adaptive: bool,
    x: Vec<usize>,
    windows: Vec<Window>,
}

impl Pool {
    fn y(&self) -> Vec<usize> {
        self.x[..2].iter().copied().chain(self.windows.iter().map(|window| window.output)).collect()
    }
}

impl Operation for Pool {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let mut operands =
            vec![Operand::input("x", settings.dtype, &self.x)?, Operand::output("y", settings.dtype, &self.y())?];
        if self.kind == Kind::Max {
            operands.push(Operand::new(Role::Kept, "indices", DType::I32, &self.y())?);
        }
        let any_strides = self.is_in_blocks();
        Ok(Signature::new(
            operands.into_iter().map(|operand| Operand { any_strides, ..operand.layout(settings.layout) }),
        ))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let split = split.begin(plan)?;
        if self.is_in_blocks() { self.plan_blocks(plan, split) } else { self.plan_sliding(plan, split) }
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        reference::pool(self, inputs)
    }
}
