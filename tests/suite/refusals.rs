//! Input that would give nonsense is refused, and a caller's own choices are kept.

use std::num::NonZeroU64;

use clprim::by_name::Problem;
use clprim::internal::profile::Profile;
use clprim::*;

use crate::common::device;

fn full(shape: &[usize], value: f32) -> Tensor {
    Tensor::full(device(), shape, value).unwrap()
}

fn refusal<T: std::fmt::Debug>(outcome: Result<T>) -> String {
    outcome.unwrap_err().to_string()
}

#[test]
fn a_key_may_not_be_given_twice() {
    for (text, key) in [
        (r#"{"op": "softmax", "x": [2], "x": [3]}"#, "x"),
        (r#"[{"op": "softmax", "x": [2], "strides": {"y": [1], "\u0079": [2]}}]"#, "y"),
        (r#"{"op": "expression", "text": "a", "inputs": [{"name": "a", "shape": [1], "shape": [2]}]}"#, "shape"),
    ] {
        let message = refusal(Problem::from_json(text));
        assert!(message.contains(&format!("the key \"{key}\" is given twice at line 1")), "{message}");
    }
    let profile = include_str!("../../tuning/profiles/cpu-pocl_haswell-2cu.json");
    assert!(Profile::parse(profile, "whole").is_ok());
    let spoiled = profile.replacen(r#""op":"#, r#""op":"fft","op":"#, 1);
    assert!(refusal(Profile::parse(&spoiled, "spoiled")).contains(r#"the key "op" is given twice"#));

    let plan = Softmax::new().plan(device(), full(&[2], 0.0).spec()).unwrap();
    let parameters = plan.parameters().replacen('{', r#"{"width": 1, "#, 1);
    assert!(refusal(plan.with_parameters(&parameters)).contains(r#"the key "width" is given twice"#));
}

#[test]
fn a_scalar_that_would_spoil_every_result_is_refused_before_anything_is_written() {
    let [w, g, first, second] = [(); 4].map(|()| full(&[1, 1], 1.0));
    let sgd = || SgdArgs::new(&w, &g);
    let adam = || AdamArgs::new(&w, &g, &first, &second, NonZeroU64::MIN);
    // The last is finite only until it reaches the kernel.
    for bad in [f64::NAN, f64::NEG_INFINITY, 1e300] {
        for (name, outcome) in [
            ("learning_rate", Sgd::new(0.1).run(sgd().learning_rate(bad))),
            ("weight_decay", Sgd::new(0.1).run(sgd().weight_decay(bad))),
            ("learning_rate", Adam::new(0.1).run(adam().learning_rate(bad))),
            ("alpha", Gemm::new().run(GemmArgs::new(&g, &g, &w).alpha(bad))),
            ("beta", Binary::weighted_sum(1.0, 1.0).run(BinaryArgs::new(&g, &g, &w).beta(bad))),
        ] {
            assert_eq!(refusal(outcome), format!("{name} must be a finite f32, not {bad:?}"));
        }
    }
    assert!(refusal(Sgd::new(f64::NAN).run(sgd())).starts_with("learning_rate must be finite"));
    assert_eq!(refusal(Sgd::new(1e300).run(sgd())), "learning_rate must be a finite f32, not 1e300");
    assert!(refusal(Binary::weighted_sum(f64::INFINITY, 1.0).apply(&w, &g)).contains("must be finite"));
    assert!(refusal(Unary::leaky_relu(f64::INFINITY).apply(&w)).contains("must be a finite number"));
    assert_eq!(w.to_vec::<f32>().unwrap(), [1.0]);

    // Where an infinity or a sign has a meaning, it keeps it.
    Sgd::new(0.1).run(sgd().learning_rate(-2.0)).unwrap();
    assert_eq!(w.to_vec::<f32>().unwrap(), [3.0]);
    let masked = Expression::new("x + floor", &["x"]).scalars(&["floor"]);
    masked.run(ExpressionArgs::new(&[&g], &w).scalars(&[f64::NEG_INFINITY])).unwrap();
    assert_eq!(w.to_vec::<f32>().unwrap(), [f32::NEG_INFINITY]);
}

#[test]
fn a_bad_index_is_a_fault_in_every_backward_pass() {
    // A fault goes to whoever waits next, so this test has a device of its own.
    let device = DeviceOptions::from_env().without_profile().open().unwrap();
    let full = |shape: &[usize], value: f32| Tensor::full(&device, shape, value).unwrap();
    let (x, dx, dy, statistics) = (full(&[2, 4], 0.0), full(&[2, 4], 0.0), full(&[1], 1.0), full(&[2, 2], 0.0));
    for bad in [9, -1, 1 << 32] {
        let target = Tensor::from_slice(&device, &[2], &[0i64, bad]).unwrap();
        let expect_fault = |queued: Result<()>| {
            queued.unwrap();
            let error = device.synchronize().unwrap_err();
            assert!(matches!(&error, Error::Fault(text) if text.contains(&bad.to_string())), "{error}");
        };
        expect_fault(Nll::new().backward().run(NllBackwardArgs::new(&x, &target, &dy, &dx)));
        let gradient = dx.to_vec::<f32>().unwrap();
        assert!(gradient[..4] == [-0.5, 0.0, 0.0, 0.0] && gradient[4..].iter().all(|slope| slope.is_nan()));
        let args = CrossEntropyBackwardArgs::new(&x, &target, &statistics, &dy, &dx);
        expect_fault(CrossEntropy::new().backward().run(args));
        expect_fault(Embedding::new().backward().run(EmbeddingBackwardArgs::new(&target, &x, &dx)));

        Nll::new().ignore_index(bad).backward().run(NllBackwardArgs::new(&x, &target, &dy, &dx)).unwrap();
        assert_eq!(dx.to_vec::<f32>().unwrap(), [-1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    }
}

#[test]
fn a_callers_parameters_keep_the_complex_view() {
    let x = TensorSpec::new(DType::ComplexF32, &[2]).unwrap();
    let plan = Fft::new().plan(device(), &x).unwrap();
    let own = plan.with_parameters(&plan.parameters()).unwrap();
    assert_eq!([own.spec("x").unwrap(), own.spec("y").unwrap()], [&x, &x]);
}

#[test]
fn a_callers_parameters_keep_profiles_out_of_the_parts_too() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("profile.json");
    // This pooling's kernel takes no view, so a dense one becomes a part between copies.
    let dense = serde_json::json!({"op": "max_pool", "x": [1, 2, 3], "kernel": 2});
    let parameters = serde_json::json!({"group_size": 1, "width": 4, "batch": 4, "groups_per_unit": 77});
    let entry = serde_json::json!({"problem": dense, "parameters": parameters, "time_us": 1, "default_time_us": 2});
    let identity = clprim::internal::profile::Identity::of(device().planning_info());
    std::fs::write(&path, serde_json::json!({"format": 1, "device": identity, "entries": [entry]}).to_string())
        .unwrap();

    let device = DeviceOptions::from_env().profile(path).open().unwrap();
    let x = TensorSpec::new(DType::F32, &[1, 2, 3]).unwrap().with_strides(&[8, 4, 1]).unwrap();
    let plan = MaxPool::new(2).plan(&device, &x).unwrap();
    assert!(plan.to_string().contains("77"), "{plan}");
    let own = plan.with_parameters(&plan.parameters()).unwrap().to_string();
    assert!(!own.contains("77") && own.contains("(default)"), "{own}");
}
