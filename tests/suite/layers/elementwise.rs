//! Special values, work in place, and run-time scalars.

use clprim::half::bf16;
use clprim::{Activation, Binary, BinaryArgs, Expression, ExpressionArgs, Layout, Sgd, SgdArgs, Tensor, Unary};

use super::{floats, tensor};
use crate::common::{DEVICES, device};

#[test]
fn the_polynomials_are_accurate_far_into_their_tails_and_keep_nan() {
    let sweep = (-800..=800).map(|step| step as f32 / 64.0);
    let x: Vec<_> =
        sweep.chain([1e-20, -3e-5, 80.0, -80.0, 88.7, 89.0, 200.0, -200.0, 1e30, -1e30, f32::NAN]).collect();
    let exact = [
        (Unary::exp(), f64::exp as fn(f64) -> f64, 0.0),
        (Unary::new(Activation::Tanh), f64::tanh, 0.0),
        (Unary::new(Activation::Silu), |x| x / (1.0 + (-x).exp()), 0.0),
        (Unary::new(Activation::Gelu), |x| 0.5 * x * libm::erfc(-x / 2f64.sqrt()), 0.5),
    ];
    for (unary, exact, decay) in exact {
        let y = floats(&unary.apply(&tensor(device(), &[x.len()], x.clone())).unwrap());
        for (&x, got) in x.iter().zip(y) {
            let want = exact(x.into()) as f32;
            // GELU's tail falls as exp(-x² / 2), which magnifies a rounding of x² that many times.
            let allowed = 5e-7 * want.abs() * (1.0 + decay * x.clamp(-15.0, 0.0).powi(2)) + 1e-36;
            assert!(got == want || (got - want).abs() <= allowed || x.is_nan() && got.is_nan(), "{unary:?} {x}: {got}");
        }
    }
}

#[test]
fn work_in_place_touches_each_element_once_and_takes_run_time_weights() {
    for device in &DEVICES[..2] {
        let (a, b) = (tensor(device, &[3, 13], (0..39).map(|n| n as f32)), tensor(device, &[3, 1], [1.0f32, 2.0, 3.0]));
        Binary::weighted_sum(9.0, 100.0).run(BinaryArgs::new(&a, &b, &a).alpha(2.0)).unwrap();
        assert_eq!(floats(&a), (0..39).map(|n| (2 * n + 100 * (n / 13 + 1)) as f32).collect::<Vec<_>>());
    }
}

#[test]
fn a_result_keeps_the_layout_of_its_input() {
    let x = tensor(device(), &[1, 2, 2, 3], [0.0f32; 12]).permute(&[0, 3, 1, 2]).unwrap();
    assert!(Unary::abs().output_spec(x.spec()).unwrap().is_dense(Layout::ChannelsLast));
}

#[test]
fn an_expression_mixes_dtypes_and_names_its_mistakes() {
    let (x, n) = (tensor(device(), &[2, 1], [1.0f32, -1.0]), tensor(device(), &[2], [3i64, 4]));
    let y = tensor(device(), &[2, 2], [0.0f32; 4]);
    // These names mean something else in the kernel.
    let run = |text, inputs: &[&Tensor]| {
        Expression::new(text, &["real", "s"]).scalars(&["y"]).run(ExpressionArgs::new(inputs, &y).scalars(&[10.0]))
    };
    run("real > 0 ? s / 2 : y * s", &[&x, &n]).unwrap();
    assert!(run("real + t", &[&x, &n]).unwrap_err().to_string().contains("`t` is not one of"));
    assert!(run("real + s", &[&x]).unwrap_err().to_string().contains("was given 1"));
    assert_eq!(floats(&y), [1.5, 2.0, 30.0, 40.0]);
}

#[test]
fn master_weights_gather_steps_that_bf16_would_lose() {
    let [w, gradient] = [(); 2].map(|()| tensor(device(), &[1], [bf16::ONE]));
    let master = tensor(device(), &[1], [1.0f32]);
    for _ in 0..256 {
        Sgd::new(0.5).run(SgdArgs::new(&w, &gradient).master(&master).learning_rate(1.0 / 1024.0)).unwrap();
    }
    assert_eq!(w.to_vec::<bf16>().unwrap(), [bf16::from_f32(0.75)]);
}
