//! Sums of very many terms keep their accuracy, with or without scratch.

use clprim::by_name::{Args, Problem};
use clprim::{Device, Tensor};
use serde_json::{Value, json};

use crate::common::{DEVICES, check};

/// Runs `problem` on tenths and on indices of 0, and checks that the first element of `result` is `terms` tenths.
#[track_caller]
fn assert_tenths(device: &Device, problem: &Value, result: &str, terms: f64) {
    let parsed = Problem::from_json(&problem.to_string()).unwrap();
    let filled = |(name, spec)| {
        let tensor = Tensor::empty(device, spec).unwrap();
        if name == "indices" { tensor.fill(0i64) } else { tensor.fill(0.1f32) }.unwrap();
        (name, tensor)
    };
    let tensors: Vec<_> = parsed.inputs().chain(parsed.outputs()).map(filled).collect();
    let args = tensors.iter().fold(Args::new(), |args, (name, tensor)| args.tensor(name, tensor));
    parsed.plan(device).unwrap().run(args).unwrap();
    let got = tensors.iter().find(|(name, _)| *name == result).unwrap().1.to_vec::<f32>().unwrap()[0];
    // Added one by one in f32, a million tenths are off by 1e-2.
    assert!((f64::from(got) / (0.1 * terms) - 1.0).abs() < 1e-5, "{problem} gives {got}, not {}", 0.1 * terms);
}

#[test]
fn large_windows_and_many_windows() {
    for device in &DEVICES[..2] {
        assert_tenths(device, &json!({"op": "adaptive_avg_pool", "x": [1, 1, 1025, 1024], "size": [2, 1]}), "y", 1.0);
        let spread = json!({"op": "adaptive_avg_pool", "x": [1, 16, 1], "size": 100_000, "pass": "backward"});
        assert_tenths(device, &spread, "dx", 1e5);
    }
}

#[test]
fn the_gradient_of_a_great_enlargement() {
    let problem = json!({"op": "interpolate", "x": [1, 1, 1], "size": 1_000_000, "pass": "backward"});
    assert_tenths(&DEVICES[0], &problem, "dx", 1e6);
}

#[test]
fn one_place_of_each_line_that_is_added_to_again_and_again() {
    let problem = json!({"op": "scatter", "x": [2, 5], "indices": [2, 1_000_000], "axis": 1, "combine": "add"});
    assert_tenths(&DEVICES[0], &problem, "y", 1_000_001.0);
    // A line that no index reaches is copied all the same.
    let fewer_lines = json!({"op": "scatter", "x": [3, 5], "indices": [2, 2000], "axis": 1, "combine": "add"});
    check(&DEVICES[0], &fewer_lines, 0);
}

#[test]
fn one_row_that_is_picked_again_and_again() {
    for (picks, scratch) in [(20_000_000, None), (100_000, Some(0))] {
        let problem =
            json!({"op": "embedding", "w": [3, 1], "indices": [picks], "pass": "backward", "scratch_limit": scratch});
        assert_tenths(&DEVICES[0], &problem, "dw", f64::from(picks));
    }
}
