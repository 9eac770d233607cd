//! A user's OpenCL C, and how it is specialised.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::UserKernel;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, ensure_fits, invalid};
use crate::plan::{PRELUDE, cl_source};
use crate::runtime::Device;
use crate::runtime::stream::RunInfo;

/// A kernel of your own in OpenCL C 1.2, to be compiled through the device's kernel cache.
///
/// ```
/// use clprim::{Device, KernelArgs, KernelSource, Tensor};
///
/// const SCALE: &str = "
/// KERNEL scale(OUTPUT(DATA, x), float factor, int count) {
///     OPEN(x);
///     const index_t i = global_index();
///     if (i < count) STORE(DATA, 1, x + i, factor * LOAD(DATA, 1, x + i));
/// }";
///
/// let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[3], &[1.0f32, 2.0, 3.0])?;
/// let kernel = KernelSource::new("scale", SCALE).dtype(x.dtype()).build(&device)?;
/// let args = KernelArgs::new().tensor(&x).value(2.0f32).value(3i32);
/// // SAFETY: the arguments match the kernel's parameters, and it stays inside `x`.
/// unsafe { kernel.launch(&[3usize.div_ceil(kernel.group_size())], &args) }?;
/// assert_eq!(x.to_vec::<f32>()?, [2.0, 4.0, 6.0]);
/// # Ok::<(), clprim::Error>(())
/// ```
///
/// # The prelude
///
/// Your source follows a prelude. Later versions keep these of its names, which `docs/embedding.md` explains. They may
/// change, add or remove any other; see [`KernelSource::prelude`] if one clashes with yours.
///
/// | For | Names |
/// |---|---|
/// | Declaring a kernel | `KERNEL`, `GROUP_SIZE`, `INPUT`, `OUTPUT`, `OPEN` |
/// | Types | `DATA`, `real`, `index_t`, `f32`, `f16`, `bf16`, `f64`, `u8`, `i32`, `i64` |
/// | Global memory | `LOAD`, `STORE` |
/// | A work-item's place | `global_index`, `group_index`, `local_index` |
/// | Over a work-group | `group_sum`, `group_max`, `group_min` |
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelSource {
    pub(crate) entry: String,
    text: String,
    file_name: String,
    defines: BTreeMap<String, String>,
    dtype: DType,
    group: Vec<usize>,
    prelude: bool,
    wide_indices: bool,
}

impl KernelSource {
    /// The kernel named `entry` in `text`.
    pub fn new(entry: impl Into<String>, text: impl Into<String>) -> Self {
        let entry = entry.into();
        Self {
            file_name: format!("{entry}.cl"),
            entry,
            text: text.into(),
            defines: BTreeMap::new(),
            dtype: DType::F32,
            group: vec![64],
            prelude: true,
            wide_indices: false,
        }
    }

    /// Defines a macro. A [`DType`] becomes a storage type that `LOAD` and `STORE` take.
    pub fn define(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.defines.insert(name.into(), value.to_string());
        self
    }

    /// Sets the storage type `DATA`; f32 by default. With f64, `real` is `double`.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    /// Sets the work-items in a group along each of up to three dimensions; `[64]` by default.
    ///
    /// `GROUP_SIZE` is their product. `KERNEL` and `global_index()` are for one dimension.
    pub fn group(self, sizes: &[usize]) -> Self {
        Self { group: sizes.into(), ..self }
    }

    /// Makes `index_t` 64 bits wide, for tensors of over 2^30 elements.
    pub fn wide_indices(self, wide: bool) -> Self {
        Self { wide_indices: wide, ..self }
    }

    /// Leaves the prelude out if `false`, for source whose names clash with it.
    pub fn prelude(self, prelude: bool) -> Self {
        Self { prelude, ..self }
    }

    /// Names the source in the compiler's messages; the entry point and `.cl` by default.
    pub fn file_name(self, name: impl Into<String>) -> Self {
        Self { file_name: name.into(), ..self }
    }

    /// Compiles the kernel, or finds it in the cache. The lines in an [`Error::Build`] are your own.
    pub fn build(&self, device: &Device) -> Result<UserKernel> {
        let (entry, info) = (&self.entry, device.planning_info());
        let (group_size, most) = (self.group_size()?, info.max_group_size);
        ensure_fits!(group_size <= most, "a work-group of {group_size} items is over the device's limit of {most}");
        ensure_fits!(self.dtype.accumulator() != DType::F64 || info.has_f64, "dtype: {} has no f64", info.name);
        let kernel = match device.0.kernels.kernel(&device.0.queue, &self.assemble(device)?, entry) {
            Err(Error::Driver { name, .. }) if name == "CL_INVALID_KERNEL_NAME" => {
                Err(invalid!("{} has no kernel named {entry}", self.file_name))
            }
            built => built,
        }?;
        let most = kernel.max_group_size;
        ensure_fits!(group_size <= most, "kernel {entry} can run in groups of {most}, not {group_size}");
        let built = UserKernel {
            info: RunInfo { label: entry.as_str().into(), scratch_bytes: 0, can_fault: false, calls: None },
            parameters: kernel.parameter_count()?,
            group: std::array::from_fn(|axis| self.group.get(axis).copied().unwrap_or(1)),
            rank: self.group.len(),
            defines: self.defines.clone(),
            device: device.clone(),
            kernel,
        };
        built.check_local(0).map(|()| built)
    }

    fn group_size(&self) -> Result<usize> {
        let group = &self.group;
        ensure!((1..=3).contains(&group.len()) && !group.contains(&0), "group {group:?} must be 1 to 3 positive sizes");
        Ok(group.iter().fold(1, |product, &size| size.saturating_mul(product)))
    }

    /// The complete program.
    pub(crate) fn assemble(&self, device: &Device) -> Result<String> {
        let flag = |flag: bool| u8::from(flag).to_string();
        let ours = [
            ("GROUP_SIZE", self.group_size()?.to_string()),
            ("DATA", if self.dtype == DType::Bool { DType::U8 } else { self.dtype }.to_string()),
            ("REAL_IS_DOUBLE", flag(self.dtype.accumulator() == DType::F64)),
            ("WIDE_INDICES", flag(self.wide_indices)),
            ("FOR_CPU", flag(device.planning_info().is_cpu())),
        ];
        let ours = &ours[..if self.prelude { ours.len() } else { 1 }];
        let mut program = String::new();
        for (name, value) in ours {
            ensure!(!self.defines.contains_key(*name), "{name} is defined by `group`, `dtype` or `wide_indices`");
            let _ = writeln!(program, "#define {name} {value}");
        }
        for (name, value) in &self.defines {
            let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            ensure!(is_word && name.starts_with(|first: char| !first.is_ascii_digit()), "{name:?} cannot name a macro");
            let _ = writeln!(program, "#define {name} {}", value.replace('\n', " \\\n"));
        }
        if self.prelude {
            program.extend([PRELUDE, cl_source!("user/group.cl")]);
        }
        let _ = write!(program, "#line 1 {:?}\n{}", self.file_name, self.text);
        ensure!(!program.contains('\0'), "the source of {} holds a NUL", self.entry);
        Ok(program)
    }
}
