//! Plans `cl_kernels/conv/direct_filter.cl`.

use super::sweep::{WARP, has_aligned_lanes};
use super::{Direct, PATCH_SOURCE, best_width, has_pairs, lane_axis};
use crate::dtype::DType;
use crate::engines::fold;
use crate::engines::matrix::is_long_sum;
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine};
use crate::ops::conv::geometry::{CHANNEL, GROUP, Geometry, IMAGE, X, Y, Z};
use crate::ops::conv::job::FilterGradient;
use crate::plan::{Kernel, PlanBuilder, View, cl_source};
use crate::shape::TensorSpec;

/// The banks of local memory.
const BANKS: usize = 32;

/// How the work falls to groups and items.
struct Division {
    lanes: usize,
    channel_items: usize,
    column_items: usize,
    by_input: bool,
    /// The source channels that neighbouring items take, where those are neighbours in memory.
    unit_sources: usize,
    units: usize,
    /// The blocks of taps along x, y and z, the source channels, and the blocks of channels.
    radix: [usize; 5],
    /// The rows that a warp takes together, those of a plane with any idle ones, and those of all planes.
    warp_rows: usize,
    plane_rows: usize,
    rows: usize,
    pitch: usize,
    local_bytes: usize,
}

impl Division {
    fn new(direct: &Direct, geometry: &Geometry, job: &FilterGradient) -> Self {
        let (shape, taps) = (&job.output_gradient.shape, geometry.extents.map(|extent| extent.taps));
        let lanes = lane_axis(&job.input, shape[CHANNEL]);
        let item_channels = direct.item_channels * if lanes == X { 1 } else { direct.width };
        let has_source_runs = direct.group_size > 1 && lanes == CHANNEL && job.input.strides[CHANNEL] == 1;
        let unit_sources = if has_source_runs { geometry.input_channels } else { 1 };
        let channel_units = (shape[GROUP] * shape[CHANNEL]).div_ceil(item_channels) * unit_sources;
        let across = |units: usize| units.next_power_of_two().min(32).min(direct.group_size);
        // Fewer items across the channels are better than idle ones.
        let dividing = [16, 8, 4].into_iter().find(|&items| channel_units.is_multiple_of(items)).unwrap_or(16);
        let channel_items = if lanes == X { 1 } else { across(channel_units).min(dividing) };
        let by_input = lanes == X && direct.group_size > 1 && goes_by_input(direct, job, taps[2]);
        let columns = if by_input { job.input.shape[X].div_ceil(job.walks[2].stride as usize) } else { shape[X] };
        let column_items = across(columns).min(direct.group_size / channel_items);
        let padding = if direct.group_size == 1 { 0 } else { channel_items.min(BANKS / direct.width) };
        let pitch = direct.group_size + padding;
        // A few idle items keep a warp from straddling planes that lie far apart, which would waste more sectors.
        let together = if lanes == X && direct.width == 1 { direct.group_size.min(WARP) / column_items } else { 1 };
        let warp_rows = if 4 * shape[Y] >= 3 * shape[Y].next_multiple_of(together) { together } else { 1 };
        let plane_rows = shape[Y].next_multiple_of(warp_rows);
        Self {
            lanes,
            channel_items,
            column_items,
            by_input,
            unit_sources,
            units: channel_units,
            radix: [
                taps[2].div_ceil(direct.item_columns),
                taps[1].div_ceil(direct.item_rows),
                taps[0],
                geometry.input_channels / unit_sources,
                channel_units.div_ceil(channel_items),
            ],
            warp_rows,
            plane_rows,
            rows: shape[IMAGE] * shape[Z] * plane_rows,
            pitch,
            local_bytes: 4 * direct.item_rows * direct.item_columns * item_channels * pitch,
        }
    }

    fn groups_in_part(&self) -> usize {
        self.radix.iter().product()
    }
}

