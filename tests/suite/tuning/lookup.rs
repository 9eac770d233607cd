//! Which profile, and which entry, a problem gets.

use std::time::Duration;

use clprim::internal::profile::{self, Choice, Entry, Identity, Library, Profile, SHIPPED, Source, workload_names};
use clprim::internal::runtime::Executable;
use clprim::{DeviceInfo, DeviceOptions, Tuner};
use serde_json::{Value, json};

use super::{Home, SMALL, assert_says, problem};
use crate::common::device;

pub const FIXTURE: &str = include_str!("fixtures/format-1.json");

fn fixture() -> Profile {
    Profile::parse(FIXTURE, "fixture").unwrap()
}

fn suggestions(fields: &str) -> Vec<Value> {
    let library =
        Library { sources: vec![Source { label: "fixture".into(), profile: fixture() }], warnings: Vec::new() };
    let candidates = library.tuned(&problem(&format!(r#"{{"op": "fft", "kind": "c2c", {fields}}}"#)));
    candidates.into_iter().map(|candidate| candidate.parameters).collect()
}

#[test]
fn a_profile_of_format_1_loads_and_saves_whole() {
    let profile = fixture();
    assert_eq!((profile.entries.len(), profile.rejected.len(), profile.stale("1.0").count()), (4, 1, 1));
    let again = Profile::parse(&profile.to_text(), "saved").unwrap();
    assert!(profile.entries.iter().all(|entry| again.entries.contains(entry)) && again.rejected == profile.rejected);
}

#[test]
fn the_exact_entry_comes_first_and_then_the_nearest() {
    let (fixed, free) = (json!({"block": 1, "fixed_sizes": true}), json!({"block": 1, "fixed_sizes": false}));
    assert_eq!(suggestions(r#""x": [64, 256], "name": "any""#), [fixed, json!({"block": 2})]);
    assert_eq!(suggestions(r#""x": [150, 256]"#), [json!({"block": 2}), free.clone()]);
    assert_eq!(suggestions(r#""x": [32, 256], "scratch_limit": 0"#), std::slice::from_ref(&free));
    assert_eq!(suggestions(r#""x": [200, 256]"#), [free], "what was rejected is not offered");
}

#[test]
fn an_entry_serves_no_distant_size_and_no_other_options() {
    let others = [r#""x": [8, 256]"#, r#""x": [1, 64, 256]"#, r#""x": [64, 256], "inverse": true"#];
    for fields in others.into_iter().chain([r#""x": [64, 256], "dtype": "f16""#, r#""x": [4000, 256]"#]) {
        assert_eq!(suggestions(fields), [] as [Value; 0], "{fields}");
    }
}

#[test]
fn a_card_finds_its_profile_under_another_name_and_its_siblings_after_it() {
    let (home, card) = (Home::new(), fixture().device);
    let sibling = Identity { compute_units: 36, ..card.clone() };
    let stranger = Identity { architecture: Some("gfx900".into()), ..card.clone() };
    let choice = Choice::Automatic(Some(home.path("profiles")));
    for device in [&sibling, &stranger, &card] {
        profile::update(&choice.target(device).unwrap(), device, |_| Ok(())).unwrap();
    }
    let found = |device| -> Vec<_> {
        Library::load(&device, &choice).unwrap().sources.into_iter().map(|source| source.profile.device).collect()
    };
    assert_eq!(found(Identity { name: "Fiji".into(), driver: "Mesa".into(), ..card.clone() }), [card.clone(), sibling]);
    assert_eq!(found(Identity { name: "AMD Radeon Graphics".into(), architecture: None, ..card }), []);
}

#[test]
fn merging_keeps_the_faster_entry_and_refuses_another_architecture() {
    let home = Home::new();
    home.write("a.json", FIXTURE.replace("700.0,\"default", "600.0,\"default"));
    home.write("b.json", FIXTURE.replace("\"time_us\":10.0", "\"time_us\":9.0").replace("not_yet", "never"));
    home.write("c.json", FIXTURE.replace("gfx803", "gfx900"));
    assert_says(&home.run("profile merge a.json c.json -o both.json", 2).1, "amd-gfx900");
    assert!(!home.path("both.json").exists());
    home.run("profile merge a.json b.json -o both.json", 0);
    let times: Vec<_> =
        Profile::read(&home.path("both.json")).unwrap().entries.iter().map(|entry| entry.time_us).collect();
    assert_eq!(times, [40.0, 600.0, 9.0, 1.0, 1.0]);
    assert_says(&home.run("profile show both.json", 0).0, "(default failed, stale)");
}

#[test]
fn hand_edited_parameters_are_skipped_with_a_warning() {
    let (home, problem) = (Home::new(), problem(SMALL));
    home.write("small.json", SMALL);
    let default = problem.default_parameters(device().info());
    let name = default.as_object().unwrap().iter().find(|(_, value)| value.is_u64()).unwrap().0;
    for value in [json!(0.5), json!(-1), json!(1u64 << 40), json!("1; }\n#error"), json!([])] {
        let mut parameters = default.clone();
        parameters[name] = value;
        let (problem, searched) = (problem.identity(), String::new());
        let entry = Entry { problem, parameters, time_us: 1.0, default_time_us: None, searched, driver: None };
        let mut profile = Profile::new(Identity::of(device().info()));
        profile.insert(entry);
        home.write("p.json", profile.to_text());
        let (result, warning) = home.run("bench small.json --json --seconds 0 --profile p.json", 0);
        assert_says(&result, r#""source":"default""#);
        assert_says(&warning, "skipping the entry in p.json");
    }
    assert_says(&home.run("profile explain small.json --profile p.json", 0).0, "(entry in p.json): parameters:");
}

#[cfg(target_os = "linux")]
#[test]
fn a_recorded_program_uses_what_was_tuned_for_it() {
    let home = Home::new();
    home.write("twice.json", [SMALL, SMALL].concat());
    let program = "bench twice.json --json --seconds 0 --record shapes.jsonl";
    for _ in 0..2 {
        assert!(!home.json(program)["results"][0]["source"].as_str().unwrap().contains("/data/"));
    }
    assert_eq!(std::fs::read_to_string(home.path("shapes.jsonl")).unwrap().lines().count(), 1);
    assert_says(&home.run("tune shapes.jsonl --budget 1h --accept-noise", 0).0, "default");

    let path = home.path("data/clprim/profiles").join(Identity::of(device().info()).file_name());
    let source = |flags: &str| home.json(&format!("{program}{flags}"))["results"][0]["source"].clone();
    assert_eq!(source(""), format!("entry in {}", path.display()));
    assert_eq!([source(" --profile none"), source(" --as small-gpu")], ["default", "default"]);
    assert_says(&home.run("tune shapes.jsonl --as small-gpu", 2).1, "CLPRIM_AS");

    let mut profile = Profile::read(&path).unwrap();
    profile.device.driver = "an older one".into();
    std::fs::write(&path, profile.to_text()).unwrap();
    assert_says(&home.run("devices", 0).0, "1 entries, 1 stale");

    // A damaged profile that was found, not named, is skipped and then left alone.
    std::fs::write(&path, "{\"format\": 1, \"dev").unwrap();
    assert_says(&home.run(program, 0).1, "skipping a profile");
    assert_says(&home.run("tune shapes.jsonl", 2).1, "move or delete it");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "{\"format\": 1, \"dev");
}

#[test]
fn tuning_from_the_api_applies_to_the_same_device() {
    let home = Home::new();
    let device = DeviceOptions::from_env().profile(home.path("p.json")).open().unwrap();
    let tuner =
        Tuner::new().budget(Duration::MAX).accept_noise(true).workload(home.write("small.json", SMALL)).unwrap();
    let tuned = tuner.run(&device).unwrap().remove(0);
    assert!(tuned.is_complete && tuned.time <= tuned.default_time);
    let executable = Executable::plan(&device, &problem(SMALL)).unwrap();
    assert_says(&executable.recipe().origin, "entry in");
    assert_eq!(Some(executable.recipe().parameters.to_string()), tuned.parameters);
}

fn files_in(folder: &str) -> Vec<String> {
    let files = std::fs::read_dir(format!("{}/tuning/{folder}", env!("CARGO_MANIFEST_DIR"))).into_iter().flatten();
    files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn every_shipped_profile_is_embedded_under_its_devices_name_and_still_fits() {
    for file in files_in("profiles") {
        let (_, text) = SHIPPED.iter().find(|(name, _)| *name == file).expect("add it to SHIPPED in library.rs");
        let profile = Profile::parse(text, &file).unwrap();
        assert_eq!(profile.device.file_name(), file);
        let here = profile.device.family() == Identity::of(device().info()).family();
        for entry in &profile.entries {
            let problem = clprim::internal::ops::parse(&entry.problem).unwrap();
            if here {
                clprim::internal::plan::Planner::new(device().info()).plan_with(&problem, &entry.parameters).unwrap();
            }
        }
    }
}

#[test]
fn every_workload_is_built_in_and_plans_on_a_small_gpu() {
    let device = DeviceInfo::described("small-gpu").unwrap();
    for file in files_in("workloads") {
        let name = file.strip_suffix(".jsonl").unwrap();
        assert!(workload_names().contains(&name), "{name}");
        for problem in profile::problems_named(name.as_ref()).unwrap() {
            clprim::internal::plan::Planner::new(&device).plan(&problem).unwrap();
        }
    }
}
