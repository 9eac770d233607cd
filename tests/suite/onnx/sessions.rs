//! Sessions on a device, against arithmetic on the host.

use clprim::onnx::{Model, Session, SessionOptions};
use clprim::{Device, Error, Tensor};

use super::writer::{codes, file, graph, model_of, node, weights, with_graph};
use super::{ATTENTION, BLOCK, LINEAR, model};
use crate::common::device;

fn session(text: &str) -> Session {
    SessionOptions::new().open(device(), &model(text)).unwrap()
}

fn input(device: &Device, name: &str, shape: &[usize]) -> Tensor {
    Tensor::from_slice(device, shape, &weights(name, shape.iter().product())).unwrap()
}

fn first(session: &Session, inputs: &[(&str, &Tensor)]) -> Tensor {
    session.run(inputs).unwrap().remove(0).1
}

pub fn assert_near(ours: &Tensor, expected: &[f32], tolerance: f32) {
    let (ours, largest) =
        (ours.to_vec::<f32>().unwrap(), expected.iter().fold(0.0, |most, value| value.abs().max(most)));
    assert_eq!(ours.len(), expected.len());
    assert!(ours.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * largest), "{ours:?}, not {expected:?}");
}

/// What `LINEAR` gives for `x`.
pub fn linear(x: &[f32]) -> Vec<f32> {
    let (w, b) = (weights("w", 24 * 16), weights("b", 16));
    let sum = |row: &[f32], column: usize| b[column] + (0..24).map(|at| row[at] * w[at * 16 + column]).sum::<f32>();
    x.chunks(24).flat_map(|row| (0..16).map(move |column| sum(row, column))).collect()
}

#[test]
fn a_folded_block_gives_what_its_operators_define() {
    let (x, w) = (weights("x", 2 * 4 * 30), weights("w", 16));
    let [scale, shift, mean] = ["scale", "shift", "mean"].map(|name| weights(name, 4));
    let element = |at: usize| {
        let (image, channel, pixel) = (at / 120, at / 30 % 4, at % 30);
        let sum: f32 = (0..4).map(|from| w[channel * 4 + from] * x[image * 120 + from * 30 + pixel]).sum();
        let normal = (sum - mean[channel]) / ([0.5f32, 1.0, 2.0, 4.0][channel] + 0.25).sqrt();
        (x[at] + normal * scale[channel] + shift[channel]).max(0.0)
    };
    let (session, given) = (session(BLOCK), input(device(), "x", &[2, 4, 5, 6]));
    // The second run is a replay.
    for _ in 0..2 {
        assert_near(&first(&session, &[("x", &given)]), &Vec::from_iter((0..240).map(element)), 1e-5);
    }
}

#[test]
fn fused_attention_gives_what_its_operators_define() {
    // Exporters hide keys with the lowest float. Where that hides them all, as in the last sequence, all count alike.
    let (x, mask) = (weights("x", 3 * 5 * 8), [[0.0; 5], [0.0, 0.0, -1.0, f32::MIN, f32::MIN], [f32::MIN; 5]]);
    let element = |at: usize| {
        let (batch, head) = (at / 40, at % 8 / 4);
        let row = |position: usize| &x[batch * 40 + position * 8 + head * 4..][..4];
        let score =
            |key: usize| row(at / 8 % 5).iter().zip(row(key)).map(|(q, k)| q * k).sum::<f32>() / 2.0 + mask[batch][key];
        let share = |key: usize| (score(key) - (0..5).map(score).fold(f32::MIN, f32::max)).exp();
        (0..5).map(|key| share(key) * row(key)[at % 4]).sum::<f32>() / (0..5).map(share).sum::<f32>()
    };
    let given = Tensor::from_slice(device(), &[3, 1, 1, 5], mask.as_flattened()).unwrap();
    let y = first(&session(ATTENTION), &[("mask", &given), ("x", &input(device(), "x", &[3, 5, 8]))]);
    assert_near(&y, &Vec::from_iter((0..120).map(element)), 1e-5);
}

