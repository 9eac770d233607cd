//! Plain and transposed convolution in one to three dimensions, with a fused epilogue.

mod algorithm;
mod direct;
mod fields;
mod geometry;
mod implicit;
mod job;
mod reference;
mod spectral;
mod turning;
mod winograd;

pub use algorithm::ConvAlgorithm;
pub use fields::{ConvFields, Padding, Sides};

use serde::{Deserialize, Serialize};

use self::geometry::{Extent, Geometry};
use self::job::{FilterGradient, Filtering, Job};
use super::shared::Entry;
use crate::device_info::DeviceInfo;
use crate::engines::fused_activation::FusedActivation;
use crate::engines::matrix::{Core, Epilogue};
use crate::error::{Result, ensure_fits, unsupported};
use crate::machine::{Estimate, ranked};
use crate::ops::shared::fused::{fused_operands, plan_factor_gradients, plan_fused_gradients};
use crate::plan::{HostTensors, Operand, Operation, PlanBuilder, Problem, Reference, Settings, Signature};

pub const OPERATIONS: &[Entry] = &[Entry::of::<ConvFields<false>>(), Entry::of::<ConvFields<true>>()];

/// The tolerance of plans that round more than a short plain sum does.
const COARSE_TOLERANCE: f64 = 5e-5;
const LONGEST_SHORT_SUM: f64 = 16384.0;

/// An algorithm that is expected to take this many times the best one's time gets a single candidate.
const HOPELESS: f64 = 2.5;
const CANDIDATES_FOR_EACH_ALGORITHM: usize = 96;

pub struct Conv {
    geometry: Geometry,
    transposed: bool,
    bias: bool,
    residual: bool,
    activation: FusedActivation,
    direct_sums: bool,
    /// The fields without the epilogue.
    bare: ConvFields<false>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "algorithm", rename_all = "snake_case", deny_unknown_fields)]
pub enum Parameters {
    Parts,
    ImplicitGemm {
        core: Core,
    },
    Pointwise {
        core: Core,
    },
    #[serde(rename = "winograd_2x2")]
    Winograd2x2(winograd::Winograd),
    #[serde(rename = "winograd_4x4")]
    Winograd4x4(winograd::Winograd),
    Direct(direct::Direct),
    Fft(crate::engines::fft::convolution::Tiling),
}

impl Parameters {
    fn algorithm(&self) -> Option<ConvAlgorithm> {
        Some(match self {
            Self::Parts => return None,
            Self::ImplicitGemm { .. } => ConvAlgorithm::ImplicitGemm,
            Self::Pointwise { .. } => ConvAlgorithm::Pointwise,
            Self::Winograd2x2(_) => ConvAlgorithm::Winograd2x2,
            Self::Winograd4x4(_) => ConvAlgorithm::Winograd4x4,
            Self::Direct(_) => ConvAlgorithm::Direct,
            Self::Fft(_) => ConvAlgorithm::Fft,
        })
    }
}

