//! Quantised tensors. Only `MatMulNBits` has a product of its own: the others' integers are multiplied as floats.

use super::convolution;
use super::operator::{Operator, Preview, many, one, other_dtypes};
use super::site::{Site, factor};
use crate::error::{ensure, ensure_fits};
use crate::onnx::values::Function::{Clamp, Max, Min, Other, Round};
use crate::onnx::values::{Call, Value};
use crate::{DType, Result};

/// An f32 holds the sum of so many products of 8-bit differences exactly.
const EXACT_DEPTH: usize = 256;

pub const OPERATORS: &[Operator] = &[
    one("ConvInteger", 2..=4, |site| exact_convolution(site, [0, 2, 1, 3])).with(convolution::PLAIN).since(10),
    one("DequantizeLinear", 2..=3, dequantize).with("axis:int block_size:int output_dtype:dtype"),
    many("DynamicQuantizeLinear", 1..=1, 3, quantize_by_range),
    one("MatMulInteger", 2..=4, |site| exact_product(site, [0, 2, 1, 3])).since(10),
    one("QLinearConv", 8..=9, requantized_convolution).with(convolution::PLAIN).since(10),
    one("QLinearMatMul", 8..=8, requantized_product).since(10),
    // `saturate` concerns only the 8-bit floats.
    one("QuantizeLinear", 2..=3, quantize)
        .with("axis:int block_size:int output_dtype:dtype precision:0|1 saturate:int"),
    // `accuracy_level` is the least precision that the model allows.
    one("com.microsoft.MatMulNBits", 3..=6, blocked_product)
        .with("K:count! N:count! accuracy_level:int bits:4|8 block_size:count!")
        .refusing(blocked_refusal)
        .since(1),
];

/// An input that has one element, one for each place along `axis`, or one for each block, made to broadcast to `x`.
fn spread(site: &Site<'_>, index: usize) -> Result<Value> {
    let x = site.x()?;
    let Some(given) = site.optional(index) else { return Value::real(DType::I32, 0.0) };
    match factor("block_size", site.int("block_size", 0), 0)? {
        _ if given.count() == 1 => given.reshape(&[]),
        0 => given.along(site.axis(1)?, x.rank()),
        block => given.repeat_each(site.axis(1)?, block)?.narrow(site.axis(1)?, 0, x.shape[site.axis(1)?]),
    }
}

fn centred(x: &Value, zero_point: &Value) -> Result<Value> {
    x.cast(DType::I32)?.minus(zero_point)?.cast(DType::F32)
}

fn dequantize(site: &Site<'_>) -> Result<Value> {
    let (x, scale) = (site.x()?, spread(site, 1)?);
    ensure_fits!(x.dtype.is_integer(), "{} is not supported", x.dtype);
    centred(x, &spread(site, 2)?)?.times(&scale)?.cast(site.dtype("output_dtype", scale.dtype))
}

/// Rounds half to even, adds the zero point and saturates.
fn codes(scaled: &Value, zero_point: &Value, dtype: DType) -> Result<Value> {
    ensure_fits!(matches!(dtype, DType::U8 | DType::I8), "quantising to {dtype} is not supported");
    scaled.apply(Round, &[])?.plus(zero_point)?.cast(dtype)
}

fn quantize(site: &Site<'_>) -> Result<Value> {
    let dtype = site.optional(2).map_or(site.dtype("output_dtype", DType::U8), |zero_point| zero_point.dtype);
    codes(&site.x()?.widened()?.over(&spread(site, 1)?)?, &spread(site, 2)?, dtype)
}

fn quantize_by_range(site: &Site<'_>) -> Result<Vec<Value>> {
    let x = site.x()?;
    let end = |name, function| x.reshape(&[x.count()])?.reduce(name, &[0])?.reshape(&[])?.apply_with(function, &[0.0]);
    let (least, most) = (end("min", Min)?, end("max", Max)?);
    let scale = most.apply(Other("$0 == $1 ? 1 : ($0 - $1) / 255"), &[&least])?;
    let zero_point =
        least.scaled(-1.0)?.over(&scale)?.apply_with(Clamp, &[0.0, 255.0])?.apply(Round, &[])?.cast(DType::U8)?;
    Ok(vec![codes(&x.over(&scale)?, &zero_point, DType::U8)?, scale, zero_point])
}

/// An input with one element, or with one for each row of the left factor.
fn for_rows(site: &Site<'_>, index: usize) -> Result<Value> {
    match site.optional(index) {
        None => Value::real(DType::I32, 0.0),
        Some(given) if given.rank() == 1 && given.count() > 1 => given.unsqueeze(1),
        Some(given) => Ok(given.clone()),
    }
}

