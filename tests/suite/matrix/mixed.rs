//! Products whose operands differ in dtype.

use clprim::half::f16;
use clprim::internal::ops;
use clprim::internal::plan::Planner;
use clprim::{DeviceInfo, Gemm, GemmArgs, Tensor};
use serde_json::json;

use crate::common::{DEVICES, check, device};

#[test]
fn a_thousand_f16_squares_of_ten_fit_an_f32_result() {
    let tens = Tensor::full(device(), &[1, 1000], f16::from_f32(10.0)).unwrap();
    let y = Tensor::full(device(), &[1, 1], 0.0f32).unwrap();
    Gemm::new().trans_b(true).run(GemmArgs::new(&tens, &tens, &y)).unwrap();
    assert_eq!(y.to_vec::<f32>().unwrap(), [100_000.0]);
}

#[test]
fn f32_results_and_gradients_of_f16_factors_stay_on_the_matrix_unit() {
    let gpu = DeviceInfo::described("nvidia-sm80").unwrap();
    let forward = json!({"op": "gemm", "a": [512, 512], "b": [512, 512], "dtype": "f16", "dtypes": {"y": "f32"}});
    let backward = json!({"op": "gemm", "a": [512, 512], "b": [512, 512], "dtype": "f16", "pass": "backward",
        "activation": "gelu", "dtypes": {"db": "f32"}});
    for (problem, products) in [(forward, 1), (backward, 2)] {
        let plan = Planner::new(&gpu).plan(&ops::parse(&problem).unwrap()).unwrap();
        assert_eq!(plan.launches.iter().filter(|launch| launch.is_on_unit()).count(), products, "{problem}");
    }
}

#[test]
#[ignore = "compiles every algorithm; `make test-long` runs it"]
fn long_every_algorithm_takes_a_dtype_for_each_operand() {
    for (algorithm, rows, device) in [("vector", 40, 0), ("tiled", 40, 1), ("registers", 40, 1), ("thin", 2, 1)] {
        let problem = json!({"op": "gemm", "a": [rows, 72], "b": [52, 72], "trans_b": true, "beta": 0.5, "bias": true,
            "residual": true, "dtypes": {"b": "f16", "bias": "bf16", "c": "f16"}, "algorithm": algorithm});
        check(&DEVICES[device], &problem, 0);
    }
    let conv = json!({"op": "conv", "x": [2, 8, 10, 10], "w": [8, 8, 3, 3], "dtype": "f16", "algorithm": "direct"});
    let [mut forward, mut backward] = [conv.clone(), conv];
    forward["dtypes"] = json!({"w": "bf16", "y": "f32"});
    (backward["pass"], backward["gradients"]) = (json!("backward"), json!(["w"]));
    backward["dtypes"] = json!({"dy": "bf16", "dw": "f32"});
    check(&DEVICES[0], &forward, 0);
    check(&DEVICES[0], &backward, 0);
}
