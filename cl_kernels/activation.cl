// Activations and their slopes on `realv`, for other kernels to include. Each keeps a NaN.
//
// ACTIVATION            which function `activate` and `activation_slope` are: one of the names below, or none by default
// ACTIVATION_CONSTANTS  a leaky ReLU's slope, or a clamp's two limits
//
// CPU drivers' exp, erf and tanh are several times slower than memory, so f32 has polynomials, good to a few ulp.

// None of these is 0, which is what the preprocessor takes an unknown name for.
#define ACTIVATION_NONE 1
#define ACTIVATION_RELU 2
#define ACTIVATION_RELU6 3
#define ACTIVATION_SIGMOID 4
#define ACTIVATION_TANH 5
#define ACTIVATION_GELU 6
#define ACTIVATION_GELU_TANH 7
#define ACTIVATION_SILU 8
#define ACTIVATION_HARDSWISH 9
#define ACTIVATION_HARDSIGMOID 10
#define ACTIVATION_MISH 11
#define ACTIVATION_LEAKY_RELU 12
#define ACTIVATION_CLAMP 13

#ifndef ACTIVATION
#define ACTIVATION ACTIVATION_NONE
#endif

#if REAL_IS_DOUBLE
#define LITERAL(number) number

FUNCTION realv exponential(realv x) { return exp(x); }
FUNCTION realv exp_nonpositive(realv x) { return exp(x); }
FUNCTION realv tanh_of(realv x) { return tanh(x); }
FUNCTION realv normal_tail(realv x, realv bell) { return 0.5 * erfc(fabs(x) * 0.70710678118654752); }
#else
#define LITERAL(number) number##f

// Splits x into n ln 2 + r, with |r| <= ln 2 / 2. Gives exp(r) - 1, and n.
FUNCTION realv split_exp(realv x, VECTOR(int, WIDTH)* n) {
    // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits.
    const realv shifted = x * 1.44269504f + 12582912.0f, whole = shifted - 12582912.0f;
    *n = JOIN(as_int, WIDTH)(shifted) - 0x4b400000;
    const realv r = (x - whole * 0.693359375f) + whole * 2.12194440e-4f;
    return ((((0.00139465265f * r + 0.00836663321f) * r + 0.0416662805f) * r + 0.16666542f) * r + 0.5f) * (r * r) + r;
}

// 2^n for n up to 127, and 0 for n = -127.
FUNCTION realv power_of_two(VECTOR(int, WIDTH) n) { return JOIN(as_float, WIDTH)((n + 127) << 23); }

FUNCTION realv exponential(realv x) {
#if FOR_CPU
    VECTOR(int, WIDTH) n;
    x = x < -104.0f ? (realv)-104.0f : x;
    const realv fraction = split_exp(x > 89.0f ? (realv)89.0f : x, &n) + 1.0f;
    return fraction * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
#else
    return exp(x);
#endif
}

// A cheaper exp for x <= 0, which may give 0 in place of a subnormal.
FUNCTION realv exp_nonpositive(realv x) {
#if FOR_CPU
    VECTOR(int, WIDTH) n;
    const realv excess = split_exp(x < -88.0f ? (realv)-88.0f : x, &n), power = power_of_two(n);
    return excess * power + power;
#else
    return exp(x);
#endif
}

FUNCTION realv tanh_of(realv x) {
    VECTOR(int, WIDTH) n;
    const realv t = -2.0f * fabs(x);
    const realv excess = split_exp(t < -40.0f ? (realv)-40.0f : t, &n), power = power_of_two(n);
    const realv less_one = excess * power + (power - 1.0f);
    return copysign(less_one / (less_one + 2.0f), x);
}

// The standard normal distribution's mass beyond |x|, given exp(-x^2 / 2).
FUNCTION realv normal_tail(realv x, realv bell) {
    const realv t = 1.0f / (1.0f + 0.35f * fabs(x));
    const realv high = ((0.045831155f * t - 0.18912597f) * t + 0.218310833f) * t + 0.00332151656f;
    return (((high * t + 0.1454276f) * t + 0.136426598f) * t + 0.139808357f) * (t * bell);
}
#endif

FUNCTION realv clamp_keeping_nan(realv x, real low, real high) {
    x = x < low ? (realv)low : x;
    return x > high ? (realv)high : x;
}

FUNCTION realv clamp_slope(realv x, real low, real high) { return x >= low && x <= high ? (realv)1.0f : (realv)0.0f; }

FUNCTION realv hardsigmoid(realv x) { return clamp_keeping_nan(x + 3.0f, 0.0f, 6.0f) * LITERAL(0.16666666666666667); }

FUNCTION realv sigmoid(realv x) {
    const realv small = exp_nonpositive(-fabs(x));
    return (x < 0.0f ? small : (realv)1.0f) / (1.0f + small);
}

