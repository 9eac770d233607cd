//! Implicit GEMM: each pass as matrix products that read the tensors where they lie.

use super::geometry::{CHANNEL, GROUP, Geometry, IMAGE, SPATIAL_AXES, Z};
use super::job::{Correlation, FIRST_PHASE, FilterGradient, Job, Walk};
use super::turning::{Copying, Turning};
use crate::device_info::DeviceInfo;
use crate::engines::map;
use crate::engines::matrix::{Axis, Contraction, Core, Epilogue, Factor, Index, Phasing, Strided, Window};
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine, ranked};
use crate::order::Order;
use crate::plan::{PlanBuilder, Settings, View};

/// More phases than this come only from absurd strides and dilations.
const MAX_LAUNCHES: usize = 4096;

pub fn candidates(geometry: &Geometry, job: &Job, settings: &Settings, device: &DeviceInfo) -> Vec<Estimate<Core>> {
    let mut all = estimates(&Turning { geometry, settings, device, on_unit: false }, job);
    if device.matrix_unit.is_some() {
        all.extend(estimates(&Turning { geometry, settings, device, on_unit: true }, job));
    }
    ranked(all)
}

/// The candidates that are on a matrix unit, or those that are not, as `turning` says.
fn estimates(turning: &Turning<'_>, job: &Job) -> Vec<Estimate<Core>> {
    let Turning { geometry, settings, device, on_unit } = *turning;
    let (machine, mut copying) = (Machine::new(device, settings.dtype), 0.0);
    let job = turning.apply(job, &mut |Copying { from, to, is_filter }| {
        if !(is_filter && settings.packed) {
            copying += machine.launch_cycles + machine.memory_cycles(2.0 * to.span_bytes() as f64);
        }
        Ok(View { buffer: from.buffer, spec: to })
    });
    let products = job.and_then(|job| contractions(geometry, &job, !device.is_cpu())).unwrap_or_default();
    let Some(largest) = products.iter().max_by(|a, b| a.flops().total_cmp(&b.flops())) else { return Vec::new() };
    let share = (products.iter().map(Contraction::flops).sum::<f64>() / largest.flops().max(1.0)).max(1.0);
    let work = share * largest.fullness();
    let other_launches = if device.is_cpu() { 0.0 } else { products.len() as f64 - work };
    let scale = |estimate: Estimate<Core>| Estimate {
        cycles: estimate.cycles * work + other_launches * machine.launch_cycles + copying,
        ..estimate
    };
    let cores = Core::candidates(&largest.clone().with_precision(settings.precision), device);
    cores.into_iter().filter(|estimate| estimate.choice.is_on_unit() == on_unit).map(scale).collect()
}

pub fn plan(plan: &mut PlanBuilder<'_>, geometry: &Geometry, job: &Job, core: &Core) -> Result<()> {
    let settings = plan.problem.settings();
    let turning = Turning { geometry, settings, device: plan.device, on_unit: core.is_on_unit() };
    let job = turning.apply(job, &mut |Copying { from, to, is_filter }| {
        let turned = |dense: &View| View { buffer: dense.buffer, spec: to.clone() };
        let copy = |plan: &mut PlanBuilder<'_>, dense: &View| map::copy(plan, from, &turned(dense));
        if is_filter {
            return plan.prepared(to.dtype(), to.shape(), copy).map(|dense| turned(&dense));
        }
        let dense = plan.scratch(to.dtype(), to.shape())?;
        copy(plan, &dense).map(|()| turned(&dense))
    })?;
    let products = contractions(geometry, &job, core.takes_phases())?;
    products.into_iter().try_for_each(|product| core.plan(plan, &product.with_precision(settings.precision)))
}

