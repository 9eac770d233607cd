//! The facts about a device that planning uses.

use serde::{Deserialize, Serialize};

use crate::error::{Result, invalid};

/// The sort of processor behind a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's processor.
    Cpu,
    /// Anything else. It is planned for as a GPU.
    Accelerator,
}

/// A device's identity and limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The driver's name for the device. Two drivers may name one card differently.
    pub name: String,
    /// The vendor's PCI id, such as 0x10de for NVIDIA.
    pub vendor_id: u32,
    /// The sort of processor.
    pub kind: DeviceKind,
    /// The architecture, such as `sm_90` or `gfx1100`, if the driver tells.
    pub architecture: Option<String>,
    /// The OpenCL platform's name.
    #[serde(default)]
    pub platform: String,
    /// The driver's version.
    #[serde(default)]
    pub driver: String,
    /// Compute units, or cores on a CPU.
    pub compute_units: usize,
    /// The most work-items in a work-group.
    pub max_group_size: usize,
    /// Local memory for one work-group.
    pub local_bytes: usize,
    /// All of the device's memory.
    pub global_bytes: u64,
    /// The largest single buffer.
    pub max_buffer_bytes: u64,
    /// The f32 lanes in one work-item's native vector: 1 on most GPUs, 8 with AVX2.
    pub vector_width: usize,
    /// The work-items that issue together (a warp or wavefront). It guides speed only, never results.
    pub simd_width: usize,
    /// Whether kernels can compute in f64.
    pub has_f64: bool,
    /// Whether the device shares the host's memory.
    pub unified_memory: bool,
    /// The caller's cap on the scratch of each plan that has none of its own.
    #[serde(skip)]
    pub(crate) scratch_limit: Option<usize>,
}

macro_rules! descriptions {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../tuning/devices/", $name, ".json")))),+] };
}

const DESCRIPTIONS: &[(&str, &str)] = descriptions!(
    "nvidia-sm80",
    "nvidia-sm90",
    "amd-gfx900",
    "amd-gfx1030",
    "intel-xe",
    "intel-arc",
    "apple-m1",
    "small-gpu",
    // Lets a simulator, which claims to be a GPU, check the CPU kernels too.
    "avx2-cpu"
);

impl DeviceInfo {
    /// The names that [`DeviceInfo::described`] and `CLPRIM_AS` accept.
    pub fn described_names() -> impl Iterator<Item = &'static str> {
        DESCRIPTIONS.iter().map(|&(name, _)| name)
    }

    /// A device that can be planned for without owning it.
    pub fn described(name: &str) -> Result<Self> {
        let (_, json) = DESCRIPTIONS.iter().find(|&&(known, _)| known == name).ok_or_else(|| {
            let known: Vec<_> = Self::described_names().collect();
            invalid!("no described device is named `{name}`; choose one of {}", known.join(", "))
        })?;
        serde_json::from_str(json).map_err(|error| invalid!("the description of {name}: {error}"))
    }

    /// This description, cut down to what `real` can run.
    pub(crate) fn within(mut self, real: &DeviceInfo) -> Self {
        self.max_group_size = self.max_group_size.min(real.max_group_size);
        self.local_bytes = self.local_bytes.min(real.local_bytes);
        self.global_bytes = self.global_bytes.min(real.global_bytes);
        self.max_buffer_bytes = self.max_buffer_bytes.min(real.max_buffer_bytes);
        self.has_f64 &= real.has_f64;
        self.scratch_limit = real.scratch_limit;
        self
    }

    /// The units that each run whole work-groups.
    pub(crate) fn cores(&self) -> usize {
        self.compute_units.max(1)
    }

    pub(crate) fn is_cpu(&self) -> bool {
        self.kind == DeviceKind::Cpu
    }

    /// The scratch that a plan may take unless the caller says otherwise.
    pub(crate) fn default_scratch_limit(&self) -> usize {
        let share = usize::try_from((self.global_bytes / 4).min(self.max_buffer_bytes)).unwrap_or(usize::MAX);
        self.scratch_limit.unwrap_or(share)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_description_is_of_the_kind_that_its_name_says() {
        for name in DeviceInfo::described_names() {
            assert_eq!(DeviceInfo::described(name).unwrap().is_cpu(), name.ends_with("cpu"), "{name}");
        }
    }

    #[test]
    fn an_unknown_description_lists_the_known_ones() {
        assert!(DeviceInfo::described("sm80").unwrap_err().to_string().contains("nvidia-sm80"));
    }
}
