//! Kernel source that every driver here accepts, but some real ones refuse.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::LazyLock;

use clprim::internal::check::random_problem;
use clprim::internal::ops;
use clprim::internal::plan::{Buffer, Launch, Planner, Problem, ScalarSource};
use clprim::{DType, DeviceInfo};

/// The names that OpenCL C keeps for itself, though clang lets a kernel use them.
const RESERVED: [&str; 5] = ["quad", "complex", "imaginary", "ulonglong", "pipe"];

/// Expands macros as an Intel Mac does, where every vector type's name is one, and cuts the result into tokens.
fn tokens(source: &str) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, source).unwrap();
    let scalars = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"];
    let types = scalars.iter().flat_map(|scalar| [2, 3, 4, 8, 16].map(|lanes| format!("{scalar}{lanes}")));
    let mut command = Command::new("cc");
    command.args(["-E", "-P", "-w", "-undef", "-x", "c"]).args(types.map(|name| format!("-D{name}=__mac_{name}__")));
    // A Mac has no matrix unit, so it would emulate one.
    let output = command.arg("-DUNIT_MODE=EXACT").arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut tokens = Vec::new();
    for piece in String::from_utf8(output.stdout).unwrap().split_inclusive(|letter| !is_word(letter)) {
        let (word, mark) = piece.split_at(piece.trim_end_matches(|letter| !is_word(letter)).len());
        tokens.extend([word, mark.trim()].into_iter().filter(|token| !token.is_empty()).map(String::from));
    }
    tokens
}

fn faults(source: &str) -> Vec<String> {
    let (tokens, mut faults) = (tokens(source), Vec::new());
    let (mut braces, mut parentheses) = (0, 0);
    for pair in tokens.windows(2) {
        let (before, token) = (&pair[0], pair[1].as_str());
        match token {
            "{" => braces += 1,
            "}" => braces -= 1,
            "(" => parentheses += 1,
            ")" => parentheses -= 1,
            // NVIDIA's drivers 470 and 510 refuse to pass it memory that was reached through a pointer.
            "[" if braces == 0 && parentheses > 0 && before != ")" && before != "]" => {
                faults.push(format!("{before} is an array parameter"));
            }
            _ if RESERVED.contains(&token.trim_end_matches(|letter: char| letter.is_ascii_digit())) => {
                faults.push(format!("{token} is reserved"));
            }
            _ if token.contains("__mac_") && !(token.starts_with("__mac_") && token.ends_with("__")) => {
                faults.push(format!("{token} was pasted from a type's name"));
            }
            _ => {}
        }
    }
    faults
}

/// Problems whose kernels small random ones do not reach.
const RARE: &[&str] = &[
    r#"{"op": "interpolate", "x": [1, 2, 4, 4], "size": 8}"#,
    r#"{"op": "copy", "x": [64, 64], "strides": {"x": [1, 64]}, "dtype": "f16"}"#,
    r#"{"op": "embedding", "w": [9, 8], "indices": [300], "pass": "backward", "dtype": "f16"}"#,
    r#"{"op": "conv", "x": [1, 4, 16, 16], "w": [4, 4, 3, 3], "algorithm": "winograd_4x4"}"#,
    r#"{"op": "gemm", "a": [1, 512], "b": [512, 512], "trans_b": true}"#,
    r#"{"op": "attention", "q": [1, 8, 1, 64], "k": [1, 2, 8192, 64], "v": [1, 2, 8192, 64]}"#,
    r#"{"op": "conv", "x": [1, 4, 64, 64], "w": [4, 4, 15, 15], "algorithm": "fft"}"#,
    r#"{"op": "scatter", "x": [4, 9], "indices": [4, 2000], "axis": 1, "combine": "add"}"#,
    r#"{"op": "fft", "x": [100003]}"#,
    r#"{"op": "fft", "x": [4, 1024]}"#,
    r#"{"op": "fft", "x": [4, 16]}"#,
    r#"{"op": "gemm", "a": [9000, 4, 4], "b": [9000, 4, 4]}"#,
];

/// The source of `launch` when tensors hold all of its scalars, if it has any.
fn reading_scalars(problem: &Problem, launch: &Launch) -> Option<String> {
    let source = |(index, &(name, _)): (usize, &(&'static str, _))| {
        let domain = problem.interface().domain(name).unwrap();
        ScalarSource { index, name, domain, dtype: DType::I32, buffer: Buffer::NONE }
    };
    let sources: Vec<_> = problem.signature().scalars.iter().enumerate().map(source).collect();
    Some(launch.reading(&sources).unwrap().source.to_string()).filter(|source| **source != *launch.source)
}

/// A few variants of each set of files that default plans put together.
static SOURCES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let (mut sources, mut seen) = (Vec::new(), BTreeSet::new());
    for device in ["avx2-cpu", "nvidia-sm90", "mali-g610"].map(|name| DeviceInfo::described(name).unwrap()) {
        let seeds = ops::entries().flat_map(|entry| (0..12).map(move |seed| (entry, seed)));
        let random = seeds.map(|(entry, seed)| random_problem(entry, &device, seed).unwrap());
        for problem in random.chain(RARE.iter().map(|text| ops::parse(&text.parse().unwrap()).unwrap())) {
            for launch in Planner::new(&device).plan(&problem).unwrap().all_launches() {
                let tells_apart = |line: &&str| line.starts_with("#line") || line.starts_with("#define DATA ");
                let kind: String = launch.source.lines().filter(tells_apart).collect();
                if seen.insert((kind, launch.source.contains("#define WIDTH 1\n#define"))) {
                    sources.push(launch.source.to_string());
                    sources.extend(reading_scalars(&problem, launch));
                }
            }
        }
    }
    sources
});

/// Paths from `cl_kernels`.
fn files_under(folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(format!("{}/cl_kernels/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let paths = entries.map(|entry| format!("{folder}{}", entry.unwrap().file_name().display()));
    paths.flat_map(|path| if path.ends_with(".cl") { vec![path] } else { files_under(&format!("{path}/")) }).collect()
}

#[test]
fn no_kernel_has_what_a_real_compiler_refuses() {
    assert!(SOURCES.len() > 50, "only {} kernels", SOURCES.len());
    // These belong to no operation's plan.
    let unplanned = ["bench/", "user/", "self_test.cl", "tutorial.cl"];
    let is_missed = |file: &String| {
        let heading = format!("#line 1 \"{file}\"");
        !unplanned.iter().any(|part| file.contains(part)) && !SOURCES.iter().any(|source| source.contains(&heading))
    };
    assert_eq!(Vec::from_iter(files_under("").into_iter().filter(is_missed)), [""; 0], "add a problem to RARE");
    let found: BTreeSet<_> = SOURCES.iter().flat_map(|source| faults(source)).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn each_planted_fault_is_found() {
    let planted = "#define JOIN_(a, b) a##b\n#define JOIN(a, b) JOIN_(a, b)\n\
        void f(int words[4], int (*rows)[2][2]) { float4 quad = JOIN(convert_, JOIN(float, 4))(words[0]); }";
    let expected =
        ["words is an array parameter", "quad is reserved", "convert___mac_float4__ was pasted from a type's name"];
    assert_eq!(faults(planted), expected);
}
