//! Plans the core that multiplies on matrix units, `cl_kernels/matrix/units.cl`.

use serde::{Deserialize, Serialize};

use super::contraction::Side;
use super::grid::{Grid, splits};
use super::loading::{Access, Loading, Slice, table_bytes};
use super::{Contraction, Core, Index};
use crate::device_info::DeviceInfo;
use crate::engines::units::{BLOCK, CHUNK_BYTES, PLANE_BYTES, UNIT_SOURCES, Unit};
use crate::error::{Result, ensure_fits, unsupported};
use crate::machine::{Estimate, Machine};
use crate::plan::{PlanBuilder, Schedule, cl_source};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Units {
    /// Whether the transposed product is computed, with the factors' roles swapped.
    pub transposed: bool,
    pub tile_rows: usize,
    pub tile_columns: usize,
    pub tile_depth: usize,
    pub wave_rows: usize,
    pub wave_columns: usize,
    /// The slices that local memory holds.
    pub stages: usize,
    /// The parts into which the depth is split.
    pub split: usize,
}

const TILES: &[[usize; 2]] = &[
    [256, 128],
    [128, 128],
    [256, 64],
    [64, 256],
    [128, 64],
    [64, 128],
    [64, 64],
    [128, 32],
    [32, 128],
    [64, 32],
    [32, 64],
    [32, 32],
];

const WAVE_TILES: &[[usize; 2]] = &[[64, 64], [64, 32], [32, 64], [32, 32], [32, 16], [16, 32], [16, 16]];

/// An item with more places than this along an index looks them up.
const MOST_PLACES: usize = 4;

/// Bounds an item's private memory, whatever a profile asks for.
const MOST_SUMS: usize = 128;
const MOST_LOADS: usize = 32;
const MOST_COPIES: usize = 48;

/// How one factor reaches the stage.
#[derive(Clone, Copy)]
struct Route {
    loading: Loading,
    is_copied: bool,
    is_quantized: bool,
}

/// The parameters, with all that follows from them for one product.
struct Layout {
    units: Units,
    unit: Unit,
    routes: [Route; 2],
}

fn unit_for(contraction: &Contraction, device: &DeviceInfo) -> Option<Unit> {
    let (a, b) = (&contraction.a, &contraction.b);
    // Quantised weights are rounded to the other factor's 16 bits.
    let alike = if b.quantized.is_some() { a.tensor.dtype.size() == 2 } else { a.tensor.dtype == b.tensor.dtype };
    let suits = alike && !a.in_panels && !b.in_panels;
    Unit::of(device, a.tensor.dtype, contraction.precision).filter(|_| suits)
}

impl Route {
    fn new(contraction: &Contraction, side: Side, unit: &Unit, slice: Slice) -> Self {
        let (size, along_depth) = (unit.dtype.size(), contraction.grain(side).along_depth);
        let chunk = CHUNK_BYTES / size;
        let widest = [8, 4, 2].into_iter().find(|&lanes| contraction.has_aligned_vectors(side, lanes)).unwrap_or(1);
        // Only 16-bit numbers can be read from the stage transposed.
        let is_quantized = contraction.factor(side).quantized.is_some();
        let is_copied = !is_quantized && unit.model.has_copies && widest == chunk && (along_depth || !unit.is_tf32());
        let access = if is_quantized {
            Access::QUANTIZED
        } else if along_depth {
            Access { along_depth, lanes: widest, run: 1, neighbours: slice.depth / widest }
        } else if is_copied {
            Access { along_depth, lanes: widest, run: 1, neighbours: 1 }
        } else {
            // Each item turns a chunk of depths for each of its lanes, so wider loads would leave items idle.
            let share = (slice.outers * slice.depth / chunk / slice.group_size).clamp(1, 4);
            Access { along_depth, lanes: widest.min(share), run: chunk, neighbours: 1 }
        };
        let loading = Loading::new(contraction, side, slice, access);
        let has_depth_table = loading.has_depth_table && loading.depths > 2;
        let has_outer_table = loading.outers > MOST_PLACES;
        Self { loading: Loading { has_depth_table, has_outer_table, ..loading }, is_copied, is_quantized }
    }

