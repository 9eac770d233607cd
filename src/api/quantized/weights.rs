//! Quantised weights on a device, and the ways to make them.

use crate::api::family;
use crate::api::specs::{Describe, Specs};
use crate::api::traits::Options;
use crate::dtype::DType;
use crate::error::{Result, ensure, invalid};
use crate::ops::quantized::{FLOATS, GGUF, NBITS, Scheme, WritingFields};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Bindings, Tensor};

/// The bits of each weight's code, and the neighbouring weights of a row that share a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quantization {
    bits: usize,
    block: usize,
}

impl Quantization {
    /// GGUF's Q8_0: 8 bits, in blocks of 32.
    pub const Q8_0: Self = Self::new(8, 32);
    /// GGUF's Q4_0: 4 bits, in blocks of 32.
    pub const Q4_0: Self = Self::new(4, 32);

    /// `bits` is 4 or 8, and `block` a power of two from 16 to 65,536. Others are refused when weights are made.
    pub const fn new(bits: usize, block: usize) -> Self {
        Self { bits, block }
    }

    /// The bits of each code.
    pub const fn bits(self) -> usize {
        self.bits
    }

    /// The weights that share a scale.
    pub const fn block(self) -> usize {
        self.block
    }
}

/// A linear layer's `[out, in]` weights, or an embedding's table, as codes: weight = (code − zero point) · scale.
///
/// They are a snapshot of what they were made from, and serve any number of rows. Clones are cheap.
///
/// ```
/// use clprim::{Device, Quantization, QuantizedGemm, QuantizedWeights, Tensor};
///
/// let device = Device::best()?;
/// let w = QuantizedWeights::quantize(&Tensor::full(&device, &[3, 64], 0.5f32)?, Quantization::Q4_0)?;
/// let y = QuantizedGemm::new().apply(&Tensor::full(&device, &[1, 64], 2.0f32)?, &w)?;
/// assert_eq!(y.to_vec::<f32>()?, [64.0; 3]);
/// # Ok::<(), clprim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct QuantizedWeights {
    pub(super) scheme: Scheme,
    pub(super) codes: Tensor,
    scales: Tensor,
    zero_points: Option<Tensor>,
}

impl QuantizedWeights {
    /// Rounds `w`, `[rows, depth]`, on its device, as GGUF does. The scales are f16, so they must stay under 65,520.
    pub fn quantize(w: &Tensor, quantization: Quantization) -> Result<Self> {
        Self::write::<FLOATS>(Bindings::default().tensor("w", w), w, matrix_shape("w", w)?, quantization)
    }

    /// Takes a tensor of a GGUF file, exactly. `blocks` is its bytes, as u8 `[rows, bytes of a row]`.
    pub fn from_gguf(blocks: &Tensor, quantization: Quantization) -> Result<Self> {
        let ([rows, bytes], size) = (matrix_shape("blocks", blocks)?, gguf_block_bytes(quantization)?);
        ensure!(
            bytes.is_multiple_of(size),
            "a row of blocks has {bytes} bytes, which is no multiple of a block's {size}"
        );
        let shape = [rows, bytes / size * quantization.block];
        Self::write::<GGUF>(Bindings::default().tensor("blocks", blocks), blocks, shape, quantization)
    }

    /// Takes the weights of ONNX's `MatMulNBits`, exactly. A row has `depth` weights, in as many blocks as those need.
    ///
    /// `codes` is u8 `[rows, blocks, bytes of a block]`, and `scales` is f32, f16 or bf16 `[rows, blocks]`.
    /// `zero_points` is u8 `[rows, bytes]`, packed as the codes are; without it, each is the middle code, 8 or 128.
    pub fn from_nbits(
        codes: &Tensor,
        scales: &Tensor,
        zero_points: Option<&Tensor>,
        depth: usize,
        quantization: Quantization,
    ) -> Result<Self> {
        let inputs = Bindings::default().tensor("row_codes", codes).tensor("row_scales", scales);
        let inputs = zero_points.into_iter().fold(inputs, |inputs, points| inputs.tensor("row_zero_points", points));
        Self::write::<NBITS>(inputs, codes, [matrix_shape("scales", scales)?[0], depth], quantization)
    }

