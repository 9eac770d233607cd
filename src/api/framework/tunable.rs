//! Tunes the defines of a user's kernel with the library's own search and profile.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::bench::time_runs;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, ensure_fits, invalid, unsupported};
use crate::plan::{
    Declared, Fields, HostTensors, Operand, Operation, Parameters, PlanBuilder, Problem, Random, Reference, Settings,
    Signature,
};
use crate::profile::Counted;
use crate::runtime::{Device, KernelSource, UserKernel};
use crate::tune::{self, Attempt, Calm, Failure, InProcess, Status, Terms, Testbed};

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
    /// one that is not is never used. If the times do not repeat, nothing is saved, and a warning is logged.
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
        let (launch, is_right, host) = (&mut launch, &mut is_right, InProcess::new(device));
        let mut testbed = UserTestbed { device, host, launched: HashSet::new(), build, launch, is_right };
        let terms = Terms { calm: Calm::Repeatable, ..Terms::for_device(device, budget)? };
        match tune::tune(&terms, &[Counted::once(problem)], &mut testbed, &mut |_| ())?.first().map(|one| &one.status) {
            Some(Status::Failed(why)) => return Err(invalid!("{} could not be tuned: {why}", choices.entry)),
            Some(Status::Disturbed) => log::warn!("the times of {} did not repeat, and were not saved", choices.entry),
            _ => {}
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

struct UserTestbed<'a> {
    device: &'a Device,
    /// Gives the clock and the probe.
    host: InProcess,
    launched: HashSet<Parameters>,
    build: &'a dyn Fn(&Parameters) -> Result<UserKernel>,
    launch: &'a mut dyn FnMut(&UserKernel) -> Result<()>,
    is_right: &'a mut dyn FnMut(&UserKernel) -> Result<bool>,
}

impl Testbed for UserTestbed<'_> {
    fn now(&self) -> Duration {
        self.host.now()
    }

    fn prepare(&mut self, _: &Problem) -> Attempt<()> {
        self.device.synchronize().map(Ok)
    }

    /// The tuner sees no kernels in an empty plan, so it never has any to compile ahead.
    fn compile(&mut self, _: &[Parameters]) -> Result<()> {
        Ok(())
    }

    fn time(&mut self, values: &Parameters, runs: usize) -> Attempt<f64> {
        self.device.flush()?;
        let time = (self.build)(values).and_then(|kernel| {
            let mut time = |runs| time_runs(self.device, runs, &mut || (self.launch)(&kernel));
            // A first run may include the driver's code generation.
            if self.launched.insert(values.clone()) {
                time(1)?;
            }
            time(runs)
        });
        Ok(time.map_err(Failure::while_planning))
    }

    fn probe(&mut self, steps: usize, count: usize) -> Result<Vec<f64>> {
        self.host.probe(steps, count)
    }

    fn verify(&mut self, _: &Problem, values: &Parameters) -> Attempt<()> {
        Ok(match (self.build)(values).and_then(|kernel| (self.is_right)(&kernel)) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Failure::Wrong("the caller's check failed".into())),
            Err(error) => Err(Failure::while_planning(error)),
        })
    }
}
