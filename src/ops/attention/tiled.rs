//! The parameters of `attention/tiled.cl`.

use serde::{Deserialize, Serialize};

use super::Attention;
use super::passes::{Core, Division, OPERANDS_SOURCE, Pass};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::activation::ACTIVATION_SOURCE;
use crate::error::{Result, ensure_fits};
use crate::machine::GpuCore;
use crate::plan::{Kernel, Problem, Schedule, cl_source};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tiled {
    /// The work-group, as a grid of items.
    down: usize,
    across: usize,
    /// What each item keeps in registers: owned rows, streamed rows, and vectors of 4 of a result's row.
    item_rows: usize,
    item_columns: usize,
    item_quads: usize,
    /// The depth in local memory at a time.
    chunk: usize,
    splits: usize,
}

impl Tiled {
    pub fn default_for(attention: &Attention, problem: &Problem, device: &DeviceInfo) -> Self {
        let backward = problem.settings().is_backward();
        let depth = if backward { attention.key_depth.max(attention.value_depth) } else { attention.value_depth };
        let rows = if backward { attention.query_rows().max(attention.keys) } else { attention.query_rows() };
        // Intel's work-items have few registers, and a backward pass holds two tiles of scores and two results.
        let is_narrow = device.simd_width < 32;
        let across = if depth > 64 || rows <= 8 || is_narrow && backward { 16 } else { 8 };
        let items = device.max_group_size.min(if depth > 64 { 256 } else { 128 });
        let item_quads = depth.div_ceil(4 * across).clamp(1, if is_narrow { 2 } else { 4 });
        let (item_rows, item_columns) = match (backward, is_narrow) {
            (false, false) => (4, 64 / across),
            (false, true) => (2, 64 / across),
            (true, false) => (if item_quads > 2 { 2 } else { 4 }, 4),
            (true, true) => (2, 4 / item_quads),
        };
        let down = 1 << (items / across).max(1).ilog2();
        let mut choice = Self { down, across, item_rows, item_columns, item_quads, chunk: 32, splits: 1 };

        let heads = attention.batches.saturating_mul(attention.key_heads);
        let blocks = |choice: &Self| rows.div_ceil(choice.own_rows());
        let is_wasteful = |choice: &Self| {
            let starves = heads.saturating_mul(blocks(choice)) < device.cores() && choice.own_rows() > 16;
            starves || choice.own_rows() >= 2 * rows
        };
        while is_wasteful(&choice) && (choice.item_rows > 1 || choice.down * across > 128) {
            if choice.down * across > 128 { choice.down /= 2 } else { choice.item_rows /= 2 }
        }
        // Room for a second resident group lets one multiply while the other waits at a barrier.
        let most_local_bytes = device.local_bytes.min(GpuCore::of(device).local_bytes / 2);
        while choice.local_bytes() > most_local_bytes && (choice.item_columns > 1 || choice.chunk > 16) {
            if choice.stream_rows() > 32 || choice.chunk == 16 { choice.item_columns /= 2 } else { choice.chunk = 16 }
        }
        Self { splits: attention.splits(problem, blocks(&choice), 4 * device.cores(), 128), ..choice }
    }

    pub fn variations(self, attention: &Attention) -> Vec<Self> {
        let mut all = vec![self, Self { chunk: 48 - self.chunk, ..self }];
        all.extend([1, self.splits.div_ceil(2), self.splits * 2].map(|splits| Self { splits, ..self }));
        let depth = (4 * self.across * self.item_quads).min(attention.key_depth.max(attention.value_depth));
        for (down, across) in [(self.down, self.across), (16, 8), (16, 16), (8, 16), (8, 8), (32, 8)] {
            let item_quads = depth.div_ceil(4 * across).clamp(1, 4);
            for (item_rows, item_columns) in [(4, 4), (4, 8), (2, 4), (8, 4), (2, 8), (4, 2), (1, 4), (2, 2)] {
                all.extend([32, 16].map(|chunk| Self {
                    down,
                    across,
                    item_rows,
                    item_columns,
                    item_quads,
                    chunk,
                    ..self
                }));
            }
        }
        all
    }

    fn own_rows(&self) -> usize {
        self.down * self.item_rows
    }

    fn stream_rows(&self) -> usize {
        self.across * self.item_columns
    }

    fn tile_quads(&self) -> usize {
        (self.own_rows() + self.stream_rows()) * (self.chunk / 4 + 1)
    }

    fn local_bytes(&self) -> usize {
        16 * self.tile_quads() + 4 * self.own_rows() * (self.stream_rows() + self.across)
    }
}

impl Core for Tiled {
    const SCHEDULE: Schedule = Schedule::Tiled;

    fn splits(&self) -> usize {
        self.splits
    }

    fn kernel(&self, _: &Attention, _: Pass, dtype: DType, in_quads: bool) -> Result<(Kernel, Division)> {
        let Self { down, across, item_rows, item_columns, item_quads, chunk, .. } = *self;
        let supported = [8, 16].contains(&across)
            && [16, 32].contains(&chunk)
            && (1..=4).contains(&item_quads)
            && [(down, 64), (item_rows, 8), (item_columns, 8)]
                .iter()
                .all(|&(size, most)| size.is_power_of_two() && size <= most);
        ensure_fits!(supported, "{self:?} is not a supported tile");
        ensure_fits!(item_rows * (item_columns + 4 * item_quads) <= 128, "{self:?} needs too many registers");
        // A band of the streamed rows takes the place of the two chunks.
        let band = (self.tile_quads() / (across * item_quads)).min(self.stream_rows());
        ensure_fits!(band >= 4, "{self:?} leaves no room for a band of rows");
        let kernel = Kernel::new(
            "attention_tiled",
            dtype,
            &[ACTIVATION_SOURCE, OPERANDS_SOURCE, cl_source!("attention/tiled.cl")],
        )
        .define("ACROSS", across)
        .define("ITEM_ROWS", item_rows)
        .define("ITEM_COLUMNS", item_columns)
        .define("ITEM_QUADS", item_quads)
        .define("CHUNK", chunk)
        .define("BAND", 1 << band.ilog2())
        .define("QUADS", in_quads)
        .declares_local(self.local_bytes());
        let (own_rows, stream_rows) = (self.own_rows(), self.stream_rows());
        Ok((
            kernel,
            Division { group_size: down * across, own_rows, stream_rows, slice_depth: 4 * across * item_quads },
        ))
    }
}
