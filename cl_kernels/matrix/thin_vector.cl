// A product with very few columns, such as matrix x vector, for CPUs: its time is that of reading `a` once.
//
// One work-item sums its part of the depth for ITEM_ROWS rows (or vectors of rows) and THIN_COLUMNS columns.
//
//        A_ALONG_DEPTH                       otherwise
//             depth -->                           depth -->
//     row 0  [ a a a a ][ a a a a ]       row 0  | a | a | a |      A bracket, or a column of bars, is one vector.
//     row 1  [ a a a a ][ a a a a ]       row 1  | a | a | a |      Along the depth, its lanes are added up at the end;
//     b      [ b b b b ][ b b b b ]       b        b   b   b        along the rows, each lane is a result.
//
// A_ALONG_DEPTH    whether vectors lie along the depth or along the rows: whichever is contiguous in `a`
// A_ALIGNED        whether every vector of `a` is aligned
// B_CONTIGUOUS     whether `b` is contiguous along the depth
// DEPTH_LANES      the depths in a step
// HAS_RAGGED_STEP  whether the depth of a quantised `a` ends inside one
// ROW_RUNS         whether a vector of neighbouring rows suits `finish_run`

#define ROW_LANES (A_ALONG_DEPTH ? 1 : WIDTH)
#define OWN_ROWS (ITEM_ROWS * ROW_LANES)
#define FOR_EACH_SUM UNROLL for (int r = 0; r < ITEM_ROWS; r++) UNROLL for (int c = 0; c < THIN_COLUMNS; c++)
#define B_STEP (B_CONTIGUOUS ? 1 : stride_of(s, B, FIRST_DEPTH_DIGIT))

// The offsets of an item's rows in `a`, and of the columns in `b`. That of a row of codes is its number.
typedef struct {
    index_t rows[ITEM_ROWS], columns[THIN_COLUMNS];
} Offsets;

// Past the edge, the last row or column is read again, and its results are never stored.
FUNCTION index_t offset_of(const Sizes* s, const Share* share, const int factor, const index_t outer) {
#if QUANTIZED
    if (factor == A) return padded_row(s, outer);
#endif
    const index_t last = s->count[OUTER(factor)] - (factor == A ? ROW_LANES : 1);
    return advanced(batch_place(s, factor, share->batch), s, factor, OUTER(factor), min(outer, last)).offset;
}

#if QUANTIZED
// Adds the first `depths` of a step.
FUNCTION void add_step(realv (*sums)[THIN_COLUMNS], const Weights* a, const global B_TYPE* b, const Sizes* s,
                       const Offsets* offsets, const index_t depth, const int depths) {
    real factors[THIN_COLUMNS][DEPTH_LANES];
    UNROLL for (int c = 0; c < THIN_COLUMNS; c++) {
        const global B_TYPE* first = b + offsets->columns[c] + depth * B_STEP;
        UNROLL for (int d = 0; d < DEPTH_LANES; d++) factors[c][d] = d < depths ? LOAD(B_TYPE, 1, first + d * B_STEP) : 0;
    }
    UNROLL for (int r = 0; r < ITEM_ROWS; r++) add_quantized(sums[r], a, s, offsets->rows[r], depth, factors);
}
#else
#if A_ALIGNED
#define LOAD_A(pointer) LOAD_ALIGNED(A_TYPE, WIDTH, pointer)
#else
#define LOAD_A(pointer) LOAD_WHOLE(A_TYPE, pointer)
#endif
DEFINE_LOAD_SPACED(load_spaced_b, B_TYPE)

