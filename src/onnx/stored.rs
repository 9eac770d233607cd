//! Constant tensors. Large ones stay in their file until the device needs them, so the host never holds a whole model.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use half::{bf16, f16};
use prost::bytes::Bytes;
use xxhash_rust::xxh3::xxh3_128;

use crate::error::{ensure, invalid};
use crate::{DType, Result};

/// One element, on the host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i64),
    Real(f64),
}

impl Number {
    pub fn whole(self) -> i64 {
        match self {
            Self::Whole(whole) => whole,
            Self::Real(real) => real as i64,
        }
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    fn read(dtype: DType, bytes: &[u8]) -> Self {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match dtype {
            DType::F16 => Self::Real(f16::from_bits(bits as u16).into()),
            DType::BF16 => Self::Real(bf16::from_bits(bits as u16).into()),
            DType::F32 => Self::Real(f32::from_bits(bits as u32).into()),
            DType::F64 => Self::Real(f64::from_bits(bits)),
            DType::Bool => Self::Whole((bits != 0).into()),
            DType::I8 => Self::Whole((bits as i8).into()),
            DType::I32 => Self::Whole((bits as i32).into()),
            _ => Self::Whole(bits as i64),
        }
    }

    fn write(self, dtype: DType, bytes: &mut Vec<u8>) {
        let bits: u64 = match (dtype, self) {
            (DType::F16, _) => f16::from_f64(self.real()).to_bits().into(),
            (DType::BF16, _) => bf16::from_f64(self.real()).to_bits().into(),
            (DType::F32, _) => (self.real() as f32).to_bits().into(),
            (DType::F64, _) => self.real().to_bits(),
            (DType::Bool, _) => (self.real() != 0.0).into(),
            // As on the device, reals saturate and integers wrap.
            (DType::U8, Self::Real(real)) => real as u8 as u64,
            (DType::I8, Self::Real(real)) => real as i8 as u64,
            (DType::I32, Self::Real(real)) => real as i32 as u64,
            _ => self.whole() as u64,
        };
        bytes.extend_from_slice(&bits.to_le_bytes()[..dtype.size()]);
    }
}

/// A file of a model. While it is held open, it may be deleted or replaced.
pub struct ModelFile {
    path: PathBuf,
    held: Option<Mutex<File>>,
    pub length: u64,
    modified: Option<SystemTime>,
}

fn open(path: &Path) -> Result<File> {
    let refusal = |error| invalid!("{}: {error}", path.display());
    // Opening a pipe would wait for its writer.
    ensure!(path.metadata().map_err(refusal)?.is_file(), "{} is not an ordinary file", path.display());
    File::open(path).map_err(refusal)
}

impl ModelFile {
    /// One that is not held is opened again for each read.
    pub fn new(path: &Path, is_held: bool) -> Result<Self> {
        let file = open(path)?;
        let facts = file.metadata().map_err(|error| invalid!("{}: {error}", path.display()))?;
        let held = is_held.then(|| Mutex::new(file));
        Ok(Self { path: path.into(), held, length: facts.len(), modified: facts.modified().ok() })
    }

    /// Lets `read` use the file from `offset` on.
    pub fn reading<T>(&self, offset: u64, read: impl FnOnce(&File) -> std::io::Result<T>) -> Result<T> {
        let mut file = match &self.held {
            Some(held) => &*held.lock().unwrap_or_else(PoisonError::into_inner),
            None => &open(&self.path)?,
        };
        let (path, result) = (self.path.display(), file.seek(SeekFrom::Start(offset)).and_then(|_| read(file)));
        let is_same = file.metadata().is_ok_and(|now| (now.len(), now.modified().ok()) == (self.length, self.modified));
        ensure!(is_same, "{path} has been written to since it was loaded: load the model again");
        result.map_err(|error| invalid!("{path}: {error}"))
    }

    pub fn read(&self, offset: u64, count: usize) -> Result<Vec<u8>> {
        let bytes = bytemuck::try_zeroed_vec(count);
        let mut bytes = bytes.map_err(|()| invalid!("too large: the host cannot hold {count} bytes"))?;
        self.reading(offset, |mut file| file.read_exact(&mut bytes)).map(|()| bytes)
    }
}

#[derive(Clone)]
enum Source {
    Memory(Bytes),
    File(Arc<ModelFile>, u64),
}

/// A dense, row-major constant.
#[derive(Clone)]
pub struct Stored {
    pub dtype: DType,
    pub shape: Vec<usize>,
    source: Source,
    /// Equal keys mean equal bytes.
    pub key: u128,
}

impl Stored {
    pub fn in_memory(dtype: DType, shape: &[usize], bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { dtype, shape: shape.into(), key: xxh3_128(&bytes), source: Source::Memory(bytes) }
    }

    pub fn in_file(dtype: DType, shape: &[usize], file: &Arc<ModelFile>, offset: u64) -> Self {
        let key = xxh3_128(format!("{:?} {offset} {dtype} {shape:?}", file.path).as_bytes());
        Self { dtype, shape: shape.into(), source: Source::File(file.clone(), offset), key }
    }

    /// The numbers, rounded to `dtype`. They must fill `shape`.
    pub fn of(dtype: DType, shape: &[usize], numbers: impl IntoIterator<Item = Number>) -> Self {
        let mut bytes = Vec::new();
        numbers.into_iter().for_each(|number| number.write(dtype, &mut bytes));
        Self::in_memory(dtype, shape, bytes)
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.size()
    }

    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        match &self.source {
            Source::Memory(bytes) => Ok(Cow::Borrowed(bytes)),
            Source::File(file, offset) => file.read(*offset, self.size()).map(Cow::Owned),
        }
    }

    /// The elements at these places, in a new `shape`.
    pub fn picked(&self, shape: &[usize], places: &[usize]) -> Result<Self> {
        let (bytes, size) = (self.bytes()?, self.dtype.size());
        let elements = Vec::from_iter(places.iter().map(|place| &bytes[place * size..][..size]));
        Ok(Self::in_memory(self.dtype, shape, elements.concat()))
    }

    pub fn numbers(&self) -> Result<Vec<Number>> {
        Ok(self.bytes()?.chunks_exact(self.dtype.size()).map(|bytes| Number::read(self.dtype, bytes)).collect())
    }
}

impl std::fmt::Debug for Stored {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:x}", self.key)
    }
}
