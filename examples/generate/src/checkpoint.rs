//! A model's safetensors files. Tensors are uploaded as they are asked for, so the device never holds them all unconverted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use clprim::{DType, Device, Tensor, TensorSpec};
use memmap2::Mmap;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use crate::Result;
use crate::files::{if_present, read_json};

pub const INDEX: &str = "model.safetensors.index.json";
const WHOLE: &str = "model.safetensors";

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

pub fn shard_names(folder: &Path) -> Result<BTreeSet<String>> {
    let index = if folder.join(WHOLE).exists() { None } else { if_present(&folder.join(INDEX), read_json::<Index>)? };
    let names: BTreeSet<_> = index.map_or([WHOLE.into()].into(), |index| index.weight_map.into_values().collect());
    match names.iter().find(|name| Path::new(name).file_name() != Some(name.as_ref())) {
        Some(name) => Err(format!("{INDEX} names {name:?}, which is not a file of the model's own folder").into()),
        None => Ok(names),
    }
}

pub struct Checkpoint<'a> {
    device: &'a Device,
    tensors: BTreeMap<String, TensorView<'a>>,
}

impl Checkpoint<'_> {
    /// Maps the files of `folder` into memory while `load` takes its tensors from them.
    #[allow(unsafe_code)]
    pub fn open<T>(device: &Device, folder: &Path, load: impl FnOnce(&Checkpoint<'_>) -> Result<T>) -> Result<T> {
        let mut files = Vec::new();
        for path in shard_names(folder)?.iter().map(|name| folder.join(name)) {
            // SAFETY: the file must not change while it loads, which is as much as any reader of it asks.
            let bytes = File::open(&path).and_then(|file| unsafe { Mmap::map(&file) });
            files.push((bytes.map_err(|error| format!("{}: {error}", path.display()))?, path));
        }
        let mut tensors = BTreeMap::new();
        for (bytes, path) in &files {
            let file = SafeTensors::deserialize(bytes);
            tensors.extend(
                file.map_err(|error| format!("{} is not a safetensors file: {error}", path.display()))?.tensors(),
            );
        }
        load(&Checkpoint { device, tensors })
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    /// The named tensors joined along their first axis. Each has its own number of rows, of the shape `row`.
    pub fn stacked(&self, parts: &[(String, usize)], row: &[usize]) -> Result<Tensor> {
        let (mut bytes, mut shared) = (Vec::new(), None);
        for (name, rows) in parts {
            let tensor = self.tensors.get(name).ok_or_else(|| format!("the model has no tensor {name}"))?;
            let (shape, wanted) = (tensor.shape(), [&[*rows], row].concat());
            if shape != wanted {
                return Err(format!("{name} has the shape {shape:?}, and config.json makes it {wanted:?}").into());
            }
            let dtype = match tensor.dtype() {
                Dtype::F32 => DType::F32,
                Dtype::F16 => DType::F16,
                Dtype::BF16 => DType::BF16,
                other => return Err(format!("{name} is {other}, and must be F32, F16 or BF16").into()),
            };
            if *shared.get_or_insert(dtype) != dtype {
                return Err(format!("{name} and {} must have one dtype", parts[0].0).into());
            }
            bytes.extend_from_slice(tensor.data());
        }
        let shape = [&[parts.iter().map(|(_, rows)| rows).sum()], row].concat();
        Ok(Tensor::from_bytes(self.device, &TensorSpec::new(shared.unwrap_or_default(), &shape)?, &bytes)?)
    }
}
