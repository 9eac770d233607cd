//! What needs no driver: refusals, and the plans of problems too large to run.

use clprim::DeviceInfo;
use clprim::internal::ops;
use clprim::internal::plan::{Planner, Recipe};
use serde_json::{Value, json};

use crate::common::refusal;

fn plan_for_gpu(problem: &Value) -> Recipe {
    Planner::new(&DeviceInfo::described("nvidia-sm80").unwrap()).plan(&ops::parse(problem).unwrap()).unwrap()
}

#[test]
fn a_bad_problem_is_refused_by_name() {
    let huge = 1u64 << 40;
    for (problem, cause) in [
        (json!({"op": "max_pool", "x": [1, 1, 8], "kernel": 2, "padding": 2}), "padding 2"),
        (json!({"op": "max_pool", "x": [1, 1, 2], "kernel": 5}), "larger"),
        (json!({"op": "max_pool", "x": [1, 1, 8], "kernel": huge, "dilation": huge}), "too large"),
        (json!({"op": "avg_pool", "x": [1, 1, 8], "kernel": 2, "stride": 0}), "stride"),
        (json!({"op": "avg_pool", "x": [8, 8], "kernel": 2}), "spatial"),
        (json!({"op": "adaptive_avg_pool", "x": [1, 1, 0], "size": 1}), "empty"),
        (json!({"op": "unary", "x": [4], "fn": "clamp", "alpha": 0}), "beta"),
        (json!({"op": "unary", "x": [4], "fn": "swish"}), "swish"),
        (json!({"op": "binary", "a": [4], "b": [3], "fn": "add"}), "broadcast"),
        (json!({"op": "binary", "a": [4], "b": [4], "fn": "less", "pass": "backward"}), "comparison"),
        (json!({"op": "reduce", "x": [4, 4], "fn": "sum", "axes": [1, -1]}), "twice"),
        (json!({"op": "reduce", "x": [0], "fn": "max", "axes": [0]}), "empty"),
        (json!({"op": "softmax", "x": [4], "axis": 1}), "axis"),
        (json!({"op": "batch_norm", "x": [1, 4], "training": true}), "over one value"),
        (json!({"op": "layer_norm", "x": [4], "eps": -1}), "eps"),
        (json!({"op": "group_norm", "x": [1, 4], "groups": 0}), "groups"),
        (json!({"op": "cross_entropy", "x": [4]}), "classes"),
        (json!({"op": "sgd", "w": [4], "learning_rate": 1, "nesterov": true}), "momentum"),
    ] {
        let message = refusal(&problem);
        assert!(message.contains(cause), "{problem}: {message}");
    }
}

#[test]
fn parameters_that_the_kernels_cannot_run_are_refused() {
    let device = DeviceInfo::described("small-gpu").unwrap();
    let problem = ops::parse(&json!({"op": "softmax", "x": [4, 100]})).unwrap();
    for (name, value) in [("group_size", 48), ("group_size", 128), ("width", 3), ("batch", 16), ("groups_per_unit", 0)]
    {
        let mut parameters = problem.default_parameters(&device);
        parameters[name] = value.into();
        assert!(Planner::new(&device).plan_with(&problem, &parameters).is_err(), "{parameters}");
    }
}

#[test]
fn tensors_past_2_to_the_31_get_wide_indices() {
    let x = [9, 1024, 512, 512];
    for mut problem in [json!({"op": "max_pool", "kernel": 2}), json!({"op": "batch_norm", "training": true})] {
        (problem["x"], problem["dtype"]) = (json!(x), json!("f16"));
        assert!(plan_for_gpu(&problem).launches[0].source.contains("#define WIDE_INDICES 1"), "{problem}");
    }
}

#[test]
fn on_a_gpu_few_results_fill_the_chip_and_many_take_one_launch() {
    for axes in [json!([0]), json!([0, 1])] {
        let plan = plan_for_gpu(&json!({"op": "reduce", "fn": "sum", "x": [1 << 20, 16], "axes": axes}));
        assert!(plan.launches[0].groups.len() >= 2 * 108, "{axes}");
    }
    let plan = plan_for_gpu(&json!({"op": "layer_norm", "x": [4096, 768]}));
    assert_eq!((plan.launches.len(), plan.scratch_bytes), (1, 0));
}
