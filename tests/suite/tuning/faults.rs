//! Real crashes, hangs, kills and failed writes.
#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use clprim::DeviceOptions;
use clprim::internal::plan::Planner;
use clprim::internal::profile::{Choice, Counted, Profile};
use clprim::internal::tune::{self, Calm, Failure, InProcess, InWorker, Terms, Testbed};
use serde_json::json;

use super::toy::toy;
use super::{Home, SMALL, assert_says, problem, texts};
use crate::common::device;

const CLPRIM: &str = env!("CARGO_BIN_EXE_clprim");

/// Becomes the worker, which gets signal $2 on any request that holds $1.
const SABOTEUR: &str =
    r#"exec "$0" worker < <(while read -r line; do [[ $line == *"$1"* ]] && kill -$2 $$; echo "$line"; done)"#;

fn batches(rows: impl Iterator<Item = usize>) -> String {
    rows.map(|rows| SMALL.replace("[4, 16]", &format!("[{rows}, 16]")) + "\n").collect()
}

fn tuned_by(worker: Command, home: &Home, timeout: Duration) -> Profile {
    let mut testbed = InWorker::new(worker, &DeviceOptions::new().without_profile(), timeout);
    let (choice, usual) = (Choice::Named(home.path("p.json")), Terms::for_device(device(), Duration::MAX).unwrap());
    let terms = Terms { choice, calm: Calm::Any, compiled_ahead: 3, ..usual };
    tune::tune(&terms, &[Counted::once(problem(SMALL))], &mut testbed, &mut |_| ()).unwrap();
    home.saved()
}

#[test]
fn a_worker_that_is_killed_once_costs_nothing() {
    let (home, once) = (Home::new(), SABOTEUR.replace("&& kill", "&& mkdir killed 2>/dev/null && kill"));
    let mut worker = home.command("bash");
    worker.args(["-c", &once, CLPRIM, "Time", "KILL"]);
    let profile = tuned_by(worker, &home, Duration::from_secs(600));
    assert!(
        home.path("killed").exists() && profile.rejected.is_empty() && profile.entries[0].default_time_us.is_some()
    );
}

#[test]
fn a_candidate_that_crashes_or_hangs_costs_only_itself() {
    let (info, problem) = (device().info(), problem(SMALL));
    let default = Planner::new(info).plan(&problem).unwrap().parameters;
    // The run with a crash compiles the kernels, so that in the next no compile can be taken for the hang.
    for (signal, timeout, reason) in [("ABRT", 600, "crashed"), ("STOP", 8, "hung")] {
        let home = Home::new();
        let mut worker = home.command("bash");
        worker.args(["-c", SABOTEUR, CLPRIM, &default.to_string(), signal]);
        let profile = tuned_by(worker, &home, Duration::from_secs(timeout));
        assert_says(&profile.rejection(&problem.identity(), &default).unwrap().reason, reason);
        let entry = profile.entry(&problem.identity()).unwrap();
        assert!(entry.parameters != default && entry.default_time_us.is_none());
    }
}

#[test]
fn a_kernel_that_misses_one_element_fails_verification() {
    let mut testbed = InProcess::new(device());
    let mut verdict =
        |block| testbed.verify(&toy(50), &json!({"algorithm": "plain", "unroll": 1, "block": block})).unwrap();
    assert_eq!(verdict(1), Ok(()));
    assert!(matches!(verdict(0), Err(Failure::Wrong(why)) if why.contains("y[49]")));
}

#[test]
fn a_killed_tuner_leaves_a_valid_profile_and_the_next_run_resumes() {
    for signal in ["-INT", "-KILL"] {
        let home = Home::new();
        home.write("many.jsonl", batches(4..8));
        let arguments = "tune many.jsonl --budget 1h --accept-noise --profile p.json";
        let mut tuner = home.clprim(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(tuner.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("tried")));
        home.command("bash").args(["-c", "kill $0 $1", signal, &tuner.id().to_string()]).status().unwrap();
        tuner.wait().unwrap();
        // The worker holds the pipe too, so its end shows that no worker is left behind.
        lines.for_each(drop);

        let before = Profile::read(&home.path("p.json")).unwrap().entries;
        home.run(arguments, 0);
        let after = Profile::read(&home.path("p.json")).unwrap().entries;
        assert!(!before.is_empty() && before.iter().all(|entry| after.contains(entry)));
        assert_eq!(after.len(), 4);
    }
}

#[test]
fn two_tuners_on_one_profile_both_keep_their_results() {
    let home = Home::new();
    let tuners = [4, 6].map(|first| {
        home.write(&format!("{first}.jsonl"), batches(first..first + 2));
        let mut tuner = home.clprim(&format!("tune {first}.jsonl --budget 1h --accept-noise --profile p.json"));
        tuner.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    for tuner in tuners {
        texts(tuner.wait_with_output().unwrap(), 0);
    }
    assert_eq!(Profile::read(&home.path("p.json")).unwrap().entries.len(), 4);
}

#[test]
fn a_write_that_runs_out_of_room_leaves_the_profile_as_it_was() {
    let home = Home::new();
    home.write("small.json", SMALL);
    home.run("tune small.json --budget 1h --accept-noise --profile p.json", 0);
    let before = std::fs::read(home.path("p.json")).unwrap();
    let script = "trap '' XFSZ; ulimit -f 0; exec $0 tune small.json --again --profile p.json";
    let (_, error) = texts(home.command("bash").args(["-c", script, CLPRIM]).output().unwrap(), 1);
    assert_says(&error, "p.json");
    assert_eq!(std::fs::read(home.path("p.json")).unwrap(), before);
    let names = home.path("").read_dir().unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with(".tmp")).count(), 0);
}
