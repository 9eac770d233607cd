//! Plans the CPU core, `cl_kernels/matrix/vector.cl`.

mod search;

pub use search::candidates;

use serde::{Deserialize, Serialize};

use super::contraction::Side;
use super::describing::CONTRACTION_SOURCE;
use super::grid::Grid;
use super::{Axis, Contraction, Index};
use crate::error::{Result, ensure_fits};
use crate::machine::Machine;
use crate::plan::{Arg, Kernel, PlanBuilder, Schedule, View, cl_source};

const PACKING_SOURCES: [&str; 2] = [cl_source!("matrix/fetch.cl"), cl_source!("matrix/pack.cl")];
const CORE_SOURCES: [&str; 2] = [cl_source!("matrix/vector_results.cl"), cl_source!("matrix/vector.cl")];

/// Block depths and panel depths are multiples of this, so that every width divides them.
const DEPTH_UNIT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vector {
    /// Whether the transposed product is computed, with the factors' roles swapped.
    pub transposed: bool,
    pub width: usize,
    pub tile_rows: usize,
    pub tile_vectors: usize,
    /// The most rows in a work-item's block. The rows are shared evenly among the blocks that this needs.
    pub block_rows: usize,
    pub block_columns: usize,
    pub block_depth: usize,
    /// Whether the first factor is copied even where it could be read in place.
    pub pack_rows: bool,
    /// Whether the second factor is packed once for all blocks, not by each.
    pub shared_panels: bool,
    /// The parts into which the depth is split.
    pub split: usize,
}

/// The shape of a [batch, depth, columns] factor in panels of `panel_columns`.
pub fn panel_shape(batch: usize, depth: usize, columns: usize, panel_columns: usize) -> [usize; 4] {
    [batch, columns.div_ceil(panel_columns), depth.next_multiple_of(DEPTH_UNIT), panel_columns]
}

/// The columns in each panel of a GEMM's packed weights, if they are kept in panels and not as they were given.
pub fn packed_panel_columns(contraction: &Contraction, machine: &Machine) -> Option<usize> {
    let (dtype, columns) = (contraction.b.tensor.dtype, contraction.count(Index::Columns));
    // Panels are widened, which would double the time of a product with few rows.
    let has_panels =
        machine.is_cpu && dtype == dtype.accumulator() && columns >= machine.width && can_share_panels(contraction);
    let vectors = if machine.sum_registers >= 24 && columns >= 8 * machine.width { 4 } else { 2 };
    has_panels.then_some(vectors * machine.width)
}

/// The deepest block. A packed row has room for it, and a little more so that rows fall in different cache sets.
fn deepest_block(local_bytes: usize) -> usize {
    if local_bytes >= 256 << 10 { 512 } else { 32 }
}

/// The size of the even blocks, each a multiple of `unit`, that cover `count` with none much over `most`.
fn even_block(count: usize, most: usize, unit: usize) -> usize {
    count.max(1).div_ceil(count.div_ceil(most).max(1)).next_multiple_of(unit)
}

/// The sizes that follow from the parameters and the contraction.
#[derive(Clone, Copy)]
struct Blocking {
    rows: usize,
    columns: usize,
    depth: usize,
    grid: Grid,
    a_in_place: bool,
    strip_rows: usize,
    a_pitch: usize,
    summed_vectors: usize,
    has_long_sums: bool,
    local_bytes: usize,
}

impl Vector {
    pub fn tile_columns(&self) -> usize {
        self.width * self.tile_vectors
    }

    fn in_runs(&self, contraction: &Contraction, side: Side) -> bool {
        let grain = contraction.grain(side);
        // The kernel finds runs only within a digit, unless the whole depth is one.
        let inmost = contraction.digits(if grain.along_depth { Index::Depth } else { side.outer() })[0].size;
        let run = if grain.along_depth && contraction.has_flat_depth(side) {
            grain.run
        } else {
            grain.unbroken_run.min(inmost)
        };
        grain.step == 1 && run >= 2 * self.width
    }

