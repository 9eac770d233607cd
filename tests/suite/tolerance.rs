//! Each candidate states how much it may round. None of this needs a driver.

use clprim::internal::ops;
use clprim::internal::plan::Planner;
use clprim::{DType, DeviceInfo};
use serde_json::{Value, json};

fn tolerance(mut problem: Value, more: Value) -> f64 {
    problem.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let (problem, device) = (ops::parse(&problem).unwrap(), DeviceInfo::described("nvidia-sm80").unwrap());
    problem.tolerance(&Planner::new(&device).plan(&problem).unwrap(), problem.dtype())
}

#[test]
fn only_the_candidates_that_round_more_are_allowed_to() {
    let conv = |more| tolerance(json!({"op": "conv", "x": [2, 16, 12, 12], "w": [16, 16, 3, 3]}), more);
    for (algorithm, allowed) in
        [("implicit_gemm", 1e-5), ("direct", 1e-5), ("winograd_2x2", 5e-5), ("winograd_4x4", 5e-5), ("fft", 5e-5)]
    {
        assert_eq!(conv(json!({"algorithm": algorithm})), allowed, "{algorithm}");
    }
    // A plan of parts is held to its coarsest part.
    assert_eq!(conv(json!({"algorithm": "winograd_4x4", "pass": "backward"})), 5e-5);
    assert_eq!(conv(json!({"algorithm": "implicit_gemm", "pass": "backward"})), 1e-5);
    assert_eq!(conv(json!({"algorithm": "winograd_4x4", "dtype": DType::F16})), 2e-3);
    assert_eq!(tolerance(json!({"op": "fft", "x": [64]}), json!({})), 3e-6);
}
