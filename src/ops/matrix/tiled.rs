//! Plans the GPU core, `cl_kernels/matrix/tiled.cl`.

use serde::{Deserialize, Serialize};

use super::contraction::Side;
use super::grid::{CONTRACTION_SOURCE, Grid, splits};
use super::{Contraction, Core, Estimate, Index, Machine};
use crate::error::{Result, ensure_fits};
use crate::plan::{PlanBuilder, Schedule, cl_source};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tiled {
    /// Whether the transposed product is computed, with the factors' roles swapped.
    pub transposed: bool,
    pub tile_rows: usize,
    pub tile_columns: usize,
    pub tile_depth: usize,
    pub item_rows: usize,
    pub item_columns: usize,
    /// The parts into which the depth is split.
    pub split: usize,
}

/// Tile rows and columns, and each item's.
const SHAPES: &[[usize; 4]] = &[
    [128, 128, 8, 8],
    [128, 64, 8, 8],
    [64, 128, 8, 8],
    [256, 64, 8, 8],
    [64, 256, 8, 8],
    [64, 64, 8, 8],
    [128, 64, 8, 4],
    [64, 128, 8, 4],
    [64, 64, 8, 4],
    [128, 32, 8, 4],
    [32, 128, 8, 4],
    [64, 32, 8, 4],
    [32, 64, 8, 4],
    [64, 64, 4, 4],
    [32, 32, 4, 4],
    [128, 16, 4, 4],
    [16, 128, 4, 4],
    [64, 16, 4, 4],
    [16, 64, 4, 4],
    [16, 16, 4, 4],
];

impl Tiled {
    fn group_size(&self) -> usize {
        self.tile_rows / self.item_rows * (self.tile_columns / self.item_columns)
    }

    fn local_bytes(&self, real_bytes: usize) -> usize {
        let slices = 2 * self.tile_depth * (self.tile_rows + self.tile_columns + 8);
        let depth_tables = 4 * self.tile_depth * size_of::<[i64; 4]>();
        slices.max(self.tile_rows / self.item_rows * self.tile_columns) * real_bytes + depth_tables
    }

    fn grid(&self, contraction: &Contraction) -> Grid {
        Grid::new(contraction, self.tile_rows, self.tile_columns, self.split, self.tile_depth)
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, contraction: &Contraction) -> Result<()> {
        let is_side = |side: usize| side.is_power_of_two() && (16..=256).contains(&side);
        ensure_fits!(
            is_side(self.tile_rows)
                && is_side(self.tile_columns)
                && [8, 16, 32].contains(&self.tile_depth)
                && [self.item_rows, self.item_columns].iter().all(|side| [4, 8].contains(side))
                && self.group_size() >= self.tile_depth,
            "{self:?} is not a tile that the kernel can divide"
        );
        ensure_fits!(!contraction.a.in_panels && !contraction.b.in_panels, "the tiled core does not read panels");
        plan.set_schedule(Schedule::Tiled);
        self.grid(contraction).launch(plan, contraction, self.group_size(), |product| {
            let quads = product.has_aligned_result_runs(4);
            let parts = [CONTRACTION_SOURCE, cl_source!("matrix/tiled.cl")];
            let kernel = product
                .epilogue
                .kernel("matrix_tiled", if quads { 4 } else { 1 }, &parts)
                .define("TILE_ROWS", self.tile_rows)
                .define("TILE_COLUMNS", self.tile_columns)
                .define("TILE_DEPTH", self.tile_depth)
                .define("ITEM_ROWS", self.item_rows)
                .define("ITEM_COLUMNS", self.item_columns)
                .define("A_ALONG_DEPTH", product.grain(Side::A).along_depth)
                .define("B_ALONG_DEPTH", product.grain(Side::B).along_depth)
                .define("A_QUADS", product.has_aligned_vectors(Side::A, 4))
                .define("B_QUADS", product.has_aligned_vectors(Side::B, 4))
                .declares_local(self.local_bytes(product.a.tensor.dtype.accumulator().size()))
                .buffer(product.a.tensor.buffer)
                .buffer(product.b.tensor.buffer);
            product.bind_results(kernel, quads)
        })
    }
}

/// What loading a factor costs.
struct Loading {
    lanes: usize,
    /// Instructions for each load, with its address, checks and store to local memory.
    instructions: f64,
    /// Registers that each of an item's loads holds across the main loop.
    registers: usize,
}

