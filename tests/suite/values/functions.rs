//! The functions of reals, over the whole range of f32.

use clprim::*;
use serde_json::json;

use super::{crossed, list, pairs};
use crate::common::{DEVICES, check, device};

const SPECIAL: [f32; 12] =
    [0.0, -0.0, 1.0, -1.0, 0.5, 88.7, 89.4, 65_536.0, f32::MAX, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

/// Whether `got` is within so many units in the last place of `exact`, and has its sign.
fn is_within(ulps: u32, got: f32, exact: f64) -> bool {
    let want = exact as f32;
    let is_near = got.to_bits().abs_diff(want.to_bits()) <= ulps && got.is_finite() == want.is_finite();
    if want.is_nan() { got.is_nan() } else { is_near }
}

type Meaning = (&'static str, fn(f64) -> f64, u32);

#[test]
fn the_series_are_good_to_a_few_ulp_for_every_size_of_argument() {
    let sizes = (0..=u32::MAX).step_by(20_011).map(f32::from_bits);
    let near_zeros = (1..50_000).map(|n| (f64::from(n) * std::f64::consts::FRAC_PI_2) as f32);
    let x: Vec<_> = sizes.chain(near_zeros).chain((-6000..6000).map(|n| n as f32 / 511.0)).chain(SPECIAL).collect();
    let meanings: [Meaning; 11] = [
        ("sin", f64::sin, 2),
        ("cos", f64::cos, 2),
        ("tan", f64::tan, 4),
        ("log", f64::ln, 2),
        ("log2", f64::log2, 2),
        ("log1p", f64::ln_1p, 2),
        ("expm1", f64::exp_m1, 3),
        ("erf", libm::erf, 6),
        ("erfc", libm::erfc, 8),
        ("sinh", f64::sinh, 5),
        ("cosh", f64::cosh, 5),
    ];
    for meanings in meanings.chunks(4) {
        let text: String = meanings.iter().map(|(name, ..)| format!("{name}(x);")).collect();
        let results = Expression::new(&text, &["x"]).apply_with(&[&list(device(), &x)], &[], &[]).unwrap();
        for (&(name, exact, ulps), result) in meanings.iter().zip(results) {
            // A GPU has its driver's functions, which OpenCL allows more.
            let ulps = if device().info().kind == DeviceKind::Cpu { ulps } else { 16 };
            for (&x, got) in x.iter().zip(result.to_vec::<f32>().unwrap()) {
                assert!(is_within(ulps, got, exact(x.into())), "{name}({x:e}) is {got:e}, not {:e}", exact(x.into()));
            }
        }
    }
}

#[test]
fn powers_and_remainders_have_cs_values_at_the_edges() {
    let ordinary = [2.0, 3.0, -3.0, 10.0, 0.1, -2.5, 1.000_000_1, 7e8, 1e-30, -127.0, 16_777_215.0];
    let values = [&SPECIAL[..], &ordinary].concat();
    let [a, b] = crossed(device(), &values);
    let results = Expression::new("pow(a, b); fmod(a, b)", &["a", "b"]).apply_with(&[&a, &b], &[], &[]).unwrap();
    let [powers, rests] = [0, 1].map(|n| results[n].to_vec::<f32>().unwrap());
    let ulps = if device().info().kind == DeviceKind::Cpu { 1 } else { 16 };
    for ((a, b), (power, rest)) in pairs(&values).zip(powers.into_iter().zip(rests)) {
        assert!(is_within(ulps, power, f64::from(a).powf(b.into())), "pow({a:e}, {b:e}) is {power:e}");
        assert!(is_within(0, rest, (a % b).into()), "fmod({a:e}, {b:e}) is {rest:e}");
    }
}

#[test]
fn f64_reaches_constants_and_scalars() -> Result<()> {
    if !device().info().has_f64 {
        return Ok(());
    }
    let x = list(device(), &[0.1f64, 0.3]);
    let is_near = Expression::new("fabs(x + 0.2 - sum) < 1e-15", &["x"]).scalars(&["sum"]).typed();
    assert_eq!(is_near.apply_with(&[&x], &[0.3], &[])?[0].to_vec::<bool>()?, [true, false]);
    Ok(())
}

#[test]
fn an_activations_constants_are_fused() {
    let product = |activation| json!({"op": "gemm", "a": [33, 20], "b": [20, 40], "activation": activation});
    check(&DEVICES[0], &product(json!({"leaky_relu": 0.1})), 0);
    check(&DEVICES[1], &product(json!({"clamp": [f64::MIN, 1.5]})), 0);

    let x = list(device(), &[1.0f32]).reshape(&[1, 1]).unwrap();
    let clamped = Gemm::new().clamp(f64::NEG_INFINITY, 0.5).apply(&x, &x).unwrap();
    assert_eq!(clamped.to_vec::<f32>().unwrap(), [0.5]);
    let refusal = Gemm::new().leaky_relu(f64::NAN).apply(&x, &x).unwrap_err();
    assert_eq!(refusal.to_string(), "activation: [NaN] must be finite");
}
