//! The one way onto a device's queue, for plans, user kernels and replayed sequences alike.

use std::sync::{Arc, MutexGuard};
use std::thread::{self, ThreadId};
use std::time::Instant;

use super::effects::Effects;
use super::pool::{Block, Lifetime};
use super::{Device, Trace, lock};
use crate::cl::{Grid, Kernel, Memory, Value};
use crate::error::{Error, Result, ensure};
use crate::ops;
use crate::plan::ScalarSource;
use crate::profile::CallCounter;

/// What goes with the queue. It is locked across all the launches of a run, so threads cannot interleave in the scratch.
#[derive(Default)]
pub(super) struct Stream {
    pub scratch: Option<Arc<Block>>,
    /// Whether a kernel that can report a fault has run since the last wait.
    pub may_have_fault: bool,
    /// The roots of the buffers that the host is looking at.
    pub mapped: Vec<usize>,
    pub recordings: Vec<(ThreadId, Vec<RecordedRun>)>,
    pub trace: Option<Trace>,
}

/// An argument in memory that is a block, or the device's scratch if `None`.
pub(super) type Argument<'a> = Value<Option<&'a Arc<Block>>, &'a [u8]>;

/// What the launches of one run have in common.
#[derive(Clone)]
pub(super) struct RunInfo {
    /// Names the run in traces and errors.
    pub label: Arc<str>,
    /// How much of the device's scratch it uses.
    pub scratch_bytes: usize,
    pub can_fault: bool,
    /// Present while problems are being recorded.
    pub calls: Option<CallCounter>,
}

pub(super) struct RecordedRun {
    pub info: RunInfo,
    pub launches: Vec<RecordedLaunch>,
    /// Unknown for a user's kernel.
    pub effects: Option<Effects>,
}

pub(super) struct RecordedLaunch {
    pub entry: Box<str>,
    pub kernel: Arc<Kernel>,
    pub arguments: Vec<RecordedArgument>,
    pub grid: Grid,
}

type RecordedArgument = Value<Option<Arc<Block>>, Box<[u8]>>;

impl RecordedLaunch {
    pub fn arguments(&self) -> impl Iterator<Item = Argument<'_>> + Clone {
        self.arguments.iter().map(|argument| argument.map(Option::as_ref, |bytes| &**bytes))
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Arc<Block>> {
        self.arguments.iter().filter_map(|argument| argument.memory()?.as_ref())
    }
}

/// The sole right to queue work on a device.
pub(super) struct QueueGuard<'a> {
    device: &'a Device,
    pub stream: MutexGuard<'a, Stream>,
}

impl Device {
    /// Waits for other threads to finish queueing, and refuses if the host has any of `blocks` mapped.
    pub(super) fn lock_queue<'a>(&self, blocks: impl IntoIterator<Item = &'a Arc<Block>>) -> Result<QueueGuard<'_>> {
        let stream = lock(&self.0.stream);
        let is_mapped = |block: &Arc<Block>| stream.mapped.contains(&block.memory().root);
        ensure!(
            stream.mapped.is_empty() || !blocks.into_iter().any(is_mapped),
            "a tensor's memory is mapped to the host, and cannot be used until `map` returns"
        );
        Ok(QueueGuard { device: self, stream })
    }

    /// Returns the fault, if any, that kernels have reported since the last call.
    pub(super) fn take_fault(&self) -> Result<()> {
        let (queue, fault) = (&self.0.queue, self.0.fault.memory());
        let mut stream = lock(&self.0.stream);
        if !stream.may_have_fault {
            return Ok(());
        }
        let report = queue.start_read(fault, 0, vec![0i64; 2])?;
        let cleared = queue.start_write(fault, 0, vec![0i64; 2])?;
        stream.may_have_fault = false;
        drop(stream);
        cleared.wait(queue)?;
        match report.wait(queue)?[..] {
            [2, code] => Err(scalar_fault(code)),
            [3, row] => {
                Err(Error::Fault(format!("row {row} to sample from has a NaN, infinite or negative chance, or none")))
            }
            [4, length] => Err(Error::Fault(format!("length {length} is out of range for the keys"))),
            [reported, index] if reported != 0 => Err(Error::Fault(format!("index {index} is out of range"))),
            _ => Ok(()),
        }
    }
}

