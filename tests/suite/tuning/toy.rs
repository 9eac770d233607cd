//! An operation whose search space the tests own: y = 2x, by two algorithms of 32 candidates each.

use clprim::internal::ops;
use clprim::internal::plan::{
    Declared, Fields, HostTensors, Kernel, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature,
};
use clprim::{DType, DeviceInfo, Result};
use serde::{Deserialize, Serialize};

const SOURCE: &str = "
KERNEL toy(INPUT(float, x), OUTPUT(float, y), const Sizes s) {
    OPEN(x);
    OPEN(y);
    for (index_t at = 0; at < s.length; at++) y[at] = 2 * x[at];
}";

#[derive(Clone, Serialize, Deserialize)]
struct Toy {
    x: Vec<usize>,
}

/// `unroll` changes the kernel, and `block` does not. A block of 0 leaves the last element unwritten.
#[derive(Serialize, Deserialize)]
pub struct Choice {
    pub algorithm: String,
    pub unroll: usize,
    pub block: usize,
}

pub fn toy(length: usize) -> Problem {
    ops::problem(Toy { x: vec![length] }, Settings::default()).unwrap()
}

impl Fields for Toy {
    const OP: &'static str = "toy";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        Self { x: vec![random.usize(1..50)] }
    }

    fn ragged(&self) -> Self {
        Self { x: vec![13] }
    }
}

impl Operation for Toy {
    type Parameters = Choice;

    fn signature(&self, _: &Settings) -> Result<Signature> {
        Ok(Signature::new([Operand::input("x", DType::F32, &self.x)?, Operand::output("y", DType::F32, &self.x)?]))
    }

    fn default(&self, _: &Problem, _: &DeviceInfo) -> Choice {
        Choice { algorithm: "plain".into(), unroll: 1, block: 1 }
    }

    fn space(&self, _: &Problem, _: &DeviceInfo) -> Vec<Choice> {
        let algorithm = |number| if number < 32 { "plain" } else { "clever" }.into();
        (0..64)
            .map(|number| Choice { algorithm: algorithm(number), unroll: number / 8 % 4 + 1, block: number % 8 + 1 })
            .collect()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, choice: &Choice) -> Result<()> {
        let kernel = Kernel::new("toy", DType::F32, &[SOURCE])
            .define("CLEVER", choice.algorithm == "clever")
            .define("STEPS", choice.unroll)
            .buffer(plan.operand("x")?.buffer)
            .buffer(plan.operand("y")?.buffer)
            .size("length", self.x[0] - usize::from(choice.block == 0));
        plan.launch(kernel, 1, 1)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        Reference::default().each("y", |index| 2.0 * inputs.get("x")[index])
    }
}
