//! What loading refuses, and how it says so. None of this needs a driver.

use std::path::Path;

use clprim::Error;
use clprim::onnx::{Dim, Model, SessionOptions};

use super::writer::{Message, file, graph, message, model_of, node, tensor, with_graph};
use super::{ATTENTION, LINEAR, model};

fn invalid(bytes: Vec<u8>) -> String {
    match Model::from_bytes(bytes) {
        Err(Error::Invalid(reason)) => reason,
        other => panic!("{other:?}"),
    }
}

fn unsupported(text: &str) -> String {
    match Model::from_bytes(file(text)) {
        Err(Error::Unsupported(reason)) => reason,
        other => panic!("{other:?}"),
    }
}

#[test]
fn ports_are_listed_without_the_initializers() {
    let model = model(&format!("{LINEAR}\ninput w f32 24 16"));
    let [x] = model.inputs() else { panic!("{model:?}") };
    assert_eq!(x.shape().unwrap(), [Dim::Named("rows".into()), Dim::Fixed(24)]);
    assert_eq!([x.to_string(), model.outputs()[0].to_string()], ["x: f32 [rows, 24]", "y: f32"]);
}

#[test]
fn a_symbolic_size_is_shared_by_name_or_else_is_one() {
    let shapes =
        |given| Vec::from_iter(model(ATTENTION).input_specs(given).unwrap().iter().map(|spec| spec.shape().to_vec()));
    assert_eq!(shapes(&[("x", &[3, 7, 8])]), [vec![3, 7, 8], vec![3, 1, 1, 7]]);
    assert_eq!(shapes(&[]), [vec![1, 1, 8], vec![1; 4]]);
}

#[test]
fn opsets_outside_the_range_are_refused() {
    for opset in [10, 30] {
        assert!(unsupported(&format!("opset {opset}{LINEAR}")).contains(&format!("opset {opset}: export with")));
    }
}

#[test]
fn a_broken_graph_is_refused_by_name() {
    for (nodes, words) in [
        ("a = Add x y\ny = Relu a", "cycle"),
        ("y = Relu y", "cycle"),
        ("y = Relu ghost", "`ghost` is read"),
        ("y = Relu x\ny = Neg x", "`y` is defined twice"),
        ("floats w 3 = 1 2\ny = Add x w", "needs 12 bytes, and it has 8"),
        ("floats w 1000000 1000000 1000000 = 1\ny = Add x w", "too large"),
        ("floats w -1 = 1\ny = Add x w", "negative size"),
        ("weights w 5\ny = Add x w", "Add `y`: shapes [[4], [5]] do not broadcast"),
        ("ints s 2 = 4000000000 4000000000\ny = ConstantOfShape s", "too large"),
        ("y = Shape x", "comes out as i64"),
    ] {
        let reason = invalid(file(&format!("input x f32 4\n{nodes}\noutput y f32")));
        assert!(reason.contains(words), "{nodes}: {reason}");
    }
}

#[test]
fn nodes_may_come_in_any_order() {
    let reversed = Vec::from_iter(LINEAR.lines().rev()).join("\n");
    assert_eq!(super::problems(&reversed, &[]), super::problems(LINEAR, &[]));
}

#[test]
fn a_file_that_is_cut_short_anywhere_is_refused() {
    let whole = model_of(graph(ATTENTION), 17).0;
    // The last entry imports a domain that the graph does not use.
    for length in 0..whole.len() - 20 {
        invalid(whole[..length].into());
    }
    assert!(invalid(b"version https://git-lfs.github.com/spec/v1\n".into()).contains("not an ONNX model"));
}

#[test]
fn names_in_messages_are_short_and_plain() {
    let reason = invalid(file(&format!("input x f32 4\ny = Relu \u{1b}[2J{}\noutput y f32", "n".repeat(9000))));
    assert!(reason.len() < 300 && !reason.contains('\u{1b}'), "{reason}");
}

#[test]
fn endless_nesting_is_refused() {
    let nest = |inner, _| message().bytes(1, with_graph(node("y = If c"), "then_branch", inner));
    assert!(invalid(model_of((0..2000).fold(message(), nest), 17).0).contains("nested too deeply"));
}

fn function(name: &str, lines: &[&str]) -> Message {
    let head = message().bytes(1, name).bytes(10, "local").bytes(4, "a").bytes(5, "b");
    lines.iter().fold(head, |function, line| function.bytes(7, node(line)))
}

