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

#define ROW_LANES (A_ALONG_DEPTH ? 1 : WIDTH)
#define DEPTH_LANES (A_ALONG_DEPTH ? WIDTH : 1)
#define OWN_ROWS (ITEM_ROWS * ROW_LANES)
#define FOR_EACH_SUM UNROLL for (int r = 0; r < ITEM_ROWS; r++) UNROLL for (int c = 0; c < THIN_COLUMNS; c++)

#if A_ALIGNED
#define LOAD_A(pointer) LOAD_ALIGNED(A_TYPE, WIDTH, pointer)
#else
#define LOAD_A(pointer) LOAD(A_TYPE, WIDTH, pointer)
#endif
DEFINE_LOAD_SPACED(load_spaced_b, B_TYPE)

KERNEL matrix_thin_vector(FACTOR_PARAMETERS, RESULT_PARAMETERS, const Sizes given) {
    const Sizes sizes = known(given), *s = &sizes;
    OPEN(a);
    OPEN(b);
    const Share share = share_of(s, OWN_ROWS, THIN_COLUMNS);

    // Past the edge, the last row or column is read again, and its results are never stored.
    index_t rows[ITEM_ROWS], columns[THIN_COLUMNS];
    realv sums[ITEM_ROWS][THIN_COLUMNS];
    FOR_EACH_SUM {
        const index_t row = min(share.row + r * ROW_LANES, s->count[ROWS] - ROW_LANES);
        const index_t column = min(share.column + c, s->count[COLUMNS] - 1);
        rows[r] = advanced(batch_place(s, A, share.batch), s, A, ROWS, row).offset;
        columns[c] = advanced(batch_place(s, B, share.batch), s, B, COLUMNS, column).offset;
        sums[r][c] = 0;
    }

    const index_t a_step = A_ALONG_DEPTH && WIDTH > 1 ? 1 : stride_of(s, A, FIRST_DEPTH_DIGIT);
    const index_t b_step = B_CONTIGUOUS ? 1 : stride_of(s, B, FIRST_DEPTH_DIGIT);
    index_t depth = share.first_depth;
    _Pragma("unroll 2") for (; depth + DEPTH_LANES <= share.end_depth; depth += DEPTH_LANES) {
        FOR_EACH_SUM {
            const global B_TYPE* first = b + columns[c] + depth * b_step;
            const realv factor = !A_ALONG_DEPTH ? (realv)LOAD(B_TYPE, 1, first)
                                 : B_CONTIGUOUS ? LOAD(B_TYPE, WIDTH, first) : load_spaced_b(first, b_step);
            sums[r][c] += LOAD_A(a + rows[r] + depth * a_step) * factor;
        }
    }

    real totals[THIN_COLUMNS * OWN_ROWS];
    FOR_EACH_SUM {
        real* total = totals + c * OWN_ROWS + r * ROW_LANES;
        if (A_ALONG_DEPTH) *total = sum_lanes(sums[r][c]);
        else write_lanes(WIDTH, total, sums[r][c]);
    }
    ROLLED for (; DEPTH_LANES > 1 && depth < share.end_depth; depth++) {
        FOR_EACH_SUM totals[c * OWN_ROWS + r] += LOAD(A_TYPE, 1, a + rows[r] + depth) * LOAD(B_TYPE, 1, b + columns[c] + depth * b_step);
    }

    const Results results = OPEN_RESULTS;
    ROLLED for (uint result = 0; result < THIN_COLUMNS * OWN_ROWS; result++) {
        const index_t row = share.row + result % OWN_ROWS, column = share.column + result / OWN_ROWS;
        if (row < s->count[ROWS] && column < s->count[COLUMNS])
            finish_one(&results, spot_at(spot_at(share.spot, s, COLUMNS, column), s, ROWS, row), totals[result]);
    }
}
