mod complex;
mod gradient;
mod long_sums;
mod moving;
mod resampling;
mod writing;

use clprim::{
    Concatenate, ConcatenateBackwardArgs, DType, Embedding, EmbeddingBackwardArgs, Error, Gather, Pad, Tensor,
    TensorSpec,
};
use serde_json::json;

use crate::common::{DEVICES, check, check_random, device, refusal};

fn empty(shape: &[usize]) -> Tensor {
    Tensor::empty(device(), &TensorSpec::new(DType::F32, shape).unwrap()).unwrap()
}

#[test]
#[ignore = "compiles many kernels; `make test-long` runs it"]
fn long_random_problems_match_the_reference() {
    for op in ["concatenate", "pad", "interpolate", "gather", "embedding"] {
        check_random(op, 4);
    }
}

#[test]
fn every_mode_of_padding_has_its_gradient() {
    for mode in ["constant", "reflect", "replicate", "circular"] {
        for pass in ["forward", "backward"] {
            check(
                &DEVICES[2],
                &json!({"op": "pad", "x": [2, 4, 5], "padding": [[3, 3], [0, 2]], "mode": mode, "pass": pass}),
                0,
            );
        }
    }
}

#[test]
fn padding_keeps_infinities_and_the_sign_of_zero() {
    let x = Tensor::from_slice(device(), &[2], &[-0.0f32, f32::INFINITY]).unwrap();
    let y = Pad::new(&[[1, 0]]).value(f64::NEG_INFINITY).apply(&x).unwrap().to_vec::<f32>().unwrap();
    assert_eq!(format!("{y:?}"), "[-inf, -0.0, inf]");
}

#[test]
fn a_row_that_is_picked_very_often_is_summed_in_f32() {
    check(
        device(),
        &json!({"op": "embedding", "w": [2, 24], "indices": [5000], "pass": "backward", "dtype": "bf16"}),
        0,
    );
}

#[test]
fn an_index_out_of_range_is_reported_and_not_followed() {
    // A fault goes to the device's next wait, so this test has a device to itself.
    let device = clprim::DeviceOptions::from_env().without_profile().open().unwrap();
    let w = Tensor::from_slice(&device, &[2, 1], &[1.0f32, 2.0]).unwrap();
    let assert_reported = |bad: i64| {
        assert!(matches!(device.synchronize(), Err(Error::Fault(message)) if message.contains(&bad.to_string())));
    };
    for bad in [2, -1, 1 << 32, i64::MIN] {
        let indices = Tensor::from_slice(&device, &[2], &[bad, 1]).unwrap();
        let rows = Embedding::new().apply(&w, &indices).unwrap();
        assert_reported(bad);
        let picked = Gather::new().apply(&w.reshape(&[2]).unwrap(), &indices).unwrap();
        assert_reported(bad);
        for y in [&rows, &picked] {
            assert_eq!(format!("{:?}", y.to_vec::<f32>().unwrap()), "[NaN, 2.0]");
        }
        Embedding::new().backward().run(EmbeddingBackwardArgs::new(&indices, &w, &rows)).unwrap();
        assert_reported(bad);
        assert_eq!(rows.to_vec::<f32>().unwrap(), [0.0, 2.0]);
    }
}

#[test]
fn the_gradient_of_a_concatenation_is_its_pieces() {
    let (dy, left, right) =
        (Tensor::from_slice(device(), &[3], &[1.0f32, 2.0, 3.0]).unwrap(), empty(&[1]), empty(&[2]));
    Concatenate::new().backward().run(ConcatenateBackwardArgs::new(&dy, &[&left, &right])).unwrap();
    assert_eq!((left.to_vec::<f32>().unwrap(), right.to_vec::<f32>().unwrap()), (vec![1.0], vec![2.0, 3.0]));
    assert!(Concatenate::new().apply(&[]).is_err());
    assert!(Concatenate::new().apply(&[&left; 300]).unwrap_err().to_string().contains("256"));
}

#[test]
fn bad_problems_are_refused_by_name() {
    for (problem, words) in [
        (json!({"op": "concatenate", "inputs": [[2, 3], [3, 3]], "axis": 1}), "must match on every axis but 1"),
        (json!({"op": "pad", "x": [3], "padding": [[3, 0]], "mode": "reflect"}), "too long"),
        (json!({"op": "pad", "x": [3], "padding": [[1, 0], [1, 0]]}), "more axes"),
        (json!({"op": "interpolate", "x": [1, 1, 4, 4], "size": [0, 2]}), "size must be at least 1"),
        (json!({"op": "interpolate", "x": [1, 1, 4], "size": 2, "align_corners": true}), "needs the mode bilinear"),
        (json!({"op": "gather", "x": [2, 3], "indices": [3, 3], "axis": 1}), "must match x"),
        (json!({"op": "index_select", "x": [2, 3], "indices": [4, 3], "coordinates": true}), "1 to 2 coordinates"),
        (json!({"op": "index_put", "x": [2], "indices": [1], "combine": "max", "pass": "backward"}), "only replace"),
        (json!({"op": "embedding", "w": [2, 3], "indices": [1], "padding_idx": 2}), "padding_idx 2 is out of range"),
        (json!({"op": "embedding", "w": [2, 3], "indices": [1], "dtypes": {"y": "i32"}}), "only floats can differ"),
        (json!({"op": "concatenate", "inputs": [[1], [1]], "axis": 0, "dtype": "u8", "dtypes": {"x1": "i64"}}), "hold"),
        (json!({"op": "pad", "x": [3], "padding": [[-2, -2]]}), "crops more"),
        (json!({"op": "masked_fill", "x": [3], "mask": [2, 3]}), "does not broadcast"),
        (json!({"op": "masked_fill", "x": [3], "mask": [3], "value": 256, "dtype": "u8"}), "does not fit in u8"),
        (json!({"op": "arange", "length": 3, "step": 0.5, "dtype": "i64"}), "whole number"),
        (json!({"op": "flip", "x": [3], "axes": [0, -1]}), "twice"),
        (json!({"op": "roll", "x": [3], "axes": [0], "shifts": []}), "one entry for each"),
        (json!({"op": "triangle", "x": [3]}), "two axes"),
        (json!({"op": "interpolate", "x": [1, 1, 4], "size": 2, "scale": [0]}), "scale must hold"),
        (json!({"op": "grid_sample", "x": [1, 1, 4, 4], "grid": [1, 2, 2, 3]}), "2 coordinates"),
        (json!({"op": "embedding", "w": [0, 3], "indices": [3]}), "nothing"),
    ] {
        assert!(refusal(&problem).contains(words), "{}", refusal(&problem));
    }
}
