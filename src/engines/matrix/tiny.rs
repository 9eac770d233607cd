//! Plans the CPU's core for large batches of tiny matrices, `cl_kernels/matrix/tiny.cl`.

use serde::{Deserialize, Serialize};

use super::grid::Grid;
use super::{Contraction, Core, Index};
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine};
use crate::plan::{Arg, PlanBuilder, Schedule, cl_source};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tiny {
    /// Whether the transposed product is computed, with the factors' roles swapped.
    pub transposed: bool,
    pub width: usize,
    pub tile_rows: usize,
    pub tile_vectors: usize,
}

/// The most rows, columns or depth. All three matrices then fit the nearest cache.
const LONGEST_SIDE: usize = 64;

/// With fewer products, the other cores' start-up hardly shows, so this one ranks lower and is rarely compiled.
const LEAST_BATCH: usize = 32;

/// The products of a work-item should have about this many elements.
const RUN_ELEMENTS: usize = 16 << 10;

const SIDES: [Index; 3] = [Index::Rows, Index::Columns, Index::Depth];

fn applies(contraction: &Contraction) -> bool {
    let is_short =
        |&side: &Index| matches!(contraction.digits(side), [axis] if (1..=LONGEST_SIDE).contains(&axis.size));
    let is_plain = [&contraction.a, &contraction.b].iter().all(|factor| factor.windows.is_empty() && !factor.in_panels);
    is_plain && SIDES.iter().all(is_short)
}

fn has_contiguous_rows(contraction: &Contraction) -> bool {
    contraction.digits(Index::Columns)[0].b == 1 || contraction.count(Index::Columns) == 1
}

impl Tiny {
    fn vectors(&self, contraction: &Contraction) -> usize {
        contraction.count(Index::Columns).div_ceil(self.width).next_multiple_of(self.tile_vectors)
    }

    fn reads_in_place(&self, contraction: &Contraction) -> bool {
        let columns = contraction.count(Index::Columns);
        // A result that is stored twice must not be read in between, as `c` or the residual.
        let may_repeat = columns >= self.width && !contraction.epilogue.reads_like_results();
        has_contiguous_rows(contraction) && (may_repeat || self.vectors(contraction) * self.width == columns)
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, contraction: &Contraction) -> Result<()> {
        ensure_fits!(
            [1, 2, 4, 8, 16].contains(&self.width)
                && (1..=8).contains(&self.tile_rows)
                && (1..=4).contains(&self.tile_vectors),
            "{self:?} is not a tile that the kernel can divide"
        );
        ensure_fits!(applies(contraction), "the tiny core takes plain matrices with sides of 1 to {LONGEST_SIDE}");
        plan.set_schedule(Schedule::Vector);
        let ([rows, columns, depth], batch) =
            (SIDES.map(|side| contraction.count(side)), contraction.count(Index::Batch));
        let run =
            RUN_ELEMENTS.div_ceil((rows + columns) * depth + rows * columns).min(batch.div_ceil(plan.device.cores()));
        let (vectors, real) = (self.vectors(contraction), contraction.a.tensor.dtype.accumulator());
        let kernel = contraction
            .kernel("matrix_tiny", &[cl_source!("matrix/tiny.cl")], self.width, 1)
            .define("TILE_ROWS", self.tile_rows)
            .define("TILE_VECTORS", self.tile_vectors)
            .define("B_IN_PLACE", self.reads_in_place(contraction))
            .define("B_CONTIGUOUS", has_contiguous_rows(contraction))
            .define("RESULT_RUNS", contraction.has_result_runs())
            .size("run", run)
            .size("vectors", vectors);
        let kernel =
            contraction.bind_results(kernel, false).arg(Arg::Local(depth * vectors * self.width * real.size()));
        let grid = Grid::new(contraction, rows, columns, 1, 1);
        plan.launch(grid.describe(contraction.describe(kernel), 0), batch.div_ceil(run), 1)
    }

    /// The cycles of one product.
    fn cycles(&self, contraction: &Contraction) -> f64 {
        let ([rows, columns, depth], vectors) = (SIDES.map(|side| contraction.count(side)), self.vectors(contraction));
        let tiles = rows.div_ceil(self.tile_rows) * vectors / self.tile_vectors;
        // A step is bound by multiply-adds, loads, or the latency of a sum.
        let step = (self.tile_rows * self.tile_vectors).max(self.tile_rows + self.tile_vectors).max(8) as f64 / 2.0;
        let staged = match (self.reads_in_place(contraction), has_contiguous_rows(contraction)) {
            (true, _) => 0,
            (false, true) => 2 * depth * vectors,
            (false, false) => 3 * depth * columns / 2,
        };
        let stored = rows
            * match (contraction.has_result_runs() || self.width == 1, self.reads_in_place(contraction)) {
                (true, true) => 2 * vectors,
                (true, false) => 2 * (columns / self.width) + 4 * (columns % self.width),
                (false, _) => 4 * columns,
            };
        tiles as f64 * (depth as f64 * (step + 0.5) + 20.0) + (staged + stored + 20) as f64
    }
}

pub fn candidates(contraction: &Contraction, machine: &Machine, transposed: bool) -> Vec<Estimate<Core>> {
    let (batch, mut estimates) = (contraction.count(Index::Batch), Vec::new());
    if !applies(contraction) {
        return estimates;
    }
    let elements = contraction.a.tensor.span + contraction.b.tensor.span + contraction.results();
    let moving = machine.memory_cycles((elements * contraction.a.tensor.dtype.size()) as f64);
    for width in [16, 8, 4, 2, 1].into_iter().filter(|&width| width <= machine.width) {
        for (tile_rows, tile_vectors) in [(4, 1), (8, 1), (4, 2), (4, 3), (4, 4)] {
            if tile_rows * tile_vectors <= machine.sum_registers {
                let tiny = Tiny { transposed, width, tile_rows, tile_vectors };
                let compute = machine.waves(batch) * tiny.cycles(contraction);
                let cycles =
                    (compute.hypot(moving) + machine.launch_cycles) * if batch < LEAST_BATCH { 2.0 } else { 1.0 };
                estimates.push(Estimate { cycles, choice: Core::Tiny(tiny) });
            }
        }
    }
    estimates
}