#[test]
fn a_key_that_is_hidden_twice_counts_as_one_that_is_hidden_once() {
    let hiding = "floats lowest = -3.4028235e38\nfloats one 3 1 1 5 = 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0
        first = Cast one to=9\nall = Less lowest one\nonce = Where first lowest scaled\nscores = Where all lowest once";
    let text = ATTENTION.replace("input mask f32 batch 1 1 length", "").replace("scores = Add scaled mask", hiding);
    assert_eq!(super::problems(&text, &[("x", &[3, 5, 8])])[0]["op"], "attention");
    let x = weights("x", 3 * 5 * 8);
    let mean = |at: usize| (0..5).map(|key| x[at / 40 * 40 + key * 8 + at % 8]).sum::<f32>() / 5.0;
    let y = first(&session(&text), &[("x", &input(device(), "x", &[3, 5, 8]))]);
    assert_near(&y, &Vec::from_iter((0..120).map(mean)), 1e-5);
}

#[test]
fn a_product_of_integers_is_exact() {
    let text = "ints a 2 1 2 = 9007199254740993 1 -2 3\nints b 2 3 = 1 0 2 0 1 5\ny = MatMul a b\noutput y i64";
    let y = first(&session(text), &[]);
    let expected = vec![9_007_199_254_740_993, 1, 18_014_398_509_481_991, -2, 3, 11];
    assert_eq!((y.shape(), y.to_vec::<i64>().unwrap()), (&[2, 1, 3][..], expected));
}

#[test]
fn results_outlast_later_runs_and_threads_take_turns() {
    let session = &session(LINEAR);
    let run = |name| first(session, &[("x", &input(device(), name, &[32, 24]))]);
    let names = ["a", "b", "c", "d"];
    let results = std::thread::scope(|scope| {
        names.map(|name| scope.spawn(move || run(name))).map(|thread| thread.join().unwrap())
    });
    for (name, y) in names.iter().zip(&results) {
        assert_near(y, &linear(&weights(name, 32 * 24)), 1e-5);
    }
}

#[test]
fn the_cache_of_shapes_is_bounded_and_shares_the_weights() {
    let device = Device::best().unwrap();
    let text = "input x f32 rows 64\nweights w 64 1024\ny = MatMul x w\noutput y f32";
    let session = SessionOptions::new().cache_limit(2).open(&device, &model(text)).unwrap();
    let held_after = |rows| {
        assert_eq!(first(&session, &[("x", &input(&device, "x", &[rows, 64]))]).shape(), [rows, 1024]);
        device.memory_stats().used_bytes - device.memory_stats().scratch_bytes
    };
    // A little over what one set of shapes needs for its input and output, and less than the weights.
    let (one, buffers) = (held_after(40), 48 * (64 + 1024) * 4);
    for rows in [39, 38, 37, 36, 40, 0] {
        assert!(held_after(rows) < one + buffers, "{rows}");
    }
    assert!(SessionOptions::new().cache_limit(0).open(&device, &model(text)).is_err());
}

#[test]
fn an_input_may_decide_a_shape_or_a_branch() {
    let branch = |line| graph(&format!("{line}\noutput r f32"));
    let choice = with_graph(node("y = If wide"), "then_branch", branch("r = Reshape x sizes"));
    let main = graph("input x f32 6\ninput sizes i64 2\ninput wide bool\noutput y f32");
    let bytes = model_of(main.bytes(1, with_graph(choice, "else_branch", branch("r = Identity x"))), 17).0;
    let session = SessionOptions::new().open(device(), &Model::from_bytes(bytes).unwrap()).unwrap();
    let x = input(device(), "x", &[6]);
    for (sizes, wide, shape) in [([2i64, -1], true, &[2, 3][..]), ([3, 2], true, &[3, 2]), ([3, 2], false, &[6])] {
        let [sizes, wide] = [Tensor::from_slice(device(), &[2], &sizes), Tensor::from_slice(device(), &[], &[wide])]
            .map(Result::unwrap);
        let y = first(&session, &[("x", &x), ("sizes", &sizes), ("wide", &wide)]);
        assert_eq!((y.shape(), y.to_vec::<f32>().unwrap()), (shape, weights("x", 6)));
    }
}

