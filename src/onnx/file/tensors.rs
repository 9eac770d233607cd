//! Finds the elements of a model's constants: in their message, or in a file beside the model.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use prost::bytes::Bytes;

use super::messages::Tensor;
use crate::error::{ensure, invalid};
use crate::onnx::graph::shown;
use crate::onnx::stored::{ModelFile, Stored};
use crate::{DType, Result, TensorSpec};

/// Constants up to this size are kept in memory, since shape arithmetic reads them again for each set of shapes.
const SMALL_BYTES: usize = 1024;
/// Exporters may write a file for each tensor, and a process may have as few as 256 files open.
const MOST_HELD_FILES: usize = 32;

pub struct Tensors<'a> {
    /// The bytes of the model, in which each `raw` lies.
    whole: &'a Bytes,
    origin: Option<(&'a Path, Arc<ModelFile>)>,
    external: HashMap<PathBuf, Arc<ModelFile>>,
}

impl<'a> Tensors<'a> {
    pub fn new(whole: &'a Bytes, origin: Option<(&'a Path, Arc<ModelFile>)>) -> Self {
        Self { whole, origin, external: HashMap::new() }
    }

    pub fn read(&mut self, tensor: &Tensor, dtype: DType) -> Result<Stored> {
        self.find(tensor, dtype).map_err(|error| invalid!("tensor `{}`: {error}", shown(&tensor.name)))
    }

    fn find(&mut self, tensor: &Tensor, dtype: DType) -> Result<Stored> {
        ensure!(tensor.dims.len() <= 64, "too large: it has {} axes", tensor.dims.len());
        let shape: Result<Vec<_>, _> = tensor.dims.iter().map(|&size| usize::try_from(size)).collect();
        let shape = shape.map_err(|_| invalid!("its shape {:?} has a negative size", tensor.dims))?;
        let needed = TensorSpec::new(dtype, &shape)?.len() * dtype.size();
        if tensor.is_external {
            let (file, offset) = self.external(tensor, needed as u64)?;
            return Ok(match needed <= SMALL_BYTES {
                true => Stored::in_memory(dtype, &shape, file.read(offset, needed)?),
                false => Stored::in_file(dtype, &shape, &file, offset),
            });
        }
        let bytes = if tensor.raw.is_empty() { listed(tensor, dtype).into() } else { tensor.raw.clone() };
        ensure!(bytes.len() == needed, "{dtype} {shape:?} needs {needed} bytes, and it has {}", bytes.len());
        Ok(match &self.origin {
            Some((_, file)) if needed > SMALL_BYTES && self.whole.as_ptr_range().contains(&bytes.as_ptr()) => {
                Stored::in_file(dtype, &shape, file, (bytes.as_ptr().addr() - self.whole.as_ptr().addr()) as u64)
            }
            // A copy, since a share would keep the whole file in memory.
            Some(_) => Stored::in_memory(dtype, &shape, bytes.to_vec()),
            None => Stored::in_memory(dtype, &shape, bytes),
        })
    }

    fn external(&mut self, tensor: &Tensor, needed: u64) -> Result<(Arc<ModelFile>, u64)> {
        let entry = |key: &str| tensor.external.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
        let number = |key: &str, default: u64| match entry(key) {
            Some(text) => text.parse().map_err(|_| invalid!("its {key} `{}` is not a whole number", shown(text))),
            None => Ok(default),
        };
        let location = entry("location").ok_or_else(|| invalid!("its external data has no location"))?;
        let (offset, length) = (number("offset", 0)?, number("length", needed)?);
        ensure!(length == needed, "it needs {needed} bytes, and its external data has {length}");
        let (model, _) = self.origin.as_ref().ok_or_else(|| invalid!("external data needs a model that is a file"))?;
        let path = beside(model, location)?;
        let file = match self.external.get(&path) {
            Some(file) => file.clone(),
            None => Arc::new(ModelFile::new(&path, self.external.len() < MOST_HELD_FILES)?),
        };
        self.external.insert(path, file.clone());
        let (end, held) = (offset.saturating_add(length), file.length);
        ensure!(end <= held, "its data ends at byte {end} of `{}`, which has {held}", shown(location));
        Ok((file, offset))
    }
}

/// The real path of `location`, which must be in the folder of `model` or below it.
fn beside(model: &Path, location: &str) -> Result<PathBuf> {
    let outside = || invalid!("its external data `{}` is outside the model's folder", shown(location));
    if !Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let real =
        |path: &Path| path.canonicalize().map_err(|error| invalid!("its external data `{}`: {error}", shown(location)));
    let folder = real(model.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")))?;
    let path = real(&folder.join(location))?;
    // In a model hub's cache, the model and its data are both links into one other folder.
    if path.starts_with(&folder) || path.parent() == real(model)?.parent() { Ok(path) } else { Err(outside()) }
}

/// The bytes of a tensor that lists its elements as numbers.
fn listed(tensor: &Tensor, dtype: DType) -> Vec<u8> {
    match dtype {
        DType::F32 => bytemuck::cast_slice(&tensor.floats).to_vec(),
        DType::F64 => bytemuck::cast_slice(&tensor.doubles).to_vec(),
        DType::I64 => bytemuck::cast_slice(&tensor.int64s).to_vec(),
        _ => tensor.int32s.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.size())).collect(),
    }
}