impl Conv {
    /// Why `algorithm` cannot compute this convolution, if it cannot.
    fn applies(&self, algorithm: ConvAlgorithm, settings: &Settings) -> Result<(), &'static str> {
        use ConvAlgorithm::*;
        let all = |holds: fn(&Extent) -> bool| self.geometry.own_extents().iter().all(holds);
        let is_dense = all(|extent| extent.stride == 1 && extent.dilation == 1);
        let (holds, need) = match algorithm {
            ImplicitGemm | Direct => return Ok(()),
            Pointwise => {
                (all(|extent| extent.taps == 1 && extent.padding == [0; 2]), "it needs a 1x1 filter and no padding")
            }
            Winograd2x2 | Winograd4x4 | Fft if self.direct_sums => return Err("direct_sums rules it out"),
            Winograd2x2 => (
                winograd::applies(&self.geometry, 2),
                "it needs a 1D or 2D filter with sides of 1, 3 or 5, stride 1 and dilation 1",
            ),
            Winograd4x4 => (
                winograd::applies(&self.geometry, 4),
                "it needs a 1D or 2D filter with sides of 1 or 3, stride 1 and dilation 1",
            ),
            Fft => (
                is_dense && !self.transposed && !settings.is_backward(),
                "it needs the forward pass of a plain convolution with stride 1 and dilation 1",
            ),
        };
        if holds { Ok(()) } else { Err(need) }
    }

    /// Whether `algorithm` needs [`COARSE_TOLERANCE`] for `problem`, which is a single job.
    fn rounds_coarsely(&self, algorithm: ConvAlgorithm, problem: &Problem) -> bool {
        use ConvAlgorithm::*;
        match algorithm {
            Winograd2x2 | Winograd4x4 | Fft => true,
            ImplicitGemm | Pointwise | Direct => {
                let result = problem.signature().operands.iter().find(|operand| operand.is_written());
                let terms = self.geometry.flops() / 2.0 / result.map_or(1, |result| result.spec.len().max(1)) as f64;
                terms > LONGEST_SHORT_SUM || self.activation.is_bounded()
            }
        }
    }

    /// The work that `problem` is, unless it is a backward pass made of parts.
    fn job(&self, problem: &Problem) -> Result<Job> {
        let (settings, geometry) = (problem.settings(), &self.geometry);
        let filtering = |spreads, source, epilogue| {
            let (source, filter) = (problem.view(source)?, problem.view("w")?);
            Ok(Job::Filtering(Box::new(Filtering {
                spreads,
                source,
                filter,
                is_packed_once: settings.packed,
                epilogue,
            })))
        };
        if !settings.is_backward() {
            return filtering(self.transposed, "x", Epilogue::fused(problem, 1, self.activation)?);
        }
        let outputs = problem.signature().operands.iter().filter(|operand| operand.is_written()).count();
        ensure_fits!(
            outputs == 1 && self.activation == FusedActivation::NONE,
            "these gradients are more than one pass"
        );
        if let Ok(dx) = problem.view("dx") {
            return filtering(!self.transposed, "dy", Epilogue::storing(dx.into(), settings.accumulate));
        }
        let (input, output) = if self.transposed { ("dy", "x") } else { ("x", "dy") };
        Ok(Job::FilterGradient(Box::new(FilterGradient {
            input: geometry.image(problem.view(input)?),
            output_gradient: geometry.image(problem.view(output)?),
            images: [problem.view(input)?, problem.view(output)?],
            gradient: problem.view("dw")?,
            accumulate: settings.accumulate,
            walks: job::walks(geometry),
        })))
    }

    fn candidates(
        &self,
        algorithm: ConvAlgorithm,
        job: &Job,
        settings: &Settings,
        device: &DeviceInfo,
    ) -> Vec<Estimate<Parameters>> {
        use ConvAlgorithm::*;
        fn wrap<T>(estimates: Vec<Estimate<T>>, variant: fn(T) -> Parameters) -> Vec<Estimate<Parameters>> {
            estimates
                .into_iter()
                .map(|Estimate { cycles, choice }| Estimate { cycles, choice: variant(choice) })
                .collect()
        }
        let (geometry, limit) = (&self.geometry, settings.scratch_limit.unwrap_or(device.default_scratch_limit()));
        let is_forced = settings.algorithm.is_some();
        match algorithm {
            Pointwise => {
                wrap(implicit::candidates(geometry, job, settings, device), |core| Parameters::Pointwise { core })
            }
            Winograd2x2 => wrap(winograd::candidates(geometry, job, 2, device, limit), Parameters::Winograd2x2),
            Winograd4x4 => wrap(winograd::candidates(geometry, job, 4, device, limit), Parameters::Winograd4x4),
            Direct => wrap(direct::candidates(geometry, job, device, is_forced), Parameters::Direct),
            Fft => wrap(spectral::candidates(self, device, is_forced), Parameters::Fft),
            ImplicitGemm => {
                wrap(implicit::candidates(geometry, job, settings, device), |core| Parameters::ImplicitGemm { core })
            }
        }
    }

    fn plan_gradients(&self, plan: &mut PlanBuilder<'_>) -> Result<()> {
        ensure_fits!(self.job(plan.problem).is_err(), "no parameters fit this convolution");
        if self.activation != FusedActivation::NONE {
            // The activation's slopes come from a forward pass, which may have run by a coarser algorithm.
            plan.allow_error(COARSE_TOLERANCE);
        }
        let of_sum = plan_fused_gradients(plan, 1, self.activation)?;
        match self.transposed {
            true => plan_factor_gradients(plan, &self.bare.clone().retagged::<true>(), ["x", "w"], &of_sum),
            false => plan_factor_gradients(plan, &self.bare, ["x", "w"], &of_sum),
        }
    }
}

