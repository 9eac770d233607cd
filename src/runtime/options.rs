//! How a device is opened and set up.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::choice::choose;
use super::{Device, MatrixUnits};
use crate::cl;
use crate::error::Result;

/// How to open a [`Device`]. [`DeviceOptions::from_env`] starts from the `CLPRIM_*` variables.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DeviceOptions {
    pub(crate) selector: Option<String>,
    pub(crate) plan_as: Option<String>,
    pub(crate) profile: Option<PathBuf>,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) record: Option<PathBuf>,
    /// As a variable gives it, since only opening can refuse it.
    matrix_units: Option<String>,
    pub(super) memory_limit: Option<usize>,
    pub(super) pool_limit: Option<usize>,
    pub(super) plan_cache_limit: Option<usize>,
    pub(super) scratch_limit: Option<usize>,
    pub(super) lazy_scratch: bool,
}

impl DeviceOptions {
    /// The defaults, whatever the environment says.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads `CLPRIM_DEVICE`, `CLPRIM_AS`, `CLPRIM_PROFILE`, `CLPRIM_CACHE_DIR`, `CLPRIM_RECORD` and
    /// `CLPRIM_MATRIX_UNITS`.
    pub fn from_env() -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
        Self {
            selector: text("CLPRIM_DEVICE"),
            plan_as: text("CLPRIM_AS"),
            matrix_units: text("CLPRIM_MATRIX_UNITS"),
            profile: variable("CLPRIM_PROFILE").map(PathBuf::from),
            cache_dir: variable("CLPRIM_CACHE_DIR").map(PathBuf::from),
            record: variable("CLPRIM_RECORD").map(PathBuf::from),
            ..Self::default()
        }
    }

    /// Picks the device: an index into [`Device::list`], `gpu`, `cpu`, or part of its name.
    pub fn device(self, selector: impl Into<String>) -> Self {
        Self { selector: Some(selector.into()), ..self }
    }

    /// Plans as for one of [`described_names`](crate::DeviceInfo::described_names), while running on the real device.
    pub fn plan_as(self, described: impl Into<String>) -> Self {
        Self { plan_as: Some(described.into()), ..self }
    }

    /// Takes tuned parameters from this one file, and tunes into it.
    pub fn profile(self, path: impl Into<PathBuf>) -> Self {
        Self { profile: Some(path.into()), ..self }
    }

    /// Uses untuned defaults only, so that results have the same bits whatever has been tuned.
    pub fn without_profile(self) -> Self {
        self.profile("none")
    }

    /// Keeps compiled kernels in this folder.
    pub fn cache_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { cache_dir: Some(path.into()), ..self }
    }

    /// Appends each distinct problem that is planned to this file, and counts its calls there, ready for `clprim tune`.
    pub fn record(self, path: impl Into<PathBuf>) -> Self {
        Self { record: Some(path.into()), ..self }
    }

    /// Says whether products may run on the device's matrix units.
    pub fn matrix_units(self, choice: MatrixUnits) -> Self {
        Self { matrix_units: Some(choice.name().into()), ..self }
    }

    pub(super) fn chosen_matrix_units(&self) -> Result<MatrixUnits> {
        self.matrix_units.as_deref().map_or(Ok(MatrixUnits::Auto), str::parse)
    }

    /// Caps the bytes that the device holds in all; more is [`Error::OutOfMemory`](crate::Error::OutOfMemory).
    /// The default is all of its memory. Where only queued work is in the way, an allocation waits for it.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Caps the bytes of freed tensors that are kept for reuse. The default is a quarter of the memory limit.
    pub fn pool_limit(self, bytes: usize) -> Self {
        Self { pool_limit: Some(bytes), ..self }
    }

    /// Caps the number of plans that the one-call forms keep. The default is 1,024.
    pub fn plan_cache_limit(self, plans: usize) -> Self {
        Self { plan_cache_limit: Some(plans), ..self }
    }

    /// Caps the scratch of each operation that sets no limit of its own. The default is a quarter of the memory limit.
    pub fn scratch_limit(self, bytes: usize) -> Self {
        Self { scratch_limit: Some(bytes), ..self }
    }

    /// Allocates the device's scratch when a run first needs it, not when planning: for callers who bring their own.
    pub fn lazy_scratch(self, lazy: bool) -> Self {
        Self { lazy_scratch: lazy, ..self }
    }

    /// Opens the device.
    pub fn open(&self) -> Result<Device> {
        let (ids, mut infos): (Vec<_>, Vec<_>) = cl::devices()?.into_iter().unzip();
        let index = choose(&infos, self.selector.as_deref())?;
        Device::new(cl::Queue::new(ids[index])?, infos.swap_remove(index), self)
    }
}

/// The variables that make another process open the same device, in the same way but for the profile.
pub fn device_variables(options: &DeviceOptions) -> impl Iterator<Item = (&'static str, &OsStr)> {
    let variables = [
        ("CLPRIM_DEVICE", options.selector.as_ref().map(OsStr::new)),
        ("CLPRIM_AS", options.plan_as.as_ref().map(OsStr::new)),
        ("CLPRIM_MATRIX_UNITS", options.matrix_units.as_ref().map(OsStr::new)),
        ("CLPRIM_CACHE_DIR", options.cache_dir.as_ref().map(OsStr::new)),
    ];
    variables.into_iter().filter_map(|(name, value)| Some((name, value?)))
}