/// Whether items that lie along x load less by taking the input's columns than by taking the output's.
fn goes_by_input(direct: &Direct, job: &FilterGradient, taps: usize) -> bool {
    let (Direct { item_channels, item_rows, item_columns, width, .. }, walk) = (*direct, job.walks[2]);
    let stride = walk.stride as usize;
    // Every block of taps must start at the same phase of the stride.
    if width > 1 || walk.dilation != 1 || stride > 2 || (taps > item_columns && !item_columns.is_multiple_of(stride)) {
        return false;
    }
    let pixels = (walk.corner.rem_euclid(walk.stride) as usize + item_columns).div_ceil(stride);
    let by_input = item_rows * if has_pairs(&job.input, walk) { 1 } else { stride } + item_channels * pixels;
    let by_output = item_channels + item_rows * item_columns;
    by_input * job.input.shape[X].div_ceil(stride) < by_output * job.output_gradient.shape[X]
}

/// Whether the output's gradient can be read in vectors where the input can.
fn has_gradient_vectors(job: &FilterGradient) -> bool {
    job.output_gradient.strides[lane_axis(&job.input, job.output_gradient.shape[CHANNEL])] == 1
}

pub fn candidates(geometry: &Geometry, job: &FilterGradient, machine: &Machine) -> Vec<Estimate<Direct>> {
    let (shape, taps) = (&job.output_gradient.shape, geometry.extents.map(|extent| extent.taps));
    let width = if has_gradient_vectors(job) { best_width(&job.input, shape[CHANNEL], machine) } else { 1 };
    let lanes = lane_axis(&job.input, shape[CHANNEL]);
    let item_columns = taps[2].div_ceil(taps[2].div_ceil(8));
    let group_size = if machine.is_cpu { 1 } else { 1 << machine.max_group_size.min(64).ilog2() };
    let mut estimates = Vec::new();
    for item_channels in
        [1, 2, 4].into_iter().filter(|&count| count == 1 || lanes == X && shape[CHANNEL].is_multiple_of(count))
    {
        for item_rows in [1, taps[1].min(3)] {
            let whole =
                Direct { width, group_size, item_channels, item_rows, item_columns, pack_filter: false, split: 1 };
            let (division, sums) = (Division::new(&whole, geometry, job), item_channels * item_rows * item_columns);
            let registers = if machine.is_cpu { sums } else { sums * width };
            if registers > machine.sum_registers
                || (!machine.is_cpu && sums > 12)
                || division.local_bytes > machine.local_bytes
            {
                continue;
            }
            let row_bytes = 4 * shape[X] * shape[CHANNEL] * if lanes == X { 2 } else { 2 * shape[GROUP] };
            // On a CPU the channels of one part should find it in cache; a GPU needs groups enough to fill it.
            let fitting = match machine.is_cpu {
                true => (division.rows * row_bytes).div_ceil(machine.local_bytes / 2),
                false => (16 * machine.cores as usize).div_ceil(division.groups_in_part()),
            };
            for split in [fitting, fitting / 4, 2 * fitting].map(|split| split.min(division.rows).clamp(1, 1024)) {
                let channel_steps = (division.groups_in_part() * division.channel_items) as f64;
                let steps =
                    channel_steps * division.rows as f64 * shape[X].div_ceil(if lanes == X { width } else { 1 }) as f64;
                let loads = item_channels + item_rows * item_columns * if lanes == X { 2 } else { 1 };
                let bytes = (job.input.span + job.output_gradient.span) as f64 * job.input.dtype.size() as f64;
                let direct = Direct { split, ..whole };
                estimates.push(Estimate {
                    cycles: direct.cycles(machine, steps, sums, loads, bytes) + machine.launch_cycles,
                    choice: direct,
                });
            }
        }
    }
    estimates
}

