//! Takes lines to their target without transforming them: the steps around the passes of a long transform.

use super::lines::{COMPLEX, LINES, Lines, POINTS, Symmetry};
use super::parameters::Parameters;
use super::tables::{MOST_LANES, Roots};
use crate::error::Result;
use crate::plan::{Buffer, Kernel, PlanBuilder, cl_source};

/// The places that one item of a CPU takes along a row.
const CPU_RUN: usize = 2048;

/// Points are multiplied by `factors`, if there are any, and those past the lines' length become zero.
pub fn launch(plan: &mut PlanBuilder<'_>, parameters: &Parameters, lines: Lines, factors: Buffer) -> Result<()> {
    let (lines, real) = (lines.ordered(), plan.problem.dtype().accumulator());
    let folds = matches!(lines.symmetry, Symmetry::Fold | Symmetry::Unfold);
    let roots = if folds { Roots::long(plan, 2 * lines.length) } else { Roots::NONE };
    let count = if lines.symmetry == Symmetry::Unfold { lines.length / 2 + 1 } else { lines.target.reals };
    let across = lines.across() == [true; 2];
    let (kernel, run, group_size) = match parameters {
        Parameters::Tiled(_) => {
            let kernel = Kernel::new("fft_pointwise", real, &[COMPLEX, LINES, POINTS, cl_source!("fft/pointwise.cl")]);
            (lines.point_kernel(kernel, 2, roots, factors), 1, plan.device.max_group_size.min(256))
        }
        Parameters::Vector(vector) => {
            let parts = [COMPLEX, LINES, cl_source!("fft/pointwise_vector.cl")];
            let kernel = lines
                .kernel(Kernel::new("fft_pointwise_vector", real, &parts), 2, roots, factors)
                .define("WIDTH", vector.lanes.min(MOST_LANES))
                .size("symmetry", lines.symmetry as usize)
                .size("has_factors", factors != Buffer::NONE);
            let run = if across { vector.lanes.min(MOST_LANES) } else { CPU_RUN };
            (kernel.size("run", run), run, 1)
        }
    };
    let runs = count.div_ceil(run);
    let kernel = kernel
        .size("count", count)
        .size("across", across)
        .divisor("fastest", if across { lines.count() } else { runs });
    plan.launch(kernel, (lines.count() * runs).div_ceil(group_size), group_size)
}