impl Loading {
    fn of(contraction: &Contraction, side: Side) -> Self {
        let lanes = if contraction.has_aligned_vectors(side, 4) { 4 } else { 1 };
        let (windows, grain) = (contraction.factor(side).windows.len(), contraction.grain(side));
        let looks_up = usize::from(!grain.along_depth && !contraction.has_flat_depth(side));
        let uncoalesced = if grain.step == 1 { 0 } else { 4 };
        let instructions =
            (8 + 3 * windows + 4 * looks_up + uncoalesced + if grain.along_depth { lanes } else { 1 }) as f64;
        Self { lanes, instructions, registers: lanes + if grain.along_depth { 2 + windows } else { 1 } }
    }
}

pub fn candidates(contraction: &Contraction, machine: &Machine, transposed: bool) -> Vec<Estimate<Core>> {
    let loading = [Side::A, Side::B].map(|side| Loading::of(contraction, side));
    let mut estimates = Vec::new();
    for &[tile_rows, tile_columns, item_rows, item_columns] in SHAPES {
        for tile_depth in [8, 16] {
            let whole = Tiled { transposed, tile_rows, tile_columns, tile_depth, item_rows, item_columns, split: 1 };
            let loads = [0, 1].map(|side| {
                ([tile_rows, tile_columns][side] * tile_depth / loading[side].lanes).div_ceil(whole.group_size())
            });
            let held = loads[0] * loading[0].registers + loads[1] * loading[1].registers;
            let sums = item_rows * item_columns;
            let budget = if machine.is_cpu { 64 } else { machine.sum_registers };
            // Room for a second resident group lets one multiply while the other waits at its barrier.
            let fits = whole.group_size() <= machine.max_group_size
                && whole.local_bytes(machine.real_bytes)
                    <= (machine.local_bytes / 2).max(14 << 10).min(machine.local_bytes)
                && sums <= budget
                && (sums + held <= budget + 36 || sums == 16 && tile_depth == 8 && tile_rows == tile_columns);
            if !fits || contraction.a.in_panels || contraction.b.in_panels {
                continue;
            }
            let load_instructions =
                loads[0] as f64 * loading[0].instructions + loads[1] as f64 * loading[1].instructions;
            // A 128-bit read of local memory takes about four issue slots.
            let slice_instructions = (tile_depth * (sums + item_rows + item_columns) + 24) as f64 + load_instructions;
            let groups = whole.grid(contraction).groups();
            let wanted = machine.cores * (1024 / whole.group_size()).clamp(2, 8) as f64;
            for split in splits(groups, wanted, contraction.count(Index::Depth), 128) {
                let tiled = Tiled { split, ..whole };
                estimates.push(Estimate {
                    cycles: cycles(&tiled, slice_instructions, contraction, machine),
                    choice: Core::Tiled(tiled),
                });
            }
        }
    }
    estimates
}

fn cycles(tiled: &Tiled, slice_instructions: f64, contraction: &Contraction, machine: &Machine) -> f64 {
    let grid = tiled.grid(contraction);
    let (items, sums) = (tiled.group_size() as f64, (tiled.item_rows * tiled.item_columns) as f64);
    let store_instructions = if grid.parts > 1 || contraction.has_result_runs() { 10.0 } else { 60.0 };
    let instructions =
        (grid.part_depth / tiled.tile_depth) as f64 * slice_instructions + sums * store_instructions + 150.0;
    // With few items resident, a core waits on memory and barriers.
    let waves = machine.waves(grid.groups());
    let busy = (waves * items / (waves * items + machine.lanes)).min(0.9) * (items / 32.0).min(1.0);
    let compute = waves * items * instructions / machine.lanes / busy;
    let element_bytes = contraction.a.tensor.dtype.size() as f64;
    let loaded = (grid.groups() as f64) * (grid.part_depth * (tiled.tile_rows + tiled.tile_columns)) as f64;
    // Tiles come mostly from the second-level cache, at about three times the speed of memory.
    let traffic = (contraction.a.tensor.span + contraction.b.tensor.span + contraction.results()) as f64 + loaded / 3.0;
    compute.hypot(machine.memory_cycles(traffic * element_bytes))
        + machine.launch_cycles
        + grid.combining_cycles(contraction, machine)
}
