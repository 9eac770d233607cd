// The running state of a reduction, and how two states merge. An element is itself a state, so one function serves
// within a work-item, across lanes, across a work-group and across the parts of a split reduction.
//
// COMBINE         one of the kinds below
// VALUE, WHERE    the lane types of `value` (real, int or long) and of `where`, which is as wide
// VALUE_IS_WHOLE  whether `value` is an integer, which then lies from LOWEST to HIGHEST
// FIELDS          a list of X(lane type, name): the fields of State that this kind uses
// TERM            statements that fill in the state `term` from the inputs
// FINISH          statements that give each result from the state `total`

#define SUM 1               // value
#define TWO_SUMS 2          // value and extra
#define MAX 3               // value
#define MIN 4               // value
#define ARG_MAX 5           // value, and where it is
#define ARG_MIN 6           // value, and where it is
#define MOMENTS 7           // the mean in value, the sum of squared deviations in extra, and the count
#define LOG_SUM_EXP 8       // the largest in value, and the sum of exp(x - largest) in extra
#define PRODUCT 9           // value
#define PRODUCT_AND_SUM 10  // the product in value, and the sum in extra
#define AFFINE 11           // the step from t to t * extra + value. Its order matters, so it is only for scans

#define valuev VECTOR(VALUE, WIDTH)
#define wherev VECTOR(WHERE, WIDTH)
#define IS_NAN(value) value != value
#define MERGES_ROUND (!VALUE_IS_WHOLE && (COMBINE < MAX || COMBINE > ARG_MIN))

#if VALUE_IS_WHOLE
// Only unsigned arithmetic may overflow.
#define convert_ulong1 convert_ulong
#define WRAPPING(a, operator, b) TO(VALUE, TO(ulong, a) operator TO(ulong, b))
#define LARGER max
#define SMALLER min
#else
#define WRAPPING(a, operator, b) a operator b
#define LARGER max_keeping_nan
#define SMALLER min_keeping_nan
#define LOWEST -INFINITY
#define HIGHEST INFINITY
#endif

typedef struct {
    valuev value;
    realv extra, count;
    wherev where;
} State;

FUNCTION State no_elements(void) {
    State state;
#if COMBINE == MAX || COMBINE == ARG_MAX || COMBINE == LOG_SUM_EXP
    state.value = LOWEST;
#elif COMBINE == MIN || COMBINE == ARG_MIN
    state.value = HIGHEST;
#elif COMBINE == PRODUCT || COMBINE == PRODUCT_AND_SUM
    state.value = 1;
#else
    state.value = 0;
#endif
    state.extra = COMBINE == AFFINE ? 1 : 0;
    state.count = 0;
    state.where = INT_MAX;
    return state;
}

FUNCTION State one_element(void) {
    State state = no_elements();
    state.extra = COMBINE == LOG_SUM_EXP ? 1.0f : 0.0f;
    state.count = 1;
    return state;
}

// In a scan, `a` comes before `b`.
FUNCTION State merge(State a, const State b) {
#if COMBINE == SUM || COMBINE == TWO_SUMS
    a.value = WRAPPING(a.value, +, b.value);
    a.extra += b.extra;
#elif COMBINE == PRODUCT || COMBINE == PRODUCT_AND_SUM
    a.value = WRAPPING(a.value, *, b.value);
    a.extra += b.extra;
#elif COMBINE == AFFINE
    // A factor of 0 cuts off all that came before, even an infinity.
    a.value = b.extra == 0.0f ? b.value : a.value * b.extra + b.value;
    a.extra = a.extra == 0.0f || b.extra == 0.0f ? (realv)0.0f : a.extra * b.extra;
#elif COMBINE == MAX
    a.value = LARGER(a.value, b.value);
#elif COMBINE == MIN
    a.value = SMALLER(a.value, b.value);
#elif COMBINE == ARG_MAX || COMBINE == ARG_MIN
    // NaN beats any number, and of equals the one with the lower `where` wins.
    const wherev a_is_nan = IS_NAN(a.value), b_is_nan = IS_NAN(b.value);
    const wherev tie = a.value == b.value || (a_is_nan && b_is_nan);
    const wherev beats = COMBINE == ARG_MAX ? b.value > a.value : b.value < a.value;
    const wherev b_wins = tie ? b.where < a.where : beats || b_is_nan;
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

#if COMBINE == LOG_SUM_EXP
// What softmax divides exp(x - largest) by. If the largest is infinite there is no distribution, and this is NaN.
FUNCTION realv softmax_divisor(State total) { return total.extra + (total.value - total.value); }
#endif

// Merging pairwise rounds less than a chain does, and the merges of a level overlap in time.
FUNCTION State merge_batch(State* terms) {
    UNROLL for (int level = 0; level < 3; level++) {
        const int gap = 1 << level;
        UNROLL for (int i = 0; i + gap < BATCH; i += 2 * gap) terms[i] = merge(terms[i], terms[i + gap]);
    }
    return terms[0];
}

#define EMPTY_OUTSIDE(type, field) \
    state.field = TO(type, LANE_NUMBERS) < (type)first || TO(type, LANE_NUMBERS) >= (type)end ? no_elements().field : state.field;

// Empties the lanes before `first`, and those from `end` on.
FUNCTION State only_lanes(State state, int first, int end) {
    FIELDS(EMPTY_OUTSIDE)
    return state;
}

// `order` is a swizzle, with its dot.
#define SHUFFLED(state, order) ((State){state.value order, state.extra order, state.count order, state.where order})
#define MERGE_LANES(state, order) state = merge(state, SHUFFLED(state, .order));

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