#[test]
fn wrong_inputs_are_named() {
    let (session, x) = (session(LINEAR), input(device(), "x", &[2, 24]));
    let (narrow, whole) =
        (input(device(), "x", &[2, 23]), Tensor::from_slice(device(), &[1, 24], &[0i32; 24]).unwrap());
    for (inputs, words) in [
        (&[][..], "missing input x"),
        (&[("x", &x), ("z", &x)], "no input `z`; it has x"),
        (&[("x", &x), ("x", &x)], "given twice"),
        (&[("x", &narrow)], "takes x: f32 [rows, 24], not f32 [2, 23]"),
        (&[("x", &whole)], "not i32 [1, 24]"),
    ] {
        let refusal = session.run(inputs).unwrap_err();
        assert!(matches!(&refusal, Error::Invalid(reason) if reason.contains(words)), "{refusal}");
    }
}

#[test]
fn a_tensor_that_no_device_holds_is_refused_before_any_work() {
    let text = "ints sizes 2 = 10000000 10000000\nall = ConstantOfShape sizes\ny = ReduceSum all\noutput y f32";
    assert!(matches!(session(text).run(&[]), Err(Error::Unsupported(reason)) if reason.contains("too large")));
}

#[test]
fn a_models_file_may_be_deleted_but_not_written_to() {
    let (folder, x) = (tempfile::tempdir().unwrap(), input(device(), "x", &[32, 24]));
    let [deleted, written] = ["deleted.onnx", "written.onnx"].map(|name| {
        std::fs::write(folder.path().join(name), file(LINEAR)).unwrap();
        Session::load(device(), folder.path().join(name)).unwrap()
    });
    std::fs::remove_file(folder.path().join("deleted.onnx")).unwrap();
    assert_near(&first(&deleted, &[("x", &x)]), &linear(&weights("x", 32 * 24)), 1e-5);
    std::fs::write(folder.path().join("written.onnx"), file(BLOCK)).unwrap();
    assert!(written.run(&[("x", &x)]).unwrap_err().to_string().contains("load the model again"));
}

#[test]
fn the_f16_option_rounds_as_f16_does() {
    let session = SessionOptions::new().f16(true).open(device(), &model(LINEAR)).unwrap();
    let y = first(&session, &[("x", &input(device(), "x", &[32, 24]))]);
    assert_near(&y, &linear(&weights("x", 32 * 24)), 2e-3);
    assert!(y.to_vec::<f32>().unwrap().iter().all(|&value| clprim::half::f16::from_f32(value).to_f32() == value));
}

#[test]
fn matmul_nbits_uses_the_quantised_product() {
    let text = "input x f32 1 3 40\nbytes b 5 2 16\nweights scales 10\nbytes points 5\nweights bias 5
        y = com.microsoft.MatMulNBits x b scales points _ bias K=40 N=5 bits=4 block_size=32\noutput y f32";
    assert_eq!(
        Vec::from_iter(super::problems(text, &[]).iter().map(|problem| problem["op"].clone())),
        ["quantized_gemm"]
    );
    let (x, b, points) = (weights("x", 120), codes("b", 160), codes("points", 5));
    let (scales, bias) = (weights("scales", 10), weights("bias", 5));
    let nibble = |bytes: &[u8], index: usize| f32::from(bytes[index / 2] >> (4 * (index % 2)) & 15);
    let weight =
        |n: usize, k: usize| (nibble(&b, n * 64 + k) - nibble(&points, n * 2 + k / 32)) * scales[n * 2 + k / 32];
    let element = |at: usize| bias[at % 5] + (0..40).map(|k| x[at / 5 * 40 + k] * weight(at % 5, k)).sum::<f32>();
    let y = first(&session(text), &[("x", &input(device(), "x", &[1, 3, 40]))]);
    assert_near(&y, &Vec::from_iter((0..15).map(element)), 1e-5);
}
