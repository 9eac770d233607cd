//! Quantised weights: GGUF's bytes, every core, and refusals.

use std::collections::BTreeMap;

use clprim::internal::ops;
use clprim::internal::plan::Planner;
use clprim::*;
use serde_json::{Value, json};

use crate::common::{DEVICES, check, check_random, device, refusal};

/// What `tests/fixtures/make_gguf.py` writes.
fn gguf() -> BTreeMap<String, Tensor> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/gguf.safetensors");
    load_safetensors(device(), path).unwrap().into_iter().collect()
}

#[test]
fn weights_are_rounded_and_read_as_gguf_does() {
    let file = gguf();
    for (name, quantization) in [("Q8_0", Quantization::Q8_0), ("Q4_0", Quantization::Q4_0)] {
        let bytes = file[name].to_bytes().unwrap();
        let rounded = QuantizedWeights::quantize(&file["w"], quantization).unwrap();
        assert!(rounded.to_gguf().unwrap() == bytes, "{name}");

        let imported = QuantizedWeights::from_gguf(&file[name], quantization).unwrap();
        assert_eq!((imported.shape(), imported.quantization()), ([35, 64], quantization));
        // The rows are padded from 35 to 64.
        assert_eq!(imported.bytes(), bytes.len() / 35 * 64);
        let weights = imported.dequantize(DType::F32).unwrap().to_vec::<f32>().unwrap();
        assert!(weights == file[&format!("{name} weights")].to_vec::<f32>().unwrap(), "{name}");
    }
}

#[test]
fn a_bad_index_is_reported_and_not_followed() {
    let device = DeviceOptions::from_env().without_profile().open().unwrap();
    let w = QuantizedWeights::quantize(&Tensor::full(&device, &[3, 32], 2.0f32).unwrap(), Quantization::Q4_0).unwrap();
    let y = QuantizedEmbedding::new().apply(&w, &Tensor::from_slice(&device, &[2], &[2i64, 3]).unwrap()).unwrap();
    assert!(matches!(device.synchronize(), Err(Error::Fault(_))));
    let y = y.to_vec::<f32>().unwrap();
    assert!(y[..32] == [2.0; 32] && y[32..].iter().all(|value| value.is_nan()), "{y:?}");
}

/// A product that ends inside a panel, a block and a word.
fn ragged(rows: usize, bits: usize, algorithm: &str) -> Value {
    json!({"op": "quantized_gemm", "a": [rows, 203], "w": [101, 203], "bits": bits, "block": 64, "bias": true,
        "zero_points": bits == 4, "algorithm": algorithm})
}

#[test]
fn both_schedules_read_quantised_weights() {
    for (rows, bits, algorithm, device) in
        [(1, 8, "thin", 0), (33, 4, "vector", 0), (3, 4, "thin", 1), (33, 8, "tiled", 1)]
    {
        check(&DEVICES[device], &ragged(rows, bits, algorithm), 0);
    }
}

#[test]
#[ignore = "compiles the other cores; `make test-long` runs it"]
fn long_other_cores_and_shapes_read_quantised_weights() {
    check(&DEVICES[1], &ragged(33, 4, "registers"), 0);
    check_random("quantized_gemm", 2);
}

#[test]
fn a_gpu_streams_the_weights_for_a_token_and_feeds_its_unit_for_a_prompt() {
    for name in ["nvidia-sm80", "amd-gfx1100", "intel-b580"] {
        let gpu = DeviceInfo::described(name).unwrap();
        for (rows, dtype, algorithm) in
            [(1, "f32", "thin"), (1, "f16", "thin"), (512, "f32", "tiled"), (512, "bf16", "units")]
        {
            let problem =
                json!({"op": "quantized_gemm", "a": [rows, 4096], "w": [4096, 4096], "bits": 4, "dtype": dtype});
            let plan = Planner::new(&gpu).plan(&ops::parse(&problem).unwrap()).unwrap();
            assert_eq!(plan.algorithm, algorithm, "{name}: {problem}");
        }
    }
}

#[test]
fn what_is_no_scheme_is_refused_by_name() {
    for (field, value, message) in [
        ("bits", json!(3), "bits must be 4 or 8, not 3"),
        ("block", json!(8), "block must be a power of two from 16 to 65536, not 8"),
        ("block", json!(48), "block must be a power of two"),
        ("w", json!([0, 203]), "w [0, 203] has an empty axis"),
        ("a", json!([2, 200]), "inner sizes differ"),
        ("pass", json!("backward"), "pass: quantized_gemm has no backward pass"),
    ] {
        let mut problem = ragged(1, 4, "thin");
        problem[field] = value;
        assert!(refusal(&problem).starts_with(message), "{}", refusal(&problem));
    }
    let bytes = |shape: &[usize]| Tensor::empty(device(), &TensorSpec::new(DType::U8, shape).unwrap()).unwrap();
    let scales = Tensor::empty(device(), &TensorSpec::new(DType::F32, &[2, 2]).unwrap()).unwrap();
    for (result, message) in [
        (QuantizedWeights::from_gguf(&bytes(&[2, 34]), Quantization::Q4_0), "no multiple of a block's 18"),
        (QuantizedWeights::from_gguf(&bytes(&[2, 34]), Quantization::new(4, 64)), "GGUF's blocks are Q8_0 or Q4_0"),
        (QuantizedWeights::from_gguf(&bytes(&[34]), Quantization::Q8_0), "blocks must have 2 axes"),
        (
            QuantizedWeights::from_nbits(&bytes(&[2, 2, 16]), &scales, None, 65, Quantization::Q4_0),
            "must have shape [2, 3, 16]",
        ),
        (QuantizedWeights::quantize(&bytes(&[2, 32]), Quantization::Q8_0), "not u8"),
    ] {
        let refusal = result.unwrap_err().to_string();
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn a_plan_refuses_weights_of_another_shape_that_take_the_same_room() -> Result<()> {
    let ones = |rows| Tensor::from_slice(device(), &[rows, 64], &vec![1f32; rows * 64]);
    let [three, two] = [3, 2].map(|rows| QuantizedWeights::quantize(&ones(rows)?, Quantization::Q4_0));
    let (indices, y) = (Tensor::from_slice(device(), &[1], &[2i64])?, ones(1)?);
    let plan = QuantizedEmbedding::new().plan_for(QuantizedEmbeddingArgs::new(&three?, &indices, &y))?;
    let message = plan.run(QuantizedEmbeddingArgs::new(&two?, &indices, &y)).unwrap_err().to_string();
    assert!(message.contains("are [2,64]") && message.contains("is for [3,64]"), "{message}");
    Ok(())
}
