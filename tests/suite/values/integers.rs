//! Exact arithmetic, promotion and casts.

use clprim::*;
use serde_json::json;

use super::{crossed, list, pairs};
use crate::common::{DEVICES, device, refusal};

const PAST_F64: i64 = (1 << 53) + 1;

/// Holds four results, for every pair of edge values, to `exact` in 128 bits.
fn assert_exact<T: Element + Into<i128> + TryFrom<i64>>(
    device: &Device,
    text: &str,
    exact: fn(i128, i128, i128) -> [i128; 4],
) {
    let wide = [i64::MIN, -PAST_F64, PAST_F64, i64::MAX, i32::MIN.into(), i32::MAX.into(), -16_777_217];
    let edges = wide.into_iter().chain([-7, -2, -1, 0, 1, 2, 3, 31, 32, 63, 64, 100, 46_341]);
    let values: Vec<T> = edges.filter_map(|value| value.try_into().ok()).collect();
    let ([a, b], bits) = (crossed(device, &values), 8 * size_of::<T>() as i128);
    let results = Expression::new(text, &["a", "b"]).typed().apply_with(&[&a, &b], &[], &[]).unwrap();
    assert_eq!(results.len(), 4);
    for (n, result) in results.iter().enumerate() {
        for ((a, b), got) in pairs(&values).zip(result.to_vec::<T>().unwrap()) {
            let (a, b) = (a.into(), b.into());
            assert_eq!(got.into(), exact(a, b, bits)[n] << (128 - bits) >> (128 - bits), "{n} of {text} at {a}, {b}");
        }
    }
}

#[test]
fn every_division_is_exact_and_none_traps() {
    let text = "a / b; a % b; div_floor(a, b); remainder(a, b)";
    let exact = |a: i128, b: i128, _| {
        let floor = || (a * b.signum()).div_euclid(b.abs());
        if b == 0 { [0; 4] } else { [a / b, a % b, floor(), a - floor() * b] }
    };
    assert_exact::<i64>(&DEVICES[0], text, exact);
    assert_exact::<i32>(&DEVICES[1], text, exact);
}

#[test]
fn products_powers_and_shifts_wrap() {
    assert_exact::<i64>(device(), "a * b - abs(a); pow(a, b % 101); a << b; a >> b", |a, b, bits| {
        let power = match b % 101 {
            exponent if exponent < 0 && a.abs() != 1 => 0,
            exponent => a.wrapping_pow(exponent.unsigned_abs() as u32),
        };
        let count = if (0..bits).contains(&b) { b } else { bits };
        [a * b - a.abs(), power, a << count, a >> count]
    });
}

#[test]
fn no_integer_passes_through_a_float() -> Result<()> {
    assert_eq!(Unary::abs().apply(&list(device(), &[-16_777_217]))?.to_vec::<i32>()?, [16_777_217]);
    let (a, b) = (list(device(), &[PAST_F64, PAST_F64 - 1]), list(device(), &[2i8, -2]));
    assert_eq!(Binary::weighted_sum(1.0, -3.0).apply(&a, &b)?.to_vec::<i64>()?, [PAST_F64 - 6, PAST_F64 + 5]);
    assert_eq!(Binary::less().apply(&a, &a.slice(0, ..1)?)?.to_vec::<bool>()?, [false, true]);
    let clamped = Unary::clamp(16_777_217.0, f64::INFINITY).apply(&list(device(), &[0, i32::MAX]))?;
    assert_eq!(clamped.to_vec::<i32>()?, [16_777_217, i32::MAX]);
    Ok(())
}

#[test]
fn a_typed_expression_reduces_exactly_and_needs_no_input() -> Result<()> {
    let total = list(device(), &[0i64]);
    let series = Expression::new("first + index(0)", &[]).typed().integers(&["first"]).shape(&[101]);
    series.reduce(Reduction::Sum, &[0]).run(ExpressionArgs::new(&[], &total).integers(&[PAST_F64]))?;
    assert_eq!(total.to_vec::<i64>()?, [101 * PAST_F64 + 5050]);
    for (reduction, dtype) in
        [(Reduction::Sum, DType::I64), (Reduction::Any, DType::Bool), (Reduction::Mean, DType::F32)]
    {
        let matches = Expression::new("a == 3", &["a"]).typed().reduce(reduction, &[0]);
        assert_eq!(matches.output_spec(&[total.spec()])?.dtype(), dtype);
    }
    Ok(())
}