    fn write<const SOURCE: usize>(
        inputs: Bindings<'_>,
        first: &Tensor,
        shape: [usize; 2],
        Quantization { bits, block }: Quantization,
    ) -> Result<Self> {
        let given: Vec<_> = inputs.tensors.iter().map(|&(name, tensor)| (name, tensor.spec())).collect();
        let scheme = Scheme::new(shape, bits, block, given.iter().any(|(name, _)| *name == "row_zero_points"))?;
        let options = Writer::<SOURCE>(scheme);
        let problem = options.problem_for(&given, false)?;
        let output = |name| Tensor::empty(first.device(), &problem.view(name)?.spec);
        let zero_points = scheme.zero_points.then(|| output("zero_points")).transpose()?;
        let weights = Self { scheme, codes: output("codes")?, scales: output("scales")?, zero_points };
        let mut all = weights.bindings();
        all.tensors.extend(inputs.tensors.iter().copied());
        family::run(&options, &all)?;
        drop(all);
        Ok(weights)
    }

    pub(super) fn bindings(&self) -> Bindings<'_> {
        let bindings = Bindings::default().tensor("codes", &self.codes).tensor("scales", &self.scales);
        self.zero_points.iter().fold(bindings, |bindings, points| bindings.tensor("zero_points", points))
    }

    /// `[rows, depth]`.
    pub fn shape(&self) -> [usize; 2] {
        [self.scheme.rows, self.scheme.depth]
    }

    /// How they are quantised.
    pub fn quantization(&self) -> Quantization {
        Quantization::new(self.scheme.bits, self.scheme.block)
    }

    /// The bytes that they take on the device.
    pub fn bytes(&self) -> usize {
        self.bindings().tensors.iter().map(|(_, tensor)| tensor.spec().span_bytes()).sum()
    }

    /// Waits for them, and gives their bytes as a GGUF file holds them. They must be Q8_0 or Q4_0.
    pub fn to_gguf(&self) -> Result<Vec<u8>> {
        let (scheme @ Scheme { rows, depth, bits, block, .. }, size) =
            (self.scheme, gguf_block_bytes(self.quantization())?);
        ensure!(
            !scheme.zero_points && self.scales.dtype() == DType::F16 && depth.is_multiple_of(block),
            "GGUF has whole blocks, f16 scales and no zero points, and these weights do not"
        );
        let (codes, scales) = (self.codes.to_bytes()?, self.scales.to_vec::<half::f16>()?);
        let mut bytes = Vec::with_capacity(rows * scheme.blocks() * size);
        for (row, number) in (0..rows).flat_map(|row| (0..scheme.blocks()).map(move |number| (row, number))) {
            let code = |at: usize| {
                let (byte, skipped) = scheme.code_place(row, number * block + at);
                codes[byte] >> skipped
            };
            bytes.extend(scales[scheme.block_index(row, number)].to_le_bytes());
            let byte = |at| if bits == 8 { code(at) ^ 0x80 } else { (code(at) & 0xf) | (code(at + block / 2) << 4) };
            bytes.extend((0..scheme.block_bytes()).map(byte));
        }
        Ok(bytes)
    }
}

/// Weights of another shape or quantisation can have tensors of the same specs, since those are padded.
pub(super) fn check_scheme(Scheme { rows, depth, bits, block, .. }: Scheme, problem: &Problem) -> Result<()> {
    let [w, planned_bits, planned_block] = ["w", "bits", "block"].map(|name| &problem.fields()[name]);
    ensure!(
        w[0] == rows && w[1] == depth && *planned_bits == bits && *planned_block == block,
        "the weights are [{rows},{depth}] of {bits} bits in blocks of {block}, but the plan is for {w} of \
         {planned_bits} bits in blocks of {planned_block}"
    );
    Ok(())
}

fn matrix_shape(name: &str, tensor: &Tensor) -> Result<[usize; 2]> {
    tensor.shape().try_into().map_err(|_| invalid!("{name} must have 2 axes, not the shape {:?}", tensor.shape()))
}

fn gguf_block_bytes(quantization: Quantization) -> Result<usize> {
    let is_gguf = [Quantization::Q8_0, Quantization::Q4_0].contains(&quantization);
    ensure!(is_gguf, "GGUF's blocks are Q8_0 or Q4_0, not {quantization:?}");
    Ok(size_of::<half::f16>() + quantization.block * quantization.bits / 8)
}

#[derive(Hash)]
struct Writer<const SOURCE: usize>(Scheme);

impl<const SOURCE: usize> Describe for Writer<SOURCE> {
    fn interface(&self) -> &'static Interface {
        Interface::of::<WritingFields<SOURCE>>()
    }

    fn problem(&self, _: Specs<'_>, settings: Settings) -> Result<Problem> {
        let Scheme { rows, depth, bits, block, zero_points } = self.0;
        crate::ops::problem(WritingFields::<SOURCE> { w: [rows, depth], bits, block, zero_points }, settings)
    }
}
