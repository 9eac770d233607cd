//! Chooses the parameters for a problem on a real device.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Device, DeviceOptions, Executable, lock};
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result, ensure_fits};
use crate::plan::{Candidate, Launch, Parameters, Planner, Problem, Recipe};
use crate::profile::{CallCounter, Choice, Identity, Library, Recorder, is_exact_origin, plain};

/// Where a device's tuned parameters come from, and where its problems are recorded.
pub struct ParameterSource {
    identity: Identity,
    choice: Choice,
    library: Mutex<Arc<Library>>,
    recorder: Option<Recorder>,
    /// The largest work-group of any kernel, once one has turned out to have a limit under the device's.
    common_group_limit: OnceLock<usize>,
    warned: Mutex<HashSet<String>>,
}

impl DeviceOptions {
    /// A described device uses neither the real one's profiles nor any that the user's folder holds.
    pub(crate) fn profiles_for(&self, real: &DeviceInfo) -> Result<(Identity, Choice, Library)> {
        let described = self.plan_as.as_deref().map(DeviceInfo::described).transpose()?;
        let identity = Identity::of(described.as_ref().unwrap_or(real));
        let choice = match Choice::new(self.profile.as_deref()) {
            Choice::Automatic(_) if described.is_some() => Choice::Automatic(None),
            choice => choice,
        };
        let mut library = Library::load(&identity, &choice)?;
        if described.is_some() {
            library.sources.retain(|source| source.profile.device.family() == identity.family());
            library.warnings.clear();
        }
        Ok((identity, choice, library))
    }
}

impl ParameterSource {
    pub fn new(real: &DeviceInfo, options: &DeviceOptions) -> Result<Self> {
        let (identity, choice, library) = options.profiles_for(real)?;
        library.warnings.iter().for_each(|warning| log::warn!("{}", plain(warning)));
        let recorder = options.record.as_deref().map(Recorder::open).transpose()?;
        Ok(Self {
            identity,
            choice,
            library: Mutex::new(Arc::new(library)),
            recorder,
            common_group_limit: OnceLock::new(),
            warned: Mutex::default(),
        })
    }

    fn suggest(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Candidate> {
        let library = lock(&self.library).clone();
        library.suggest(problem, device)
    }

    /// Gives a warning the first time that its `cause` comes up.
    fn warn_once(&self, cause: String, warning: std::fmt::Arguments<'_>) {
        if lock(&self.warned).insert(cause) {
            log::warn!("{warning}");
        }
    }

    fn report_skipped(&self, problem: &Problem, Candidate { parameters, origin }: &Candidate, error: &Error) {
        // The reason may quote the profile.
        let reason = plain(&error.to_string());
        match is_exact_origin(origin) {
            true => self.warn_once(
                format!("{parameters} {reason}"),
                format_args!("skipping the {origin} for {problem}: {reason}"),
            ),
            false => log::debug!("skipping {parameters} ({origin}) for {problem}: {reason}"),
        }
    }

    /// A recording that fails must not stop the program that is being recorded.
    fn record(&self, problem: &Problem) -> Option<CallCounter> {
        let counter = self.recorder.as_ref()?.record(problem);
        counter.inspect_err(|error| log::warn!("a problem was not recorded: {error}")).ok()?
    }
}

impl Device {
    pub(crate) fn profile_choice(&self) -> &Choice {
        &self.0.parameters.choice
    }

    pub(crate) fn profiles(&self) -> Arc<Library> {
        lock(&self.0.parameters.library).clone()
    }

    /// Takes in what tuning has saved since the device was opened.
    pub(crate) fn reload_profiles(&self) -> Result<()> {
        let source = &self.0.parameters;
        *lock(&source.library) = Arc::new(Library::load(&source.identity, &source.choice)?);
        Ok(())
    }
}

impl Executable {
    /// Plans `problem` with the best parameters known, and compiles it.
    pub fn plan(device: &Device, problem: &Problem) -> Result<Self> {
        let executable = Self::planned_by(device, problem, |planner| planner.plan(problem))?;
        Ok(executable.counted_by(device.0.parameters.record(problem)))
    }

    /// Plans `problem` with exactly these parameters, and compiles it.
    pub fn plan_with(device: &Device, problem: &Problem, parameters: &Parameters) -> Result<Self> {
        // The caller gets the error itself, so there is no fallback to warn of.
        Self::compile(device, problem, false, |planner| planner.plan_with(problem, parameters))
    }

    /// The plan that `problem` would get, without compiling it.
    pub fn recipe_only(device: &Device, problem: &Problem) -> Result<Recipe> {
        let suggest = |problem: &Problem| device.0.parameters.suggest(problem, device.planning_info());
        Planner { suggest: &suggest, ..Planner::new(device.planning_info()) }.plan(problem)
    }

