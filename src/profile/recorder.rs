//! Appends the problems that a program plans to a problem file.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::read_text;
use crate::error::{Error, Result, ensure, invalid};
use crate::ops;
use crate::plan::Problem;

pub struct Recorder {
    path: PathBuf,
    file: File,
    seen: HashSet<Value>,
    /// The file's length when it was last read. If it differs, another program has recorded too.
    known_bytes: u64,
}

impl Recorder {
    /// Fails if `path` cannot be written, or holds anything but problems.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(path).map_err(Error::io(path))?;
        let mut recorder = Self { path: path.into(), file, seen: HashSet::new(), known_bytes: 0 };
        recorder.locked(Self::catch_up)?;
        Ok(recorder)
    }

    /// Appends `problem` unless the file has it, or no problem file can hold it.
    pub fn record(&mut self, problem: &Problem) -> Result<()> {
        let identity = problem.identity();
        if self.seen.contains(&identity) || ops::entry(problem.op()).is_err() {
            return Ok(());
        }
        self.locked(|recorder| {
            recorder.catch_up()?;
            if recorder.seen.insert(identity) {
                recorder.append(&format!("{problem}\n"))?;
            }
            Ok(())
        })
    }

    /// Only Unix takes the lock: elsewhere it is mandatory, and would bar our own reads and writes.
    fn locked(&mut self, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let lock = cfg!(unix).then(|| File::open(&self.path).and_then(|file| file.lock().map(|()| file)));
        let _alone = lock.transpose().map_err(Error::io(&self.path))?;
        steps(self)
    }

    fn append(&mut self, text: &str) -> Result<()> {
        if let Err(error) = self.file.write_all(text.as_bytes()) {
            // Half a line would spoil the whole file.
            let _ = self.file.set_len(self.known_bytes);
            return Err(Error::io(&self.path)(error));
        }
        self.known_bytes += text.len() as u64;
        Ok(())
    }

    fn catch_up(&mut self) -> Result<()> {
        let bytes = self.file.metadata().map_err(Error::io(&self.path))?.len();
        if bytes == self.known_bytes || bytes == 0 {
            return Ok(());
        }
        let (text, name) = (read_text(&self.path)?, self.path.display());
        for value in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
            let value = value.map_err(|error| invalid!("cannot record into {name}: {error}"))?;
            for item in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
                ensure!(item["op"].is_string(), "cannot record into {name}: it is not a problem file");
                self.seen.extend(ops::parse(item).map(|problem| problem.identity()));
            }
        }
        let mut end = Vec::new();
        let read =
            self.file.seek(SeekFrom::Start(bytes.saturating_sub(2))).and_then(|_| self.file.read_to_end(&mut end));
        read.map_err(Error::io(&self.path))?;
        ensure!(!end.contains(&0), "cannot record into {name}: it is in UTF-16; save it as UTF-8");
        self.known_bytes = bytes;
        if end.ends_with(b"\n") { Ok(()) } else { self.append("\n") }
    }
}
