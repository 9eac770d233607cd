//! The CPU core's candidates, and the cycles that each should take.

use super::{Blocking, Vector, can_read_in_place, can_share_panels, deepest_block};
use crate::engines::matrix::contraction::Side;
use crate::engines::matrix::grid::splits;
use crate::engines::matrix::{Contraction, Core, Index};
use crate::machine::{Estimate, Machine, ranked};

/// Rows and vectors of sums.
const TILES: &[(usize, usize)] =
    &[(6, 2), (4, 3), (8, 1), (5, 2), (4, 2), (2, 4), (2, 2), (1, 8), (6, 4), (8, 3), (12, 2), (8, 2), (5, 4)];

/// The share of the second-level cache, which CPU drivers give as local memory, that a block of b should take.
const PANEL_SHARE: f64 = 0.4;

/// What one core reads from main memory when it has nothing else to do.
const COLD_BYTES_PER_CYCLE: f64 = 4.0;

/// The block sizes kept for each kernel. They cost no compile.
const BLOCKS_FOR_EACH_KERNEL: usize = 10;

pub fn candidates(contraction: &Contraction, machine: &Machine, transposed: bool) -> Vec<Estimate<Core>> {
    if contraction.a.in_panels || contraction.a.quantized.is_some() {
        return Vec::new();
    }
    let registers = if machine.is_cpu { machine.sum_registers } else { 8 };
    let packing: &[bool] = if can_read_in_place(contraction) { &[false, true] } else { &[true] };
    let sharing = [(false, !contraction.b.in_panels), (true, contraction.b.in_panels || can_share_panels(contraction))];
    let mut estimates = Vec::new();
    for &(tile_rows, tile_vectors) in TILES.iter().filter(|(rows, vectors)| rows * vectors <= registers) {
        for &pack_rows in packing {
            for (shared_panels, _) in sharing.into_iter().filter(|&(_, possible)| possible) {
                let (width, block_rows, block_columns, block_depth, split) = (machine.width, 1, 1, 1, 1);
                let kernel = Vector {
                    transposed,
                    width,
                    tile_rows,
                    tile_vectors,
                    block_rows,
                    block_columns,
                    block_depth,
                    pack_rows,
                    shared_panels,
                    split,
                };
                let blocks = ranked(blocks(kernel, contraction, machine));
                let without_scratch = blocks.iter().position(|estimate| !estimate.choice.needs_scratch());
                let is_kept = |&(rank, _): &(usize, _)| rank < BLOCKS_FOR_EACH_KERNEL || Some(rank) == without_scratch;
                estimates.extend(blocks.into_iter().enumerate().filter(is_kept).map(|(_, estimate)| estimate));
            }
        }
    }
    estimates
}

fn blocks(kernel: Vector, contraction: &Contraction, machine: &Machine) -> Vec<Estimate<Core>> {
    let [rows, columns, depth] =
        [Index::Rows, Index::Columns, Index::Depth].map(|index| contraction.count(index).max(1));
    // Sizes that give a whole number of blocks for each core, and the usual ones that suit caches.
    let sides = |count: usize, unit: usize, usual: &[usize]| {
        let cores = machine.cores as usize;
        let even = |most: usize| count.div_ceil(count.div_ceil(most).next_multiple_of(cores));
        let sides = usual.iter().flat_map(|&most| [most.min(count), even(most)]);
        let mut sides: Vec<_> = sides.map(|most| super::even_block(count, most, unit)).collect();
        sides.sort_unstable();
        sides.dedup();
        sides
    };
    let deepest = deepest_block(machine.local_bytes);
    let mut depths: Vec<_> = [1, 2, 4, 16].map(|share| super::even_block(depth, (deepest / share).max(16), 16)).into();
    depths.dedup();
    let mut estimates = Vec::new();
    for block_rows in sides(rows, kernel.tile_rows, &[24, 96, 192, 384, 768]) {
        for block_columns in sides(columns, kernel.tile_columns(), &[16, 64, 128, 256, 1024]) {
            let groups = contraction.count(Index::Batch) * rows.div_ceil(block_rows) * columns.div_ceil(block_columns);
            for split in splits(groups, machine.cores, depth, 512) {
                for &block_depth in &depths {
                    let vector = Vector { block_rows, block_columns, block_depth, split, ..kernel };
                    let blocking = vector.blocking(contraction, machine.local_bytes);
                    if blocking.local_bytes <= machine.local_bytes {
                        let cycles = cycles(&vector, &blocking, contraction, machine);
                        estimates.push(Estimate { cycles, choice: Core::Vector(vector) });
                    }
                }
            }
        }
    }
    estimates
}

