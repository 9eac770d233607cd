// What sampling computes for each class, for formulas to call. It follows philox.cl and nucleus.cl.
//
// A class's weight is its chance over the row's largest, as a whole number of 2^-36ths. Sums of those are exact, so
// they never fall from one class to the next, and do not depend on how the work was split.

FUNCTION longv weight_of(realv ratio) {
    // NaN becomes 0.
    return CONVERT(long, WIDTH, (ratio > 0.0f ? (ratio < 1.0f ? ratio : (realv)1.0f) : (realv)0.0f) * 0x1p36f);
}

// At a temperature of 0, only the largest logits have any weight.
FUNCTION longv logit_weight(realv x, realv largest, float temperature) {
    return weight_of(x == largest ? (realv)1.0f : exp_nonpositive((x - largest) * (1.0f / fabs(temperature))));
}

// Top-p gives no chance to a class if the better ones, which weigh `before`, are enough.
FUNCTION realv in_nucleus(realv score, longv before, longv total, float top_p) {
    return TO(int, before < nucleus_weight(total, top_p)) ? score : (realv)-INFINITY;
}

// Adding this to each class's log-chance and taking the largest sums is drawing without replacement (Gumbel's trick).
FUNCTION realv gumbel_noise(intv position, ulong seed) {
    uintv unused;
    const realv fraction = CONVERT(real, WIDTH, philox(position, seed, &unused) | 1u) * 0x1p-32f;
    // The winners have the smallest fractions, which have the most digits.
    return -log(-log1p(-fmin(fraction, 0x1.fffffep-1f)));
}
