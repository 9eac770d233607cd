//! The operation `gradient_norm`: all that comes between a backward pass and an optimiser's step.
//!
//! It leaves the gradients as they are. The step unscales and clips them as it reads them, by `gradient_scale`.

use serde::{Deserialize, Serialize};

use super::list::{self, Shapes};
use crate::dtype::DType;
use crate::engines::map::{Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::plan::{
    Arg, Buffer, Declared, Domain, Fields, HostTensors, Kernel, Operand, Operation, PlanBuilder, Problem, Random,
    Reference, Role, Settings, Signature, Values, View, cl_source,
};

const GROUP_SOURCE: &str = cl_source!("user/group.cl");

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GradientNormFields {
    pub gradient: Shapes,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_norm: Option<f64>,
    /// With this there are the operands `scale` and `good_steps`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss_scale: Option<LossScaling>,
    /// Whether there are the operands `steps`, which counts those not skipped, and `step`, the number of this one.
    #[serde(default)]
    pub counts_steps: bool,
}

/// The scale is multiplied by `backoff` after an overflow, and by `growth` after `interval` steps without one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LossScaling {
    pub growth: f64,
    pub backoff: f64,
    pub interval: u32,
}

impl Default for LossScaling {
    fn default() -> Self {
        Self { growth: 2.0, backoff: 0.5, interval: 2000 }
    }
}

impl Fields for GradientNormFields {
    const OP: &'static str = "gradient_norm";
    const OPERANDS: &'static [Declared] = &[
        Declared::input("gradient").numbered(),
        Declared::output("norm").fixed_dtype(),
        Declared::output("skip").fixed_dtype(),
        Declared::output("gradient_scale").fixed_dtype(),
        Declared::updated("scale").fixed_dtype().optional(),
        Declared::updated("good_steps").fixed_dtype().optional(),
        Declared::updated("steps").fixed_dtype().optional(),
        Declared::output("step").fixed_dtype().optional(),
    ];
    const SCALARS: &'static [(&'static str, Domain)] = &[("max_norm", Domain::Positive)];
    const MIXES_DTYPES: bool = true;
    const HAS_BACKWARD: bool = false;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        list::check_count("gradient", &self.gradient)?;
        self.max_norm.take_if(|&mut most| most == f64::INFINITY);
        if let Some(most) = self.max_norm {
            ensure!(most > 0.0, "max_norm must be above 0, not {most}");
        }
        let LossScaling { growth, backoff, interval } = self.loss_scale.unwrap_or_default();
        ensure!(growth >= 1.0 && growth.is_finite(), "the loss scale's growth must be finite and from 1, not {growth}");
        ensure!(backoff > 0.0 && backoff <= 1.0, "the loss scale's backoff must be above 0 and up to 1, not {backoff}");
        ensure!((1..=1 << 30).contains(&interval), "the loss scale's interval must be from 1 to 2^30, not {interval}");
        Ok(self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        Self {
            gradient: list::sample(random),
            max_norm: random.bool().then(|| [0.5, 1e4][random.usize(..2)]),
            loss_scale: random.bool().then(|| LossScaling { interval: random.u32(1..9), ..LossScaling::default() }),
            counts_steps: random.bool(),
        }
    }

    fn ragged(&self) -> Self {
        Self { gradient: list::ragged(&self.gradient), ..*self }
    }
}

