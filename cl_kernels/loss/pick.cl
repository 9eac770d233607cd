// Each row's share in the loss, which is its target's weight or 0 if the target is ignored; and its loss, which is that
// times minus the log-probability of the target.
//
// A work-item takes one row and reads one element of it; targets, statistics and results coalesce.
// A target out of range is reported and never followed.
//
// TARGET, WEIGHT  the storage types of those operands
// IGNORES         whether the target `ignored` is passed over
// WEIGHTED        whether there are weights; if not, each is 1 and the shares are not written
// GIVES_LOSSES    whether to give the losses, which the backward pass does not need
// FROM_LOGITS     whether x holds logits, with each row's largest and log-sum in `statistics`, or log-probabilities

KERNEL pick(INPUT(DATA, x), INPUT(TARGET, target), INPUT(WEIGHT, weight), INPUT(float, statistics),
            OUTPUT(float, shares), OUTPUT(float, losses), OUTPUT(long, fault), const long ignored, const Sizes s) {
    OPEN(x); OPEN(target); OPEN(weight); OPEN(statistics); OPEN(shares); OPEN(losses); OPEN(fault);
    const index_t row = global_index();
    if (row >= s.rows) return;
    const long label = target[row * s.target_stride];
    float share = 0.0f, loss = 0.0f;
    if (IGNORES && label == ignored) {
    } else if (label < 0 || label >= s.classes) {
        fault[0] = 1;
        fault[1] = label;
        share = 1.0f;
        loss = NAN;
    } else {
        share = WEIGHTED ? LOAD(WEIGHT, 1, weight + label) : 1.0f;
#if GIVES_LOSSES
        loss = -LOAD(DATA, 1, x + row * s.strides[0] + (index_t)label * s.strides[1]);
        if (FROM_LOGITS) loss = (loss + statistics[row]) + statistics[s.rows + row];
#endif
    }
    if (WEIGHTED) shares[row] = share;
    if (GIVES_LOSSES) losses[row] = share * loss;
}
