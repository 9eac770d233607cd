//! Direct kernels, for depthwise convolutions and other groups with few channels.

mod filter_gradient;
mod filtering;
mod sweep;

use serde::{Deserialize, Serialize};

use super::geometry::{CHANNEL, GROUP, Geometry, X};
use super::job::{Job, Walk};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::matrix::Strided;
use crate::engines::matrix::is_long_sum;
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine, ranked};
use crate::plan::{Kernel, PlanBuilder, Schedule, cl_source};

/// With more channels than this in a group, a matrix product always wins.
const MOST_CHANNELS: usize = 16;

const PATCH_SOURCE: &str = cl_source!("conv/patch.cl");

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Direct {
    pub width: usize,
    pub group_size: usize,
    /// What a work-item keeps in registers: results or, for the filter's gradient, taps.
    pub item_channels: usize,
    pub item_rows: usize,
    pub item_columns: usize,
    /// Whether the filter is first copied with its channels innermost.
    pub pack_filter: bool,
    /// The parts into which the filter's gradient splits the rows.
    pub split: usize,
}

/// The axis along which vectors and neighbouring work-items lie, for an input that makes `channels` in each group.
fn lane_axis(input: &Strided, channels: usize) -> usize {
    match (input.strides[GROUP] == 1, input.strides[CHANNEL] == 1) {
        (true, _) if channels == 1 => GROUP,
        (true, _) | (_, true) => CHANNEL,
        _ => X,
    }
}

/// Whether whole vectors of `width` can be read along the lanes' axis.
fn has_vectors(input: &Strided, channels: usize, width: usize) -> bool {
    match lane_axis(input, channels) {
        GROUP => input.shape[GROUP].is_multiple_of(width),
        CHANNEL => channels.is_multiple_of(width),
        _ => width == 1 || input.strides[X] == 1,
    }
}

/// Whether a walk of stride 2 along x can load each even column and the next as one aligned pair.
fn has_pairs(input: &Strided, walk: Walk) -> bool {
    (walk.stride, walk.dilation) == (2, 1) && input.shape[X].is_multiple_of(2) && sweep::has_aligned_lanes(input, X, 2)
}

/// The widest vectors that suit both the input and the device.
fn best_width(input: &Strided, channels: usize, machine: &Machine) -> usize {
    let widest = match (machine.is_cpu, lane_axis(input, channels)) {
        (true, _) => machine.width,
        (false, X) => 1,
        (false, _) => 4,
    };
    [16, 8, 4, 2].into_iter().find(|&width| width <= widest && has_vectors(input, channels, width)).unwrap_or(1)
}

pub fn candidates(geometry: &Geometry, job: &Job, device: &DeviceInfo, is_forced: bool) -> Vec<Estimate<Direct>> {
    let (sources, channels) = (geometry.input_channels, geometry.output_channels);
    if !is_forced && sources.max(channels) > MOST_CHANNELS && sources.min(channels) > 2 {
        return Vec::new();
    }
    let machine = Machine::new(device, DType::F32);
    let terms = |summed: usize| geometry.extents.iter().fold(summed, |terms, extent| terms.saturating_mul(extent.taps));
    let is_long = |spreads: bool| {
        let terms = terms(if spreads { channels } else { sources });
        is_long_sum(terms, terms, DType::F32)
    };
    ranked(match job {
        // Each plane of the filter is one running sum here, while the matrix cores sum it in blocks.
        Job::Filtering(job) if !is_forced && is_long(job.spreads) => Vec::new(),
        Job::Filtering(job) => filtering::candidates(geometry, job, &machine),
        Job::FilterGradient(job) => filter_gradient::candidates(geometry, job, &machine),
    })
}

impl Direct {
    pub fn plan(&self, plan: &mut PlanBuilder<'_>, geometry: &Geometry, job: &Job) -> Result<()> {
        let sides = [self.item_channels, self.item_rows, self.item_columns];
        ensure_fits!(
            [1, 2, 4, 8, 16].contains(&self.width)
                && self.group_size.is_power_of_two()
                && sides.iter().all(|side| (1..=16).contains(side))
                && sides.iter().product::<usize>() <= 64,
            "{self:?} cannot be planned"
        );
        plan.set_schedule(if self.group_size == 1 { Schedule::Vector } else { Schedule::Tiled });
        match job {
            Job::Filtering(job) => filtering::plan(plan, geometry, job, self),
            Job::FilterGradient(job) => filter_gradient::plan(plan, geometry, job, self),
        }
    }

    /// Adds what `patch.cl` reads.
    fn describe_input(&self, kernel: Kernel, input: &Strided, channels: usize, walks: &[Walk; 3]) -> Result<Kernel> {
        ensure_fits!(has_vectors(input, channels, self.width), "vectors of {} do not suit this input", self.width);
        let lanes = lane_axis(input, channels);
        let other_strides =
            input.strides.iter().enumerate().filter(|&(axis, _)| axis != GROUP).map(|(_, &stride)| stride);
        let padding = walks.iter().zip(&input.strides[3..]).map(|(walk, stride)| (walk.corner * stride).unsigned_abs());
        Ok(kernel
            .define("LANE_AXIS", lanes)
            .define("STRIDE_X", walks[2].stride)
            .define("DILATION_X", walks[2].dilation)
            .define("ITEM_CHANNELS", self.item_channels)
            .declares_private((self.item_channels * self.item_rows + 1) * self.item_columns * self.width)
            .define("INPUT_ALIGNED", lanes == GROUP && input.aligns(self.width, other_strides))
            .sizes("x_shape", &input.shape)
            .sizes("x_stride", &input.strides)
            .size("x_span", input.span)
            .sizes("corner", &walks.map(|walk| walk.corner))
            .sizes("dilation", &walks.map(|walk| walk.dilation))
            .reaches(padding.sum()))
    }

    /// The cycles for `steps` turns of a loop with these multiply-adds and loads, which moves `bytes` in all.
    fn cycles(&self, machine: &Machine, steps: f64, multiplies: usize, loads: usize, bytes: f64) -> f64 {
        let (multiplies, loads) = (multiplies as f64, loads as f64);
        let compute = match machine.is_cpu {
            true => steps * (multiplies.max(loads) / 1.6 + 0.2 * loads + 4.0),
            false => steps * (multiplies * self.width as f64 + 6.0 * loads + 8.0) / machine.lanes,
        };
        (compute / machine.cores).hypot(machine.memory_cycles(bytes)) + machine.launch_cycles
    }
}
