//! Plans the GPU core, `cl_kernels/matrix/tiled.cl`.

use serde::{Deserialize, Serialize};

use super::contraction::Side;
use super::grid::{Grid, splits};
use super::loading::{Access, Loading, Slice, table_bytes};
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
    /// The most parts into which each work-group splits its depth again.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub teams: usize,
}

fn one() -> usize {
    1
}

fn is_one(count: &usize) -> bool {
    *count == 1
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

/// Shapes that are only worth having in teams.
const TEAM_SHAPES: &[[usize; 4]] = &[[32, 16, 4, 4], [16, 32, 4, 4], [32, 32, 8, 4]];
const MOST_TEAMS: usize = 16;
/// The most items in a group of teams, and the least depth for one team.
const MOST_TEAM_ITEMS: usize = 512;
const LEAST_TEAM_DEPTH: usize = 32;

/// The most depths whose places a group works out at a time.
const TABLE_DEPTH: usize = 32;

/// Memory is read in pieces of this size, so neighbouring items should use all of one.
const SECTOR_BYTES: usize = 32;

/// How one factor is loaded, and how its lines lie in local memory.
#[derive(Clone, Copy)]
struct Route {
    loading: Loading,
    pitch: usize,
    skew: usize,
}

impl Tiled {
    fn team_size(&self) -> usize {
        self.tile_rows / self.item_rows * (self.tile_columns / self.item_columns)
    }

    fn group_size(&self) -> usize {
        self.teams * self.team_size()
    }

    /// Teams share barriers, so all must have the same depth, and in whole loads.
    fn depth_unit(&self, contraction: &Contraction) -> usize {
        self.teams * if contraction.quantized().is_some() { Access::QUANTIZED.lanes } else { 4 }
    }

    fn suits_teams(&self, contraction: &Contraction) -> bool {
        self.teams == 1
            || contraction.phase_depths.iter().all(|depth| depth.is_multiple_of(self.depth_unit(contraction)))
    }

    fn has_long_sums(&self, contraction: &Contraction) -> bool {
        self.grid(contraction).has_long_sums(contraction, self.teams)
    }

    /// The pitch and the skew put the stores of 32 neighbouring items on 32 different banks.
    fn route(&self, contraction: &Contraction, side: Side) -> Route {
        let outers = if side == Side::A { self.tile_rows } else { self.tile_columns };
        let slice = Slice { outers, depth: self.tile_depth, group_size: self.team_size() };
        if contraction.factor(side).quantized.is_some() {
            let loading = Loading::new(contraction, side, slice, Access::QUANTIZED);
            return Route { loading, pitch: outers, skew: outers % 32 };
        }
        let (grain, size) = (contraction.grain(side), contraction.factor(side).tensor.dtype.size());
        let lanes = if contraction.has_aligned_vectors(side, 4) { 4 } else { 1 };
        let (neighbours, padding, skew) = match (grain.along_depth, lanes) {
            // 4 quads of each of 8 rows: their depths start 16 banks apart, and the skew moves the last two on by 8.
            (true, 4) if size == 2 && self.tile_depth > 8 => (SECTOR_BYTES / size / lanes, 4, 8),
            // 8 depths of 4 rows fall on banks 4 * depth + row, and 2 quads of 16 rows fall 16 banks apart.
            (true, _) => (8 / lanes, 4, 0),
            // A stride of 2 leaves gaps, which the next tap of a filter fills: 2 depths of 16 rows.
            _ if grain.step == 2 && contraction.digits(Index::Depth)[0].stride(side).abs() == 1 => {
                (2, if outers == 16 { 0 } else { 16 }, 0)
            }
            _ => (1, 4, 0),
        };
        let access = Access { along_depth: grain.along_depth, lanes, run: 1, neighbours };
        Route { loading: Loading::new(contraction, side, slice, access), pitch: outers + padding, skew }
    }

    fn local_bytes(&self, contraction: &Contraction) -> usize {
        let real_bytes = contraction.a.tensor.dtype.accumulator().size();
        let routes = [Side::A, Side::B].map(|side| self.route(contraction, side));
        let slice: usize =
            routes.iter().map(|route| self.tile_depth * route.pitch + self.tile_depth / 8 * route.skew).sum();
        let tables = routes.iter().filter(|route| route.loading.has_depth_table).count();
        let band = self.tile_rows / self.item_rows * self.tile_columns;
        self.teams * ((2 * slice).max(band) * real_bytes + table_bytes(2 * tables * TABLE_DEPTH))
    }

    fn grid(&self, contraction: &Contraction) -> Grid {
        Grid::new(
            contraction,
            self.tile_rows,
            self.tile_columns,
            self.split,
            self.tile_depth.max(self.depth_unit(contraction)),
        )
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, contraction: &Contraction) -> Result<()> {
        let is_side = |side: usize| side.is_power_of_two() && (16..=256).contains(&side);
        ensure_fits!(
            is_side(self.tile_rows)
                && is_side(self.tile_columns)
                && [8, 16, 32].contains(&self.tile_depth)
                && [self.item_rows, self.item_columns].iter().all(|side| [4, 8].contains(side))
                && self.team_size() >= self.tile_depth
                && self.teams.is_power_of_two()
                && self.teams <= MOST_TEAMS,
            "{self:?} is not a tile that the kernel can divide"
        );
        ensure_fits!(!contraction.a.in_panels && !contraction.b.in_panels, "the tiled core does not read panels");
        if !self.suits_teams(contraction) {
            return Self { teams: self.teams / 2, ..*self }.plan(plan, contraction);
        }
        plan.set_schedule(Schedule::Tiled);
        self.grid(contraction).launch(plan, contraction, self.group_size(), |product| {
            let mut kernel = (product.staged_kernel("matrix_tiled", &[cl_source!("matrix/tiled.cl")]))
                .define("LONG_SUMS", self.has_long_sums(contraction))
                .define("TEAMS", self.teams)
                .define("TILE_ROWS", self.tile_rows)
                .define("TILE_COLUMNS", self.tile_columns)
                .define("TILE_DEPTH", self.tile_depth)
                .define("TABLE_DEPTH", self.team_size().min(TABLE_DEPTH))
                .define("ITEM_ROWS", self.item_rows)
                .define("ITEM_COLUMNS", self.item_columns)
                .declares_local(self.local_bytes(product));
            for side in [Side::A, Side::B] {
                let Route { loading, pitch, skew } = self.route(product, side);
                kernel = (loading.describe(kernel, side))
                    .define(&side.define("PITCH"), pitch)
                    .define(&side.define("SKEW"), skew)
                    .declares_private(4 * loading.loads());
            }
            kernel.declares_private(2 * self.item_rows * self.item_columns)
        })
    }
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
        let loading = tiled.route(contraction, side).loading;
        let (lanes, loads) = (loading.access.lanes, loading.loads());
        if contraction.factor(side).quantized.is_some() {
            return Self { instructions: loads * (12 + 4 * lanes), registers: 5 * loads };
        }
        let (windows, grain) = (contraction.factor(side).windows.len(), contraction.grain(side));
        // Along the depth, an item's loads differ in their row; otherwise in their depth, which it may have to look up.
        let looks_up = !grain.along_depth && loading.has_depth_table;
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
    for shape @ &[tile_rows, tile_columns, item_rows, item_columns] in SHAPES.iter().chain(TEAM_SHAPES) {
        for tile_depth in [8, 16] {
            let whole =
                Tiled { transposed, tile_rows, tile_columns, tile_depth, item_rows, item_columns, split: 1, teams: 1 };
            let (slice, sums) = (Effort::of_slice(&whole, contraction, machine), item_rows * item_columns);
            let is_last_resort = sums == 16 && tile_depth == 8 && tile_rows == tile_columns;
            // Room for a second resident group lets one multiply while the other waits at its barrier.
            let fits = whole.team_size() <= machine.max_group_size
                && whole.local_bytes(contraction) <= (machine.local_bytes / 2).max(14 << 10).min(machine.local_bytes)
                && sums * machine.real_bytes / 4 <= machine.gpu.tile_sums
                && (slice.registers <= machine.gpu.tile_registers || is_last_resort);
            if !fits || contraction.a.in_panels || contraction.b.in_panels {
                continue;
            }
            let groups = whole.grid(contraction).groups();
            let wanted = machine.cores * (1024 / whole.team_size()).clamp(2, 8) as f64;
            let splits = splits(groups, wanted, contraction.count(Index::Depth), 128);
            let alone = splits.into_iter().map(|split| Tiled { split, ..whole }).filter(|_| SHAPES.contains(shape));
            let in_teams = (1..=MOST_TEAMS.ilog2()).map(|power| Tiled { teams: 1 << power, ..whole });
            for tiled in alone.chain(in_teams.filter(|tiled| is_worth_teams(tiled, slice, contraction, machine))) {
                let totals = if tiled.has_long_sums(contraction) { sums * machine.real_bytes / 4 } else { 0 };
                let slice = Effort { registers: slice.registers + totals, ..slice };
                if slice.registers > machine.gpu.tile_registers && !is_last_resort {
                    continue;
                }
                estimates
                    .push(Estimate { cycles: cycles(&tiled, slice, contraction, machine), choice: Core::Tiled(tiled) });
            }
        }
    }
    estimates
}

fn is_worth_teams(tiled: &Tiled, slice: Effort, contraction: &Contraction, machine: &Machine) -> bool {
    !machine.is_cpu
        && tiled.grid(contraction).groups() as f64 <= 4.0 * machine.cores
        && tiled.suits_teams(contraction)
        && tiled.team_size().is_multiple_of(machine.gpu.wave.max(32))
        && contraction.count(Index::Depth) >= tiled.teams * LEAST_TEAM_DEPTH
        && tiled.group_size() <= machine.max_group_size.min(MOST_TEAM_ITEMS)
        && tiled.local_bytes(contraction) < machine.local_bytes
        && machine.gpu.resident_groups(tiled.group_size(), slice.registers) > 0
}

/// How much longer a group takes with no other on its core, which then idles at every barrier.
const ALONE: f64 = 1.3;

/// Leaves to the tuner the tiles that may spill: they are the fastest where they do not.
const MAY_SPILL: f64 = 1.5;

fn cycles(tiled: &Tiled, slice: Effort, contraction: &Contraction, machine: &Machine) -> f64 {
    let grid = tiled.grid(contraction);
    let items = tiled.group_size().next_multiple_of(machine.gpu.wave) as f64;
    let sums = tiled.item_rows * tiled.item_columns;
    let store_instructions = grid.store_instructions(contraction);
    let slices = grid.part_depth.div_ceil(tiled.teams * tiled.tile_depth);
    let instructions =
        slices as f64 * slice.instructions as f64 + (sums * store_instructions.div_ceil(tiled.teams) + 150) as f64;
    let waves = machine.waves(grid.groups());
    let by_local_memory =
        if tiled.teams > 1 { machine.gpu.local_bytes / tiled.local_bytes(contraction) } else { usize::MAX };
    let resident =
        waves.min(machine.gpu.resident_groups(tiled.group_size(), slice.registers).min(by_local_memory).max(1) as f64);
    // With few items resident, and few independent sums in each, a core waits on memory.
    let in_flight = resident * items * (sums as f64 / 16.0).sqrt();
    let busy = (in_flight / (in_flight + machine.lanes)).min(0.85) / if resident < 2.0 { ALONE } else { 1.0 };
    let compute = waves * items * instructions / machine.lanes / busy;
    let lines = contraction.line_bytes(tiled.tile_rows, tiled.tile_columns);
    let loaded = grid.groups() as f64 * grid.part_depth as f64 * lines;
    let risk = if sums * machine.real_bytes / 4 > machine.gpu.sums { MAY_SPILL } else { 1.0 };
    // A slice that is shallower than a sector asks the cache for each sector twice.
    let is_shallow = [Side::A, Side::B].into_iter().any(|side| {
        tiled.tile_depth * contraction.factor(side).tensor.dtype.size() < SECTOR_BYTES
            && contraction.grain(side).along_depth
    });
    grid.cycles(contraction, machine, risk * compute * if is_shallow { 1.25 } else { 1.0 }, loaded)
}
