//! Runs the example as a user does, against transformers' tokens. `make_fixtures.py` writes those, and the tiny models.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Once};

use serde_json::{Value, json};

static EXPECTED: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(include_str!("expected.json")).unwrap());

fn here(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(path)
}

fn generate() -> Command {
    let mut command =
        Command::new(std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples/generate"));
    // Pinning PoCL's threads would pin its compiler too.
    command.env("POCL_AFFINITY", "0");
    command
}

/// Standard output and standard error.
fn succeed(command: &mut Command) -> [String; 2] {
    let output = command.output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?}: {errors}");
    [out, errors]
}

fn joined(ids: &Value) -> String {
    ids.to_string().trim_matches(['[', ']']).into()
}

fn new_ids(command: &mut Command) -> String {
    succeed(command)[0].lines().last().unwrap().strip_prefix("ids: ").unwrap().into()
}

/// The default model, which is downloaded by the first test that asks.
fn smollm2(weights: &str) -> Command {
    static DOWNLOAD: Once = Once::new();
    DOWNLOAD.call_once(|| drop(succeed(generate().args(["--ids", "1", "--tokens", "1"]))));
    let mut command = generate();
    command.args(["--weights", weights]);
    command
}

fn tiny(folder: &Path, name: &str) -> Command {
    let mut command = generate();
    command.arg("--model").arg(folder).args(["--weights", "f32", "--ids", &joined(&EXPECTED[name]["ids"])]);
    command
}

#[test]
fn in_f32_sixty_greedy_tokens_are_those_of_transformers() {
    let case = &EXPECTED["smollm2"];
    assert_eq!(new_ids(smollm2("f32").args(["--ids", &joined(&case["ids"]), "--tokens", "60"])), joined(&case["new"]));
}

#[test]
fn a_prompt_goes_through_the_chat_template_and_comes_back_as_text() {
    let (prompt, text) =
        (EXPECTED["smollm2"]["prompt"].as_str().unwrap(), EXPECTED["smollm2"]["text"].as_str().unwrap());
    let [out, errors] = succeed(smollm2("f32").args(["--prompt", prompt, "--tokens", "60"]));
    assert_eq!(out, format!("{text}\n"));
    assert!(errors.contains("decoding: 59 tokens"), "{errors}");
    // As a special token, the name would add one token.
    let [_, errors] = succeed(smollm2("f32").args(["--prompt", &format!("{prompt}<|im_end|>"), "--tokens", "1"]));
    let length = EXPECTED["smollm2"]["ids"].as_array().unwrap().len();
    assert!((length + 2..length + 9).any(|tokens| errors.contains(&format!("prompt: {tokens} tokens"))), "{errors}");
}

#[test]
fn narrow_weights_mostly_choose_as_transformers_does() {
    let (ids, wanted) = (joined(&EXPECTED["smollm2"]["ids"]), joined(&EXPECTED["smollm2"]["new"]));
    for (weights, percent) in [("f16", 95), ("q8_0", 90), ("q4_0", 60)] {
        let chosen = new_ids(smollm2(weights).args(["--ids", &ids, "--follow", &wanted]));
        let agreed = chosen.split(',').zip(wanted.split(',')).filter(|(ours, theirs)| ours == theirs).count();
        println!("{weights}: {agreed} of 60");
        assert!(100 * agreed >= percent * 60, "{weights} agrees on {agreed} of 60");
    }
}

#[test]
fn shards_heads_biases_windows_and_scaled_rotation_match_transformers() {
    for name in ["llama", "mistral", "qwen2"] {
        let ids = new_ids(tiny(&here("models").join(name), name).args(["--tokens", "24"]));
        assert_eq!(ids, joined(&EXPECTED[name]["new"]), "{name}");
    }
}

