//! What random problems seldom reach: split reductions, special values and bad targets.

use clprim::{
    CrossEntropy, DType, LayerNorm, MaxPool, MaxPoolArgs, NormArgs, Reduce, Reduction, Softmax, SoftmaxArgs, Tensor,
    TensorSpec,
};
use serde_json::json;

use super::{floats, tensor};
use crate::common::{DEVICES, check, device};

#[test]
fn few_long_sums_are_right_with_and_without_scratch() {
    for device in &DEVICES[..2] {
        check(device, &json!({"op": "batch_norm", "x": [9, 12, 1001], "training": true, "layout": "channels_last"}), 0);
        check(device, &json!({"op": "reduce", "fn": "sum", "x": [70001], "axes": [0], "scratch_limit": 0}), 0);
    }
}

#[test]
fn a_sum_beyond_f16_is_infinite_and_the_checker_agrees() {
    let x = Tensor::full(device(), &[2], 40_000.0f32).unwrap().to_dtype(DType::F16).unwrap();
    let sum = Reduce::new(Reduction::Sum, &[0]).apply(&x).unwrap();
    assert_eq!(floats(&sum.to_dtype(DType::F32).unwrap()), [f32::INFINITY]);
    check(device(), &json!({"op": "reduce", "fn": "l1", "x": [200_000], "axes": [0], "dtype": "f16"}), 0);
}

#[test]
fn narrow_groups_of_channels_are_right_in_channels_last() {
    let problem = json!({"op": "group_norm", "x": [2, 15, 9, 11], "groups": 5, "layout": "channels_last"});
    check(device(), &problem, 0);
    // Several blocks of pixels; slices of an image; and one large image, which the engines share among the cores.
    for x in [[2, 15, 23, 25], [1, 1290, 11, 11], [1, 15, 101, 99]] {
        check(device(), &json!({"op": "group_norm", "x": x, "groups": 10 - x[1] % 10, "layout": "channels_last"}), 0);
    }
}

#[test]
fn max_pooling_gradients_are_right_when_gathered_and_when_scattered() {
    for dtype in ["f16", "f32"] {
        let (x, kernel) = ([2, 40, 5, 37], 3);
        let problem =
            json!({"op": "max_pool", "x": x, "kernel": kernel, "stride": 2, "pass": "backward", "dtype": dtype});
        check(device(), &problem, 0);
    }
}

#[test]
fn an_empty_sum_is_zero() {
    check(device(), &json!({"op": "reduce", "fn": "sum", "x": [3, 0], "axes": [1]}), 0);
    check(device(), &json!({"op": "reduce", "fn": "sum", "x": [0, 3], "axes": [0, 1]}), 0);
}

#[test]
fn a_variance_survives_a_large_mean() {
    let x = tensor(device(), &[4098], (0..4098).map(|n| 65536.0f32 + [-1.0, 1.0][n / 3 % 2]));
    LayerNorm::new().run(NormArgs::new(&x, &x)).unwrap();
    assert!(floats(&x).iter().all(|y| (y.abs() - 1.0).abs() < 1e-4));
}

#[test]
fn softmax_takes_masked_and_huge_logits_in_place() {
    for device in &DEVICES[..2] {
        let x = tensor(device, &[75], (0..75).map(|n| if n < 71 { f32::NEG_INFINITY } else { 1e30 }));
        Softmax::new().run(SoftmaxArgs::new(&x, &x)).unwrap();
        assert_eq!(floats(&x), [&[0.0; 71][..], &[0.25; 4]].concat());
    }
}

#[test]
fn argmax_takes_the_first_of_equals_and_nan_wins() {
    let value = |n| if n == 60 || n == 70 { f32::NAN } else { (n % 12) as f32 };
    let y = Reduce::new(Reduction::Argmax, &[1]).apply(&tensor(device(), &[2, 37], (0..74).map(value))).unwrap();
    assert_eq!(y.to_vec::<i64>().unwrap(), [11, 23]);
}

#[test]
fn max_pooling_points_into_the_input_even_where_all_is_minus_infinity() {
    let low = f32::NEG_INFINITY;
    let x = tensor(device(), &[1, 1, 8], [low, low, 2.0, 2.0, 1.0, 0.0, f32::NAN, 9.0]);
    let empty = |dtype| Tensor::empty(device(), &TensorSpec::new(dtype, &[1, 1, 4]).unwrap()).unwrap();
    let (y, indices) = (empty(DType::F32), empty(DType::I32));
    MaxPool::new(3).stride(2).padding(1).run(MaxPoolArgs::new(&x, &y).indices(&indices)).unwrap();
    assert_eq!(indices.to_vec::<i32>().unwrap(), [0, 2, 3, 6]);
    assert!(floats(&y)[..3] == [low, 2.0, 2.0] && floats(&y)[3].is_nan());
}

#[test]
fn a_target_out_of_range_is_reported() {
    // A device of its own, since any wait on it could take the fault.
    let device = clprim::DeviceOptions::from_env().without_profile().open().unwrap();
    let (x, target) = (tensor(&device, &[2, 3], [0.0f32; 6]), tensor(&device, &[2], [1i64, 1 << 40]));
    let error = CrossEntropy::new().apply(&x, &target).unwrap().to_vec::<f32>().unwrap_err();
    assert!(error.to_string().contains("1099511627776"), "{error}");
}
