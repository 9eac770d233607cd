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

/// An instruction with which the work-items of one wave multiply two small matrices together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MatrixUnit {
    /// NVIDIA's `mma.sync`, from compute capability 8.0.
    Mma,
    /// AMD's `wmma` on gfx11, in waves of 32.
    Wmma11,
    /// AMD's `wmma` on gfx12, in waves of 32.
    Wmma12,
    /// AMD's `mfma` on gfx90a, gfx942 and gfx950.
    Mfma,
    /// Intel's `dpas`, in sub-groups of 8.
    Dpas8,
    /// Intel's `dpas`, in sub-groups of 16.
    Dpas16,
}

/// Who designed a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vendor {
    Amd,
    Apple,
    Arm,
    Intel,
    Nvidia,
    Qualcomm,
    Other,
}

impl Vendor {
    /// The name decides where the id is no PCI id: Mali gives the GPU's own, and macOS and older Adrenos invent one.
    pub fn of(vendor_id: u32, name: &str) -> Self {
        const KNOWN: &[(Vendor, &[u32], &[&str])] = &[
            (Vendor::Amd, &[0x1002, 0x1022], &["amd", "radeon"]),
            (Vendor::Apple, &[0x106b, 0x0102_7f00], &["apple"]),
            (Vendor::Arm, &[0x13b5], &["mali", "immortalis"]),
            (Vendor::Intel, &[0x8086], &["intel", "iris"]),
            (Vendor::Nvidia, &[0x10de], &["nvidia", "geforce"]),
            (Vendor::Qualcomm, &[0x5143], &["qualcomm", "adreno"]),
        ];
        let is_named = |known: &&str| name.split([' ', '-', '(']).any(|word| word.eq_ignore_ascii_case(known));
        let by_id = KNOWN.iter().find(|(_, ids, _)| ids.contains(&vendor_id));
        let known = by_id.or_else(|| KNOWN.iter().find(|(_, _, words)| words.iter().any(is_named)));
        known.map_or(Self::Other, |&(vendor, ..)| vendor)
    }
}

/// A device's identity and limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The driver's name for the device. Two drivers may name one card differently.
    pub name: String,
    /// The product's name, where the driver's is only the chip's, as AMD's `gfx1100` is.
    #[serde(default)]
    pub board: Option<String>,
    /// The vendor's PCI id, such as 0x10de for NVIDIA. Mali gives the GPU's own id instead.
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
    /// Compute units, or cores on a CPU. Drivers differ in what they count: see [`DeviceInfo::cores`].
    pub compute_units: usize,
    #[serde(default)]
    pub(crate) cores: Option<usize>,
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
    /// Whether kernels can compute in f16. Every device can store it.
    #[serde(default)]
    pub has_f16: bool,
    /// Whether kernels can use sub-groups.
    #[serde(default)]
    pub has_sub_groups: bool,
    /// Whether local memory is a faster memory of its own. On Mali and on CPUs it is only a part of global memory.
    #[serde(default = "usually_true")]
    pub has_local_memory: bool,
    /// The matrix instruction that this driver should offer for this architecture.
    #[serde(default)]
    pub matrix_unit: Option<MatrixUnit>,
    /// The last cache before memory: the driver's figure, or the architecture's largest if that is more. 0 if unknown.
    #[serde(default)]
    pub cache_bytes: u64,
    /// The most bytes that all of a kernel's arguments may take.
    #[serde(default = "least_argument_bytes")]
    pub max_argument_bytes: usize,
    /// Whether the device shares the host's memory.
    pub unified_memory: bool,
    /// What the device lacks that every kernel needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unusable: Option<String>,
    /// The caller's cap on the scratch of each plan that has none of its own.
    #[serde(skip)]
    pub(crate) scratch_limit: Option<usize>,
}

fn usually_true() -> bool {
    true
}

/// What OpenCL 1.2 promises.
fn least_argument_bytes() -> usize {
    1024
}

macro_rules! descriptions {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../tuning/devices/", $name, ".json")))),+] };
}

