// What batch, layer, RMS and group norm do to each element, once the sums of sums.cl are known:
//
//     normal = (x - centre) * inverse        inverse = 1 / sqrt(variance + eps)
//     y      = normal * weight + bias
//
// The elementwise and reduction engines call these functions, and see to loads, stores and the division of work.

FUNCTION realv inverse_deviation(realv variance, real eps) { return rsqrt(variance + eps); }

// The same, in the form that `Formula::call` takes.
FUNCTION void running_inverse(realv variance, real eps, realv* inverse) { *inverse = inverse_deviation(variance, eps); }

// Folding the centre into the bias would lose the digits of an x that is far from 0.
FUNCTION realv norm_result(realv x, realv centre, realv inverse, realv weight, realv bias) {
    return (x - centre) * (inverse * weight) + bias;
}

FUNCTION realv normalised(realv x, realv centre, realv inverse) { return (x - centre) * inverse; }

// The gradient of x. Since x also moves the statistics, the gradient that reaches `normal` loses its mean (`shift`)
// and its part along `normal` (`tilt`).
FUNCTION realv norm_gradient(realv x, realv dy, realv centre, realv inverse, realv weight, realv shift, realv tilt) {
    const realv normal = normalised(x, centre, inverse);
    return (dy * weight - shift - normal * tilt) * inverse;
}

// In batch norm a statistic has one weight, so `shift` and `tilt` were summed without it.
FUNCTION realv batch_norm_gradient(realv x, realv dy, realv centre, realv inverse, realv weight, realv shift,
                                   realv tilt) {
    const realv normal = normalised(x, centre, inverse);
    return (dy - shift - normal * tilt) * (inverse * weight);
}

// Running statistics are constants.
FUNCTION realv running_norm_gradient(realv dy, realv inverse, realv weight) { return dy * (inverse * weight); }
