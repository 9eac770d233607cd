//! A dtype for each operand.

use clprim::half::f16;
use clprim::internal::ops;
use clprim::*;
use serde_json::{Value, json};

use crate::common::{DEVICES, check, device, refusal};

fn with(problem: &Value, more: Value) -> Value {
    let mut problem = problem.clone();
    problem.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    problem
}

fn identity(problem: &Value) -> Value {
    ops::parse(problem).unwrap().identity()
}

fn halves(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_slice(device(), shape, &values.iter().map(|&value| f16::from_f32(value)).collect::<Vec<_>>()).unwrap()
}

#[test]
fn each_mixture_has_one_spelling_which_is_part_of_the_identity() {
    let relu = json!({"op": "unary", "fn": "relu", "x": [4]});
    let widening = with(&relu, json!({"dtype": "f16", "dtypes": {"y": "f32"}}));
    assert_eq!(identity(&widening), widening);
    assert_eq!(identity(&with(&relu, json!({"dtypes": {"x": "f16"}}))), widening);
    assert_eq!(identity(&with(&relu, json!({"dtypes": {"x": "f32"}}))), relu);
    assert_eq!(
        identity(&with(&relu, json!({"dtypes": {"x": "f16", "y": "f16"}}))),
        with(&relu, json!({"dtype": "f16"}))
    );

    // Where an operation has a field for it, that stays the spelling, so saved profiles still match.
    let norm = json!({"op": "layer_norm", "x": [2, 8], "dtype": "f16"});
    let copy = json!({"op": "copy", "x": [4], "dtype": "f16"});
    let sum = json!({"op": "expression", "text": "a", "inputs": [{"name": "a", "shape": [4]}]});
    for (problem, general, own) in [
        (&norm, json!({"weight": "f32", "bias": "f32"}), json!({"f32_parameters": true})),
        (&copy, json!({"x": "i32"}), json!({"from": "i32"})),
        (&copy, json!({"y": "u8"}), json!({"from": "f16", "dtype": "u8"})),
        (&sum, json!({"x0": "u8"}), json!({"inputs": [{"name": "a", "shape": [4], "dtype": "u8"}]})),
    ] {
        let canonical = identity(&with(problem, json!({"dtypes": general})));
        assert_eq!((&canonical, &canonical["dtypes"]), (&identity(&with(problem, own)), &Value::Null));
    }
}

#[test]
fn a_gradient_has_its_operands_dtype_unless_it_is_named() {
    let product = json!({"op": "binary", "fn": "mul", "a": [4], "b": [4], "pass": "backward"});
    let problem = ops::parse(&with(&product, json!({"dtypes": {"b": "f16", "y": "bf16", "da": "f16"}}))).unwrap();
    let dtypes = ["a", "da", "db", "dy"].map(|name| problem.operand(name).unwrap().spec.dtype());
    assert_eq!(dtypes, [DType::F32, DType::F16, DType::F16, DType::BF16]);
    assert_eq!(ops::forward_of(&problem).unwrap().identity()["dtypes"], json!({"b": "f16", "y": "bf16"}));
}

#[test]
fn a_dtype_that_cannot_be_honoured_is_refused_by_name() {
    let gemm = json!({"op": "gemm", "a": [2, 2], "b": [2, 2]});
    let conv = json!({"op": "conv", "x": [1, 1, 4], "w": [1, 1, 2], "pass": "backward"});
    let attention = json!({"op": "attention", "q": [1, 1, 2, 2], "k": [1, 1, 2, 2], "v": [1, 1, 2, 2]});
    let loss = json!({"op": "nll", "x": [2, 3]});
    let largest = json!({"op": "reduce", "fn": "max", "x": [4], "axes": [0], "pass": "backward"});
    for (problem, dtypes, message) in [
        (&gemm, json!({"b": "f64"}), "b must be f32, not f64: in a product, f64 mixes with no other dtype"),
        (&conv, json!({"dw": "f64"}), r#"dw must be one of ["f32", "f16", "bf16"], not f64"#),
        (&attention, json!({"k": "bool"}), r#"k must be one of ["f32", "f16", "bf16"], not bool"#),
        (&gemm, json!({"bias": "f32"}), "dtypes: this problem has no operand `bias`"),
        (&gemm, json!({"b": "f8"}), "dtypes.b: unknown variant `f8`"),
        (&loss, json!({"target": "u8"}), r#"target must be one of ["i64", "i32"], not u8"#),
        (&loss, json!({"y": "f64"}), r#"y must be one of ["f32", "f16", "bf16"], not f64"#),
        (&largest, json!({"y": "f16"}), "y must hold each f32 of x exactly in this backward pass, so it cannot be f16"),
    ] {
        let refusal = refusal(&with(problem, json!({"dtypes": dtypes})));
        assert!(refusal.starts_with(message), "{refusal}");
    }
}

#[test]
fn the_elementwise_and_reduction_engines_mix_dtypes() {
    let widening = json!({"dtype": "f16", "dtypes": {"y": "f32"}});
    let problems = [
        with(&json!({"op": "unary", "fn": "gelu", "x": [3, 40]}), widening.clone()),
        with(&json!({"op": "softmax", "x": [3, 40]}), widening.clone()),
        with(&json!({"op": "reduce", "fn": "sum", "x": [3, 4100], "axes": [1]}), widening),
        json!({"op": "rms_norm", "x": [3, 40], "pass": "backward", "dtypes": {"weight": "bf16", "dy": "f16"}}),
        json!({"op": "sgd", "w": [40], "learning_rate": 0.5, "dtypes": {"gradient": "f16"}}),
    ];
    for (problem, device) in problems.iter().zip(DEVICES[..2].iter().cycle()) {
        check(device, problem, 0);
    }
}

#[test]
fn the_typed_api_takes_each_dtype_from_its_tensor() {
    // f16 has neither 2049 nor 2048.5.
    let (x, y) = (halves(&[2], &[2048.0, 1.0]), Tensor::full(device(), &[1], 0.0f32).unwrap());
    Reduce::new(Reduction::Sum, &[0]).run(ReduceArgs::new(&x, &y)).unwrap();
    assert_eq!(y.to_vec::<f32>().unwrap(), [2049.0]);
    let half = Tensor::full(device(), &[2], 0.5f32).unwrap();
    assert_eq!(Binary::add().apply(&x, &half).unwrap().to_vec::<f32>().unwrap(), [2048.5, 1.5]);

    let dx = halves(&[2], &[0.0, 0.0]);
    Reduce::new(Reduction::Mean, &[0]).backward().run(ReduceBackwardArgs::new(&y, &dx)).unwrap();
    assert_eq!(dx.to_vec::<f16>().unwrap(), [f16::from_f32(1024.5); 2]);

    let (a, b) = (half.reshape(&[1, 2]).unwrap(), x.reshape(&[2, 1]).unwrap());
    assert_eq!(Gemm::new().apply(&a, &b).unwrap().to_vec::<f32>().unwrap(), [1024.5]);
}