impl Operation for GradientNormFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let gradient =
            |(number, shape): (_, &Vec<_>)| Operand::input(&format!("gradient{number}"), settings.dtype, shape);
        let mut operands = self.gradient.iter().enumerate().map(gradient).collect::<Result<Vec<_>>>()?;
        let (is_scaled, counts) = (self.loss_scale.is_some(), self.counts_steps);
        for (is_present, role, name, dtype) in [
            (true, Role::Output, "norm", DType::F32),
            (true, Role::Output, "skip", DType::F32),
            (true, Role::Output, "gradient_scale", DType::F32),
            (is_scaled, Role::Updated, "scale", DType::F32),
            (is_scaled, Role::Updated, "good_steps", DType::I32),
            (counts, Role::Updated, "steps", DType::I64),
            (counts, Role::Output, "step", DType::I64),
        ] {
            operands.extend(is_present.then_some(Operand::new(role, name, dtype, &[1])?.values(Values::Positive)));
        }
        Ok(Signature { operands, scalars: self.max_norm.map(|most| ("max_norm", most.into())).into_iter().collect() })
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (split, problem) = (split.begin(plan)?, plan.problem);
        let buffer = |name| problem.view(name).map_or(Buffer::NONE, |View { buffer, .. }| buffer);
        let shared_bytes = split.group_size * DType::F32.size();
        // The scale, the sums and the sizes.
        let batches = list::batches(plan, split, &["gradient"], self.gradient.len(), 16 + 16 + 8)?;
        let sums = plan.scratch(DType::F32, &[batches.iter().map(list::Batch::groups).sum()])?;

        let mut next_sums = sums.buffer;
        for batch in batches {
            let kernel = batch
                .kernel("gradient_squares", &[GROUP_SOURCE, cl_source!("optimizer/gradient_squares.cl")])?
                .buffer(buffer("scale"))
                .buffer(next_sums)
                .define("HAS_LOSS_SCALE", self.loss_scale.is_some())
                .define("BATCH", split.batch);
            batch.launch(plan, kernel.declares_local(shared_bytes))?;
            next_sums = next_sums.advanced(batch.groups() * DType::F32.size());
        }

        let LossScaling { growth, backoff, interval } = self.loss_scale.unwrap_or_default();
        let parts = [GROUP_SOURCE, cl_source!("optimizer/judge_gradients.cl")];
        let kernel = ["norm", "skip", "gradient_scale", "scale", "good_steps", "steps", "step"]
            .map(buffer)
            .into_iter()
            .fold(Kernel::new("judge_gradients", DType::F32, &parts).buffer(sums.buffer), Kernel::buffer)
            .arg(plan.scalar("max_norm").unwrap_or(Arg::constant(f64::INFINITY.into(), false)))
            .real(growth)
            .real(backoff)
            .size("pieces", sums.spec.len())
            .size("interval", interval)
            .define("HAS_LOSS_SCALE", self.loss_scale.is_some())
            .define("COUNTS_STEPS", self.counts_steps);
        plan.launch(kernel.declares_local(shared_bytes), 1, split.group_size)
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let old = |name| inputs.get(name).first().copied();
        let (scale, steps) = (old("scale").unwrap_or(1.0), old("steps").unwrap_or(0.0));
        let gradients = (0..self.gradient.len()).flat_map(|number| inputs.get(&format!("gradient{number}")));
        let norm = gradients.map(|value| (value / scale).powi(2)).sum::<f64>().sqrt();
        let is_good = norm.is_finite();
        let clipped = self.max_norm.filter(|_| is_good).map_or(1.0, |most| (most / (norm + 1e-6)).min(1.0));

        let LossScaling { growth, backoff, interval } = self.loss_scale.unwrap_or_default();
        let (next_scale, good_steps) = match old("good_steps").unwrap_or(0.0) + 1.0 {
            _ if !is_good => (scale * backoff, 0.0),
            good_steps if good_steps >= f64::from(interval) => (scale * growth, 0.0),
            good_steps => (scale, good_steps),
        };
        let results = [
            ("norm", norm),
            ("skip", f64::from(!is_good)),
            ("gradient_scale", scale / clipped),
            ("scale", next_scale),
            ("good_steps", good_steps),
            ("steps", steps + f64::from(is_good)),
            ("step", steps + 1.0),
        ];
        results.into_iter().fold(Reference::default(), |all, (name, value)| all.all(name, vec![value]))
    }
}
