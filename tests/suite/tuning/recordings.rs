//! Counting calls, and spending the budget by them.

use clprim::internal::plan::Problem;
use clprim::internal::profile::{Counted, Identity, Library, Recorder, workload_named};
use clprim::internal::tune::{self, Terms};
use clprim::{DeviceOptions, Gemm, GemmArgs, Tensor};

use super::search::bowl;
use super::simulated::Simulated;
use super::toy::toy;
use super::{Home, SMALL, assert_says, problem};

fn calls_in(home: &Home) -> Vec<u64> {
    workload_named(&home.path("shapes.jsonl")).unwrap().iter().map(|counted| counted.calls).collect()
}

#[test]
fn every_way_of_calling_counts_and_runs_of_a_program_add_up() {
    let home = Home::new();
    for runs in 1..=2 {
        let device = DeviceOptions::from_env().without_profile().record(home.path("shapes.jsonl")).open().unwrap();
        let a = Tensor::from_slice(&device, &[2, 2], &[1f32; 4]).unwrap();
        let y = Gemm::new().apply(&a, &a).unwrap();
        let plan = Gemm::new().plan(&device, a.spec(), a.spec()).unwrap();
        let (sequence, ()) = device.record(|| plan.run(GemmArgs::new(&a, &a, &y))).unwrap();
        (0..8).for_each(|_| sequence.run().unwrap());
        let packed = Gemm::new().packed(true).plan(&device, a.spec(), a.spec()).unwrap();
        let weights = packed.pack(&a).unwrap();
        (0..3).for_each(|_| packed.run(GemmArgs::packed(&a, &weights, &y)).unwrap());
        drop((device, a, y, plan, sequence, packed, weights));
        assert_eq!(calls_in(&home), [10 * runs, 3 * runs]);
    }
    for command in
        ["bench shapes.jsonl --seconds 0 --json", "kernels shapes.jsonl -o out", "profile explain shapes.jsonl"]
    {
        home.run(&command.replace("-o ", "--output "), 0);
    }
    home.write("bad.json", SMALL.replace('}', r#", "calls": -1}"#));
    assert_says(&home.run("tune bad.json", 2).1, "calls must be a whole number");
}

#[test]
fn recorders_that_share_a_file_lose_no_calls_and_keep_its_other_lines() {
    let home = Home::new();
    let unknown = r#"{"op":  "not_yet_invented"}"#;
    let path = home.write("shapes.jsonl", format!("[{SMALL}]\n{unknown}"));
    std::thread::scope(|scope| {
        for length in [32, 64, 128, 256] {
            let path = &path;
            scope.spawn(move || {
                for _ in 0..5 {
                    let recorder = Recorder::open(path).unwrap();
                    for text in [SMALL.into(), SMALL.replace("16", &length.to_string())] {
                        recorder.record(&problem(&text)).unwrap().unwrap().count();
                    }
                }
            });
        }
    });
    let text = std::fs::read_to_string(&path).unwrap();
    assert_says(&text, unknown);
    home.write("shapes.jsonl", text.replace(unknown, ""));
    assert_eq!(calls_in(&home), [20, 5, 5, 5, 5]);
}

#[test]
fn counts_are_written_while_the_program_still_runs() {
    let home = Home::new();
    let recorder = Recorder::open(&home.path("shapes.jsonl")).unwrap();
    let counter = recorder.record(&problem(SMALL)).unwrap().unwrap();
    (0..2).for_each(|_| counter.count());
    let is_written = |_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        calls_in(&home) == [2]
    };
    assert!((0..1200).any(is_written));
}

#[test]
fn the_budget_follows_calls_times_measured_time() {
    // The sizes mislead: the smaller problem takes twice as long.
    let (slow, fast) = (toy(10), toy(1 << 20));
    for (calls_of_fast, winner) in [(1, 0), (100, 1)] {
        let (identity, mut device) = (slow.identity(), Simulated::steady(bowl));
        device.cost = Box::new(move |problem, _| if problem.identity() == identity { 100e3 } else { 50e3 });
        let workload =
            [Counted { problem: slow.clone(), calls: 5 }, Counted { problem: fast.clone(), calls: calls_of_fast }];
        tune::tune(&Home::new().terms(25.0), &workload, &mut device, &mut |_| ()).unwrap();
        let spent = [&slow, &fast].map(|problem| {
            let samples = device.log.samples.iter().filter(|sample| sample.0.identity() == problem.identity());
            samples.map(|sample| sample.2).sum::<f64>()
        });
        assert!(spent[winner] > 2.0 * spent[1 - winner], "{spent:?}");
    }
}

fn decoding_step(length: usize) -> Problem {
    let (cache, strides) = (format!("[1, 3, {length}, 64]"), "[393216, 131072, 64, 1]");
    problem(&format!(
        r#"{{"op": "attention", "q": [1, 9, 1, 64], "k": {cache}, "v": {cache}, "strides": {{"k": {strides}, "v": {strides}}}}}"#
    ))
}

#[test]
fn a_thousand_lengths_are_tuned_at_a_few_which_serve_them_all() {
    let (home, steps) = (Home::new(), (1..=1010).map(decoding_step).collect::<Vec<_>>());
    let terms: Terms = home.terms(1e4);
    let defaults: Vec<_> = steps.iter().map(|step| (step.identity(), step.default_parameters(&terms.device))).collect();
    let mut device = Simulated::steady(bowl);
    device.cost = Box::new(move |problem, parameters| {
        let length = problem.operand("k").unwrap().spec.shape()[2];
        if defaults[length - 1].1 == *parameters { 1100.0 } else { 1001.0 }
    });
    let outcomes = device.tune(&terms, &steps);
    assert!(outcomes.len() <= 6, "{}", outcomes.len());
    assert_eq!(outcomes.iter().map(|outcome| outcome.calls).sum::<u64>(), 1010);
    let library = Library::load(&Identity::of(&terms.device), &terms.choice).unwrap();
    assert_eq!(steps.iter().position(|step| library.tuned(step).is_empty()), None);
}

#[test]
fn a_short_list_of_sizes_is_tuned_whole() {
    let problems: Vec<_> = (100..116).chain([100]).map(toy).collect();
    let outcomes = Simulated::steady(bowl).tune(&Home::new().terms(0.1), &problems);
    assert_eq!((outcomes.len(), outcomes[0].calls), (16, 2));
}
