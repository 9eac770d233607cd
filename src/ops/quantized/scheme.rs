//! What all operations on quantised weights share: the scheme, its operands, and their plain meaning.

use serde::{Deserialize, Serialize};

use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::map;
use crate::engines::matrix::{LEAST_BLOCK, PANEL_ROWS, Quantized};
use crate::error::{Result, ensure, ensure_fits, invalid};
use crate::plan::{Declared, HostTensors, Kernel, Operand, PlanBuilder, Random, Role, Values, View};
use crate::shape::element_count;

const LARGEST_BLOCK: usize = 1 << 16;
const WORD_BYTES: usize = size_of::<u32>();

pub const CODES: Declared = Declared::input("codes").fixed_dtype();
pub const SCALES: Declared = Declared::input("scales").fixed_dtype().taking(DType::COMMON_FLOATS);
pub const ZERO_POINTS: Declared = Declared::input("zero_points").fixed_dtype().optional();

/// The shape of some weights, and how they are quantised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scheme {
    pub rows: usize,
    pub depth: usize,
    pub bits: usize,
    pub block: usize,
    pub zero_points: bool,
}

/// GGUF's block, which a problem has unless it says otherwise.
pub fn usual_block() -> usize {
    32
}

impl Scheme {
    /// Checks a problem's fields of these names.
    pub fn new([rows, depth]: [usize; 2], bits: usize, block: usize, zero_points: bool) -> Result<Self> {
        ensure!(rows > 0 && depth > 0, "w {:?} has an empty axis", [rows, depth]);
        ensure!([4, 8].contains(&bits), "bits must be 4 or 8, not {bits}");
        ensure!(
            block.is_power_of_two() && (LEAST_BLOCK..=LARGEST_BLOCK).contains(&block),
            "block must be a power of two from {LEAST_BLOCK} to {LARGEST_BLOCK}, not {block}"
        );
        element_count(&[rows, depth]).map_err(|error| invalid!("{error} of w"))?;
        Ok(Self { rows, depth, bits, block, zero_points })
    }

    pub(super) fn sample(random: &mut Random) -> Self {
        let depth = if random.bool() { 32 * random.usize(1..12) } else { random.usize(1..300) };
        let (bits, block) = ([4, 8][random.usize(..2)], [16, 32, 32, 128][random.usize(..4)]);
        Self { rows: random.usize(1..150), depth, bits, block, zero_points: random.u8(..3) == 0 }
    }

    /// A small shape that ends inside a panel, and inside a block if `w` does.
    pub(super) fn ragged([rows, depth]: [usize; 2]) -> [usize; 2] {
        [rows.min(rows % 32 + 68), depth.min(depth % 128 + 256)]
    }

    pub fn blocks(&self) -> usize {
        self.depth.div_ceil(self.block)
    }

    pub fn block_bytes(&self) -> usize {
        self.block * self.bits / 8
    }

    pub(super) fn middle_code(&self) -> usize {
        1 << (self.bits - 1)
    }

    /// `codes`, `scales`, and `zero_points` if there are any.
    pub(super) fn operands(&self, role: Role, scales: DType) -> Result<Vec<Operand>> {
        let (panels, blocks) = (self.rows.div_ceil(PANEL_ROWS), self.blocks());
        let codes = [panels, blocks, self.block_bytes() / WORD_BYTES, PANEL_ROWS, WORD_BYTES];
        let of_blocks = |name, dtype| Operand::new(role, name, dtype, &[panels, blocks, PANEL_ROWS]);
        let mut operands = vec![Operand::new(role, "codes", DType::U8, &codes)?, of_blocks("scales", scales)?];
        if self.zero_points {
            operands.push(of_blocks("zero_points", DType::U8)?.values(Values::Below(1 << self.bits)));
        }
        Ok(operands)
    }

    /// The codes and their meaning. `place` gives the view of each operand that kernels are to use.
    pub(super) fn views(&self, mut place: impl FnMut(&str) -> Result<View>) -> Result<(View, Quantized)> {
        let zero_points = self.zero_points.then(|| place("zero_points")).transpose()?.map(|view| view.buffer);
        Ok((place("codes")?, Quantized { bits: self.bits, block: self.block, scales: place("scales")?, zero_points }))
    }

    /// The same, for kernels that read vectors: an operand that is not aligned is copied first.
    pub(super) fn aligned_views(&self, plan: &mut PlanBuilder<'_>) -> Result<(View, Quantized)> {
        self.views(|name| {
            let given = plan.operand(name)?;
            if given.spec.is_aligned() {
                return Ok(given);
            }
            let copy = plan.scratch(given.spec.dtype(), given.spec.shape())?;
            map::copy(plan, &given, &copy).map(|()| copy)
        })
    }

    /// The index of a block's scale and zero point.
    pub fn block_index(&self, row: usize, block: usize) -> usize {
        (row / PANEL_ROWS * self.blocks() + block) * PANEL_ROWS + row % PANEL_ROWS
    }

    /// The index of a weight's byte among the codes, and the bits below it there.
    pub fn code_place(&self, row: usize, depth: usize) -> (usize, usize) {
        let (byte, row_words) = (depth * self.bits / 8, self.blocks() * self.block_bytes() / WORD_BYTES);
        let word = (row / PANEL_ROWS * row_words + byte / WORD_BYTES) * PANEL_ROWS + row % PANEL_ROWS;
        (word * WORD_BYTES + byte % WORD_BYTES, depth * self.bits % 8)
    }

    /// The weight at each row and depth, for a reference.
    pub(super) fn weights(self, inputs: &HostTensors) -> impl Fn(usize, usize) -> f64 + Copy {
        let [codes, scales, zero_points] = ["codes", "scales", "zero_points"].map(|name| inputs.get(name));
        move |row, depth| {
            let ((byte, skipped), block) = (self.code_place(row, depth), self.block_index(row, depth / self.block));
            let code = (codes[byte] as usize >> skipped) % (1 << self.bits);
            (code as f64 - zero_points.get(block).copied().unwrap_or(self.middle_code() as f64)) * scales[block]
        }
    }
}

/// The parameters of a kernel whose items share nothing.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Items {
    group_size: usize,
}

impl Items {
    pub(super) fn default_for(device: &DeviceInfo) -> Self {
        Self { group_size: device.max_group_size.min(if device.is_cpu() { 64 } else { 256 }) }
    }

    pub(super) fn space() -> Vec<Self> {
        [256, 64].map(|group_size| Self { group_size }).into()
    }

    pub(super) fn launch(self, plan: &mut PlanBuilder<'_>, kernel: Kernel, items: usize) -> Result<()> {
        ensure_fits!(self.group_size > 0, "group_size must be at least 1");
        plan.launch(kernel.size("items", items), items.div_ceil(self.group_size), self.group_size)
    }
}
