//! Divides a contraction among work-groups, splitting the depth when there are too few results to fill the device.

use super::describing::CONTRACTION_SOURCE;
use super::{Contraction, Index, is_long_sum};
use crate::error::{Result, ensure_fits};
use crate::machine::Machine;
use crate::plan::{Kernel, PlanBuilder, View, cl_source};

/// As in the kernel.
const BAND: usize = 8;

/// The side of the square of sums that `combine.cl` turns: a sector of 16-bit results.
const TURNED_SIDE: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub batch: usize,
    /// Those among the batch.
    pub phases: usize,
    pub row_blocks: usize,
    pub column_blocks: usize,
    pub parts: usize,
    pub part_depth: usize,
    /// Whether the kernel's neighbouring items store neighbouring rows, not columns. Partial sums then lie so too.
    pub stores_along_rows: bool,
}

impl Grid {
    /// Blocks of `rows` x `columns`, and at most `split` parts whose depth is a multiple of `depth_unit`.
    pub fn new(contraction: &Contraction, rows: usize, columns: usize, split: usize, depth_unit: usize) -> Self {
        let depth = contraction.count(Index::Depth).max(1);
        let part_depth = depth.div_ceil(split.max(1)).next_multiple_of(depth_unit);
        Self {
            batch: contraction.count(Index::Batch),
            phases: contraction.phase_depths.len(),
            row_blocks: contraction.count(Index::Rows).div_ceil(rows),
            column_blocks: contraction.count(Index::Columns).div_ceil(columns),
            parts: depth.div_ceil(part_depth),
            part_depth,
            stores_along_rows: false,
        }
    }

    pub fn groups(&self) -> usize {
        (self.batch * self.row_blocks * self.column_blocks).saturating_mul(self.parts)
    }

    /// Whether an item must carry its sums, if it adds to each once for every `depths` of its part.
    pub fn has_long_sums(&self, contraction: &Contraction, depths: usize) -> bool {
        is_long_sum(contraction.count(Index::Depth), self.part_depth / depths, contraction.epilogue.y().dtype)
    }

    /// The cycles of the whole product, whose groups `compute` for so many, and together load `loaded` bytes.
    pub fn cycles(&self, contraction: &Contraction, machine: &Machine, compute: f64, loaded: f64) -> f64 {
        let factors = (contraction.a.tensor.span_bytes() + contraction.b.tensor.span_bytes()) as f64;
        // Tiles come mostly from the second-level cache, at about three times the speed of memory.
        let traffic = factors + (contraction.results() * contraction.epilogue.y().dtype.size()) as f64 + loaded / 3.0;
        let around = machine.launch_cycles + self.combining_cycles(contraction, machine);
        compute.hypot(machine.memory_cycles(traffic)) + around
    }

    /// About the instructions' worth of time that storing one sum takes, which grows with the sectors that it wastes.
    pub fn store_instructions(&self, contraction: &Contraction) -> usize {
        match contraction.digits(Index::Columns)[0].results[0].abs() {
            _ if self.parts > 1 || contraction.has_result_runs() => 10,
            0..=2 => 20,
            _ => 60,
        }
    }

    /// The cycles that adding up the parts takes.
    pub fn combining_cycles(&self, contraction: &Contraction, machine: &Machine) -> f64 {
        if self.parts == 1 {
            return 0.0;
        }
        let results = contraction.results() as f64;
        let scalar_work =
            if machine.is_cpu && !contraction.has_result_runs() { 10.0 * results / machine.cores } else { 0.0 };
        machine.launch_cycles + machine.memory_cycles(8.0 * results * self.parts as f64) + scalar_work
    }

    /// Adds what `share_of` reads.
    pub fn describe(&self, kernel: Kernel, part_stride: usize) -> Kernel {
        kernel
            .divisor("blocks", self.row_blocks * self.column_blocks)
            .divisor("parts", self.parts)
            .divisor("band_blocks", BAND * self.column_blocks)
            .divisor("last_band_rows", self.row_blocks % BAND)
            .divisor("phase_groups", self.groups() / self.phases)
            .size("row_blocks", self.row_blocks)
            .size("part_depth", self.part_depth)
            .size("part_stride", part_stride)
    }

