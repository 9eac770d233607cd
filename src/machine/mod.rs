//! The one model of a device: enough to rank parameters without timing them.

mod gpu_core;
mod matrix_unit;

pub use gpu_core::GpuCore;
pub use matrix_unit::UnitModel;

use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::order::Order;

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub is_cpu: bool,
    /// The units that each run whole work-groups.
    pub cores: f64,
    /// The multiply-adds that one core starts in a cycle.
    pub lanes: f64,
    /// The lanes of the `vector` schedule's vectors.
    pub width: usize,
    /// The sums that a work-item can keep in registers: vectors on a CPU, numbers on a GPU.
    pub sum_registers: usize,
    pub real_bytes: usize,
    pub local_bytes: usize,
    pub max_group_size: usize,
    pub launch_cycles: f64,
    /// What the `tiled` core is planned for, on a CPU too.
    pub gpu: GpuCore,
    bytes_per_cycle: f64,
}

impl Machine {
    pub fn new(device: &DeviceInfo, dtype: DType) -> Self {
        let (is_cpu, real_bytes) = (device.is_cpu(), dtype.accumulator().size());
        let width = (device.vector_width.max(4) * 4 / real_bytes).min(16);
        let gpu = GpuCore::of(device);
        let cores = device.cores() as f64;
        // AVX-512 and NEON have 32 vector registers; SSE and AVX have 16.
        let vector_sums = if device.vector_width == 16 || cfg!(target_arch = "aarch64") { 24 } else { 12 };
        Self {
            is_cpu,
            cores,
            lanes: if is_cpu { 2 * width } else { gpu.lanes } as f64,
            width,
            sum_registers: if is_cpu { vector_sums } else { gpu.sums * 4 / real_bytes },
            real_bytes,
            local_bytes: device.local_bytes,
            max_group_size: device.max_group_size,
            launch_cycles: if is_cpu { 40e3 } else { 5e3 },
            gpu,
            bytes_per_cycle: cores * if is_cpu { 8 } else { gpu.bytes_per_cycle } as f64,
        }
    }

    pub fn memory_cycles(&self, bytes: f64) -> f64 {
        bytes / self.bytes_per_cycle
    }

    /// The turns in which the cores get through `groups`.
    pub fn waves(&self, groups: usize) -> f64 {
        (groups as f64 / self.cores).ceil()
    }
}

/// Parameters with the cycles that a short model of the device expects them to take.
#[derive(Clone, Debug)]
pub struct Estimate<T> {
    pub cycles: f64,
    pub choice: T,
}

/// Sorts the fastest first.
pub fn ranked<T>(mut estimates: Vec<Estimate<T>>) -> Vec<Estimate<T>> {
    estimates.order_by(|a, b| a.cycles.total_cmp(&b.cycles));
    estimates
}
