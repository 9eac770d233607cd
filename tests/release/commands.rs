//! The release's commands keep their flags and variables, and their JSON keeps its fields.
//!
//! In `saved/commands.json`, `help` has the names that each `--help` showed. `output` has what each command printed,
//! with every value replaced by the name of its type.

use std::process::Command;

use clprim::{Device, Tensor, save_safetensors};
use serde_json::Value;

fn released(part: &str) -> serde_json::Map<String, Value> {
    serde_json::from_str::<Value>(include_str!("saved/commands.json")).unwrap()[part].as_object().unwrap().clone()
}

fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn clprim(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clprim"));
    command.args(arguments.split_whitespace());
    command
}

#[test]
fn every_flag_and_variable_is_still_there() {
    for (command, names) in released("help") {
        let help = printed(clprim(&command).arg("--help"));
        let words: Vec<_> = help.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter)).collect();
        for name in names.as_array().unwrap() {
            assert!(words.contains(&name.as_str().unwrap()), "`clprim {command}` has lost {name}");
        }
    }
}

fn assert_fits(now: Option<&Value>, then: &Value, place: &str) {
    match (now.unwrap_or_else(|| panic!("{place} is missing")), then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().for_each(|(field, kind)| assert_fits(now.get(field), kind, &format!("{place}.{field}")));
        }
        (Value::Array(now), Value::Array(then)) => {
            then.iter().for_each(|kind| assert_fits(now.first(), kind, &format!("{place}[0]")));
        }
        (Value::Number(_), kind) if kind == "number" => {}
        (Value::String(_), kind) if kind == "string" => {}
        (Value::Bool(_), kind) if kind == "boolean" => {}
        // Null for some devices.
        (_, kind) if kind == "any" => {}
        (now, _) => panic!("{place} is {now}, but was {then}"),
    }
}

#[test]
fn json_output_keeps_every_field() {
    let folder = tempfile::tempdir().unwrap();
    let x = Tensor::from_slice(&Device::best().unwrap(), &[2, 2], &[1.0f32; 4]).unwrap();
    save_safetensors(folder.path().join("in"), [("a", &x), ("b", &x)]).unwrap();
    std::fs::write(folder.path().join("problem"), r#"{"op": "gemm", "a": [2, 2], "b": [2, 2]}"#).unwrap();
    for (command, then) in released("output") {
        let now = printed(clprim(&command).current_dir(&folder).env("CLPRIM_PROFILE", "none"));
        assert_fits(Some(&serde_json::from_str(&now).unwrap()), &then, &format!("`clprim {command}`"));
    }
}
