// One step of stochastic gradient descent on a vector of weights, for the elementwise engine to call.

FUNCTION realv sgd_step(realv weight, realv gradient, float learning_rate, float weight_decay) {
    const realv slope = gradient + weight_decay * weight;
    return weight - learning_rate * slope;
}

FUNCTION realv momentum_step(realv weight, realv gradient, realv* velocity, float learning_rate, float weight_decay,
                             float momentum) {
    const realv slope = gradient + weight_decay * weight;
    *velocity = momentum * *velocity + slope;
    return weight - learning_rate * *velocity;
}

// Nesterov's form looks one step further along the velocity.
FUNCTION realv nesterov_step(realv weight, realv gradient, realv* velocity, float learning_rate, float weight_decay,
                             float momentum) {
    const realv slope = gradient + weight_decay * weight;
    *velocity = momentum * *velocity + slope;
    return weight - learning_rate * (slope + momentum * *velocity);
}
