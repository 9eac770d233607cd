// Division, powers and the rarer activations on `realv`, with PyTorch's values at the edges.

// A GPU may divide a few ulp short of a whole quotient, so one step of Newton's method corrects it first.
FUNCTION realv div_trunc_real(realv a, realv b) {
    const realv rough = a / b;
#if FOR_CPU
    return trunc(rough);
#else
    const realv better = rough + fma(-rough, b, a) / b;
    return trunc(isfinite(better) && rough != 0.0f ? better : rough);
#endif
}

// With the sign of a. A CPU driver's is a long division, which only a large quotient needs.
FUNCTION realv fmod_real(realv a, realv b) {
#if FOR_CPU
    const realv times = trunc(fabs(a / b)), rest = fma(-times, fabs(b), fabs(a));
    // The quotient may have been rounded up to the next whole number.
    if (!ANY_LANE(times > 0x1p22f || rest != rest)) return copysign(rest < 0.0f ? rest + fabs(b) : rest, a);
#endif
    return fmod(a, b);
}

// With the sign of b.
FUNCTION realv remainder_real(realv a, realv b) {
    const realv rest = fmod_real(a, b);
    return rest != 0.0f && (rest < 0.0f) != (b < 0.0f) ? rest + b : rest;
}

// The floor of the exact quotient, which rounding the quotient first could pass.
FUNCTION realv div_floor_real(realv a, realv b) {
    const realv rest = fmod_real(a, b), toward_zero = rint((a - rest) / b);
    const realv down = rest != 0.0f && (rest < 0.0f) != (b < 0.0f) ? toward_zero - 1.0f : toward_zero;
    return b == 0.0f ? a / b : down == 0.0f ? copysign(down, a / b) : down;
}

// One exponent for every element, so that all work-items take the same branch.
FUNCTION realv power_of(realv x, real exponent) {
    if (exponent == 2.0f) return x * x;
    if (exponent == 3.0f) return x * x * x;
    if (exponent == 1.0f) return x;
    if (exponent == 0.5f) return sqrt(x);
    if (exponent == -0.5f) return 1.0f / sqrt(x);
    if (exponent == -1.0f) return 1.0f / x;
    if (exponent == -2.0f) return 1.0f / (x * x);
    return pow_real(x, (realv)exponent);
}

FUNCTION realv softplus(realv x, real sharpness, real threshold) {
    const realv sharp = x * sharpness, bend = log_one_plus(exp_nonpositive(-fabs(sharp)));
    return sharp > threshold ? x : (sharp > 0.0f ? sharp + bend : bend) * (1.0f / sharpness);
}

// The nearest number that a narrower float holds.
FUNCTION realv rounded_to_f32(realv x) { return TO(real, TO(float, x)); }
FUNCTION realv rounded_to_f16(realv x) { return TO(real, JOIN(from_f16_, WIDTH)(JOIN(to_f16_, WIDTH)(TO(float, x)))); }
FUNCTION realv rounded_to_bf16(realv x) { return from_bf16(WIDTH, to_bf16(WIDTH, x)); }
