//! The two schedules. Their parameters are limits, not factors, so one set serves every axis and length.

use serde::{Deserialize, Serialize};

use super::lines::Pass;
use super::tiled::Tiled;
use super::vector::Vector;
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::Result;
use crate::plan::{PlanBuilder, Schedule};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "algorithm", rename_all = "snake_case")]
pub enum Parameters {
    Tiled(Tiled),
    Vector(Vector),
}

impl Parameters {
    pub fn untuned(device: &DeviceInfo, real: DType) -> Self {
        if device.is_cpu() { Self::Vector(Vector::untuned(device, real)) } else { Self::Tiled(Tiled::untuned(real)) }
    }

    pub fn space(device: &DeviceInfo, real: DType) -> Vec<Self> {
        match device.is_cpu() {
            true => Vector::space(device, real).map(Self::Vector).chain([Self::Tiled(Tiled::untuned(real))]).collect(),
            false => Tiled::space(real).map(Self::Tiled).collect(),
        }
    }

    /// Refuses values that no kernel takes, and names the plan's schedule.
    pub fn adopt(&self, plan: &mut PlanBuilder<'_>) -> Result<()> {
        plan.set_schedule(if matches!(self, Self::Tiled(_)) { Schedule::Tiled } else { Schedule::Vector });
        match self {
            Self::Tiled(tiled) => tiled.check(),
            Self::Vector(vector) => vector.check(),
        }
    }

    /// The largest prime that can be a radix.
    pub fn largest_prime(&self, real: DType) -> usize {
        match self {
            Self::Tiled(_) => Tiled::largest_prime(real),
            Self::Vector(_) => super::lengths::LARGEST_PRIME,
        }
    }

    /// Whether to transform these lines in one pass.
    pub fn takes_whole(&self, device: &DeviceInfo, real: DType, pass: &Pass) -> bool {
        match self {
            Self::Tiled(tiled) => tiled.takes_whole(device, real, pass),
            Self::Vector(vector) => vector.takes_whole(device, real, pass),
        }
    }

    /// Whether a pass of a long transform may have this length.
    pub fn takes_columns(&self, device: &DeviceInfo, real: DType, length: usize) -> bool {
        match self {
            Self::Tiled(tiled) => tiled.takes_columns(device, real, length),
            Self::Vector(vector) => vector.takes_columns(device, real, length),
        }
    }

    pub fn launch(&self, plan: &mut PlanBuilder<'_>, pass: &Pass) -> Result<()> {
        match self {
            Self::Tiled(tiled) => tiled.launch(plan, pass),
            Self::Vector(vector) => {
                let roots = pass.roots(plan);
                vector.launch(plan, pass, roots)
            }
        }
    }
}
