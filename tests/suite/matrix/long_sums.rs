//! The error of a long sum grows neither with its length nor for want of scratch.

use clprim::internal::ops;
use clprim::internal::plan::{Operand, Planner};
use clprim::internal::runtime::{Bindings, Executable};
use clprim::{Device, DeviceInfo, Tensor};
use serde_json::{Value, json};

use crate::common::DEVICES;

const TERMS: usize = 200_000;

/// Runs `problem` on a first input of `first` and others of 1, and gives the first result.
fn sum_of(device: &Device, problem: &Value, first: f32) -> f32 {
    let problem = ops::parse(problem).unwrap();
    let operands = &problem.signature().operands;
    let filled = |(index, operand): (usize, &Operand)| {
        let value = if index == 0 { first } else { 1.0 };
        Tensor::full(device, operand.spec.shape(), value).unwrap().to_dtype(operand.spec.dtype()).unwrap()
    };
    let tensors: Vec<_> = operands.iter().enumerate().map(filled).collect();
    let named = operands.iter().map(|operand| operand.name.as_str()).zip(&tensors);
    let bindings = Bindings { tensors: named.collect(), ..Bindings::default() };
    Executable::plan(device, &problem).unwrap().run(&bindings).unwrap();
    tensors[operands.iter().position(Operand::is_written).unwrap()].to_vec().unwrap()[0]
}

/// One running sum of these tenths would be off by 2e-3.
fn assert_sums_tenths(device: &Device, problem: &Value) {
    let error = f64::from(sum_of(device, problem, 0.1)) / (TERMS as f64 * f64::from(0.1f32)) - 1.0;
    assert!(error.abs() < 1e-5, "{problem} is off by {error:e}");
    // Carrying must not turn an infinity into NaN, as the transforms that a long filter may take do.
    if problem.get("algorithm").is_some() {
        assert_eq!(sum_of(device, problem, f32::INFINITY), f32::INFINITY, "{problem}");
    }
}

fn deep(side: usize, algorithm: &str) -> Value {
    json!({"op": "gemm", "a": [side, TERMS], "b": [TERMS, side], "scratch_limit": 0, "algorithm": algorithm})
}

#[test]
fn deep_products_need_no_scratch_to_be_accurate() {
    assert_sums_tenths(&DEVICES[0], &deep(1, "thin"));
    assert_sums_tenths(&DEVICES[1], &deep(16, "tiled"));
}

#[test]
#[ignore = "compiles the other cores; `make test-long` runs it"]
fn long_every_core_carries_its_sums() {
    assert_sums_tenths(&DEVICES[0], &deep(16, "vector"));
    assert_sums_tenths(&DEVICES[1], &deep(16, "registers"));
    assert_sums_tenths(&DEVICES[1], &deep(4, "thin"));
    let filter_gradient = json!({"op": "conv", "x": [1, 1, TERMS + 2], "w": [1, 1, 3], "pass": "backward",
        "gradients": ["w"], "algorithm": "direct"});
    assert_sums_tenths(&DEVICES[0], &filter_gradient);
    assert_sums_tenths(&DEVICES[0], &json!({"op": "conv", "x": [1, 1, TERMS + 99], "w": [1, 1, TERMS]}));
    let many_channels = json!({"op": "conv", "x": [1, TERMS / 2, 9], "w": [1, TERMS / 2, 2], "algorithm": "direct"});
    assert_sums_tenths(&DEVICES[0], &many_channels);
}

#[test]
fn only_a_deep_product_pays_for_carrying() {
    for (name, dtype) in [("nvidia-sm80", "f32"), ("nvidia-sm80", "f16"), ("mali-g610", "f32"), ("intel-xe", "f32")] {
        let carries = |depth: usize| {
            let problem =
                json!({"op": "gemm", "a": [1024, depth], "b": [depth, 1024], "dtype": dtype, "scratch_limit": 0});
            let plan = Planner::new(&DeviceInfo::described(name).unwrap()).plan(&ops::parse(&problem).unwrap());
            plan.unwrap().launches[0].source.contains("#define LONG_SUMS 1")
        };
        assert_eq!([carries(16_384), carries(100_000)], [false, true], "{name} in {dtype}");
    }
}
