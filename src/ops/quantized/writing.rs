//! Makes quantised weights: from floats, from GGUF's blocks, or from the tensors of ONNX's `MatMulNBits`.

use half::f16;
use serde::{Deserialize, Serialize};

use super::scheme::{CODES, Items, SCALES, Scheme, ZERO_POINTS, usual_block};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::engines::map;
use crate::engines::matrix::{PANEL_ROWS, QUANTIZED_SOURCE};
use crate::error::{Result, ensure};
use crate::plan::{
    Buffer, Declared, Fields, HostTensors, Kernel, Operand, Operation, PlanBuilder, Problem, Random, Reference, Role,
    Settings, Signature, Values, cl_source,
};

/// The sources. Each has its operation, its first input and its define.
pub const FLOATS: usize = 0;
pub const GGUF: usize = 1;
pub const NBITS: usize = 2;
const SOURCES: [(&str, &str, &str); 3] = [
    ("quantize", "w", "SOURCE_FLOATS"),
    ("import_gguf", "blocks", "SOURCE_GGUF"),
    ("import_nbits", "row_codes", "SOURCE_NBITS"),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WritingFields<const SOURCE: usize> {
    pub w: [usize; 2],
    pub bits: usize,
    #[serde(default = "usual_block")]
    pub block: usize,
    #[serde(default)]
    pub zero_points: bool,
}

pub struct Writing {
    source: usize,
    scheme: Scheme,
}

const fn written(declared: Declared) -> Declared {
    Declared { role: Role::Output, ..declared }
}

impl<const SOURCE: usize> Fields for WritingFields<SOURCE> {
    const OP: &'static str = SOURCES[SOURCE].0;
    const OPERANDS: &'static [Declared] = match SOURCE {
        FLOATS => &[Declared::input("w"), written(CODES), written(SCALES)],
        GGUF => &[Declared::input("blocks").fixed_dtype(), written(CODES), Declared::output("scales").fixed_dtype()],
        _ => &[
            Declared::input("row_codes").fixed_dtype(),
            Declared::input("row_scales"),
            Declared::input("row_zero_points").fixed_dtype().optional(),
            written(CODES),
            Declared::output("scales"),
            written(ZERO_POINTS),
        ],
    };
    const HAS_BACKWARD: bool = false;
    type Operation = Writing;

    fn validate(&mut self, _: &Settings) -> Result<Writing> {
        let scheme = Scheme::new(self.w, self.bits, self.block, self.zero_points)?;
        ensure!(SOURCE == NBITS || !self.zero_points, "zero_points: {} gives none", Self::OP);
        ensure!(
            SOURCE != GGUF || self.block == usual_block() && scheme.depth.is_multiple_of(self.block),
            "GGUF has whole blocks of 32, but block is {} and w is {:?}",
            self.block,
            self.w
        );
        Ok(Writing { source: SOURCE, scheme })
    }

    fn sample(random: &mut Random) -> Self {
        let Scheme { rows, depth, bits, block, zero_points } = Scheme::sample(random);
        let (depth, block) = if SOURCE == GGUF { (depth.next_multiple_of(32), usual_block()) } else { (depth, block) };
        Self { w: [rows, depth], bits, block, zero_points: zero_points && SOURCE == NBITS }
    }

    fn ragged(&self) -> Self {
        Self { w: Scheme::ragged(self.w), ..*self }
    }
}

/// One block, for the reference.
struct Block {
    scale: f64,
    zero_point: usize,
    codes: Vec<usize>,
}

impl Writing {
    /// GGUF's rounding is defined in f32.
    fn rounded_block(&self, inputs: &HostTensors, row: usize, block: usize) -> Block {
        let Scheme { depth, bits, block: length, .. } = self.scheme;
        let weights = inputs.get("w")[row * depth..][..depth].iter().skip(block * length).take(length);
        let mut weights: Vec<_> = weights.map(|&weight| weight as f32).collect();
        weights.resize(length, 0.0);
        let extreme =
            weights.iter().fold(0.0f32, |best, &weight| if weight.abs() > best.abs() { weight } else { best });
        let scale = if bits == 8 { extreme.abs() / 127.0 } else { extreme / -8.0 };
        let steps = weights.iter().map(|weight| if scale == 0.0 { 0.0 } else { weight * scale.recip() });
        let codes = steps.map(|steps| if bits == 8 { steps.round() + 128.0 } else { (steps + 8.5).min(15.0) } as usize);
        Block { scale: scale.into(), zero_point: 0, codes: codes.collect() }
    }

    fn gguf_block(&self, inputs: &HostTensors, row: usize, block: usize) -> Block {
        let size = 2 + self.scheme.block_bytes();
        let bytes = &inputs.get("blocks")[(row * self.scheme.blocks() + block) * size..][..size];
        let (scale, bytes) =
            (f16::from_le_bytes([bytes[0] as u8, bytes[1] as u8]), bytes[2..].iter().map(|&byte| byte as usize));
        let codes = match self.scheme.bits {
            8 => bytes.map(|byte| (byte + 128) % 256).collect(),
            _ => bytes.clone().map(|byte| byte % 16).chain(bytes.map(|byte| byte / 16)).collect(),
        };
        Block { scale: scale.into(), zero_point: 0, codes }
    }