const DESCRIPTIONS: &[(&str, &str)] = descriptions!(
    "nvidia-sm80",
    "nvidia-sm89",
    "nvidia-sm90",
    "amd-gfx900",
    "amd-gfx942",
    "amd-gfx1030",
    "amd-gfx1100",
    "amd-gfx1201",
    "intel-xe",
    "intel-arc",
    "intel-b580",
    "apple-m1",
    "mali-g610",
    "adreno-750",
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

    /// This description, cut down to what `real` can run. It keeps its matrix instruction, which can be emulated.
    pub(crate) fn within(mut self, real: &DeviceInfo) -> Self {
        self.max_group_size = self.max_group_size.min(real.max_group_size);
        self.local_bytes = self.local_bytes.min(real.local_bytes);
        self.global_bytes = self.global_bytes.min(real.global_bytes);
        self.max_buffer_bytes = self.max_buffer_bytes.min(real.max_buffer_bytes);
        self.max_argument_bytes = self.max_argument_bytes.min(real.max_argument_bytes);
        self.has_f64 &= real.has_f64;
        self.has_f16 &= real.has_f16;
        self.has_sub_groups &= real.has_sub_groups;
        self.scratch_limit = real.scratch_limit;
        self
    }

    /// The cores, each of which runs whole work-groups: NVIDIA's multiprocessors, AMD's compute units (from RDNA, their
    /// pairs) and Intel's subslices. Unlike `compute_units`, it is the same under every driver.
    pub fn cores(&self) -> usize {
        self.cores.unwrap_or_else(|| self.compute_units.div_ceil(self.units_per_core())).max(1)
    }

    /// How many of this driver's compute units make a core, by the architecture.
    pub(crate) fn units_per_core(&self) -> usize {
        let architecture = self.architecture.as_deref().unwrap_or_default();
        match self.vendor() {
            _ if self.kind != DeviceKind::Gpu => 1,
            Vendor::Amd if self.is_under_mesa() && architecture.starts_with("gfx1") => 2,
            Vendor::Intel if self.is_under_mesa() => 1,
            // Intel's own driver counts vector engines.
            Vendor::Intel if matches!(architecture, "xe_lp" | "xe_lpg" | "xe_hpg") => 16,
            Vendor::Intel => 8,
            _ => 1,
        }
    }

    pub(crate) fn vendor(&self) -> Vendor {
        Vendor::of(self.vendor_id, &self.name)
    }

    pub(crate) fn is_under_mesa(&self) -> bool {
        matches!(self.platform.as_str(), "rusticl" | "Clover")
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
    fn every_description_states_the_cores_that_its_driver_would_give() {
        for device in DeviceInfo::described_names().map(|name| DeviceInfo::described(name).unwrap()) {
            assert_eq!(device.cores, Some(DeviceInfo { cores: None, ..device.clone() }.cores()), "{}", device.name);
        }
    }

    #[test]
    fn facts_saved_without_the_features_still_load() {
        let saved = r#"{"name": "Intel Arc A770", "vendor_id": 32902, "kind": "gpu", "architecture": "xe_hpg",
            "platform": "Intel(R) OpenCL Graphics", "driver": "24.35", "compute_units": 512, "max_group_size": 1024,
            "local_bytes": 65536, "global_bytes": 17179869184, "max_buffer_bytes": 4294959104, "vector_width": 1,
            "simd_width": 16, "has_f64": false, "unified_memory": false}"#;
        let device: DeviceInfo = serde_json::from_str(saved).unwrap();
        assert_eq!((device.compute_units, device.cores(), device.max_argument_bytes), (512, 32, 1024));
        assert_eq!((device.matrix_unit, device.has_local_memory), (None, true));
        assert_eq!(serde_json::from_value::<DeviceInfo>(serde_json::json!(device)).unwrap(), device);
    }

    #[test]
    fn an_unknown_description_lists_the_known_ones() {
        assert!(DeviceInfo::described("sm80").unwrap_err().to_string().contains("nvidia-sm80"));
    }
}
