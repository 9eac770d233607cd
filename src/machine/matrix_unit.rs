//! The matrix instructions, as a table. `cl_kernels/units/layout.cl` says which lane holds what.
//!
//! The rates are from the makers' data sheets, and the registers from what their compilers make of the kernels.

use crate::device_info::{DeviceInfo, MatrixUnit};

/// What planning needs to know of a matrix unit. Kernels use it to multiply blocks of `rows` x 16 sums.
#[derive(Clone, Copy, Debug)]
pub struct UnitModel {
    /// The name in kernel source.
    pub name: &'static str,
    /// The work-items that issue one instruction together: a wave.
    pub lanes: usize,
    pub rows: usize,
    /// The words that each lane holds of a block of the left factor, and of the right.
    pub left_words: usize,
    pub right_words: usize,
    /// The 16-bit multiply-adds that one core starts in a cycle.
    pub multiply_adds: usize,
    /// The most registers that an item's sums, blocks and loads may take before the kernel spills.
    pub registers: usize,
    /// The same for attention, whose softmax needs registers of its own.
    pub attention_registers: usize,
    /// The registers that the address of each load in flight takes.
    pub address_words: usize,
    pub has_tf32: bool,
    /// Whether memory can be copied to local memory in the background, and read from there transposed.
    pub has_copies: bool,
    /// Whether a wave reads the right factor's rows together, which needs them unswizzled.
    pub has_row_loads: bool,
}

const WMMA11: UnitModel = UnitModel {
    name: "WMMA11",
    lanes: 32,
    rows: 16,
    left_words: 8,
    right_words: 8,
    multiply_adds: 512,
    registers: 176,
    attention_registers: 120,
    address_words: 0,
    has_tf32: false,
    has_copies: false,
    has_row_loads: false,
};

const WMMA12: UnitModel = UnitModel {
    name: "WMMA12",
    left_words: 4,
    right_words: 4,
    multiply_adds: 1024,
    attention_registers: 168,
    ..WMMA11
};

const MFMA: UnitModel = UnitModel { name: "MFMA", lanes: 64, left_words: 2, right_words: 2, ..WMMA12 };

const MMA: UnitModel = UnitModel { name: "MMA", registers: 184, has_tf32: true, has_copies: true, ..WMMA12 };

const DPAS16: UnitModel = UnitModel {
    name: "DPAS16",
    lanes: 16,
    multiply_adds: 1024,
    registers: 192,
    address_words: 2,
    attention_registers: 164,
    has_row_loads: true,
    ..WMMA11
};

const DPAS8: UnitModel = UnitModel { name: "DPAS8", lanes: 8, rows: 8, right_words: 16, ..DPAS16 };

impl UnitModel {
    pub fn of(device: &DeviceInfo) -> Option<Self> {
        Some(match (device.matrix_unit?, device.architecture.as_deref().unwrap_or_default()) {
            (MatrixUnit::Mma, "sm_80" | "sm_90" | "sm_100") => MMA,
            // Consumer cards have half the units, and halve their rate again for sums in f32.
            (MatrixUnit::Mma, _) => Self { multiply_adds: 256, ..MMA },
            (MatrixUnit::Wmma11, _) => WMMA11,
            (MatrixUnit::Wmma12, _) => WMMA12,
            (MatrixUnit::Mfma, "gfx90a") => Self { multiply_adds: 512, ..MFMA },
            (MatrixUnit::Mfma, _) => MFMA,
            (MatrixUnit::Dpas8, _) => DPAS8,
            (MatrixUnit::Dpas16, _) => DPAS16,
        })
    }

    /// The sums that each lane holds of one block.
    pub fn lane_sums(&self) -> usize {
        self.rows * 16 / self.lanes
    }
}
