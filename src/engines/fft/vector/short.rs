//! Dense rows that fit in registers: `cl_kernels/fft/vector_short.cl`.

use super::rows::{group_rows, upload_vectors};
use super::stages::LANES;
use crate::engines::fft::butterfly;
use crate::engines::fft::lines::{COMPLEX, LINES, Pass, Symmetry};
use crate::engines::fft::tables::{Roots, root};
use crate::error::Result;
use crate::plan::{Buffer, Kernel, PlanBuilder, cl_source};

pub fn applies(lanes: usize, pass: &Pass) -> bool {
    let lines = &pass.lines;
    super::rows::are_dense_powers_of_two(pass)
        && lines.symmetry == Symmetry::Plain
        && (lanes..lanes * lanes).contains(&lines.length)
}

pub fn launch(plan: &mut PlanBuilder<'_>, Pass { lines, .. }: &Pass, lanes: usize, roots: Roots) -> Result<()> {
    let (length, real) = (lines.length, plan.problem.dtype().accumulator());
    // Two of the shortest rows share a vector, whose twiddles then repeat.
    let places = || (0..lanes.max(length / 2)).map(|lane| lane % (length / 2));
    let of_stage = |stage| places().map(move |place| root(place >> stage << stage, length));
    let twiddles = upload_vectors(plan, lanes, (0..lanes.ilog2()).flat_map(of_stage));

    let rows = group_rows(lines, plan.device);
    let kernel = Kernel::new("fft_vector_short", real, &[COMPLEX, LINES, LANES, cl_source!("fft/vector_short.cl")]);
    let kernel = lines
        .kernel(butterfly::define(kernel, &[(length / lanes).max(2)], real), 1, roots, Buffer::NONE)
        .define("WIDTH", lanes)
        .define("LENGTH", length)
        .buffer(twiddles)
        .size("rows", rows);
    plan.launch(kernel, lines.count().div_ceil(rows), 1)
}
