//! Plans the core that needs no local memory, `cl_kernels/matrix/registers.cl`.

use serde::{Deserialize, Serialize};

use super::contraction::Side;
use super::grid::{Grid, splits};
use super::{Contraction, Core, Index};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine};
use crate::plan::{PlanBuilder, Precision, Schedule, cl_source};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registers {
    /// Whether the transposed product is computed, with the factors' roles swapped.
    pub transposed: bool,
    /// The work-group, as a grid of items.
    pub down: usize,
    pub across: usize,
    pub item_rows: usize,
    pub item_columns: usize,
    /// The parts into which the depth is split.
    pub split: usize,
}

/// The depths that an item multiplies at a time, as in the kernel.
const STEP: usize = 4;

/// What sums of up to 32 terms in f16 may cost, as a share of the largest result.
const HALF_ERROR: f64 = 8e-3;

fn multiplies_in_half(contraction: &Contraction, device: &DeviceInfo) -> bool {
    let factors = [&contraction.a, &contraction.b].map(|factor| factor.tensor.dtype);
    contraction.precision == Precision::Half && device.has_f16 && factors == [DType::F16; 2]
}

impl Registers {
    fn group_size(&self) -> usize {
        self.down * self.across
    }

    fn grid(&self, contraction: &Contraction) -> Grid {
        Grid::new(contraction, self.down * self.item_rows, self.across * self.item_columns, self.split, STEP)
    }

    pub fn plan(&self, plan: &mut PlanBuilder<'_>, contraction: &Contraction) -> Result<()> {
        ensure_fits!(
            [self.down, self.across].iter().all(|side| side.is_power_of_two() && (2..=32).contains(side))
                && [self.item_rows, self.item_columns].iter().all(|side| [4, 8].contains(side)),
            "{self:?} is not a tile that the kernel can divide"
        );
        ensure_fits!(!contraction.a.in_panels && !contraction.b.in_panels, "the registers core does not read panels");
        plan.set_schedule(Schedule::Tiled);
        let in_half = multiplies_in_half(contraction, plan.device);
        if in_half {
            plan.allow_error(HALF_ERROR);
        }
        self.grid(contraction).launch(plan, contraction, self.group_size(), |product| {
            let quads = product.has_aligned_result_runs(4);
            let parts = [cl_source!("matrix/registers.cl")];
            let mut kernel = (product.kernel("matrix_registers", &parts, if quads { 4 } else { 1 }, 4))
                .define("LONG_SUMS", self.grid(contraction).has_long_sums(contraction, 1))
                .define("ACROSS", self.across)
                .define("ITEM_ROWS", self.item_rows)
                .define("ITEM_COLUMNS", self.item_columns)
                .define("IN_HALF", in_half)
                .declares_private(3 * self.item_rows * self.item_columns);
            for side in [Side::A, Side::B] {
                kernel = kernel
                    .define(&side.define("ALONG_DEPTH"), product.grain(side).along_depth)
                    .define(&side.define("QUADS"), product.has_aligned_vectors(side, 4));
            }
            product.bind_results(kernel, quads)
        })
    }

    /// What one step costs an item in loads and in other instructions, and the registers that its places take.
    fn effort(&self, contraction: &Contraction) -> (usize, usize, usize) {
        let (mut loads, mut instructions, mut places) = (0, 8, 0);
        for (side, outers) in [(Side::A, self.item_rows), (Side::B, self.item_columns)] {
            let (quads, windows) = (contraction.has_aligned_vectors(side, 4), contraction.factor(side).windows.len());
            let along_depth = contraction.grain(side).along_depth;
            let (side_loads, depths) =
                if quads { (outers, if along_depth { 1 } else { STEP }) } else { (STEP * outers, STEP) };
            let digits = if contraction.has_flat_depth(side) { 0 } else { contraction.digits(Index::Depth).len() };
            if contraction.factor(side).quantized.is_some() {
                (loads, instructions) = (loads + outers / 2, instructions + 4 * STEP * outers);
                continue;
            }
            loads += side_loads;
            instructions += side_loads * (2 + 3 * windows) + 6 * digits * depths;
            places += side_loads / depths * (1 + windows);
        }
        (loads, instructions, places)
    }
}

/// The multiply-adds that a core could start in the time that its cache takes to serve one item's load.
const LOAD_COST: f64 = 12.0;

/// Where local memory is real, it serves several times as much as the cache does.
const BESIDE_LOCAL_MEMORY: f64 = 2.0;

pub fn candidates(contraction: &Contraction, device: &DeviceInfo, transposed: bool) -> Vec<Estimate<Core>> {
    let (machine, mut estimates) = (Machine::new(device, contraction.a.tensor.dtype), Vec::new());
    if contraction.a.in_panels || contraction.b.in_panels {
        return estimates;
    }
    let speed = if multiplies_in_half(contraction, device) { 1.75 } else { 1.0 };
    for (item_rows, item_columns) in [(4, 4), (8, 4), (4, 8), (8, 8)] {
        for (down, across) in [(8, 8), (4, 16), (16, 4), (16, 8)] {
            let whole = Registers { transposed, down, across, item_rows, item_columns, split: 1 };
            let (sums, (loads, instructions, places)) = (item_rows * item_columns, whole.effort(contraction));
            // All of the second factor's step is held, and one quad of rows of the first's.
            let registers = (sums + STEP * (item_columns + 1)) * machine.real_bytes / 4 + places;
            if whole.group_size() > machine.max_group_size {
                continue;
            }
            let step = ((STEP * sums) as f64 / speed + instructions as f64).hypot(LOAD_COST * loads as f64);
            let (groups, depth) = (whole.grid(contraction).groups(), contraction.count(Index::Depth));
            for split in splits(groups, 4.0 * machine.cores, depth, 128) {
                let choice = Registers { split, ..whole };
                let grid = choice.grid(contraction);
                let totals = if grid.has_long_sums(contraction, 1) { sums * machine.real_bytes / 4 } else { 0 };
                if registers + totals > machine.gpu.tile_registers && sums > 16 {
                    continue;
                }
                let store_instructions = grid.store_instructions(contraction);
                let item = (grid.part_depth / STEP) as f64 * step + (sums * store_instructions + 100) as f64;
                let items = machine.waves(grid.groups()) * choice.group_size() as f64;
                // With few items, a core waits on every load.
                let compute = (items + 2.0 * machine.lanes) * item / machine.lanes;
                let lines = contraction.line_bytes(down * item_rows, across * item_columns);
                let loaded = grid.groups() as f64 * grid.part_depth as f64 * lines;
                let penalty = if device.has_local_memory { BESIDE_LOCAL_MEMORY } else { 1.0 };
                let cycles = penalty * grid.cycles(contraction, &machine, compute, loaded);
                estimates.push(Estimate { cycles, choice: Core::Registers(choice) });
            }
        }
    }
    estimates
}
