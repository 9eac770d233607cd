//! One core of each family of GPUs. The rates are from the makers' data sheets, and the registers from what their
//! compilers make of the kernels (`make gpu-lint`). None has been timed.

use crate::device_info::{DeviceInfo, Vendor};

/// Registers are counted in words of 32 bits.
#[derive(Clone, Copy, Debug)]
pub struct GpuCore {
    /// The multiply-adds that it starts in a cycle.
    pub lanes: usize,
    /// How many times as long a multiply-add takes in f64.
    pub f64_slowdown: usize,
    /// The work-items that issue together.
    pub wave: usize,
    /// Its share of the memory's bandwidth.
    pub bytes_per_cycle: usize,
    /// The sums that one item can surely keep, and those worth trying in the matrix core, which needs little else.
    pub sums: usize,
    pub tile_sums: usize,
    /// The most that the matrix core's sums and loads may take, beyond which it spills or starves other groups.
    pub tile_registers: usize,
    /// What the compiler takes on top of those, for operands read ahead and for addresses.
    pub spare_registers: usize,
    /// What all its resident groups share.
    pub registers: usize,
    pub local_bytes: usize,
}

/// Mobile and unknown GPUs, which lose occupancy, or spill, soonest.
const MODEST: GpuCore = GpuCore {
    lanes: 64,
    f64_slowdown: 16,
    wave: 32,
    bytes_per_cycle: 6,
    sums: 32,
    tile_sums: 32,
    tile_registers: 80,
    spare_registers: 32,
    registers: 64 << 10,
    local_bytes: 64 << 10,
};

const LARGE: GpuCore = GpuCore { sums: 64, tile_sums: 64, tile_registers: 120, ..MODEST };

/// ptxas reads far ahead: an 8 x 8 tile takes about 135 registers, which leaves no room for two groups of 256.
const CUDA: GpuCore = GpuCore { lanes: 128, f64_slowdown: 64, spare_registers: 56, local_bytes: 96 << 10, ..LARGE };

const GCN: GpuCore = GpuCore { wave: 64, ..LARGE };

/// An item has twice GCN's registers, and f64 is nearly as fast as f32.
const CDNA: GpuCore = GpuCore { f64_slowdown: 2, bytes_per_cycle: 8, registers: 128 << 10, ..GCN };

/// A core is a pair of compute units. A large last cache makes up for a narrow bus.
const RDNA: GpuCore = GpuCore {
    lanes: 128,
    f64_slowdown: 32,
    bytes_per_cycle: 10,
    registers: 128 << 10,
    local_bytes: 128 << 10,
    ..LARGE
};

/// Sixteen execution units. An item has 128 registers at the narrowest width. With 64 sums about half of all kernels
/// spill, and the compiler then starts again without unrolling, which puts every sum in memory.
const XE: GpuCore = GpuCore {
    lanes: 128,
    wave: 16,
    bytes_per_cycle: 8,
    tile_sums: 64,
    tile_registers: 76,
    registers: 112 << 10,
    ..MODEST
};

/// Before Xe, a core has eight execution units.
const GEN: GpuCore = GpuCore { lanes: 64, f64_slowdown: 4, registers: 56 << 10, ..XE };

/// Eight engines of sixteen lanes. An item again has 128 registers at the narrowest width.
const XE2: GpuCore = GpuCore { registers: 128 << 10, local_bytes: 128 << 10, ..XE };

/// An item has 64 registers, and with more than 32 only half as many items are resident.
const MALI: GpuCore = GpuCore { wave: 16, tile_registers: 56, spare_registers: 8, ..MODEST };

const ADRENO: GpuCore = GpuCore { lanes: 128, wave: 64, ..MODEST };

const APPLE_SILICON: GpuCore = GpuCore { lanes: 128, registers: 52 << 10, ..MODEST };

impl GpuCore {
    pub fn of(device: &DeviceInfo) -> Self {
        let architecture = device.architecture.as_deref().unwrap_or_default();
        match (device.vendor(), architecture) {
            _ if device.is_cpu() => LARGE,
            (Vendor::Nvidia, "sm_60" | "sm_70" | "sm_80") => {
                Self { lanes: 64, f64_slowdown: 2, bytes_per_cycle: 10, ..CUDA }
            }
            (Vendor::Nvidia, "sm_75") => Self { lanes: 64, f64_slowdown: 32, local_bytes: 64 << 10, ..CUDA },
            (Vendor::Nvidia, "sm_89") => Self { bytes_per_cycle: 3, ..CUDA },
            (Vendor::Nvidia, "sm_90" | "sm_100") => Self { f64_slowdown: 2, bytes_per_cycle: 14, ..CUDA },
            (Vendor::Nvidia, "sm_120") => Self { bytes_per_cycle: 4, ..CUDA },
            (Vendor::Nvidia, _) => CUDA,
            (Vendor::Amd, "gfx90a" | "gfx942" | "gfx950") => CDNA,
            (Vendor::Amd, "gfx1100" | "gfx1101" | "gfx1151" | "gfx1200" | "gfx1201") => {
                Self { registers: 192 << 10, ..RDNA }
            }
            (Vendor::Amd, _) if architecture.starts_with("gfx1") => RDNA,
            (Vendor::Amd, _) => GCN,
            (Vendor::Intel, "" | "gen8" | "gen9" | "gen11") => GEN,
            (Vendor::Intel, "xe_lp" | "xe_lpg" | "xe_hpg") => XE,
            (Vendor::Intel, "xe_hpc") => Self { f64_slowdown: 1, ..XE2 },
            (Vendor::Intel, _) => XE2,
            (Vendor::Apple, _) => APPLE_SILICON,
            (Vendor::Arm, _) => MALI,
            (Vendor::Qualcomm, _) => ADRENO,
            (Vendor::Other, _) => MODEST,
        }
    }

    /// The groups that fit together, if each item's sums and loads take `tile_registers`.
    pub fn resident_groups(&self, group_size: usize, tile_registers: usize) -> usize {
        self.registers / (group_size.next_multiple_of(self.wave) * (tile_registers + self.spare_registers))
    }
}
