//! Quantised weights as kernels read them. `cl_kernels/matrix/quantized.cl` has the picture.

use crate::plan::{Buffer, Kernel, View, cl_source};

pub const QUANTIZED_SOURCE: &str = cl_source!("matrix/quantized.cl");

/// The rows whose words lie side by side.
pub const PANEL_ROWS: usize = 32;

/// The least block. A thin product takes this many depths at a time, with one scale.
pub const LEAST_BLOCK: usize = 16;

/// What the codes of a quantised factor mean. The tensors are dense and aligned.
#[derive(Clone, Debug)]
pub struct Quantized {
    pub bits: usize,
    pub block: usize,
    /// [panels, blocks, `PANEL_ROWS`].
    pub scales: View,
    pub zero_points: Option<Buffer>,
}

impl Quantized {
    pub fn word_codes(&self) -> usize {
        u32::BITS as usize / self.bits
    }

    /// The bytes of one weight, with its share of its block's numbers.
    pub(super) fn weight_bytes(&self) -> f64 {
        let block_bytes = self.scales.spec.dtype().size() + usize::from(self.zero_points.is_some());
        self.bits as f64 / 8.0 + block_bytes as f64 / self.block as f64
    }

    /// Adds what [`QUANTIZED_SOURCE`] needs, and `SCALE_PARAMETERS`. The kernel reads `lanes` rows together.
    pub fn bind(&self, kernel: Kernel, lanes: usize) -> Kernel {
        let (panels, blocks) = (self.scales.spec.shape()[0], self.scales.spec.shape()[1]);
        kernel
            .define("CODE_BITS", self.bits)
            .define("CODE_LANES", lanes)
            .define("HAS_ZERO_POINTS", self.zero_points.is_some())
            .dtype("SCALE_TYPE", self.scales.spec.dtype())
            .size("padded_rows", panels * PANEL_ROWS)
            .size("row_words", blocks * self.block / self.word_codes())
            .size("row_scales", blocks)
            .size("block_shift", self.block.ilog2())
            .buffer(self.scales.buffer)
            .buffer(self.zero_points.unwrap_or(Buffer::NONE))
    }
}