/// With `join`, the phases of a stride are one product where they can be.
fn contractions(geometry: &Geometry, job: &Job, join: bool) -> Result<Vec<Contraction>> {
    match job {
        Job::FilterGradient(gradient) => Ok(vec![filter_gradient(geometry, gradient)]),
        Job::Filtering(filtering) => {
            let launches = filtering.launches(geometry, true);
            ensure_fits!(launches <= MAX_LAUNCHES, "too large: this stride and dilation make {launches} phases");
            let (correlations, is_packed_once) = (filtering.correlations(geometry, true), filtering.is_packed_once);
            if let Some((deepest, neighbours)) = joined_phases(&correlations).filter(|_| join) {
                return Ok(vec![filtered(deepest, &neighbours, is_packed_once)]);
            }
            Ok(correlations.iter().map(|correlation| filtered(correlation, &[], is_packed_once)).collect())
        }
    }
}

/// The phase with the most taps, and for each spatial axis that has two phases, that axis and the other phase along it.
type Phases<'a> = (&'a Correlation, Vec<(usize, &'a Correlation)>);

/// Nothing unless there are two phases along each of one or two axes, all with as many pixels.
fn joined_phases(all: &[Correlation]) -> Option<Phases<'_>> {
    let deepest = all.iter().max_by_key(|phase| phase.filter.shape.iter().product::<usize>())?;
    let along = |axis: usize| {
        let differs_there = |phase: &&Correlation| {
            (0..SPATIAL_AXES).all(|other| (phase.first[other] != deepest.first[other]) == (other == axis))
        };
        Some((axis, all.iter().find(differs_there)?))
    };
    let neighbours: Vec<_> = (0..SPATIAL_AXES).rev().filter_map(along).collect();
    let is_alike = |phase: &Correlation| {
        let has_like_taps =
            |axis| (0..=1).contains(&(deepest.filter.shape[axis] as isize - phase.filter.shape[axis] as isize));
        phase.epilogue.y().shape == deepest.epilogue.y().shape && (Z..FIRST_PHASE).all(has_like_taps)
    };
    let suits = (1..=2).contains(&neighbours.len()) && all.len() == 1 << neighbours.len() && all.iter().all(is_alike);
    (suits && !deepest.filter.shape.contains(&0)).then_some((deepest, neighbours))
}

/// The input as a factor, which is zero in the padding.
fn windowed(mut input: Strided, walks: &[Walk; SPATIAL_AXES]) -> Factor {
    let mut windows = Vec::new();
    for (axis, walk) in walks.iter().enumerate() {
        input.origin += walk.corner * input.strides[Z + axis];
        windows.push(Window { origin: walk.corner, extent: input.shape[Z + axis] });
    }
    Factor { windows, ..Factor::new(input) }
}

/// A digit that moves `step` along a spatial axis of the input, which is the first factor.
fn walking(input: &Strided, axis: usize, step: isize, size: usize) -> Axis {
    let mut digit = Axis { size, a: step * input.strides[Z + axis], ..Axis::default() };
    digit.window[axis] = step;
    digit
}

/// The digits of a filter's patch, innermost first: the channel goes first if it is the input's contiguous axis.
fn patch_digits(input: &Strided, channel: Axis, taps: impl Fn(usize) -> Axis) -> Vec<Axis> {
    let mut digits: Vec<_> = (0..SPATIAL_AXES).rev().map(taps).collect();
    digits.insert(if input.strides[CHANNEL] == 1 { 0 } else { SPATIAL_AXES }, channel);
    digits
}