FUNCTION void add_step(realv (*sums)[THIN_COLUMNS], const global A_TYPE* a, const global B_TYPE* b, const Sizes* s,
                       const Offsets* offsets, const index_t depth) {
    a += depth * (A_ALONG_DEPTH && WIDTH > 1 ? 1 : stride_of(s, A, FIRST_DEPTH_DIGIT));
    FOR_EACH_SUM {
        const global B_TYPE* first = b + offsets->columns[c] + depth * B_STEP;
        const realv factor = !A_ALONG_DEPTH ? (realv)LOAD(B_TYPE, 1, first)
                             : B_CONTIGUOUS ? LOAD_WHOLE(B_TYPE, first) : load_spaced_b(first, B_STEP);
        if (c == 0) PREFETCH_NEAR(a + offsets->rows[r] + s->elements_ahead);
        sums[r][c] += LOAD_A(a + offsets->rows[r]) * factor;
    }
}
#endif

KERNEL matrix_thin_vector(FACTOR_PARAMETERS, RESULT_PARAMETERS, const Sizes given) {
    const Sizes sizes = known(given), *s = &sizes;
    OPEN(a);
    OPEN(b);
    const Share share = share_of(s, OWN_ROWS, THIN_COLUMNS);

    Offsets offsets;
    realv sums[ITEM_ROWS][THIN_COLUMNS], totals[ITEM_ROWS][THIN_COLUMNS];
    FOR_EACH_SUM {
        offsets.rows[r] = offset_of(s, &share, A, share.row + r * ROW_LANES);
        offsets.columns[c] = offset_of(s, &share, B, share.column + c);
        sums[r][c] = totals[r][c] = 0;
    }

    index_t depth = share.first_depth;
#if QUANTIZED
    const Weights weights = OPEN_WEIGHTS(a);
#endif
    do {
        const index_t end = LONG_SUMS ? min(depth + CARRY_TERMS * (A_ALONG_DEPTH ? WIDTH : 1), share.end_depth) : share.end_depth;
#if QUANTIZED
        ROLLED for (; depth + DEPTH_LANES <= end; depth += DEPTH_LANES) add_step(sums, &weights, b, s, &offsets, depth, DEPTH_LANES);
#else
        _Pragma("unroll 2") for (; depth + DEPTH_LANES <= end; depth += DEPTH_LANES) add_step(sums, a, b, s, &offsets, depth);
#endif
        if (LONG_SUMS) FOR_EACH_SUM CARRY(realv, totals[r][c], sums[r][c]);
    } while (LONG_SUMS && depth + DEPTH_LANES <= share.end_depth);
#if QUANTIZED
    if (HAS_RAGGED_STEP && depth < share.end_depth) add_step(sums, &weights, b, s, &offsets, depth, share.end_depth - depth);
#endif
    if (LONG_SUMS) FOR_EACH_SUM sums[r][c] += totals[r][c];

    real finals[THIN_COLUMNS * OWN_ROWS];
    FOR_EACH_SUM {
        real* result = finals + c * OWN_ROWS + r * ROW_LANES;
        if (A_ALONG_DEPTH) *result = sum_lanes(sums[r][c]);
        else write_lanes(WIDTH, result, sums[r][c]);
    }
    ROLLED for (; A_ALONG_DEPTH && WIDTH > 1 && depth < share.end_depth; depth++) {
        FOR_EACH_SUM finals[c * OWN_ROWS + r] += LOAD(A_TYPE, 1, a + offsets.rows[r] + depth) * LOAD(B_TYPE, 1, b + offsets.columns[c] + depth * B_STEP);
    }

    const Results results = OPEN_RESULTS;
    ROLLED for (uint result = 0; result < THIN_COLUMNS * OWN_ROWS; result++) {
        const index_t row = share.row + result % OWN_ROWS, column = share.column + result / OWN_ROWS;
        if (row >= s->count[ROWS] || column >= s->count[COLUMNS]) continue;
        const Spot spot = spot_at(spot_at(share.spot, s, COLUMNS, column), s, ROWS, row);
        const bool is_run = ROW_RUNS && row + WIDTH <= s->count[ROWS] && result % WIDTH == 0;
        if (is_run) finish_run(&results, spot, read_lanes(WIDTH, finals + result)), result += WIDTH - 1;
        else finish_one(&results, spot, finals[result]);
    }
}
