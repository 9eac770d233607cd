// Transcendental functions of `realv`, beside those in activation.cl.
//
// A GPU's own are fast, and f64 is rare, so both use the driver's. CPU drivers' take several times as long as the
// memory traffic, so f32 on a CPU has short series, good to a few ulp over the whole range.

#if !FOR_CPU || REAL_IS_DOUBLE
#define sine sin
#define cosine cos
#define tangent tan
#define logarithm log
#define logarithm_2 log2
#define log_one_plus log1p
#define exp_less_one expm1
#define hyperbolic_sine sinh
#define hyperbolic_cosine cosh
#define error_function erf
#define error_complement erfc
#else
#define BITS_OF(value) REINTERPRET(int, WIDTH, value)
#define FROM_BITS(bits) REINTERPRET(float, WIDTH, bits)

// Three parts of pi / 2 reduce an angle accurately up to here. A larger one goes to the driver.
#define LARGEST_ANGLE 65536.0f

// Splits x into n pi / 2 + r, with |r| <= pi / 4. Gives n's low bits, and Taylor's series for sin r and cos r.
FUNCTION intv split_angle(realv x, realv* sin_r, realv* cos_r) {
    const realv shifted = x * 0.636619772f + 12582912.0f, n = shifted - 12582912.0f;
    const realv coarse = fma(n, (realv)-1.57079637f, x);
    const realv r = fma(n, (realv)1.71512451e-15f, fma(n, (realv)4.37113883e-8f, coarse)), z = r * r;
    *sin_r = (((z * (1.0f / 362880) - 1.0f / 5040) * z + 1.0f / 120) * z - 1.0f / 6) * z * r + r;
    *cos_r = ((((z * (-1.0f / 3628800) + 1.0f / 40320) * z - 1.0f / 720) * z + 1.0f / 24) * z - 0.5f) * z + 1.0f;
    return BITS_OF(shifted);
}

// sin(x + quarters * pi / 2).
FUNCTION realv advanced_sine(realv x, const int quarters) {
    realv sin_r, cos_r;
    const intv n = split_angle(x, &sin_r, &cos_r) + quarters;
    const realv size = (n & 1) != 0 ? cos_r : sin_r;
    return (n & 2) != 0 ? -size : size;
}

#define UNLESS_LARGE(x, driver, value) \
    (ANY_LANE(fabs(x) > LARGEST_ANGLE) ? (fabs(x) > LARGEST_ANGLE ? driver(x) : value) : value)

FUNCTION realv sine(realv x) {
    const realv value = x == 0.0f ? x : advanced_sine(x, 0);
    return UNLESS_LARGE(x, sin, value);
}

FUNCTION realv cosine(realv x) {
    const realv value = advanced_sine(x, 1);
    return UNLESS_LARGE(x, cos, value);
}

FUNCTION realv tangent(realv x) {
    realv sin_r, cos_r;
    const intv is_odd = (split_angle(x, &sin_r, &cos_r) & 1) != 0;
    const realv value = x == 0.0f ? x : (is_odd ? -cos_r : sin_r) / (is_odd ? sin_r : cos_r);
    return UNLESS_LARGE(x, tan, value);
}

// Splits a positive, finite x into 2^n m, with m within a factor of sqrt 2 of 1. Gives m - 1, and n.
FUNCTION realv split_power(realv x, realv* n) {
    const intv is_subnormal = x < FLT_MIN, bits = BITS_OF(is_subnormal ? x * 0x1p24f : x) & 0x7fffffff;
    const intv exponent = (bits - as_int(M_SQRT1_2_F)) >> 23;
    *n = TO(float, is_subnormal ? exponent - 24 : exponent);
    return FROM_BITS(bits - exponent * (1 << 23)) - 1.0f;
}

// log(1 + f) is 2 atanh(s), for s = f / (2 + f), and that series' first term 2s is f - sf.
FUNCTION realv log_near_one(realv f) {
    const realv s = f / (2.0f + f), z = s * s;
    return f - s * (f - (((z * (2.0f / 9) + 2.0f / 7) * z + 2.0f / 5) * z + 2.0f / 3) * z);
}

// `value` where x is positive and finite, and elsewhere what every logarithm of x is.
FUNCTION realv with_log_limits(realv value, realv x) {
    value = x > 0.0f ? value : x == 0.0f ? (realv)-INFINITY : (realv)NAN;
    return x == INFINITY ? x : value;
}

FUNCTION realv logarithm(realv x) {
    realv n;
    const realv rest = log_near_one(split_power(x, &n));
    return with_log_limits(n * 0.693359375f + (rest - n * 2.12194440e-4f), x);
}

FUNCTION realv logarithm_2(realv x) {
    realv n;
    const realv rest = log_near_one(split_power(x, &n));
    return with_log_limits(rest * M_LOG2E_F + n, x);
}