    fn order(&self, side: Side, unit: &Unit) -> &'static str {
        let Access { run, lanes, .. } = self.loading.access;
        match side {
            Side::B if unit.model.has_row_loads => "PLAIN",
            _ if run > 1 && lanes > 1 => "SPREAD",
            _ => "SWIZZLED",
        }
    }

    /// The registers that an item holds for this factor while it multiplies.
    fn registers(&self, windows: usize, size: usize) -> usize {
        let Loading { access, outers, has_outer_table, .. } = self.loading;
        let loaded = if self.is_copied { 0 } else { self.loading.loads() * (access.lanes * size).div_ceil(4) };
        loaded + if has_outer_table { 1 } else { outers * (1 + windows) }
    }

    /// The instructions that an item spends on one slice of this factor.
    fn instructions(&self, windows: usize) -> usize {
        let Loading { access, has_depth_table, has_outer_table, .. } = self.loading;
        let looks_up = usize::from(has_depth_table) + usize::from(has_outer_table);
        let staging = if self.is_copied { 0 } else { 1 + usize::from(access.run > 1) * access.lanes / 2 };
        let decoding = if self.is_quantized { 8 + 4 * access.lanes } else { 0 };
        self.loading.loads() * (4 + 3 * windows + looks_up + staging + decoding)
    }
}

impl Units {
    fn waves(&self) -> usize {
        self.tile_rows / self.wave_rows * (self.tile_columns / self.wave_columns)
    }

    fn grid(&self, contraction: &Contraction) -> Grid {
        Grid::new(contraction, self.tile_rows, self.tile_columns, self.split, self.tile_depth)
    }

    /// Refuses parameters that the kernel cannot run.
    fn layout(self, contraction: &Contraction, unit: Unit) -> Result<Layout> {
        let is_side = |side: usize, least, most| side.is_power_of_two() && (least..=most).contains(&side);
        let divides = |tile, wave| is_side(tile, 32, 256) && is_side(wave, BLOCK, tile.min(64));
        let plane_depth = PLANE_BYTES / unit.dtype.size();
        ensure_fits!(
            divides(self.tile_rows, self.wave_rows)
                && divides(self.tile_columns, self.wave_columns)
                && is_side(self.tile_depth, plane_depth, 2 * plane_depth)
                && (2..=4).contains(&self.stages)
                && self.waves() * unit.model.lanes >= self.tile_depth,
            "{self:?} is not a tile that the kernel can divide"
        );
        let routes = [(Side::A, self.tile_rows), (Side::B, self.tile_columns)].map(|(side, outers)| {
            let slice = Slice { outers, depth: self.tile_depth, group_size: self.waves() * unit.model.lanes };
            Route::new(contraction, side, &unit, slice)
        });
        let runs_ahead = routes.iter().all(|route| route.is_copied && !route.loading.has_depth_table);
        // One choice serves all the phases of a strided convolution, whose factors may lie differently.
        let layout = Layout { units: Self { stages: if runs_ahead { self.stages } else { 2 }, ..self }, unit, routes };
        let copies: usize = routes.iter().filter(|route| route.is_copied).map(|route| route.loading.loads()).sum();
        ensure_fits!(
            layout.sums() <= MOST_SUMS
                && routes.iter().all(|route| route.loading.loads() <= MOST_LOADS)
                && copies * (self.stages - 1) <= MOST_COPIES,
            "{self:?} needs too many registers"
        );
        Ok(layout)
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, contraction: &Contraction) -> Result<()> {
        let (name, dtype) = (&plan.device.name, contraction.a.tensor.dtype);
        let unit = unit_for(contraction, plan.device)
            .ok_or_else(|| unsupported!("{name} has no matrix unit in use for these {dtype} factors"))?;
        let layout = self.layout(contraction, unit)?;
        plan.set_schedule(Schedule::Tiled);
        if unit.is_tf32() || contraction.quantized().is_some() {
            plan.allow_error(unit.rounding_error());
        }
        self.grid(contraction).launch(plan, contraction, layout.group_size(), |product| {
            let parts = [&UNIT_SOURCES[..], &[cl_source!("matrix/units.cl")]].concat();
            let mut kernel = (unit.describe(product.staged_kernel("matrix_units", &parts)))
                .define("LONG_SUMS", layout.has_long_sums(contraction))
                .define("TILE_ROWS", self.tile_rows)
                .define("TILE_COLUMNS", self.tile_columns)
                .define("TILE_DEPTH", self.tile_depth)
                .define("TABLE_DEPTH", self.tile_depth)
                .define("DOWN", self.wave_rows / unit.model.rows)
                .define("ACROSS", self.wave_columns / BLOCK)
                .define("STAGES", layout.units.stages)
                .define("BAND_PITCH", layout.band_pitch())
                .declares_local(layout.local_bytes())
                .declares_private(layout.registers(contraction));
            for (side, route) in [Side::A, Side::B].into_iter().zip(layout.routes) {
                kernel = (route.loading.describe(kernel, side))
                    .define(&side.define("COPIED"), route.is_copied)
                    .text(&side.define("ORDER"), route.order(side, &unit));
            }
            kernel
        })
    }
}

