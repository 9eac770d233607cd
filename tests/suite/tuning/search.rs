//! The search, on a made-up cost function and clock.

use std::collections::HashSet;
use std::time::Duration;

use clprim::DeviceInfo;
use clprim::internal::plan::{Parameters, Problem, Random};
use clprim::internal::profile::{self, Profile};
use clprim::internal::tune::{Effort, Event, Failure, Lab, Outcome, Session, Status, Verdict};
use serde_json::json;

use super::toy::{Choice, toy};
use super::{Home, SMALL, problem};

const COMPILE_SECONDS: f64 = 1.0;

type IsWrong = dyn Fn(&Problem, &Parameters) -> bool + Send;

/// Compiling takes a second, and a run what `cost` says, in microseconds.
struct Fake {
    cost: fn(&Parameters) -> f64,
    noise: f64,
    is_wrong: Box<IsWrong>,
    random: Random,
    seconds: f64,
    compiled: HashSet<String>,
    timed: Vec<Parameters>,
}

impl Fake {
    fn new(cost: fn(&Parameters) -> f64) -> Self {
        let (random, is_wrong) = (Random::with_seed(7), Box::new(|_: &Problem, _: &Parameters| false));
        Self { cost, noise: 0.0, is_wrong, random, seconds: 0.0, compiled: HashSet::new(), timed: Vec::new() }
    }
}

impl Lab for Fake {
    fn now(&self) -> Duration {
        Duration::from_secs_f64(self.seconds)
    }

    fn prepare(&mut self, _: &Problem) -> Verdict<()> {
        self.seconds += 0.02;
        Ok(Ok(()))
    }

    fn time(&mut self, parameters: &Parameters, effort: Effort) -> Verdict<f64> {
        if self.compiled.insert(format!("{} {}", parameters["algorithm"], parameters["unroll"])) {
            self.seconds += COMPILE_SECONDS;
        }
        let time = (self.cost)(parameters) * (1.0 + self.noise * self.random.f64());
        self.seconds += effort.span_us.max(effort.runs as f64 * time) / 1e6;
        self.timed.push(parameters.clone());
        Ok(Ok(time))
    }

    fn verify(&mut self, problem: &Problem, parameters: &Parameters) -> Verdict<()> {
        self.seconds += 0.02;
        Ok(if (self.is_wrong)(problem, parameters) { Err(Failure::Wrong("y[3] is 0".into())) } else { Ok(()) })
    }
}

fn best() -> Parameters {
    json!({"algorithm": "clever", "unroll": 3, "block": 6})
}

/// Least at `best`, which is not among the first candidates of its algorithm.
fn bowl(parameters: &Parameters) -> f64 {
    let Choice { algorithm, unroll, block } = serde_json::from_value(parameters.clone()).unwrap();
    let start = if algorithm == "clever" { 5000.0 } else { 8000.0 };
    start * (1.0 + 0.05 * unroll.abs_diff(3) as f64 + 0.04 * block.abs_diff(6) as f64)
}

fn session(home: &Home, seconds: f64) -> Session {
    let (device, choice) = (DeviceInfo::described("small-gpu").unwrap(), profile::Choice::Named(home.path("p.json")));
    Session { device, choice, budget: Duration::from_secs_f64(seconds), again: false }
}

fn tune(home: &Home, seconds: f64, problems: &[Problem], lab: &mut Fake) -> Vec<Outcome> {
    session(home, seconds).run(problems, lab, &mut |_| ()).unwrap()
}

fn saved(home: &Home) -> Profile {
    Profile::read(&home.path("p.json")).unwrap()
}

#[test]
fn the_best_candidate_is_found_and_saved_with_both_times() {
    let (home, mut lab) = (Home::new(), Fake::new(bowl));
    assert_eq!(tune(&home, 60.0, &[toy(100)], &mut lab)[0].status, Status::Complete);
    let entry = &saved(&home).entries[0];
    assert_eq!((&entry.parameters, entry.time_us, entry.default_time_us), (&best(), 5000.0, Some(10400.0)));
    assert_eq!(lab.timed[1]["algorithm"], "clever", "each algorithm gets an early try");
    let plain: HashSet<_> = lab.timed.iter().filter(|parameters| parameters["algorithm"] == "plain").collect();
    assert!(plain.len() <= 10, "the slow algorithm was tried {} times", plain.len());
}

#[test]
fn a_budget_is_kept_to_within_a_tenth_or_one_candidate() {
    for (seconds, count) in [(0.5, 1), (3.0, 1), (5.0, 4), (10.0, 30), (20.0, 200)] {
        let (problems, mut lab) = ((1..=count).map(|number| toy(number * 10)).collect::<Vec<_>>(), Fake::new(bowl));
        let outcomes = tune(&Home::new(), seconds, &problems, &mut lab);
        assert!(lab.seconds <= seconds + (seconds / 10.0).max(COMPILE_SECONDS), "{} of {seconds} s", lab.seconds);
        assert!(outcomes.iter().any(|outcome| outcome.entry.is_some()));
    }
}

