// Gives each sample's class. It follows philox.cl and nucleus.cl; chances.cl says what a weight is.
//
// A work-item makes one sample, so results coalesce. It draws a number under the row's total weight, and finds by a
// binary search the first candidate whose running sum is over that.
//
// FROM_LOGITS  whether `largest` holds each row's largest logit, or its largest probability
// NUCLEUS      whether only the first candidates, which reach `top_p` together, may be drawn
// RACED        whether `winners` already holds the candidates that were drawn
// RANKED       whether the candidates were sorted, and `classes` holds the class of each

// The first of `count` rising sums that is over `bar`, or the last.
FUNCTION index_t first_over(const global long* sums, index_t count, long bar) {
    index_t low = 0;
    for (index_t high = count - 1; low < high;) {
        const index_t middle = (low + high) >> 1;
        const bool is_over = sums[middle] > bar;
        low = is_over ? low : middle + 1;
        high = is_over ? middle : high;
    }
    return low;
}

KERNEL draw(INPUT(DATA, largest), INPUT(long, sums), INPUT(long, winners), INPUT(long, classes), OUTPUT(long, y),
            OUTPUT(long, fault), const ulong seed, const float temperature, const float top_p, const Sizes s) {
    OPEN(largest); OPEN(sums); OPEN(winners); OPEN(classes); OPEN(y); OPEN(fault);
    const index_t at = global_index();
    if (at >= s.results) return;
    const index_t row = quotient(at, s.samples), start = row * s.candidates;
    const float most = LOAD(DATA, 1, largest + row * s.largest_stride);
    if (!(most > (FROM_LOGITS ? -INFINITY : 0.0f) && most < INFINITY)) {
        fault[0] = 3;
        fault[1] = row;
        y[at] = 0;
        return;
    }
#if RACED
    const index_t candidate = winners[at];
#else
    sums += start;
    long total = sums[s.candidates - 1];
    if (NUCLEUS) total = sums[first_over(sums, s.candidates, nucleus_weight(total, top_p) - 1)];
    uint low;
    const uint high = philox((int)at, seed, &low);
    // At a temperature of 0, the first of equals wins.
    const long bar = temperature > 0.0f ? mul_hi(upsample(high, low), (ulong)total) : 0;
    const index_t candidate = first_over(sums, s.candidates, bar);
#endif
    y[at] = RANKED ? classes[start + candidate] : candidate;
}
