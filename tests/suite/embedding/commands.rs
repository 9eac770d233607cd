//! `clprim run`, `check`, `report` and `bench --launch`, and what they say without OpenCL.
#![cfg(feature = "cli")]

use std::process::Command;

use clprim::{load_safetensors, save_safetensors};
use serde_json::Value;
use tempfile::TempDir;

use super::{product, square, values};
use crate::common::device;

const PRODUCT: &str = r#"{"op": "gemm", "a": [8, 8], "b": [8, 8]}"#;

/// A folder that holds `problem.json`.
fn folder_with(problem: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("problem.json"), problem).unwrap();
    folder
}

/// The exit status, standard output and standard error.
fn clprim(folder: &TempDir, line: &str, variables: &[(&str, &TempDir)]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clprim"));
    command.args(line.split(' ')).current_dir(folder).env("CLPRIM_PROFILE", "none");
    let output = command.envs(variables.iter().map(|(name, folder)| (name, folder.path()))).output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, error)
}

const RUN: &str = "run problem.json --input in.safetensors --output out.safetensors --json";

#[test]
fn run_writes_the_results_and_prints_the_plan() {
    let (folder, a, b) = (folder_with(PRODUCT), square(device(), 0), square(device(), 1));
    save_safetensors(folder.path().join("in.safetensors"), [("a", &a), ("b", &b)]).unwrap();
    let (status, out, error) = clprim(&folder, RUN, &[]);
    assert_eq!(status, 0, "{error}");
    let plan: Value = serde_json::from_str(&out).unwrap();
    assert!(plan["algorithm"].is_string() && plan["scratch_bytes"].is_u64(), "{plan}");
    let results = load_safetensors(device(), folder.path().join("out.safetensors")).unwrap();
    assert_eq!(values(&results["y"]), product(&values(&a), &values(&b)));
}

#[test]
fn run_refuses_bad_input_with_status_2_and_no_output() {
    let a = square(device(), 0);
    for (problem, words) in [
        (r#"{"op": "gemmm"}"#, "gemmm"),
        (r#"{"op": "gemm", "a": [8, 8], "b": [8, 8], "alfa": 2}"#, "alfa"),
        (r#"{"op": "gemm", "a": [4, 8], "b": [8, 8]}"#, "a is f32 [8, 8], but the problem needs f32 [4, 8]"),
        (r#"{"op": "gemm", "a": [8, 8], "b": [8, 8], "dtype": "f16"}"#, "needs f16"),
        (r#"{"op": "gemm", "a": [9999999, 9999999], "b": [9999999, 8]}"#, "too large"),
        (&format!("{PRODUCT}\n{PRODUCT}"), "one problem, not 2"),
        (PRODUCT, "missing operand b"),
    ] {
        let folder = folder_with(problem);
        save_safetensors(folder.path().join("in.safetensors"), [("a", &a)]).unwrap();
        let (status, _, error) = clprim(&folder, RUN, &[]);
        assert!(status == 2 && error.contains(words), "{problem}: status {status}, {error}");
        assert!(!folder.path().join("out.safetensors").exists());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_missing_library_or_driver_is_named_with_what_to_install() {
    let (folder, nothing) = (folder_with(PRODUCT), tempfile::tempdir().unwrap());
    let (status, _, error) = clprim(&folder, "check --quick", &[("OCL_ICD_VENDORS", &nothing)]);
    assert!(status == 1 && error.contains("but no driver is") && error.contains("pocl-opencl-icd"), "{error}");
    // The search for a library ends at the first file of its name, even one that cannot be loaded.
    std::fs::write(nothing.path().join("libOpenCL.so.1"), "").unwrap();
    let (status, _, error) = clprim(&folder, "check --quick", &[("LD_LIBRARY_PATH", &nothing)]);
    assert!(status == 1 && error.contains("no OpenCL library") && error.contains("ocl-icd-libopencl1"), "{error}");
    assert!(error.contains("OPENCL_DYLIB_PATH"), "{error}");
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_is_closed_ends_quietly_and_output_that_is_full_is_an_error() {
    let folder = folder_with(PRODUCT);
    save_safetensors(folder.path().join("in.safetensors"), ["a", "b"].into_iter().zip([&square(device(), 0); 2]))
        .unwrap();
    let lines = [
        "devices",
        "devices --json",
        "kernels problem.json --output kernels",
        "check problem.json",
        "bench problem.json --json --seconds 0.01",
        RUN,
    ];
    let ending = |line: &str, out: std::process::Stdio| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clprim"));
        command.args(line.split(' ')).current_dir(&folder).env("CLPRIM_PROFILE", "none");
        let output = command.stdout(out).output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    for line in lines {
        let (_, closed) = std::io::pipe().unwrap();
        let (status, error) = ending(line, closed.into());
        assert!(status == Some(0) && !error.contains("error"), "{line}: {status:?}, {error}");
        let (status, error) = ending(line, std::fs::File::create("/dev/full").unwrap().into());
        assert!(status == Some(1) && error.contains("standard output: No space left"), "{line}: {status:?}, {error}");
    }
}

#[test]
fn check_says_what_it_ran() {
    let (status, out, error) = clprim(&folder_with(""), "check --quick --op gemm --json", &[]);
    assert_eq!(status, 0, "{error}");
    let findings: Value = serde_json::from_str(&out).unwrap();
    assert!(findings["checked"]["gemm"] == 1 && findings["kernels"][0].is_string(), "{findings}");
    assert_eq!(findings["device"]["name"], device().info().name);
}

#[test]
fn a_report_has_each_step_and_no_private_path() {
    let folder = folder_with(PRODUCT);
    let (status, _, error) = clprim(&folder, "report problem.json --output results --budget 4s", &[]);
    let page = std::fs::read_to_string(folder.path().join("results/report.md")).unwrap();
    assert_eq!(status, 0, "{error}{page}");
    for words in ["`clprim check`: passed", "`clprim tune`: passed", "`clprim bench`: passed", &device().info().name] {
        assert!(page.contains(words), "{page}");
    }
    assert!(!page.contains(folder.path().to_str().unwrap()), "{page}");
    assert_eq!(clprim(&folder, "check problem.json --profile results/profile.json", &[]).0, 0);
}
