// The sums of batch, layer, RMS and group norm: each element's term, and what follows from their total.
//
//     pass        term                    total                          gives
//     forward     x - pivot               mean and squared deviations    centre, variance, inverse
//     (RMS)       x * x                   sum                            the same, with a centre of 0
//     backward    dy, dy * normal         two sums                       dbias, dweight
//                 both times weight       two sums                       shift, tilt
//
// `State` is fold/combine.cl's, and `share` is 1 over the number of elements in a statistic. It follows elements.cl.

// The pivot is one of the statistic's own elements. Subtracting it keeps the running mean near 0, where f32 can still
// hold the tiny changes that later elements make.
FUNCTION State moments_term(realv x, realv pivot) {
    State term = one_element();
    term.value = x - pivot;
    return term;
}

FUNCTION void moments_statistics(State total, realv pivot, real share, real eps, realv* centre, realv* variance,
                                 realv* inverse) {
    *centre = pivot + total.value;
    *variance = total.extra * share;
    *inverse = inverse_deviation(*variance, eps);
}

FUNCTION State squares_term(realv x) {
    State term = one_element();
    term.value = x * x;
    return term;
}

FUNCTION void squares_statistics(State total, real share, real eps, realv* centre, realv* variance, realv* inverse) {
    *centre = 0.0f;
    *variance = total.value * share;
    *inverse = inverse_deviation(*variance, eps);
}

FUNCTION realv updated_mean(realv before, realv centre, real momentum) {
    return (1.0f - momentum) * before + momentum * centre;
}

// `unbias` is n / (n - 1).
FUNCTION realv updated_variance(realv before, realv variance, real momentum, real unbias) {
    return (1.0f - momentum) * before + momentum * unbias * variance;
}

// Its totals are the gradients of the bias (value) and of the weight (extra).
FUNCTION State gradient_term(realv x, realv dy, realv centre, realv inverse) {
    State term = one_element();
    const realv normal = normalised(x, centre, inverse);
    term.value = dy;
    term.extra = dy * normal;
    return term;
}

FUNCTION State weighted_gradient_term(realv x, realv dy, realv centre, realv inverse, realv weight) {
    State term = one_element();
    const realv normal = normalised(x, centre, inverse);
    term.value = dy * weight;
    term.extra = term.value * normal;
    return term;
}

FUNCTION void centred_corrections(State total, real share, realv* shift, realv* tilt) {
    *shift = total.value * share;
    *tilt = total.extra * share;
}

// RMS norm takes no mean, so there is none to correct for.
FUNCTION void uncentred_corrections(State total, real share, realv* shift, realv* tilt) {
    *shift = 0.0f;
    *tilt = total.extra * share;
}
