//! Plans products with very few columns, `cl_kernels/matrix/thin.cl`.

use serde::{Deserialize, Serialize};

use super::contraction::Side;
use super::grid::{CONTRACTION_SOURCE, Grid, splits};
use super::{Contraction, Core, Index};
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine};
use crate::plan::{PlanBuilder, Schedule, cl_source};

const MOST_COLUMNS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Thin {
    /// Whether the transposed product is computed, with the factors' roles swapped.
    pub transposed: bool,
    pub width: usize,
    pub row_items: usize,
    pub depth_items: usize,
    pub item_rows: usize,
    pub columns: usize,
    /// The parts into which the depth is split.
    pub split: usize,
}

fn applies(contraction: &Contraction) -> bool {
    let in_panels = contraction.a.in_panels || contraction.b.in_panels;
    contraction.has_flat_depth(Side::A) && contraction.has_flat_depth(Side::B) && !in_panels
}

fn has_vectors(contraction: &Contraction, width: usize) -> bool {
    let grain = contraction.grain(Side::A);
    width == 1 || grain.step == 1 && (grain.along_depth || grain.unbroken_run.is_multiple_of(width))
}

impl Thin {
    fn group_rows(&self, contraction: &Contraction) -> usize {
        self.row_items * self.item_rows * if contraction.grain(Side::A).along_depth { 1 } else { self.width }
    }

    fn local_bytes(&self, contraction: &Contraction) -> usize {
        self.depth_items
            * ((self.group_rows(contraction) * self.columns) | 1)
            * contraction.a.tensor.dtype.accumulator().size()
    }

    fn grid(&self, contraction: &Contraction) -> Grid {
        Grid::new(contraction, self.group_rows(contraction), self.columns, self.split, 16)
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, contraction: &Contraction) -> Result<()> {
        ensure_fits!(applies(contraction), "the thin core needs plain matrices");
        ensure_fits!(
            [1, 2, 4, 8, 16].contains(&self.width)
                && has_vectors(contraction, self.width)
                && [self.row_items, self.depth_items].iter().all(|items| (1..=1024).contains(items))
                && (1..=16).contains(&self.item_rows)
                && (1..=MOST_COLUMNS).contains(&self.columns),
            "{self:?} does not suit these matrices"
        );
        let group_size = self.row_items * self.depth_items;
        plan.set_schedule(if group_size == 1 { Schedule::Vector } else { Schedule::Tiled });
        self.grid(contraction).launch(plan, contraction, group_size, |product| {
            let kernel = product
                .epilogue
                .kernel("matrix_thin", self.width, &[CONTRACTION_SOURCE, cl_source!("matrix/thin.cl")])
                .define("DEPTH_ITEMS", self.depth_items)
                .define("ITEM_ROWS", self.item_rows)
                .define("THIN_COLUMNS", self.columns)
                .define("A_ALONG_DEPTH", product.grain(Side::A).along_depth)
                .define("A_ALIGNED", product.has_aligned_vectors(Side::A, self.width))
                .define("B_CONTIGUOUS", product.digits(Index::Depth)[0].b == 1)
                .declares_local(self.local_bytes(product))
                .buffer(product.a.tensor.buffer)
                .buffer(product.b.tensor.buffer);
            product.bind_results(kernel, false)
        })
    }
}

pub fn candidates(contraction: &Contraction, machine: &Machine, transposed: bool) -> Vec<Estimate<Core>> {
    let (all_columns, depth) = (contraction.count(Index::Columns), contraction.count(Index::Depth));
    if !applies(contraction) || !(1..=MOST_COLUMNS).contains(&all_columns) {
        return Vec::new();
    }
    let along_depth = contraction.grain(Side::A).along_depth;
    let width = match machine.is_cpu {
        true if has_vectors(contraction, machine.width) => machine.width,
        false if contraction.has_aligned_vectors(Side::A, 4) => 4,
        _ => 1,
    };
    let columns = all_columns.next_power_of_two().min(4);
    let items = machine.max_group_size.min(256);
    // Row items, depth items and each item's rows.
    let shapes: Vec<[usize; 3]> = match (machine.is_cpu, along_depth) {
        (true, _) => [2, 4, 8].map(|rows| [1, 1, rows]).into_iter().filter(|shape| shape[2] * columns <= 8).collect(),
        (false, true) => [(8, 1), (32, 1), (32, 2), (64, 1), (items, 2)]
            .map(|(across, rows)| [(items / across).max(1), across.min(items), rows])
            .into(),
        (false, false) => [8, 32, 64].map(|across| [across.min(items), (items / across).max(1), 1]).into(),
    };
    let mut estimates = Vec::new();
    for [row_items, depth_items, item_rows] in shapes {
        let whole = Thin { transposed, width, row_items, depth_items, item_rows, columns, split: 1 };
        if whole.local_bytes(contraction) > machine.local_bytes {
            continue;
        }
        let wanted = machine.cores * if machine.is_cpu { 1.0 } else { 4.0 };
        for split in splits(whole.grid(contraction).groups(), wanted, depth, 512) {
            let thin = Thin { split, ..whole };
            estimates.push(Estimate { cycles: cycles(&thin, contraction, machine), choice: Core::Thin(thin) });
        }
    }
    estimates
}

fn cycles(thin: &Thin, contraction: &Contraction, machine: &Machine) -> f64 {
    let (grid, grain) = (thin.grid(contraction), contraction.grain(Side::A));
    let depth_lanes = if grain.along_depth { thin.width } else { 1 };
    let turns = grid.part_depth.div_ceil(thin.depth_items * depth_lanes) as f64;
    let b_loads = thin.columns * if contraction.digits(Index::Depth)[0].b == 1 { 1 } else { depth_lanes };
    let (sums, loads) = ((thin.item_rows * thin.columns) as f64, (thin.item_rows + b_loads) as f64);
    let results = (thin.group_rows(contraction) * thin.columns) as f64;
    let waves = machine.waves(grid.groups());
    let (compute, efficiency) = if machine.is_cpu {
        // Short pieces of many rows defeat the processor's prefetcher.
        (
            waves * (turns * (sums.max(loads) / 2.0).max(4.0) + 15.0 * results + 200.0),
            if grain.along_depth { 1.0 } else { 0.3 },
        )
    } else {
        let items = (thin.row_items * thin.depth_items) as f64;
        let own = turns * (sums * thin.width as f64 + 4.0 * loads) + 60.0;
        let meeting = (results / items).ceil() * 2.0 * thin.depth_items as f64 * (results.max(32.0) / items).min(1.0);
        let neighbours = if grain.along_depth { thin.depth_items } else { thin.row_items } * thin.width;
        // Memory's full speed needs whole cache lines, and about 4096 elements in flight from each core.
        let in_flight = grid.groups() as f64 * items * (thin.item_rows * thin.width) as f64 / (4096.0 * machine.cores);
        (waves * items * (own + meeting) / machine.lanes, (neighbours as f64 / 32.0).min(1.0) * in_flight.min(1.0))
    };
    let bytes = contraction.factor_elements(Side::A) * (contraction.a.tensor.dtype.size() * grid.column_blocks) as f64;
    let reading = machine.memory_cycles(bytes) / efficiency.max(1e-3);
    compute.hypot(reading) + machine.launch_cycles + grid.combining_cycles(contraction, machine)
}