/// The cycles to pack one vector of a factor, when each stretch that is read is `stretch` elements long.
fn packing_cycles(vector: &Vector, contraction: &Contraction, side: Side, stretch: usize) -> f64 {
    if contraction.factor(side).quantized.is_some() {
        return 4.0;
    }
    let grain = contraction.grain(side);
    let has_window = !contraction.factor(side).windows.is_empty();
    let fetching = match grain.step {
        1 if vector.in_runs(contraction, side) => 1.5,
        1 if side == Side::A && vector.in_pieces(contraction) => {
            2.5 * (vector.width as f64 / grain.run as f64).max(1.0)
        }
        1 | 2 if grain.run >= vector.width - 1 => 3.0 * grain.step as f64 + if has_window { 2.0 } else { 0.0 },
        _ => 1.5 * vector.width as f64,
    };
    let transposing =
        if grain.along_depth == (side == Side::A) { 0.0 } else { 2.0 + if has_window { 2.0 } else { 0.0 } };
    fetching + transposing + missing_cycles(contraction, side, stretch) * vector.width as f64
}

/// The cycles for each element that are lost waiting for memory at the start of each stretch.
fn missing_cycles(contraction: &Contraction, side: Side, stretch: usize) -> f64 {
    let reuse = (contraction.factor_elements(side) / contraction.factor(side).tensor.span.max(1) as f64).max(1.0);
    (0.15 + 12.0 / stretch as f64) / reuse
}

fn cycles(vector: &Vector, blocking: &Blocking, contraction: &Contraction, machine: &Machine) -> f64 {
    let Vector { tile_rows, tile_vectors, width, .. } = *vector;
    let grid = &blocking.grid;
    let [rows, columns, lanes] = [blocking.rows, blocking.columns, width].map(|size| size as f64);
    let depth = (contraction.count(Index::Depth) as f64 / grid.parts as f64).max(1.0);
    let slices = (depth / blocking.depth as f64).ceil();

    // A step is bound by multiply-adds, loads, the latency of a sum, or fetching b from the second-level cache.
    let step = ((tile_rows * tile_vectors) as f64 / 2.0)
        .max((tile_rows + tile_vectors) as f64 / 1.8)
        .max(4.4)
        .max(tile_vectors as f64 * 2.1)
        + 0.4;
    // With AVX-512, tiles of two vectors are measured to be about a sixth slower for each multiply-add than wider ones.
    let step = if width == 16 && tile_vectors == 2 { 1.15 * step } else { step };
    let cache_share = (blocking.depth * blocking.columns * machine.real_bytes) as f64 / machine.local_bytes as f64;
    let spilling = 1.0 + 0.3 * (cache_share - PANEL_SHARE).clamp(0.0, 1.0);
    let tiles = rows / tile_rows as f64 * columns / vector.tile_columns() as f64;
    let multiplying = tiles * (depth * step * spilling + slices * 45.0);

    let stretch = |side, outer| if contraction.grain(side).along_depth { blocking.depth } else { outer };
    let a_cycles = match (blocking.a_in_place, contraction.grain(Side::A).along_depth) {
        (true, true) => missing_cycles(contraction, Side::A, blocking.depth) * lanes,
        (true, false) => 20.0,
        _ => packing_cycles(vector, contraction, Side::A, stretch(Side::A, blocking.strip_rows)),
    };
    let b_packing = packing_cycles(vector, contraction, Side::B, stretch(Side::B, blocking.columns));
    let b_cycles = if vector.shared_panels { 1.5 } else { b_packing };
    let storing = if grid.parts > 1 || contraction.has_result_runs() { 4.0 } else { 4.0 * lanes };
    let tables = 6.0 * (rows + columns + depth * contraction.digits(Index::Depth).len() as f64) + 300.0;
    let item = multiplying
        + (rows * a_cycles + columns * b_cycles) * depth / lanes
        + rows * columns / lanes * storing
        + tables;

    let packs_now = vector.shared_panels && !contraction.b.in_panels && !contraction.b.is_packed_once;
    let panel_vectors = contraction.factor_elements(Side::B) / lanes;
    let panels =
        if packs_now { machine.launch_cycles + panel_vectors * (b_packing + 4.0) / machine.cores } else { 0.0 };
    // Weights come from main memory, and nothing has asked for a core's first slice of them.
    let slice_bytes = (blocking.depth * blocking.columns * machine.real_bytes) as f64;
    let has_weights = contraction.a.is_packed_once || contraction.b.is_packed_once || contraction.b.in_panels;
    let starting = if has_weights { slice_bytes / COLD_BYTES_PER_CYCLE } else { 0.0 };
    // The last blocks leave cores idle for a while even when their number divides evenly.
    (machine.waves(grid.groups()) + 0.02) * item
        + machine.launch_cycles
        + panels
        + starting
        + grid.combining_cycles(contraction, machine)
}
