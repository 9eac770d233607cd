//! What no size can change is refused when a model is loaded, though its sizes are symbolic.

use clprim::onnx::{Model, SessionOptions};
use clprim::{DeviceOptions, Error};

use super::writer::{file, graph, model_of, node, with_graph};
use super::{LINEAR, model, problems};

fn unsupported(bytes: Vec<u8>) -> String {
    match Model::from_bytes(bytes) {
        Err(Error::Unsupported(reason)) => reason,
        other => panic!("{other:?}"),
    }
}

/// `x` is an image of any size, and each line has a node and the words that refuse it.
fn assert_all_named(lines: &[(&str, &str)]) {
    let nodes = Vec::from_iter(lines.iter().map(|(nodes, _)| nodes.replace("; ", "\n"))).join("\n");
    let reason = unsupported(file(&format!("input x f32 n 3 h w\n{nodes}\noutput x f32")));
    for (_, words) in lines {
        assert!(reason.lines().any(|line| line.trim() == *words), "{words}: {reason}");
    }
    assert_eq!(reason.lines().count(), 1 + lines.len(), "{reason}");
}

#[test]
fn all_that_is_unsupported_is_named_at_once() {
    assert_all_named(&[
        ("a = NonZero x; b = NonZero a", "the operator NonZero (2 times)"),
        ("c = acme.Blur x", "the operator acme.Blur"),
        ("d = Resize x _ _ _ antialias=1 mode=cubic", "Resize with antialias = 1"),
        ("e = Relu x colour=red", "Relu with the attribute colour"),
        ("f = Softmax x axis=0.5", "Softmax with axis of the wrong type"),
        ("g more = Relu x", "Relu with 2 outputs"),
        ("h = Cast x to=4", "Cast with to = uint16"),
        ("input words string 4", "the input or output `words`, of type string"),
        ("y = Reshape x h", "Reshape with a shape, option or condition that depends on the values of `x`"),
    ]);
}

#[test]
fn the_dtypes_of_inner_tensors_are_followed() {
    assert_all_named(&[
        ("d = Cast x to=11; r = Relu d; c = Conv r r", "Conv with an input of f64"),
        ("p = MaxPool c kernel_shape=[2,2]", "MaxPool with an input of f64"),
        ("i = ArgMax x; floats s 4 = 1 1 2 2; z = Resize i _ s", "Resize with an input of i64"),
        ("b = Less x x; k = Where b i i; g = Gemm k k", "Gemm with an input of i64"),
        ("u = GridSample x d", "GridSample with a grid of f64 on f32"),
        (
            "bytes q 1; m = com.microsoft.MatMulNBits x q s s i K=8 N=1 block_size=24",
            "com.microsoft.MatMulNBits with zero points of f32 and g_idx and block_size = 24",
        ),
    ]);
    let reason = Model::from_bytes(file("input x f32 n\ny = Less x x\noutput y f32")).unwrap_err().to_string();
    assert!(reason.contains("comes out as bool"), "{reason}");
}

#[test]
fn options_that_no_size_can_suit_are_named() {
    assert_all_named(&[
        ("floats half = 0.5; ints on = 1; a = Dropout x half on", "Dropout with training_mode"),
        ("b = Conv x x strides=[1,0]", "Conv with strides = [1, 0]"),
        ("c = AveragePool x kernel_shape=[1,1,1,1]", "AveragePool with kernel_shape of 4 entries"),
        ("d = MaxPool x", "MaxPool without the attribute kernel_shape"),
        ("e = DepthToSpace x blocksize=0", "DepthToSpace with blocksize = 0"),
        ("f = Add _ x", "Add without its input 0"),
    ]);
    model("input x f32 n\nfloats half = 0.5\nints off = 0\ny = Dropout x half off\noutput y f32");
}

#[test]
fn a_shape_must_be_one_that_the_host_can_compute() {
    let words = "Expand with a shape, option or condition that depends on a result of ArgMax";
    assert_all_named(&[("input k f32 2 4; s = ArgMax k axis=1 keepdims=0; y = Expand x s", words)]);

    let branch = |line| graph(&format!("{line}\noutput r i64"));
    let through = |then| {
        let choice = with_graph(node("s = If c"), "then_branch", branch(then));
        let main = graph("input x f32 n 6\ninput c bool\ny = Reshape x s\noutput y f32");
        model_of(main.bytes(1, with_graph(choice, "else_branch", branch("r = Cast x to=7"))), 17).0
    };
    assert!(unsupported(through("r = ArgMax x")).contains("depends on the values of `x`"));
    // A run may never take the branch that cannot work.
    Model::from_bytes(through("r = Shape x")).unwrap();
}

#[test]
fn running_sums_of_sizes_stay_on_the_host() {
    let shape = |options| {
        let text = format!(
            "input x f32 a b c\nints axis = 0\ns = Shape x\nt = CumSum s axis {options}
            ints one = 1\nu = Add t one\ninput v f32 1\ne = Expand v u\ny = Exp e\noutput y f32"
        );
        problems(&text, &[("x", &[2, 3, 4])])[0]["shape"].to_string()
    };
    assert_eq!(["", "exclusive=1", "reverse=1"].map(shape), ["[3,6,10]", "[1,3,6]", "[10,8,5]"]);
}

#[test]
fn a_model_whose_input_decides_a_shape_says_how_to_get_its_problems() {
    let model = model("input x f32 6\ninput sizes i64 2\ny = Reshape x sizes\noutput y f32");
    let reason = SessionOptions::new().problems(&model, &[]).unwrap_err().to_string();
    assert!(reason.contains("sizes: i64 [2]") && reason.contains("CLPRIM_RECORD"), "{reason}");
}

#[test]
fn f64_is_refused_when_a_session_opens_on_a_device_without_it() {
    let device = DeviceOptions::new().plan_as("apple-m1").open().unwrap();
    let open = |nodes: &str| SessionOptions::new().open(&device, &model(&format!("{LINEAR}\n{nodes}\noutput z f32")));
    assert!(matches!(open("d = Cast y to=11\nz = Cast d to=1"), Err(Error::Unsupported(why)) if why.contains("f64")));
    open("s = Shape y\nd = Cast s to=11\nr = Sqrt d\nz = Cast r to=1").unwrap();
}
