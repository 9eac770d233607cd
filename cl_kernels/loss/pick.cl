// Each row's loss: minus the log-probability of its target class, or 0 if the target is ignored.
//
// A work-item takes one row and reads one element of it; targets, statistics and losses coalesce.
// A target out of range is reported and never followed.
//
// FROM_LOGITS  whether x holds logits, with each row's largest and log-sum in `statistics`, or log-probabilities
// IGNORES      whether rows whose target is `ignored` are left out

KERNEL pick(INPUT(DATA, x), INPUT(long, target), INPUT(float, statistics), OUTPUT(float, losses), OUTPUT(long, fault),
            const long ignored, const Sizes s) {
    OPEN(x); OPEN(target); OPEN(statistics); OPEN(losses); OPEN(fault);
    const index_t row = global_index();
    if (row >= s.rows) return;
    const long label = target[row * s.target_stride];
    float loss = 0.0f;
    if (IGNORES && label == ignored) {
    } else if (label < 0 || label >= s.classes) {
        fault[0] = 1;
        fault[1] = label;
        loss = NAN;
    } else {
        loss = -LOAD(DATA, 1, x + row * s.strides[0] + (index_t)label * s.strides[1]);
#if FROM_LOGITS
        loss = (loss + statistics[row]) + statistics[s.rows + row];
#endif
    }
    losses[row] = loss;
}
