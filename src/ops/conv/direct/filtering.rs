//! Chooses and plans the direct kernel for a pass that reads an image and the filter.

use super::sweep::Sweep;
use super::{Direct, best_width, lane_axis};
use crate::dtype::DType;
use crate::engines::map;
use crate::error::Result;
use crate::machine::{Estimate, Machine};
use crate::ops::conv::geometry::{Geometry, X, Y, Z};
use crate::ops::conv::job::Filtering;
use crate::plan::{PlanBuilder, View};
use crate::shape::TensorSpec;

/// Two axes of a correlation's filter.
const FILTER_GROUP: usize = 0;
const FILTER_SOURCE: usize = 2;

/// The channels, rows and columns for each work-item, where lanes lie along x and where they lie along the channels.
const ALONG_X: &[[usize; 3]] =
    &[[1, 8, 1], [1, 4, 1], [1, 1, 1], [2, 4, 1], [4, 2, 1], [4, 1, 2], [4, 1, 1], [8, 1, 1], [3, 1, 2]];
const ALONG_CHANNELS: &[[usize; 3]] = &[[1, 1, 8], [1, 1, 7], [1, 1, 4], [1, 2, 4], [1, 2, 2], [2, 1, 4], [1, 1, 1]];
/// More for a GPU along x, which hold every phase of a stride of 2.
const WITH_PHASES: &[[usize; 3]] = &[[1, 8, 2], [1, 4, 2], [1, 2, 2], [3, 2, 2], [4, 2, 2]];

pub fn candidates(geometry: &Geometry, job: &Filtering, machine: &Machine) -> Vec<Estimate<Direct>> {
    let input = geometry.image(job.source.clone());
    let channels = if job.spreads { geometry.input_channels } else { geometry.output_channels };
    let (lanes, width) = (lane_axis(&input, channels), best_width(&input, channels, machine));
    let has_phases = job.spreads && geometry.extents[2].stride == 2 && lanes == X && !machine.is_cpu;
    let shapes = [if lanes == X { ALONG_X } else { ALONG_CHANNELS }, if has_phases { WITH_PHASES } else { &[] }];
    let mut estimates = Vec::new();
    for [item_channels, item_rows, item_columns] in shapes.concat() {
        for pack_filter in [true, false].into_iter().filter(|&pack| !pack || lanes != X) {
            let group_size = if machine.is_cpu { 1 } else { 1 << machine.max_group_size.min(128).ilog2() };
            let direct = Direct { width, group_size, item_channels, item_rows, item_columns, pack_filter, split: 1 };
            let sweeps = Sweep::all(geometry, job, direct, machine.is_cpu).unwrap_or_default();
            if !sweeps.is_empty() && sweeps.iter().all(|sweep| sweep.check().is_ok() && fits_registers(sweep, machine))
            {
                let packing = if pack_filter && !job.is_packed_once { machine.launch_cycles } else { 0.0 };
                let cycles = sweeps.iter().map(|sweep| cycles(sweep, machine)).sum::<f64>();
                estimates.push(Estimate { cycles: cycles + packing, choice: direct });
            }
        }
    }
    estimates
}

fn fits_registers(sweep: &Sweep, machine: &Machine) -> bool {
    let Direct { item_channels, item_rows, item_columns, width, .. } = sweep.direct;
    let vectors = item_channels * item_rows * item_columns;
    let fits = vectors * width <= machine.sum_registers / 2 && sweep.registers() <= machine.gpu.tile_registers * 3 / 4;
    machine.is_cpu || vectors == 1 || fits
}

