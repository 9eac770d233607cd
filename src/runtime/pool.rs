//! Keeps freed buffers for the next tensor of about their size.
//!
//! Reuse needs no wait: on an in-order queue, the new owner's work comes after the old owner's.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use super::lock;
use crate::cl::{Memory, Progress, Queue};
use crate::error::{Error, Result};

/// What a device's memory is being used for. Buffers wrapped by [`Tensor::from_raw`](super::Tensor::from_raw) are not
/// counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Held by live tensors, plans and the scratch.
    pub used_bytes: usize,
    /// Freed, but perhaps still held by queued work. It counts against the memory limit until the next wait.
    pub queued_bytes: usize,
    /// The most that `used_bytes` and `queued_bytes` have been together.
    pub peak_bytes: usize,
    /// Freed, and kept for reuse.
    pub pooled_bytes: usize,
    /// The part of `used_bytes` that is the scratch which all plans share.
    pub scratch_bytes: usize,
    /// How many buffers the driver has been asked for.
    pub allocations: u64,
    /// How many requests the pool has met instead.
    pub reuses: u64,
    /// How many plans the one-call forms are keeping.
    pub cached_plans: usize,
}

pub struct Pool {
    /// The most bytes that may be kept for reuse.
    pool_limit: usize,
    /// The most bytes that may be held in all. Many drivers would hand out more than they have, and fail later.
    memory_limit: usize,
    largest_buffer: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By size, each with the time at which it was freed, oldest first.
    free: BTreeMap<usize, VecDeque<(u64, Memory)>>,
    clock: u64,
    /// Buffers that the driver frees only once this command has ended, as the command and their bytes.
    released: VecDeque<(u64, usize)>,
    progress: Arc<Progress>,
    stats: MemoryStats,
}

/// How an allocation is made, and what becomes of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    Pooled,
    /// Of its exact size, and given back to the driver.
    Single,
    /// As `Single`, where the host can map it without a copy.
    Mappable,
}

/// A buffer in use. It holds no handle to its device, so that the device can keep some.
pub struct Block {
    /// Only `Drop` takes it.
    memory: Option<Memory>,
    /// What tensors may reach; the buffer itself can be larger.
    pub bytes: usize,
    pool: Option<Arc<Pool>>,
    reusable: AtomicBool,
}

impl Pool {
    pub fn new(queue: &Queue, pool_limit: usize, memory_limit: usize, largest_buffer: usize) -> Arc<Self> {
        let state = Mutex::new(State { progress: queue.progress.clone(), ..State::default() });
        Arc::new(Self { pool_limit, memory_limit, largest_buffer, state })
    }

    /// The state, with all that the driver has freed by now taken off.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        while let Some(&(command, bytes)) = state.released.front()
            && state.progress.has_ended(command)
        {
            state.released.pop_front();
            state.stats.queued_bytes -= bytes;
        }
        state
    }

    pub fn allocate(self: &Arc<Self>, queue: &Queue, bytes: usize, lifetime: Lifetime) -> Result<Arc<Block>> {
        queue.check_alive()?;
        let reusable = lifetime == Lifetime::Pooled;
        let size = if reusable { size_class(bytes).min(self.largest_buffer) } else { bytes };
        let (memory, mut state) = match reusable.then(|| self.reuse(size)).flatten() {
            Some(reused) => reused,
            None => match self.create(queue, size, lifetime) {
                Err(Error::OutOfMemory(_)) => {
                    // The driver frees a buffer only when the work on it is done.
                    self.trim();
                    queue.finish()?;
                    self.create(queue, bytes, lifetime)
                        .map_err(|error| self.explain(error, format_args!("{bytes} more bytes"), self.stats()))?
                }
                first => first?,
            },
        };
        state.stats.used_bytes += memory.bytes();
        state.stats.peak_bytes = state.stats.peak_bytes.max(state.stats.used_bytes + state.stats.queued_bytes);
        let reusable = AtomicBool::new(reusable && memory.bytes() == size);
        Ok(Arc::new(Block { memory: Some(memory), bytes, pool: Some(self.clone()), reusable }))
    }

    /// This and `create` keep the state locked, for the caller to count the buffer as used.
    fn reuse(&self, size: usize) -> Option<(Memory, MutexGuard<'_, State>)> {
        let mut state = self.state();
        let (_, memory) = state.free.get_mut(&size)?.pop_back()?;
        state.stats.pooled_bytes -= size;
        state.stats.reuses += 1;
        Some((memory, state))
    }

    /// Waits while buffers that queued work holds are in the way. Other threads may free more during a wait.
    fn create(&self, queue: &Queue, size: usize, lifetime: Lifetime) -> Result<(Memory, MutexGuard<'_, State>)> {
        loop {
            let mut state = self.state();
            let MemoryStats { used_bytes, pooled_bytes, queued_bytes, .. } = state.stats;
            if (used_bytes + pooled_bytes + queued_bytes).saturating_add(size) <= self.memory_limit {
                state.stats.allocations += 1;
                return Ok((Memory::new(queue, size, lifetime == Lifetime::Mappable)?, state));
            }
            if (used_bytes + pooled_bytes).saturating_add(size) > self.memory_limit {
                return Err(Error::OutOfMemory("over the limit".into()));
            }
            drop(state);
            queue.finish()?;
        }
    }

    /// Tries `enqueue` again with the pool emptied if it runs out of memory, as drivers that allocate late do.
    pub fn retrying(&self, queue: &Queue, what: impl Display, mut enqueue: impl FnMut() -> Result<()>) -> Result<()> {
        match enqueue() {
            Err(Error::OutOfMemory(_)) => {
                self.trim();
                queue.finish()?;
                enqueue().map_err(|error| self.explain(error, what, self.stats()))
            }
            outcome => outcome,
        }
    }

    fn explain(&self, error: Error, what: impl Display, MemoryStats { used_bytes, .. }: MemoryStats) -> Error {
        let Error::OutOfMemory(cause) = error else { return error };
        let limit = self.memory_limit;
        Error::OutOfMemory(format!("no room for {what}, with {used_bytes} of {limit} bytes in use ({cause})"))
    }

    pub fn trim(&self) {
        lock(&self.state).shrink_to(0);
    }

    pub fn reset_peak(&self) {
        let stats = &mut self.state().stats;
        stats.peak_bytes = stats.used_bytes + stats.queued_bytes;
    }

    pub fn stats(&self) -> MemoryStats {
        self.state().stats
    }
}

