//! Loads part of a safetensors file, or loads it in another dtype.

use std::collections::BTreeMap;
use std::path::Path;

use crate::dtype::DType;
use crate::error::{Error, Result, invalid};
use crate::runtime::{Device, Tensor, TensorFile};

/// Which tensors of a safetensors file to upload, and in what dtype.
///
/// A tensor that is left out may have any dtype, even one that this crate lacks.
///
/// ```
/// # use clprim::{DType, Device, Safetensors, Tensor, save_safetensors};
/// # let (device, folder) = (Device::best()?, tempfile::tempdir().unwrap());
/// # let path = folder.path().join("model.safetensors");
/// # let w = Tensor::from_slice(&device, &[2], &[1.0f32, 2.0])?;
/// # save_safetensors(&path, [("encoder.w", &w), ("decoder.w", &w)])?;
/// let options = Safetensors::new().filter(|name| name.starts_with("encoder.")).cast_floats(DType::F16);
/// let encoder = options.load(&device, &path)?;
/// assert_eq!((encoder.len(), encoder["encoder.w"].dtype()), (1, DType::F16));
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Safetensors<'a> {
    filter: Option<Filter<'a>>,
    floats: Option<DType>,
    others: Option<DType>,
}

type Filter<'a> = Box<dyn Fn(&str) -> bool + 'a>;

impl<'a> Safetensors<'a> {
    /// Every tensor, in its own dtype.
    pub fn new() -> Self {
        Self::default()
    }

    /// Just the tensors whose names `wanted` accepts.
    pub fn filter(self, wanted: impl Fn(&str) -> bool + 'a) -> Self {
        Self { filter: Some(Box::new(wanted)), ..self }
    }

    /// Converts every tensor to `dtype`, as [`Tensor::copy_from`] does.
    pub fn cast(self, dtype: DType) -> Self {
        Self { floats: Some(dtype), others: Some(dtype), ..self }
    }

    /// Converts just the real floats, so that indices, masks and quantised weights stay as they are.
    pub fn cast_floats(self, dtype: DType) -> Self {
        Self { floats: Some(dtype), ..self }
    }

    /// Uploads the tensors, by name.
    pub fn load(&self, device: &Device, path: impl AsRef<Path>) -> Result<BTreeMap<String, Tensor>> {
        let file = TensorFile::read(path.as_ref())?;
        let upload = |name: String| {
            let (spec, bytes) = file.get(&name)?;
            let dtype = if spec.dtype().is_float() { self.floats } else { self.others }.unwrap_or(spec.dtype());
            match Tensor::from_bytes(device, &spec, bytes)?.to_dtype(dtype) {
                Err(Error::Invalid(why)) => Err(invalid!("{}: {name}: {why}", path.as_ref().display())),
                converted => Ok((name, converted?)),
            }
        };
        let is_wanted = |name: &String| self.filter.as_ref().is_none_or(|wanted| wanted(name));
        file.names().into_iter().filter(is_wanted).map(upload).collect()
    }
}

impl std::fmt::Debug for Safetensors<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Safetensors");
        fields.field("floats", &self.floats).field("others", &self.others).finish_non_exhaustive()
    }
}

/// Uploads every tensor of a safetensors file, by name. [`Safetensors`] can choose among them, and convert them.
pub fn load_safetensors(device: &Device, path: impl AsRef<Path>) -> Result<BTreeMap<String, Tensor>> {
    Safetensors::new().load(device, path)
}
