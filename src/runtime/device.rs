//! An open device.

use std::sync::{Arc, Mutex};

use super::kernel_cache::KernelCache;
use super::matrix_units::UnitGate;
use super::plan_cache::PlanCache;
use super::planning::ParameterSource;
use super::pool::{Block, Lifetime, Pool};
use super::stream::Stream;
use super::{DeviceOptions, Executable, MemoryStats, lock};
use crate::cl::{self, Queue};
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result, ensure_fits};
use crate::plan::Problem;

const DEFAULT_CACHED_PLANS: usize = 1024;

/// An OpenCL device with one in-order queue. Clones are cheap, and share it.
#[derive(Clone)]
pub struct Device(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub info: DeviceInfo,
    planning_info: DeviceInfo,
    pub kernels: KernelCache,
    pub unit: UnitGate,
    pub parameters: ParameterSource,
    pub stream: Mutex<Stream>,
    pub lazy_scratch: bool,
    /// Where kernels report a bad index; also the stand-in for any buffer that a kernel takes but does not use.
    pub fault: Arc<Block>,
    plans: Mutex<PlanCache>,
    pub pool: Arc<Pool>,
    pub queue: Queue,
}

impl Device {
    /// The best GPU, else a CPU, unless the `CLPRIM_*` variables say otherwise. See [`DeviceOptions`].
    pub fn best() -> Result<Self> {
        DeviceOptions::from_env().open()
    }

    /// Every device, in the order that [`DeviceOptions::device`] counts them.
    pub fn list() -> Result<Vec<DeviceInfo>> {
        Ok(cl::devices()?.into_iter().map(|(_, info)| info).collect())
    }

    pub(super) fn new(queue: Queue, info: DeviceInfo, options: &DeviceOptions) -> Result<Self> {
        let scratch_limit = options.scratch_limit.or(options.memory_limit.map(|bytes| bytes / 4));
        let info = DeviceInfo { scratch_limit, ..info };
        let described = options.plan_as.as_deref().map(DeviceInfo::described).transpose()?;
        let mut planning_info = described.map_or_else(|| info.clone(), |described| described.within(&info));
        let [global_bytes, largest_buffer] = [planning_info.global_bytes, planning_info.max_buffer_bytes]
            .map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let memory_limit = options.memory_limit.unwrap_or(global_bytes);
        let pool = Pool::new(&queue, options.pool_limit.unwrap_or(memory_limit / 4), memory_limit, largest_buffer);
        let fault = pool.allocate(&queue, 16, Lifetime::Single)?;
        queue.write(fault.memory(), 0, &[0; 16], ())?;
        let kernels = KernelCache::new(&queue, &info, &planning_info, options);
        Ok(Self(Arc::new(Shared {
            unit: UnitGate::new(&info, &mut planning_info, options.chosen_matrix_units()?, &kernels),
            kernels,
            parameters: ParameterSource::new(&info, options)?,
            stream: Mutex::default(),
            lazy_scratch: options.lazy_scratch,
            plans: Mutex::new(PlanCache::new(options.plan_cache_limit.unwrap_or(DEFAULT_CACHED_PLANS))),
            info,
            planning_info,
            fault,
            pool,
            queue,
        })))
    }

    /// The real device's identity and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// The device that plans are made for: the real one, unless [`DeviceOptions::plan_as`] named another.
    pub fn planning_info(&self) -> &DeviceInfo {
        &self.0.planning_info
    }

    /// Hands all queued work to the device, without waiting.
    pub fn flush(&self) -> Result<()> {
        self.0.queue.flush()
    }

    /// Waits for all queued work, and returns any fault that it met.
    pub fn synchronize(&self) -> Result<()> {
        self.0.queue.finish()?;
        self.take_fault()
    }

    /// What the device's memory is being used for.
    pub fn memory_stats(&self) -> MemoryStats {
        let scratch_bytes = lock(&self.0.stream).scratch.as_ref().map_or(0, |scratch| scratch.bytes);
        let cached_plans = lock(&self.0.plans).len();
        MemoryStats { scratch_bytes, cached_plans, ..self.0.pool.stats() }
    }

    /// Starts [`MemoryStats::peak_bytes`] again from what is held now.
    pub fn reset_peak_bytes(&self) {
        self.0.pool.reset_peak();
    }

    /// Gives back all the memory that no tensor or plan holds: the pool, the cached plans and the scratch.
    ///
    /// The next run that needs scratch allocates it again.
    pub fn trim(&self) {
        self.forget_plans();
        lock(&self.0.stream).scratch = None;
        self.0.pool.trim();
    }

    /// Makes the one-call forms plan again, as they should once better parameters are known.
    pub(crate) fn forget_plans(&self) {
        lock(&self.0.plans).clear();
    }

    pub(crate) fn is(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn allocate(&self, bytes: usize, lifetime: Lifetime) -> Result<Arc<Block>> {
        let DeviceInfo { name, max_buffer_bytes: limit, .. } = self.planning_info();
        ensure_fits!(bytes as u64 <= *limit, "too large: {bytes} bytes, and {name} allows {limit} a buffer");
        let allocate = || self.0.pool.allocate(&self.0.queue, bytes, lifetime);
        match allocate() {
            // The cached plans' tables may be what fills the memory.
            Err(Error::OutOfMemory(_)) if lock(&self.0.plans).len() > 0 => {
                self.forget_plans();
                allocate()
            }
            outcome => outcome,
        }
    }

    /// Fills the start of the scratch with NaN, so that a check notices a kernel that reads before it writes.
    pub(crate) fn poison_scratch(&self, bytes: usize) -> Result<()> {
        let mut guard = self.lock_queue([])?;
        guard.reserve_scratch(bytes)?;
        let Some(scratch) = guard.stream.scratch.clone() else { return Ok(()) };
        self.0.queue.write(scratch.memory(), 0, &vec![0xff; bytes], guard)
    }

    /// The plan remembered under `key`, or else a new one for `problem`.
    pub(crate) fn cached_plan(&self, key: &[u8], problem: impl FnOnce() -> Result<Problem>) -> Result<Executable> {
        let remembered = lock(&self.0.plans).get(key);
        if let Some(compiled) = remembered {
            return Ok(Executable { compiled, device: self.clone() });
        }
        let executable = Executable::plan(self, &problem()?)?;
        lock(&self.0.plans).insert(key, executable.compiled.clone());
        Ok(executable)
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Device").field(&self.0.info.name).finish()
    }
}