impl Operation for Conv {
    type Parameters = Parameters;

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let (mut x, mut y) = (self.geometry.input_shape(), self.geometry.output_shape());
        if self.transposed {
            std::mem::swap(&mut x, &mut y);
        }
        let laid = |operand: Operand| operand.layout(settings.layout).any_strides();
        let w = Operand::input("w", settings.dtype, &self.geometry.filter_shape())?.weights();
        let mut operands = vec![laid(Operand::input("x", settings.dtype, &x)?), laid(w)];
        let result = laid(Operand::output("y", settings.dtype, &y)?);
        operands.extend(fused_operands(result, self.bias.then_some(y[1]), self.residual, self.activation)?);
        Ok(Signature::new(operands))
    }

    fn flops(&self, problem: &Problem) -> f64 {
        self.geometry.flops() * ["dx", "dw"].iter().filter(|name| problem.operand(name).is_some()).count().max(1) as f64
    }

    fn default(&self, problem: &Problem, device: &DeviceInfo) -> Parameters {
        self.space(problem, device).into_iter().next().unwrap_or(Parameters::Parts)
    }

    fn space(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Parameters> {
        let Ok(job) = self.job(problem) else { return Vec::new() };
        let settings = problem.settings();
        let applies = |algorithm| self.applies(algorithm, settings).is_ok();
        let wanted = |&algorithm: &ConvAlgorithm| match ConvAlgorithm::forced_by(settings) {
            Some(forced) => forced == algorithm,
            // Where pointwise applies, implicit GEMM would be the very same kernels.
            None => {
                applies(algorithm) && !(algorithm == ConvAlgorithm::ImplicitGemm && applies(ConvAlgorithm::Pointwise))
            }
        };
        let algorithms = ConvAlgorithm::ALL.into_iter().filter(wanted);
        let lists: Vec<_> = algorithms.map(|algorithm| self.candidates(algorithm, &job, settings, device)).collect();
        let best =
            lists.iter().filter_map(|list| list.first()).map(|estimate| estimate.cycles).fold(f64::MAX, f64::min);
        let trimmed = |list: Vec<Estimate<Parameters>>| {
            // With a scratch limit, any candidate may be the only one that fits.
            let is_hopeless = list.first().is_some_and(|first| first.cycles > HOPELESS * best);
            let kept = if settings.scratch_limit.is_some() {
                usize::MAX
            } else if is_hopeless {
                1
            } else {
                CANDIDATES_FOR_EACH_ALGORITHM
            };
            list.into_iter().take(kept)
        };
        ranked(lists.into_iter().flat_map(trimmed).collect()).into_iter().map(|estimate| estimate.choice).collect()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, parameters: &Parameters) -> Result<()> {
        let (geometry, problem) = (&self.geometry, plan.problem);
        let Some(algorithm) = parameters.algorithm() else { return self.plan_gradients(plan) };
        let refusal = |reason| unsupported!("algorithm {} does not apply: {reason}", algorithm.name());
        self.applies(algorithm, problem.settings()).map_err(refusal)?;
        let job = self.job(problem)?;
        if self.rounds_coarsely(algorithm, problem) {
            plan.allow_error(COARSE_TOLERANCE);
        }
        match parameters {
            Parameters::Parts => self.plan_gradients(plan),
            Parameters::ImplicitGemm { core } | Parameters::Pointwise { core } => {
                implicit::plan(plan, geometry, &job, core)
            }
            Parameters::Winograd2x2(winograd) => winograd.plan(plan, geometry, &job, 2),
            Parameters::Winograd4x4(winograd) => winograd.plan(plan, geometry, &job, 4),
            Parameters::Direct(direct) => direct.plan(plan, geometry, &job),
            Parameters::Fft(tiling) => spectral::plan(plan, self, tiling),
        }
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        reference::reference(self, problem, inputs)
    }
}
