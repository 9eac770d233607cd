//! Keeps a problem file of the problems that a program plans, with a count of the calls of each.
//!
//! A new problem is appended at once. A call only adds to a counter in memory; a thread writes those into the file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::Value;

use super::problem_file::{CALLS, Counted};
use super::{read_text, write_atomically};
use crate::error::{Error, Result, ensure, invalid};
use crate::ops;
use crate::plan::Problem;

/// A program that is killed, or never drops its device, loses the calls of this last stretch.
const WRITE_EVERY: Duration = Duration::from_millis(500);

/// The calls of one problem that the file does not have yet.
#[derive(Clone, Default)]
pub struct CallCounter(Arc<AtomicU64>);

impl CallCounter {
    pub fn count(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

pub struct Recorder {
    recording: Arc<Mutex<Recording>>,
    /// The handle is only woken and joined, and must not stop a `Device` from being used across `catch_unwind`.
    writer: Option<AssertUnwindSafe<JoinHandle<()>>>,
}

impl Recorder {
    /// Fails if `path` cannot be written, or holds anything but problems.
    pub fn open(path: &Path) -> Result<Self> {
        // The program may change its working folder.
        let path = std::path::absolute(path).map_err(Error::io(path))?;
        let mut recording = Recording { path: path.clone(), ..Recording::default() };
        recording.open_and_catch_up()?;
        let recording = Arc::new(Mutex::new(recording));
        let shared = recording.clone();
        let write_now_and_then = move || {
            let (mut goes_on, mut warned) = (true, false);
            while goes_on {
                thread::park_timeout(WRITE_EVERY);
                let mut recording = lock(&shared);
                goes_on = !recording.is_closing;
                if let (Err(error), false) = (recording.write_counts(), warned) {
                    log::warn!("calls are not being counted: {error}");
                    warned = true;
                }
            }
        };
        let writer = thread::Builder::new().spawn(write_now_and_then).map_err(Error::io(path))?;
        Ok(Self { recording, writer: Some(AssertUnwindSafe(writer)) })
    }

    /// Appends `problem` unless the file has it. Returns its counter, unless no problem file can hold it.
    pub fn record(&self, problem: &Problem) -> Result<Option<CallCounter>> {
        ops::entry(problem.op()).ok().map(|_| lock(&self.recording).record(problem)).transpose()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        lock(&self.recording).is_closing = true;
        if let Some(AssertUnwindSafe(writer)) = self.writer.take() {
            writer.thread().unpark();
            let _ = writer.join();
        }
    }
}

fn lock(recording: &Mutex<Recording>) -> MutexGuard<'_, Recording> {
    recording.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct Recording {
    path: PathBuf,
    /// For each problem in the file, by its identity.
    counters: HashMap<Value, CallCounter>,
    /// The same counters, by each problem as the file spells it, without its calls.
    spellings: HashMap<Value, CallCounter>,
    /// The file's length when it was last read. If it differs, another program has recorded too.
    known_bytes: u64,
    /// Tells the thread to write once more, and end.
    is_closing: bool,
}

impl Recording {
    fn record(&mut self, problem: &Problem) -> Result<CallCounter> {
        let identity = problem.identity();
        if !self.counters.contains_key(&identity) {
            let (mut file, _alone) = self.open_and_catch_up()?;
            if !self.counters.contains_key(&identity) {
                self.append(&mut file, &format!("{problem}\n"))?;
                self.learn(problem.to_json(), problem);
            }
        }
        Ok(self.counters[&identity].clone())
    }

    fn learn(&mut self, spelling: Value, problem: &Problem) {
        self.spellings.insert(spelling, self.counters.entry(problem.identity()).or_default().clone());
    }

    /// Adds the counters to the file's counts. Every other line stays as it is.
    fn write_counts(&mut self) -> Result<()> {
        let is_zero = |counter: &CallCounter| counter.0.load(Ordering::Relaxed) == 0;
        if self.counters.values().all(is_zero) || !self.path.is_file() {
            return Ok(());
        }
        let _alone = self.open_and_catch_up()?;
        let (mut text, mut taken) = (String::new(), Vec::new());
        for (mut value, written) in self.read()? {
            let before = taken.len();
            for item in items(&mut value) {
                let Some(counter) = self.spellings.get(&without_calls(item)) else { continue };
                if let calls @ 1.. = counter.0.swap(0, Ordering::Relaxed) {
                    item[CALLS] = (item[CALLS].as_f64().unwrap_or(0.0) as u64).saturating_add(calls).into();
                    taken.push((counter, calls));
                }
            }
            text += &format!("{}\n", if taken.len() > before { value.to_string() } else { written });
        }
        if let Err(error) = write_atomically(&self.path, text.as_bytes()) {
            taken.into_iter().for_each(|(counter, calls)| _ = counter.0.fetch_add(calls, Ordering::Relaxed));
            return Err(error);
        }
        self.known_bytes = text.len() as u64;
        Ok(())
    }

    fn append(&mut self, file: &mut File, text: &str) -> Result<()> {
        if let Err(error) = file.write_all(text.as_bytes()) {
            // Half a line would spoil the whole file.
            let _ = file.set_len(self.known_bytes);
            return Err(Error::io(&self.path)(error));
        }
        self.known_bytes += text.len() as u64;
        Ok(())
    }

    /// Each object or array in the file, with its text.
    fn read(&self) -> Result<Vec<(Value, String)>> {
        let (text, name) = (read_text(&self.path)?, self.path.display());
        let (mut values, mut start, mut read) = (serde_json::Deserializer::from_str(&text).into_iter(), 0, Vec::new());
        while let Some(value) = values.next() {
            let value = value.map_err(|error| invalid!("cannot record into {name}: {error}"))?;
            read.push((value, text[start..values.byte_offset()].trim().into()));
            start = values.byte_offset();
        }
        Ok(read)
    }

    /// Returns the file to append to, and what keeps other programs out of it.
    fn open_and_catch_up(&mut self) -> Result<(File, Option<File>)> {
        let (mut file, alone) = open_alone(&self.path).map_err(Error::io(&self.path))?;
        let (bytes, name) = (file.metadata().map_err(Error::io(&self.path))?.len(), self.path.display().to_string());
        if bytes != self.known_bytes && bytes != 0 {
            for (mut value, _) in self.read()? {
                for item in items(&mut value) {
                    ensure!(item["op"].is_string(), "cannot record into {name}: it is not a problem file");
                    let spelling = without_calls(item);
                    if !self.spellings.contains_key(&spelling)
                        && let Ok(Counted { problem, .. }) = Counted::parse(&spelling)
                    {
                        self.learn(spelling, &problem);
                    }
                }
            }
            let mut end = Vec::new();
            let read = file.seek(SeekFrom::Start(bytes.saturating_sub(2))).and_then(|_| file.read_to_end(&mut end));
            read.map_err(Error::io(&self.path))?;
            ensure!(!end.contains(&0), "cannot record into {name}: it is in UTF-16; save it as UTF-8");
            self.known_bytes = bytes;
            if !end.ends_with(b"\n") {
                self.append(&mut file, "\n")?;
            }
        }
        Ok((file, alone))
    }
}

/// Only Unix takes the lock: elsewhere it is mandatory, and would bar our own reads and writes.
fn open_alone(path: &Path) -> io::Result<(File, Option<File>)> {
    let open = || File::options().read(true).append(true).create(true).open(path);
    #[cfg(unix)]
    loop {
        use std::os::unix::fs::MetadataExt;
        let alone = open()?;
        alone.lock()?;
        // Writing counts replaces the file, so the one that was locked may be gone by now.
        let file = open()?;
        if file.metadata()?.ino() == alone.metadata()?.ino() {
            return Ok((file, Some(alone)));
        }
    }
    #[cfg(not(unix))]
    Ok((open()?, None))
}

fn items(value: &mut Value) -> &mut [Value] {
    match value {
        Value::Array(items) => items,
        item => std::slice::from_mut(item),
    }
}

fn without_calls(item: &Value) -> Value {
    let mut item = item.clone();
    item.as_object_mut().map(|fields| fields.remove(CALLS));
    item
}
