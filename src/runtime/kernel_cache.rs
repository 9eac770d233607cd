//! Compiles each distinct kernel once, and keeps it in memory and on disk.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::thread;

use lru::LruCache;
use xxhash_rust::xxh3::xxh3_128;

use super::{Device, DeviceOptions, lock};
use crate::cl::{Kernel, Program, Queue};
use crate::device_info::DeviceInfo;
use crate::engines::units::{EMULATING, is_on_unit};
use crate::error::{Error, Result};
use crate::plan::Launch;
use crate::profile::DiskCache;

/// Has its own lock, so that compiling one kernel holds up only the threads that want the same one.
type Slot = Arc<Mutex<Option<Built>>>;

/// The kernel, or the log of a compiler that refused it and would again.
type Built = Result<Arc<Kernel>, String>;

/// Beyond this many kernels, the least recently used of those that no plan holds are let go.
const KERNELS_KEPT: usize = 256;

/// A compiler can take hundreds of megabytes, so many cores must not mean as many at once.
const COMPILING_THREADS: usize = 8;

/// Compilers recurse deeply, and expect a main thread's stack.
const COMPILER_STACK_BYTES: usize = 16 << 20;

struct Slots {
    by_key: LruCache<u128, Slot>,
}

impl Default for Slots {
    fn default() -> Self {
        Self { by_key: LruCache::unbounded() }
    }
}

impl Slots {
    fn is_built(&self, key: u128) -> bool {
        self.by_key.peek(&key).is_some_and(|slot| slot.try_lock().is_ok_and(|built| built.is_some()))
    }

    fn get(&mut self, key: u128) -> Slot {
        let slot = self.by_key.get_or_insert(key, Slot::default).clone();
        let is_idle = |slot: &Slot| {
            Arc::strong_count(slot) == 1 && !matches!(&*lock(slot), Some(Ok(kernel)) if Arc::strong_count(kernel) > 1)
        };
        let excess = self.by_key.len().saturating_sub(KERNELS_KEPT);
        let oldest_idle = self.by_key.iter().rev().filter(|(_, slot)| is_idle(slot)).map(|(&key, _)| key);
        for key in oldest_idle.take(excess).collect::<Vec<_>>() {
            self.by_key.pop(&key);
        }
        slot
    }
}

pub struct KernelCache {
    slots: Mutex<Slots>,
    disk: Option<DiskCache>,
    /// All but the source that a binary depends on.
    compiler: String,
    /// PoCL keeps its own cache, and runs its code generator a second time if it is asked for a binary.
    saving_is_redundant: bool,
    saves: AtomicBool,
    /// Oclgrind is not thread-safe.
    one_at_a_time: bool,
    /// Whether plans are made for a matrix unit that the device lacks.
    pub emulates_unit: bool,
    warning: Once,
}

impl KernelCache {
    pub fn new(queue: &Queue, device: &DeviceInfo, planned: &DeviceInfo, options: &DeviceOptions) -> Self {
        let DeviceInfo { platform, name, vendor_id, architecture, .. } = device;
        let saving_is_redundant = platform == "Portable Computing Language"
            && std::env::var_os("POCL_KERNEL_CACHE").is_none_or(|on| on != "0");
        let emulates_unit = planned.matrix_unit.is_some() && planned.matrix_unit != device.matrix_unit;
        Self {
            emulates_unit,
            slots: Mutex::default(),
            disk: DiskCache::new(options.cache_dir.as_deref()),
            compiler: format!("{:?}", (platform, name, vendor_id, architecture, queue.compiler_identity())),
            one_at_a_time: platform == "Oclgrind",
            saving_is_redundant,
            saves: AtomicBool::new(options.cache_dir.is_some() || !saving_is_redundant),
            warning: Once::new(),
        }
    }

    pub fn kernel(&self, queue: &Queue, source: &str, entry: &str) -> Result<Arc<Kernel>> {
        let key = self.key(source, entry);
        let slot = lock(&self.slots).get(key);
        let mut slot = lock(&slot);
        let built = match &*slot {
            Some(built) => built.clone(),
            None => match self.load(queue, key, entry).map_or_else(|| self.compile(queue, key, source, entry), Ok) {
                Ok(kernel) => Ok(Arc::new(kernel)),
                Err(Error::Build { log, .. }) => Err(log),
                Err(error) => return Err(error),
            },
        };
        slot.insert(built).clone().map_err(|log| Error::Build { kernel: entry.into(), log })
    }

