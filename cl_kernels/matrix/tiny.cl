// The matrix core for large batches of tiny matrices on a CPU, where the tables and packing of `matrix_vector` would
// cost more than the products. One work-item takes a run of whole products, a tile of sums at a time:
//
//       a          b                y
//     +-----+   +--------+      +--------+
//     |/////|   |////|   |      |####|   |      #### is TILE_ROWS x TILE_VECTORS vectors of sums in registers
//     |     |   |////|   |      |    |   |
//     +-----+   +--------+      +--------+
//
// Rows, columns and depth have one digit each, and there is no window.
//
// B_IN_PLACE      whether b is read where it lies. The last vector of a row then ends with the row, and may
//                 repeat columns. Otherwise b is copied to the stage first
// B_CONTIGUOUS    whether its rows are contiguous
// RESULT_RUNS     whether neighbouring columns suit `finish_run`

#define FOR_EACH_SUM UNROLL for (int r = 0; r < TILE_ROWS; r++) UNROLL for (int v = 0; v < TILE_VECTORS; v++)

FUNCTION int vector_start(const Sizes* s, const int column) {
    return B_IN_PLACE ? min((index_t)column, s->count[COLUMNS] - WIDTH) : column;
}

// Lanes past the last column hold zeros or other elements of b. Their sums are never stored.
FUNCTION void stage_factor(local realv* stage, const global B_TYPE* b, const Sizes* s, const index_t start) {
    const long down = s->b_stride[FIRST_DEPTH_DIGIT], across = s->b_stride[FIRST_COLUMN_DIGIT];
    const long reach = start + max((s->count[DEPTH] - 1) * down, 0L) + s->vectors * WIDTH;
    if (B_CONTIGUOUS && reach <= s->span[B]) {
        ROLLED for (long v = 0; v < s->vectors; v++)
            ROLLED for (long depth = 0; depth < s->count[DEPTH]; depth++)
                stage[depth * s->vectors + v] = LOAD(B_TYPE, WIDTH, b + start + depth * down + v * WIDTH);
        return;
    }
    const long pitch = s->vectors * WIDTH;
    ROLLED for (long column = 0; column < s->count[COLUMNS]; column++)
        _Pragma("unroll 4") for (long depth = 0; depth < s->count[DEPTH]; depth++)
            ((local real*)stage)[depth * pitch + column] = LOAD(B_TYPE, 1, b + start + depth * down + column * across);
}

FUNCTION void multiply(realv (*sums)[TILE_VECTORS], const global A_TYPE* a, const global B_TYPE* b,
                       const local realv* stage, const Sizes* s, const int rows, const int column) {
    // Past the edge, the last row is read again.
    const global A_TYPE* lines[TILE_ROWS];
    UNROLL for (int r = 0; r < TILE_ROWS; r++) lines[r] = a + min(r, rows - 1) * (long)s->a_stride[FIRST_ROW_DIGIT];
    FOR_EACH_SUM sums[r][v] = 0;
    ROLLED for (long depth = 0; depth < s->count[DEPTH]; depth++) {
        const global B_TYPE* in_place = b + depth * s->b_stride[FIRST_DEPTH_DIGIT];
        FOR_EACH_SUM {
            const realv second = B_IN_PLACE ? LOAD(B_TYPE, WIDTH, in_place + vector_start(s, column + v * WIDTH))
                                            : stage[depth * s->vectors + column / WIDTH + v];
            sums[r][v] += LOAD(A_TYPE, 1, lines[r] + depth * s->a_stride[FIRST_DEPTH_DIGIT]) * second;
        }
    }
}

KERNEL matrix_tiny(FACTOR_PARAMETERS, RESULT_PARAMETERS, local realv* stage, const Sizes given) {
    const Sizes sizes = known(given), *s = &sizes;
    const Results results = OPEN_RESULTS;
    OPEN(a);
    OPEN(b);
    ROLLED for (int i = 0; !B_IN_PLACE && i < s->count[DEPTH] * s->vectors; i++) stage[i] = 0;

    const index_t first = group_index() * s->run, end = min(first + s->run, s->count[BATCH]);
    ROLLED for (index_t batch = first; batch < end; batch++) {
        const index_t a_start = batch_place(s, A, batch).offset, b_start = batch_place(s, B, batch).offset;
        const Spot corner = spot_at(ORIGIN, s, BATCH, batch);
        if (!B_IN_PLACE) stage_factor(stage, b, s, b_start);
        ROLLED for (int row = 0; row < s->count[ROWS]; row += TILE_ROWS) {
            const int rows = min((index_t)TILE_ROWS, s->count[ROWS] - row);
            ROLLED for (int column = 0; column < s->count[COLUMNS]; column += TILE_VECTORS * WIDTH) {
                realv sums[TILE_ROWS][TILE_VECTORS];
                const global A_TYPE* a_rows = a + a_start + row * s->a_stride[FIRST_ROW_DIGIT];
                multiply(sums, a_rows, b + b_start, stage, s, rows, column);
                FOR_EACH_SUM {
                    const int at = vector_start(s, column + v * WIDTH);
                    const Spot spot = moved(moved(corner, s, FIRST_ROW_DIGIT, row + r), s, FIRST_COLUMN_DIGIT, at);
                    const index_t lanes = B_IN_PLACE ? WIDTH : s->count[COLUMNS] - at;
                    if (r < rows && lanes > 0) finish_along(&results, s, spot, FIRST_COLUMN_DIGIT, RESULT_RUNS, lanes, sums[r][v]);
                }
            }
        }
    }
}
