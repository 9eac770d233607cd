//! Packed weights are a snapshot on every plan.

use clprim::internal::ops;
use clprim::internal::plan::{Place, Planner};
use clprim::{DeviceInfo, Gemm, GemmArgs, Tensor};
use serde_json::json;

use crate::common::{DEVICES, check};

#[test]
fn no_candidate_reads_the_weights_once_they_are_packed() {
    let problems = [
        json!({"op": "gemm", "a": [64, 48], "b": [48, 40], "packed": true}),
        json!({"op": "gemm", "a": [1, 48], "b": [48, 40], "strides": {"b": [1, 50]}, "packed": true}),
        json!({"op": "conv", "x": [1, 8, 12, 12], "w": [8, 8, 3, 3], "packed": true}),
        json!({"op": "conv", "x": [1, 8, 12, 12], "w": [8, 1, 7, 7], "groups": 8, "packed": true}),
        json!({"op": "conv", "x": [1, 2, 12, 12], "w": [2, 2, 7, 7], "algorithm": "fft", "packed": true}),
        json!({"op": "conv_transpose", "x": [1, 8, 6, 6], "w": [8, 4, 3, 3], "stride": 2, "packed": true}),
    ];
    for device in ["avx2-cpu", "nvidia-sm90"].map(|name| DeviceInfo::described(name).unwrap()) {
        for problem in problems.iter().map(|problem| ops::parse(problem).unwrap()) {
            let weights = problem.signature().operands.iter().position(|operand| operand.is_weights).unwrap();
            let space = problem.space(&device);
            let plans: Vec<_> =
                space.iter().filter_map(|choice| Planner::new(&device).plan_with(&problem, choice).ok()).collect();
            assert!(!plans.is_empty(), "{problem}");
            for plan in plans {
                assert!(!plan.each_run_uses(Place::Operand(weights)), "{problem} with {}", plan.parameters);
            }
        }
    }
}

#[test]
fn a_product_may_overwrite_the_weights_that_it_packed() {
    for device in &DEVICES[..2] {
        let [a, w] = [1.0f32, 2.0].map(|value| Tensor::full(device, &[160, 160], value).unwrap());
        let plan = Gemm::new().packed(true).plan(device, a.spec(), w.spec()).unwrap();
        let packed = plan.pack(&w).unwrap();
        for _ in 0..2 {
            plan.run(GemmArgs::packed(&a, &packed, &w)).unwrap();
            assert!(w.to_vec::<f32>().unwrap().iter().all(|&y| y == 320.0));
        }
    }
}

#[test]
fn weights_with_gaps_at_an_odd_offset_are_packed_too() {
    let b = json!({"b": [1, 21]});
    let problem = json!({"op": "gemm", "a": [9, 20], "b": [20, 11], "strides": b, "unaligned": ["b"], "packed": true});
    check(&DEVICES[1], &problem, 0);
}
