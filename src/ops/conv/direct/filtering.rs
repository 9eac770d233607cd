//! Plans `cl_kernels/conv/direct.cl`.

use super::{Direct, PATCH_SOURCE, best_width, lane_axis};
use crate::dtype::DType;
use crate::engines::map;
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine};
use crate::ops::conv::geometry::{CHANNEL, GROUP, Geometry, IMAGE, X, Y, Z};
use crate::ops::conv::job::{Correlation, Filtering};
use crate::plan::{PlanBuilder, View, cl_source};
use crate::shape::TensorSpec;

const MAX_LAUNCHES: usize = 512;

/// Sharing input rows among result rows unrolls the whole filter, so it must be small.
const MAX_UNROLLED_TAPS: usize = 49;

fn correlations(geometry: &Geometry, job: &Filtering) -> Result<Vec<Correlation>> {
    let launches = job.launches(geometry, false);
    ensure_fits!(launches <= MAX_LAUNCHES, "this stride makes {launches} phases, too many for the direct kernel");
    Ok(job.correlations(geometry, false).into_iter().map(Correlation::with_forward_walks).collect())
}

fn can_share_rows(correlation: &Correlation) -> bool {
    let (walk, taps) = (correlation.walks[1], &correlation.filter.shape);
    walk.dilation == 1 && walk.stride <= 2 && taps[Y] * taps[X] <= MAX_UNROLLED_TAPS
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
            if channels.is_multiple_of(unit_sides(&direct, lanes)[CHANNEL])
                && (item_rows == 1 || correlations.iter().all(can_share_rows))
                && (machine.is_cpu || sums <= machine.sum_registers / 2)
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
    let filter_loads = item_channels * plane_taps * if direct.pack_filter || lanes == X { 1 } else { width };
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
    let line_units = if plan.device.is_cpu() { std::mem::replace(&mut units[line_axis], 1) } else { 1 };
    let items = units[IMAGE] * order.iter().map(|&axis| units[axis]).product::<usize>();

    let axes: Vec<_> = (0..=X).map(|axis| epilogue.strides(axis)).collect();
    // Few groups are this small, so compiling their sizes in costs few kernels.
    let is_small = correlation.sources().max(shape[CHANNEL]) <= 8;
    let has_taps = !filter.shape.contains(&0);
    let kernel = epilogue
        .kernel("conv_direct", direct.width, &[PATCH_SOURCE, cl_source!("conv/direct.cl")])
        .define("ITEM_ROWS", direct.item_rows)
        .define("ITEM_COLUMNS", direct.item_columns)
        .define("TAPS_Y", filter.shape[Y].max(1))
        .define("TAPS_X", filter.shape[X].max(1))
        .define("STRIDE_Y", walks[1].stride)
        .dtype("FILTER", filter.dtype)
        .define("FILTER_CONTIGUOUS", lanes != X && filter.strides[lanes - GROUP] == 1)
        .define("RESULT_RUNS", epilogue.has_runs(&axes[lanes]))
        .text("UNIT_ORDER", &format!("{order:?}").replace('[', "{").replace(']', "}"))
        .sizes("y_shape", shape)
        .sizes("w_stride", &filter.strides[..=X])
        .size("sources", correlation.sources())
        .size("taps_z", if has_taps { filter.shape[Z] } else { 0 })
        .size("stride_z", walks[0].stride)
        .size("items", items)
        .size("line_units", line_units)
        .divisors("radix", &order.map(|axis| units[axis]))
        .fix(if is_small { &["sources", "taps_z"] } else { &["taps_z"] })
        .fix(if is_small && lanes == X { &["w_stride"] } else { &[] })
        .flops(2.0 * shape.iter().chain(&filter.shape[2..=X]).map(|&size| size as f64).product::<f64>())
        .buffer(input.start())
        .buffer(filter.start());
    let aligned = lanes != X && epilogue.has_aligned_runs(direct.width, &axes, lanes);
    let kernel = epilogue.bind(direct.describe_input(kernel, input, shape[CHANNEL], walks)?, &axes, lanes, aligned);
    plan.launch(kernel, items.div_ceil(direct.group_size), direct.group_size)
}
