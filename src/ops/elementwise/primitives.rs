//! The operators and functions of an expression.

use super::host;

/// A name, its number of arguments, its OpenCL C and its meaning.
///
/// In the C, `$0`, `$1` and `$2` are the arguments and `#` is their type. Without any, it is the function to call,
/// and if it is empty the name is.
pub type Primitive<T> = (&'static str, usize, &'static str, fn(&[T]) -> T);

/// These give a bool.
pub const TESTS: &[&str] = &["==", "!=", "<", "<=", ">", ">=", "isfinite", "isinf", "isnan", "signbit"];

pub const ON_REALS: &[Primitive<f64>] = &[
    ("+", 2, "$0 + $1", |x| x[0] + x[1]),
    ("-", 2, "$0 - $1", |x| x[0] - x[1]),
    ("*", 2, "$0 * $1", |x| x[0] * x[1]),
    ("/", 2, "$0 / $1", |x| x[0] / x[1]),
    ("%", 2, "fmod_real", |x| x[0] % x[1]),
    ("==", 2, "$0 == $1", |x| (x[0] == x[1]).into()),
    ("!=", 2, "$0 != $1", |x| (x[0] != x[1]).into()),
    ("<", 2, "$0 < $1", |x| (x[0] < x[1]).into()),
    ("<=", 2, "$0 <= $1", |x| (x[0] <= x[1]).into()),
    (">", 2, "$0 > $1", |x| (x[0] > x[1]).into()),
    (">=", 2, "$0 >= $1", |x| (x[0] >= x[1]).into()),
    ("abs", 1, "fabs", |x| x[0].abs()),
    ("acos", 1, "", |x| x[0].acos()),
    ("acosh", 1, "", |x| libm::acosh(x[0])),
    ("asin", 1, "", |x| x[0].asin()),
    ("asinh", 1, "", |x| libm::asinh(x[0])),
    ("atan", 1, "", |x| x[0].atan()),
    ("atan2", 2, "", |x| x[0].atan2(x[1])),
    ("atanh", 1, "", |x| libm::atanh(x[0])),
    ("cbrt", 1, "", |x| x[0].cbrt()),
    ("ceil", 1, "", |x| x[0].ceil()),
    ("clamp", 3, "", |x| x[0].max(x[1]).min(x[2])),
    ("copysign", 2, "", |x| x[0].copysign(x[1])),
    ("cos", 1, "cosine", |x| x[0].cos()),
    ("cosh", 1, "hyperbolic_cosine", |x| x[0].cosh()),
    ("div_floor", 2, "div_floor_real", |x| host::real_div_floor(x[0], x[1])),
    ("div_trunc", 2, "div_trunc_real", |x| (x[0] / x[1]).trunc()),
    ("erf", 1, "error_function", |x| libm::erf(x[0])),
    ("erfc", 1, "error_complement", |x| libm::erfc(x[0])),
    ("exp", 1, "exponential", |x| x[0].exp()),
    ("exp10", 1, "", |x| libm::exp10(x[0])),
    ("exp2", 1, "", |x| x[0].exp2()),
    ("expm1", 1, "exp_less_one", |x| x[0].exp_m1()),
    ("fabs", 1, "", |x| x[0].abs()),
    ("fdim", 2, "", |x| libm::fdim(x[0], x[1])),
    ("floor", 1, "", |x| x[0].floor()),
    ("fma", 3, "", |x| x[0] * x[1] + x[2]),
    ("fmax", 2, "", |x| x[0].max(x[1])),
    ("fmin", 2, "", |x| x[0].min(x[1])),
    ("fmod", 2, "fmod_real", |x| x[0] % x[1]),
    ("hypot", 2, "", |x| x[0].hypot(x[1])),
    ("isfinite", 1, "", |x| x[0].is_finite().into()),
    ("isinf", 1, "", |x| x[0].is_infinite().into()),
    ("isnan", 1, "", |x| x[0].is_nan().into()),
    ("ldexp", 2, "ldexp($0, WHOLE(int, clamp($1, (realv)-4096, (realv)4096)))", |x| libm::ldexp(x[0], x[1] as i32)),
    ("lgamma", 1, "", |x| libm::lgamma(x[0])),
    ("log", 1, "logarithm", |x| x[0].ln()),
    ("log10", 1, "", |x| x[0].log10()),
    ("log1p", 1, "log_one_plus", |x| x[0].ln_1p()),
    ("log2", 1, "logarithm_2", |x| x[0].log2()),
    ("max", 2, "fmax", |x| x[0].max(x[1])),
    ("maximum", 2, "max_keeping_nan", |x| if x[0] > x[1] || x[0].is_nan() { x[0] } else { x[1] }),
    ("min", 2, "fmin", |x| x[0].min(x[1])),
    ("minimum", 2, "min_keeping_nan", |x| if x[0] < x[1] || x[0].is_nan() { x[0] } else { x[1] }),
    ("neg", 1, "-$0", |x| -x[0]),
    ("nextafter", 2, "", |x| libm::nextafter(x[0], x[1])),
    ("pow", 2, "pow_real", |x| x[0].powf(x[1])),
    ("remainder", 2, "remainder_real", |x| host::real_remainder(x[0], x[1])),
    ("rint", 1, "", |x| x[0].round_ties_even()),
    ("round", 1, "", |x| x[0].round()),
    ("rsqrt", 1, "", |x| x[0].sqrt().recip()),
    ("sigmoid", 1, "", |x| host::sigmoid(x[0])),
    ("sign", 1, "", |x| host::sign(x[0])),
    ("signbit", 1, "", |x| x[0].is_sign_negative().into()),
    ("sin", 1, "sine", |x| x[0].sin()),
    ("sinh", 1, "hyperbolic_sine", |x| x[0].sinh()),
    ("sqrt", 1, "", |x| x[0].sqrt()),
    ("tan", 1, "tangent", |x| x[0].tan()),
    ("tanh", 1, "tanh_of", |x| x[0].tanh()),
    ("tgamma", 1, "", |x| libm::tgamma(x[0])),
    ("trunc", 1, "", |x| x[0].trunc()),
];

