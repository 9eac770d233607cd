//! Dense rows whose length is a power of two, one at a time: `cl_kernels/fft/vector_rows.cl`.

use num_complex::Complex64;

use super::stages::{SOURCES, Stages};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::fft::lines::{Lines, Pass, Side, Symmetry};
use crate::engines::fft::tables::{Roots, root, upload};
use crate::error::Result;
use crate::plan::{Arg, Buffer, Kernel, PlanBuilder, cl_source};

/// The points that make a group's start-up negligible.
const GROUP_POINTS: usize = 16 << 10;

pub fn are_dense_powers_of_two(pass: &Pass) -> bool {
    let (lines, length) = (&pass.lines, pass.lines.length);
    let is_dense = |side: &Side, points| (side.step, side.part, side.reals, side.imaginaries) == (2, 1, points, points);
    length.is_power_of_two()
        && (pass.size, pass.twiddle_order) == (length, None)
        && is_dense(&lines.source, lines.points_read())
        && is_dense(&lines.target, lines.points_written())
}

/// The rows that a group takes.
pub fn group_rows(lines: &Lines, device: &DeviceInfo) -> usize {
    GROUP_POINTS.div_ceil(lines.length).min(lines.count().div_ceil(device.cores())).max(1)
}

/// A table of the kernels' `Complex`: for each `lanes` numbers, their real parts and then their imaginary parts.
pub fn upload_vectors(plan: &mut PlanBuilder<'_>, lanes: usize, numbers: impl Iterator<Item = Complex64>) -> Buffer {
    let mut parts = Vec::new();
    for vector in Vec::from_iter(numbers).chunks(lanes) {
        parts.extend(vector.iter().map(|z| z.re).chain(vector.iter().map(|z| z.im)));
    }
    upload(plan, bytemuck::cast_slice::<f64, Complex64>(&parts))
}

/// The stages after the first, if this kernel suits `pass`.
pub fn stages(lanes: usize, largest_radix: usize, device: &DeviceInfo, real: DType, pass: &Pass) -> Option<Stages> {
    let (lines, length) = (&pass.lines, pass.lines.length);
    let applies = are_dense_powers_of_two(pass) && lines.symmetry != Symmetry::Mirror;
    // A few long rows are better split into passes, which all cores share.
    let fills_cores = lines.count() >= device.cores() || length <= GROUP_POINTS;
    if !applies || !fills_cores || length < lanes * lanes {
        return None;
    }
    let stages = Stages::new(length / lanes, lanes, real, &[2, 4, 8, 16], largest_radix.max(lanes));
    (2 * stages.panel_bytes() <= device.local_bytes).then_some(stages)
}

pub fn launch(plan: &mut PlanBuilder<'_>, Pass { lines, .. }: &Pass, stages: &Stages, roots: Roots) -> Result<()> {
    let (lanes, length) = (stages.lanes, lines.length);
    let vectors = (0..length / lanes).step_by(lanes).flat_map(|first| (1..lanes).map(move |piece| (first, piece)));
    let of_vector = |(first, piece)| (first..first + lanes).map(move |column| root(column * piece, length));
    let first_twiddles = upload_vectors(plan, lanes, vectors.flat_map(of_vector));

    let rows = group_rows(lines, plan.device);
    // The load and the store take steps too.
    let pace = |side: &Side| (2 * lanes * side.dtype.size()).div_ceil(stages.count() + 2);
    let sources = [&SOURCES[..], &[cl_source!("fft/vector_rows.cl")]].concat();
    let kernel = Kernel::new("fft_vector_rows", plan.problem.dtype().accumulator(), &sources);
    let kernel = stages
        .kernel(plan, kernel, lines, (roots, Buffer::NONE))
        .define("LARGEST_PRIME", 2)
        .buffer(first_twiddles)
        .arg(Arg::Local((1 + usize::from(lines.symmetry == Symmetry::Fold)) * stages.panel_bytes()))
        .size("rows", rows)
        .size("source_pace", pace(&lines.source))
        .size("target_pace", pace(&lines.target));
    plan.launch(kernel, lines.count().div_ceil(rows), 1)
}
