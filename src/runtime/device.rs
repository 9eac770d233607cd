//! An open device.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::executor::Compiled;
use super::kernel_cache::KernelCache;
use super::planning::ParameterSource;
use super::{DeviceOptions, Executable, lock};
use crate::cl::{self, Memory, Queue};
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result, ensure_fits};
use crate::plan::Problem;

/// An OpenCL device with one in-order queue. Clones are cheap, and share it.
#[derive(Clone)]
pub struct Device(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub info: DeviceInfo,
    pub planned_as: Option<DeviceInfo>,
    pub kernels: KernelCache,
    pub parameters: ParameterSource,
    /// Locked across all the launches of a run, so that threads cannot interleave in it.
    pub scratch: Mutex<Memory>,
    /// Where kernels report a bad index; also what a pointer that is never followed points to.
    pub fault: Memory,
    /// Whether a kernel that can report a fault has run since the last wait.
    pub may_have_fault: Mutex<bool>,
    plans: Mutex<HashMap<Box<[u8]>, Arc<Compiled>>>,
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
        let described = options.plan_as.as_deref().map(DeviceInfo::described).transpose()?;
        let fault = Memory::new(&queue, 16)?;
        queue.write(&fault, 0, &[0; 16])?;
        Ok(Self(Arc::new(Shared {
            planned_as: described.map(|described| described.within(&info)),
            kernels: KernelCache::new(&info, options),
            parameters: ParameterSource::new(&info, options)?,
            scratch: Mutex::new(Memory::new(&queue, 0)?),
            fault,
            may_have_fault: Mutex::new(false),
            plans: Mutex::default(),
            info,
            queue,
        })))
    }

    /// The real device's identity and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// The device that plans are made for: the real one, unless [`DeviceOptions::plan_as`] named another.
    pub fn planning_info(&self) -> &DeviceInfo {
        self.0.planned_as.as_ref().unwrap_or(&self.0.info)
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

    pub(super) fn take_fault(&self) -> Result<()> {
        let mut possible = lock(&self.0.may_have_fault);
        let mut report = [0i64; 2];
        if std::mem::take(&mut *possible) {
            self.0.queue.read(&self.0.fault, 0, bytemuck::cast_slice_mut(&mut report))?;
        }
        if report[0] == 0 {
            return Ok(());
        }
        self.0.queue.write(&self.0.fault, 0, &[0; 16])?;
        Err(Error::Fault(format!("index {} is out of range", report[1])))
    }

    pub(crate) fn is(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn allocate(&self, bytes: usize) -> Result<Memory> {
        let DeviceInfo { name, max_buffer_bytes: limit, .. } = self.planning_info();
        ensure_fits!(bytes as u64 <= *limit, "too large: {bytes} bytes, and {name} allows {limit} a buffer");
        Memory::new(&self.0.queue, bytes)
    }

    pub(super) fn reserve_scratch(&self, bytes: usize) -> Result<()> {
        let mut scratch = lock(&self.0.scratch);
        if scratch.bytes() < bytes {
            *scratch = self.allocate(bytes)?;
        }
        Ok(())
    }

    /// Fills the start of the scratch with NaN, so that a check notices a kernel that reads before it writes.
    pub(crate) fn poison_scratch(&self, bytes: usize) -> Result<()> {
        self.0.queue.write(&lock(&self.0.scratch), 0, &vec![0xff; bytes])
    }

    /// The plan remembered under `key`, or else a new one for `problem`.
    pub(crate) fn cached_plan(&self, key: &[u8], problem: impl FnOnce() -> Result<Problem>) -> Result<Executable> {
        let remembered = lock(&self.0.plans).get(key).cloned();
        if let Some(compiled) = remembered {
            return Ok(Executable { compiled, device: self.clone() });
        }
        let executable = Executable::plan(self, &problem()?)?;
        lock(&self.0.plans).insert(key.into(), executable.compiled.clone());
        Ok(executable)
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Device").field(&self.0.info.name).finish()
    }
}
