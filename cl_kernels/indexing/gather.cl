// y[outer, pick, inner] = x[outer, indices[outer, pick, inner], inner], and its gradient. An embedding has one index
// for a whole inner row. An index out of range is reported and never followed; its result is NaN.
//
// BACKWARD    whether this adds `source` (dy) into `target`, a gradient in f32 that has been cleared
//
// `team` work-items share an inner row, and neighbours take neighbouring vectors, so accesses to rows coalesce.
// Forward, a team copies one row. Backward, it owns a range of x's rows and goes through all the picks in order, adding
// those that are its own. So nothing is atomic, and the sums have the same bits in every run. There is no local memory.
// Every team reads every index, so that suits only few picks: sum_picks.cl takes the rest.

// Indices that are loaded together, to hide their latency.
#define AHEAD 4

#define FOR_EACH_VECTOR for (index_t at = member * WIDTH; at < s.inner; at += s.team.value * WIDTH)

KERNEL gather(INPUT(DATA, source), INPUT(long, indices), OUTPUT(TARGET, target), OUTPUT(long, fault), const Sizes s) {
    OPEN(source), OPEN(indices), OPEN(target), OPEN(fault);
    index_t outer = global_index();
    if (outer >= s.items) return;
    const index_t member = take_digit(&outer, s.team), task = take_digit(&outer, s.tasks);
    const index_t index_step = SHARED ? 1 : s.inner;
    indices += outer * s.picks * index_step + (SHARED ? 0 : member);
#if !BACKWARD
    const long index = indices[task * index_step];
    const bool is_valid = (ulong)index < (ulong)s.rows;
    if (!is_valid && (!SHARED || member == 0)) fault[0] = 1, fault[1] = index;
    source += (outer * s.rows + (is_valid ? (index_t)index : 0)) * s.inner;
    target += (outer * s.picks + task) * s.inner;
    FOR_EACH_VECTOR WRITE(TARGET, target + at, is_valid ? READ(DATA, source + at) : (realv)NAN);
#else
    const index_t first_row = task * s.range, rows = min(s.range, s.rows - first_row);
    const bool reports = task == 0 && (!SHARED || member == 0);
    for (index_t first = 0; first < s.picks; first += AHEAD) {
        long ahead[AHEAD];
        UNROLL for (int i = 0; i < AHEAD; i++) ahead[i] = indices[min(first + i, s.picks - 1) * index_step];
        UNROLL for (int i = 0; i < AHEAD; i++) {
            if (reports && (ulong)ahead[i] >= (ulong)s.rows) fault[0] = 1, fault[1] = ahead[i];
            if ((ulong)ahead[i] - first_row >= (ulong)rows || first + i >= s.picks) continue;
            const global DATA* term = source + (outer * s.picks + first + i) * s.inner;
            global float* sum = target + (outer * s.rows + (index_t)ahead[i]) * s.inner;
            FOR_EACH_VECTOR WRITE(f32, sum + at, READ(f32, sum + at) + READ(DATA, term + at));
        }
    }
#endif
}
