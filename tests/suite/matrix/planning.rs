//! What can be told from plans alone, with no driver and no memory.

use clprim::DeviceInfo;
use clprim::internal::check::random_problem;
use clprim::internal::ops;
use clprim::internal::plan::{Planner, Recipe, Schedule};
use serde_json::{Value, json};

fn plan(device: &str, problem: Value) -> clprim::Result<Recipe> {
    Planner::new(&DeviceInfo::described(device)?).plan(&ops::parse(&problem)?)
}

fn is_wide(plan: &Recipe) -> bool {
    plan.launches.iter().any(|launch| launch.source.contains("#define WIDE_INDICES 1"))
}

#[test]
fn tensors_past_two_billion_elements_get_wide_indices() {
    let conv = |batch: usize| json!({"op": "conv", "x": [batch, 64, 512, 512], "w": [8, 64, 3, 3], "dtype": "f16"});
    let gemm = |rows: usize| json!({"op": "gemm", "a": [rows, 40_000], "b": [40_000, 64], "dtype": "bf16"});
    let pool = |batch: usize| json!({"op": "max_pool", "x": [batch, 64, 512, 512], "kernel": 2, "dtype": "f16"});
    for (small, large) in [(conv(2), conv(130)), (gemm(600), gemm(60_000)), (pool(2), pool(130))] {
        assert!(!is_wide(&plan("nvidia-sm80", small).unwrap()));
        assert!(is_wide(&plan("nvidia-sm80", large.clone()).unwrap()), "{large}");
        assert!(plan("small-gpu", large).unwrap_err().to_string().contains("too large"));
    }
}

#[test]
fn a_single_quantised_weight_can_be_planned() {
    let problem = json!({"op": "quantized_gemm", "a": [26, 1], "w": [1, 1], "bits": 4, "block": 128});
    assert!(!plan("small-gpu", problem).unwrap().launches.is_empty());
}

#[test]
fn a_scratch_limit_is_kept_or_refused() {
    let conv = |limit: usize, algorithm: Value| {
        let (x, w) = ([8, 64, 56, 56], [64, 64, 3, 3]);
        plan("nvidia-sm80", json!({"op": "conv", "x": x, "w": w, "scratch_limit": limit, "algorithm": algorithm}))
    };
    assert_eq!(conv(0, Value::Null).unwrap().scratch_bytes, 0);
    assert!((1..=4 << 20).contains(&conv(4 << 20, json!("winograd_4x4")).unwrap().scratch_bytes));
    assert!(conv(0, json!("winograd_4x4")).unwrap_err().to_string().contains("scratch_limit"));
}

#[test]
fn few_results_split_the_depth_to_fill_a_gpu() {
    let plan = plan("nvidia-sm80", json!({"op": "gemm", "a": [64, 65_536], "b": [65_536, 64]})).unwrap();
    assert!(plan.launches[0].groups.len() >= 108, "{}", plan.parameters);
}

#[test]
fn a_strided_data_gradient_is_one_product_unless_its_phases_differ_in_size() {
    let products = |taps: usize, side: usize| {
        let (x, w) = ([4, 64, side, side], [64, 64, taps, taps]);
        let problem = json!({"op": "conv", "x": x, "w": w, "stride": 2, "padding": taps % 2, "pass": "backward", "gradients": ["x"]});
        plan("nvidia-sm80", problem).unwrap().launches.iter().filter(|launch| launch.entry == "matrix_tiled").count()
    };
    assert_eq!([products(2, 32), products(3, 32), products(7, 32), products(3, 33)], [1, 1, 1, 4]);
}

#[test]
fn another_batch_size_needs_no_new_kernel() {
    let problem =
        |batch: usize| ops::parse(&json!({"op": "conv", "x": [batch, 64, 28, 28], "w": [96, 64, 3, 3], "stride": 2}));
    let device = DeviceInfo::described("amd-gfx1030").unwrap();
    let first = Planner::new(&device).plan(&problem(32).unwrap()).unwrap();
    let second = Planner::new(&device).plan_with(&problem(37).unwrap(), &first.parameters).unwrap();
    assert_eq!(first.launches[0].source, second.launches[0].source);
}

#[test]
fn every_described_gpu_has_a_gpu_plan_for_every_problem() {
    for (seed, name) in Vec::from_iter(DeviceInfo::described_names()).into_iter().cycle().take(120).enumerate() {
        let device = DeviceInfo::described(name).unwrap();
        let entry = ops::entry(["gemm", "conv", "conv", "conv_transpose", "conv"][seed % 5]).unwrap();
        let problem = random_problem(entry, &device, seed as u64).unwrap();
        let plan = Planner::new(&device).plan(&problem).unwrap_or_else(|error| panic!("{name}, {problem}: {error}"));
        let is_gpu = device.kind == clprim::DeviceKind::Gpu;
        assert!(!is_gpu || plan.schedule != Some(Schedule::Vector), "{name}, {problem}");
    }
}

#[test]
fn absurd_parameters_are_refused_without_a_panic() {
    fn mutations(parameters: &Value) -> Vec<Value> {
        let fields = parameters.as_object().into_iter().flatten();
        let changed = |(name, value): (&String, &Value)| {
            let values = if value.is_number() { [0, 3, 1 << 28].map(Value::from).into() } else { mutations(value) };
            let replace = |value| {
                let mut changed = parameters.clone();
                changed[name] = value;
                changed
            };
            values.into_iter().map(replace).collect::<Vec<_>>()
        };
        fields.flat_map(changed).collect()
    }
    let mut refused = 0;
    for (seed, name) in ["avx2-cpu", "small-gpu"].into_iter().cycle().take(24).enumerate() {
        let device = DeviceInfo::described(name).unwrap();
        let problem =
            random_problem(ops::entry(["gemm", "conv", "conv"][seed % 3]).unwrap(), &device, seed as u64).unwrap();
        let mut space = problem.space(&device);
        space.sort_by_key(|parameters| parameters["algorithm"].to_string());
        space.dedup_by_key(|parameters| parameters["algorithm"].clone());
        for parameters in space.iter().flat_map(mutations) {
            match Planner::new(&device).plan_with(&problem, &parameters) {
                Ok(plan) => assert!(plan.launches.iter().all(|launch| launch.local_bytes <= device.local_bytes)),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 100, "only {refused} were refused");
}
