//! Seeded random tensors and dropout. Each element is a function of the seed and its row-major position.

use serde::{Deserialize, Serialize};

use super::shared::{Entry, philox};
use crate::engines::map::{Formula, Split, tuned_by_split};
use crate::error::{Result, ensure};
use crate::ops::shared::samples;
use crate::plan::{
    Declared, Domain, Fields, HostTensors, Operand, Operation, PlanBuilder, Problem, Random, Reference, Settings,
    Signature, cl_source,
};
use crate::shape::element_count;

pub const OPERATIONS: &[Entry] =
    &[Entry::of::<UniformFields>(), Entry::of::<NormalFields>(), Entry::of::<DropoutFields>()];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UniformFields {
    pub y: Vec<usize>,
    #[serde(default)]
    pub low: f64,
    #[serde(default = "one")]
    pub high: f64,
    #[serde(default)]
    pub seed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NormalFields {
    pub y: Vec<usize>,
    #[serde(default)]
    pub mean: f64,
    #[serde(default = "one")]
    pub deviation: f64,
    #[serde(default)]
    pub seed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DropoutFields {
    pub x: Vec<usize>,
    /// The chance that an element is dropped.
    pub p: f64,
    #[serde(default)]
    pub seed: u64,
}

fn one() -> f64 {
    1.0
}

fn check_count(shape: &[usize]) -> Result<()> {
    ensure!(
        element_count(shape)? < 1 << 31,
        "too large: {shape:?} has 2^31 elements or more; give each part its own seed"
    );
    Ok(())
}

/// Writes `value`, which may use the problem's scalars and the element's position `at`, to the operand `output`.
/// The statements `setup` run first.
fn draw(plan: &mut PlanBuilder<'_>, split: &Split, output: &str, value: &str, setup: &str) -> Result<()> {
    let (split, shape) = (split.begin(plan)?, plan.operand(output)?.spec.shape().to_vec());
    // The generator is long: Intel's compiler will not unroll a batch of it, and then keeps the batch in memory.
    let split = if split.is_tiled() { Split { batch: 1, ..split } } else { split };
    let formula = Formula::reading(plan, value)?.position("at", &shape)?.gradient(plan, output, value);
    formula.setup(setup).using(cl_source!("random/philox.cl")).using(cl_source!("random/range.cl")).map(plan, split)
}

fn output_only(shape: &[usize], settings: &Settings, seed: u64) -> Result<Signature> {
    Ok(Signature::new([Operand::output("y", settings.dtype, shape)?.any_strides()]).scalar("seed", seed.into()))
}

fn fraction(bits: u32) -> f64 {
    f64::from(bits >> 8) / f64::from(1 << 24)
}

impl Fields for UniformFields {
    const OP: &'static str = "uniform";
    const OPERANDS: &'static [Declared] = Declared::ONLY_Y;
    const SCALARS: &'static [(&'static str, Domain)] =
        &[("seed", Domain::Bits), ("low", Domain::Finite), ("high", Domain::Finite)];
    const MIXES_DTYPES: bool = true;
    const HAS_BACKWARD: bool = false;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        let Self { low, high, .. } = *self;
        ensure!(
            low <= high && (high as f32 - low as f32).is_finite(),
            "low {low} and high {high} must be a finite range"
        );
        check_count(&self.y).map(|()| self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        Self { y: samples::shape(random, 0..=3), low: -random.f64(), high: 2.0, seed: random.u64(..) }
    }

    fn ragged(&self) -> Self {
        Self { y: samples::ragged(&self.y), ..*self }
    }
}

impl Operation for UniformFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        Ok(output_only(&self.y, settings, self.seed)?.scalar("low", self.low.into()).scalar("high", self.high.into()))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let setup = format!("const float2 range = range_in_{}(low, high);", plan.problem.dtype());
        draw(plan, split, "y", "clamp(low + (high - low) * draw_uniform(at, seed), range.s0, range.s1)", &setup)
    }

    fn reference<'a>(&'a self, _: &'a Problem, _: &'a HostTensors) -> Reference<'a> {
        Reference::default().each("y", |at| self.low + (self.high - self.low) * fraction(philox(at, self.seed)[0]))
    }
}