#[test]
fn problems_share_compiled_kernels_and_winners() {
    let problems: Vec<_> = (1..=10).map(|number| toy(number * 1000)).collect();
    // Each problem's share is under two compiles, and there are eight kernels.
    let outcomes = tune(&Home::new(), 16.0, &problems, &mut Fake::new(bowl));
    let total: f64 = outcomes.iter().map(|outcome| outcome.entry.as_ref().unwrap().time_us).sum();
    assert!(total <= 1.1 * 10.0 * bowl(&best()), "{total}");
}

#[test]
fn compiled_candidates_are_tried_even_when_compiling_took_the_whole_turn() {
    let problems: Vec<_> = (1..=20).map(|number| toy(number * 1000)).collect();
    let outcomes = tune(&Home::new(), 12.0, &problems, &mut Fake::new(bowl));
    assert!(outcomes[19].tried >= 8, "{}", outcomes[19].tried);
}

#[test]
fn noise_alone_seldom_replaces_the_default() {
    let problems: Vec<_> = (1..=30).map(toy).collect();
    let outcomes = tune(&Home::new(), 1e3, &problems, &mut Fake { noise: 0.04, ..Fake::new(|_| 1000.0) });
    assert!(outcomes.iter().filter(|outcome| !outcome.entry.as_ref().unwrap().is_default()).count() <= 1);
}

#[test]
fn a_wrong_winner_is_reported_never_stored_and_not_tried_again() {
    let (home, mut reported) = (Home::new(), Vec::new());
    let mut lab = Fake { is_wrong: Box::new(|_, parameters| *parameters == best()), ..Fake::new(bowl) };
    let mut observe = |event: Event<'_>| {
        if let Event::Rejected { rejection, .. } = event {
            reported.push(rejection.parameters.clone());
        }
    };
    session(&home, 60.0).run(&[toy(100)], &mut lab, &mut observe).unwrap();
    assert_eq!((reported, saved(&home).entries[0].time_us), (vec![best()], 5200.0));

    let mut lab = Fake::new(bowl);
    Session { again: true, ..session(&home, 60.0) }.run(&[toy(100)], &mut lab, &mut |_| ()).unwrap();
    assert!(lab.timed.len() > 20 && !lab.timed.contains(&best()));
}

#[test]
fn being_wrong_only_on_the_ragged_neighbour_is_enough() {
    let (home, tuned) = (Home::new(), problem(&SMALL.replace("[4,", "[400,")));
    let identity = tuned.identity();
    let mut lab = Fake { is_wrong: Box::new(move |problem, _| problem.identity() != identity), ..Fake::new(|_| 10.0) };
    assert!(matches!(tune(&home, 1e3, &[tuned], &mut lab)[0].status, Status::Failed(_)));
    assert!(saved(&home).entries.is_empty() && !saved(&home).rejected.is_empty());
}

#[test]
fn short_runs_add_up_to_a_long_one() {
    let (home, mut statuses) = (Home::new(), Vec::new());
    while statuses.last() != Some(&Status::Complete) {
        statuses.push(tune(&home, 4.0, &[toy(100)], &mut Fake::new(bowl)).remove(0).status);
        assert!(statuses.len() < 20, "the runs make no progress");
    }
    assert!(statuses.len() > 1);
    assert_eq!(saved(&home).entries[0].parameters, best());
    let mut lab = Fake::new(bowl);
    tune(&home, 60.0, &[toy(100)], &mut lab);
    assert!(lab.timed.is_empty());
}

#[test]
fn a_run_starts_with_the_problems_that_the_last_did_not_reach() {
    let (home, problems) = (Home::new(), [toy(10), toy(20), toy(30)]);
    for reached in 1..=3 {
        tune(&home, 0.5, &problems, &mut Fake::new(bowl));
        assert_eq!(saved(&home).entries.len(), reached);
    }
}

#[test]
fn entries_of_another_driver_are_verified_again() {
    let (home, other) = (Home::new(), problem(&SMALL.replace("[4, 16]", "[5, 16]")));
    tune(&home, 1e3, &[problem(SMALL), other.clone()], &mut Fake::new(|_| 10.0));
    assert_eq!(saved(&home).stale("2.0").count(), 2);

    let mut upgraded = session(&home, 60.0);
    upgraded.device.driver = "2.0".into();
    let mut lab =
        Fake { is_wrong: Box::new(move |problem, _| problem.identity() == other.identity()), ..Fake::new(bowl) };
    upgraded.run(&[], &mut lab, &mut |_| ()).unwrap();
    let profile = saved(&home);
    assert_eq!((profile.entries.len(), profile.stale("2.0").count(), profile.rejected.len()), (1, 0, 1));
    assert_eq!(profile.entries[0].problem, problem(SMALL).identity());
}

#[test]
fn tuners_that_save_at_the_same_time_lose_nothing() {
    let home = &Home::new();
    std::thread::scope(|scope| {
        for first in [100, 200, 300, 400] {
            let problems: Vec<_> = (first..first + 6).map(toy).collect();
            scope.spawn(move || tune(home, 1e3, &problems, &mut Fake::new(bowl)));
        }
    });
    assert_eq!(saved(home).entries.len(), 24);
}
