//! The operation that docs/architecture.md builds. It is compiled only for the tests below, which keep that page true.

use serde::{Deserialize, Serialize};

use super::shared::{Entry, samples};
use crate::device_info::DeviceInfo;
use crate::error::{Result, ensure};
use crate::plan::{
    Declared, Fields, HostTensors, Kernel, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature, cl_source,
};

pub const OPERATIONS: &[Entry] = &[Entry::of::<DiffFields>()];

/// The problem as JSON holds it: `{"op": "diff", "x": [3, 5]}`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiffFields {
    x: Vec<usize>,
}

/// The problem once it is known to be valid.
pub struct Diff {
    rows: usize,
    length: usize,
}

/// What the tuner may choose, and a profile holds.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    group_size: usize,
}

impl Fields for DiffFields {
    const OP: &'static str = "diff";
    const OPERANDS: &'static [Declared] = &[Declared::input("x"), Declared::output("y")];
    const HAS_BACKWARD: bool = false;
    type Operation = Diff;

    fn validate(&mut self, _: &Settings) -> Result<Diff> {
        ensure!(self.x.len() == 2 && self.x[1] > 0, "x must be [rows, length] with a length from 1, not {:?}", self.x);
        Ok(Diff { rows: self.x[0], length: self.x[1] })
    }

    fn sample(random: &mut Random) -> Self {
        Self { x: samples::shape(random, 2..=2) }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x) }
    }
}

impl Operation for Diff {
    type Parameters = Parameters;

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let x = Operand::input("x", settings.dtype, &[self.rows, self.length])?;
        Ok(Signature::new([x, Operand::output("y", settings.dtype, &[self.rows, self.length - 1])?]))
    }

    fn default(&self, _: &Problem, device: &DeviceInfo) -> Parameters {
        Parameters { group_size: device.max_group_size.min(256) }
    }

    fn space(&self, _: &Problem, _: &DeviceInfo) -> Vec<Parameters> {
        [256, 64].map(|group_size| Parameters { group_size }).into()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, &Parameters { group_size }: &Parameters) -> Result<()> {
        ensure!(group_size > 0, "group_size must be at least 1");
        let (x, y) = (plan.operand("x")?, plan.operand("y")?);
        let kernel = Kernel::new("diff", x.spec.dtype(), &[cl_source!("tutorial.cl")])
            .buffer(x.buffer)
            .buffer(y.buffer)
            .size("results", y.spec.len())
            .divisor("row_length", self.length - 1);
        plan.launch(kernel, y.spec.len().div_ceil(group_size), group_size)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let pairs = inputs.get("x").chunks(self.length).flat_map(|row| row.windows(2));
        Reference::default().all("y", pairs.map(|pair| pair[1] - pair[0]).collect())
    }
}

#[cfg(test)]
mod tests {
    use crate::DeviceOptions;
    use crate::check::{check_problem, random_problem};

    #[test]
    fn the_page_shows_this_code() {
        let page = include_str!("../../docs/architecture.md");
        let code = include_str!("tutorial.rs").split_once("\n\n").unwrap().1.split_once("\n#[cfg(test)]").unwrap().0;
        assert!(page.contains(&code.replace("tutorial.cl", "diff.cl")));
        assert!(page.contains(include_str!("../../cl_kernels/tutorial.cl")));
    }

    #[test]
    fn the_operation_passes_the_checker() {
        let device = DeviceOptions::from_env().without_profile().open().unwrap();
        for seed in 0..3 {
            let problem = random_problem(&super::OPERATIONS[0], device.planning_info(), seed).unwrap();
            assert_eq!(check_problem(&device, &problem, seed, 0).unwrap(), [""; 0]);
        }
    }
}
