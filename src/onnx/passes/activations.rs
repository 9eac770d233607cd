//! Recognises GELU, SiLU and hard swish, however their products and sums are bracketed.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::pattern::{Uses, either_way, inputs_of, real, scaling};
use crate::DType;
use crate::onnx::values::Function::{Add, Clamp, Erf, Mul, Sigmoid, Tanh};
use crate::onnx::values::Value;

const MOST_DEPTH: usize = 6;

/// The coefficients of 1, x, x² and x³.
type Cubic = [f64; 4];

/// Each of these activations is `scale · x · gate(x)`.
pub fn recognise(value: &Value, uses: &Uses) -> Option<Value> {
    let mut factors = Vec::new();
    let scale = factorise(value, uses, 0, &mut factors);
    let [a, b] = factors[..] else { return None };
    let (x, name) = name(a, b, scale).map(|name| (a, name)).or_else(|| Some((b, name(b, a, scale)?)))?;
    x.activated(name).ok().filter(|_| x.dtype.is_float())
}

/// Collects the factors that are not numbers, and gives the product of those that are.
fn factorise<'a>(value: &'a Value, uses: &Uses, depth: usize, factors: &mut Vec<&'a Value>) -> f64 {
    if depth == 0 || (depth < MOST_DEPTH && uses.is_single(value)) {
        if let Some((x, factor)) = scaling(value) {
            return factor * factorise(x, uses, depth + 1, factors);
        }
        if let Some([a, b]) = inputs_of(value, Mul) {
            return factorise(a, uses, depth + 1, factors) * factorise(b, uses, depth + 1, factors);
        }
    }
    factors.push(value);
    1.0
}

/// `value` as a polynomial in `x`, if it is one.
fn cubic(value: &Value, x: &Value, depth: usize) -> Option<Cubic> {
    if value == x {
        return Some([0.0, 1.0, 0.0, 0.0]);
    }
    if let Some(number) = real(value) {
        return Some([number, 0.0, 0.0, 0.0]);
    }
    let of = |inner| (depth < MOST_DEPTH).then(|| cubic(inner, x, depth + 1))?;
    if let Some((inner, factor)) = scaling(value) {
        return Some(of(inner)?.map(|coefficient| coefficient * factor));
    }
    if let Some([a, b]) = inputs_of(value, Add) {
        let (a, b) = (of(a)?, of(b)?);
        return Some(std::array::from_fn(|power| a[power] + b[power]));
    }
    let [a, b] = inputs_of(value, Mul)?;
    let (a, b, mut product) = (of(a)?, of(b)?, [0.0; 7]);
    (0..16).for_each(|pair| product[pair / 4 + pair % 4] += a[pair / 4] * b[pair % 4]);
    (product[4..] == [0.0; 3]).then(|| std::array::from_fn(|power| product[power]))
}

fn name(x: &Value, gate: &Value, scale: f64) -> Option<&'static str> {
    // An exporter has rounded each constant to the model's dtype, and a coefficient may be the product of a few.
    let tolerance = match x.dtype {
        DType::F16 => 1e-3,
        DType::BF16 => 8e-3,
        DType::F64 => 1e-15,
        _ => 3e-7,
    };
    let near = |given: f64, exact: f64| (given - exact).abs() <= tolerance * exact.abs();
    let is = |value: &Value, exact: Cubic| {
        cubic(value, x, 0).is_some_and(|given| given.into_iter().zip(exact).all(|(given, exact)| near(given, exact)))
    };
    if let Some([inner]) = inputs_of(gate, Sigmoid) {
        return (scale == 1.0 && inner == x).then_some("silu");
    }
    if let Some([line, least, most]) = inputs_of(gate, Clamp) {
        let most = real(most).filter(|&most| most > 0.0 && real(least) == Some(0.0))?;
        return (near(scale * most, 1.0) && is(line, [most / 2.0, most / 6.0, 0.0, 0.0])).then_some("hardswish");
    }
    let curve = either_way(gate, Add, |curve, one| (real(one)? == 1.0 && scale == 0.5).then_some(curve))?;
    if let Some([inner]) = inputs_of(curve, Erf) {
        return is(inner, [0.0, FRAC_1_SQRT_2, 0.0, 0.0]).then_some("gelu");
    }
    let ([inner], slope) = (inputs_of(curve, Tanh)?, FRAC_2_PI.sqrt());
    is(inner, [0.0, slope, 0.0, 0.044715 * slope]).then_some("gelu_tanh")
}