impl Layout {
    fn group_size(&self) -> usize {
        self.units.waves() * self.unit.model.lanes
    }

    fn sums(&self) -> usize {
        self.units.wave_rows * self.units.wave_columns / self.unit.model.lanes
    }

    /// An instruction adds 16 products at once, but some units round its sum toward zero.
    fn has_long_sums(&self, contraction: &Contraction) -> bool {
        self.units.grid(contraction).has_long_sums(contraction, 4)
    }

    fn band_pitch(&self) -> usize {
        self.units.tile_columns + self.unit.band_padding()
    }

    fn slice_bytes(&self) -> usize {
        (self.units.tile_rows + self.units.tile_columns) * self.units.tile_depth * self.unit.dtype.size()
    }

    fn local_bytes(&self) -> usize {
        let Units { tile_rows, tile_columns, tile_depth, wave_rows, stages, .. } = self.units;
        let entries = |(route, outers): (&Route, usize)| {
            let Loading { has_depth_table, has_outer_table, .. } = route.loading;
            2 * tile_depth * usize::from(has_depth_table) + outers * usize::from(has_outer_table)
        };
        let band_bytes = 4 * tile_rows / wave_rows * self.unit.model.rows * self.band_pitch();
        let entries = self.routes.iter().zip([tile_rows, tile_columns]).map(entries).sum();
        (stages * self.slice_bytes()).max(band_bytes) + table_bytes(entries)
    }

    fn with_windows(&self, contraction: &Contraction) -> impl Iterator<Item = (&Route, usize)> {
        self.routes.iter().zip([contraction.a.windows.len(), contraction.b.windows.len()])
    }

    fn registers(&self, contraction: &Contraction) -> usize {
        let (model, size) = (&self.unit.model, self.unit.dtype.size());
        let blocks = self.units.wave_rows / model.rows * model.left_words + model.right_words;
        let loaders = self.with_windows(contraction).map(|(route, windows)| route.registers(windows, size));
        let addresses: usize = self.routes.iter().map(|route| route.loading.loads() * model.address_words).sum();
        self.sums() * (1 + usize::from(self.has_long_sums(contraction))) + blocks + loaders.sum::<usize>() + addresses
    }

