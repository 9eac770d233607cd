//! Devices, and their events and recordings.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use clprim::{DeviceOptions, Tuned, Tuner};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use serde_json::json;

use crate::calls::Calls;
use crate::errors::{InvalidError, OrRaise, Raised};
use crate::keywords::{Frontend, Keywords, Seen};
use crate::problem::Plan;
use crate::tensor::Tensor;
use crate::waiting::{catch_up, detached, interruptible};

pub fn from_json<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("json")?.call_method1("loads", (text,))
}

pub fn budget(seconds: f64) -> PyResult<Duration> {
    let refuse = |_| InvalidError::new_err(format!("seconds must be finite and not negative, not {seconds}"));
    Duration::try_from_secs_f64(seconds).map_err(refuse)
}

/// The facts of every device, in the order of their indices.
#[pyfunction]
pub fn devices(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    from_json(py, &json!(detached(py, clprim::Device::list)?).to_string())
}

/// An OpenCL device, with a queue, a memory pool and caches of its own.
#[pyclass(frozen, module = "clprim")]
pub struct Device {
    pub inner: clprim::Device,
    pub calls: Calls,
    pub has_recorded: AtomicBool,
}

impl From<clprim::Device> for Device {
    fn from(inner: clprim::Device) -> Self {
        Self { inner, calls: Calls::default(), has_recorded: AtomicBool::new(false) }
    }
}

fn device_options(keywords: Option<&Bound<'_, PyDict>>) -> PyResult<DeviceOptions> {
    let logger = env_logger::Env::default().default_filter_or("warn");
    // It fails only if an earlier device has set it up.
    _ = env_logger::Builder::from_env(logger).try_init();
    let mut options = DeviceOptions::from_env();
    for (name, value) in keywords.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
        options = match name.extract::<&str>()? {
            "plan_as" => options.plan_as(value.extract::<String>()?),
            "profile" => options.profile(value.extract::<PathBuf>()?),
            "cache_dir" => options.cache_dir(value.extract::<PathBuf>()?),
            "record" => options.record(value.extract::<PathBuf>()?),
            "matrix_units" => options.matrix_units(value.extract::<&str>()?.parse().or_raise()?),
            "memory_limit" => options.memory_limit(value.extract()?),
            "pool_limit" => options.pool_limit(value.extract()?),
            "scratch_limit" => options.scratch_limit(value.extract()?),
            name => return Err(pyo3::exceptions::PyTypeError::new_err(format!("a device has no option {name}"))),
        };
    }
    Ok(options)
}

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (selector=None, **options))]
    fn new(py: Python<'_>, selector: Option<&Bound<'_, PyAny>>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let options = selector.iter().map(ToString::to_string).fold(device_options(options)?, DeviceOptions::device);
        detached(py, || options.open()).map(Self::from)
    }

    /// Works on a `cl_context` and an in-order `cl_command_queue` of other code.
    #[staticmethod]
    #[pyo3(signature = (context, queue, **options))]
    #[allow(unsafe_code)]
    fn from_raw(py: Python<'_>, context: usize, queue: usize, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let options = device_options(options)?;
        // SAFETY: as with ctypes, the Python caller vouches for the handles.
        detached(py, || unsafe { options.adopt(context as _, queue as _) }).map(Self::from)
    }

    #[getter]
    fn name(&self) -> &str {
        &self.inner.info().name
    }

    #[getter]
    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        from_json(py, &json!(self.inner.info()).to_string())
    }

    #[getter]
    fn raw_id(&self) -> usize {
        self.inner.raw_id() as usize
    }

    #[getter]
    fn raw_context(&self) -> usize {
        self.inner.raw_context() as usize
    }

    #[getter]
    fn raw_queue(&self) -> usize {
        self.inner.raw_queue() as usize
    }

    /// Runs the operation `op` once. It does not wait.
    #[pyo3(signature = (op, /, **keywords))]
    fn run<'py>(
        this: &Bound<'py, Self>,
        op: &Bound<'py, PyString>,
        keywords: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Py<PyAny>> {
        let (py, mut read) = (this.py(), Keywords::default());
        read.key.option(op, 0)?;
        let keywords = keywords.unwrap_or_else(|| PyDict::new(py));
        let describe = |specs: &Bound<'py, PyDict>| py.import("clprim._calls")?.call_method1("describe", (op, specs));
        this.get().calls.run(&OwnTensors(this), &mut read, &keywords, describe)
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.inner.flush())
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        catch_up(py, &self.inner)?;
        detached(py, || self.inner.synchronize())
    }

    /// An event that ends with the work queued so far.
    fn mark(&self, py: Python<'_>) -> PyResult<Event> {
        detached(py, || self.inner.mark()).map(|event| Event(event.into()))
    }

    /// Holds later work back until `event` has ended.
    fn wait_for(&self, py: Python<'_>, event: &Event) -> PyResult<()> {
        detached(py, || self.inner.wait_for(&event.0))
    }

    /// Calls `steps`, and returns its launches as a sequence, with its result.
    fn record(&self, py: Python<'_>, steps: Py<PyAny>) -> PyResult<(Sequence, Py<PyAny>)> {
        self.has_recorded.store(true, Relaxed);
        let raised = Raised::default();
        let outcome = detached(py, || self.inner.record(|| raised.attach(|py| steps.call0(py))));
        raised.or(outcome).map(|(sequence, result)| (Sequence(sequence), result))
    }

    /// Tunes plans, problem files and built-in workloads into the profile.
    #[pyo3(signature = (*work, seconds=90.0, accept_noise=false))]
    fn tune<'py>(
        &self,
        py: Python<'py>,
        work: Vec<Bound<'py, PyAny>>,
        seconds: f64,
        accept_noise: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut tuner = Tuner::new().budget(budget(seconds)?).accept_noise(accept_noise);
        for item in work {
            tuner = match item.cast::<Plan>() {
                Ok(plan) => tuner.problem_of(&plan.get().plan),
                Err(_) => tuner.workload(item.extract::<PathBuf>()?).or_raise()?,
            };
        }
        let device = self.inner.clone();
        let results = interruptible(py, move || tuner.run(&device))?;
        self.calls.clear();
        let result = |tuned: Tuned| {
            json!({
                "name": tuned.name,
                "parameters": tuned.parameters,
                "seconds": tuned.time.map(|time| time.as_secs_f64()),
                "default_seconds": tuned.default_time.map(|time| time.as_secs_f64()),
                "is_complete": tuned.is_complete,
                "failure": tuned.failure,
            })
        };
        from_json(py, &results.into_iter().map(result).collect::<serde_json::Value>().to_string())
    }

    fn start_trace(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.inner.start_trace())
    }

    /// Each operation since `start_trace`, with its seconds.
    fn finish_trace(&self, py: Python<'_>) -> PyResult<Vec<(String, f64)>> {
        let trace = detached(py, || self.inner.finish_trace())?;
        Ok(trace.operations().map(|(name, time)| (name.to_owned(), time.as_secs_f64())).collect())
    }

    fn memory_stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let stats = detached(py, || Ok(self.inner.memory_stats()))?;
        let stats = json!({
            "used_bytes": stats.used_bytes,
            "queued_bytes": stats.queued_bytes,
            "peak_bytes": stats.peak_bytes,
            "pooled_bytes": stats.pooled_bytes,
            "scratch_bytes": stats.scratch_bytes,
            "allocations": stats.allocations,
            "reuses": stats.reuses,
        });
        from_json(py, &stats.to_string())
    }

    /// Starts `peak_bytes` again from what is held now.
    fn reset_peak_bytes(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || {
            self.inner.reset_peak_bytes();
            Ok(())
        })
    }

    /// Gives back all the memory that no tensor or plan holds.
    fn trim(&self, py: Python<'_>) -> PyResult<()> {
        self.calls.clear();
        detached(py, || {
            self.inner.trim();
            Ok(())
        })
    }

    fn __repr__(&self) -> String {
        format!("Device({:?})", self.name())
    }
}

