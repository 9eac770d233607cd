//! Plans the GPU core, `cl_kernels/matrix/tiled.cl`.

use serde::{Deserialize, Serialize};

use super::contraction::Side;
use super::grid::{CONTRACTION_SOURCE, Grid, splits};
use super::{Contraction, Core, Index};
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine};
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

/// As in the kernel.
const TABLE_DEPTH: usize = 32;

impl Tiled {
    fn group_size(&self) -> usize {
        self.tile_rows / self.item_rows * (self.tile_columns / self.item_columns)
    }

    fn local_bytes(&self, contraction: &Contraction) -> usize {
        let real_bytes = contraction.a.tensor.dtype.accumulator().size();
        let slices = 2 * self.tile_depth * (self.tile_rows + self.tile_columns + 8);
        let tabulated = [Side::A, Side::B].into_iter().filter(|&side| tabulates(contraction, side)).count();
        let depth_tables = (2 * tabulated * TABLE_DEPTH).max(1) * size_of::<[i64; 4]>();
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
                .declares_local(self.local_bytes(product))
                // It counts offsets in bytes, with 32 bits for up to 2³⁰ words.
                .reaches(
                    product.a.tensor.span.max(product.b.tensor.span).saturating_mul(product.a.tensor.dtype.size()) / 4,
                )
                .buffer(product.a.tensor.buffer)
                .buffer(product.b.tensor.buffer);
            product.bind_results(kernel, quads)
        })
    }
}

/// Whether the kernel keeps a table of this factor's places along the depth.
fn tabulates(contraction: &Contraction, side: Side) -> bool {
    contraction.digits(Index::Depth).len() > 1 && !contraction.has_flat_depth(side)
}

/// What some part of one slice costs each item.
#[derive(Clone, Copy)]
struct Effort {
    instructions: usize,
    registers: usize,
}

impl Effort {
    /// Loading one factor: the addresses, checks, loads and stores to local memory.
    fn of_loading(tiled: &Tiled, contraction: &Contraction, side: Side, words: usize) -> Self {
        let lanes = if contraction.has_aligned_vectors(side, 4) { 4 } else { 1 };
        let (windows, grain) = (contraction.factor(side).windows.len(), contraction.grain(side));
        let outers = if side == Side::A { tiled.tile_rows } else { tiled.tile_columns };
        let loads = (outers * tiled.tile_depth / lanes).div_ceil(tiled.group_size());
        // Along the depth, an item's loads differ in their row; otherwise in their depth, which it may have to look up.
        let looks_up = !grain.along_depth && tabulates(contraction, side);
        let place = if grain.along_depth || looks_up { 1 + windows } else { 0 };
        let stores = if grain.along_depth { lanes } else { 1 };
        let checks = if windows == 0 { 0 } else { 3 + 3 * windows };
        let uncoalesced = if grain.step == 1 { 0 } else { 4 };
        Self {
            instructions: loads * (5 + checks + 2 * usize::from(looks_up) + uncoalesced + stores),
            registers: loads * (lanes * words + 1 + place),
        }
    }

    fn of_slice(tiled: &Tiled, contraction: &Contraction, machine: &Machine) -> Self {
        let (sums, words) = (tiled.item_rows * tiled.item_columns, machine.real_bytes / 4);
        let [a, b] = [Side::A, Side::B].map(|side| Self::of_loading(tiled, contraction, side, words));
        // Local memory gives a core about 16 items' quads in a cycle, however many multiply-adds it can start.
        let reading = (tiled.item_rows + tiled.item_columns) / 4 * machine.gpu.lanes / 16;
        let multiplying = tiled.tile_depth * (sums + reading);
        Self {
            instructions: multiplying + 24 + a.instructions + b.instructions,
            registers: sums * words + a.registers + b.registers,
        }
    }
}

pub fn candidates(contraction: &Contraction, machine: &Machine, transposed: bool) -> Vec<Estimate<Core>> {
    let mut estimates = Vec::new();
    for &[tile_rows, tile_columns, item_rows, item_columns] in SHAPES {
        for tile_depth in [8, 16] {
            let whole = Tiled { transposed, tile_rows, tile_columns, tile_depth, item_rows, item_columns, split: 1 };
            let (slice, sums) = (Effort::of_slice(&whole, contraction, machine), item_rows * item_columns);
            let is_last_resort = sums == 16 && tile_depth == 8 && tile_rows == tile_columns;
            // Room for a second resident group lets one multiply while the other waits at its barrier.
            let fits = whole.group_size() <= machine.max_group_size
                && whole.local_bytes(contraction) <= (machine.local_bytes / 2).max(14 << 10).min(machine.local_bytes)
                && sums * machine.real_bytes / 4 <= machine.gpu.tile_sums
                && (slice.registers <= machine.gpu.tile_registers || is_last_resort);
            if !fits || contraction.a.in_panels || contraction.b.in_panels {
                continue;
            }
            let groups = whole.grid(contraction).groups();
            let wanted = machine.cores * (1024 / whole.group_size()).clamp(2, 8) as f64;
            for split in splits(groups, wanted, contraction.count(Index::Depth), 128) {
                let tiled = Tiled { split, ..whole };
                estimates
                    .push(Estimate { cycles: cycles(&tiled, slice, contraction, machine), choice: Core::Tiled(tiled) });
            }
        }
    }
    estimates
}

/// How much longer a group takes with no other on its core, which then idles at every barrier.
const ALONE: f64 = 1.3;

/// Leaves to the tuner the tiles that may spill: they are the fastest where they do not.
const MAY_SPILL: f64 = 1.5;

fn cycles(tiled: &Tiled, slice: Effort, contraction: &Contraction, machine: &Machine) -> f64 {
    let grid = tiled.grid(contraction);
    let items = tiled.group_size().next_multiple_of(machine.gpu.wave) as f64;
    let sums = tiled.item_rows * tiled.item_columns;
    let store_instructions = if grid.parts > 1 || contraction.has_result_runs() { 10 } else { 60 };
    let instructions = (grid.part_depth / tiled.tile_depth) as f64 * slice.instructions as f64
        + (sums * store_instructions + 150) as f64;
    let waves = machine.waves(grid.groups());
    let resident = waves.min(machine.gpu.resident_groups(tiled.group_size(), slice.registers).max(1) as f64);
    // With few items resident, and few independent sums in each, a core waits on memory.
    let in_flight = resident * items * (sums as f64 / 16.0).sqrt();
    let busy = (in_flight / (in_flight + machine.lanes)).min(0.85) / if resident < 2.0 { ALONE } else { 1.0 };
    let compute = waves * items * instructions / machine.lanes / busy;
    let element_bytes = contraction.a.tensor.dtype.size() as f64;
    let loaded = (grid.groups() as f64) * (grid.part_depth * (tiled.tile_rows + tiled.tile_columns)) as f64;
    // Tiles come mostly from the second-level cache, at about three times the speed of memory.
    let traffic = (contraction.a.tensor.span + contraction.b.tensor.span + contraction.results()) as f64 + loaded / 3.0;
    let risk = if sums * machine.real_bytes / 4 > machine.gpu.sums { MAY_SPILL } else { 1.0 };
    risk * compute.hypot(machine.memory_cycles(traffic * element_bytes))
        + machine.launch_cycles
        + grid.combining_cycles(contraction, machine)
}
