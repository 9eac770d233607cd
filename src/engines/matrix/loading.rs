//! How a work-group loads its slices of a factor. `cl_kernels/matrix/loader.cl` has the picture.

use super::contraction::Side;
use super::{Contraction, Index};
use crate::plan::{Kernel, cl_source};

pub const LOADER_SOURCE: &str = cl_source!("matrix/loader.cl");
pub const WRITER_SOURCE: &str = cl_source!("matrix/writer.cl");

/// One factor's part of a tile, and the items that load it. All are powers of two.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    /// Rows of the first factor, or columns of the second.
    pub outers: usize,
    pub depth: usize,
    pub group_size: usize,
}

/// What each load is, and how neighbouring items lie.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub along_depth: bool,
    /// The elements in a load.
    pub lanes: usize,
    /// The neighbouring depths that an item takes, where loads are not along the depth.
    pub run: usize,
    /// The items that lie side by side along the depth.
    pub neighbours: usize,
}

impl Access {
    /// Each item takes eight depths of one column of quantised weights. Their words lie along the columns, and so do the items.
    pub const QUANTIZED: Self = Self { along_depth: true, lanes: 8, run: 1, neighbours: 1 };
}

#[derive(Clone, Copy, Debug)]
pub struct Loading {
    pub access: Access,
    pub outer_items: usize,
    pub depth_items: usize,
    /// An item's loads along each index.
    pub outers: usize,
    pub depths: usize,
    /// Whether places along each index are looked up in local memory.
    pub has_depth_table: bool,
    pub has_outer_table: bool,
}

impl Loading {
    pub fn new(contraction: &Contraction, side: Side, slice: Slice, access: Access) -> Self {
        let (outer_lanes, depth_lanes) = if access.along_depth { (1, access.lanes) } else { (access.lanes, 1) };
        let deep = slice.depth / (depth_lanes * access.run);
        let neighbours = access.neighbours.clamp(1, deep.min(slice.group_size));
        let outer_items = (slice.outers / outer_lanes).min(slice.group_size / neighbours);
        let depth_items = deep.min(slice.group_size / outer_items);
        Self {
            access: Access { neighbours, ..access },
            outer_items,
            depth_items,
            outers: slice.outers / outer_lanes / outer_items,
            depths: slice.depth / depth_lanes / depth_items,
            has_depth_table: contraction.digits(Index::Depth).len() > 1 && !contraction.has_flat_depth(side),
            has_outer_table: false,
        }
    }

    pub fn loads(&self) -> usize {
        self.outers * self.depths
    }

    pub fn describe(&self, kernel: Kernel, side: Side) -> Kernel {
        let Access { along_depth, lanes, run, neighbours } = self.access;
        let numbers = [
            ("ALONG_DEPTH", along_depth.into()),
            ("LANES", lanes),
            ("RUN", run),
            ("NEIGHBOURS", neighbours),
            ("OUTER_ITEMS", self.outer_items),
            ("DEPTH_ITEMS", self.depth_items),
            ("OUTERS", self.outers),
            ("DEPTHS", self.depths),
            ("DEPTH_TABLE", self.has_depth_table.into()),
            ("OUTER_TABLE", self.has_outer_table.into()),
        ];
        numbers.into_iter().fold(kernel, |kernel, (name, number)| kernel.define(&side.define(name), number))
    }
}

/// The local memory of so many entries in the loader's tables, with indices of either width.
pub fn table_bytes(entries: usize) -> usize {
    entries * size_of::<[i64; 4]>()
}

impl Contraction {
    /// The start of a kernel that is made of the loader, `product` and the writer, up to its last argument.
    pub(super) fn staged_kernel(&self, entry: &'static str, product: &[&'static str]) -> Kernel {
        let quads = self.has_aligned_result_runs(4);
        let parts = [&[LOADER_SOURCE, WRITER_SOURCE], product].concat();
        let (a, b) = (&self.a.tensor, &self.b.tensor);
        let kernel = (self.kernel(entry, &parts, if quads { 4 } else { 1 }, 1))
            // It counts offsets in bytes, with 32 bits for up to 2³⁰ words.
            .reaches(a.span_bytes().max(b.span_bytes()) / 4);
        self.bind_results(kernel, quads)
    }
}
