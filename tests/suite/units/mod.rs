//! Matrix units, emulated. `scripts/test_units.py` runs the ignored tests, which take every unit through every route.

mod planning;

use clprim::internal::check::Trial;
use clprim::internal::ops;
use clprim::internal::runtime::{Executable, UnitVerdict, test_unit};
use clprim::{Device, DeviceOptions, Gemm, Precision, Tensor};
use serde_json::{Value, json};

use crate::common::check;

/// A described device for each unit.
const UNITS: [&str; 6] = ["nvidia-sm90", "amd-gfx1100", "amd-gfx1201", "amd-gfx942", "intel-arc", "intel-b580"];

fn open(described: &str) -> Device {
    DeviceOptions::from_env().without_profile().plan_as(described).open().unwrap()
}

fn with(mut problem: Value, changes: Value) -> Value {
    problem.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    problem
}

/// Plans a problem that must run on the unit, with `edit` made to the unit's kernels.
fn plan_edited(device: &Device, problem: &Value, edit: Option<(&str, &str)>) -> (Trial, Executable) {
    let problem = ops::parse(problem).unwrap();
    let executable = Executable::planned_by(device, &problem, |planner| {
        let mut recipe = planner.plan(&problem)?;
        assert!(recipe.launches.iter().any(|launch| launch.is_on_unit()), "{problem} is not on the unit");
        for (launch, (right, wrong)) in recipe.launches.iter_mut().filter(|launch| launch.is_on_unit()).zip(edit) {
            assert!(launch.source.contains(right), "the kernel no longer has `{right}`");
            launch.source = launch.source.replace(right, wrong).into();
        }
        Ok(recipe)
    });
    (Trial::new(device, &problem, 1).unwrap(), executable.unwrap())
}

fn fault(device: &Device, problem: &Value, edit: Option<(&str, &str)>) -> Option<String> {
    let (trial, executable) = plan_edited(device, problem, edit);
    trial.explained_fault(&executable).unwrap()
}

#[track_caller]
fn assert_right(described: &str, problem: &Value) {
    assert_eq!(fault(&open(described), problem, None), None, "as {described}: {problem}");
}

/// Both factors are aligned, and lie along the depth.
fn product() -> Value {
    json!({"op": "gemm", "a": [50, 104], "b": [40, 104], "trans_b": true, "dtype": "f16", "algorithm": "units"})
}

/// The first factor lies along its rows in vectors, and the second along its columns with no alignment.
fn turned_product() -> Value {
    let fused = json!({"bias": true, "activation": "relu", "dtype": "bf16"});
    with(with(product(), json!({"a": [75, 72], "trans_a": true, "b": [75, 37], "trans_b": false})), fused)
}

fn convolution(layout: &str) -> Value {
    json!({"op": "conv", "x": [2, 32, 7, 6], "w": [40, 32, 3, 3], "padding": 1, "layout": layout, "dtype": "f16"})
}

fn attention() -> Value {
    let (q, k, v) = ([1, 2, 37, 40], [1, 1, 83, 40], [1, 1, 83, 24]);
    json!({"op": "attention", "q": q, "k": k, "v": v, "causal": true, "causal_offset": 50, "dtype": "f16"})
}

fn backward(problem: Value) -> Value {
    with(problem, json!({"pass": "backward"}))
}

fn every_route() -> Vec<Value> {
    let unaligned =
        json!({"q": [1, 2, 19, 21], "k": [1, 1, 40, 21], "v": [1, 1, 40, 70], "mask": [2, 1, 40], "dtype": "bf16"});
    vec![
        product(),
        turned_product(),
        with(product(), json!({"a": [45, 67], "b": [33, 67]})),
        convolution("channels_last"),
        backward(convolution("channels_last")),
        with(convolution("channels_first"), json!({"stride": 2, "x": [2, 32, 13, 11]})),
        backward(convolution("channels_first")),
        with(attention(), json!({"keep": true})),
        with(attention(), unaligned.clone()),
        backward(attention()),
        // On most units, too deep for one group's registers.
        with(backward(attention()), json!({"q": [1, 2, 20, 120], "k": [1, 1, 70, 120], "v": [1, 1, 70, 72]})),
        with(backward(with(attention(), unaligned)), json!({"gradients": ["q"]})),
        json!({"op": "quantized_gemm", "a": [50, 203], "w": [101, 203], "bits": 4, "zero_points": true, "dtype": "f16",
            "dtypes": {"scales": "f32", "y": "f32"}, "algorithm": "units"}),
    ]
}

/// Each route, on `CLPRIM_TEST_UNITS` of the units or else on all. `CLPRIM_TEST_SEED` chooses which.
fn sampled_routes() -> impl Iterator<Item = (&'static str, Value)> {
    let variable = |name, usual| std::env::var(name).map_or(usual, |text| text.parse::<usize>().unwrap());
    let (count, seed) = (variable("CLPRIM_TEST_UNITS", UNITS.len()), variable("CLPRIM_TEST_SEED", 0));
    every_route().into_iter().enumerate().flat_map(move |(route, problem)| {
        (0..count).map(move |turn| (UNITS[(seed + route * count + turn) % UNITS.len()], problem.clone()))
    })
}

