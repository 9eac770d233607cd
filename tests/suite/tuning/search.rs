//! The search, on a made-up cost function and clock.

use std::collections::HashSet;
use std::time::Duration;

use clprim::internal::plan::{Parameters, Problem};
use clprim::internal::tune::{Failure, Outcome, Status, Terms};
use serde_json::json;

use super::simulated::{COMPILE_SECONDS, Simulated};
use super::toy::{Choice, toy};
use super::{Home, SMALL, problem};

pub fn best() -> Parameters {
    json!({"algorithm": "clever", "unroll": 3, "block": 6})
}

/// Least at `best`, which is not among the first candidates of its algorithm.
pub fn bowl(parameters: &Parameters) -> f64 {
    let Choice { algorithm, unroll, block } = serde_json::from_value(parameters.clone()).unwrap();
    let start = if algorithm == "clever" { 5000.0 } else { 8000.0 };
    start * (1.0 + 0.05 * unroll.abs_diff(3) as f64 + 0.04 * block.abs_diff(6) as f64)
}

fn tune(home: &Home, seconds: f64, problems: &[Problem], device: &mut Simulated) -> Vec<Outcome> {
    device.tune(&home.terms(seconds), problems)
}

#[test]
fn the_best_candidate_is_found_and_saved_with_both_times() {
    let (home, mut device) = (Home::new(), Simulated::steady(bowl));
    assert_eq!(tune(&home, 60.0, &[toy(100)], &mut device)[0].status, Status::Complete);
    let entry = &home.saved().entries[0];
    assert_eq!((&entry.parameters, entry.time_us, entry.default_time_us), (&best(), 5000.0, Some(10400.0)));
    let timed = || device.log.samples.iter().map(|sample| &sample.1);
    let second = timed().find(|parameters| Some(*parameters) != timed().next()).unwrap();
    assert_eq!(second["algorithm"], "clever", "each algorithm gets an early try");
    let plain: HashSet<_> = timed().filter(|parameters| parameters["algorithm"] == "plain").collect();
    assert!(plain.len() <= 10, "the slow algorithm was tried {} times", plain.len());
}

#[test]
fn a_budget_is_kept_to_within_a_tenth_or_one_candidate() {
    for (seconds, count) in [(0.5, 1), (3.0, 1), (5.0, 4), (10.0, 16), (20.0, 200)] {
        let (problems, mut device) =
            ((1..=count).map(|number| toy(number * 10)).collect::<Vec<_>>(), Simulated::steady(bowl));
        let outcomes = tune(&Home::new(), seconds, &problems, &mut device);
        assert!(
            device.seconds() <= seconds + (seconds / 10.0).max(COMPILE_SECONDS),
            "{} of {seconds} s",
            device.seconds()
        );
        assert!(outcomes.iter().any(|outcome| outcome.entry.is_some()));
    }
}

#[test]
fn problems_share_compiled_kernels_and_winners() {
    let problems: Vec<_> = (1..=10).map(|number| toy(number * 1000)).collect();
    // Each problem's share is under two compiles, and there are eight kernels.
    let outcomes = tune(&Home::new(), 16.0, &problems, &mut Simulated::steady(bowl));
    let total: f64 = outcomes.iter().map(|outcome| outcome.entry.as_ref().unwrap().time_us).sum();
    assert!(total <= 1.1 * 10.0 * bowl(&best()), "{total}");
}

#[test]
fn compiled_candidates_are_tried_even_when_compiling_took_the_whole_turn() {
    let problems: Vec<_> = (1..=16).map(|number| toy(number * 1000)).collect();
    let outcomes = tune(&Home::new(), 12.0, &problems, &mut Simulated::steady(bowl));
    let tried: Vec<_> = outcomes.iter().map(|outcome| outcome.tried).collect();
    assert!(tried.iter().all(|&tried| tried >= 2) && tried.iter().sum::<usize>() >= 5 * 16, "{tried:?}");
}

#[test]
fn noise_alone_seldom_replaces_the_default() {
    let problems: Vec<_> = (1..=16).map(toy).collect();
    let outcomes = tune(&Home::new(), 1e3, &problems, &mut Simulated { jitter: 0.04, ..Simulated::steady(|_| 1000.0) });
    assert!(outcomes.iter().filter(|outcome| !outcome.entry.as_ref().unwrap().is_default()).count() <= 1);
}

#[test]
fn the_longest_budget_means_no_limit() {
    let home = Home::new();
    let terms = Terms { budget: Duration::MAX, ..home.terms(1.0) };
    let outcomes = Simulated::steady(bowl).tune(&terms, &[toy(10), toy(20)]);
    assert!(outcomes.iter().all(|outcome| outcome.status == Status::Complete));
}

#[test]
fn short_runs_add_up_to_a_long_one() {
    let (home, mut statuses) = (Home::new(), Vec::new());
    while statuses.last() != Some(&Status::Complete) {
        statuses.push(tune(&home, 4.0, &[toy(100)], &mut Simulated::steady(bowl)).remove(0).status);
        assert!(statuses.len() < 20, "the runs make no progress");
    }
    assert!(statuses.len() > 1);
    assert_eq!(home.saved().entries[0].parameters, best());
    let mut device = Simulated::steady(bowl);
    tune(&home, 60.0, &[toy(100)], &mut device);
    assert!(device.log.samples.is_empty());
}

#[test]
fn a_run_starts_with_the_problems_that_the_last_did_not_reach() {
    let (home, problems) = (Home::new(), [toy(10), toy(20), toy(30)]);
    for reached in 1..=3 {
        tune(&home, 0.5, &problems, &mut Simulated::steady(bowl));
        assert_eq!(home.saved().entries.len(), reached);
    }
}

#[test]
fn entries_of_another_driver_are_verified_again() {
    let (home, other) = (Home::new(), problem(&SMALL.replace("[4, 16]", "[5, 16]")));
    tune(&home, 1e3, &[problem(SMALL), other.clone()], &mut Simulated::steady(|_| 10.0));
    assert_eq!(home.saved().stale("2.0").count(), 2);

    let mut upgraded = home.terms(60.0);
    upgraded.device.driver = "2.0".into();
    let mut device = Simulated::steady(bowl);
    let is_wrong = move |problem: &Problem| problem.identity() == other.identity();
    device.fails_to_verify = Box::new(move |problem, _| is_wrong(problem).then(|| Failure::Wrong("y[3] is 0".into())));
    device.tune(&upgraded, &[]);
    let profile = home.saved();
    assert_eq!((profile.entries.len(), profile.stale("2.0").count(), profile.rejected.len()), (1, 0, 1));
    assert_eq!(profile.entries[0].problem, problem(SMALL).identity());
}

#[test]
fn tuners_that_save_at_the_same_time_lose_nothing() {
    let home = &Home::new();
    std::thread::scope(|scope| {
        for first in [100, 200, 300, 400] {
            let problems: Vec<_> = (first..first + 6).map(toy).collect();
            scope.spawn(move || tune(home, 1e3, &problems, &mut Simulated::steady(bowl)));
        }
    });
    assert_eq!(home.saved().entries.len(), 24);
}
