//! Dense rows whose length is a power of two, one at a time: `cl_kernels/fft/vector_rows.cl`.

use num_complex::Complex64;

use super::stages::{SOURCES, Stages};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::fft::lines::{Pass, Side, Symmetry};
use crate::engines::fft::tables::{Roots, root, upload};
use crate::error::Result;
use crate::plan::{Arg, Buffer, Kernel, PlanBuilder, cl_source};

/// The points that make a group's start-up negligible.
const GROUP_POINTS: usize = 16 << 10;

/// The stages after the first, if this kernel suits `pass`.
pub fn stages(lanes: usize, largest_radix: usize, device: &DeviceInfo, real: DType, pass: &Pass) -> Option<Stages> {
    let (lines, length) = (&pass.lines, pass.lines.length);
    let is_dense = |side: &Side, points| (side.step, side.part, side.reals, side.imaginaries) == (2, 1, points, points);
    let applies = length.is_power_of_two()
        && (pass.size, pass.twiddle_order) == (length, None)
        && lines.symmetry != Symmetry::Mirror
        && is_dense(&lines.source, lines.points_read())
        && is_dense(&lines.target, lines.points_written());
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
    let mut parts = Vec::new();
    for (first, piece) in (0..length / lanes).step_by(lanes).flat_map(|first| (1..lanes).map(move |j| (first, j))) {
        let twiddles: Vec<_> = (first..first + lanes).map(|column| root(column * piece, length)).collect();
        parts.extend(twiddles.iter().map(|z| z.re).chain(twiddles.iter().map(|z| z.im)));
    }
    let first_twiddles = upload(plan, bytemuck::cast_slice::<f64, Complex64>(&parts));

    let rows = GROUP_POINTS.div_ceil(length).min(lines.count().div_ceil(plan.device.cores())).max(1);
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
