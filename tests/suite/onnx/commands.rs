//! The commands, on a model.

use std::process::Command;

use clprim::{Tensor, load_safetensors, save_safetensors};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::LINEAR;
use super::sessions::{assert_near, linear};
use super::writer::{file, graph, message, model_of, tensor, weights};
use crate::common::device;

/// A folder that holds `model.onnx`, and `in` with an input for `LINEAR`.
fn folder_with(text: &str) -> TempDir {
    let (folder, x) = (tempfile::tempdir().unwrap(), Tensor::from_slice(device(), &[32, 24], &weights("x", 32 * 24)));
    std::fs::write(folder.path().join("model.onnx"), file(text)).unwrap();
    save_safetensors(folder.path().join("in"), [("x", &x.unwrap())]).unwrap();
    folder
}

/// Standard output, and then standard error.
fn clprim(folder: &TempDir, line: &str, status: i32) -> [String; 2] {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clprim"));
    let output = command.args(line.split(' ')).current_dir(folder).env("CLPRIM_PROFILE", "none").output().unwrap();
    let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{line}: {texts:?}");
    texts
}

#[test]
fn run_names_tensors_as_the_graph_does() {
    let folder = folder_with(LINEAR);
    clprim(&folder, "run model.onnx --input in --output out", 0);
    let outputs = load_safetensors(device(), folder.path().join("out")).unwrap();
    assert_near(&outputs["y"], &linear(&weights("x", 32 * 24)), 1e-5);
}

#[test]
fn bench_gives_the_whole_model_and_then_its_parts() {
    let [out, _] = clprim(&folder_with(LINEAR), "bench model.onnx --shape x=32x24 --seconds 0 --json", 0);
    let report: Value = serde_json::from_str(&out).unwrap();
    let (whole, parts) = report["results"].as_array().unwrap().split_first().unwrap();
    assert_eq!(json!([whole["name"], whole["inputs"]]), json!(["model.onnx", {"x": [32, 24]}]));
    assert!(whole["median_us"].as_f64().unwrap() > 0.0);
    assert!(parts.iter().any(|part| part["name"].as_str().unwrap().starts_with("gemm f32 [32, 24]")), "{parts:?}");
    assert!((parts.iter().map(|part| part["share"].as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn kernels_writes_those_of_the_models_problems() {
    let folder = folder_with(LINEAR);
    let [out, remark] = clprim(&folder, "kernels model.onnx --as nvidia-sm80 --output cl --json", 0);
    let report: Value = serde_json::from_str(&out).unwrap();
    assert_eq!(report["problems"][0]["problem"]["a"], json!([1, 24]));
    assert!(remark.contains("x: f32 [rows, 24] as [1, 24]"), "{remark}");
    assert!(folder.path().join(report["problems"][0]["launches"][0]["file"].as_str().unwrap()).is_file());
}

#[test]
fn tune_takes_a_model() {
    let line = "tune model.onnx --shape x=32x24 --budget 1s --accept-noise --profile profile.json";
    let [table, _] = clprim(&folder_with(LINEAR), line, 0);
    assert!(table.contains("gemm 32x24 24x16"), "{table}");
}

#[test]
fn bad_input_has_status_2_and_leaves_no_file() {
    let (good, bad) = (folder_with(LINEAR), folder_with(&LINEAR.replace("MatMul", "Mystery").replace("Add", "Enigma")));
    for line in [
        "run model.onnx --input in --output out",
        "bench model.onnx",
        "tune model.onnx",
        "kernels model.onnx --output out",
    ] {
        let [_, reason] = clprim(&bad, line, 2);
        assert!(
            reason.contains("Mystery") && reason.contains("Enigma") && !bad.path().join("out").exists(),
            "{reason}"
        );
    }
    for (line, words) in [
        ("run missing.onnx --input in --output out", "missing.onnx"),
        ("bench model.onnx --shape z=1x24", "no input `z`"),
        ("bench model.onnx --shape x=1x25", "not f32 [1, 25]"),
        ("bench model.onnx --shape x=1xtwo", "such as x=16x3x224x224"),
        ("bench model.onnx --shape x=100000000000x24", "too large"),
        ("bench bert --shape x=1x24", "--shape needs an .onnx file"),
    ] {
        let [_, reason] = clprim(&good, line, 2);
        assert!(reason.contains(words), "{line}: {reason}");
    }
}

#[test]
fn an_index_out_of_range_is_bad_input() {
    let folder = folder_with("input ids i64 2\nweights table 4 8\ny = Gather table ids\noutput y f32");
    let ids = Tensor::from_slice(device(), &[2], &[3i64, 4]).unwrap();
    save_safetensors(folder.path().join("ids"), [("ids", &ids)]).unwrap();
    let [_, reason] = clprim(&folder, "run model.onnx --input ids --output out", 2);
    assert!(reason.contains("index") && !folder.path().join("out").exists(), "{reason}");
}

#[test]
#[cfg(unix)]
fn a_model_may_have_more_files_than_a_process_may_hold_open() {
    let (folder, names) = (folder_with(""), Vec::from_iter((0..200).map(|number| format!("w{number}"))));
    let mut sum = graph(&format!("y = Sum {}\noutput y f32", names.join(" ")));
    for (number, name) in names.iter().enumerate() {
        std::fs::write(folder.path().join(name), bytemuck::cast_slice(&[number as f32; 300])).unwrap();
        let location = message().bytes(1, "location").bytes(2, name);
        sum = sum.bytes(5, tensor(name, "f32", &["300"]).bytes(13, location).int(14, 1));
    }
    std::fs::write(folder.path().join("model.onnx"), model_of(sum, 17)).unwrap();
    let line = r#"ulimit -n 128 && exec "$0" run model.onnx --input in --output out"#;
    let output = Command::new("sh").args(["-c", line, env!("CARGO_BIN_EXE_clprim")]).current_dir(&folder).output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    assert_near(&load_safetensors(device(), folder.path().join("out")).unwrap()["y"], &[19900.0; 300], 0.0);
}
