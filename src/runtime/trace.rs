//! Times each operation, for a summary table and a Chrome trace.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{Device, lock};
use crate::error::{Result, ensure, invalid};
use crate::order::Order;

/// The operations that ran between [`Device::start_trace`] and [`Device::finish_trace`].
///
/// It prints as a table with a row for each distinct operation, slowest first.
#[derive(Clone, Debug)]
pub struct Trace {
    epoch: Instant,
    runs: Vec<TimedRun>,
}

#[derive(Clone, Debug)]
struct TimedRun {
    label: Arc<str>,
    start: Duration,
    /// Each kernel's name, start and end.
    launches: Vec<(String, Duration, Duration)>,
}

impl TimedRun {
    fn time(&self) -> Duration {
        self.launches.last().map_or(Duration::ZERO, |(_, _, end)| *end - self.start)
    }
}

impl Device {
    /// Starts timing every operation of every thread.
    ///
    /// Some drivers' own clocks are wrong, so the times are the host's: each launch is waited for until the trace is
    /// finished, and its time includes that wait.
    pub fn start_trace(&self) -> Result<()> {
        let trace = &mut lock(&self.0.stream).trace;
        ensure!(trace.is_none(), "a trace has already been started on this device");
        *trace = Some(Trace { epoch: Instant::now(), runs: Vec::new() });
        Ok(())
    }

    /// Stops timing, and returns what was timed.
    pub fn finish_trace(&self) -> Result<Trace> {
        lock(&self.0.stream).trace.take().ok_or_else(|| invalid!("no trace has been started on this device"))
    }
}

impl Trace {
    pub(super) fn begin(&mut self, label: &Arc<str>) {
        self.runs.push(TimedRun { label: label.clone(), start: self.epoch.elapsed(), launches: Vec::new() });
    }

    pub(super) fn launched(&mut self, entry: &str, start: Instant) {
        if let Some(run) = self.runs.last_mut() {
            run.launches.push((entry.into(), start - self.epoch, self.epoch.elapsed()));
        }
    }

    /// Each operation's name and time, in the order in which they ran.
    pub fn operations(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.runs.iter().map(|run| (&*run.label, run.time()))
    }

    /// The operations and their kernels as JSON, for `chrome://tracing` or Perfetto.
    pub fn to_chrome_json(&self) -> String {
        let event = |name: &str, category: &str, start: Duration, time: Duration| {
            let [ts, dur] = [start, time].map(|time| time.as_secs_f64() * 1e6);
            json!({"name": name, "cat": category, "ph": "X", "ts": ts, "dur": dur, "pid": 0, "tid": 0})
        };
        let mut events = Vec::new();
        for run in &self.runs {
            events.push(event(&run.label, "operation", run.start, run.time()));
            events.extend(run.launches.iter().map(|(entry, start, end)| event(entry, "kernel", *start, *end - *start)));
        }
        json!({"traceEvents": events}).to_string()
    }
}

impl std::fmt::Display for Trace {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut totals = BTreeMap::<&str, (usize, f64)>::new();
        for (label, time) in self.operations() {
            let (calls, seconds) = totals.entry(label).or_default();
            (*calls, *seconds) = (*calls + 1, *seconds + time.as_secs_f64());
        }
        let whole = totals.values().map(|(_, seconds)| seconds).sum::<f64>().max(f64::MIN_POSITIVE);
        let mut rows = Vec::from_iter(totals);
        rows.order_by(|(_, (_, a)), (_, (_, b))| b.total_cmp(a));
        write!(formatter, "{:>10} {:>6} {:>7} {:>10}  operation", "total ms", "share", "calls", "mean us")?;
        rows.iter().try_for_each(|&(label, (calls, seconds))| {
            let (total, share, mean) = (seconds * 1e3, seconds / whole * 100.0, seconds / calls as f64 * 1e6);
            write!(formatter, "\n{total:10.3} {share:5.1}% {calls:7} {mean:10.1}  {label}")
        })
    }
}
