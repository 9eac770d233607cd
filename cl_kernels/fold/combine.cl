// The running state of a reduction, and how two states merge. An element is itself a state, so one function serves
// within a work-item, across lanes, across a work-group and across the parts of a split reduction.
//
// COMBINE  one of the kinds below
// FIELDS   a list of X(lane type, name): the fields of State that this kind uses
// TERM     statements that fill in the state `term` from the inputs
// FINISH   statements that give each result from the state `total`

#define SUM 1          // value
#define TWO_SUMS 2     // value and extra
#define MAX 3          // value
#define MIN 4          // value
#define ARG_MAX 5      // value, and where it is
#define MOMENTS 6      // the mean in value, the sum of squared deviations in extra, and the count
#define LOG_SUM_EXP 7  // the largest in value, and the sum of exp(x - largest) in extra

typedef struct {
    realv value, extra, count;
    intv where;
} State;

FUNCTION State no_elements(void) {
    State state;
#if COMBINE == MAX || COMBINE == ARG_MAX || COMBINE == LOG_SUM_EXP
    state.value = -INFINITY;
#else
    state.value = COMBINE == MIN ? INFINITY : 0.0f;
#endif
    state.extra = state.count = 0;
    state.where = INT_MAX;
    return state;
}

FUNCTION State one_element(void) {
    State state = no_elements();
    state.extra = COMBINE == LOG_SUM_EXP ? 1.0f : 0.0f;
    state.count = 1;
    return state;
}

FUNCTION State merge(State a, const State b) {
#if COMBINE == SUM || COMBINE == TWO_SUMS
    a.value += b.value;
    a.extra += b.extra;
#elif COMBINE == MAX
    a.value = max_keeping_nan(a.value, b.value);
#elif COMBINE == MIN
    a.value = min_keeping_nan(a.value, b.value);
#elif COMBINE == ARG_MAX
    // NaN counts as the largest, and the first of equals wins.
    const intv a_is_nan = a.value != a.value, b_is_nan = b.value != b.value;
    const intv tie = a.value == b.value || (a_is_nan && b_is_nan);
    const intv b_wins = tie ? b.where < a.where : b.value > a.value || b_is_nan;
    a.value = b_wins ? b.value : a.value;
    a.where = b_wins ? b.where : a.where;
#elif COMBINE == MOMENTS
    // Chan's update: only differences of means are squared, so a large mean costs no accuracy.
    const realv count = a.count + b.count, gap = b.value - a.value;
    const realv shift = gap * (b.count / (count > 1.0f ? count : (realv)1.0f));
    a.extra += b.extra + gap * a.count * shift;
    a.value += shift;
    a.count = count;
#elif COMBINE == LOG_SUM_EXP
    // If both are minus infinity, the gap must be 0, but subtracting them gives NaN.
    const realv shrink = exp_nonpositive(a.value == b.value ? (realv)0.0f : -fabs(a.value - b.value));
    a.extra = (a.value > b.value ? b.extra : a.extra) * shrink + (a.value > b.value ? a.extra : b.extra);
    a.value = a.value > b.value ? a.value : b.value;
#else
#error "unknown COMBINE"
#endif
    return a;
}

// Merging pairwise rounds less than a chain does, and the merges of a level overlap in time.
FUNCTION State merge_batch(State* terms) {
    UNROLL for (int level = 0; level < 3; level++) {
        const int gap = 1 << level;
        UNROLL for (int i = 0; i + gap < BATCH; i += 2 * gap) terms[i] = merge(terms[i], terms[i + gap]);
    }
    return terms[0];
}

#define MERGE_LANES(state, order)                                                                   \
    {                                                                                               \
        const State other = {state.value.order, state.extra.order, state.count.order, state.where.order}; \
        state = merge(state, other);                                                                \
    }

// Gives every lane the merge of all the lanes.
FUNCTION State merge_lanes(State state) {
#if WIDTH == 16
    MERGE_LANES(state, s89abcdef01234567) MERGE_LANES(state, s45670123cdef89ab)
    MERGE_LANES(state, s23016745ab89efcd) MERGE_LANES(state, s1032547698badcfe)
#elif WIDTH == 8
    MERGE_LANES(state, s45670123) MERGE_LANES(state, s23016745) MERGE_LANES(state, s10325476)
#elif WIDTH == 4
    MERGE_LANES(state, s2301) MERGE_LANES(state, s1032)
#elif WIDTH == 2
    MERGE_LANES(state, s10)
#endif
#define COPY_FIRST_LANE(type, field) state.field = FIRST_LANE(state.field);
    FIELDS(COPY_FIRST_LANE)
    return state;
}
