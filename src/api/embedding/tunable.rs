//! Tunes the defines of a user's kernel with the library's own search and profile.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, ensure_fits, invalid, unsupported};
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, Parameters, PlanBuilder, Problem, Random, Reference, Settings,
    Signature,
};
use crate::runtime::{Device, KernelSource, UserKernel};
use crate::tune::{Effort, Failure, Lab, Session, Status, Verdict};

const MOST_COMBINATIONS: usize = 4096;

/// A [`KernelSource`] with defines whose best values depend on the device.
///
/// docs/embedding.md has a complete example.
#[derive(Clone, Debug)]
#[must_use]
pub struct TunableKernel {
    source: KernelSource,
    choices: BTreeMap<String, Vec<usize>>,
    key: String,
}

impl TunableKernel {
    /// A kernel with nothing to choose yet.
    pub fn new(source: KernelSource) -> Self {
        Self { source, choices: BTreeMap::new(), key: String::new() }
    }

    /// Lets the macro `name` take any of `values`; the first is the default. `GROUP_SIZE` sets a group of one dimension.
    pub fn choose(mut self, name: impl Into<String>, values: &[usize]) -> Self {
        self.choices.insert(name.into(), values.into());
        self
    }

    /// Names the use, such as its sizes. Each key has its own entry in the profile.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: key.into(), ..self }
    }

    /// Compiles with the profile's values, or else the first that the device can run. It never tunes.
    pub fn build(&self, device: &Device) -> Result<UserKernel> {
        let (choices, problem) = self.problem(device)?;
        for candidate in device.profiles().tuned(&problem) {
            match self.build_with(device, &choices, &candidate.parameters) {
                Ok(kernel) => return Ok(kernel),
                Err(error) => log::warn!("skipping the {} for {}: {error}", candidate.origin, choices.entry),
            }
        }
        let (profiles, space) = (device.profiles(), problem.space(device.planning_info()));
        let mut space = space.into_iter().filter(|values| !profiles.bans(&problem, values));
        let mut outcome = Err(unsupported!("tuning has rejected every choice of values for {}", choices.entry));
        // Only a limit is a reason to try other values: a mistake in the source should be shown at once.
        while let (Err(Error::Unsupported(_)), Some(values)) = (&outcome, space.next()) {
            outcome = self.build_with(device, &choices, &values);
        }
        outcome
    }

    /// Searches for up to `budget`, saves the winner in the device's profile, and returns it.
    ///
    /// `launch` queues the work to be timed. `is_right` runs a winner once more and says whether its result is right;
    /// one that is not is never used.
    pub fn tune(
        &self,
        device: &Device,
        budget: Duration,
        mut launch: impl FnMut(&UserKernel) -> Result<()>,
        mut is_right: impl FnMut(&UserKernel) -> Result<bool>,
    ) -> Result<UserKernel> {
        let (choices, problem) = self.problem(device)?;
        self.build(device)?;
        let build = &|values: &Parameters| self.build_with(device, &choices, values);
        let mut lab = UserLab { device, start: Instant::now(), build, launch: &mut launch, is_right: &mut is_right };
        let outcomes = Session::for_device(device, budget)?.run(&[problem], &mut lab, &mut |_| ())?;
        if let Some(Status::Failed(why)) = outcomes.first().map(|outcome| &outcome.status) {
            return Err(invalid!("{} could not be tuned: {why}", choices.entry));
        }
        device.reload_profiles()?;
        self.build(device)
    }

    fn problem(&self, device: &Device) -> Result<(Choices, Problem)> {
        let checksum = xxhash_rust::xxh3::xxh3_64(self.source.assemble(device)?.as_bytes());
        let (entry, key, choices) = (self.source.entry.clone(), self.key.clone(), self.choices.clone());
        let choices = Choices { entry, source: format!("{checksum:016x}"), key, choices };
        Ok((choices.clone(), Problem::new(choices, Settings::default())?))
    }

    fn build_with(&self, device: &Device, choices: &Choices, values: &Parameters) -> Result<UserKernel> {
        let values = Values::deserialize(values).map_err(|error| invalid!("parameters: {error}"))?;
        choices.allow(&values)?;
        let define = |source: KernelSource, (name, value): (String, usize)| match name.as_str() {
            "GROUP_SIZE" => source.group(&[value]),
            _ => source.define(name, value),
        };
        values.into_iter().fold(self.source.clone(), define).build(device)
    }
}