    /// The cycles that one slice of one group keeps a core busy: its units, its local memory or its issue slots.
    fn slice_cycles(&self, contraction: &Contraction, machine: &Machine) -> f64 {
        let Units { tile_rows, tile_columns, tile_depth, wave_rows, wave_columns, .. } = self.units;
        let model = &self.unit.model;
        let multiplying = (tile_rows * tile_columns * tile_depth) as f64 / self.unit.rate();
        let steps = tile_depth * self.unit.dtype.size() / (2 * CHUNK_BYTES);
        let words = steps * (wave_rows / model.rows * model.left_words + wave_columns / BLOCK * model.right_words);
        let reading = (4 * words * self.group_size() + self.slice_bytes()) as f64 / LOCAL_BYTES_PER_CYCLE;
        let loading: usize = self.with_windows(contraction).map(|(route, windows)| route.instructions(windows)).sum();
        let issuing = ((loading + words / 4 + 24) * self.group_size()) as f64 / machine.lanes;
        multiplying.hypot(reading).hypot(issuing)
    }

    fn cycles(&self, contraction: &Contraction, machine: &Machine) -> f64 {
        let Units { tile_depth, stages, .. } = self.units;
        let grid = self.units.grid(contraction);
        let (turns, slices) = (machine.waves(grid.groups()), (grid.part_depth / tile_depth) as f64);
        let by_registers = machine.gpu.resident_groups(self.group_size(), self.registers(contraction));
        let resident = turns.min(by_registers.min(machine.gpu.local_bytes / self.local_bytes()).max(1) as f64);
        // A slice cannot take less than a load does, unless other groups or stages fill the wait.
        let waiting = MEMORY_LATENCY / (resident * (stages - 1) as f64);
        let store_instructions = grid.store_instructions(contraction);
        let storing = ((self.sums() * store_instructions + 200) * self.group_size()) as f64 / machine.lanes;
        let compute = turns * (slices * self.slice_cycles(contraction, machine).hypot(waiting) + storing);
        let loaded = grid.groups() as f64 * slices * self.slice_bytes() as f64;
        grid.cycles(contraction, machine, compute, loaded)
    }
}

const LOCAL_BYTES_PER_CYCLE: f64 = 128.0;
const MEMORY_LATENCY: f64 = 600.0;

pub fn candidates(contraction: &Contraction, device: &DeviceInfo, transposed: bool) -> Vec<Estimate<Core>> {
    let Some(unit) = unit_for(contraction, device) else { return Vec::new() };
    let (machine, plane_depth) = (Machine::new(device, unit.dtype), PLANE_BYTES / unit.dtype.size());
    let mut estimates = Vec::new();
    for (&[tile_rows, tile_columns], &[wave_rows, wave_columns]) in
        TILES.iter().flat_map(|tile| WAVE_TILES.iter().map(move |wave| (tile, wave)))
    {
        for (planes, stages) in [(1, 2), (2, 2), (1, 3), (1, 4)] {
            let tile_depth = planes * plane_depth;
            let whole =
                Units { transposed, tile_rows, tile_columns, tile_depth, wave_rows, wave_columns, stages, split: 1 };
            let Ok(layout) = whole.layout(contraction, unit) else { continue };
            // Fewer than 4 waves would leave some of a core's units idle.
            let fits = whole.waves() >= 4
                && layout.units == whole
                && layout.group_size() <= machine.max_group_size.min(512)
                && layout.local_bytes() < machine.local_bytes;
            if !fits {
                continue;
            }
            let (groups, depth) = (whole.grid(contraction).groups(), contraction.count(Index::Depth));
            for split in splits(groups, 2.0 * machine.cores, depth, 8 * plane_depth) {
                let layout = Layout { units: Units { split, ..whole }, ..layout };
                if layout.registers(contraction) > unit.model.registers {
                    continue;
                }
                estimates
                    .push(Estimate { cycles: layout.cycles(contraction, &machine), choice: Core::Units(layout.units) });
            }
        }
    }
    estimates
}
