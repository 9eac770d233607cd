//! When a matrix unit is trusted. The shim plays a card that has one, and the command runs on it.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// PoCL then emulates the instruction, so the card's unit works. Without it, the unit's kernels do not build.
const WORKING: (&str, &str) = ("POCL_EXTRA_BUILD_FLAGS", "-DUNIT_MODE=EXACT");

struct Card {
    maker: &'static str,
    folder: TempDir,
}

impl Card {
    fn new(maker: &'static str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let problem = r#"{"op": "gemm", "a": [64, 64], "b": [64, 64], "dtype": "f16"}"#;
        std::fs::write(folder.path().join("problem.json"), problem).unwrap();
        Self { maker, folder }
    }

    /// The JSON that a command prints, if it ends well, and its messages.
    fn run(&self, arguments: &[&str], variables: &[(&str, &str)]) -> (Option<Value>, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clprim"));
        command.current_dir(&self.folder).args(arguments).args(["--json", "--profile", "none", "--cache-dir", "cache"]);
        let output =
            command.env("SHIM_PLAYS", self.maker).env("POCL_DEVICES", "pthread").envs(variables.iter().copied());
        let output = output.output().unwrap();
        (
            serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success()),
            String::from_utf8(output.stderr).unwrap(),
        )
    }

    fn verdict(&self, variables: &[(&str, &str)]) -> Value {
        self.run(&["devices"], variables).0.unwrap()["devices"][0]["matrix_unit_verdict"].clone()
    }

    /// The algorithm that a product gets, and the warnings on the way.
    fn multiply(&self, variables: &[(&str, &str)]) -> (Value, usize) {
        let (report, messages) = self.run(&["bench", "problem.json", "--seconds", "0.01"], variables);
        let report = report.unwrap_or_else(|| panic!("{messages}"));
        (report["results"][0]["algorithm"].clone(), messages.matches("the matrix unit is not used").count())
    }
}

fn is_pocl() -> bool {
    clprim::Device::list().unwrap().iter().all(|device| device.platform.contains("Portable"))
}

#[test]
fn a_unit_that_fails_its_test_warns_once_and_is_remembered() {
    let (_alone, card) = (crate::driver(), Card::new("nvidia"));
    if !is_pocl() {
        return eprintln!("skipped: only PoCL can stand in for the card");
    }
    assert_eq!(card.verdict(&[]), "untested");
    assert_eq!(card.verdict(&[("CLPRIM_MATRIX_UNITS", "off")]), "off");
    let (algorithm, warnings) = card.multiply(&[]);
    assert!(algorithm != "units" && warnings == 1, "{algorithm}, with {warnings} warnings");
    assert_eq!(card.verdict(&[]), "failed");
}

#[test]
fn amds_unit_waits_for_a_worker_whose_crash_costs_nothing() {
    let (_alone, card) = (crate::driver(), Card::new("amd"));
    if !is_pocl() {
        return eprintln!("skipped: only PoCL can stand in for the card");
    }
    assert_eq!(card.verdict(&[]), "awaiting_check");
    assert_eq!(card.verdict(&[("CLPRIM_MATRIX_UNITS", "on")]), "untested");
    let check = |variable| card.run(&["check", "problem.json"], &[variable]).0.unwrap();

    let after_crash = check(("SHIM_DIES_BUILDING", "unit_self_test"));
    assert_eq!(after_crash["matrix_unit_verdict"], "failed");
    assert!(!after_crash["kernels"].to_string().contains("matrix_units"), "{after_crash}");

    let after_pass = check(WORKING);
    assert_eq!(after_pass["matrix_unit_verdict"], "passed");
    assert!(after_pass["kernels"].to_string().contains("matrix_units"), "{after_pass}");
    assert_eq!(card.verdict(&[]), "passed");
}