    /// Launches the kernel that `make` gives for a contraction: this one, or one that stores partial sums.
    pub fn launch(
        &self,
        plan: &mut PlanBuilder<'_>,
        contraction: &Contraction,
        group_size: usize,
        make: impl FnOnce(&Contraction) -> Kernel,
    ) -> Result<()> {
        ensure_fits!(self.parts <= 4096, "the depth can be split in at most 4096 parts, not {}", self.parts);
        let launch = |plan: &mut PlanBuilder<'_>, product: &Contraction, part_stride| {
            let kernel = self.describe(product.describe(make(product)), part_stride).flops(product.flops());
            plan.launch(kernel, self.groups(), group_size)
        };
        if self.parts == 1 {
            return launch(plan, contraction, 0);
        }
        let results = contraction.results();
        let partial = plan.scratch(contraction.a.tensor.dtype.accumulator(), &[self.parts, results])?;
        let along_columns = contraction.oriented(self.stores_along_rows);
        launch(plan, &along_columns.storing_in(partial.clone()).oriented(self.stores_along_rows), results)?;
        self.combine(plan, &along_columns, &partial)
    }

    /// Adds up the parts in `partial`, each of which is [batch, row, column].
    fn combine(&self, plan: &mut PlanBuilder<'_>, contraction: &Contraction, partial: &View) -> Result<()> {
        let (machine, results) = (Machine::new(plan.device, partial.spec.dtype()), contraction.results());
        let [rows, columns] = [Index::Rows, Index::Columns].map(|index| contraction.count(index));
        let result_step = |index| contraction.digits(index)[0].results[0].unsigned_abs();
        let turns = !machine.is_cpu && (1..result_step(Index::Columns)).contains(&result_step(Index::Rows));
        let in_runs = |&lanes: &usize| match machine.is_cpu {
            true => contraction.has_result_runs() && contraction.digits(Index::Columns)[0].size.is_multiple_of(lanes),
            // Vectors leave fewer items, and a core needs several hundred to hide its latencies.
            false => contraction.has_aligned_result_runs(lanes) && (results / lanes) as f64 >= 256.0 * machine.cores,
        };
        let lanes: &[usize] = if machine.is_cpu { &[machine.width] } else { &[4, 2] };
        let width = lanes.iter().copied().find(in_runs).unwrap_or(1);

        let side = if turns { TURNED_SIDE } else { 1 };
        let (item_results, group_size) =
            if machine.is_cpu { (1024, 1) } else { (width, machine.max_group_size.min(256)) };
        let groups = match turns {
            true => contraction.count(Index::Batch) * rows.div_ceil(side) * columns.div_ceil(side),
            false => results.div_ceil(item_results * group_size),
        };
        let kernel = contraction
            .epilogue
            .kernel("matrix_combine", width, &[CONTRACTION_SOURCE, cl_source!("matrix/combine.cl")])
            .define("TURNED_SIDE", if turns { side } else { 0 })
            .declares_local(if turns { side * side * machine.real_bytes } else { 0 })
            .buffer(partial.buffer);
        let kernel = contraction
            .bind_results(kernel, !machine.is_cpu && width > 1)
            .size("item_results", item_results)
            .divisor("result_rows", rows.div_ceil(side))
            .divisor("result_columns", columns.div_ceil(side))
            .fix(if machine.is_cpu { &[] } else { &["item_results"] });
        plan.launch(self.describe(contraction.describe(kernel), results), groups, group_size)
    }
}

/// The ways of splitting the depth that are worth trying when `groups` would otherwise share the device.
pub fn splits(groups: usize, wanted_groups: f64, depth: usize, least_depth: usize) -> Vec<usize> {
    let most = ((wanted_groups / groups.max(1) as f64).ceil() as usize).min(depth / least_depth).clamp(1, 512);
    let mut splits = vec![1, 2, 3, 4, most / 4, most / 2, most * 3 / 4, most];
    splits.retain(|split| (1..=most).contains(split));
    splits.sort_unstable();
    splits.dedup();
    splits
}
