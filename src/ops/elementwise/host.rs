//! The host's definitions of the arithmetic that Rust lacks, or defines for fewer operands.

use crate::dtype::DType;

pub fn div_trunc(a: i64, b: i64) -> i64 {
    if b == 0 { 0 } else { a.wrapping_div(b) }
}

pub fn fmod(a: i64, b: i64) -> i64 {
    a.checked_rem(b).unwrap_or(0)
}

pub fn div_floor(a: i64, b: i64) -> i64 {
    div_trunc(a, b) - i64::from(fmod(a, b) != 0 && (a < 0) != (b < 0))
}

pub fn remainder(a: i64, b: i64) -> i64 {
    if b == 0 { 0 } else { a.wrapping_sub(div_floor(a, b).wrapping_mul(b)) }
}

pub fn shift_left(a: i64, count: i64) -> i64 {
    if (0..64).contains(&count) { a << count } else { 0 }
}

pub fn shift_right(a: i64, count: i64) -> i64 {
    a >> if (0..64).contains(&count) { count } else { 63 }
}

pub fn pow(base: i64, exponent: i64) -> i64 {
    match exponent {
        0 => 1,
        _ if exponent < 0 && base.unsigned_abs() != 1 => 0,
        _ if exponent < 0 => pow(base, exponent & 1),
        _ => pow(base.wrapping_mul(base), exponent / 2).wrapping_mul(if exponent % 2 == 1 { base } else { 1 }),
    }
}

pub fn real_remainder(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
}

pub fn real_div_floor(a: f64, b: f64) -> f64 {
    if b == 0.0 { a / b } else { ((a - real_remainder(a, b)) / b).round() }
}

pub fn sign(x: f64) -> f64 {
    f64::from(x > 0.0) - f64::from(x < 0.0)
}

pub fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// What a tensor of `dtype` holds once a real is stored in it, short of a float's rounding.
pub fn stored(dtype: DType, value: f64) -> f64 {
    match dtype {
        DType::Bool => f64::from(value != 0.0),
        DType::U8 => f64::from(value as u8),
        DType::I8 => f64::from(value as i8),
        DType::I32 => f64::from(value as i32),
        DType::I64 => value as i64 as f64,
        _ => value,
    }
}
