//! Launches with their compiled kernels.

use std::sync::Arc;

use super::Device;
use crate::cl::Kernel;
use crate::error::{Result, ensure_fits};
use crate::plan::{Arg, Buffer, Launch, Place, ScalarSource};

/// The kernels of a list of launches, and the operands that they touch.
pub(super) struct Stage {
    pub kernels: Vec<Arc<Kernel>>,
    pub operands: Vec<usize>,
    pub can_fault: bool,
}

impl Stage {
    pub fn new(device: &Device, launches: &[Launch]) -> Result<Self> {
        let compile = |launch: &Launch| device.0.kernels.kernel(&device.0.queue, &launch.source, launch.entry);
        let operand = |arg: &Arg| match arg {
            Arg::Buffer(Buffer { place: Place::Operand(index), .. }) => Some(*index),
            _ => None,
        };
        let mut operands: Vec<_> = launches.iter().flat_map(|launch| &launch.args).filter_map(operand).collect();
        operands.sort_unstable();
        operands.dedup();
        let can_fault = launches.iter().any(|launch| launch.uses(Place::Fault));
        Ok(Self { kernels: launches.iter().map(compile).collect::<Result<_>>()?, operands, can_fault })
    }
}

/// A plan's launches, rewritten to read some scalars from tensors.
pub(super) struct Variant {
    pub sources: Vec<ScalarSource>,
    pub launches: Vec<Launch>,
    pub stage: Stage,
}

impl Variant {
    pub fn new(device: &Device, launches: &[Launch], sources: Vec<ScalarSource>) -> Result<Self> {
        let launches = launches.iter().map(|launch| launch.reading(&sources)).collect::<Result<Vec<_>>>()?;
        launches.iter().try_for_each(|launch| launch.check_arguments(device.planning_info()))?;
        device.compile_ahead(&launches);
        let stage = Stage::new(device, &launches)?;
        for (Launch { entry, group_size, .. }, kernel) in launches.iter().zip(&stage.kernels) {
            let most = kernel.max_group_size;
            ensure_fits!(*group_size <= most, "kernel {entry} can run in groups of {most}, not {group_size}");
        }
        Ok(Self { sources, launches, stage })
    }
}
