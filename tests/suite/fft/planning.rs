//! What plans promise, checked without a driver.

use clprim::DeviceInfo;
use clprim::internal::ops;
use clprim::internal::plan::{Planner, Recipe};
use serde_json::{Value, json};

use crate::common::{device, refusal};

fn plan_as(device: &DeviceInfo, mut problem: Value) -> clprim::Result<Recipe> {
    problem["op"] = "fft".into();
    Planner::new(device).plan(&ops::parse(&problem)?)
}

fn described(name: &str) -> DeviceInfo {
    DeviceInfo::described(name).unwrap()
}

fn table_bytes(plan: &Recipe) -> usize {
    plan.tables.iter().map(Vec::len).sum()
}

#[test]
#[ignore = "makes a thousand plans; `make test-long` runs it"]
fn long_the_default_fits_any_length_on_every_described_device() {
    let mut random = fastrand::Rng::with_seed(1);
    for name in DeviceInfo::described_names() {
        for turn in 0..60 {
            let length =
                if turn % 2 == 0 { random.usize(1..3000) } else { clprim::next_fast_len(random.usize(1..99_000)) };
            let (kind, axis) = (["c2c", "r2c", "c2r"][turn % 3], random.usize(..2));
            let x = if axis == 0 { [length, 37] } else { [37, length] };
            let plan = plan_as(&described(name), json!({"x": x, "axes": [axis], "kind": kind})).unwrap();
            assert_eq!(plan.origin, "default", "{kind} of {x:?} as {name}");
        }
    }
}

#[test]
fn a_gpu_reads_and_writes_memory_once_where_a_line_fits() {
    let launches = |name, problem| plan_as(&described(name), problem).unwrap().launches.len();
    assert_eq!(launches("nvidia-sm80", json!({"x": [100, 8192]})), 1);
    assert_eq!(launches("nvidia-sm80", json!({"x": [100, 16384]})), 1);
    assert_eq!(launches("nvidia-sm80", json!({"x": [2, 16384]})), 2);
    assert_eq!(launches("apple-m1", json!({"x": [100, 8192]})), 1);
    assert_eq!(launches("apple-m1", json!({"x": [100, 4096]})), 1);
    assert_eq!(launches("nvidia-sm80", json!({"x": [100, 2039]})), 1);
    assert_eq!(launches("nvidia-sm80", json!({"x": [2048, 2048], "axes": [0, 1], "kind": "r2c"})), 2);
    assert_eq!(launches("nvidia-sm80", json!({"x": [1 << 22]})), 2);
}

#[test]
fn tables_follow_the_edges_and_not_the_image_or_the_batch() {
    for device in [device().info(), &described("nvidia-sm80"), &described("small-gpu")] {
        let image = |batch| plan_as(device, json!({"x": [batch, 2048, 2048], "axes": [1, 2], "kind": "r2c"})).unwrap();
        assert_eq!(table_bytes(&image(1)), table_bytes(&image(8)));
        assert!(table_bytes(&image(1)) < 64 << 10);

        let long = plan_as(device, json!({"x": [1 << 26]})).unwrap();
        assert!(table_bytes(&long) < 40 << 13, "{} bytes", table_bytes(&long));
        assert_eq!(long.scratch_bytes, 0);
    }
}

#[test]
fn scratch_keeps_to_its_limit_or_the_plan_says_why_not() {
    let (large, small) = (described("nvidia-sm80"), described("small-gpu"));
    let images = |limit: usize, overwrite| {
        let x = [6, 512, 512];
        plan_as(&large, json!({"x": x, "axes": [1, 2], "kind": "c2r", "scratch_limit": limit, "overwrite": overwrite}))
    };
    assert!(images(3 << 19, false).unwrap().scratch_bytes <= 3 << 19);
    assert!(images(1 << 19, false).unwrap_err().to_string().contains("scratch_limit"));
    assert_eq!(images(0, true).unwrap().scratch_bytes, 0);
    for kind in ["r2c", "c2r"] {
        assert!(plan_as(&small, json!({"x": [8192, 8192], "axes": [0, 1], "kind": kind})).is_ok());
    }
}

#[test]
fn extreme_parameters_plan_or_are_refused() {
    let problem = ops::parse(&json!({"op": "fft", "x": [90, 1009], "axes": [0, 1]})).unwrap();
    for device in [device().info(), &described("small-gpu")] {
        let usual = problem.default_parameters(device);
        for field in usual.as_object().unwrap().keys().filter(|&field| field != "algorithm") {
            for value in [0, 1, 3, 1 << 28] {
                let mut parameters = usual.clone();
                parameters[field] = value.into();
                let planned = Planner::new(device).plan_with(&problem, &parameters);
                assert!(matches!(planned, Ok(_) | Err(clprim::Error::Unsupported(_))), "{parameters}");
            }
        }
    }
}

#[test]
fn bad_problems_are_refused_by_name() {
    let cases = [
        (json!({"x": [4, 0]}), "length zero along axis 1"),
        (json!({"x": [8, 8], "axes": [1, -1]}), "name axis 1 twice"),
        (json!({"x": [8], "axes": []}), "axes is empty"),
        (json!({"x": [8], "axes": [1]}), "axes: 1 is out of range"),
        (json!({"x": [8], "lengths": [7]}), "at least the input's"),
        (json!({"x": [8], "lengths": [9, 9]}), "one entry for each"),
        (json!({"x": [8], "kind": "r2c", "inverse": true}), "inverse is for c2c"),
        (json!({"x": [8], "kind": "r2c", "in_place": true}), "in_place is for c2c"),
        (json!({"x": [8, 8], "axes": [0, 1], "lengths": [1u64 << 40, 1u64 << 40]}), "too large"),
    ];
    for (mut problem, words) in cases {
        problem["op"] = "fft".into();
        assert!(refusal(&problem).contains(words), "{}", refusal(&problem));
    }
}
