//! What a failure costs a candidate, now and in later runs.

use clprim::internal::plan::{Parameters, Planner, Problem};
use clprim::internal::profile::{Identity, Library, Profile};
use clprim::internal::tune::{Failure, InProcess, Status, Terms, Testbed};
use clprim::{DeviceInfo, DeviceOptions, Error};

use super::search::{best, bowl};
use super::simulated::Simulated;
use super::toy::toy;
use super::{Home, SMALL, assert_says, problem};
use crate::common::device;

fn hung() -> Failure {
    Failure::Unfinished("hung: no answer in 200ms".into())
}

fn wrong() -> Failure {
    Failure::Wrong("y[3] is 0".into())
}

fn hanging_on(culprit: Parameters) -> Simulated {
    Simulated {
        fails_to_run: Box::new(move |_, parameters| (*parameters == culprit).then(hung)),
        ..Simulated::steady(bowl)
    }
}

fn planned(terms: &Terms, problem: &Problem) -> Parameters {
    let library = Library::load(&Identity::of(&terms.device), &terms.choice).unwrap();
    let planner =
        Planner { suggest: &|problem| library.suggest(problem, &terms.device), ..Planner::new(&terms.device) };
    planner.plan(problem).unwrap().parameters
}

#[test]
fn one_time_out_costs_a_candidate_only_that_run() {
    let home = Home::new();
    assert_eq!(hanging_on(best()).tune(&home.terms(60.0), &[toy(100)])[0].status, Status::Partial);
    assert!(home.saved().rejected[0].is_provisional());
    assert_eq!(Simulated::steady(bowl).tune(&home.terms(60.0), &[toy(100)])[0].status, Status::Complete);
    assert_eq!((&home.saved().entries[0].parameters, home.saved().rejected.len()), (&best(), 0));
}

#[test]
fn time_outs_in_two_runs_ban_a_candidate_until_the_search_starts_afresh() {
    let home = Home::new();
    let statuses = [(); 2].map(|()| hanging_on(best()).tune(&home.terms(60.0), &[toy(100)]).remove(0).status);
    assert_eq!(statuses, [Status::Partial, Status::Complete]);
    assert_says(&home.saved().rejected[0].reason, "in two runs, hung");
    Simulated::steady(bowl).tune(&Terms { again: true, ..home.terms(60.0) }, &[toy(100)]);
    assert_eq!((&home.saved().entries[0].parameters, home.saved().rejected.len()), (&best(), 0));
}

#[test]
fn an_entry_outlives_one_time_out_of_its_own_parameters() {
    let home = Home::new();
    Simulated::steady(bowl).tune(&home.terms(60.0), &[toy(100)]);
    let mut device = Simulated { fails_to_run: Box::new(|_, _| Some(hung())), ..Simulated::steady(bowl) };
    let outcomes = device.tune(&Terms { again: true, ..home.terms(60.0) }, &[toy(100)]);
    assert!(matches!(&outcomes[0].status, Status::Failed(why) if why.contains("no answer in 200ms")));
    assert_eq!(planned(&home.terms(1.0), &toy(100)), best());
}

/// The release saved such a profile after one `--timeout 200ms`.
#[test]
fn a_profile_in_which_everything_timed_out_is_tuned_as_a_new_one_is() {
    for flags in ["", " --again"] {
        let (home, problem, info) = (Home::new(), problem(SMALL), device().info());
        let mut profile = Profile::new(Identity::of(info));
        for parameters in problem.space(info).into_iter().chain([problem.default_parameters(info)]) {
            let rejection =
                serde_json::json!({"problem": problem.identity(), "parameters": parameters, "reason": hung().reason()});
            profile.rejected.push(serde_json::from_value(rejection).unwrap());
        }
        home.write("p.json", profile.to_text());
        home.write("small.json", SMALL);
        home.run(&format!("tune small.json --budget 1h --accept-noise --profile p.json{flags}"), 0);
        assert_eq!((home.saved().entries.len(), home.saved().rejected.len()), (1, 0));
    }
}

#[test]
fn a_wrong_winner_is_never_stored_and_not_tried_again_unless_asked() {
    let home = Home::new();
    let wrong_at_best = || Simulated {
        fails_to_verify: Box::new(|_, parameters| (*parameters == best()).then(wrong)),
        ..Simulated::steady(bowl)
    };
    for again in [false, true] {
        wrong_at_best().tune(&Terms { again, ..home.terms(60.0) }, &[toy(100)]);
        let mut profile = home.saved();
        assert_eq!((&profile.rejected[0].parameters, profile.entries[0].time_us), (&best(), 5200.0));
        profile.entries.clear();
        home.write("p.json", profile.to_text());
    }
    let mut mended = Simulated::steady(bowl);
    mended.tune(&home.terms(60.0), &[toy(100)]);
    assert!(mended.log.samples.len() > 20 && !mended.has_timed(&best()));
    Simulated::steady(bowl).tune(&Terms { again: true, ..home.terms(60.0) }, &[toy(100)]);
    assert_eq!((&home.saved().entries[0].parameters, home.saved().rejected.len()), (&best(), 0));
}

#[test]
fn a_banned_default_is_not_used_even_without_an_entry() {
    let (home, problem) = (Home::new(), toy(100));
    let (terms, default) = (home.terms(0.5), problem.default_parameters(&DeviceInfo::described("small-gpu").unwrap()));
    hanging_on(default.clone()).tune(&terms, std::slice::from_ref(&problem));
    assert_eq!(planned(&terms, &problem), default, "one time-out is no ban");
    Simulated { fails_to_verify: Box::new(|_, _| Some(wrong())), ..Simulated::steady(bowl) }.tune(&terms, &[toy(100)]);
    assert!(home.saved().entries.is_empty());
    assert_ne!(planned(&terms, &problem), default);
    assert_eq!(planned(&terms, &toy(101)), default);
}

#[test]
fn a_winner_must_be_seen_to_be_right_on_the_ragged_neighbour_too() {
    let tuned = problem(&SMALL.replace("[4,", "[400,"));
    let (identity, default) = (tuned.identity(), tuned.default_parameters(&Home::new().terms(1.0).device));
    let out_of_resources = Failure::while_planning(Error::OutOfMemory("CL_OUT_OF_RESOURCES".into()));
    for (failure, passes) in [(wrong(), false), (out_of_resources, false), (Failure::Unfit("too odd".into()), true)] {
        let (home, identity, slow) = (Home::new(), identity.clone(), default.clone());
        let mut device = Simulated::steady(move |parameters| if *parameters == slow { 12.0 } else { 10.0 });
        device.fails_to_verify = Box::new(move |problem, _| (problem.identity() != identity).then(|| failure.clone()));
        device.tune(&home.terms(1e3), std::slice::from_ref(&tuned));
        assert_eq!(home.saved().entries[0].parameters != default, passes);
    }
}

#[test]
fn a_verification_that_runs_out_of_memory_is_no_pass() {
    let cramped = DeviceOptions::from_env().without_profile().memory_limit(64 << 10).open().unwrap();
    let large = problem(&SMALL.replace("[4,", "[4000,"));
    let verdict = InProcess::new(&cramped).verify(&large, &large.default_parameters(cramped.info())).unwrap();
    assert!(matches!(&verdict, Err(Failure::Unfinished(why)) if why.contains("memory")), "{verdict:?}");
}
