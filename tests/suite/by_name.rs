//! What a front end does, on the public API alone.

use clprim::by_name::{Args, Problem, Role, operations};
use clprim::num_complex::Complex32;
use clprim::{DType, Result, Tensor, TensorSpec};

use crate::common::device;

fn problem(json: &str) -> Problem {
    Problem::from_json(json).unwrap()
}

fn tensor(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_slice(device(), shape, values).unwrap()
}

fn room_for(problem: &Problem, name: &str) -> Tensor {
    Tensor::empty(device(), problem.spec(name).unwrap()).unwrap()
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

fn names<'a>(operands: impl Iterator<Item = (&'a str, &'a TensorSpec)>) -> Vec<&'a str> {
    operands.map(|(name, _)| name).collect()
}

fn refusal<T: std::fmt::Debug>(outcome: Result<T>) -> String {
    outcome.unwrap_err().to_string()
}

#[test]
fn the_list_of_operations_agrees_with_their_problems() {
    let info = clprim::DeviceInfo::described("nvidia-sm80").unwrap();
    for operation in operations() {
        let entry = clprim::internal::ops::entry(operation.name()).unwrap();
        let (mut operands_seen, mut scalars_seen) = (Vec::new(), Vec::new());
        for seed in 0..150 {
            let drawn = clprim::internal::check::random_problem(entry, &info, seed).unwrap();
            let named = problem(&drawn.to_string());
            assert_eq!(named, problem(&named.to_string()));
            let forward = named.forward().unwrap_or(named);
            let present = names(forward.inputs().chain(forward.outputs()));
            for listed in operation.operands() {
                let name = format!("{}{}", listed.name, if listed.is_numbered { "0" } else { "" });
                assert!(present.contains(&&*name) || listed.is_optional, "{forward} lacks {name}");
                operands_seen.extend(present.contains(&&*name).then_some(listed));
            }
            scalars_seen.extend(forward.scalars());
        }
        assert!(operation.operands().all(|listed| operands_seen.contains(&listed)), "{operation:?}");
        // The expressions that are drawn have one scalar.
        let mut scalars = operation.scalars().take(if operation.name() == "expression" { 1 } else { usize::MAX });
        assert!(scalars.all(|listed| scalars_seen.contains(&listed)), "{operation:?}");
    }
    let adam = operations().find(|operation| operation.name() == "adam").unwrap();
    assert_eq!(adam.operands().next().map(|w| (w.name, w.role, w.has_gradient)), Some(("w", Role::Updated, false)));
    assert!(adam.scalars().all(|scalar| scalar.is_integer == (scalar.name == "step")));
}

#[test]
fn a_plan_takes_the_views_that_it_was_made_for() {
    let dense = problem(r#"{"op": "gemm", "a": [2, 2], "b": [2, 2], "alpha": 10}"#);
    let memory = tensor(&[6], &[0.0, 1.0, 2.0, 0.0, 3.0, 4.0]);
    let spec = TensorSpec::new(DType::F32, &[2, 2]).unwrap().with_strides(&[1, 3]).unwrap();
    let (a, b, y) =
        (memory.as_strided(&spec, 4).unwrap(), tensor(&[2, 2], &[1.0, 0.0, 1.0, 1.0]), room_for(&dense, "y"));
    let args = || Args::new().tensor("a", &a).tensor("b", &b).tensor("y", &y);

    let plan = dense.with_specs(&[("a", a.spec())]).unwrap().plan(device()).unwrap();
    plan.run(args()).unwrap();
    assert_eq!(values(&y), [40.0, 30.0, 60.0, 40.0]);
    dense.run(args().scalar("alpha", -1.0)).unwrap();
    assert_eq!(values(&y), [-4.0, -3.0, -6.0, -4.0]);
    assert!(refusal(plan.run(args().tensor("a", &b))).starts_with("a is f32 [2, 2], but the plan is for"));
    assert!(refusal(memory.as_strided(&spec, 8)).contains("does not fit"));
}

#[test]
fn problems_that_differ_only_in_a_scalar_keep_their_own_values() {
    let x = tensor(&[1], &[-1.0]);
    for slope in [0.5, 0.25] {
        let leaky = problem(&format!(r#"{{"op": "unary", "fn": "leaky_relu", "x": [1], "alpha": {slope}}}"#));
        let y = room_for(&leaky, "y");
        leaky.run(Args::new().tensor("x", &x).tensor("y", &y)).unwrap();
        assert_eq!(values(&y), [-slope]);
    }
}

#[test]
fn a_backward_pass_says_what_it_needs_of_the_forward_one() {
    let backward = problem(r#"{"op": "max_pool", "x": [1, 1, 5], "kernel": 3, "stride": 2, "pass": "backward"}"#);
    assert_eq!(
        [names(backward.inputs()), names(backward.kept()), names(backward.outputs())],
        [vec!["x", "dy"], vec!["y", "indices"], vec!["dx"]]
    );
    let (forward, plan) = (backward.forward().unwrap(), backward.plan(device()).unwrap());
    assert_eq!(["x", "y", "indices", "dy"].map(|name| plan.needs(name)), [false, false, true, true]);

    let (x, dy) = (tensor(&[1, 1, 5], &[1.0, 7.0, 2.0, 0.0, 3.0]), tensor(&[1, 1, 2], &[10.0, 20.0]));
    let [y, indices, dx] = ["y", "indices", "dx"].map(|name| room_for(&backward, name));
    forward.run(Args::new().tensor("x", &x).tensor("y", &y).tensor("indices", &indices)).unwrap();
    plan.run(Args::new().tensor("indices", &indices).tensor("dy", &dy).tensor("dx", &dx)).unwrap();
    assert_eq!(values(&dx), [0.0, 10.0, 0.0, 0.0, 20.0]);
}

#[test]
fn weights_are_packed_once() {
    let linear = problem(r#"{"op": "gemm", "a": [1, 2], "b": [2, 2], "packed": true}"#);
    assert_eq!(linear.packed_operand(), Some("b"));
    let (plan, a, y) = (linear.plan(device()).unwrap(), tensor(&[1, 2], &[1.0, 10.0]), room_for(&linear, "y"));
    let b = plan.pack(&tensor(&[2, 2], &[1.0, 2.0, 3.0, 4.0])).unwrap();
    plan.run(Args::new().tensor("a", &a).packed(&b).tensor("y", &y)).unwrap();
    assert_eq!(values(&y), [31.0, 42.0]);
}

#[test]
fn complex_tensors_serve_as_pairs() {
    let fft = problem(r#"{"op": "fft", "x": [2]}"#);
    let x = Tensor::from_slice(device(), &[2], &[Complex32::new(1.0, 2.0), Complex32::new(3.0, 5.0)]).unwrap();
    let y = room_for(&fft, "y");
    fft.run(Args::new().tensor("x", &x).tensor("y", &y)).unwrap();
    assert_eq!(values(&y), [4.0, 7.0, -2.0, -3.0]);
}

#[test]
fn errors_name_the_operand_or_scalar() {
    let dropout = problem(r#"{"op": "dropout", "x": [2], "p": 0.5}"#);
    let (x, long) = (tensor(&[2], &[1.0, 2.0]), tensor(&[3], &[0.0; 3]));
    let whole = Tensor::from_slice(device(), &[2], &[1, 2]).unwrap();
    let args = || Args::new().tensor("x", &x).tensor("y", &x);
    for (args, message) in [
        (Args::new().tensor("x", &x), "missing operand y"),
        (args().tensor("z", &x), r#"this dropout has no operand `z`; it has ["x", "y"]"#),
        (args().tensor("y", &long), "y must have shape [2], not [3]"),
        (args().tensor("x", &whole), "x must be f32, not i32"),
        (args().scalar("q", 0.5), r#"this plan was made without q; its scalars are ["seed", "p"]"#),
        (args().scalar("p", 1.5), "p must be a real number from 0 to 1, not 1.5"),
        (args().scalar("seed", 1.0), "seed must be an integer, not 1.0"),
        (args().integer("p", 1), "p must be a real number from 0 to 1, not the integer 1"),
    ] {
        assert_eq!(refusal(dropout.run(args)), message);
    }
    assert_eq!(values(&x), [1.0, 2.0]);
    assert!(refusal(dropout.forward()).contains("forward pass itself"));
    assert!(refusal(dropout.plan(device()).unwrap().pack(&x)).contains("no weights"));
    assert!(refusal(Problem::from_json(&format!("{dropout} {dropout}"))).contains("one problem, not 2"));
    assert!(
        refusal(problem(r#"{"op": "uniform", "y": [2000000000]}"#).check(&crate::common::DEVICES[2]))
            .contains("y takes")
    );
}