impl Fields for NormalFields {
    const OP: &'static str = "normal";
    const OPERANDS: &'static [Declared] = Declared::ONLY_Y;
    const SCALARS: &'static [(&'static str, Domain)] =
        &[("seed", Domain::Bits), ("mean", Domain::Finite), ("deviation", Domain::Finite)];
    const MIXES_DTYPES: bool = true;
    const HAS_BACKWARD: bool = false;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        ensure!(self.mean.is_finite(), "mean must be finite, not {}", self.mean);
        ensure!((0.0..f64::INFINITY).contains(&self.deviation), "deviation must be 0 or more, not {}", self.deviation);
        check_count(&self.y).map(|()| self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        Self { y: samples::shape(random, 0..=3), mean: random.f64(), deviation: 0.5, seed: random.u64(..) }
    }

    fn ragged(&self) -> Self {
        Self { y: samples::ragged(&self.y), ..*self }
    }
}

impl Operation for NormalFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let signature = output_only(&self.y, settings, self.seed)?;
        Ok(signature.scalar("mean", self.mean.into()).scalar("deviation", self.deviation.into()))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        draw(plan, split, "y", "mean + deviation * draw_normal(at, seed)", "")
    }

    fn reference<'a>(&'a self, _: &'a Problem, _: &'a HostTensors) -> Reference<'a> {
        Reference::default().each("y", |at| {
            let [tail, angle] = philox(at, self.seed);
            let radius = (-2.0 * (f64::from((tail | 1) as f32) / 2f64.powi(32)).ln()).sqrt();
            self.mean + self.deviation * radius * (std::f64::consts::TAU * fraction(angle)).cos()
        })
    }
}

impl Fields for DropoutFields {
    const OP: &'static str = "dropout";
    const OPERANDS: &'static [Declared] = Declared::X_TO_Y;
    const SCALARS: &'static [(&'static str, Domain)] = &[("seed", Domain::Bits), ("p", Domain::Share)];
    const MIXES_DTYPES: bool = true;
    const USES_LAYOUT: bool = true;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        ensure!((0.0..=1.0).contains(&self.p), "p must be from 0 to 1, not {}", self.p);
        check_count(&self.x).map(|()| self.clone())
    }

    fn sample(random: &mut Random) -> Self {
        Self { x: samples::shape(random, 0..=4), p: 0.9 * random.f64(), seed: random.u64(..) }
    }

    fn ragged(&self) -> Self {
        Self { x: samples::ragged(&self.x), ..*self }
    }
}

impl Operation for DropoutFields {
    tuned_by_split!();

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let (x, y) = (Operand::input("x", settings.dtype, &self.x)?, Operand::output("y", settings.dtype, &self.x)?);
        let operands = [x.gradient_may_be(&["dy"]), y.may_be(&["x"])];
        let operands = operands.map(|operand| operand.layout(settings.layout).any_strides());
        Ok(Signature::new(operands).scalar("seed", self.seed.into()).scalar("p", self.p.into()))
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, split: &Split) -> Result<()> {
        let (input, output) = if plan.problem.settings().is_backward() { ("dy", "dx") } else { ("x", "y") };
        draw(
            plan,
            split,
            output,
            &format!("draw_uniform(at, seed) < p ? (realv)0.0f : {input} * (1.0f / (1.0f - p))"),
            "",
        )
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let p = f64::from(self.p as f32);
        let thinned = move |name: &'static str| {
            move |at| if fraction(philox(at, self.seed)[0]) < p { 0.0 } else { inputs.get(name)[at] / (1.0 - p) }
        };
        Reference::default().each("y", thinned("x")).each("dx", thinned("dy"))
    }
}

#[cfg(test)]
mod tests {
    use super::philox;

    /// The known answers that the generator's authors publish with Random123.
    #[test]
    fn the_host_generator_is_philox() {
        assert_eq!(philox(0, 0), [0xff1d_ae59, 0x6cd1_0df2]);
        assert_eq!(philox(0xffff_ffff, u64::MAX), [0x2c3f_628b, 0xab4f_d7ad]);
        assert_eq!(philox(0x243f_6a88, 0x85a3_08d3_1319_8a2e), [0xdd7c_e038, 0xf62a_4c12]);
    }
}