struct OwnTensors<'a, 'py>(&'a Bound<'py, Device>);

impl Frontend for OwnTensors<'_, '_> {
    fn device(&self) -> &clprim::Device {
        &self.0.get().inner
    }

    fn recognise<'py>(&self, value: &Bound<'py, PyAny>) -> PyResult<Seen<'py>> {
        Ok(value.cast::<Tensor>().map_or(Seen::Other, |tensor| Seen::Tensor(tensor.get().inner.clone())))
    }

    fn wrap(&self, py: Python<'_>, inner: clprim::Tensor) -> PyResult<Py<PyAny>> {
        Py::new(py, Tensor { inner, device: self.0.clone().unbind() }).map(Py::into_any)
    }
}

/// A point in a queue.
#[pyclass(frozen, module = "clprim")]
pub struct Event(Arc<clprim::Event>);

#[pymethods]
impl Event {
    #[staticmethod]
    #[allow(unsafe_code)]
    fn from_raw(py: Python<'_>, device: &Device, event: usize) -> PyResult<Self> {
        // SAFETY: the Python caller vouches for the handle.
        detached(py, || unsafe { clprim::Event::from_raw(&device.inner, event as _) }).map(|event| Self(event.into()))
    }

    #[getter]
    fn raw(&self) -> usize {
        self.0.raw() as usize
    }

    fn has_ended(&self) -> bool {
        self.0.has_ended()
    }

    fn wait(&self, py: Python<'_>) -> PyResult<()> {
        let event = self.0.clone();
        interruptible(py, move || event.wait())
    }
}

/// Recorded launches, on the tensors that they were recorded with.
#[pyclass(frozen, module = "clprim")]
pub struct Sequence(clprim::Sequence);

#[pymethods]
impl Sequence {
    fn run(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.run())
    }
}