/// Rows are pixels, columns are output channels, and the depth is the filter's patch. Each of `neighbours` is a bit of
/// the product's phase.
fn filtered(deepest: &Correlation, neighbours: &[(usize, &Correlation)], is_packed_once: bool) -> Contraction {
    let Correlation { input, filter, epilogue, walks, .. } = deepest.clone();
    let along = |axis: usize, a, b| Axis {
        size: epilogue.y().shape[axis],
        a,
        b,
        results: epilogue.strides(axis),
        ..Axis::default()
    };
    let mut axes = Vec::new();
    for axis in (0..SPATIAL_AXES).rev() {
        let pixels = walking(&input, axis, walks[axis].stride, epilogue.y().shape[Z + axis]);
        axes.push((Index::Rows, Axis { results: epilogue.strides(Z + axis), ..pixels }));
    }
    axes.push((Index::Rows, along(IMAGE, input.strides[IMAGE], 0)));
    let mut columns = vec![along(CHANNEL, 0, filter.strides[1])];
    columns.extend((FIRST_PHASE..FIRST_PHASE + SPATIAL_AXES).rev().map(|axis| along(axis, 0, filter.strides[axis])));
    columns.order_by_key(|digit| digit.results[0]);
    axes.extend(columns.into_iter().map(|digit| (Index::Columns, digit)));
    let sources =
        Axis { size: input.shape[CHANNEL], a: input.strides[CHANNEL], b: filter.strides[2], ..Axis::default() };
    let shortening = |axis: usize| {
        let is_shorter = |&(own, other): &(usize, &Correlation)| own == axis && other.filter.shape != filter.shape;
        neighbours.iter().position(is_shorter).map_or(Phasing::None, Phasing::ShortenedBy)
    };
    let taps = |axis| Axis {
        b: filter.strides[Z + axis],
        phasing: shortening(axis),
        ..walking(&input, axis, walks[axis].dilation, filter.shape[Z + axis])
    };
    axes.extend(patch_digits(&input, sources, taps).into_iter().map(|digit| (Index::Depth, digit)));
    axes.push((Index::Batch, along(GROUP, input.strides[GROUP], filter.strides[0])));
    for &(axis, other) in neighbours {
        // A phase without taps reads nothing, wherever it would start.
        let reads = isize::from(!other.filter.shape.contains(&0));
        let step = walking(&input, axis, reads * (other.walks[axis].corner - walks[axis].corner), 2);
        let (b, results) = (reads * (other.filter.origin - filter.origin), epilogue.distance_to(&other.epilogue));
        axes.push((Index::Batch, Axis { b, results, phasing: Phasing::Bit, ..step }));
    }
    Contraction::new(windowed(input, &walks), Factor { is_packed_once, ..Factor::new(filter) }, epilogue, axes)
}

/// Rows are the filter's patch, columns are output channels, and the depth is the pixels.
fn filter_gradient(geometry: &Geometry, job: &FilterGradient) -> Contraction {
    let FilterGradient { input, output_gradient: output, walks, .. } = job;
    let epilogue = Epilogue::storing(geometry.filter(job.gradient.clone()), job.accumulate);
    let along = |axis: usize, a, b| Axis {
        size: epilogue.y().shape[axis],
        a,
        b,
        results: epilogue.strides(axis),
        ..Axis::default()
    };
    let taps = |axis| Axis {
        results: epilogue.strides(Z + axis),
        ..walking(input, axis, walks[axis].dilation, epilogue.y().shape[Z + axis])
    };
    let patch = patch_digits(input, along(2, input.strides[CHANNEL], 0), taps);
    let mut axes: Vec<_> = patch.into_iter().map(|digit| (Index::Rows, digit)).collect();
    axes.push((Index::Columns, along(1, 0, output.strides[CHANNEL])));
    for axis in (0..SPATIAL_AXES).rev() {
        let pixels = walking(input, axis, walks[axis].stride, output.shape[Z + axis]);
        axes.push((Index::Depth, Axis { b: output.strides[Z + axis], ..pixels }));
    }
    let images =
        Axis { size: input.shape[IMAGE], a: input.strides[IMAGE], b: output.strides[IMAGE], ..Axis::default() };
    axes.push((Index::Depth, images));
    axes.push((Index::Batch, along(0, input.strides[GROUP], output.strides[GROUP])));
    Contraction::new(windowed(input.clone(), walks), Factor::new(output.clone()), epilogue, axes)
}
