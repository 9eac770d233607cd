// The gradient of one row's loss with respect to each of its elements, for a formula to call.

// For log-probabilities: -1 at the target's column and 0 elsewhere. A target that is no class gives a row of NaN.
FUNCTION realv likelihood_slope(longv target, intv column, long classes) {
    const intv label = SATURATE(int, target);
    const realv slope = column == label ? (realv)-1.0f : (realv)0.0f;
    return label < 0 || label >= (int)classes ? (realv)NAN : slope;
}

// For logits, this is added. The forward pass kept the row's largest logit, and its log-sum beyond that.
FUNCTION realv kept_softmax(realv x, realv largest, realv log_sum) { return exp_nonpositive((x - largest) - log_sum); }
