//! `clprim bench` and `clprim kernels`.

use clprim::internal::bench::{Peak, Probe};
use clprim::internal::check::check_problem;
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
    for (arguments, words) in [
        ("tune resnet19", "neither a file nor a workload"),
        ("tune bert --budget soon", "90s"),
        ("tune bert --budget 0", "above zero"),
        ("tune bert --profile none", "nowhere to keep"),
        ("bench bert --seconds NaN", "--seconds"),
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