    fn key(&self, source: &str, entry: &str) -> u128 {
        xxh3_128([&self.compiler, entry, self.preface(source), source].join("\0").as_bytes())
    }

    fn preface(&self, source: &str) -> &'static str {
        if self.emulates_unit && is_on_unit(source) { EMULATING } else { "" }
    }

    /// Keeps a note about `subject` for later processes that have this device and driver, if there is a cache on disk.
    pub fn remember(&self, subject: &str, note: &str) {
        if let Some(Err(error)) = self.disk.as_ref().map(|disk| disk.store(self.key(subject, ""), || Ok(note.into()))) {
            log::info!("a verdict was not kept: {error}");
        }
    }

    pub fn recall(&self, subject: &str) -> Option<String> {
        String::from_utf8(self.disk.as_ref()?.load(self.key(subject, ""))?).ok()
    }

    fn load(&self, queue: &Queue, key: u128, entry: &str) -> Option<Kernel> {
        let binary = self.disk.as_ref()?.load(key)?;
        Program::from_binary(queue, &binary, entry).ok()?.kernel(queue, entry).ok()
    }

    fn compile(&self, queue: &Queue, key: u128, source: &str, entry: &str) -> Result<Kernel> {
        log::info!("compiling {entry}");
        let program = Program::from_source(queue, &[self.preface(source), source].concat(), entry)?;
        // Mali finishes compiling here, so the binary is taken after it.
        let kernel = program.kernel(queue, entry)?;
        if let Some(disk) = self.disk.as_ref().filter(|_| self.saves.load(Ordering::Relaxed))
            && let Err(error) = disk.store(key, || program.binary(queue).map_err(std::io::Error::other))
        {
            self.warning.call_once(|| log::warn!("kernels are not being kept in {}: {error}", disk.folder().display()));
        }
        Ok(kernel)
    }
}

impl Device {
    /// Compiles the launches' kernels side by side into the device's cache, and returns when all are done. Any thread
    /// may call it. A failure is not reported here, but to whoever then plans with that kernel.
    pub(crate) fn compile_ahead<'a>(&self, launches: impl IntoIterator<Item = &'a Launch>) {
        let (cache, queue) = (&self.0.kernels, &self.0.queue);
        if cache.one_at_a_time {
            return;
        }
        let mut seen = HashSet::new();
        let is_new = |launch: &&Launch| {
            if launch.is_on_unit() && self.admit_unit().is_err() {
                return false;
            }
            let key = cache.key(&launch.source, launch.entry);
            seen.insert(key) && !lock(&cache.slots).is_built(key)
        };
        let waiting: Vec<_> = launches.into_iter().filter(is_new).collect();
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some(launch) = waiting.get(next.fetch_add(1, Ordering::Relaxed)) {
                let _ = cache.kernel(queue, &launch.source, launch.entry);
            }
        };
        let threads = match waiting.len() {
            ..=1 => 1,
            kernels => thread::available_parallelism().map_or(1, usize::from).min(kernels).min(COMPILING_THREADS),
        };
        thread::scope(|scope| {
            for _ in 1..threads {
                // If no thread can be had, this one does all the work.
                let _ = thread::Builder::new().stack_size(COMPILER_STACK_BYTES).spawn_scoped(scope, work);
            }
            work();
        });
    }

    /// Spares the tuner, most of whose kernels are used once, any cost of saving that the driver makes needless.
    pub(crate) fn compile_quickly(&self) {
        self.0.kernels.saves.store(!self.0.kernels.saving_is_redundant, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_old_kernels_that_nobody_holds_are_let_go() {
        let mut slots = Slots::default();
        let _held = slots.get(0);
        for key in 2..1000 {
            slots.get(1);
            slots.get(key);
        }
        assert_eq!(slots.by_key.len(), KERNELS_KEPT);
        assert_eq!([0, 1, 2, 999].map(|key| slots.by_key.contains(&key)), [true, true, false, true]);
    }
}