fn calling(name: &str, functions: impl IntoIterator<Item = Message>) -> Vec<u8> {
    let main = model_of(graph(&format!("input x f32 4\ny = local.{name} x slope=0.25\noutput y f32")), 17);
    functions.into_iter().fold(main, |model, function| model.bytes(25, function)).0
}

#[test]
fn functions_are_expanded_with_their_attributes() {
    let leaky = node("b = LeakyRelu p").bytes(5, message().bytes(1, "alpha").int(20, 1).bytes(21, "slope"));
    let layer =
        function("Layer", &["i = Constant value_ints=[4,1]", "m = Reshape a i", "p = MatMul m n", "n = Transpose m"]);
    let model = Model::from_bytes(calling("Layer", [layer.bytes(7, leaky)])).unwrap();
    let problems = SessionOptions::new().problems(&model, &[]).unwrap();
    assert!(problems[0].to_string().contains(r#"{"leaky_relu":0.25}"#), "{problems:?}");
}

#[test]
fn functions_that_expand_without_bound_are_refused() {
    assert!(invalid(calling("F", [function("F", &["b = local.F a"])])).contains("nested over"));
    let doubling = |level: usize| {
        function(
            &format!("F{level}"),
            &[&format!("m = local.F{} a", level + 1), &format!("b = local.F{} m", level + 1)],
        )
    };
    assert!(invalid(calling("F0", (0..30).map(doubling))).contains("too large"));
}

#[test]
fn an_endless_loop_is_refused() {
    let endless = |steps: &str| {
        let body = graph(&format!("input i i64\ninput go bool\ninput a f32 4\n{steps}\noutput go bool\noutput a f32"));
        let main = graph("input x f32 4\noutput y f32").bytes(1, with_graph(node("y = Loop _ _ x"), "body", body));
        invalid(model_of(main, 17).0)
    };
    assert!(endless("").contains("at most 8192 trips"));
    // What the host computes in each trip counts too.
    assert!(endless(&format!("c = Constant value_ints=[{}]", "0,".repeat(9000))).contains("unrolls to over"));
}

#[test]
fn millions_of_empty_nodes_are_refused_before_they_are_decoded() {
    assert!(invalid(model_of(message().then([10, 0].repeat(2_000_000)), 17).0).contains("too large"));
}

/// Saves a model that adds four floats from `location`.
fn with_external(path: &Path, location: &str, offset: &str) -> clprim::Result<Model> {
    let entry = |key, value| message().bytes(1, key).bytes(2, value);
    let w = tensor("w", "f32", &["4"]).bytes(13, entry("location", location)).bytes(13, entry("offset", offset));
    let graph = graph("input x f32 4\ny = Add x w\noutput y f32").bytes(5, w.int(14, 1));
    std::fs::write(path, model_of(graph, 17)).unwrap();
    Model::load(path)
}

#[test]
#[cfg(unix)]
fn external_data_is_read_only_from_the_models_folder() {
    let root = tempfile::tempdir().unwrap();
    let (folder, outside) = (root.path().join("model"), root.path().join("outside.bin"));
    std::fs::create_dir_all(folder.join("weights")).unwrap();
    for path in [&outside, &folder.join("weights/w.bin")] {
        std::fs::write(path, [0; 32]).unwrap();
    }
    std::os::unix::fs::symlink(&outside, folder.join("link.bin")).unwrap();
    let path = folder.join("model.onnx");
    for (location, offset, words) in [
        ("../outside.bin", "0", "outside the model's folder"),
        ("weights/../../outside.bin", "0", "outside the model's folder"),
        (outside.to_str().unwrap(), "0", "outside the model's folder"),
        ("link.bin", "0", "outside the model's folder"),
        ("weights", "0", "not an ordinary file"),
        ("missing.bin", "0", "missing.bin"),
        ("weights/w.bin", "17", "ends at byte 33"),
        ("weights/w.bin", "-1", "not a whole number"),
    ] {
        let refusal = with_external(&path, location, offset).unwrap_err();
        assert!(matches!(&refusal, Error::Invalid(reason) if reason.contains(words)), "{location}: {refusal}");
    }
    with_external(&path, "./weights/w.bin", "16").unwrap();
    assert!(invalid(std::fs::read(&path).unwrap()).contains("needs a model that is a file"));

    // As in a model hub's cache, where both are links into one folder.
    std::os::unix::fs::symlink(root.path().join("blob"), folder.join("linked.onnx")).unwrap();
    with_external(&folder.join("linked.onnx"), "link.bin", "0").unwrap();
}