FUNCTION realv sigmoid_slope(realv x) {
    const realv small = exp_nonpositive(-fabs(x));
    return small / ((1.0f + small) * (1.0f + small));
}

FUNCTION realv bell_curve(realv x) { return exp_nonpositive(-0.5f * x * x); }

FUNCTION realv normal_cdf(realv x, realv bell) {
    const realv tail = normal_tail(x, bell);
    return x < 0.0f ? tail : 1.0f - tail;
}

// (1 + tanh u) / 2 is sigmoid(2u), and for GELU 2u is x times (GELU_LINEAR + GELU_CUBIC x^2).
#define GELU_LINEAR LITERAL(1.5957691216057307)
#define GELU_CUBIC LITERAL(0.07135481627260025)

FUNCTION realv activate(realv x) {
#if ACTIVATION == ACTIVATION_NONE
    return x;
#elif ACTIVATION == ACTIVATION_RELU
    return x < 0.0f ? (realv)0.0f : x;
#elif ACTIVATION == ACTIVATION_RELU6
    return clamp_keeping_nan(x, 0.0f, 6.0f);
#elif ACTIVATION == ACTIVATION_SIGMOID
    return sigmoid(x);
#elif ACTIVATION == ACTIVATION_TANH
    return tanh_of(x);
#elif ACTIVATION == ACTIVATION_GELU
    return x * normal_cdf(x, bell_curve(x));
#elif ACTIVATION == ACTIVATION_GELU_TANH
    return x * sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x * x));
#elif ACTIVATION == ACTIVATION_SILU
    return x * sigmoid(x);
#elif ACTIVATION == ACTIVATION_HARDSWISH
    return x * hardsigmoid(x);
#elif ACTIVATION == ACTIVATION_HARDSIGMOID
    return hardsigmoid(x);
#elif ACTIVATION == ACTIVATION_MISH
    // tanh(log(1 + e)) is n / (n + 2), for n = e (e + 2). From x = 20 on, it rounds to 1.
    const realv e = exponential(x > 20.0f ? (realv)20.0f : x), n = e * (e + 2.0f);
    return x * (n / (n + 2.0f));
#elif ACTIVATION == ACTIVATION_LEAKY_RELU
    return x > 0.0f ? x : x * ACTIVATION_CONSTANTS;
#elif ACTIVATION == ACTIVATION_CLAMP
    return clamp_keeping_nan(x, ACTIVATION_CONSTANTS);
#else
#error "unknown ACTIVATION"
#endif
}

// At a kink, the slope is PyTorch's.
FUNCTION realv activation_slope(realv x) {
    const realv zero = 0.0f, one = 1.0f;
#if ACTIVATION == ACTIVATION_NONE
    return one;
#elif ACTIVATION == ACTIVATION_RELU
    return x <= 0.0f ? zero : one;
#elif ACTIVATION == ACTIVATION_RELU6
    return x <= 0.0f || x >= 6.0f ? zero : one;
#elif ACTIVATION == ACTIVATION_SIGMOID
    return sigmoid_slope(x);
#elif ACTIVATION == ACTIVATION_TANH
    return 4.0f * sigmoid_slope(2.0f * x);
#elif ACTIVATION == ACTIVATION_GELU
    const realv bell = bell_curve(x);
    return normal_cdf(x, bell) + x * bell * LITERAL(0.3989422804014327);
#elif ACTIVATION == ACTIVATION_GELU_TANH
    const realv u = x * (GELU_LINEAR + GELU_CUBIC * x * x);
    return sigmoid(u) + x * sigmoid_slope(u) * (GELU_LINEAR + 3.0f * GELU_CUBIC * x * x);
#elif ACTIVATION == ACTIVATION_SILU
    return sigmoid(x) + x * sigmoid_slope(x);
#elif ACTIVATION == ACTIVATION_HARDSWISH
    return x <= -3.0f ? zero : x >= 3.0f ? one : x * LITERAL(0.33333333333333333) + 0.5f;
#elif ACTIVATION == ACTIVATION_HARDSIGMOID
    return fabs(x) < 3.0f ? (realv)LITERAL(0.16666666666666667) : zero;
#elif ACTIVATION == ACTIVATION_MISH
    x = x > 20.0f ? (realv)20.0f : x;
    const realv e = exponential(x), n = e * (e + 2.0f), share = 1.0f / (n + 2.0f);
    return (n + 4.0f * e * (e + 1.0f) * share * x) * share;
#elif ACTIVATION == ACTIVATION_LEAKY_RELU
    return x > 0.0f ? one : (realv)ACTIVATION_CONSTANTS;
#elif ACTIVATION == ACTIVATION_CLAMP
    return clamp_slope(x, ACTIVATION_CONSTANTS);
#else
#error "unknown ACTIVATION"
#endif
}
