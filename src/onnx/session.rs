//! Runs a model on a device.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use lru::LruCache;

use super::model::Model;
use super::port::Port;
use super::ready::{Ready, Shared};
use super::review::MOST_DECIDING;
use super::stored::Stored;
use super::values::Value;
use crate::by_name::Problem;
use crate::error::{ensure_fits, invalid, unsupported};
use crate::{Device, Result, Tensor, TensorSpec};

/// How a [`Session`] runs its model.
#[derive(Clone, Debug)]
#[must_use]
pub struct SessionOptions {
    f16: bool,
    cache_limit: usize,
}

impl Default for SessionOptions {
    fn default() -> Self {
        Self { f16: false, cache_limit: 8 }
    }
}

impl SessionOptions {
    /// The model's own dtypes, and eight sets of shapes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the operands and results of f32 products, convolutions and attention in f16, their weights too.
    ///
    /// Sums stay f32, and so do the model's inputs and outputs. A value past 65,504 becomes infinite.
    pub fn f16(self, f16: bool) -> Self {
        Self { f16, ..self }
    }

    /// How many sets of input shapes stay ready, each with its own buffers. The one that was used longest ago goes first.
    pub fn cache_limit(self, shapes: usize) -> Self {
        Self { cache_limit: shapes, ..self }
    }

    /// A session for `model`. Nothing is uploaded or compiled before its first run.
    pub fn open(&self, device: &Device, model: &Model) -> Result<Session> {
        let limit = NonZeroUsize::new(self.cache_limit).ok_or_else(|| invalid!("cache_limit must be at least 1"))?;
        let can_compute = device.planning_info().has_f64 || !model.findings.needs_f64;
        ensure_fits!(can_compute, "the model computes in f64, which {} lacks", device.planning_info().name);
        let state = State { ready: LruCache::unbounded(), limit, shared: Shared::default() };
        Ok(Session { device: device.clone(), model: model.clone(), f16: self.f16, state: Arc::new(Mutex::new(state)) })
    }

    /// The problem of each operation in a run, in order, for tuning. [`Model::input_specs`] completes the shapes.
    ///
    /// If the values of an input decide a shape, only a run has the problems, and this is an error.
    pub fn problems(&self, model: &Model, shapes: &[(&str, &[usize])]) -> Result<Vec<Problem>> {
        if let Some(port) = model.deciding_input() {
            return Err(unsupported!(
                "the values of {port} decide a shape, so only a run has the problems: record one with CLPRIM_RECORD=FILE, \
                 and give that file instead"
            ));
        }
        let program = model.program(model.unknown_inputs(&model.input_specs(shapes)?)?, self.f16)?;
        Ok(program
            .launches
            .iter()
            .filter(|launch| program.repeats(launch))
            .map(|launch| launch.problem.clone())
            .collect())
    }
}

/// A model on a device. Clones are cheap and share everything; threads take turns.
#[derive(Clone)]
pub struct Session {
    device: Device,
    model: Model,
    f16: bool,
    state: Arc<Mutex<State>>,
}

/// Each input's shape, and its bytes if they decide a shape.
type Key = Vec<(Vec<usize>, Option<Vec<u8>>)>;

struct State {
    ready: LruCache<Key, Ready>,
    limit: NonZeroUsize,
    shared: Shared,
}

impl Session {
    /// [`Model::load`], and a session for it with the default options.
    pub fn load(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        SessionOptions::new().open(device, &Model::load(path)?)
    }

    /// The device that the inputs must be on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The model's inputs.
    pub fn inputs(&self) -> &[Port] {
        self.model.inputs()
    }

    /// The model's outputs.
    pub fn outputs(&self) -> &[Port] {
        self.model.outputs()
    }

    /// Runs the model on every input by name, each of which may be any view.
    ///
    /// The results are new, dense tensors, in the order of [`outputs`](Self::outputs). The first run for a set of shapes
    /// plans and compiles. Later ones only enqueue, unless an input's values decide a shape and must be read back.
    pub fn run(&self, inputs: &[(&str, &Tensor)]) -> Result<Vec<(String, Tensor)>> {
        let (mut given, mut key) = (Vec::new(), Key::new());
        for ((port, tensor), &decides) in
            self.inputs().iter().zip(self.model.by_input(inputs)?).zip(&self.model.findings.deciding)
        {
            let tensor = tensor.ok_or_else(|| invalid!("missing input {port}"))?;
            port.check(tensor.dtype(), tensor.shape())?;
            let is_small = tensor.spec().len() <= MOST_DECIDING;
            ensure_fits!(
                is_small || !decides,
                "{port} decides a shape, so it may have at most {MOST_DECIDING} elements"
            );
            key.push((tensor.shape().into(), decides.then(|| tensor.to_bytes()).transpose()?));
            given.push(tensor);
        }
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(ready) = state.ready.get(&key) {
            return ready.run(&given).and_then(|()| self.results(ready));
        }
        let ready = Ready::start(
            &self.device,
            &self.model.program(self.values(&given, &key)?, self.f16)?,
            &mut state.shared,
            &given,
        )?;
        let results = self.results(&ready)?;
        state.ready.put(key, ready);
        if state.ready.len() > state.limit.get() {
            state.ready.pop_lru();
        }
        Ok(results)
    }

    fn values(&self, given: &[&Tensor], key: &Key) -> Result<Vec<Value>> {
        let specs: Vec<TensorSpec> = given.iter().map(|tensor| tensor.spec().clone()).collect();
        let value = |(unknown, (shape, bytes)): (Value, &(Vec<usize>, Option<Vec<u8>>))| match bytes {
            Some(bytes) => Value::stored(Stored::in_memory(unknown.dtype, shape, bytes.clone())),
            None => Ok(unknown),
        };
        self.model.unknown_inputs(&specs)?.into_iter().zip(key).map(value).collect()
    }

    fn results(&self, ready: &Ready) -> Result<Vec<(String, Tensor)>> {
        self.outputs().iter().zip(ready.outputs()).map(|(port, tensor)| Ok((port.name.clone(), tensor?))).collect()
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Session({:?} on {})", self.model, self.device.info().name)
    }
}
