//! Plans `cl_kernels/conv/direct.cl`.

use super::{Direct, PATCH_SOURCE, best_width, lane_axis};
use crate::dtype::DType;
use crate::engines::map;
use crate::engines::matrix::Strided;
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine};
use crate::ops::conv::geometry::{CHANNEL, GROUP, Geometry, IMAGE, X, Y, Z};
use crate::ops::conv::job::{Correlation, Filtering};
use crate::plan::{PlanBuilder, View, cl_source};
use crate::shape::TensorSpec;

const MAX_LAUNCHES: usize = 512;

/// Sharing input rows among result rows unrolls the whole filter, so it must be small.
const MAX_UNROLLED_TAPS: usize = 49;

/// The longest row of taps, and the largest filter read whole, that a work-item keeps in registers.
const MAX_KEPT_ROW: usize = 11;
const MAX_KEPT_PLANE: usize = 9;

fn correlations(geometry: &Geometry, job: &Filtering) -> Result<Vec<Correlation>> {
    let launches = job.launches(geometry, false);
    ensure_fits!(launches <= MAX_LAUNCHES, "this stride makes {launches} phases, too many for the direct kernel");
    Ok(job.correlations(geometry, false).into_iter().map(Correlation::with_forward_walks).collect())
}

fn can_share_rows(correlation: &Correlation) -> bool {
    let (walk, taps) = (correlation.walks[1], &correlation.filter.shape);
    walk.dilation == 1 && walk.stride <= 2 && taps[Y] * taps[X] <= MAX_UNROLLED_TAPS
}

/// Whether the kernel loads each tap once. A CPU reads them from its cache as part of each multiply-add.
fn keeps_taps(direct: &Direct, correlation: &Correlation, lanes: usize, is_cpu: bool) -> bool {
    !is_cpu && (lanes != X || direct.width == 1) && correlation.filter.shape[X] <= MAX_KEPT_ROW
}

/// The distance between the filters of a vector's groups, if they can all be read whole as aligned vectors.
fn filter_plane(direct: &Direct, filter: &Strided, lanes: usize) -> Option<usize> {
    let plane = usize::try_from(filter.strides[0]).ok().filter(|plane| (2..=MAX_KEPT_PLANE).contains(plane))?;
    let reaches = [Y, X].map(|axis| filter.shape[axis].saturating_sub(1) as isize * filter.strides[axis]);
    let corners = [0, reaches[0], reaches[1], reaches[0] + reaches[1]];
    let mut whole = filter.clone();
    whole.origin = 0;
    let suits = lanes == GROUP
        && filter.shape[1..=Z].iter().all(|&size| size == 1)
        && filter.shape[Y] * filter.shape[X] <= MAX_KEPT_PLANE
        && corners.iter().all(|corner| (0..plane as isize).contains(&(filter.origin + corner)))
        && filter.span >= filter.shape[0] * plane
        && whole.aligns(direct.width, []);
    suits.then_some(plane)
}

/// The numbers that a GPU's work-item holds at once: its sums, the taps still in use, and a row of the input.
fn registers(direct: &Direct, correlation: &Correlation, lanes: usize) -> usize {
    let (Direct { item_channels, item_rows, item_columns, width, .. }, taps) = (*direct, &correlation.filter.shape);
    let [_, y_stride, x_stride] = correlation.walks.map(|walk| walk.stride as usize);
    let tap_rows = taps[Y].min((item_rows - 1) * y_stride + 1);
    let inputs = ((item_columns - 1) * x_stride.min(taps[X]) + taps[X]) * if lanes == GROUP { width } else { 1 };
    item_channels * (item_rows * item_columns + tap_rows * taps[X]) * width + inputs
}

/// The results that a unit of work covers along each axis.
fn unit_sides(direct: &Direct, lanes: usize) -> [usize; 6] {
    let mut sides = [1, 1, direct.item_channels, 1, direct.item_rows, direct.item_columns];
    sides[lanes] *= direct.width;
    sides
}

