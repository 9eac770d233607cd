//! Each way through the planner and the kernels, against the host reference.

use clprim::internal::check::Trial;
use clprim::internal::ops;
use clprim::internal::runtime::Executable;
use serde_json::{Value, json};

use crate::common::{DEVICES, check, check_random, device};

fn fft(mut fields: Value) -> Value {
    fields["op"] = "fft".into();
    fields
}

#[test]
fn random_transforms_match_the_reference() {
    check_random("fft", 2);
}

#[test]
fn random_arithmetic_matches_the_reference() {
    check_random("complex", 5);
}

#[test]
fn axes_strides_padding_and_slices_match_the_reference() {
    let problems = [
        json!({"x": [5, 12, 35], "axes": [1, 0, 2], "inverse": true, "norm": "ortho"}),
        json!({"x": [9, 21], "axes": [0, 1], "kind": "r2c", "lengths": [19, 32], "norm": "forward"}),
        json!({"x": [14, 40], "axes": [1, 0], "kind": "r2c"}),
        json!({"x": [3, 34, 20], "axes": [2, 1], "kind": "c2r", "overwrite": true}),
        json!({"x": [5, 6, 15], "axes": [1, 2], "kind": "c2r", "scratch_limit": 1000}),
        json!({"x": [20, 24], "strides": {"x": [1, 20, 480], "y": [3, 61, 1]}, "unaligned": ["y"]}),
        json!({"x": [20, 24], "strides": {"x": [0, 2, 1]}}),
        json!({"x": [0, 24]}),
        json!({"x": [9, 3, 170], "axes": [0, 2], "dtype": "f64"}),
    ];
    problems.into_iter().for_each(|problem| check(device(), &fft(problem), 0));
}

#[test]
fn rows_whose_length_is_a_power_of_two_match_the_reference() {
    let problems = [
        json!({"x": [70, 256], "inverse": true, "in_place": true}),
        json!({"x": [3, 2, 2048], "kind": "r2c", "unaligned": ["x", "y"]}),
        json!({"x": [3, 1024], "kind": "c2r", "strides": {"y": [1031, 1]}}),
        json!({"x": [1, 16384]}),
    ];
    problems.into_iter().for_each(|problem| check(device(), &fft(problem), 0));
}

#[test]
fn rows_that_fit_in_registers_match_the_reference() {
    check(device(), &fft(json!({"x": [7, 16], "inverse": true, "in_place": true})), 0);
    check(device(), &fft(json!({"x": [3, 5, 32], "strides": {"x": [400, 66, 2, 1]}, "unaligned": ["y"]})), 0);
}

#[test]
#[ignore = "compiles many kernels; `make test-long` runs it"]
fn long_rows_in_registers_match_the_reference_at_every_length() {
    for (length, dtype) in [8, 16, 32, 64, 128].into_iter().flat_map(|length| [(length, "f32"), (length, "f64")]) {
        check(device(), &fft(json!({"x": [9, length], "dtype": dtype})), 0);
    }
}

#[test]
fn each_backward_pass_matches_the_reference() {
    let problems = [
        json!({"x": [5, 12], "axes": [1, 0], "lengths": [15, 6], "accumulate": true}),
        json!({"x": [6, 9], "axes": [0, 1], "kind": "r2c", "lengths": [6, 14], "norm": "ortho"}),
        json!({"x": [7, 4], "axes": [1, 0], "kind": "r2c"}),
        json!({"x": [3, 10], "axes": [0, 1], "kind": "c2r", "overwrite": true}),
        json!({"x": [3, 1], "kind": "c2r"}),
    ];
    for mut problem in problems {
        problem["pass"] = "backward".into();
        check(device(), &fft(problem), 0);
    }
}

#[test]
fn many_passes_match_the_reference() {
    let short = json!({"algorithm": "vector", "lanes": 8, "largest_radix": 4, "columns": 16, "longest_pass": 8});
    let problems = [
        json!({"x": [3, 840], "inverse": true}),
        json!({"x": [360, 19], "axes": [0], "in_place": true, "scratch_limit": 20_000}),
        json!({"x": [5, 100], "lengths": [240]}),
        json!({"x": [2, 30, 98], "axes": [1, 2], "kind": "r2c"}),
        json!({"x": [2, 17, 75], "axes": [1, 2], "kind": "c2r"}),
        json!({"x": [3, 202], "kind": "c2r", "scratch_limit": 10_000}),
    ];
    for problem in problems {
        let problem = ops::parse(&fft(problem)).unwrap();
        let executable = Executable::plan_with(device(), &problem, &short).unwrap();
        assert_eq!(Trial::new(device(), &problem, 1).unwrap().fault(&executable).unwrap(), None, "{problem}");
    }
}

#[test]
fn each_form_of_the_tiled_kernel_matches_the_reference() {
    let (large, small) = (&DEVICES[1], &DEVICES[2]);
    // Staged at both ends; columns; parts that take turns in local memory; two passes; 16-bit, unaligned and padded.
    check(large, &fft(json!({"x": [70, 12], "inverse": true})), 0);
    check(large, &fft(json!({"x": [102, 21], "axes": [0], "kind": "r2c"})), 0);
    check(large, &fft(json!({"x": [2, 2048], "dtype": "f64"})), 0);
    check(small, &fft(json!({"x": [2, 2520], "in_place": true})), 0);
    check(small, &fft(json!({"x": [5, 99], "kind": "r2c", "lengths": [154], "dtype": "f16", "unaligned": ["x"]})), 0);
    check(large, &fft(json!({"x": [5, 64], "dtype": "bf16"})), 0);
    // The two halves of a line take turns in local memory.
    check(large, &fft(json!({"x": [54, 16384]})), 0);
}

#[test]
fn convolution_by_fft_matches_the_reference() {
    let conv = |mut fields: Value| {
        (fields["op"], fields["algorithm"]) = ("conv".into(), "fft".into());
        fields
    };
    let fused = json!({
        "x": [3, 4, 21, 30], "w": [6, 2, 9, 4], "groups": 2, "padding": [[11, 0], 2], "bias": true, "residual": true,
        "activation": "gelu", "keep": true, "layout": "channels_last",
    });
    check(device(), &conv(fused), 0);
    check(device(), &conv(json!({"x": [1, 1, 150, 170], "w": [1, 1, 11, 13], "scratch_limit": 40_000})), 0);
    check(device(), &conv(json!({"x": [2, 2, 9, 8, 11], "w": [3, 2, 4, 1, 5], "packed": true})), 0);
    check(&DEVICES[2], &conv(json!({"x": [5, 2, 700], "w": [5, 2, 40], "padding": 7, "bias": true})), 0);
}
