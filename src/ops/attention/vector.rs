//! The parameters of `attention/vector.cl`.

use serde::{Deserialize, Serialize};

use super::Attention;
use super::schedule::{Core, Division, LANES_SOURCE, OPERANDS_SOURCE, Pass, Rows};
use crate::device_info::DeviceInfo;
use crate::engines::activation::ACTIVATION_SOURCE;
use crate::error::{Result, ensure_fits};
use crate::plan::{Arg, Kernel, Problem, Schedule, cl_source};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vector {
    width: usize,
    /// The vectors across a strip of owned rows.
    vectors: usize,
    /// The rows of a product in registers.
    tile: usize,
    /// The strips that a work-item owns.
    strips: usize,
    /// The rows streamed at a time.
    block: usize,
    splits: usize,
}

impl Vector {
    pub fn default_for(attention: &Attention, problem: &Problem, device: &DeviceInfo) -> Self {
        let (backward, width) = (problem.settings().is_backward(), device.vector_width.max(4));
        let rows = if backward { attention.query_rows().max(attention.keys) } else { attention.query_rows() };
        let vectors = rows.div_ceil(width).clamp(1, 3);
        let tile = if vectors == 1 || width == 16 { 8 } else { 4 };
        // Enough work-items to keep every core busy to the end, with as many strips as that leaves.
        let all_strips = rows.div_ceil(vectors * width).max(1);
        let heads = attention.batches.saturating_mul(attention.key_heads).max(1);
        let items = all_strips.div_ceil(8).max((4 * device.cores()).div_ceil(heads));
        let strips = all_strips.div_ceil(items);
        let splits = attention.splits(problem, all_strips.div_ceil(strips), 2 * device.cores(), 256);
        let mut choice = Self { width, vectors, tile, strips, block: 64, splits };
        let pass = if backward { Pass::Keys } else { Pass::Forward };
        while choice.local_bytes(attention, pass) > device.local_bytes {
            match choice {
                Self { strips: 2.., .. } => choice.strips /= 2,
                Self { block: 17.., .. } => choice.block /= 2,
                Self { vectors: 2.., .. } => choice.vectors -= 1,
                _ => break,
            }
        }
        choice
    }

    pub fn variations(self) -> Vec<Self> {
        let mut all = vec![self];
        for (vectors, tile) in [(self.vectors, self.tile), (2, 4), (1, 8)] {
            for strips in [self.strips, self.strips.div_ceil(2), self.strips * 2] {
                all.extend([self.block, 32, 128].map(|block| Self { vectors, tile, strips, block, ..self }));
            }
        }
        all.extend([1, self.splits * 2].map(|splits| Self { splits, ..self }));
        all
    }

    fn padded(&self, attention: &Attention) -> [usize; 2] {
        [attention.key_depth, attention.value_depth].map(|depth| depth.next_multiple_of(self.width.max(self.tile)))
    }

    /// As `strip_at` lays a strip out.
    fn strip_vectors(&self, attention: &Attention, pass: Pass) -> usize {
        let [keys, values] = self.padded(attention);
        let matrices = match pass {
            Pass::Forward => keys + values,
            Pass::Queries => 2 * keys + values,
            Pass::Keys | Pass::Whole { .. } => 2 * (keys + values),
        };
        (10 + matrices) * self.vectors
    }

    fn local_bytes(&self, attention: &Attention, pass: Pass) -> usize {
        let pitches: usize = self.padded(attention).iter().map(|depth| depth.next_multiple_of(16) | 16).sum();
        let vectors = self.strips * self.strip_vectors(attention, pass) + 2 * self.block * self.vectors;
        4 * (vectors * self.width + self.block * pitches)
    }
}

impl Core for Vector {
    const SCHEDULE: Schedule = Schedule::Vector;

    fn splits(&self) -> usize {
        self.splits
    }

    fn kernel(&self, attention: &Attention, pass: Pass, Rows { dtype, .. }: Rows) -> Result<(Kernel, Division)> {
        let Self { width, vectors, tile, strips, block, .. } = *self;
        ensure_fits!(
            [4, 8, 16].contains(&width) && [4, 8].contains(&tile),
            "width {width} and tile {tile} are not supported"
        );
        ensure_fits!(
            (1..=4).contains(&vectors) && (1..=64).contains(&strips),
            "{strips} strips of {vectors} vectors are out of range"
        );
        ensure_fits!(
            (16..=1024).contains(&block) && block % 16 == 0,
            "block must be a multiple of 16 up to 1024, not {block}"
        );
        let sources = [ACTIVATION_SOURCE, LANES_SOURCE, OPERANDS_SOURCE, cl_source!("attention/vector.cl")];
        let [key_depth, value_depth] = self.padded(attention);
        let kernel = Kernel::new("attention_vector", dtype, &sources)
            .define("WIDTH", width)
            .define("VECTORS", vectors)
            .define("TILE", tile)
            .size("strips", strips)
            .size("block", block)
            .size("strip_vectors", self.strip_vectors(attention, pass))
            .size("padded_key_depth", key_depth)
            .size("padded_value_depth", value_depth);
        let own_rows = strips * vectors * width;
        Ok((kernel, Division { group_size: 1, own_rows, stream_rows: block, slice_depth: usize::MAX }))
    }

    fn finish(&self, attention: &Attention, pass: Pass, kernel: Kernel) -> Kernel {
        kernel.arg(Arg::Local(self.local_bytes(attention, pass)))
    }
}
