//! The parameters of `attention/vector_decoding.cl`.

use serde::{Deserialize, Serialize};

use super::Attention;
use super::schedule::{Core, Division, LANES_SOURCE, OPERANDS_SOURCE, Pass, Rows};
use crate::device_info::DeviceInfo;
use crate::engines::activation::ACTIVATION_SOURCE;
use crate::error::{Result, ensure_fits};
use crate::plan::{Kernel, Problem, Schedule, cl_source};

/// The most queries that one work-item takes.
const MOST_ROWS: usize = 8;

/// As `BLOCK` in the kernel.
const BLOCK: usize = 64;

/// Bounds the code that the kernel unrolls.
const MOST_DEPTH: usize = 1024;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VectorDecoding {
    width: usize,
    splits: usize,
}

/// The widest vector that both depths are made of, or 0 if there is none or they are too deep.
fn widest(attention: &Attention) -> usize {
    let depths = [attention.key_depth, attention.value_depth];
    let divides = |width: &usize| depths.iter().all(|depth| depth % width == 0 && (1..=MOST_DEPTH).contains(depth));
    [16, 8, 4].into_iter().find(divides).unwrap_or(0)
}

impl VectorDecoding {
    /// Nothing, unless this is a forward pass whose rows are made of whole vectors.
    pub fn default_for(attention: &Attention, problem: &Problem, device: &DeviceInfo) -> Option<Self> {
        let width = widest(attention).min(device.vector_width.max(4));
        let splits = attention.splits(problem, attention.query_rows().div_ceil(MOST_ROWS), 4 * device.cores(), 512);
        (width > 0 && !problem.settings().is_backward()).then_some(Self { width, splits })
    }

    /// Whether the queries of a key head would leave half the lanes of `vector` idle.
    pub fn suits(attention: &Attention, device: &DeviceInfo) -> bool {
        attention.query_rows() <= MOST_ROWS.min(device.vector_width / 2)
    }

    pub fn variations(self) -> Vec<Self> {
        [self.splits, 1, self.splits * 2].map(|splits| Self { splits, ..self }).into()
    }
}

impl Core for VectorDecoding {
    const SCHEDULE: Schedule = Schedule::Vector;

    fn splits(&self) -> usize {
        self.splits
    }

    fn kernel(&self, attention: &Attention, pass: Pass, Rows { dtype, .. }: Rows) -> Result<(Kernel, Division)> {
        let width = self.width;
        ensure_fits!(pass == Pass::Forward, "vector_decoding has no backward pass");
        let fits = [4, 8, 16].contains(&width) && width <= widest(attention);
        ensure_fits!(
            fits,
            "vector_decoding needs depths of up to {MOST_DEPTH} that are multiples of its width {width}"
        );
        let rows = attention.query_rows().clamp(1, MOST_ROWS);
        let [key_vectors, value_vectors] = [attention.key_depth, attention.value_depth].map(|depth| depth / width);
        // A processor with 16 lanes has 32 registers, and others have 16.
        let sums = if width == 16 { 24 } else { 12 };
        let chunk = (1..=sums / rows).rfind(|chunk| value_vectors % chunk == 0).unwrap_or(1);
        let sources = [ACTIVATION_SOURCE, LANES_SOURCE, OPERANDS_SOURCE, cl_source!("attention/vector_decoding.cl")];
        let kernel = Kernel::new("attention_vector_decoding", dtype, &sources)
            .define("WIDTH", width)
            .define("ROWS", rows)
            .define("KEY_VECTORS", key_vectors)
            .define("VALUE_VECTORS", value_vectors)
            .define("CHUNK", chunk)
            .declares_local(4 * rows * (width * (key_vectors + value_vectors + BLOCK) + BLOCK));
        Ok((kernel, Division { group_size: 1, own_rows: rows, stream_rows: BLOCK, slice_depth: usize::MAX }))
    }
}
