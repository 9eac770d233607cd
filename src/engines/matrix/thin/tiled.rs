//! The thin core's schedule for GPUs, `cl_kernels/matrix/thin.cl`.

use super::Thin;
use crate::engines::matrix::contraction::Side;
use crate::engines::matrix::grid::splits;
use crate::engines::matrix::{Contraction, Index, Quantized};
use crate::machine::{Estimate, Machine};
use crate::plan::{Kernel, cl_source};

/// What local memory delivers at once: 32 banks of 4 bytes.
const BANK_ROW_BYTES: usize = 128;
/// The widest load.
pub const VECTOR_BYTES: usize = 16;
/// What memory delivers at once. Shorter runs waste its bandwidth.
const SEGMENT_BYTES: usize = 64;
/// About the local memory that a slice of `b` takes.
const SLICE_BYTES: usize = 8 << 10;
/// The most items that add up one result.
const LARGEST_TEAM: usize = 16;
/// The time from a load to its data, when memory is busy.
const LATENCY_CYCLES: f64 = 800.0;

/// What follows from the parameters for one product. The kernel's defines have the same names.
struct Shape {
    along_depth: bool,
    depth_lanes: usize,
    sums: usize,
    /// The loads of `a` in a step, and the steps whose loads are in flight together.
    loads: usize,
    steps_together: usize,
    team: usize,
    sum_pitch: usize,
    slice_steps: usize,
    slice_pitch: usize,
    local_reals: usize,
}

impl Shape {
    fn new(thin: &Thin, product: &Contraction, local_bytes: usize) -> Self {
        let (along_depth, real_bytes) = (product.grain(Side::A).along_depth, real_bytes(product));
        let depth_lanes = thin.depth_lanes(product);
        let sums = thin.columns * thin.group_rows(product) / thin.row_items;
        let word_codes = product.quantized().map_or(1, Quantized::word_codes);
        let loads = thin.item_rows * if along_depth { 1 } else { depth_lanes / word_codes };
        let team = 1 << (thin.depth_items / sums).clamp(1, LARGEST_TEAM).ilog2();

        let banks = BANK_ROW_BYTES / real_bytes;
        let padded = thin.group_size() + if along_depth { team } else { banks / thin.width } % banks;
        let sum_pitch = if sums * padded * real_bytes <= local_bytes { padded } else { thin.group_size() };

        let b_along_depth = product.grain(Side::B).along_depth;
        let is_direct = b_along_depth && product.has_aligned_vectors(Side::B, depth_lanes)
            || depth_lanes == 1 && product.digits(Index::Depth)[0].b == 1;
        let step_reals = thin.depth_items * depth_lanes * thin.columns;
        let slice_steps = if is_direct { 0 } else { (SLICE_BYTES / real_bytes / step_reals).max(1) };
        let neighbouring_rows = depth_lanes * if b_along_depth { 1 } else { thin.columns };
        let slice_pitch =
            (slice_steps * thin.depth_items).next_multiple_of(banks) + (banks / neighbouring_rows).max(1) % banks;
        Self {
            along_depth,
            depth_lanes,
            sums,
            loads,
            steps_together: if sums > 16 || sums > 8 && !is_direct { 1 } else { (8 / loads).clamp(1, 4) },
            team,
            sum_pitch,
            slice_steps,
            slice_pitch,
            local_reals: (sums * sum_pitch).max(depth_lanes * thin.columns * slice_pitch),
        }
    }
}

fn real_bytes(product: &Contraction) -> usize {
    product.a.tensor.dtype.accumulator().size()
}

pub fn kernel(thin: &Thin, product: &Contraction, local_bytes: usize) -> Kernel {
    let shape = Shape::new(thin, product, local_bytes);
    thin.kernel(product, "matrix_thin", cl_source!("matrix/thin.cl"), 1)
        .define("A_LANES", thin.width)
        .define("DEPTH_ITEMS", thin.depth_items)
        .define("B_ALONG_DEPTH", product.grain(Side::B).along_depth)
        .text("UNROLL_STEPS", &format!("_Pragma(\"unroll {}\")", shape.steps_together))
        .define("TEAM", shape.team)
        .define("SUM_PITCH", shape.sum_pitch)
        .define("SLICE_STEPS", shape.slice_steps)
        .define("SLICE_PITCH", shape.slice_pitch)
        .define("LOCAL_REALS", shape.local_reals)
        .declares_local(shape.local_reals * real_bytes(product))
}