    fn nbits_block(&self, inputs: &HostTensors, row: usize, block: usize) -> Block {
        let (Scheme { bits, block: length, .. }, blocks) = (self.scheme, self.scheme.blocks());
        let field = |name, bit: usize| {
            inputs.get(name).get(bit / 8).map_or(0, |&byte| (byte as usize >> (bit % 8)) % (1 << bits))
        };
        Block {
            scale: inputs.get("row_scales")[row * blocks + block],
            zero_point: field("row_zero_points", row * (blocks * bits).next_multiple_of(8) + block * bits),
            codes: (0..length).map(|at| field("row_codes", ((row * blocks + block) * length + at) * bits)).collect(),
        }
    }
}

impl Operation for Writing {
    type Parameters = Items;

    fn signature(&self, settings: &Settings) -> Result<Signature> {
        let Scheme { rows, depth, bits, zero_points, .. } = self.scheme;
        let (blocks, block_bytes) = (self.scheme.blocks(), self.scheme.block_bytes());
        let bytes = |name, shape: &[usize]| Operand::input(name, DType::U8, shape);
        let mut operands = match self.source {
            FLOATS => vec![Operand::input("w", settings.dtype, &[rows, depth])?],
            // Larger bytes would make some of the scales NaN.
            GGUF => vec![bytes("blocks", &[rows, blocks * (2 + block_bytes)])?.values(Values::Below(0x7c))],
            _ => vec![
                bytes("row_codes", &[rows, blocks, block_bytes])?,
                Operand::input("row_scales", settings.dtype, &[rows, blocks])?,
            ],
        };
        if zero_points {
            operands.push(bytes("row_zero_points", &[rows, (blocks * bits).div_ceil(8)])?);
        }
        let scales = if self.source == NBITS { settings.dtype } else { DType::F16 };
        operands.extend(self.scheme.operands(Role::Output, scales)?);
        Ok(Signature::new(operands))
    }

    fn default(&self, _: &Problem, device: &DeviceInfo) -> Items {
        Items::default_for(device)
    }

    fn space(&self, _: &Problem, _: &DeviceInfo) -> Vec<Items> {
        Items::space()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, items: &Items) -> Result<()> {
        let (_, input, define) = SOURCES[self.source];
        let (source, (codes, meaning)) = (plan.operand(input)?, self.scheme.views(|name| plan.operand(name))?);
        // The kernel writes whole words.
        let words = if codes.spec.is_aligned() { codes.clone() } else { plan.scratch(DType::U8, codes.spec.shape())? };
        let optional = |name| plan.optional(name).map_or(Buffer::NONE, |view| view.buffer);
        let kernel = Kernel::new("quantized_write", DType::F32, &[QUANTIZED_SOURCE, cl_source!("quantized/write.cl")])
            .define(define, true)
            .dtype("SOURCE_TYPE", source.spec.dtype())
            .size("rows", self.scheme.rows)
            .size("depth", self.scheme.depth)
            .size("block", self.scheme.block)
            .divisor("blocks", self.scheme.blocks())
            .buffer(source.buffer)
            .buffer(optional("row_scales"))
            .buffer(optional("row_zero_points"))
            .buffer(words.buffer);
        items.launch(plan, meaning.bind(kernel, 1), meaning.scales.spec.len())?;
        if codes.spec.is_aligned() { Ok(()) } else { map::copy(plan, &words, &codes) }
    }

    fn reference<'a>(&'a self, _: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        let (scheme, middle) = (&self.scheme, self.scheme.middle_code());
        let (rows, blocks) = (scheme.rows.next_multiple_of(PANEL_ROWS), scheme.blocks());
        let mut codes = vec![0.0; rows * blocks * scheme.block_bytes()];
        let (mut scales, mut zero_points) = (vec![0.0; rows * blocks], vec![0.0; rows * blocks]);
        for (row, number) in (0..rows * blocks).map(|index| (index / blocks, index % blocks)) {
            let block = match self.source {
                _ if row >= scheme.rows => Block { scale: 0.0, zero_point: middle, codes: vec![middle; scheme.block] },
                FLOATS => self.rounded_block(inputs, row, number),
                GGUF => self.gguf_block(inputs, row, number),
                _ => self.nbits_block(inputs, row, number),
            };
            scales[scheme.block_index(row, number)] = block.scale;
            zero_points[scheme.block_index(row, number)] = block.zero_point as f64;
            for (at, code) in block.codes.into_iter().enumerate() {
                let (byte, skipped) = scheme.code_place(row, number * scheme.block + at);
                codes[byte] += (code << skipped) as f64;
            }
        }
        Reference::default().all("codes", codes).all("scales", scales).all("zero_points", zero_points)
    }
}
