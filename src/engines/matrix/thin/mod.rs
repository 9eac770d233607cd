//! Plans products with very few columns, whose time is that of reading the other factor once.

mod tiled;
mod vector;

use serde::{Deserialize, Serialize};

use super::contraction::Side;
use super::grid::Grid;
use super::{Contraction, Core, Index, LEAST_BLOCK};
use crate::error::{Result, ensure_fits};
use crate::machine::{Estimate, Machine};
use crate::plan::{Kernel, PlanBuilder, Schedule, cl_source};

const MOST_COLUMNS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Thin {
    /// Whether the transposed product is computed, with the factors' roles swapped.
    pub transposed: bool,
    /// The lanes in each load of the large factor.
    pub width: usize,
    /// The grid of a group's items. One of 1 x 1 chooses the vector schedule.
    pub row_items: usize,
    pub depth_items: usize,
    pub item_rows: usize,
    pub columns: usize,
    /// The parts into which the depth is split.
    pub split: usize,
}

fn applies(contraction: &Contraction) -> bool {
    let in_panels = contraction.a.in_panels || contraction.b.in_panels;
    let is_plain = !in_panels && contraction.b.quantized.is_none();
    is_plain && contraction.has_flat_depth(Side::A) && contraction.has_flat_depth(Side::B)
}

fn has_vectors(contraction: &Contraction, width: usize) -> bool {
    let grain = contraction.grain(Side::A);
    width == 1 || grain.step == 1 && (grain.along_depth || grain.unbroken_run.is_multiple_of(width))
}

impl Thin {
    fn group_size(&self) -> usize {
        self.row_items * self.depth_items
    }

    /// Whether it is the schedule for GPUs, with wide loads.
    pub fn streams(&self) -> bool {
        self.group_size() > 1 && self.width > 1
    }

    fn group_rows(&self, contraction: &Contraction) -> usize {
        self.row_items * self.item_rows * if contraction.grain(Side::A).along_depth { 1 } else { self.width }
    }

    /// The depths that an item takes in a step.
    fn depth_lanes(&self, product: &Contraction) -> usize {
        match product.grain(Side::A).along_depth {
            _ if product.a.quantized.is_some() => LEAST_BLOCK,
            true => self.width,
            false if self.group_size() == 1 => 1,
            // A vector of the second factor.
            false => tiled::VECTOR_BYTES / product.a.tensor.dtype.accumulator().size(),
        }
    }

    fn has_long_sums(&self, contraction: &Contraction) -> bool {
        // On a CPU, each lane of a vector along the depth is a sum of its own.
        let in_lanes = self.group_size() == 1 && contraction.grain(Side::A).along_depth;
        self.grid(contraction).has_long_sums(contraction, if in_lanes { self.width } else { self.depth_items })
    }

    /// The start of either schedule's kernel, which finishes `width` results together.
    fn kernel(&self, product: &Contraction, entry: &'static str, source: &'static str, width: usize) -> Kernel {
        let step = product.a.quantized.as_ref().map(|_| cl_source!("matrix/thin_quantized.cl"));
        product.kernel(entry, &Vec::from_iter(step.into_iter().chain([source])), width, self.width)
    }

    fn grid(&self, contraction: &Contraction) -> Grid {
        let grid = Grid::new(contraction, self.group_rows(contraction), self.columns, self.split, 16);
        Grid { stores_along_rows: self.group_size() > 1, ..grid }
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
        let (group_size, local_bytes) = (self.group_size(), plan.device.local_bytes);
        plan.set_schedule(if group_size == 1 { Schedule::Vector } else { Schedule::Tiled });
        self.grid(contraction).launch(plan, contraction, group_size, |product| {
            let kernel =
                if group_size == 1 { vector::kernel(self, product) } else { tiled::kernel(self, product, local_bytes) };
            let kernel = kernel
                .define("LONG_SUMS", self.has_long_sums(contraction))
                .define("DEPTH_LANES", self.depth_lanes(product))
                .define("ITEM_ROWS", self.item_rows)
                .define("THIN_COLUMNS", self.columns)
                .define("A_ALONG_DEPTH", product.grain(Side::A).along_depth)
                .define("A_ALIGNED", product.has_aligned_vectors(Side::A, self.width))
                .declares_private(self.item_rows * self.width * (2 * self.columns + 4) + self.columns * LEAST_BLOCK);
            product.bind_results_along(kernel, Index::Rows, false)
        })
    }
}

pub fn candidates(contraction: &Contraction, machine: &Machine, transposed: bool) -> Vec<Estimate<Core>> {
    if !applies(contraction) || !(1..=MOST_COLUMNS).contains(&contraction.count(Index::Columns)) {
        return Vec::new();
    }
    let of_schedule = if machine.is_cpu { vector::candidates } else { tiled::candidates };
    // Two columns may also share the kernel of three and four.
    let least = contraction.count(Index::Columns).next_power_of_two();
    let widths = [least].into_iter().chain((least == 2).then_some(4));
    let estimates = widths.flat_map(|columns| of_schedule(contraction, machine, transposed, columns));
    estimates.map(|Estimate { cycles, choice }| Estimate { cycles, choice: Core::Thin(choice) }).collect()
}
