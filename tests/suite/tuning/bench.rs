//! `clprim bench` and `clprim kernels`.

use clprim::internal::bench::{Peak, Probe, Rotation, bytes_moved, sets_needed};
use clprim::internal::check::{Operands, check_problem};
use clprim::internal::plan::Planner;
use clprim::internal::runtime::Executable;
use clprim::{DeviceInfo, DeviceOptions};
use serde_json::json;

use super::{Home, SMALL, assert_says, problem};
use crate::common::device;

#[test]
fn the_peak_kernel_does_the_work_that_it_is_credited_with() {
    let problem = Probe::arithmetic(device().info()).problem().unwrap();
    assert_eq!(check_problem(device(), &problem, 1, 0).unwrap(), [] as [String; 0]);
    let peak = Peak { gflops: 100.0, gigabytes_per_second: 10.0 };
    assert_eq!([peak.least_time(1e6, 1e4), peak.least_time(1e6, 1e6)], [10.0, 100.0]);
}

#[test]
fn only_the_bytes_that_an_operation_touches_are_counted() {
    let device = DeviceInfo::described("nvidia-sm80").unwrap();
    let cases = [
        (r#""op": "unary", "fn": "relu", "x": [1000]"#, 2000),
        (r#""op": "embedding", "w": [50257, 768], "indices": [1]"#, 768 + 2 + 768),
        (r#""op": "embedding", "w": [10, 8], "indices": [100]"#, 80 + 200 + 800),
        (r#""op": "embedding", "w": [1000, 8], "indices": [1], "pass": "backward""#, 2 + 8 + 8000),
        (r#""op": "embedding", "w": [1000, 8], "indices": [1], "pass": "backward", "accumulate": true"#, 2 + 8 + 16),
        (r#""op": "gather", "x": [4, 1000], "indices": [4, 1], "axis": 1"#, 4 + 8 + 4),
        (r#""op": "nll", "x": [4, 1000]"#, 4 + 8 + 1),
        (r#""op": "conv", "x": [1, 2, 16, 16], "w": [3, 2, 1, 1], "stride": 4"#, 32 + 6 + 48),
        (r#""op": "max_pool", "x": [1, 1, 100], "kernel": 2, "stride": 10"#, 20 + 10),
        (r#""op": "interpolate", "x": [1, 1, 100, 100], "size": 5"#, 25 + 25),
        (r#""op": "gemm", "a": [4, 4], "b": [4, 4], "beta": 0"#, 48),
        (r#""op": "attention", "q": [1, 1, 2, 8], "k": [1, 1, 99, 8], "v": [1, 1, 99, 8], "causal": true"#, 64),
    ];
    for (fields, words) in cases {
        let problem = problem(&format!("{{{fields}}}"));
        assert_eq!(
            bytes_moved(&problem, &Planner::new(&device).plan(&problem).unwrap()) / 4.0,
            f64::from(words),
            "{fields}"
        );
    }
}

#[test]
fn operands_are_rotated_where_a_gpus_cache_would_keep_them() {
    let sets = |name, elements: usize| {
        let problem = problem(&format!(r#"{{"op": "unary", "fn": "relu", "x": [{elements}]}}"#));
        sets_needed(&DeviceInfo::described(name).unwrap(), &problem)
    };
    let cache_bytes = DeviceInfo::described("nvidia-sm80").unwrap().cache_bytes as usize;
    assert_eq!(sets("nvidia-sm80", cache_bytes / 40), 10);
    assert_eq!([sets("nvidia-sm80", cache_bytes), sets("nvidia-sm80", 16), sets("avx2-cpu", 1 << 16)], [1, 1, 1]);
}

#[test]
fn every_rotated_set_gives_the_result_of_the_first() {
    let device = DeviceOptions::from_env().without_profile().plan_as("apple-m1").open().unwrap();
    let problem = problem(r#"{"op": "gemm", "a": [1, 512], "b": [512, 2048], "packed": true, "unaligned": ["a"]}"#);
    let operands = Operands::random(&device, &problem, 1).unwrap();
    let rotation = Rotation::new(&operands).unwrap();
    let mut plan = rotation.prepare(&operands, Executable::plan(&device, &problem).unwrap()).unwrap();
    rotation.sets().iter().for_each(|_| rotation.enqueue(&mut plan).unwrap());
    let results: Vec<_> = rotation.sets().iter().map(|set| set.last().unwrap().to_vec::<f32>().unwrap()).collect();
    assert!(results.len() > 1 && results.iter().all(|result| *result == results[0]), "{} sets", results.len());
}

#[test]
fn the_tuners_table_fits_a_terminal_unless_parameters_are_asked_for() {
    let home = Home::new();
    home.write(
        "long.json",
        SMALL.replace("small", &"long name ".repeat(20)).replace('}', r#", "calls": 123456789012}"#),
    );
    let tune = "tune long.json --budget 1h --accept-noise --profile p.json";
    let (table, _) = home.run(tune, 0);
    assert!(
        table.lines().all(|line| line.chars().count() <= 80) && table.contains('…') && !table.contains('{'),
        "{table}"
    );
    assert_says(&home.run(&format!("{tune} --show-parameters"), 0).0, &home.saved().entries[0].parameters.to_string());
}

#[test]
fn a_name_stays_plain_text_in_the_table_and_the_plot() {
    let (home, name) = (Home::new(), "<script>&\"\u{1b}[2J\n");
    home.write("odd.json", SMALL.replace("\"small\"", &json!(name).to_string()));
    assert_eq!(home.json("bench odd.json --json --seconds 0")["results"][0]["name"], name);
    let (table, _) = home.run("bench odd.json --seconds 0 --plot plot.svg", 0);
    assert_says(&table, "<script>&\"\\u{1b}[2J\\n");
    assert_says(&table, "GFLOP/s");
    let plot = std::fs::read_to_string(home.path("plot.svg")).unwrap();
    assert_says(&plot, "&lt;script&gt;&amp;&quot;\\u{1b}");
    assert!(!plot.contains("NaN") && plot.matches("<circle").count() == 1);
}

#[test]
fn a_baseline_is_matched_by_problem_not_by_name() {
    let home = Home::new();
    home.write("small.json", SMALL);
    let mut old = home.json("bench small.json --json --seconds 0");
    assert!(old["results"][0]["pipelined_us"].as_f64().unwrap() > 0.0);
    old["results"][0]["median_us"] = json!(1e9);
    home.write("old.json", old.to_string());
    home.write("new.json", SMALL.replace("small", "renamed") + &SMALL.replace("[4,", "[5,"));
    let new = home.json("bench new.json --json --seconds 0 --baseline old.json");
    assert_eq!([&new["results"][0]["baseline_us"], &new["results"][1]["baseline_us"]], [&json!(1e9), &json!(null)]);
    let gain = 1e9 / new["results"][0]["median_us"].as_f64().unwrap();
    assert!((new["mean_gain"].as_f64().unwrap() / gain - 1.0).abs() < 1e-9);
    assert_says(&home.run("bench small.json --baseline small.json", 2).1, "bench --json");
}

#[test]
fn the_callers_parameters_are_used_or_refused() {
    let home = Home::new();
    home.write("small.json", SMALL);
    let parameters = problem(SMALL).default_parameters(device().info());
    let result = &home.json(&format!("bench small.json --json --seconds 0 --parameters {parameters}"))["results"][0];
    assert_eq!((&result["parameters"], &result["source"]), (&parameters, &json!("caller")));
    assert_says(&home.run(r#"bench small.json --json --parameters {"algorithm":"guess"}"#, 2).1, "guess");
}

#[test]
fn a_plan_takes_the_callers_parameters() {
    let spec = clprim::TensorSpec::new(clprim::DType::F32, &[1, 1, 8, 8]).unwrap();
    let plan = clprim::Attention::new().plan(device(), &spec, &spec, &spec).unwrap();
    let own = plan.with_parameters(&plan.parameters()).unwrap();
    assert_says(&own.to_string(), &format!("{} (caller)", plan.parameters()));
    let refusal = plan.with_parameters(&plan.parameters().replace("\"splits\":1", "\"splits\":0")).unwrap_err();
    assert_says(&refusal.to_string(), "splits cannot be 0");
}

#[test]
fn bad_arguments_are_refused_by_name() {
    let home = Home::new();
    home.write("small.json", SMALL);
    for (arguments, words) in [
        ("tune resnet19", "neither a file nor a workload"),
        ("tune bert --budget soon", "90s"),
        ("tune bert --budget 0", "above zero"),
        ("tune bert --profile none", "nowhere to keep"),
        ("bench bert --seconds NaN", "--seconds"),
        ("bench bert --seconds 1h --json --plot nodir/r.svg", "cannot write nodir/r.svg"),
        ("run small.json --input none --output nodir/y", "cannot write nodir/y"),
        ("bench bert --seconds 1h --json --plot .", "is a folder"),
    ] {
        assert_says(&home.run(arguments, 2).1, words);
    }
}

#[test]
fn kernels_for_a_described_device_need_no_driver() {
    let home = Home::new();
    home.write("small.json", SMALL);
    std::fs::create_dir(home.path("no-drivers")).unwrap();
    let mut command = home.clprim("kernels small.json --output out --as nvidia-sm80 --json");
    let (listing, _) = super::texts(command.env("OCL_ICD_VENDORS", home.path("no-drivers")).output().unwrap(), 0);
    let launch = &serde_json::from_str::<serde_json::Value>(&listing).unwrap()["problems"][0]["launches"][0];
    let source = std::fs::read_to_string(home.path(launch["file"].as_str().unwrap())).unwrap();
    assert_says(&source, &format!("#define GROUP_SIZE {}\n", launch["group_size"]));
}