#[test]
fn every_unit_multiplies_turned_and_ragged_factors() {
    UNITS.iter().for_each(|described| assert_right(described, &turned_product()));
}

#[test]
fn convolution_runs_on_a_unit_in_all_three_passes() {
    assert_right(UNITS[0], &convolution("channels_last"));
    assert_right(UNITS[3], &backward(convolution("channels_first")));
}

#[test]
fn a_large_channels_first_convolution_is_turned_for_the_unit() {
    let large = with(convolution("channels_first"), json!({"x": [2, 64, 29, 27], "w": [64, 64, 3, 3]}));
    for problem in [large.clone(), with(backward(large), json!({"gradients": ["w"]}))] {
        let (trial, executable) = plan_edited(&open(UNITS[3]), &problem, None);
        let launches = &executable.recipe().launches;
        assert!(!launches[0].is_on_unit() && !launches[1].is_on_unit() && launches[2].is_on_unit(), "{problem}");
        assert_eq!(trial.explained_fault(&executable).unwrap(), None, "{problem}");
    }
}

#[test]
fn attention_runs_on_a_unit_in_both_passes() {
    assert_right(UNITS[1], &with(attention(), json!({"keep": true})));
    assert_right(UNITS[0], &backward(attention()));
}

#[test]
fn a_wrong_layout_and_a_missing_wait_give_wrong_results() {
    let device = open(UNITS[0]);
    assert_eq!(fault(&device, &product(), None), None);
    for edit in [
        ("2 * (lane % 4) + r % 2", "2 * (3 - lane % 4) + r % 2"),
        ("AWAIT_BATCHES(STAGES - 2)", "AWAIT_BATCHES(STAGES - 1)"),
    ] {
        assert!(fault(&device, &product(), Some(edit)).is_some(), "{edit:?} was not noticed");
    }
}

#[test]
fn a_product_from_registers_is_right_in_half_arithmetic_where_the_driver_has_it() {
    let device = open("mali-g610");
    let problem = with(product(), json!({"algorithm": "registers", "precision": "half"}));
    let recipe = Executable::recipe_only(&device, &ops::parse(&problem).unwrap()).unwrap();
    assert_eq!(recipe.launches[0].source.contains("#define IN_HALF 1"), device.info().has_f16);
    check(&device, &problem, 0);
}

#[test]
fn f32_is_rounded_to_tf32_only_if_the_caller_allows_it() {
    let (device, side) = (open(UNITS[0]), 64);
    let identity: Vec<_> = (0..side * side).map(|index| f32::from(index % (side + 1) == 0)).collect();
    let identity = Tensor::from_slice(&device, &[side, side], &identity).unwrap();
    // Rounding goes up to 1 + 2⁻¹⁰, where dropping the low bits would give 1.
    let x = 1.0 + 0.75 / 1024.0f32;
    for (precision, expected) in [(Precision::Strict, x), (Precision::Tf32, 1.0 + 1.0 / 1024.0)] {
        let y = Gemm::new().precision(precision).apply(&Tensor::full(&device, &[side, side], x).unwrap(), &identity);
        assert_eq!(y.unwrap().to_vec::<f32>().unwrap(), vec![expected; side * side], "{precision:?}");
    }
}

#[test]
#[ignore = "slow: scripts/test_units.py runs it"]
fn every_unit_is_right_on_every_route() {
    for described in UNITS {
        assert_eq!(test_unit(&open(described)).unwrap(), UnitVerdict::Passed, "{described}");
    }
    sampled_routes().for_each(|(described, problem)| assert_right(described, &problem));
    check(&open(UNITS[0]), &with(turned_product(), json!({"dtype": "f32", "precision": "tf32"})), 1);
}

/// The stand-in's sums mean nothing, so the verdict is the simulator's log.
fn run_alone(described: &str, problem: &Value, edit: Option<(&str, &str)>) {
    let device = open(described);
    assert!(device.info().name.contains("Oclgrind"), "only a simulator may run this");
    assert!(std::env::var("OCLGRIND_BUILD_OPTIONS").is_ok_and(|options| options.contains("-DUNIT_MODE=LONE")));
    eprintln!("case: {problem} as {described}");
    assert!(fault(&device, problem, edit).is_some(), "the exact emulation ran instead");
}

#[test]
#[ignore = "scripts/test_units.py runs it under Oclgrind, and reads the log"]
fn every_unit_without_the_emulators_barriers() {
    sampled_routes().for_each(|(described, problem)| run_alone(described, &problem, None));
    for described in UNITS {
        eprintln!("case: the self-test as {described}");
        assert!(matches!(test_unit(&open(described)).unwrap(), UnitVerdict::Failed(_)), "meaningless sums passed");
    }
}

#[test]
#[ignore = "scripts/test_units.py runs it under Oclgrind, to prove that a race is reported"]
fn planted_missing_barrier() {
    run_alone(UNITS[0], &product(), Some(("barrier(CLK_LOCAL_MEM_FENCE); // The current buffer", "//")));
}
