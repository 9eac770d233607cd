//! Turns a driver's report into facts that mean the same under every driver.

use super::Report;
use super::architecture::architecture;
use crate::device_info::{DeviceInfo, DeviceKind, MatrixUnit, Vendor};

const INTEL_DPAS_CAPABILITY: u64 = 1 << 1;

impl Report {
    pub fn facts(&self) -> DeviceInfo {
        let architecture = architecture(self);
        let known_cache = architecture.as_deref().map_or(0, largest_cache_mib) << 20;
        let board = self.amd_board.as_deref().map(str::trim).filter(|board| !board.is_empty());
        let mut info = DeviceInfo {
            name: self.name.trim().into(),
            board: board.map(String::from),
            vendor_id: self.vendor_id,
            kind: self.kind,
            matrix_unit: self.matrix_unit(architecture.as_deref().unwrap_or_default()),
            architecture,
            platform: self.platform.clone(),
            driver: self.driver.clone(),
            compute_units: self.compute_units.max(1),
            cores: None,
            max_group_size: self.max_group_size,
            local_bytes: self.local_bytes,
            global_bytes: self.global_bytes,
            max_buffer_bytes: self.max_buffer_bytes,
            vector_width: self.vector_width.clamp(1, 16).next_power_of_two(),
            simd_width: self.simd_width(),
            has_f64: self.has("cl_khr_fp64"),
            has_f16: self.has("cl_khr_fp16"),
            has_sub_groups: self.has("cl_khr_subgroups") || self.has("cl_intel_subgroups"),
            // Mesa says "global" of every device.
            has_local_memory: match self.platform.as_str() {
                "rusticl" => !matches!(Vendor::of(self.vendor_id, &self.name), Vendor::Arm | Vendor::Other),
                _ => !self.local_is_global,
            },
            cache_bytes: self.cache_bytes.max(known_cache),
            max_argument_bytes: self.max_argument_bytes,
            unified_memory: self.unified_memory,
            unusable: self.lack(),
            scratch_limit: None,
        };
        // Intel's driver for CPUs answers this too, with the threads of a core.
        let is_unknown_gpu = self.kind == DeviceKind::Gpu && info.architecture.is_none();
        let engines = self.intel_engines_per_core.filter(|&engines| engines > 0 && is_unknown_gpu);
        info.cores = Some(engines.map_or(info.cores(), |engines| info.compute_units.div_ceil(engines as usize)));
        info
    }

    fn simd_width(&self) -> usize {
        match (self.wave.filter(|wave| wave.is_power_of_two()), Vendor::of(self.vendor_id, &self.name)) {
            _ if self.kind == DeviceKind::Cpu => 1,
            (Some(wave), _) => wave as usize,
            (None, Vendor::Amd | Vendor::Qualcomm) => 64,
            (None, Vendor::Nvidia | Vendor::Apple) => 32,
            (None, _) => 16,
        }
    }

    /// Mesa and PoCL drive the same cards without these instructions, and trying one can abort the process.
    fn matrix_unit(&self, architecture: &str) -> Option<MatrixUnit> {
        match (self.platform.as_str(), architecture, self.wave) {
            _ if self.kind != DeviceKind::Gpu => None,
            ("NVIDIA CUDA", ..) => (self.compute_capability?.0 >= 8).then_some(MatrixUnit::Mma),
            ("AMD Accelerated Parallel Processing", _, wave) => match (architecture, wave?) {
                ("gfx90a" | "gfx942" | "gfx950", 64) => Some(MatrixUnit::Mfma),
                (_, 32) if architecture.starts_with("gfx11") => Some(MatrixUnit::Wmma11),
                // gfx125x has other shapes.
                (_, 32) if architecture.starts_with("gfx120") => Some(MatrixUnit::Wmma12),
                _ => None,
            },
            _ if !self.has("cl_intel_subgroup_matrix_multiply_accumulate") => None,
            _ => match (self.intel_capabilities? & INTEL_DPAS_CAPABILITY != 0, self.intel_smallest_sub_group?) {
                (true, 8) => Some(MatrixUnit::Dpas8),
                (true, 16) => Some(MatrixUnit::Dpas16),
                _ => None,
            },
        }
    }

    /// Why no kernel would build.
    fn lack(&self) -> Option<String> {
        if ["OpenCL C 1.0", "OpenCL C 1.1"].iter().any(|old| self.language.starts_with(old)) {
            return Some(format!("it has only {}, and clprim needs 1.2", self.language.trim()));
        }
        let lacks_long = self.is_embedded_profile && !self.has("cles_khr_int64");
        lacks_long.then(|| "it has no 64-bit integers".into())
    }
}

/// The last cache of an architecture's largest chip. NVIDIA and AMD report only the first level, and Apple nothing.
fn largest_cache_mib(architecture: &str) -> u64 {
    match architecture {
        "gfx942" | "gfx950" => 256,
        "gfx1030" | "sm_100" | "sm_120" => 128,
        "gfx1031" | "gfx1100" | "sm_89" => 96,
        "gfx1101" | "gfx1201" => 64,
        "sm_90" => 50,
        "sm_80" => 40,
        "gfx1032" | "gfx1102" | "gfx1151" | "gfx1200" => 32,
        "gfx1034" => 16,
        "gfx908" | "gfx90a" | "m1" | "m2" | "m3" | "m4" => 8,
        _ if architecture.starts_with("sm_") => 6,
        _ if architecture.starts_with("gfx") => 4,
        _ => 0,
    }
}