    /// Whether each row of the first factor is short contiguous pieces, in ascending order.
    fn in_pieces(&self, contraction: &Contraction) -> bool {
        let grain = contraction.grain(Side::A);
        let mut reach = 0;
        let ascends = |axis: &Axis| {
            let follows = axis.a > reach && axis.window.iter().all(|&step| step >= 0);
            reach += axis.a * (axis.size as isize - 1);
            follows
        };
        grain.along_depth
            && grain.step == 1
            && grain.run >= self.width / 2
            && !self.in_runs(contraction, Side::A)
            && contraction.digits(Index::Depth).iter().all(ascends)
    }

    fn blocking(&self, contraction: &Contraction, local_bytes: usize) -> Blocking {
        let rows = even_block(contraction.count(Index::Rows), self.block_rows, self.tile_rows);
        let columns = even_block(contraction.count(Index::Columns), self.block_columns, self.tile_columns());
        let grid = Grid::new(contraction, rows, columns, self.split, DEPTH_UNIT);
        let depth = even_block(grid.part_depth, self.block_depth, DEPTH_UNIT);
        let a_in_place = !self.pack_rows && can_read_in_place(contraction);
        let strip_rows = match contraction.grain(Side::A).along_depth {
            true if self.in_runs(contraction, Side::A) || self.in_pieces(contraction) => self.tile_rows,
            _ => (1..)
                .map(|tiles| tiles * self.tile_rows)
                .find(|rows| rows % self.width == 0 && *rows >= 16)
                .unwrap_or(1),
        };
        let a_pitch = deepest_block(local_bytes) + DEPTH_UNIT;
        let has_long_sums = grid.has_long_sums(contraction, depth);
        let summed =
            if grid.part_depth <= depth { self.tile_rows } else { rows } * columns * (1 + usize::from(has_long_sums));
        let reals = summed
            + if a_in_place { 0 } else { strip_rows * a_pitch }
            + if self.shared_panels { 0 } else { depth * columns };
        let words = table_words(contraction, &[rows, columns, depth, depth]) + 6 * columns;
        let local_bytes = reals * contraction.a.tensor.dtype.accumulator().size() + words * size_of::<i64>();
        Blocking {
            rows,
            columns,
            depth,
            grid,
            a_in_place,
            strip_rows,
            a_pitch,
            summed_vectors: summed / self.width,
            has_long_sums,
            local_bytes,
        }
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, contraction: &Contraction) -> Result<()> {
        ensure_fits!(
            [2, 4, 8, 16].contains(&self.width)
                && (1..=16).contains(&self.tile_rows)
                && (1..=8).contains(&self.tile_vectors)
                && [self.block_rows, self.block_columns].iter().all(|side| (1..=1 << 16).contains(side))
                && (1..=deepest_block(plan.device.local_bytes)).contains(&self.block_depth),
            "{self:?} is not a block that the kernel can divide"
        );
        ensure_fits!(
            !contraction.a.in_panels && (self.shared_panels || !contraction.b.in_panels),
            "panels must be shared"
        );
        plan.set_schedule(Schedule::Vector);
        let blocking = self.blocking(contraction, plan.device.local_bytes);
        let mut contraction = contraction.clone();
        if self.shared_panels && !contraction.b.in_panels {
            ensure_fits!(can_share_panels(&contraction), "packing this factor whole would repeat its elements");
            contraction.b.tensor = self.pack_panels(plan, &contraction, &blocking)?.into();
        }
        blocking.grid.launch(plan, &contraction, 1, |product| {
            let parts = [&PACKING_SOURCES[..], &CORE_SOURCES].concat();
            let kernel = self
                .describe(product.kernel("matrix_vector", &parts, self.width, self.width), product, &blocking)
                .define("LONG_SUMS", blocking.has_long_sums)
                .text("PACKED", "local")
                .define("A_IN_PLACE", blocking.a_in_place)
                .define("B_IN_PANELS", self.shared_panels)
                .define("A_IN_PIECES", self.in_pieces(product))
                .define("RESULT_RUNS", product.has_result_runs())
                .size("block_rows", blocking.rows)
                .size("block_depth", blocking.depth)
                .size("summed_vectors", blocking.summed_vectors);
            product.bind_results(kernel, false).arg(Arg::Local(blocking.local_bytes))
        })
    }