pub fn candidates(geometry: &Geometry, job: &Filtering, machine: &Machine) -> Vec<Estimate<Direct>> {
    let correlations = correlations(geometry, job).unwrap_or_default();
    let Some(first) = correlations.first() else { return Vec::new() };
    let channels = first.epilogue.y().shape[CHANNEL];
    let (lanes, width) = (lane_axis(&first.input, channels), best_width(&first.input, channels, machine));
    // Channels, rows and columns for each work-item.
    let shapes: &[[usize; 3]] = match lanes {
        X => &[[1, 8, 1], [1, 4, 1], [1, 1, 1], [2, 4, 1], [4, 2, 1], [4, 1, 2], [4, 1, 1], [8, 1, 1], [3, 1, 2]],
        _ => &[[1, 1, 8], [1, 1, 7], [1, 1, 4], [1, 2, 4], [1, 2, 2], [2, 1, 4], [1, 1, 1]],
    };
    let mut estimates = Vec::new();
    for &[item_channels, item_rows, item_columns] in shapes {
        for pack_filter in [true, false].into_iter().filter(|&pack| !pack || lanes != X) {
            let group_size = if machine.is_cpu { 1 } else { 1 << machine.max_group_size.min(128).ilog2() };
            let direct = Direct { width, group_size, item_channels, item_rows, item_columns, pack_filter, split: 1 };
            let sums = item_channels * item_rows * item_columns * width;
            let fits_a_gpu = sums <= machine.sum_registers / 2
                && correlations
                    .iter()
                    .all(|each| registers(&direct, each, lanes) <= machine.gpu.tile_registers * 3 / 4);
            if channels.is_multiple_of(unit_sides(&direct, lanes)[CHANNEL])
                && (item_rows == 1 || correlations.iter().all(can_share_rows))
                && (machine.is_cpu || fits_a_gpu || sums == width)
            {
                let packing = if pack_filter && !job.is_packed_once { machine.launch_cycles } else { 0.0 };
                let cycles =
                    correlations.iter().map(|correlation| cycles(&direct, correlation, lanes, machine)).sum::<f64>();
                estimates.push(Estimate { cycles: cycles + packing, choice: direct });
            }
        }
    }
    estimates
}

fn cycles(direct: &Direct, correlation: &Correlation, lanes: usize, machine: &Machine) -> f64 {
    let Direct { item_channels, item_rows, item_columns, width, .. } = *direct;
    let (y, taps) = (correlation.epilogue.y(), &correlation.filter.shape);
    let units: f64 =
        y.shape.iter().zip(unit_sides(direct, lanes)).map(|(size, side)| size.div_ceil(side) as f64).product();
    let (sums, plane_taps) = (item_channels * item_rows * item_columns, taps[Y] * taps[X]);
    let input_rows = taps[Y] + (item_rows - 1) * correlation.walks[1].stride as usize;
    let stride = correlation.walks[2].stride as usize;
    let row_loads = if lanes == X {
        item_columns * taps[X] * stride.min(width) * 3 / 2
    } else {
        (item_columns - 1) * stride + taps[X]
    };
    let has_vectors = direct.pack_filter
        || lanes == X
        || !machine.is_cpu && filter_plane(direct, &correlation.filter, lanes).is_some();
    // On a GPU each lane of a gathered vector also takes a sector of its own.
    let gathering = if machine.is_cpu { width } else { 2 * width };
    let filter_loads = item_channels * plane_taps * if has_vectors { 1 } else { gathering };
    let planes = (correlation.sources() * taps[Z]).max(1);
    let stores = sums * if y.strides[lanes] == 1 { 3 } else { 4 * width } + 30;
    let bytes = (correlation.input.span + y.shape.iter().product::<usize>()) as f64 * y.dtype.size() as f64;
    // A GPU needs several hundred items on each core to hide its latencies.
    let units = if machine.is_cpu { units } else { units.max(256.0 * machine.cores) };
    direct.cycles(
        machine,
        units * planes as f64,
        sums * plane_taps,
        input_rows * row_loads + filter_loads + stores / planes,
        bytes,
    )
}

pub fn plan(plan: &mut PlanBuilder<'_>, geometry: &Geometry, job: &Filtering, direct: &Direct) -> Result<()> {
    let mut job = job.clone();
    if direct.pack_filter {
        job.filter = packed_filter(plan, geometry, &job)?;
    }
    correlations(geometry, &job)?.iter().try_for_each(|correlation| launch(plan, correlation, direct))
}

/// A copy of the filter with the result's channels innermost.
fn packed_filter(plan: &mut PlanBuilder<'_>, geometry: &Geometry, job: &Filtering) -> Result<View> {
    let shape = job.filter.spec.shape();
    // Spreading makes the filter's second axis the result's channels, unless there is one in each group.
    let inmost = usize::from(job.spreads && geometry.input_channels > 1);
    let (mut strides, mut step) = (vec![0; shape.len()], 1);
    for axis in [inmost].into_iter().chain((2..shape.len()).rev()).chain([1 - inmost]) {
        strides[axis] = step;
        step *= shape[axis];
    }
    let spec = TensorSpec::new(DType::F32, shape)?.with_strides(&strides)?;
    let copy = |plan: &mut PlanBuilder<'_>, dense: &View| {
        map::copy(plan, &job.filter, &View { buffer: dense.buffer, spec: spec.clone() })
    };
    Ok(View { buffer: plan.prepared(DType::F32, shape, copy)?.buffer, spec })
}

