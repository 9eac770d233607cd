//! One core of each family of GPUs. The rates are from the makers' data sheets, and the registers from what their
//! compilers make of the kernels (`make gpu-lint`). None has been timed.

use crate::device_info::DeviceInfo;

const AMD: u32 = 0x1002;
const APPLE: u32 = 0x0102_7f00;
const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10de;

/// Registers are counted in words of 32 bits.
#[derive(Clone, Copy, Debug)]
pub struct GpuCore {
    /// How many of the driver's compute units share one work-group's local memory.
    pub compute_units: usize,
    /// The multiply-adds that it starts in a cycle.
    pub lanes: usize,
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
    compute_units: 1,
    lanes: 64,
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
const CUDA: GpuCore = GpuCore { lanes: 128, spare_registers: 56, local_bytes: 96 << 10, ..LARGE };

const GCN: GpuCore = GpuCore { wave: 64, ..LARGE };

/// The driver's unit is a pair of compute units. A large last cache makes up for a narrow bus.
const RDNA: GpuCore =
    GpuCore { lanes: 128, bytes_per_cycle: 10, registers: 128 << 10, local_bytes: 128 << 10, ..LARGE };

/// Sixteen execution units. An item has 128 registers at the narrowest width. With 64 sums about half of all kernels
/// spill, and the compiler then starts again without unrolling, which puts every sum in memory.
const XE: GpuCore = GpuCore {
    compute_units: 16,
    lanes: 128,
    wave: 16,
    bytes_per_cycle: 8,
    tile_sums: 64,
    tile_registers: 76,
    registers: 112 << 10,
    ..MODEST
};

const APPLE_SILICON: GpuCore = GpuCore { lanes: 128, registers: 52 << 10, ..MODEST };

impl GpuCore {
    pub fn of(device: &DeviceInfo) -> Self {
        let architecture = device.architecture.as_deref().unwrap_or_default();
        match (device.vendor_id, architecture) {
            _ if device.is_cpu() => LARGE,
            (NVIDIA, "sm_60" | "sm_70" | "sm_80") => Self { lanes: 64, bytes_per_cycle: 10, ..CUDA },
            (NVIDIA, "sm_75") => Self { lanes: 64, local_bytes: 64 << 10, ..CUDA },
            (NVIDIA, "sm_90" | "sm_100") => Self { bytes_per_cycle: 14, ..CUDA },
            (NVIDIA, _) => CUDA,
            (AMD, _) if architecture.starts_with("gfx1") => RDNA,
            (AMD, _) => GCN,
            (INTEL, _) => XE,
            (APPLE, _) => APPLE_SILICON,
            _ => MODEST,
        }
    }

    /// The groups that fit together, if each item's sums and loads take `tile_registers`.
    pub fn resident_groups(&self, group_size: usize, tile_registers: usize) -> usize {
        self.registers / (group_size.next_multiple_of(self.wave) * (tile_registers + self.spare_registers))
    }
}