impl State {
    /// Gives the buffers that have been idle longest back to the driver.
    fn shrink_to(&mut self, bytes: usize) {
        if bytes == 0 {
            self.release(self.stats.pooled_bytes);
            (self.free, self.stats.pooled_bytes) = Default::default();
        }
        while self.stats.pooled_bytes > bytes {
            let oldest = self.free.values_mut().min_by_key(|list| list.front().map_or(u64::MAX, |(freed, _)| *freed));
            let Some((_, memory)) = oldest.and_then(VecDeque::pop_front) else { return };
            self.stats.pooled_bytes -= memory.bytes();
            self.release(memory.bytes());
        }
    }

    /// Counts bytes that go back to the driver, for as long as queued work may keep them alive.
    fn release(&mut self, bytes: usize) {
        let latest = self.progress.latest();
        if !self.progress.has_ended(latest) {
            self.released.push_back((latest, bytes));
            self.stats.queued_bytes += bytes;
        }
    }
}

/// Eight sizes to each doubling, so that at most an eighth is wasted.
fn size_class(bytes: usize) -> usize {
    let step = (1usize << bytes.max(1).ilog2().saturating_sub(3)).max(256);
    bytes.max(1).checked_next_multiple_of(step).unwrap_or(bytes)
}

impl Block {
    /// A caller's buffer.
    pub fn foreign(memory: Memory) -> Arc<Self> {
        Arc::new(Self { bytes: memory.bytes(), memory: Some(memory), pool: None, reusable: AtomicBool::new(false) })
    }

    pub fn memory(&self) -> &Memory {
        self.memory.as_ref().expect("only Drop takes the memory")
    }

    /// Keeps the buffer out of the pool for good, since someone else may now hold its handle.
    pub fn export(&self) -> &Memory {
        self.reusable.store(false, Ordering::Relaxed);
        self.memory()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let (Some(pool), Some(memory)) = (&self.pool, self.memory.take()) else { return };
        let (size, state) = (memory.bytes(), &mut *lock(&pool.state));
        state.stats.used_bytes -= size;
        if *self.reusable.get_mut() && size <= pool.pool_limit {
            state.clock += 1;
            state.free.entry(size).or_default().push_back((state.clock, memory));
            state.stats.pooled_bytes += size;
            state.shrink_to(pool.pool_limit);
        } else {
            state.release(size);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_size_class_holds_its_request_and_wastes_little() {
        for bytes in (0..40).flat_map(|power| [(1usize << power) - 1, 1 << power, (1 << power) + 1]) {
            let size = super::size_class(bytes);
            assert!(size >= bytes && size <= bytes + (bytes / 8).max(256), "{bytes} takes {size}");
        }
    }
}
