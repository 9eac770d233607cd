//! The parameters of `attention/decoding.cl`.

use serde::{Deserialize, Serialize};

use super::Attention;
use super::schedule::{Core, Division, LANES_SOURCE, OPERANDS_SOURCE, Pass, ROWS_SOURCE, Rows, shared_dtype};
use crate::device_info::DeviceInfo;
use crate::error::{Result, ensure_fits};
use crate::machine::GpuCore;
use crate::ops::shared::rows::row_alignment;
use crate::plan::{Kernel, Problem, Schedule, cl_source};

/// The most queries that one group takes. More than this to a key head are better served as a matrix.
const MOST_ROWS: usize = 8;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decoding {
    group_size: usize,
    /// The most elements in a load.
    width: usize,
    /// The most keys that an item has on their way.
    batch: usize,
    splits: usize,
}

/// The items that span a row, in vectors of `width`.
fn team(attention: &Attention, width: usize) -> usize {
    attention.key_depth.max(attention.value_depth).div_ceil(width).next_power_of_two()
}

fn group_rows(attention: &Attention) -> usize {
    attention.query_rows().min(MOST_ROWS).next_power_of_two()
}

impl Decoding {
    /// Nothing, unless this is a forward pass whose rows a group can span, and whose keys and values have one dtype.
    pub fn default_for(attention: &Attention, problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let views = ["q", "k", "v", "y"].map(|name| problem.view(name).ok());
        let cache = shared_dtype(problem, &["k", "v"])?;
        // An item keeps a vector of each query, and one of sums for each.
        let width = (GpuCore::of(device).sums / 2 / group_rows(attention)).min(16 / cache.size());
        let width = width.min(row_alignment(views.iter().flatten()));
        let group_size = 1 << device.max_group_size.min(128).ilog2();
        let blocks = attention.query_rows().div_ceil(MOST_ROWS);
        let splits = attention.splits(problem, blocks, 4 * device.cores(), 128);
        let fits = !problem.settings().is_backward() && team(attention, width) <= group_size && group_size >= 32;
        fits.then_some(Self { group_size, width, batch: if device.simd_width < 32 { 2 } else { 4 }, splits })
    }

    pub fn check(problem: &Problem) -> Result<()> {
        ensure_fits!(shared_dtype(problem, &["k", "v"]).is_some(), "decoding needs k and v in one dtype");
        Ok(())
    }

    /// Whether one group takes all the queries of a key head.
    pub fn suits(attention: &Attention) -> bool {
        attention.query_rows() <= MOST_ROWS
    }

    pub fn variations(self) -> Vec<Self> {
        let mut all = vec![self];
        all.extend([1, self.splits.div_ceil(2), self.splits * 2].map(|splits| Self { splits, ..self }));
        all.extend([2, 4, 8].map(|batch| Self { batch, ..self }));
        all.extend([64, 256].map(|group_size| Self { group_size, ..self }));
        all.extend([self.width.div_ceil(2), self.width * 2].map(|width| Self { width, ..self }));
        all
    }
}

impl Core for Decoding {
    const SCHEDULE: Schedule = Schedule::Tiled;

    fn splits(&self) -> usize {
        self.splits
    }

    fn kernel(&self, attention: &Attention, pass: Pass, tensors: Rows) -> Result<(Kernel, Division)> {
        let Self { group_size, width, batch, .. } = *self;
        let limits = [(group_size, 32..=256), (width, 1..=8), (batch, 1..=8)];
        let supported = limits.iter().all(|(size, range)| size.is_power_of_two() && range.contains(size));
        ensure_fits!(supported, "{self:?} is not a supported way to decode");
        ensure_fits!(pass == Pass::Forward, "decoding has no backward pass");
        let (size, rows) = (tensors.dtype.size(), group_rows(attention));
        let width = width.min(tensors.alignment).min(16 / size);
        // Each score of a tile needs an item of its own.
        let team = team(attention, width).max(rows);
        ensure_fits!(team <= group_size, "{self:?} cannot span a row");
        let batch = batch.min(team / rows);
        let tile_keys = group_size / team * batch;
        let sources = [LANES_SOURCE, OPERANDS_SOURCE, ROWS_SOURCE, cl_source!("attention/decoding.cl")];
        let member_pitch = (rows * tile_keys).next_multiple_of(32) + 32usize.div_ceil(team);
        let products = (team * member_pitch).max(group_size * width + 32);
        let kernel = Kernel::new("attention_decoding", tensors.dtype, &sources)
            .define("WIDTH", width)
            .text("BITS", if width * size == 2 { "ushort" } else { "uint" })
            .define("BITS_WIDTH", (width * size).div_ceil(4))
            .define("ALIGNMENT", width)
            .define("ROWS", rows)
            .define("TEAM", team)
            .define("MEMBER_PITCH", member_pitch)
            .define("BATCH", batch)
            .declares_local(4 * (products + 2 * rows * (tile_keys + 1)))
            .declares_private(2 * (rows + batch) * width);
        Ok((kernel, Division { group_size, own_rows: rows, stream_rows: tile_keys, slice_depth: usize::MAX }))
    }
}