#[test]
fn sampling_follows_its_seed() {
    let draw = |seed| {
        new_ids(tiny(&here("models/mistral"), "mistral").args(["--tokens", "24", "--temperature", "9", "--seed", seed]))
    };
    let first = draw("1");
    assert!(first == draw("1") && first != draw("2"));
    // At this temperature all tokens are nearly alike, so a seed that stood still would repeat a few.
    assert!(first.split(',').collect::<std::collections::BTreeSet<_>>().len() > 12, "{first}");
}

#[test]
fn after_the_first_token_there_are_only_replays_and_reads_of_the_token() {
    let folder = tempfile::tempdir().unwrap();
    let spy = folder.path().join("libspy.so");
    let flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", "-l:libOpenCL.so.1", "-ldl", "-o"];
    succeed(Command::new("cc").arg(here("spy.c")).args(flags).arg(&spy));
    let planned = |tokens: &str| {
        let record = folder.path().join(tokens);
        let [_, calls] = succeed(
            smollm2("q8_0")
                .args(["--ids", "1", "--tokens", tokens])
                .env("OPENCL_DYLIB_PATH", &spy)
                .env("CLPRIM_RECORD", &record),
        );
        (std::fs::read_to_string(record).unwrap().lines().count(), calls)
    };
    let (problems, calls) = planned("40");
    assert_eq!(problems, planned("1").0);

    // Each token comes with the 16 bytes in which kernels report a bad index or length.
    let (before, after) = calls.split_at(calls.find("spy clEnqueueReadBuffer 8\n").unwrap());
    let after: Vec<_> = after.lines().filter_map(|line| line.strip_prefix("spy ")).collect();
    assert_eq!(after, ["clEnqueueReadBuffer 8", "clEnqueueReadBuffer 16"].repeat(40));
    assert!(
        ["clBuildProgram", "clCreateKernel", "clSetKernelArg", "clCreateBuffer"]
            .iter()
            .all(|call| before.contains(call))
    );
}

/// A copy of the tiny Mistral, whose configuration has these changes and starts with a byte-order mark.
fn changed_model(changes: &Value) -> tempfile::TempDir {
    let (folder, original) = (tempfile::tempdir().unwrap(), here("models/mistral"));
    let mut config: Value = serde_json::from_slice(&std::fs::read(original.join("config.json")).unwrap()).unwrap();
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    std::fs::write(folder.path().join("config.json"), format!("\u{feff}{config}\r\n")).unwrap();
    std::fs::copy(original.join("model.safetensors"), folder.path().join("model.safetensors")).unwrap();
    folder
}

#[track_caller]
fn assert_refused(command: &mut Command, words: &str) {
    let output = command.output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && errors.contains(words), "{errors}");
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (changes, words) in [
        (json!({"model_type": "gpt2"}), "model_type \"gpt2\" is not supported"),
        (json!({"hidden_act": "gelu"}), "hidden_act \"gelu\" is not supported"),
        (json!({"rope_scaling": {"type": "yarn"}}), "rope_type \"yarn\" is not supported"),
        (json!({"quantization_config": {}}), "quantization_config is not supported"),
        (json!({"num_attention_heads": 0}), "num_attention_heads: invalid value"),
        (json!({"num_hidden_layers": 3}), "no tensor model.layers.2.input_layernorm.weight"),
        (json!({"intermediate_size": 64}), "has the shape [32, 32], and config.json makes it [64, 32]"),
        (json!({"max_position_embeddings": 9}), "9 tokens and 1 new ones are over the model's context of 9"),
    ] {
        assert_refused(&mut tiny(changed_model(&changes).path(), "mistral"), words);
    }
    let folder = changed_model(&json!({}));
    assert_refused(tiny(folder.path(), "mistral").args(["--ids", "48"]), "token 48 is outside the model's vocabulary");
    assert_refused(generate().arg("--model").arg(folder.path()), "tokenizer.json");
    assert_refused(&mut tiny(&folder.path().join("absent"), "mistral"), "is neither a folder nor a name");
    std::fs::write(folder.path().join("model.safetensors"), "version https://git-lfs").unwrap();
    assert_refused(&mut tiny(folder.path(), "mistral"), "is not a safetensors file");
}
