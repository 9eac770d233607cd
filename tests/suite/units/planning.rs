//! Which core each device gets. Nothing here runs.

use clprim::internal::ops;
use clprim::internal::plan::{Planner, Recipe};
use clprim::{DeviceInfo, DeviceOptions, MatrixUnits};
use serde_json::{Value, json};

use super::{UNITS, backward, every_route, with};

fn plan(described: &str, problem: &Value) -> clprim::Result<Recipe> {
    Planner::new(&DeviceInfo::described(described)?).plan(&ops::parse(problem)?)
}

fn entries(described: &str, problem: &Value) -> Vec<&'static str> {
    plan(described, problem).unwrap().launches.iter().map(|launch| launch.entry).collect()
}

fn large_problems() -> [Value; 3] {
    let heads = [8, 12, 512, 64];
    [
        json!({"op": "gemm", "a": [2048, 1000], "b": [1000, 3001]}),
        json!({"op": "conv", "x": [32, 128, 28, 28], "w": [128, 128, 3, 3], "padding": 1, "layout": "channels_last"}),
        json!({"op": "attention", "q": heads, "k": heads, "v": heads, "causal": true}),
    ]
}

#[test]
fn large_products_go_to_the_unit_in_16_bits_and_never_in_f32() {
    for (described, problem) in UNITS.iter().flat_map(|name| large_problems().map(|problem| (name, problem))) {
        for (problem, dtype) in [(problem.clone(), "f16"), (backward(problem.clone()), "bf16"), (problem, "f32")] {
            let launches = plan(described, &with(problem.clone(), json!({"dtype": dtype}))).unwrap().launches;
            let on_unit = launches.iter().any(|launch| launch.is_on_unit());
            let portable = launches.iter().any(|launch| launch.entry.ends_with("_tiled"));
            assert_eq!((on_unit, portable), (dtype != "f32", dtype == "f32"), "as {described} in {dtype}: {problem}");
        }
    }
}

#[test]
fn every_tested_route_is_on_every_unit() {
    for (described, problem) in
        UNITS.iter().flat_map(|name| every_route().into_iter().map(move |problem| (name, problem)))
    {
        let launches = plan(described, &problem).unwrap().launches;
        assert!(launches.iter().any(|launch| launch.is_on_unit()), "as {described}: {problem}");
    }
}

#[test]
fn a_device_without_a_unit_says_so() {
    let [gemm, ..] = large_problems();
    let forced = with(gemm, json!({"dtype": "f16", "algorithm": "units"}));
    assert!(plan("amd-gfx1030", &forced).unwrap_err().to_string().contains("units"));
}

#[test]
fn one_option_turns_the_units_off() {
    let unit = |choice| {
        let options = DeviceOptions::from_env().without_profile().plan_as(UNITS[0]).matrix_units(choice);
        options.open().unwrap().planning_info().matrix_unit
    };
    assert!(unit(MatrixUnits::Auto).is_some() && unit(MatrixUnits::Off).is_none());
    assert!("never".parse::<MatrixUnits>().unwrap_err().to_string().contains("auto, on or off"));
}

#[test]
fn products_use_no_local_memory_where_it_is_not_real() {
    let [gemm, ..] = large_problems();
    assert_eq!(entries("mali-g610", &gemm), ["matrix_registers"]);
    assert_eq!(entries("nvidia-sm90", &gemm), ["matrix_tiled"]);
}

#[test]
fn every_core_that_is_asked_for_runs_without_scratch() {
    let deep = json!({"op": "gemm", "a": [40, 8192], "b": [8192, 40], "dtype": "f16", "scratch_limit": 0});
    for described in ["avx2-cpu", "nvidia-sm90", "mali-g610"] {
        for algorithm in ["tiled", "vector", "registers"] {
            let recipe = plan(described, &with(deep.clone(), json!({"algorithm": algorithm}))).unwrap();
            assert_eq!((recipe.algorithm.as_str(), recipe.scratch_bytes), (algorithm, 0), "as {described}");
        }
    }
}

#[test]
fn attention_takes_one_backward_pass_unless_scratch_is_short() {
    let [.., attention] = large_problems();
    for (dtype, entry) in [("f32", "attention_tiled"), ("f16", "attention_units_backward")] {
        let problem = with(backward(attention.clone()), json!({"dtype": dtype}));
        assert_eq!(entries(UNITS[0], &problem), ["attention_summarise", entry, "attention_add_parts"]);
        let short = with(problem, json!({"scratch_limit": 1 << 20}));
        assert_eq!(entries(UNITS[0], &short), ["attention_summarise", entry, entry]);
    }
}

#[test]
fn a_step_of_decoding_has_a_kernel_of_its_own_on_every_gpu() {
    let cache = [1, 8, 4096, 128];
    let step = json!({"op": "attention", "q": [1, 32, 1, 128], "k": cache, "v": cache, "dtype": "f16"});
    for described in DeviceInfo::described_names().filter(|name| !name.ends_with("cpu")) {
        assert_eq!(entries(described, &step)[0], "attention_decoding", "as {described}");
    }
}
