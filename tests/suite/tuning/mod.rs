mod bench;
mod faults;
mod files;
mod kernel_cache;
mod lookup;
mod noise;
mod recordings;
mod rejections;
mod search;
mod simulated;
mod toy;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use clprim::internal::ops;
use clprim::internal::plan::Problem;
use serde_json::Value;

/// A problem with few kernels, so that tuning it to the end is quick.
const SMALL: &str = r#"{"name": "small", "op": "fft", "x": [4, 16], "kind": "c2c"}"#;

fn problem(json: &str) -> Problem {
    ops::parse(&serde_json::from_str(json).unwrap()).unwrap()
}

/// A folder that stands in for a user's home, so that no test meets a real profile.
struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for variable in ["CLPRIM_AS", "CLPRIM_PROFILE", "CLPRIM_CACHE_DIR", "CLPRIM_RECORD", "RUST_LOG"] {
            command.env_remove(variable);
        }
        command.current_dir(&self.0).env("XDG_DATA_HOME", self.path("data"));
        command
    }

    fn clprim(&self, arguments: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_clprim"));
        command.args(arguments.split(' '));
        command
    }

    /// Standard output and standard error of a command that must end with `status`.
    fn run(&self, arguments: &str, status: i32) -> (String, String) {
        texts(self.clprim(arguments).output().unwrap(), status)
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(arguments, 0).0).unwrap()
    }
}

fn texts(output: Output, status: i32) -> (String, String) {
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{out}{err}");
    (out, err)
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "expected `{words}` in: {text}");
}
