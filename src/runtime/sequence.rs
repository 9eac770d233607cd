//! Records launches once, and replays them with one call.

use std::sync::{Arc, Mutex, Weak};
use std::thread;

use super::pool::Block;
use super::stream::{QueueGuard, RecordedLaunch, RecordedRun};
use super::{Device, frozen, lock};
use crate::cl::{BoundKernel, Value};
use crate::error::{Result, ensure, invalid};

/// Launches that [`Device::record`] has recorded, such as a whole network. Clones are cheap; threads may share it.
#[derive(Clone)]
pub struct Sequence {
    runs: Arc<[RecordedRun]>,
    bound: Arc<Mutex<Bound>>,
    device: Device,
}

/// A kernel object for each launch, which keeps its arguments, so that a replay has only to enqueue.
#[derive(Default)]
struct Bound {
    kernels: Vec<BoundKernel>,
    /// The scratch that their arguments name. The device replaces it when it grows or is trimmed.
    scratch: Weak<Block>,
}

/// Ends this thread's recording, even if its steps fail or panic.
struct Recorder<'a>(&'a Device);

impl Recorder<'_> {
    fn stop(&self) -> Vec<RecordedRun> {
        let recordings = &mut lock(&self.0.0.stream).recordings;
        let ours = recordings.iter().position(|(recorder, _)| *recorder == thread::current().id());
        ours.map(|index| recordings.swap_remove(index).1).unwrap_or_default()
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Device {
    /// Runs `steps` as usual, and records every kernel that this thread launches on this device meanwhile.
    ///
    /// A replay uses the same tensors, which the sequence keeps alive, and the same scalars, unless `scalar_from` reads
    /// those from tensors. Transfers to and from the host are not recorded: refill the inputs with
    /// [`Tensor::write`](super::Tensor::write) between replays.
    ///
    /// Once the steps have run, it is an error if they train with a frozen step of Adam or a frozen seed of dropout, or
    /// advance a counter but sample with a frozen seed.
    pub fn record<T>(&self, steps: impl FnOnce() -> Result<T>) -> Result<(Sequence, T)> {
        let mut guard = self.lock_queue([])?;
        ensure!(guard.recording().is_none(), "this thread is already recording on this device");
        guard.stream.recordings.push((thread::current().id(), Vec::new()));
        drop(guard);
        let recorder = Recorder(self);
        let (result, runs) = (steps()?, recorder.stop());
        frozen::check(&runs)?;
        let sequence = Sequence { runs: runs.into(), bound: Arc::default(), device: self.clone() };
        let guard = self.lock_queue([])?;
        sequence.bind(&mut lock(&sequence.bound), &guard)?;
        Ok((sequence, result))
    }

    /// Whether this thread is within [`Device::record`].
    pub(crate) fn is_recording(&self) -> bool {
        self.lock_queue([]).is_ok_and(|mut guard| guard.recording().is_some())
    }
}

impl Sequence {
    /// Enqueues all the launches again, with no checks or look-ups. It neither allocates nor waits.
    pub fn run(&self) -> Result<()> {
        let mut guard = self.device.lock_queue(self.all_launches().flat_map(RecordedLaunch::blocks))?;
        if guard.stream.trace.is_some() || guard.recording().is_some() {
            return self.run_observed(&mut guard);
        }
        guard.reserve_scratch(self.scratch_bytes())?;
        let mut bound = lock(&self.bound);
        if bound.scratch.as_ptr() != Arc::as_ptr(guard.scratch()) {
            self.bind(&mut bound, &guard)?;
        }
        let (shared, mut kernels) = (&*self.device.0, bound.kernels.iter());
        for run in &*self.runs {
            guard.begin(&run.info)?;
            for (RecordedLaunch { entry, grid, .. }, kernel) in run.launches.iter().zip(&mut kernels) {
                let enqueue = || shared.queue.launch_bound(kernel, grid);
                shared.pool.retrying(&shared.queue, format_args!("the operands of {entry}"), enqueue)?;
            }
        }
        Ok(())
    }

    /// Replays by the usual way onto the queue, which a trace or another recording sees.
    fn run_observed(&self, guard: &mut QueueGuard<'_>) -> Result<()> {
        for run in &*self.runs {
            guard.begin(&run.info)?;
            guard.note_effects(|| run.effects.clone());
            for launch in &run.launches {
                guard.launch(&launch.entry, &launch.kernel, launch.arguments(), &launch.grid)?;
            }
        }
        Ok(())
    }

    fn bind(&self, bound: &mut Bound, guard: &QueueGuard<'_>) -> Result<()> {
        bound.scratch = Weak::new();
        for (index, launch) in self.all_launches().enumerate() {
            if index == bound.kernels.len() {
                bound.kernels.push(BoundKernel::like(&launch.kernel)?);
            }
            let arguments = launch.arguments().map(|argument| guard.resolve(argument));
            self.device.0.queue.bind(&mut bound.kernels[index], arguments)?;
        }
        bound.scratch = Arc::downgrade(guard.scratch());
        Ok(())
    }

    fn all_launches(&self) -> impl Iterator<Item = &RecordedLaunch> {
        self.runs.iter().flat_map(|run| &run.launches)
    }

    /// The number of kernels that a replay launches.
    pub fn launches(&self) -> usize {
        self.runs.iter().map(|run| run.launches.len()).sum()
    }

    /// The bytes of the device's scratch that a replay uses: those of its largest operation.
    pub fn scratch_bytes(&self) -> usize {
        self.runs.iter().map(|run| run.info.scratch_bytes).max().unwrap_or(0)
    }
}

/// The one launch of `sequence` as a bare call of the driver, to measure the library's own cost against.
///
/// # Safety
/// The sequence's tensors must not be mapped while the result is being called.
#[allow(unsafe_code)]
pub unsafe fn bare_launch(sequence: &Sequence) -> Result<impl Fn() -> Result<()>> {
    let launches: Vec<_> = sequence.all_launches().collect();
    let [RecordedLaunch { kernel, arguments: recorded, grid, .. }] = launches[..] else {
        return Err(invalid!("a bare launch needs one kernel, not {}", launches.len()));
    };
    let handle = |block: &Block| block.memory().raw().expose_provenance().to_ne_bytes().to_vec();
    let mut arguments = Vec::new();
    for argument in recorded {
        match argument {
            Value::Offset(Some(block), offset) => {
                arguments.extend([handle(block), (*offset as u64).to_ne_bytes().into()])
            }
            Value::Bytes(bytes) => arguments.push(bytes.to_vec()),
            Value::Float(real) => arguments.push(real.to_ne_bytes().into()),
            Value::Bits(bits) => arguments.push(bits.to_ne_bytes().into()),
            _ => return Err(invalid!("a bare launch takes only tensors and values")),
        }
    }
    // SAFETY: these are the arguments that a plan gave, and `sequence` keeps their buffers.
    Ok(move || unsafe { sequence.device.0.queue.launch_bare(kernel, &arguments, grid) })
}

impl std::fmt::Debug for Sequence {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Sequence({} launches on {})", self.launches(), self.device.info().name)
    }
}