fn scalar_fault(code: i64) -> Error {
    let mut names = ops::entries().flat_map(|entry| entry.scalars).map(|&(name, _)| name);
    let name = names.find(|name| ScalarSource::fault_code(name) == code).unwrap_or("a scalar");
    Error::Fault(format!("the tensor for {name} held a value that is out of its range"))
}

impl QueueGuard<'_> {
    pub fn reserve_scratch(&mut self, bytes: usize) -> Result<()> {
        if self.stream.scratch.as_ref().map_or(0, |scratch| scratch.bytes) < bytes {
            // The old one goes first, so that the two need not fit together.
            self.stream.scratch = None;
            self.stream.scratch = Some(self.device.allocate(bytes, Lifetime::Single)?);
        }
        Ok(())
    }

    /// Starts a run, whose launches follow.
    pub fn begin(&mut self, info: &RunInfo) -> Result<()> {
        self.reserve_scratch(info.scratch_bytes)?;
        self.stream.may_have_fault |= info.can_fault;
        if let Some(calls) = &info.calls {
            calls.count();
        }
        if let Some(runs) = self.recording() {
            runs.push(RecordedRun { info: info.clone(), launches: Vec::new(), effects: None });
        }
        if let Some(trace) = &mut self.stream.trace {
            self.device.0.queue.finish()?;
            trace.begin(&info.label);
        }
        Ok(())
    }

    pub fn launch<'a>(
        &mut self,
        entry: &str,
        kernel: &Arc<Kernel>,
        arguments: impl Iterator<Item = Argument<'a>> + Clone,
        grid: &Grid,
    ) -> Result<()> {
        let shared = &*self.device.0;
        let start = self.stream.trace.is_some().then(Instant::now);
        let enqueue = || shared.queue.launch(kernel, arguments.clone().map(|argument| self.resolve(argument)), grid);
        shared.pool.retrying(&shared.queue, format_args!("the operands of {entry}"), enqueue)?;

        if let (Some(trace), Some(start)) = (&mut self.stream.trace, start) {
            shared.queue.finish()?;
            trace.launched(entry, start);
        }
        if let Some(run) = self.recording().and_then(|runs| runs.last_mut()) {
            let arguments = arguments.map(|argument| argument.map(|block| block.cloned(), |&bytes| bytes.into()));
            let (entry, kernel, grid) = (entry.into(), kernel.clone(), *grid);
            run.launches.push(RecordedLaunch { entry, kernel, arguments: arguments.collect(), grid });
        }
        Ok(())
    }

    /// What an argument with no block of its own points to.
    pub fn scratch(&self) -> &Arc<Block> {
        self.stream.scratch.as_ref().unwrap_or(&self.device.0.fault)
    }

    pub fn resolve<'a>(&'a self, argument: Argument<'a>) -> Value<&'a Memory, &'a [u8]> {
        argument.map(|block| block.unwrap_or(self.scratch()).memory(), |bytes| *bytes)
    }

    /// If this thread is recording, notes what the run that it has begun means for a replay.
    pub fn note_effects(&mut self, effects: impl FnOnce() -> Option<Effects>) {
        if let Some(run) = self.recording().and_then(|runs| runs.last_mut()) {
            run.effects = effects();
        }
    }

    /// What this thread has recorded, if it is recording.
    pub fn recording(&mut self) -> Option<&mut Vec<RecordedRun>> {
        let mut recordings = self.stream.recordings.iter_mut();
        recordings.find(|(recorder, _)| *recorder == thread::current().id()).map(|(_, runs)| runs)
    }
}