/// `pow` where the exponent is the same for every element.
pub const ONE_POWER: Primitive<f64> = ("pow", 2, "power_of($0, FIRST_LANE($1))", |x| x[0].powf(x[1]));

pub const ON_INTEGERS: &[Primitive<i64>] = &[
    ("+", 2, "add_#", |x| x[0].wrapping_add(x[1])),
    ("-", 2, "sub_#", |x| x[0].wrapping_sub(x[1])),
    ("*", 2, "mul_#", |x| x[0].wrapping_mul(x[1])),
    ("/", 2, "div_trunc_#", |x| host::div_trunc(x[0], x[1])),
    ("%", 2, "fmod_#", |x| host::fmod(x[0], x[1])),
    ("&", 2, "$0 & $1", |x| x[0] & x[1]),
    ("|", 2, "$0 | $1", |x| x[0] | x[1]),
    ("^", 2, "$0 ^ $1", |x| x[0] ^ x[1]),
    ("~", 1, "~$0", |x| !x[0]),
    ("!", 1, "$0 ^ 1", |x| x[0] ^ 1),
    ("<<", 2, "shift_left_#", |x| host::shift_left(x[0], x[1])),
    (">>", 2, "shift_right_#", |x| host::shift_right(x[0], x[1])),
    ("==", 2, "$0 == $1", |x| (x[0] == x[1]).into()),
    ("!=", 2, "$0 != $1", |x| (x[0] != x[1]).into()),
    ("<", 2, "$0 < $1", |x| (x[0] < x[1]).into()),
    ("<=", 2, "$0 <= $1", |x| (x[0] <= x[1]).into()),
    (">", 2, "$0 > $1", |x| (x[0] > x[1]).into()),
    (">=", 2, "$0 >= $1", |x| (x[0] >= x[1]).into()),
    ("abs", 1, "abs_#", |x| x[0].wrapping_abs()),
    ("clamp", 3, "clamp_#", |x| x[0].max(x[1]).min(x[2])),
    ("div_floor", 2, "div_floor_#", |x| host::div_floor(x[0], x[1])),
    ("div_trunc", 2, "div_trunc_#", |x| host::div_trunc(x[0], x[1])),
    ("fmod", 2, "fmod_#", |x| host::fmod(x[0], x[1])),
    ("max", 2, "max_#", |x| x[0].max(x[1])),
    ("maximum", 2, "max_#", |x| x[0].max(x[1])),
    ("min", 2, "min_#", |x| x[0].min(x[1])),
    ("minimum", 2, "min_#", |x| x[0].min(x[1])),
    ("neg", 1, "neg_#", |x| x[0].wrapping_neg()),
    ("pow", 2, "pow_#", |x| host::pow(x[0], x[1])),
    ("remainder", 2, "remainder_#", |x| host::remainder(x[0], x[1])),
    ("sign", 1, "sign_#", |x| x[0].signum()),
];

pub fn find<T>(table: &'static [Primitive<T>], name: &str) -> Option<&'static Primitive<T>> {
    table.iter().find(|primitive| primitive.0 == name)
}

/// The OpenCL C of `primitive` on the variables `arguments`, whose lanes have the type `lane`.
pub fn source<T>(&(name, _, pattern, _): &Primitive<T>, lane: &str, arguments: &[String]) -> String {
    let pattern = if pattern.is_empty() { name.into() } else { pattern.replace('#', lane) };
    let value = match pattern.contains('$') {
        true => arguments.iter().enumerate().fold(pattern, |text, (n, given)| text.replace(&format!("${n}"), given)),
        false => format!("{pattern}({})", arguments.join(", ")),
    };
    if TESTS.contains(&name) { format!("TRUTH(int, {value})") } else { value }
}
