//! `clprim bench MODEL.onnx`

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use clprim::internal::bench::{format_time, median};
use clprim::internal::check::encode;
use clprim::internal::profile::plain;
use clprim::onnx::{Model, Port};
use clprim::{Device, DeviceOptions, Error, Result, Tensor, TensorSpec};
use serde_json::json;

use crate::Outcome;
use crate::model::{ModelFlags, named, read_inputs};

const LEAST_RUNS: usize = 3;
const PIPELINED_RUNS: u32 = 4;
/// The operations after these share one row of the table.
const ROWS: usize = 20;

pub struct ModelBench<'a> {
    pub file: &'a Path,
    pub flags: &'a ModelFlags,
    pub input: Option<&'a Path>,
    pub duration: Duration,
    pub json: bool,
}

/// One kind of operation, and its time in a run.
struct Part {
    name: String,
    calls: usize,
    total_us: f64,
}

impl ModelBench<'_> {
    pub fn execute(self, options: &DeviceOptions) -> Outcome {
        let model = Model::load(self.file)?;
        let specs = if self.input.is_none() { self.flags.input_specs(&model)? } else { Vec::new() };
        let device = options.open()?;
        let inputs = match self.input {
            Some(path) => read_inputs(&device, &model, path)?,
            None => model
                .inputs()
                .iter()
                .zip(&specs)
                .map(|(port, spec)| invent(&device, port, spec))
                .collect::<Result<_>>()?,
        };
        let (session, inputs) = (self.flags.options().open(&device, &model)?, named(&model, &inputs));
        let time = |runs: u32| {
            let start = Instant::now();
            (0..runs).try_for_each(|_| session.run(&inputs).map(drop))?;
            device.synchronize().map(|()| start.elapsed().as_secs_f64() * 1e6 / f64::from(runs))
        };
        let (first_us, start, mut times) = (time(1)?, Instant::now(), Vec::new());
        while times.len() < LEAST_RUNS || start.elapsed() < self.duration {
            times.push(time(1)?);
        }
        let (median_us, pipelined_us, parts) = (median(&times), time(PIPELINED_RUNS)?, parts(&device, || time(1))?);
        let (name, memory) = (self.file.file_name().unwrap_or_default().to_string_lossy(), device.memory_stats());
        let traced_us = parts.iter().map(|part| part.total_us).sum::<f64>().max(f64::MIN_POSITIVE);
        if self.json {
            let whole = json!({
                "name": name,
                "median_us": median_us,
                "pipelined_us": pipelined_us,
                "min_us": times.iter().copied().fold(median_us, f64::min),
                "samples": times.len(),
                "first_us": first_us,
                "device_bytes": memory.used_bytes,
                "inputs": BTreeMap::from_iter(inputs.iter().map(|(name, tensor)| (name, tensor.shape()))),
            });
            let rest = parts.iter().map(|Part { name, calls, total_us }| {
                json!({"name": name, "median_us": total_us / *calls as f64, "calls": calls, "share": total_us / traced_us})
            });
            println!(
                "{}",
                json!({"device": device.info(), "results": Vec::from_iter([whole].into_iter().chain(rest))})
            );
            return Ok(());
        }
        println!("{} on {}", plain(&name), device.info().name);
        let [run, pipelined, first] = [median_us, pipelined_us, first_us].map(format_time);
        println!(
            "{run} a run, {pipelined} pipelined, {first} the first time; {} MiB of memory",
            memory.used_bytes.div_ceil(1 << 20)
        );
        println!("\n{:>9} {:>6} {:>6}  operation, each timed with a wait of its own", "time", "share", "calls");
        let (shown, rest) = parts.split_at(parts.len().min(ROWS));
        let (calls, total_us) = rest.iter().fold((0, 0.0), |sums, part| (sums.0 + part.calls, sums.1 + part.total_us));
        let others = (!rest.is_empty()).then(|| Part { name: format!("{} others", rest.len()), calls, total_us });
        for Part { name, calls, total_us } in shown.iter().chain(&others) {
            println!("{:>9} {:>5.1}% {calls:>6}  {name}", format_time(*total_us), total_us / traced_us * 100.0);
        }
        Ok(())
    }
}

/// Random floats. Integers are mostly indices, for which only 0 is safe; a mask lets everything through.
fn invent(device: &Device, port: &Port, spec: &TensorSpec) -> Result<Tensor> {
    let (bytes, most) = ((spec.len() * spec.dtype().size()) as u64, device.info().max_buffer_bytes);
    if bytes > most {
        return Err(Error::Unsupported(format!("too large: {spec} is over the device's largest buffer, {most} bytes")));
    }
    let mut random = fastrand::Rng::with_seed(0);
    let value = |_| match spec.dtype().is_float() {
        _ if port.name().contains("mask") => 1.0,
        true => random.f64() * 2.0 - 1.0,
        false => 0.0,
    };
    Tensor::from_bytes(device, spec, &encode(spec.dtype(), &Vec::from_iter((0..spec.len()).map(value))))
}

/// Where the time goes, slowest first: the median of some traced runs.
fn parts(device: &Device, run: impl Fn() -> Result<f64>) -> Result<Vec<Part>> {
    let mut samples = BTreeMap::<String, (usize, [f64; LEAST_RUNS])>::new();
    for round in 0..LEAST_RUNS {
        device.start_trace()?;
        run()?;
        for (name, time) in device.finish_trace()?.operations() {
            let (calls, totals) = samples.entry(name.into()).or_default();
            *calls += usize::from(round == 0);
            totals[round] += time.as_secs_f64() * 1e6;
        }
    }
    let mut parts = Vec::from_iter(samples.into_iter().map(|(name, (calls, totals))| Part {
        name,
        calls,
        total_us: median(&totals),
    }));
    parts.sort_by(|a, b| b.total_us.total_cmp(&a.total_us));
    Ok(parts)
}
