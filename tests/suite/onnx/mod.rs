//! ONNX models, on small graphs that are written here. `make test-onnx` has the standard's tests and real models.

mod commands;
mod fusions;
mod loader;
mod mutations;
mod refusals;
mod sessions;
mod writer;

use clprim::onnx::{Model, SessionOptions};
use serde_json::Value;

/// A convolution with a batch norm, a residual and ReLU, as an exporter writes them.
const BLOCK: &str = "
    input x f32 batch 4 5 6
    weights w 4 4 1 1
    weights scale 4
    weights shift 4
    weights mean 4
    floats variance 4 = 0.5 1 2 4
    c = Conv x w
    n = BatchNormalization c scale shift mean variance epsilon=0.25
    s = Add x n
    y = Relu s
    output y f32";

/// Two heads that share their keys and values with the queries, with sizes that come from shape arithmetic.
const ATTENTION: &str = "
    input x f32 batch length 8
    input mask f32 batch 1 1 length
    ints front 1 = 0
    ints two 1 = 2
    ints heads 2 = 2 -1
    floats root = 2
    sizes = Shape x
    outer = Slice sizes front two
    split = Concat outer heads axis=0
    parts = Reshape x split
    q = Transpose parts perm=[0,2,1,3]
    k = Transpose parts perm=[0,2,3,1]
    products = MatMul q k
    scaled = Div products root
    scores = Add scaled mask
    p = Softmax scores axis=-1
    mixed = MatMul p q
    back = Transpose mixed perm=[0,2,1,3]
    y = Reshape back sizes
    output y f32";

const LINEAR: &str = "
    input x f32 rows 24
    weights w 24 16
    weights b 16
    p = MatMul x w
    y = Add b p
    output y f32";

fn model(text: &str) -> Model {
    Model::from_bytes(writer::file(text)).unwrap()
}

/// The problems of a run. No device is needed.
fn problems(text: &str, shapes: &[(&str, &[usize])]) -> Vec<Value> {
    let problems = SessionOptions::new().problems(&model(text), shapes).unwrap();
    problems.iter().map(|problem| serde_json::from_str(&problem.to_string()).unwrap()).collect()
}

#[test]
fn the_guide_lists_exactly_the_operators() {
    let guide = include_str!("../../../docs/onnx.md");
    let section = guide.split("\n## ").find(|section| section.starts_with("Operators")).unwrap();
    let rows = section.split("\n### ").next().unwrap().lines().filter(|line| line.starts_with('|')).skip(2);
    let mut listed = Vec::from_iter(rows.flat_map(|row| row.split('|').nth(2).unwrap().split(',').map(str::trim)));
    listed.sort_unstable();
    assert_eq!(listed, Vec::from_iter(clprim::onnx::operators()));
}

#[test]
fn it_is_built_on_the_public_api() {
    for (file, code) in crate::sources::code_in("src/onnx") {
        let paths = code.split("crate::").skip(1).map(|rest| rest.trim_start_matches('{'));
        for first in paths.filter_map(|path| crate::sources::words(path).next()) {
            let is_public = first.starts_with(char::is_uppercase) || ["onnx", "by_name", "error"].contains(&first);
            assert!(is_public, "{file} uses crate::{first}");
        }
    }
}