/// The i32 product, for factors and zero points at these inputs.
fn exact_product(site: &Site<'_>, [a, a_zero, b, b_zero]: [usize; 4]) -> Result<Value> {
    let a = centred(site.input(a)?, &for_rows(site, a_zero)?)?;
    let b = centred(site.input(b)?, site.optional(b_zero).unwrap_or(&Value::real(DType::I32, 0.0)?))?;
    let (a_axis, b_axis) = (a.axis(-1)?, b.axis(if b.rank() > 1 { -2 } else { -1 })?);
    let depth = a.shape[a_axis];
    ensure!(depth == b.shape[b_axis] && depth <= 1 << 20, "cannot multiply {:?} by {:?}", a.shape, b.shape);
    let part = |start: usize| {
        let count = EXACT_DEPTH.min(depth - start);
        a.narrow(a_axis, start, count)?.product(&b.narrow(b_axis, start, count)?)?.cast(DType::I32)
    };
    (EXACT_DEPTH..depth).step_by(EXACT_DEPTH).try_fold(part(0)?, |sum, start| sum.plus(&part(start)?))
}

fn requantized_product(site: &Site<'_>) -> Result<Value> {
    let scale = for_rows(site, 1)?.widened()?.times(site.input(4)?)?.over(site.input(6)?)?;
    let zero_point = site.input(7)?;
    codes(&exact_product(site, [0, 2, 3, 5])?.cast(DType::F32)?.times(&scale)?, zero_point, zero_point.dtype)
}

/// The i32 convolution, for an image, a filter and zero points at these inputs.
fn exact_convolution(site: &Site<'_>, [x, x_zero, w, w_zero]: [usize; 4]) -> Result<Value> {
    let zero = Value::real(DType::I32, 0.0)?;
    let (x, w) = (centred(site.input(x)?, &site.optional(x_zero).unwrap_or(&zero).reshape(&[])?)?, site.input(w)?);
    let w = centred(w, &site.optional(w_zero).unwrap_or(&zero).along(0, w.rank())?)?;
    // This checks the shapes.
    convolution::plain(site, &x, &w)?.result()?;
    let (channels, taps) = (w.shape[1], w.shape[2..].iter().product::<usize>());
    ensure_fits!(taps <= EXACT_DEPTH && channels <= 1 << 16, "a filter of shape {:?} is not supported", w.shape);
    let (groups, each) = (factor("group", site.int("group", 1), 1)?, EXACT_DEPTH / taps);
    let part = |start: usize| {
        let count = each.min(channels - start);
        let some = x.regroup(1..2, &[groups, channels])?.narrow(2, start, count)?.regroup(1..3, &[groups * count])?;
        convolution::plain(site, &some, &w.narrow(1, start, count)?)?
            .field("direct_sums", true)
            .result()?
            .cast(DType::I32)
    };
    (each..channels).step_by(each).try_fold(part(0)?, |sum, start| sum.plus(&part(start)?))
}

fn requantized_convolution(site: &Site<'_>) -> Result<Value> {
    let (sums, zero_point) = (exact_convolution(site, [0, 2, 3, 5])?, site.input(7)?.reshape(&[])?);
    let each = |index| site.input(index)?.along(1, sums.rank());
    let biased = if site.optional(8).is_some() { sums.plus(&each(8)?)? } else { sums.clone() };
    let scale = each(1)?.times(&each(4)?)?.over(&each(6)?)?;
    codes(&biased.cast(DType::F32)?.times(&scale)?, &zero_point, zero_point.dtype)
}

fn blocked_refusal(preview: &Preview<'_>) -> Option<String> {
    let block = preview.node.int("block_size", 16);
    let faults = [
        other_dtypes(preview),
        preview.dtype(3).filter(|&dtype| dtype != DType::U8).map(|dtype| format!("zero points of {dtype}")),
        preview.node.has_input(4).then(|| "g_idx".into()),
        (!(4..=16).any(|power| block == 1 << power)).then(|| format!("block_size = {block}")),
    ];
    faults.into_iter().flatten().reduce(|all, fault| format!("{all} and {fault}"))
}

fn blocked_product(site: &Site<'_>) -> Result<Value> {
    let (a, rows, depth, block) = (site.x()?, site.count("N")?, site.count("K")?, site.count("block_size")?);
    let (bits, blocks) = (site.int("bits", 4) as usize, depth.div_ceil(block));
    let zero_points = site.optional(3);
    let scheme = |op| {
        let call = Call::new(op).field("w", [rows, depth]).field("bits", bits).field("block", block);
        call.field("zero_points", zero_points.is_some())
    };
    let scales = site.input(2)?.reshape(&[rows, blocks])?;
    let mut import = scheme("import_nbits").operand("row_scales", &scales);
    import = import.operand("row_codes", &site.input(1)?.reshape(&[rows, blocks, block * bits / 8])?);
    let mut names = &["codes", "scales", "zero_points"][..];
    match zero_points {
        Some(points) => {
            import = import.operand("row_zero_points", &points.reshape(&[rows, (blocks * bits).div_ceil(8)])?)
        }
        None => names = &names[..2],
    }
    let weights = import.results(names)?;
    let product = scheme("quantized_gemm").shaped("a", &a.flatten(a.axis(-1)?)?);
    let product = names.iter().zip(&weights).fold(product, |call, (name, part)| call.operand(name, part));
    let y = product.result()?.regroup(0..1, &a.shape[..a.rank() - 1])?;
    site.optional(5).map_or(Ok(y.clone()), |bias| y.plus(bias))
}
