// Measures what a device can do at best: multiply-adds on registers, and a copy through global memory.
//
// COPY     which of the two this is
// WIDTH    the lanes of each value
// CHAINS   the independent sums of one work-item, enough to hide the latency of a multiply-add
//
// A work-group owns `steps` runs of GROUP_SIZE vectors. Neighbouring items take neighbouring vectors, so accesses
// coalesce. There is no local memory.

KERNEL peak(INPUT(float, x), OUTPUT(float, y), const Sizes s) {
    OPEN(x);
    OPEN(y);
#if COPY
    index_t at = (group_index() * s.steps * GROUP_SIZE + local_index()) * WIDTH;
    for (int step = 0; step < s.steps; step++, at += GROUP_SIZE * WIDTH) {
        STORE_ALIGNED(f32, WIDTH, y + at, LOAD_ALIGNED(f32, WIDTH, x + at));
    }
#else
    const index_t at = global_index() * WIDTH;
    const realv term = LOAD(f32, WIDTH, x + at), factor = 0.25f * term;
    realv sums[CHAINS], total = 0;
    UNROLL for (int chain = 0; chain < CHAINS; chain++) sums[chain] = chain;
    for (int step = 0; step < s.steps; step += 8) {
        UNROLL for (int turn = 0; turn < 8 * CHAINS; turn++) sums[turn % CHAINS] = sums[turn % CHAINS] * factor + term;
    }
    UNROLL for (int chain = 0; chain < CHAINS; chain++) total += sums[chain];
    STORE(f32, WIDTH, y + at, total);
#endif
}