type Values = BTreeMap<String, usize>;

/// A user's kernel as the tuner and the profile see it: an operation whose parameters are its defines.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Choices {
    entry: String,
    /// A checksum, so that edited source is tuned afresh.
    source: String,
    key: String,
    choices: BTreeMap<String, Vec<usize>>,
}

impl Choices {
    /// A profile is untrusted, so only values that the user offered reach the source.
    fn allow(&self, values: &Values) -> Result<()> {
        let offered = |(name, choices): (&String, &Vec<usize>)| values.get(name).is_some_and(|v| choices.contains(v));
        let allowed = values.len() == self.choices.len() && self.choices.iter().all(offered);
        ensure_fits!(allowed, "{values:?} is not among the choices");
        Ok(())
    }
}

impl Fields for Choices {
    const OP: &'static str = "user_kernel";
    const OPERANDS: &'static [Declared] = Declared::ONLY_Y;
    type Operation = Self;

    fn validate(&mut self, _: &Settings) -> Result<Self> {
        let count = self.choices.values().fold(1usize, |count, values| count.saturating_mul(values.len()));
        ensure!(
            (1..=MOST_COMBINATIONS).contains(&count),
            "the choices make {count} combinations, not 1 to {MOST_COMBINATIONS}"
        );
        Ok(self.clone())
    }

    fn sample(_: &mut Random) -> Self {
        <Self as Default>::default()
    }

    fn ragged(&self) -> Self {
        self.clone()
    }
}

/// The user's closures launch and judge, so the plan and the reference are empty.
impl Operation for Choices {
    type Parameters = Values;

    fn signature(&self, _: &Settings) -> Result<Signature> {
        Ok(Signature::new([Operand::output("y", DType::F32, &[1])?]))
    }

    fn default(&self, _: &Problem, _: &DeviceInfo) -> Values {
        self.choices.iter().map(|(name, values)| (name.clone(), values[0])).collect()
    }

    fn space(&self, _: &Problem, _: &DeviceInfo) -> Vec<Values> {
        self.choices.iter().fold(vec![Values::new()], |space, (name, values)| {
            let with = |partial: &Values, value| partial.clone().into_iter().chain([(name.clone(), value)]).collect();
            space.iter().flat_map(|partial| values.iter().map(move |&value| with(partial, value))).collect()
        })
    }

    fn plan(&self, _: &mut PlanBuilder<'_>, values: &Values) -> Result<()> {
        self.allow(values)
    }

    fn reference<'a>(&'a self, _: &'a Problem, _: &'a HostTensors) -> Reference<'a> {
        Reference::default()
    }
}

struct UserLab<'a> {
    device: &'a Device,
    start: Instant,
    build: &'a dyn Fn(&Parameters) -> Result<UserKernel>,
    launch: &'a mut dyn FnMut(&UserKernel) -> Result<()>,
    is_right: &'a mut dyn FnMut(&UserKernel) -> Result<bool>,
}

impl UserLab<'_> {
    fn shortest_run(&mut self, values: &Parameters, effort: Effort) -> Result<f64> {
        let kernel = (self.build)(values)?;
        let mut once = || -> Result<f64> {
            let start = Instant::now();
            (self.launch)(&kernel)?;
            self.device.synchronize()?;
            Ok(start.elapsed().as_secs_f64() * 1e6)
        };
        // A first run may include the driver's code generation.
        let (mut shortest, mut spent, mut runs) = (once()?, 0.0, 0);
        while runs < effort.runs || spent < effort.span_us {
            let time = once()?;
            (shortest, spent, runs) = (shortest.min(time), spent + time, runs + 1);
        }
        Ok(shortest)
    }
}

impl Lab for UserLab<'_> {
    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn prepare(&mut self, _: &Problem) -> Verdict<()> {
        self.device.synchronize().map(Ok)
    }

    fn time(&mut self, values: &Parameters, effort: Effort) -> Verdict<f64> {
        Ok(self.shortest_run(values, effort).map_err(Failure::from))
    }

    fn verify(&mut self, _: &Problem, values: &Parameters) -> Verdict<()> {
        Ok(match (self.build)(values).and_then(|kernel| (self.is_right)(&kernel)) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Failure::Wrong("the caller's check failed".into())),
            Err(error) => Err(error.into()),
        })
    }
}
