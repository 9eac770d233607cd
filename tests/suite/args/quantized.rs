//! Quantised weights.

use clprim::*;

use super::Tensors;

/// The fixture's weights. They lie in panels, which `from_nbits` takes row by row.
fn weights(t: &Tensors, [rows, depth]: [usize; 2], quantization: Quantization) -> Result<QuantizedWeights> {
    let blocks = depth.div_ceil(quantization.block());
    let by_rows = |name: &str, axes: &[usize], shape: &[usize]| -> Result<Tensor> {
        let (moved, padded) = (t[name].permute(axes)?, [&[32 * t[name].shape()[0]], shape].concat());
        Tensor::from_bytes(moved.device(), &TensorSpec::new(moved.dtype(), &padded)?, &moved.to_bytes()?)?
            .slice(0, ..rows)
    };
    let codes = by_rows("codes", &[0, 3, 1, 2, 4], &[blocks, quantization.block() / 2])?;
    let zero_points = t.tensors.contains_key("zero_points").then(|| {
        let each = by_rows("zero_points", &[0, 2, 1], &[blocks])?.to_vec::<u8>()?;
        let pairs = each.chunks(blocks).flat_map(|row| row.chunks(2));
        let packed: Vec<_> = pairs.map(|pair| pair[0] + 16 * pair.get(1).unwrap_or(&0)).collect();
        Tensor::from_slice(codes.device(), &[rows, blocks.div_ceil(2)], &packed)
    });
    let scales = by_rows("scales", &[0, 2, 1], &[blocks])?;
    QuantizedWeights::from_nbits(&codes, &scales, zero_points.transpose()?.as_ref(), depth, quantization)
}

#[test]
fn quantized_product() -> Result<()> {
    let t = Tensors::of("quantized product");
    let w = weights(&t, [34, 40], Quantization::new(4, 16))?;
    let args = QuantizedGemmArgs::new(&t["a"], &w, &t["y"]).bias(&t["bias"]).residual(&t["residual"]);
    QuantizedGemm::new().activation(Activation::Relu).scratch_limit(0).plan_for(args.clone())?.run(args)?;
    t.assert_right();
    Ok(())
}

#[test]
fn quantized_embedding() -> Result<()> {
    let t = Tensors::of("quantized embedding");
    let w = weights(&t, [5, 32], Quantization::Q4_0)?;
    let args = QuantizedEmbeddingArgs::new(&w, &t["indices"], &t["y"]);
    QuantizedEmbedding::new().plan_for(args.clone())?.run(args)?;
    t.assert_right();
    Ok(())
}