    fn panels(&self, contraction: &Contraction) -> [usize; 4] {
        let [batch, depth, columns] =
            [Index::Batch, Index::Depth, Index::Columns].map(|index| contraction.count(index));
        panel_shape(batch, depth, columns, self.tile_columns())
    }

    /// What the core and the kernel that packs its panels have in common.
    fn describe(&self, mut kernel: Kernel, product: &Contraction, blocking: &Blocking) -> Kernel {
        let [_, batch_panels, panel_depth, _] = self.panels(product);
        let patch_extent = |window: usize| {
            1 + product
                .digits(Index::Depth)
                .iter()
                .map(|axis| axis.window[window] * (axis.size as isize - 1))
                .sum::<isize>()
        };
        for (side, prefix) in [(Side::A, "A"), (Side::B, "B")] {
            let grain = product.grain(side);
            kernel = kernel
                .define(&format!("{prefix}_ALONG_DEPTH"), grain.along_depth)
                .define(&format!("{prefix}_STEP"), if (1..=2).contains(&grain.step) { grain.step } else { 0 })
                .define(&format!("{prefix}_IN_RUNS"), self.in_runs(product, side));
        }
        kernel
            .define("TILE_ROWS", self.tile_rows)
            .define("TILE_VECTORS", self.tile_vectors)
            .define("A_PITCH", blocking.a_pitch)
            .define("STRIP_ROWS", blocking.strip_rows)
            .divisor("piece", product.grain(Side::A).run)
            .sizes("patch_extent", &(0..product.window_axes()).map(patch_extent).collect::<Vec<_>>())
            .size("block_columns", blocking.columns)
            .size("batch_panels", batch_panels)
            .size("panel_pitch", panel_depth * self.tile_vectors)
    }

    fn pack_panels(&self, plan: &mut PlanBuilder<'_>, contraction: &Contraction, blocking: &Blocking) -> Result<View> {
        let fill = |plan: &mut PlanBuilder<'_>, panels: &View| {
            let columns = 128usize.next_multiple_of(self.tile_columns());
            let depth = deepest_block(plan.device.local_bytes) / 2;
            let split = contraction.count(Index::Depth).div_ceil(depth);
            let grid = Grid { row_blocks: 1, ..Grid::new(contraction, 1, columns, split, DEPTH_UNIT) };
            // The rest is left out, so that problems with the same second factor have the same launch.
            let product = contraction.copying_b_to(panels.clone());
            let blocking = Blocking { columns, strip_rows: 1, ..*blocking };
            let parts = [&[CONTRACTION_SOURCE], &PACKING_SOURCES[..], &[cl_source!("matrix/panels.cl")]].concat();
            let kernel = Vector { tile_rows: 1, ..*self }
                .describe(product.epilogue.kernel("matrix_panels", self.width, &parts), &product, &blocking)
                .text("PACKED", "global")
                .buffer(product.b.tensor.buffer);
            let words = table_words(&product, &[columns, grid.part_depth]);
            let kernel = product.bind_results(kernel, false).arg(Arg::Local(words * size_of::<i64>()));
            let groups = if contraction.count(Index::Depth) == 0 { 0 } else { grid.groups() };
            plan.launch(grid.describe(product.describe(kernel), 0), groups, 1)
        };
        let (dtype, shape) = (contraction.b.tensor.dtype.accumulator(), self.panels(contraction));
        if contraction.b.is_packed_once {
            return plan.prepared(dtype, &shape, fill);
        }
        let panels = plan.scratch(dtype, &shape)?;
        fill(plan, &panels).map(|()| panels)
    }
}

fn table_words(contraction: &Contraction, lengths: &[usize]) -> usize {
    (2 + contraction.window_axes()) * lengths.iter().map(|length| length.next_multiple_of(16)).sum::<usize>()
}

fn can_read_in_place(contraction: &Contraction) -> bool {
    let a = &contraction.a;
    a.tensor.dtype == a.tensor.dtype.accumulator() && contraction.has_flat_depth(Side::A)
}

/// A convolution's input must not become an im2col buffer.
fn can_share_panels(contraction: &Contraction) -> bool {
    let is_plain = contraction.b.windows.is_empty() && contraction.b.quantized.is_none();
    is_plain && contraction.factor_elements(Side::B) <= contraction.b.tensor.span as f64
}
