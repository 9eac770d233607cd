//! Implicit GEMM: each pass as matrix products that read the tensors where they lie.

use super::geometry::{CHANNEL, GROUP, Geometry, IMAGE, SPATIAL_AXES, Z};
use super::job::{Correlation, FIRST_PHASE, FilterGradient, Job, Walk};
use crate::device_info::DeviceInfo;
use crate::engines::matrix::{Axis, Contraction, Core, Epilogue, Factor, Index, Strided, Window};
use crate::error::{Result, ensure_fits};
use crate::machine::Estimate;
use crate::order::Order;
use crate::plan::{PlanBuilder, Precision};

/// More phases than this come only from absurd strides and dilations.
const MAX_LAUNCHES: usize = 4096;

pub fn candidates(geometry: &Geometry, job: &Job, precision: Precision, device: &DeviceInfo) -> Vec<Estimate<Core>> {
    let products = contractions(geometry, job).unwrap_or_default();
    let Some(largest) = products.iter().max_by(|a, b| a.flops().total_cmp(&b.flops())) else { return Vec::new() };
    let share = (products.iter().map(Contraction::flops).sum::<f64>() / largest.flops().max(1.0)).max(1.0);
    let scale = |estimate: Estimate<Core>| Estimate { cycles: estimate.cycles * share, ..estimate };
    Core::candidates(&largest.clone().with_precision(precision), device).into_iter().map(scale).collect()
}

pub fn plan(plan: &mut PlanBuilder<'_>, geometry: &Geometry, job: &Job, core: &Core) -> Result<()> {
    let precision = plan.problem.settings().precision;
    contractions(geometry, job)?.into_iter().try_for_each(|product| core.plan(plan, &product.with_precision(precision)))
}

fn contractions(geometry: &Geometry, job: &Job) -> Result<Vec<Contraction>> {
    match job {
        Job::FilterGradient(gradient) => Ok(vec![filter_gradient(geometry, gradient)]),
        Job::Filtering(filtering) => {
            let launches = filtering.launches(geometry, true);
            ensure_fits!(launches <= MAX_LAUNCHES, "too large: this stride and dilation make {launches} phases");
            let correlations = filtering.correlations(geometry, true).into_iter();
            Ok(correlations.map(|correlation| filtered(correlation, filtering.is_packed_once)).collect())
        }
    }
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

/// Rows are pixels, columns are output channels, and the depth is the filter's patch.
fn filtered(Correlation { input, filter, epilogue, walks }: Correlation, is_packed_once: bool) -> Contraction {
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
    let taps = |axis| Axis {
        b: filter.strides[Z + axis],
        ..walking(&input, axis, walks[axis].dilation, filter.shape[Z + axis])
    };
    axes.extend(patch_digits(&input, sources, taps).into_iter().map(|digit| (Index::Depth, digit)));
    axes.push((Index::Batch, along(GROUP, input.strides[GROUP], filter.strides[0])));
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
