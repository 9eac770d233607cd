// One step of Adam or AdamW on a vector of weights, for the elementwise engine to call:
//
//     first  += (1 - beta1) * (slope - first)
//     second += (1 - beta2) * (slope^2 - second)
//     weight -= learning_rate * (first / (1 - beta1^step)) / (sqrt(second / (1 - beta2^step)) + eps)

// What is the same for every weight.
typedef struct {
    float learning_rate, weight_decay, eps, rate1, rate2, step_size, unbias2;
} Adam;

// A beta near 1 has few digits left in f32, so the host gives 1 - beta (a rate) and its logarithm instead.
FUNCTION Adam adam_at(ulong step, float learning_rate, float weight_decay, float eps, float rate1, float rate2,
                      float log_beta1, float log_beta2) {
    const float step_size = learning_rate / -expm1((float)step * log_beta1);
    const float unbias2 = rsqrt(-expm1((float)step * log_beta2));
    const Adam adam = {learning_rate, weight_decay, eps, rate1, rate2, step_size, unbias2};
    return adam;
}

FUNCTION realv follow_moments(realv weight, realv slope, realv* first, realv* second, Adam adam) {
    *first = *first + adam.rate1 * (slope - *first);
    *second = *second + adam.rate2 * (slope * slope - *second);
    return weight - adam.step_size * *first / (sqrt(*second) * adam.unbias2 + adam.eps);
}

// The decay joins the gradient.
FUNCTION realv adam_step(realv weight, realv gradient, realv* first, realv* second, Adam adam) {
    return follow_moments(weight, gradient + adam.weight_decay * weight, first, second, adam);
}

// The decay shrinks the weight directly.
FUNCTION realv adamw_step(realv weight, realv gradient, realv* first, realv* second, Adam adam) {
    weight -= adam.learning_rate * adam.weight_decay * weight;
    return follow_moments(weight, gradient, first, second, adam);
}
