//! What an operation supplies.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Declared, Domain, HostTensors, Interface, PlanBuilder, Problem, Reference, Settings, Signature};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::Result;

pub type Random = fastrand::Rng;

/// An operation's own fields in a problem file. Derive serde with `deny_unknown_fields`.
pub trait Fields: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {
    /// The value of `op`.
    const OP: &'static str;
    /// Every operand that the forward pass may have. The first without a fixed dtype has the problem's.
    const OPERANDS: &'static [Declared];
    /// Every run-time scalar that it may have.
    const SCALARS: &'static [(&'static str, Domain)] = &[];
    const DTYPES: &'static [DType] = DType::COMMON_FLOATS;
    /// Whether the plan takes any of `DTYPES` for each operand, as the elementwise and reduction engines do.
    const MIXES_DTYPES: bool = false;
    const HAS_BACKWARD: bool = true;
    const USES_LAYOUT: bool = false;
    /// The values that the `algorithm` setting may take.
    const ALGORITHMS: &'static [&'static str] = &[];

    type Operation: Operation;

    /// Checks the fields, and rewrites them so that two spellings of one problem serialise alike.
    ///
    /// No whole number in them exceeds 2^40, but their products can overflow until `element_count` has passed them.
    fn validate(&mut self, settings: &Settings) -> Result<Self::Operation>;

    /// A small random problem with awkward sizes, for the checker.
    fn sample(random: &mut Random) -> Self;

    /// A small problem with the same options and sizes that divide by no tile, on which a tuned winner is checked.
    fn ragged(&self) -> Self;
}

impl Interface {
    pub const fn of<F: Fields>() -> &'static Self {
        &Self {
            op: F::OP,
            dtypes: F::DTYPES,
            mixes_dtypes: F::MIXES_DTYPES,
            has_backward: F::HAS_BACKWARD,
            uses_layout: F::USES_LAYOUT,
            algorithms: F::ALGORITHMS,
            operands: F::OPERANDS,
            scalars: F::SCALARS,
        }
    }
}

/// A validated problem: a pure function from device facts and parameters to a plan.
///
/// `problem` is always the one made from `self`. It holds the settings, and each operand's real strides.
pub trait Operation: Send + Sync + 'static {
    /// An enum with `#[serde(tag = "algorithm", deny_unknown_fields)]`, or a struct if there is one algorithm.
    /// A variant named `parts` marks a plan that only joins other problems, which are tuned in its place.
    /// Parameters come from profiles, so `plan` must refuse any values that it cannot run correctly.
    type Parameters: Serialize + DeserializeOwned;

    /// The operands of the forward pass, before `settings.dtypes` changes any. The backward pass's follow from them.
    fn signature(&self, settings: &Settings) -> Result<Signature>;

    /// The floating-point operations of the plain definition; 0 where memory traffic is the measure.
    fn flops(&self, _problem: &Problem) -> f64 {
        0.0
    }

    /// Good parameters without tuning. If they do not fit, the first in `space` that do are used.
    fn default(&self, problem: &Problem, device: &DeviceInfo) -> Self::Parameters;

    /// The parameters worth timing, likeliest first. Some may not fit.
    fn space(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Self::Parameters>;

    /// Adds the launches, or says why `parameters` do not fit. It is not called when every output is empty.
    fn plan(&self, plan: &mut PlanBuilder<'_>, parameters: &Self::Parameters) -> Result<()>;

    /// The plain definition, sharing no code with `plan`. With `accumulate`, the checker adds the old gradients.
    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a>;

    /// The largest error allowed in f32, as a share of an output's largest magnitude. A candidate that rounds more
    /// states its own with [`PlanBuilder::allow_error`].
    fn tolerance(&self) -> f64 {
        1e-5
    }
}

/// The parameters of an operation that has nothing of its own to tune.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parts {}