fn launch(plan: &mut PlanBuilder<'_>, correlation: &Correlation, direct: &Direct) -> Result<()> {
    let Correlation { input, filter, epilogue, walks } = correlation;
    let shape = &epilogue.y().shape[..=X];
    let lanes = lane_axis(input, shape[CHANNEL]);
    let sides = unit_sides(direct, lanes);
    ensure_fits!(shape[CHANNEL].is_multiple_of(sides[CHANNEL]), "{} channels do not divide a group's", sides[CHANNEL]);
    ensure_fits!(direct.item_rows == 1 || can_share_rows(correlation), "this filter's rows cannot be shared");

    let mut units: Vec<_> = shape.iter().zip(sides).map(|(size, side)| size.div_ceil(side)).collect();
    let (order, line_axis) =
        if lanes == X { ([X, CHANNEL, Y, Z, GROUP], X) } else { ([CHANNEL, GROUP, X, Y, Z], GROUP) };
    let order = if lanes == X && !plan.device.is_cpu() { [X, Y, CHANNEL, Z, GROUP] } else { order };
    let in_blocks = lanes == GROUP && !plan.device.is_cpu();
    let order = if in_blocks { [X, GROUP, Y, Z, CHANNEL] } else { order };
    let dividing = [8, 12, 4].into_iter().find(|&block| units[GROUP].is_multiple_of(block));
    let block_units = if in_blocks { dividing.unwrap_or(units[GROUP].max(1)) } else { 1 };
    units[GROUP] /= block_units;
    let line_units = if plan.device.is_cpu() { std::mem::replace(&mut units[line_axis], 1) } else { 1 };
    let items = block_units * units[IMAGE] * order.iter().map(|&axis| units[axis]).product::<usize>();

    let axes: Vec<_> = (0..=X).map(|axis| epilogue.strides(axis)).collect();
    // Few groups are this small, so compiling their sizes in costs few kernels.
    let is_small = correlation.sources().max(shape[CHANNEL]) <= 8;
    let has_taps = !filter.shape.contains(&0) && !input.shape.contains(&0);
    let keeps_taps = keeps_taps(direct, correlation, lanes, plan.device.is_cpu());
    let plane = filter_plane(direct, filter, lanes).filter(|_| keeps_taps && has_taps);
    let in_plane = |place: isize| if plane.is_some() { place } else { 0 };
    let is_contiguous = lanes != X && filter.strides[lanes - GROUP] == 1;
    let other_strides =
        filter.strides.iter().enumerate().filter(|&(axis, _)| axis + GROUP != lanes).map(|(_, &stride)| stride);
    let kernel = epilogue
        .kernel("conv_direct", direct.width, &[PATCH_SOURCE, cl_source!("conv/direct.cl")])
        .define("ITEM_ROWS", direct.item_rows)
        .define("ITEM_COLUMNS", direct.item_columns)
        .define("TAPS_Y", filter.shape[Y].max(1))
        .define("TAPS_X", filter.shape[X].max(1))
        .define("STRIDE_Y", walks[1].stride)
        .dtype("FILTER", filter.dtype)
        .define("FILTER_CONTIGUOUS", is_contiguous)
        .define("FILTER_ALIGNED", is_contiguous && keeps_taps && filter.aligns(direct.width, other_strides))
        .define("KEEPS_TAPS", keeps_taps)
        .define("FILTER_PLANE", plane.unwrap_or(0))
        .define("FIRST_TAP", in_plane(filter.origin))
        .define("TAP_STEP_Y", in_plane(filter.strides[Y]))
        .define("TAP_STEP_X", in_plane(filter.strides[X]))
        .define("RESULT_RUNS", epilogue.has_runs(&axes[lanes]))
        .text("UNIT_ORDER", &format!("{order:?}").replace('[', "{").replace(']', "}"))
        .sizes("y_shape", shape)
        .sizes("w_stride", &filter.strides[..=X])
        .size("sources", correlation.sources())
        .size("taps_z", if has_taps { filter.shape[Z] } else { 0 })
        .size("stride_z", walks[0].stride)
        .size("items", items)
        .size("line_units", line_units)
        .divisor("block_units", block_units)
        .divisors("radix", &order.map(|axis| units[axis]))
        .fix(if in_blocks { &[] } else { &["block_units"] })
        .fix(if is_small { &["sources", "taps_z"] } else { &["taps_z"] })
        .fix(if is_small && lanes == X { &["w_stride"] } else { &[] })
        .flops(2.0 * shape.iter().chain(&filter.shape[2..=X]).map(|&size| size as f64).product::<f64>())
        .declares_private(if keeps_taps { registers(direct, correlation, lanes) } else { sides.iter().product() })
        .buffer(input.start())
        .buffer(filter.start());
    let aligned = lanes != X && epilogue.has_aligned_runs(direct.width, &axes, lanes);
    let kernel = epilogue.bind(direct.describe_input(kernel, input, shape[CHANNEL], walks)?, &axes, lanes, aligned);
    plan.launch(kernel, items.div_ceil(direct.group_size), direct.group_size)
}
