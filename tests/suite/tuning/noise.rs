//! The real timing code, on a simulated GPU with a slow wait, a slow first launch, a clock that ramps, and noise.

use clprim::internal::bench::{median, pipelined};
use clprim::internal::plan::{Parameters, Random};
use clprim::internal::profile::Counted;
use clprim::internal::tune::{self, Calm, Event, Status, Terms, Testbed};

use super::Home;
use super::simulated::Simulated;
use super::toy::{Choice, toy};

/// The default is 0.
fn number(parameters: &Parameters) -> usize {
    let Choice { algorithm, unroll, block } = serde_json::from_value(parameters.clone()).unwrap();
    32 * usize::from(algorithm == "clever") + 8 * (unroll - 1) + block - 1
}

/// From 25 to 60 microseconds, with no pattern that could lead a search to the best.
fn costs(seed: u64) -> Vec<f64> {
    let mut random = Random::with_seed(seed);
    (0..64).map(|_| 25.0 + 35.0 * random.f64()).collect()
}

fn gpu(seed: u64, costs: &[f64]) -> Simulated {
    let costs = costs.to_vec();
    Simulated::gpu(seed, move |parameters| costs[number(parameters)])
}

/// The true cost of what is saved, if anything is. Any gain that it claims must be real.
fn tuned_cost(seed: u64, costs: &[f64]) -> Option<f64> {
    let home = Home::new();
    gpu(seed, costs).tune(&Terms { compiled_ahead: 1 + seed as usize % 4, ..home.terms(30.0) }, &[toy(100)]);
    let entry = home.saved().entries.pop()?;
    let cost = costs[number(&entry.parameters)];
    assert!(cost < costs[0] || entry.is_default(), "seed {seed} saved {cost} us as a gain on {} us", costs[0]);
    let overstatement = entry.default_time_us? / entry.time_us / (costs[0] / cost);
    assert!((0.75..1.33).contains(&overstatement), "seed {seed} overstated its gain {overstatement} times");
    Some(cost)
}

/// `CLPRIM_TEST_CASES` asks for more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("CLPRIM_TEST_CASES").map_or(20, |cases| cases.parse().unwrap())
}

#[test]
fn a_20_us_candidate_is_found_among_25_to_60_us_ones() {
    let is_missed = |&seed: &u64| {
        let mut costs = costs(seed);
        costs[Random::with_seed(!seed).usize(1..64)] = 20.0;
        tuned_cost(seed, &costs) != Some(20.0)
    };
    let missed: Vec<_> = seeds().filter(is_missed).collect();
    println!("missed with seeds {missed:?}");
    assert!(20 * missed.len() <= seeds().count());
}

#[test]
fn a_slightly_slower_candidate_never_replaces_the_default() {
    let mut saved = 0;
    for seed in seeds() {
        let mut costs: Vec<_> = costs(seed).into_iter().map(|cost| 25.0 + (cost - 24.0) / 10.0).collect();
        costs[0] = 25.0;
        saved += usize::from(tuned_cost(seed, &costs) == Some(25.0));
    }
    assert!(20 * saved >= 19 * seeds().count(), "only {saved} runs saved a result");
}

#[test]
fn the_wait_is_under_a_twentieth_of_each_sample_of_the_finals() {
    let mut device = gpu(1, &costs(1));
    device.tune(&Home::new().terms(30.0), &[toy(100)]);
    assert!(device.log.samples.iter().rev().take(9).all(|sample| device.wait_us < 0.05 * sample.2));
}

#[test]
fn a_pipelined_time_leaves_out_the_wait_the_first_launch_and_the_ramp() {
    let mut device = Simulated { burst_gap_us: f64::INFINITY, ..Simulated::gpu(1, |_| 5.0) };
    device.prepare(&toy(1)).unwrap().unwrap();
    let times = pipelined(205.0, 20e3, &mut |runs| device.time(&Parameters::Null, runs).unwrap()).unwrap();
    assert!((5.0..5.5).contains(&median(&times)), "{times:?}");
}

#[test]
fn a_busy_machine_is_noticed_and_its_times_are_not_saved() {
    // Long runs are all slowed alike, so only the probe can tell. Short ones stall now and then.
    for scale in [1.0, 1e3] {
        let (home, mut has_waited) = (Home::new(), false);
        let busy = || Simulated { shared: 0.0..1e9, ..Simulated::steady(move |p| scale * costs(1)[number(p)]) };
        let observe = &mut |event: Event<'_>| has_waited |= matches!(event, Event::Waiting(_));
        let outcomes = tune::tune(&home.terms(60.0), &[Counted::once(toy(100))], &mut busy(), observe).unwrap();
        assert_eq!((&outcomes[0].status, has_waited, home.saved().entries.len()), (&Status::Disturbed, true, 0));

        busy().tune(&Terms { calm: Calm::Any, ..home.terms(60.0) }, &[toy(100)]);
        assert_eq!(home.saved().entries.len(), 1);
    }
}

#[test]
fn times_are_taken_again_once_the_machine_is_calm() {
    let (home, mut costs) = (Home::new(), costs(2));
    costs[40] = 20.0;
    let outcomes = Simulated { shared: 0.0..15.0, ..gpu(2, &costs) }.tune(&home.terms(60.0), &[toy(100)]);
    let entry = &home.saved().entries[0];
    assert_eq!((&outcomes[0].status, number(&entry.parameters)), (&Status::Complete, 40));
    assert!((19.0..22.0).contains(&entry.time_us), "{entry:?}");
}

#[test]
fn compiling_side_by_side_ends_the_same_search_sooner() {
    let [alone, together] = [1, 4].map(|compiled_ahead| {
        let (home, mut device) = (Home::new(), Simulated::steady(|parameters| costs(3)[number(parameters)]));
        device.tune(&Terms { compiled_ahead, ..home.terms(60.0) }, &[toy(100)]);
        assert_eq!(device.log.largest_batch, compiled_ahead);
        (device.seconds(), home.saved().entries.remove(0).parameters)
    });
    assert!(together.0 < 0.6 * alone.0 && together.1 == alone.1, "{together:?} against {alone:?}");
}