pub fn candidates(product: &Contraction, machine: &Machine, transposed: bool, columns: usize) -> Vec<Estimate<Thin>> {
    let along_depth = product.grain(Side::A).along_depth;
    let most_sums = machine.sum_registers;
    let suits = |&width: &usize| {
        width * product.a.tensor.dtype.size() <= VECTOR_BYTES
            && product.has_aligned_vectors(Side::A, width)
            && (along_depth || width * columns <= most_sums)
    };
    let width = [8, 4, 2].into_iter().find(suits).unwrap_or(1);
    let mut estimates = Vec::new();
    for group_size in [64, 128, 256].map(|size: usize| size.min(1 << machine.max_group_size.ilog2())) {
        for neighbours in (0..=group_size.ilog2()).map(|power| 1 << power) {
            let others = group_size / neighbours;
            let (row_items, depth_items) = if along_depth { (others, neighbours) } else { (neighbours, others) };
            for item_rows in [1, 2, 4, 8] {
                let whole = Thin { transposed, width, row_items, depth_items, item_rows, columns, split: 1 };
                let shape = Shape::new(&whole, product, usize::MAX);
                // The block of `a` that a step reads is in registers too.
                let fits = shape.sums <= most_sums / if along_depth { 2 } else { 1 }
                    && (item_rows == 1 || shape.loads * width <= most_sums / 2)
                    // Several vectors of codes would keep all of a step's factors in registers.
                    && (item_rows == 1 || product.quantized().is_none() || columns <= 2)
                    && (along_depth || row_items * width >= group_size.min(32))
                    && shape.local_reals * machine.real_bytes <= machine.local_bytes;
                if !fits || group_size == 1 || estimates.iter().any(|known: &Estimate<Thin>| known.choice == whole) {
                    continue;
                }
                for split in splits(whole.grid(product).groups(), 4.0 * machine.cores, product.count(Index::Depth), 256)
                {
                    let thin = Thin { split, ..whole };
                    if item_rows > 1 && thin.has_long_sums(product) && 2 * shape.sums > most_sums {
                        continue;
                    }
                    estimates.push(Estimate { cycles: cycles(&thin, &shape, product, machine), choice: thin });
                }
            }
        }
    }
    estimates
}

fn cycles(thin: &Thin, shape: &Shape, product: &Contraction, machine: &Machine) -> f64 {
    let (grid, element_bytes) = (thin.grid(product), product.a.tensor.dtype.size());
    let steps = grid.part_depth.div_ceil(thin.depth_items * shape.depth_lanes);
    let (b_reals, is_sliced) = (thin.columns * shape.depth_lanes, shape.slice_steps > 0);
    let b_instructions = if is_sliced { 4 * b_reals + 16 * b_reals / thin.row_items } else { 8 * thin.columns };
    let widening = match product.quantized() {
        Some(_) => 2 * thin.item_rows * thin.width * shape.depth_lanes,
        None if element_bytes == 2 => shape.loads * thin.width + b_reals,
        None => 0,
    };
    let step = shape.sums * shape.depth_lanes + 8 * shape.loads + b_instructions + widening;
    let (items, waves) = (thin.group_size().next_multiple_of(machine.gpu.wave), machine.waves(grid.groups()));
    let compute = waves * (items * (steps * step + 8 * shape.sums + 120)) as f64 / machine.lanes;

    // Every group reads its part of `b`, mostly from the second-level cache.
    let neighbours = if shape.along_depth { thin.depth_items } else { thin.row_items };
    let whole_run = product.count(if shape.along_depth { Index::Depth } else { Index::Rows });
    let run_bytes = (neighbours * thin.width).min(whole_run.max(1)) * element_bytes;
    let waste = (SEGMENT_BYTES.min(whole_run * element_bytes) as f64 / run_bytes as f64).max(1.0);
    let b_elements = (grid.groups() * grid.part_depth * thin.columns) as f64;
    let a_bytes = product.factor_elements(Side::A) * waste * product.a.element_bytes();
    let reading = machine.memory_cycles(a_bytes + b_elements * product.b.element_bytes() / 6.0);

    let registers = (shape.sums + shape.loads * shape.steps_together * thin.width) * machine.real_bytes / 4;
    let by_local_memory = machine.gpu.local_bytes / (shape.local_reals * machine.real_bytes);
    let resident = machine.gpu.resident_groups(thin.group_size(), registers).min(by_local_memory).clamp(1, 16);
    let slices = if is_sliced { steps.div_ceil(shape.slice_steps) } else { 0 };
    let waiting =
        (waves / resident as f64).ceil() * (steps.div_ceil(shape.steps_together) + slices + 1) as f64 * LATENCY_CYCLES;

    // The three overlap, so the longest decides, and the others break ties.
    let longest = [compute, reading, waiting].map(|cycles| cycles.powi(4)).iter().sum::<f64>().powf(0.25);
    longest + machine.launch_cycles + grid.combining_cycles(product, machine)
}