    /// Compiles the plan that `choose` makes with the device's planner.
    pub fn planned_by(
        device: &Device,
        problem: &Problem,
        choose: impl Fn(Planner<'_>) -> Result<Recipe>,
    ) -> Result<Self> {
        Self::compile(device, problem, true, choose)
    }

    /// Only a compiled kernel tells its own limit on work-groups. If one is under its plan's, everything is planned
    /// again as for a device with that limit, since helper kernels have no parameters to fall back on. A matrix
    /// unit that fails is dealt with likewise.
    fn compile(
        device: &Device,
        problem: &Problem,
        warns: bool,
        choose: impl Fn(Planner<'_>) -> Result<Recipe>,
    ) -> Result<Self> {
        let (source, mut info) = (&device.0.parameters, Cow::Borrowed(device.planning_info()));
        let mut limit = source.common_group_limit.get().copied();
        loop {
            if let Some(most) = limit.filter(|&most| most < info.max_group_size) {
                info.to_mut().max_group_size = 1 << most.max(1).ilog2();
            }
            let has_lost_unit = |info: &DeviceInfo| info.matrix_unit.is_some() && !device.may_use_unit();
            if has_lost_unit(&info) {
                info.to_mut().matrix_unit = None;
            }
            let found = Cell::new(None);
            let vet_launch = |launch: &Launch| {
                ensure_fits!(found.get().is_none(), "planning again with smaller work-groups");
                if launch.is_on_unit() {
                    device.admit_unit()?;
                }
                vet(device, launch, &found).inspect_err(|error| {
                    if warns && launch.is_on_unit() && matches!(error, Error::Build { .. }) {
                        device.give_up_unit(error);
                    } else if warns {
                        source.warn_once(error.to_string(), format_args!("trying other parameters: {error}"));
                    }
                })
            };
            let planner = Planner {
                suggest: &|problem| source.suggest(problem, &info),
                skipped: &|problem, candidate, error| {
                    if found.get().is_none() {
                        source.report_skipped(problem, candidate, error);
                    }
                },
                ..Planner::new(&info)
            };
            // Vetting each part as it is planned would compile the parts one after another, so that is the second try.
            let vet_plan = |plan: &Recipe| plan.all_launches().try_for_each(vet_launch);
            let hopeful = choose(planner)?;
            device.compile_ahead(hopeful.all_launches());
            let plan = match vet_plan(&hopeful).map(|()| hopeful) {
                Err(_) if has_lost_unit(&info) => continue,
                Err(_) if found.get().is_none() => choose(Planner { vet: &vet_plan, ..planner }),
                outcome => outcome,
            };
            limit = found.get();
            if limit.is_none() || info.max_group_size == 1 {
                let plan = plan?;
                if warns && may_miscompile(device.info(), &plan) {
                    source.warn_once(POCL_7_FAULT.into(), format_args!("{POCL_7_FAULT}"));
                }
                return Self::new(device, problem, plan);
            }
            source.common_group_limit.get_or_init(|| empty_kernel_limit(device));
        }
    }
}

const POCL_7_FAULT: &str = "PoCL 7 can miscompile the `tiled` kernels: set POCL_PREGION_VALUE_REMAT=0, \
    and POCL_CACHE_DIR to a new folder";

/// PoCL 7 may repeat a load after a barrier, when the memory has changed. No default plan for a CPU has a barrier.
fn may_miscompile(real: &DeviceInfo, plan: &Recipe) -> bool {
    real.platform == "Portable Computing Language"
        && real.driver.starts_with("7.")
        && std::env::var_os("POCL_PREGION_VALUE_REMAT").is_none_or(|on| on != "0")
        && plan.all_launches().any(|launch| launch.group_size > 1 && launch.source.contains("barrier("))
}

/// Some drivers give every kernel a lower limit than the device's. Knowing it saves compiling each kernel twice.
fn empty_kernel_limit(device: &Device) -> usize {
    // A driver may report less for a kernel that does not require its size, and all of ours do.
    let size = device.planning_info().max_group_size;
    let source =
        format!("kernel __attribute__((reqd_work_group_size({size}, 1, 1))) void empty(global int* unused) {{}}");
    device.0.kernels.kernel(&device.0.queue, &source, "empty").map_or(usize::MAX, |kernel| kernel.max_group_size)
}

/// Compiles a launch's kernel, and checks it against the limits that only the compiled kernel can tell.
fn vet(device: &Device, launch: &Launch, group_limit: &Cell<Option<usize>>) -> Result<()> {
    let kernel = device.0.kernels.kernel(&device.0.queue, &launch.source, launch.entry)?;
    let (entry, size, most) = (launch.entry, launch.group_size, kernel.max_group_size);
    group_limit.set((size > most).then_some(most));
    ensure_fits!(size <= most, "kernel {entry} can run in groups of {most}, not {size}");
    // An emulated matrix unit takes local memory that the described device would not need.
    let is_emulated = device.0.kernels.emulates_unit && launch.is_on_unit();
    let (needed, limit) =
        (kernel.local_bytes, if is_emulated { device.info() } else { device.planning_info() }.local_bytes);
    ensure_fits!(needed <= limit, "kernel {entry} takes {needed} bytes of local memory, over the limit of {limit}");
    Ok(())
}
