//! The parameters of every operation that runs on the elementwise and reduction engines.

use serde::{Deserialize, Serialize};

use crate::device_info::DeviceInfo;
use crate::error::{Result, ensure_fits};
use crate::plan::{PlanBuilder, Schedule};

/// Less work than this does not pay for waking another core.
const LEAST_ELEMENTS_PER_GROUP: usize = 8192;

/// How work is divided. Each launch takes these as limits and fits them to its own shape, so any valid value is safe.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Split {
    /// The work-items in a group. 1 chooses the vector schedule.
    pub group_size: usize,
    /// The most lanes in a vector.
    pub width: usize,
    /// The vectors that a work-item loads before it uses one.
    pub batch: usize,
    /// The work-groups to aim for on each compute unit.
    pub groups_per_unit: usize,
}

impl Split {
    pub fn default_for(device: &DeviceInfo) -> Self {
        if device.is_cpu() {
            let width = floor_power_of_two(device.vector_width.clamp(4, 16));
            return Self { group_size: 1, width, batch: 4, groups_per_unit: 8 };
        }
        Self { group_size: floor_power_of_two(device.max_group_size.min(256)), width: 8, batch: 4, groups_per_unit: 4 }
    }

    pub fn space(device: &DeviceInfo) -> Vec<Self> {
        let usual = Self::default_for(device);
        let mut space = vec![usual];
        space.extend([2, 32].map(|groups_per_unit| Self { groups_per_unit, ..usual }));
        space.extend([2, 8].map(|batch| Self { batch, ..usual }));
        if device.is_cpu() {
            space.extend([4, 16].map(|width| Self { width, ..usual }));
            space.push(Self { group_size: 64, ..usual });
        } else {
            space.extend([Self { width: 2, ..usual }, Self { batch: 1, groups_per_unit: 8, ..usual }]);
            for (group_size, groups_per_unit) in [(128, 8), (512, 2), (64, 16), (1024, 2), (32, 16)] {
                space.extend([4, 8].map(|batch| Self { group_size, batch, groups_per_unit, ..usual }));
            }
        }
        space
    }

    /// Refuses values that the kernels cannot run, and names the plan's schedule.
    pub fn begin(self, plan: &mut PlanBuilder<'_>) -> Result<Self> {
        let Self { group_size, width, batch, groups_per_unit } = self;
        for (name, value, most) in [("group_size", group_size, 1024), ("width", width, 16), ("batch", batch, 8)] {
            ensure_fits!(value.is_power_of_two() && value <= most, "{name} {value} is not a power of two up to {most}");
        }
        ensure_fits!((1..=256).contains(&groups_per_unit), "groups_per_unit {groups_per_unit} is not from 1 to 256");
        plan.set_schedule(if self.is_tiled() { Schedule::Tiled } else { Schedule::Vector });
        Ok(self)
    }

    pub fn is_tiled(self) -> bool {
        self.group_size > 1
    }

    /// The work-groups that fill the device.
    pub fn groups(self, device: &DeviceInfo) -> usize {
        device.cores() * self.groups_per_unit
    }

    /// The tasks that each work-item of the vector schedule takes, where all of them cover `elements`.
    pub fn run(self, device: &DeviceInfo, tasks: usize, elements: usize) -> usize {
        tasks.div_ceil(self.groups(device).min(elements / LEAST_ELEMENTS_PER_GROUP).max(1)).max(1)
    }
}

pub fn floor_power_of_two(number: usize) -> usize {
    1 << number.max(1).ilog2()
}

/// The part of `impl Operation` that makes [`Split`] its parameters.
macro_rules! tuned_by_split {
    () => {
        type Parameters = $crate::engines::map::Split;

        fn default(&self, _: &$crate::plan::Problem, device: &$crate::DeviceInfo) -> Self::Parameters {
            Self::Parameters::default_for(device)
        }

        fn space(&self, _: &$crate::plan::Problem, device: &$crate::DeviceInfo) -> Vec<Self::Parameters> {
            Self::Parameters::space(device)
        }
    };
}
pub(crate) use tuned_by_split;