fn cycles(sweep: &Sweep, machine: &Machine) -> f64 {
    let (Sweep { direct, correlation, lanes, spread, .. }, taps) = (sweep, sweep.taps());
    let (Direct { item_channels, item_rows, item_columns, width, .. }, y) = (*direct, correlation.epilogue.y());
    let units: f64 = sweep.units().into_iter().map(|count| count as f64).product();
    let (sums, plane_taps) = (item_channels * item_rows * item_columns, taps[Y] * taps[X]);
    let [_, y_stride, x_stride] = correlation.walks.map(|walk| walk.stride as usize);
    let input_rows = if sweep.stacks_images() { item_rows * taps[Y] } else { taps[Y] + (item_rows - 1) * y_stride };
    let columns = (item_columns - 1) * x_stride + taps[X];
    let row_loads = match (*lanes, sweep.keeps_taps()) {
        (X, false) => item_columns * taps[X] * x_stride.min(width) * 3 / 2,
        // Items that are several columns apart spread each load over more sectors.
        (X, true) => columns * (item_columns * x_stride).div_ceil(spread[1]).min(4) * 3 / 2,
        _ => columns,
    };
    let input_loads = (input_rows * row_loads).div_ceil(spread[0] * spread[1] * sweep.source_lanes());
    let has_vectors = direct.pack_filter || *lanes == X || sweep.filter_plane().is_some();
    // On a GPU each lane of a gathered vector also takes a sector of its own.
    let gathering = if machine.is_cpu { width } else { 2 * width };
    let filter_loads = item_channels * plane_taps * if has_vectors { 1 } else { gathering };
    let planes = (correlation.sources() * taps[Z]).max(1);
    let stores = sums * if y.strides[*lanes] == 1 { 3 } else { 4 * width } + 30;
    let bytes = (correlation.input.span + y.shape.iter().product::<usize>()) as f64 * y.dtype.size() as f64;
    // A GPU needs several hundred items on each core to hide its latencies.
    let units = if machine.is_cpu { units } else { units.max(256.0 * machine.cores) };
    let multiplies = sums * plane_taps / (spread[0] * spread[1]);
    direct.cycles(machine, units * planes as f64, multiplies, input_loads + filter_loads + stores / planes, bytes)
}

pub fn plan(plan: &mut PlanBuilder<'_>, geometry: &Geometry, job: &Filtering, direct: &Direct) -> Result<()> {
    let (mut job, is_for_cpu) = (job.clone(), plan.device.is_cpu());
    // On a GPU neighbouring items take neighbouring groups, whose taps should therefore share sectors.
    let interleaves =
        direct.pack_filter && job.spreads && geometry.input_channels > 1 && geometry.groups > 1 && !is_for_cpu;
    if interleaves {
        job.filter = interleaved_filter(plan, geometry, &job.filter)?;
    } else if direct.pack_filter {
        job.filter = packed_filter(plan, geometry, &job)?;
    }
    let mut sweeps = Sweep::all(geometry, &job, *direct, is_for_cpu)?;
    for sweep in sweeps.iter_mut().filter(|_| interleaves) {
        let (strides, channels) = (&mut sweep.correlation.filter.strides, geometry.input_channels as isize);
        (strides[FILTER_GROUP], strides[FILTER_SOURCE]) = (channels, geometry.groups as isize * channels);
    }
    sweeps.iter().try_for_each(|sweep| sweep.launch(plan))
}

/// A copy of a filter that spreads, as [taps, source, group, channel]. A view has one axis for the groups and their
/// sources, so the caller must set those two strides.
fn interleaved_filter(plan: &mut PlanBuilder<'_>, geometry: &Geometry, filter: &View) -> Result<View> {
    let (shape, given) = (filter.spec.shape(), filter.spec.strides());
    let (groups, sources, channels) = (geometry.groups, geometry.output_channels, geometry.input_channels);
    let taps = 2..shape.len();
    let tap_strides: Vec<_> =
        taps.map(|axis| shape[0] * channels * shape[axis + 1..].iter().product::<usize>()).collect();
    let by_group = |like: &TensorSpec, strides: &[&[usize]]| TensorSpec {
        shape: [&[groups, sources], &shape[1..]].concat().into(),
        strides: strides.concat().into(),
        ..*like
    };
    let from = View { buffer: filter.buffer, spec: by_group(&filter.spec, &[&[sources * given[0]], given]) };
    let copy = |plan: &mut PlanBuilder<'_>, dense: &View| {
        let spec = by_group(&dense.spec, &[&[channels, groups * channels, 1], &tap_strides]);
        map::copy(plan, &from, &View { buffer: dense.buffer, spec })
    };
    let View { buffer, spec } = plan.prepared(DType::F32, shape, copy)?;
    Ok(View { buffer, spec: spec.with_strides(&[&[channels, 1], &tap_strides[..]].concat())? })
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