pub fn plan(plan: &mut PlanBuilder<'_>, geometry: &Geometry, job: &FilterGradient, direct: &Direct) -> Result<()> {
    let (output, division) = (&job.output_gradient, Division::new(direct, geometry, job));
    ensure_fits!(direct.width == 1 || has_gradient_vectors(job), "vectors do not suit the output's gradient");
    ensure_fits!(
        direct.item_channels == 1 || division.lanes == X && output.shape[CHANNEL].is_multiple_of(direct.item_channels),
        "{} channels for each item do not suit these groups",
        direct.item_channels
    );
    let part_rows = division.rows.div_ceil(direct.split.max(1)).max(1).next_multiple_of(division.warp_rows);
    let parts = division.rows.div_ceil(part_rows);
    let mut partial = plan.scratch(DType::F32, &[&[parts], job.gradient.spec.shape()].concat())?;
    let (channels, weights) =
        (output.shape[GROUP] * output.shape[CHANNEL], job.gradient.spec.shape()[1..].iter().product());
    // Where neighbouring items have neighbouring channels, those lie innermost, so that the stores coalesce.
    let (channel_step, weight_step) = if division.channel_items > 1 { (1, channels) } else { (weights, 1) };
    let weight_strides = partial.spec.strides()[2..].iter().map(|stride| stride * weight_step);
    let strides: Vec<_> = [channels * weights, channel_step].into_iter().chain(weight_strides).collect();
    partial.spec = partial.spec.with_strides(&strides)?;
    let is_aligned = division.lanes != X && has_aligned_lanes(output, division.lanes, direct.width);
    let sharers = direct.group_size / division.channel_items * if division.lanes == X { direct.width } else { 1 };
    let [all, own] = [division.rows, part_rows].map(|rows| rows * output.shape[X]);
    // Where rows are few and long, only the items of one row have work.
    let own = (own / sharers)
        .max(output.shape[X] * direct.group_size / (sharers * division.column_items * division.channel_items));
    let has_long_sums = is_long_sum(all, own, job.gradient.spec.dtype());
    let sources = [cl_source!("matrix/lanes.cl"), PATCH_SOURCE, cl_source!("conv/direct_filter.cl")];
    let kernel = Kernel::new("conv_direct_filter", job.input.dtype, &sources)
        .dtype("GRADIENT", output.dtype)
        .define("LONG_SUMS", has_long_sums)
        .define("WIDTH", direct.width)
        .define("TAP_ROWS", direct.item_rows)
        .define("TAP_COLUMNS", direct.item_columns)
        .define("CHANNEL_ITEMS", division.channel_items)
        .define("COLUMN_ITEMS", division.column_items)
        .define("PITCH", division.pitch)
        .define("GRADIENT_ALIGNED", is_aligned)
        .define("BY_INPUT", division.by_input)
        .define("READS_PAIRS", division.by_input && has_pairs(&job.input, job.walks[2]))
        .define("FIRST_PHASE", if division.by_input { job.walks[2].corner.rem_euclid(job.walks[2].stride) } else { 0 })
        .size("part_step", channels * weights)
        .size("channel_step", channel_step)
        .size("weight_step", weight_step)
        .sizes("dy_shape", &output.shape)
        .sizes("dy_stride", &output.strides)
        .size("dy_span", output.span)
        .sizes("stride", &job.walks.map(|walk| walk.stride))
        .sizes("taps", &geometry.extents.map(|extent| extent.taps))
        .size("units", division.units)
        .divisor("unit_sources", division.unit_sources)
        .fix(if division.unit_sources == 1 { &["unit_sources"] } else { &[] })
        .size("rows", division.rows)
        .size("part_rows", part_rows)
        .divisor("group_channels", output.shape[CHANNEL])
        .divisor("out_rows", division.plane_rows)
        .divisor("out_planes", output.shape[Z])
        .divisors("radix", &division.radix)
        .declares_local(division.local_bytes)
        .declares_private(2 * direct.item_channels * direct.item_rows * direct.item_columns * direct.width)
        .flops(geometry.flops())
        .buffer(job.input.start())
        .buffer(output.start())
        .buffer(partial.buffer);
    let kernel = direct.describe_input(kernel, &job.input, output.shape[CHANNEL], &job.walks)?;
    plan.launch(kernel, parts * division.groups_in_part(), direct.group_size)?;

    let View { buffer, spec } = &job.gradient;
    let with_parts = TensorSpec {
        shape: [&[1], spec.shape()].concat().into(),
        strides: [&[0], spec.strides()].concat().into(),
        ..*spec
    };
    fold::sum_into(plan, &partial, &View { buffer: *buffer, spec: with_parts }, None, job.accumulate)
}