#[test]
fn any_byte_but_zero_is_true() -> Result<()> {
    let [a, b] = crossed(device(), &[0u8, 1, 2]).map(|bytes| bytes.view_dtype(DType::Bool).unwrap());
    assert_eq!(Binary::bitwise_and().apply(&a, &b)?.to_bytes()?, [0, 0, 0, 0, 1, 1, 0, 1, 1]);
    Ok(())
}

#[test]
fn a_float_saturates_into_integers_and_nan_gives_zero() -> Result<()> {
    let edges =
        [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.9, 127.9, 128.0, -129.0, 256.0, 2f32.powi(31), 2f32.powi(63)];
    let x = list(device(), &edges);
    let casts = Expression::new("u8(x); i8(x); i32(x); bool(x)", &["x"]).typed().apply_with(&[&x], &[], &[])?;
    assert_eq!(casts[0].to_vec::<u8>()?, edges.map(|x| x as u8));
    assert_eq!(casts[1].to_vec::<i8>()?, edges.map(|x| x as i8));
    assert_eq!(casts[2].to_vec::<i32>()?, edges.map(|x| x as i32));
    assert_eq!(casts[3].to_vec::<bool>()?, [true; 10]);
    assert_eq!(x.to_dtype(DType::I64)?.to_vec::<i64>()?, edges.map(|x| x as i64));
    Ok(())
}

#[test]
fn a_result_has_a_dtype_that_holds_it() {
    use DType::*;
    let spec = |dtype| TensorSpec::new(dtype, &[2]).unwrap();
    for (binary, a, b, y) in [
        (Binary::add(), Bool, I8, I8),
        (Binary::add(), U8, I8, I32),
        (Binary::mul(), I32, I64, I64),
        (Binary::max(), I64, F16, F16),
        (Binary::sub(), F16, BF16, F32),
        (Binary::pow(), F32, F64, F64),
        (Binary::div(), I64, I64, F32),
        (Binary::div(), I32, BF16, BF16),
        (Binary::weighted_sum(0.5, 1.0), I32, I32, F32),
        (Binary::logical_or(), F32, I64, Bool),
    ] {
        assert_eq!(binary.output_spec(&spec(a), &spec(b)).unwrap().dtype(), y, "{binary:?} of {a} and {b}");
    }
    for (unary, x, y) in [
        (Unary::floor(), I64, I64),
        (Unary::sqrt(), I64, F32),
        (Unary::pow(2.0), U8, U8),
        (Unary::pow(0.5), U8, F32),
        (Unary::logical_not(), F16, Bool),
    ] {
        assert_eq!(unary.output_spec(&spec(x)).unwrap().dtype(), y, "{unary:?} of {x}");
    }
    assert_eq!(Expression::new("a > 1", &["a"]).output_spec(&[&spec(I64)]).unwrap().dtype(), F32);
}

#[test]
fn what_has_no_meaning_in_a_dtype_is_refused() {
    let a = json!([{"name": "a", "shape": [2]}]);
    for (problem, message) in [
        (json!({"op": "binary", "fn": "shift_left", "a": [2], "b": [2]}), "takes and gives integers or bools, not f32"),
        (json!({"op": "unary", "fn": "bitwise_not", "x": [2]}), "takes and gives integers or bools"),
        (json!({"op": "unary", "fn": "pow", "alpha": 0.5, "x": [2], "dtype": "i8"}), "alpha must be a whole number"),
        (
            json!({"op": "unary", "fn": "abs", "x": [2], "dtype": "i32", "pass": "backward"}),
            "only floats have gradients",
        ),
        (
            json!({"op": "unary", "fn": "abs", "x": [2], "dtypes": {"dx": "i32"}, "pass": "backward"}),
            "dx is a gradient",
        ),
        (json!({"op": "expression", "text": "a", "inputs": a, "dtype": "i32"}), "only in a typed expression"),
        (json!({"op": "expression", "text": "a; a; a; a; a", "inputs": a}), "4 results at most"),
    ] {
        let refusal = refusal(&problem);
        assert!(refusal.contains(message), "{refusal}");
    }
    let without_f64 = DeviceOptions::from_env().without_profile().plan_as("mali-g610").open().unwrap();
    let refusal = Unary::exp().apply(&list(&without_f64, &[1.0f64])).unwrap_err().to_string();
    assert!(refusal.contains("has no f64"), "{refusal}");
}
