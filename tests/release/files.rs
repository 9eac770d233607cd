//! Profiles and a recording that the release saved. None of this needs a driver.
//!
//! `cpu-profile.json` is the one that it shipped. `gpu-profile.json` is from its `clprim tune` on Oclgrind, which
//! calls itself a GPU, and `recording.jsonl` from its `clprim bench --record`. Both were given every operation.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clprim::DeviceInfo;
use clprim::internal::ops;
use clprim::internal::plan::Planner;
use clprim::internal::profile::{Library, Profile, Source, read_problems};
use serde_json::Value;

const OPERATIONS_OF_THE_RELEASE: usize = 34;

fn saved(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release/saved").join(name)
}

/// `now` has every field of `then`, with the same value.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value) {
    for (field, value) in then.as_object().unwrap() {
        assert_eq!(&now[field], value, "{field} of {then}");
    }
}

#[test]
fn the_recording_opens_whole_and_every_problem_plans() {
    let (path, device) = (saved("recording.jsonl"), DeviceInfo::described("nvidia-sm80").unwrap());
    let (text, problems) = (std::fs::read_to_string(&path).unwrap(), read_problems(&path).unwrap());
    assert_eq!(problems.len(), text.lines().count());
    assert_eq!(BTreeSet::from_iter(problems.iter().map(|problem| problem.op())).len(), OPERATIONS_OF_THE_RELEASE);
    for (problem, line) in problems.iter().zip(text.lines()) {
        assert_keeps(&problem.to_json(), &serde_json::from_str(line).unwrap());
        Planner::new(&device).plan(problem).unwrap_or_else(|error| panic!("{line}: {error}"));
    }
}

#[test]
fn every_entry_of_the_profiles_is_found_planned_with_and_saved_again() {
    let mut operations = BTreeSet::new();
    for (file, described) in [("gpu-profile.json", "nvidia-sm80"), ("cpu-profile.json", "avx2-cpu")] {
        let (path, device) = (saved(file), DeviceInfo::described(described).unwrap());
        let then: Value = serde_json::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
        let (entries, profile) = (then["entries"].as_array().unwrap(), Profile::read(&path).unwrap());
        let again: Value = serde_json::from_str(&profile.to_text()).unwrap();
        assert_keeps(&again["device"], &then["device"]);
        assert_eq!(again["entries"].as_array().unwrap().len(), entries.len());

        let library = Library { sources: vec![Source { label: file.into(), profile }], ..Library::default() };
        for entry in entries {
            assert!(again["entries"].as_array().unwrap().contains(entry), "{file} has lost {entry}");
            let problem = ops::parse(&entry["problem"]).unwrap();
            operations.insert(problem.op());
            let suggested = library.suggest(&problem, &device);
            let found = &suggested.first().unwrap_or_else(|| panic!("{file} offers nothing for {problem}")).parameters;
            let recipe = Planner::new(&device).plan_with(&problem, found);
            assert_keeps(&recipe.unwrap_or_else(|error| panic!("{entry}: {error}")).parameters, &entry["parameters"]);
        }
    }
    // `complex` had nothing to tune, and `concatenate` is tuned as its copies.
    assert_eq!(operations.len(), OPERATIONS_OF_THE_RELEASE - 2);
}
