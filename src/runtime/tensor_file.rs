//! Tensors in safetensors files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};

use super::Tensor;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, invalid};
use crate::profile::write_atomically;
use crate::shape::TensorSpec;

/// The format has no complex f64.
const DTYPES: [(DType, Dtype); 10] = [
    (DType::F32, Dtype::F32),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F64, Dtype::F64),
    (DType::ComplexF32, Dtype::C64),
    (DType::Bool, Dtype::BOOL),
    (DType::U8, Dtype::U8),
    (DType::I8, Dtype::I8),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
];

/// Writes tensors to a safetensors file, in row-major order. A failure leaves any old file as it was.
///
/// A complex f64 tensor is written as f64, with one more axis of size 2.
///
/// ```
/// # use clprim::{Device, Tensor, load_safetensors, save_safetensors};
/// # let (device, folder) = (Device::best()?, tempfile::tempdir().unwrap());
/// let path = folder.path().join("weights.safetensors");
/// save_safetensors(&path, [("bias", &Tensor::from_slice(&device, &[2], &[1.0f32, 2.0])?)])?;
/// assert_eq!(load_safetensors(&device, &path)?["bias"].to_vec::<f32>()?, [1.0, 2.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
pub fn save_safetensors<'a>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
) -> Result<()> {
    let mut downloaded = BTreeMap::new();
    for (name, tensor) in tensors {
        let name = name.as_ref();
        ensure!(name != "__metadata__", "the format keeps the name __metadata__ for itself");
        let is_new = downloaded.insert(name.to_owned(), (tensor, tensor.to_bytes()?)).is_none();
        ensure!(is_new, "two tensors are named {name}");
    }
    let views = downloaded.iter().map(|(name, (tensor, bytes))| {
        let view = match DTYPES.iter().find(|(ours, _)| *ours == tensor.dtype()) {
            Some(&(_, dtype)) => TensorView::new(dtype, tensor.shape().into(), bytes),
            None => TensorView::new(Dtype::F64, [tensor.shape(), &[2]].concat(), bytes),
        };
        view.map(|view| (name, view))
    });
    let path = path.as_ref();
    let bytes = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, None));
    write_atomically(path, &bytes.map_err(|error| invalid!("{}: {error}", path.display()))?)
}

/// A safetensors file in host memory.
pub struct TensorFile {
    path: PathBuf,
    bytes: Vec<u8>,
    index: Metadata,
    data_start: usize,
}

impl TensorFile {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(Error::io(path))?;
        let (header_bytes, index) = SafeTensors::read_metadata(&bytes)
            .map_err(|error| invalid!("{} is not a safetensors file: {error}", path.display()))?;
        Ok(Self { path: path.into(), bytes, index, data_start: size_of::<u64>() + header_bytes })
    }

    /// The tensors' names, in the file's order.
    pub fn names(&self) -> Vec<String> {
        self.index.offset_keys()
    }

    /// The tensor `name`, and its bytes in row-major order.
    pub fn get(&self, name: &str) -> Result<(TensorSpec, &[u8])> {
        let path = self.path.display();
        let info = self.index.info(name).ok_or_else(|| invalid!("{path}: missing operand {name}"))?;
        let known = DTYPES.iter().find(|(_, theirs)| *theirs == info.dtype);
        let (dtype, _) =
            known.ok_or_else(|| invalid!("{path}: {name} is {}, which clprim has no dtype for", info.dtype))?;
        let (start, end) = info.data_offsets;
        Ok((TensorSpec::new(*dtype, &info.shape)?, &self.bytes[self.data_start..][start..end]))
    }
}
