use clprim::half::f16;
use clprim::ndarray::{Array2, array, s};
use clprim::{Activation, Gemm, GemmArgs, GemmBackwardArgs, Tensor};
use serde_json::json;

use crate::common::{DEVICES, check, check_random, device, refusal};

fn tensor(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_slice(device(), shape, values).unwrap()
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

#[test]
fn random_products_match_the_reference() {
    check_random("gemm", 4);
}

#[test]
#[ignore = "compiles many products; `make test-long` runs it"]
fn long_more_random_products_match_the_reference() {
    check_random("gemm", 12);
}

#[test]
fn every_core_matches_the_reference() {
    for device in &DEVICES[..2] {
        check(device, &json!({"op": "gemm", "a": [3, 1100], "b": [70, 1100], "trans_b": true, "algorithm": "thin"}), 0);
        check(device, &json!({"op": "gemm", "a": [1, 301], "b": [301, 72], "algorithm": "thin"}), 0);
    }
    // Each schedule runs on the other kind of device too, and a long depth is split.
    check(&DEVICES[0], &json!({"op": "gemm", "a": [35, 21], "b": [21, 50], "algorithm": "tiled"}), 0);
    check(&DEVICES[1], &json!({"op": "gemm", "a": [35, 70], "b": [70, 50], "algorithm": "vector"}), 0);
    check(&DEVICES[1], &json!({"op": "gemm", "a": [20, 4000], "b": [4000, 24]}), 0);
}

#[test]
fn views_are_read_and_written_in_place() {
    let a = Array2::from_shape_fn((5, 7), |(row, column)| (row * 7 + column) as f32);
    let whole = Tensor::from_array(device(), &a).unwrap();
    let left = whole.slice(0, 1..4).unwrap().slice(1, 1..3).unwrap();
    let right = whole.slice(1, 5..7).unwrap().permute(&[1, 0]).unwrap();
    let canvas = tensor(&[3, 7], &[-1.0; 21]);
    let y = canvas.slice(1, 1..6).unwrap();
    let plan = Gemm::new().plan_for(GemmArgs::new(&left, &right, &y)).unwrap();
    assert_eq!(plan.scratch_bytes(), 0);
    plan.run(GemmArgs::new(&left, &right, &y)).unwrap();

    let mut expected = Array2::from_elem((3, 7), -1.0);
    expected.slice_mut(s![.., 1..6]).assign(&a.slice(s![1..4, 1..3]).dot(&a.slice(s![.., 5..7]).t()));
    assert_eq!(canvas.to_array::<f32, _>().unwrap(), expected);
}

#[test]
fn alpha_and_beta_change_between_runs_and_a_zero_beta_ignores_c() {
    let (a, y) = (tensor(&[2, 2], &[1.0, 2.0, 3.0, 4.0]), tensor(&[2, 2], &[f32::NAN; 4]));
    let plan = Gemm::new().c(true).plan(device(), a.spec(), a.spec()).unwrap();
    plan.run(GemmArgs::new(&a, &a, &y).c(&y).beta(0.0)).unwrap();
    assert_eq!(values(&y), [7.0, 10.0, 15.0, 22.0]);
    plan.run(GemmArgs::new(&a, &a, &y).c(&y).alpha(-1.0).beta(3.0)).unwrap();
    assert_eq!(values(&y), [14.0, 20.0, 30.0, 44.0]);
}

#[test]
fn an_empty_depth_leaves_the_bias() {
    let (y, bias) = (tensor(&[2, 2], &[9.0; 4]), tensor(&[2], &[-1.0, 2.0]));
    let (a, b) = (tensor(&[2, 0], &[]), tensor(&[0, 2], &[]));
    Gemm::new().activation(Activation::Relu).run(GemmArgs::new(&a, &b, &y).bias(&bias)).unwrap();
    assert_eq!(values(&y), [0.0, 2.0, 0.0, 2.0]);
    assert_eq!(Gemm::new().apply(&b, &y).unwrap().shape(), [0, 2]);
}

#[test]
fn a_gradient_needs_only_the_other_factor_and_can_accumulate() {
    let (a, dy) = (tensor(&[2, 1, 2], &[1.0, 2.0, 3.0, 4.0]), tensor(&[2, 1, 2], &[1.0, 10.0, 100.0, 1000.0]));
    let db = tensor(&[2, 2], &[0.5; 4]);
    Gemm::new().backward().accumulate(true).run(GemmBackwardArgs::new(&dy).a(&a).db(&db)).unwrap();
    assert_eq!(db.to_array::<f32, _>().unwrap(), array![[301.5, 3010.5], [402.5, 4020.5]]);
    let error = Gemm::new().backward().run(GemmBackwardArgs::new(&dy).db(&db)).unwrap_err();
    assert_eq!(error.to_string(), "missing operand a");
}

#[test]
fn a_mismatch_is_named_and_writes_nothing() {
    let (a, y) = (tensor(&[2, 2], &[1.0; 4]), tensor(&[2, 2], &[9.0; 4]));
    let wide = tensor(&[2, 3], &[1.0; 6]);
    let halves = Tensor::from_slice(device(), &[2, 2], &[f16::ONE; 4]).unwrap();
    let foreign = Tensor::from_slice(&DEVICES[1], &[2, 2], &[1.0f32; 4]).unwrap();
    let plan = Gemm::new().plan(device(), a.spec(), a.spec()).unwrap();
    let attempts = [
        (Gemm::new().run(GemmArgs::new(&wide, &a, &y)), "inner sizes differ"),
        (Gemm::new().run(GemmArgs::new(&a, &wide, &y)), "y must have shape [2, 3], not [2, 2]"),
        (plan.run(GemmArgs::new(&a, &halves, &y)), "b is f16 [2, 2], but the plan is for f32"),
        (Gemm::new().run(GemmArgs::new(&a, &foreign, &y)), "b belongs to another device"),
        (plan.run(GemmArgs::new(&a, &wide, &y)), "b is f32 [2, 3], but the plan is for f32 [2, 2]"),
        (plan.run(GemmArgs::new(&a, &y, &y)), "output y overlaps b"),
        (plan.run(GemmArgs::new(&a, &a, &y).bias(&a)), "made without operand bias"),
    ];
    for (outcome, cause) in attempts {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(values(&y), [9.0; 4]);
}

#[test]
fn bad_problems_are_refused_by_name() {
    for (fields, cause) in [
        (json!({"op": "gemm", "a": [4], "b": [4, 4]}), "at least 2 axes"),
        (json!({"op": "gemm", "a": [2, 4, 4], "b": [3, 4, 4]}), "do not broadcast"),
        (json!({"op": "gemm", "a": [1u64 << 40, 1], "b": [1, 1u64 << 40]}), "too large"),
        (json!({"op": "gemm", "a": [4, -4], "b": [4, 4]}), "a[1]"),
        (json!({"op": "gemm", "a": [4, 4], "b": [4, 4], "strides": {"y": [0, 1]}}), "overlaps itself"),
        (
            json!({"op": "gemm", "a": [4, 4], "b": [4, 4], "pass": "backward", "gradients": ["x"]}),
            "`x` has no gradient",
        ),
    ] {
        assert!(refusal(&fields).contains(cause), "{}", refusal(&fields));
    }
}