// Where 1 + x needs no scaling, x itself stands for m - 1, so nothing of it is lost.
FUNCTION realv log_one_plus(realv x) {
    realv n;
    const realv f = split_power(1.0f + x, &n), rest = log_near_one(n == 0.0f ? x : f);
    return x == 0.0f ? x : with_log_limits(n * 0.693359375f + (rest - n * 2.12194440e-4f), 1.0f + x);
}

FUNCTION realv exp_less_one(realv x) {
    intv n;
    const realv excess = split_exp(clamp_keeping_nan(x, -30.0f, 89.0f), &n);
    // 2^n itself may overflow where the result does not.
    const realv half_power = power_of_two(n - 1);
    return fabs(x) < 0x1p-25f ? x : 2.0f * (excess * half_power + (half_power - 0.5f));
}

// e^|x| overflows a little before these two do, so a large argument is halved.
FUNCTION realv hyperbolic_sine(realv x) {
    const intv is_large = fabs(x) > 64.0f;
    const realv t = exp_less_one(is_large ? 0.5f * fabs(x) : fabs(x));
    return copysign(is_large ? 0.5f * t * t : 0.5f * (t + t / (t + 1.0f)), x);
}

FUNCTION realv hyperbolic_cosine(realv x) {
    const intv is_large = fabs(x) > 64.0f;
    const realv t = exponential(is_large ? 0.5f * fabs(x) : fabs(x));
    return is_large ? 0.5f * t * t : 0.5f * t + 0.5f / t;
}

// exp(-x^2) times a fitted polynomial. The exponential would magnify the rounding of x^2, so that is taken back.
FUNCTION realv error_complement(realv x) {
    x = clamp_keeping_nan(x, -11.0f, 11.0f);
    const realv z = x * x, t = 1.0f / (1.0f + 0.5f * fabs(x)), u = t - 0.5f;
    const realv high = (((-0.059120256f * u + 0.048346218f) * u + 0.0953272f) * u - 0.10300379f) * u - 0.1718675f;
    const realv ratio = t * ((((high * u + 0.14574105f) * u + 0.5589392f) * u + 0.68716097f) * u + 0.51079136f);
    const realv tails = (ratio - ratio * fma(x, x, -z)) * exponential(-z);
    return x == 0.0f ? (realv)1.0f : x < 0.0f ? 2.0f - tails : tails;
}

FUNCTION realv error_function(realv x) {
    const realv z = x * x;
    const realv series = ((((z * (-1.0f / 1320) + 1.0f / 216) * z - 1.0f / 42) * z + 1.0f / 10) * z - 1.0f / 3) * z + 1.0f;
    const realv tails = 2.0f * normal_tail(x * M_SQRT2_F, exp_nonpositive(-z));
    return z < 0.25f ? x * (series * M_2_SQRTPI_F) : copysign(1.0f - tails, x);
}
#endif

#if !FOR_CPU || REAL_IS_DOUBLE || !defined(cl_khr_fp64)
#define pow_real pow
#else
// 2^(y log2 |x|). The product needs more bits than an f32 has, and with f64's a whole power comes out exact.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double double1;
#define doublev VECTOR(double, WIDTH)

FUNCTION realv magnitude_to_the(realv x, realv y) {
    realv n;
    const doublev f = TO(double, split_power(fabs(x), &n)), s = f / (2.0 + f), z = s * s;
    doublev series = 1.0 / 13;
    UNROLL for (int power = 11; power > 0; power -= 2) series = series * z + 1.0 / power;
    doublev t = TO(double, y) * (TO(double, with_log_limits(n, fabs(x))) + s * series * (2.0 * M_LOG2E));
    t = t < -200.0 ? (doublev)-200.0 : t > 200.0 ? (doublev)200.0 : t;

    const doublev shifted = t + 0x1.8p52, r = (t - (shifted - 0x1.8p52)) * M_LN2;
    const doublev high = (((r * (1.0 / 362880) + 1.0 / 40320) * r + 1.0 / 5040) * r + 1.0 / 720) * r + 1.0 / 120;
    const doublev exp_r = ((((high * r + 1.0 / 24) * r + 1.0 / 6) * r + 0.5) * r + 1.0) * r + 1.0;
    return TO(float, exp_r * REINTERPRET(double, WIDTH, (REINTERPRET(long, WIDTH, shifted) + 1023) << 52));
}

FUNCTION realv pow_real(realv x, realv y) {
    const realv size = fabs(x) == 1.0f && y == y ? (realv)1.0f : magnitude_to_the(x, y);
    const intv is_whole = rint(y) == y, is_odd = is_whole && rint(0.5f * y) != 0.5f * y;
    const realv value = is_odd ? copysign(size, x) : size;
    return y == 0.0f || x == 1.0f ? (realv)1.0f : x < 0.0f && x > -INFINITY && !is_whole ? (realv)NAN : value;
}
#endif
