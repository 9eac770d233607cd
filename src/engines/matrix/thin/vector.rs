//! The thin core's schedule for CPUs, `cl_kernels/matrix/thin_vector.cl`.

use super::{Thin, has_vectors};
use crate::engines::matrix::contraction::Side;
use crate::engines::matrix::grid::splits;
use crate::engines::matrix::{Contraction, Index, LEAST_BLOCK};
use crate::machine::{Estimate, Machine};
use crate::plan::{Kernel, cl_source};

/// How far ahead an item asks for a long row of `a`. The processor's own prefetcher starts again at every page.
const BYTES_AHEAD: usize = 2 << 10;
/// The same in depths, where each depth is a row of its own.
const DEPTHS_AHEAD: isize = 16;

/// The distance from each load to the one that it prefetches.
fn elements_ahead(thin: &Thin, product: &Contraction) -> isize {
    let in_row = BYTES_AHEAD / product.a.tensor.dtype.size();
    match product.grain(Side::A).along_depth {
        false => DEPTHS_AHEAD * product.digits(Index::Depth)[0].a,
        true if product.count(Index::Depth) > 8 * in_row => in_row as isize,
        // Short rows end too soon, so it asks for those of the next item, which mostly runs next on the same core.
        true => product.digits(Index::Rows)[0].a * thin.item_rows as isize,
    }
}

pub fn kernel(thin: &Thin, product: &Contraction) -> Kernel {
    let (rows, depth) = (product.digits(Index::Rows), product.count(Index::Depth));
    let has_runs = rows.len() == 1 && product.epilogue.has_runs(&rows[0].results);
    thin.kernel(product, "matrix_thin_vector", cl_source!("matrix/thin_vector.cl"), thin.width)
        .define("ROW_RUNS", has_runs && thin.group_rows(product).is_multiple_of(thin.width))
        .define("HAS_RAGGED_STEP", product.quantized().is_some() && !depth.is_multiple_of(LEAST_BLOCK))
        .size("elements_ahead", elements_ahead(thin, product))
        .define("B_CONTIGUOUS", product.digits(Index::Depth)[0].b == 1)
}

pub fn candidates(product: &Contraction, machine: &Machine, transposed: bool, columns: usize) -> Vec<Estimate<Thin>> {
    let width = if has_vectors(product, machine.width) { machine.width } else { 1 };
    let columns = columns.min(4);
    // A vector of codes is work enough, and fewer choices are fewer kernels.
    let most_rows = if product.quantized().is_some() { 4 } else { 8 };
    let mut estimates = Vec::new();
    for item_rows in [2, 4, 8].into_iter().filter(|rows| rows * columns <= 8 && *rows <= most_rows) {
        let whole = Thin { transposed, width, row_items: 1, depth_items: 1, item_rows, columns, split: 1 };
        for split in splits(whole.grid(product).groups(), machine.cores, product.count(Index::Depth), 512) {
            let thin = Thin { split, ..whole };
            estimates.push(Estimate { cycles: cycles(&thin, product, machine), choice: thin });
        }
    }
    estimates
}

fn cycles(thin: &Thin, product: &Contraction, machine: &Machine) -> f64 {
    let (grid, along_depth) = (thin.grid(product), product.grain(Side::A).along_depth);
    let depth_lanes = if along_depth { thin.width } else { 1 };
    let turns = grid.part_depth.div_ceil(depth_lanes) as f64;
    let b_loads = thin.columns * if product.digits(Index::Depth)[0].b == 1 { 1 } else { depth_lanes };
    let (sums, loads) = ((thin.item_rows * thin.columns) as f64, (thin.item_rows + b_loads) as f64);
    let results = (thin.group_rows(product) * thin.columns) as f64;
    let turn = match product.quantized() {
        Some(_) => (sums + 2.5 * thin.item_rows as f64) / 2.0,
        None => (sums.max(loads) / 2.0).max(4.0),
    };
    let compute = machine.waves(grid.groups()) * (turns * turn + 15.0 * results + 200.0);
    // Short pieces of many rows defeat the processor's prefetcher.
    let efficiency = if along_depth || product.quantized().is_some() { 1.0 } else { 0.3 };
    let bytes = product.factor_elements(Side::A) * product.a.element_bytes() * grid.column_blocks as f64;
    compute.hypot(machine.memory_cycles(bytes) / efficiency)
        + machine.launch_cycles
        + grid.combining_cycles(product, machine)
}
