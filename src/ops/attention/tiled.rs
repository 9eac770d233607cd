//! The parameters of `attention/tiled.cl`.

use serde::{Deserialize, Serialize};

use super::Attention;
use super::long_sums::LONG_SUM;
use super::schedule::{Core, Division, LANES_SOURCE, OPERANDS_SOURCE, Pass, ROWS_SOURCE, Rows};
use crate::device_info::DeviceInfo;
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
    /// Whether the owned rows stay in local memory.
    #[serde(default)]
    resident: bool,
    /// Whether the next piece of the streamed rows is loaded while this one is multiplied.
    #[serde(default)]
    prefetches: bool,
    /// The parts in which a single backward pass makes dq, or 0 for two passes. It needs resident rows.
    #[serde(default)]
    dq_parts: usize,
}

/// The loads that an item has in flight, unless a prefetched piece takes more.
const AHEAD: usize = 4;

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
            // Dropout has a word for each row and each column.
            (true, true) => (2, if attention.dropout.is_some() { 2 } else { 4 } / item_quads),
        };
        // Sums that are carried take twice the registers.
        let item_rows = if attention.longest_stretch(problem, device) > LONG_SUM { item_rows / 2 } else { item_rows };
        let down = 1 << (items / across).max(1).ilog2();
        let mut choice = Self {
            down,
            across,
            item_rows,
            item_columns,
            item_quads,
            chunk: 32,
            splits: 1,
            resident: attention.key_depth <= 128,
            prefetches: !is_narrow,
            dq_parts: 0,
        };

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
        let is_too_large = |choice: &Self| choice.local_bytes(attention, backward) > most_local_bytes;
        while is_too_large(&choice) && (choice.item_columns > 1 || choice.chunk > 16) {
            match choice {
                _ if choice.stream_rows() > 32 => choice.item_columns /= 2,
                Self { chunk: 32, .. } => choice.chunk = 16,
                Self { resident: true, .. } => (choice.resident, choice.chunk) = (false, 32),
                _ => choice.item_columns /= 2,
            }
        }
        Self {
            splits: attention.splits(problem, blocks(&choice), 4 * device.cores(), 128),
            dq_parts: if choice.resident { attention.dq_parts(problem, device, choice.own_rows()) } else { 0 },
            ..choice
        }
    }

    pub fn variations(self, attention: &Attention) -> Vec<Self> {
        let mut all =
            vec![self, Self { chunk: 48 - self.chunk, ..self }, Self { prefetches: !self.prefetches, ..self }];
        all.push(Self { resident: !self.resident, dq_parts: 0, ..self });
        all.extend([1, self.splits.div_ceil(2), self.splits * 2].map(|splits| Self { splits, ..self }));
        all.extend([0, self.dq_parts.div_ceil(2), self.dq_parts * 2].map(|dq_parts| Self { dq_parts, ..self }));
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

    fn slice_quads(&self) -> usize {
        self.across * self.item_quads
    }

    /// The streamed rows that make a piece of about a chunk's size.
    fn band(&self) -> usize {
        1 << (self.stream_rows() * self.chunk / 4 / self.slice_quads()).clamp(4, self.stream_rows()).ilog2()
    }

    fn resident_quads(&self, attention: &Attention) -> usize {
        if self.resident { attention.key_depth.next_multiple_of(self.chunk) / 4 } else { 0 }
    }

    fn local_bytes(&self, attention: &Attention, backward: bool) -> usize {
        let (own_rows, chunk_pitch) = (self.own_rows(), self.chunk / 4 + 1);
        let resident = if self.resident { own_rows * (self.resident_quads(attention) + 1) } else { 1 };
        let own_chunk = if self.resident && !backward { 1 } else { own_rows * chunk_pitch };
        let piece = (self.stream_rows() * chunk_pitch).max(self.band() * self.slice_quads());
        16 * (resident + own_chunk + piece) + 4 * own_rows * (self.stream_rows() + self.across)
    }
}

impl Core for Tiled {
    const SCHEDULE: Schedule = Schedule::Tiled;

    fn splits(&self) -> usize {
        self.splits
    }

    fn dq_parts(&self) -> usize {
        self.dq_parts
    }

    fn kernel(&self, attention: &Attention, pass: Pass, rows: Rows) -> Result<(Kernel, Division)> {
        let Self { down, across, item_rows, item_columns, item_quads, chunk, .. } = *self;
        let supported = [8, 16].contains(&across)
            && [16, 32].contains(&chunk)
            && (1..=4).contains(&item_quads)
            && [(down, 64), (item_rows, 8), (item_columns, 8)]
                .iter()
                .all(|&(size, most)| size.is_power_of_two() && size <= most);
        ensure_fits!(supported, "{self:?} is not a supported tile");
        ensure_fits!(self.resident || !pass.makes_dq(), "a single backward pass needs resident rows");
        let piece_quads = (self.stream_rows() * chunk / 4).max(self.band() * self.slice_quads());
        let ahead = if self.prefetches { piece_quads.div_ceil(down * across) } else { AHEAD };
        let sums = item_rows * (item_columns + 4 * item_quads);
        ensure_fits!(sums <= 128 && ahead <= 8, "{self:?} needs too many registers");
        let sources = [ACTIVATION_SOURCE, LANES_SOURCE, OPERANDS_SOURCE, ROWS_SOURCE, cl_source!("attention/tiled.cl")];
        let kernel = Kernel::new("attention_tiled", rows.dtype, &sources)
            .define("ACROSS", across)
            .define("ITEM_ROWS", item_rows)
            .define("ITEM_COLUMNS", item_columns)
            .define("ITEM_QUADS", item_quads)
            .define("CHUNK", chunk)
            .define("BAND", self.band())
            .define("RESIDENT_QUADS", self.resident_quads(attention))
            .define("PREFETCHES", self.prefetches)
            .define("AHEAD", ahead)
            .define("ALIGNMENT", if rows.alignment >= 4 { 4 } else { 1 })
            .declares_local(self.local_bytes(attention, pass != Pass::Forward))
            .declares_private(2 * sums + 8 * ahead);
        let (own_rows, stream_rows) = (self.own_rows(), self.stream_rows());
        Ok((
            kernel,
            Division { group_size: down * across, own_rows, stream_rows, slice_depth: 4 * across * item_quads },
        ))
    }
}
