// The matrix core for CPUs. One work-item owns a block of the result, and takes the depth a slice at a time:
//
//     for each slice of the depth      pack that slice of b, which then stays in the second-level cache
//       for each strip of rows         pack that strip of a, which stays in the first-level cache
//         for each panel of b          TILE_ROWS x TILE_VECTORS vectors of sums in registers
//
//                              panels of b
//                           +-----+-----+-----+
//                    slice  |     |/////|     |
//                           +-----+-----+-----+
//                slice
//             +---------+   +-----+-----+-----+
//       strip |/////////|   |     |#####|     |     ##### is the tile of sums in registers
//        of a +---------+   +-----+-----+-----+
//             |         |   |  the item's     |
//             +---------+   |  block of y     |
//                           +-----------------+
//
// The block's sizes are arguments, so trying others costs no compile.
//
// A_IN_PLACE      whether a is read where it lies
// B_IN_PANELS     whether all of b has been packed beforehand
// RESULT_RUNS     whether neighbouring columns suit `finish_run`

#if A_IN_PLACE
#define A_SPACE global
#else
#define A_SPACE local
#endif
#if B_IN_PANELS
#define B_SPACE global
#else
#define B_SPACE local
#endif
#define DEPTHS_AHEAD 16
#define LINE_REALS (64 / (int)sizeof(real))
#define FOR_EACH_SUM UNROLL for (int r = 0; r < TILE_ROWS; r++) UNROLL for (int v = 0; v < TILE_VECTORS; v++)

// What `multiply` asks the caches for as it goes. Asking for it all at once would stall the core.
typedef struct {
    // This strip's part of the coming slice of b, and its bytes for each depth.
    const B_SPACE char* b;
    int b_step;
    // This panel's part of each row of the next strip, likewise.
    const global char* a;
    const local index_t* a_rows;
    int last_a_row, a_step;
    // The tile's results, if this slice is the last.
    bool has_results;
    const Results* results;
    const Spot* rows;
    const local Spot* column;
} Coming;

FUNCTION void prefetch_results(const Results* results, const Spot first) {
    UNROLL for (int lane = 0; lane < TILE_COLUMNS; lane += LINE_REALS) {
        PREFETCH(results->y + first.y + lane);
        if (HAS_RESIDUAL) PREFETCH(results->residual + first.residual + lane);
    }
}

#define STEP_AT(depth) FOR_EACH_SUM tile[r][v] += rows[r][(depth) * a_step] * panel[(depth) * TILE_VECTORS + v]

// Each slice is summed from zero and then added, which rounds less than one long sum. With LONG_SUMS, what those additions
// round away is kept `carried` vectors further on, and goes into the next.
FUNCTION void multiply(local realv* sums, const int pitch, const int carried, const bool is_first, const A_SPACE real** rows,
                       const index_t a_step, const B_SPACE realv* panel, const int depths, Coming coming) {
    realv tile[TILE_ROWS][TILE_VECTORS];
    FOR_EACH_SUM tile[r][v] = 0;
    // The depths go in pairs, and the pairs in as many stretches as there are rows to ask for.
    const int stretch = (depths / 2 + TILE_ROWS - 1) / TILE_ROWS * 2;
    long depth = 0;
    ROLLED for (int asked = 0; asked < TILE_ROWS; asked++) {
        if (RESULT_RUNS && coming.has_results) prefetch_results(coming.results, joined(coming.rows[asked], *coming.column));
        const global char* a_row = coming.a + coming.a_rows[min(asked, coming.last_a_row)] * (long)sizeof(real);
        ROLLED for (const long end = min((int)depth + stretch, depths & ~1); depth < end; depth += 2) {
            // With so few rows, the time is that of reading the panels.
            if (B_IN_PANELS && TILE_ROWS <= 2) UNROLL for (int lane = 0; lane < 2 * TILE_COLUMNS; lane += LINE_REALS)
                PREFETCH((const B_SPACE real*)(panel + (depth + DEPTHS_AHEAD) * TILE_VECTORS) + lane);
            if (B_IN_PANELS && TILE_ROWS > 2) PREFETCH(coming.b);
            if (A_IN_PLACE && A_ALONG_DEPTH) PREFETCH(a_row);
            STEP_AT(depth);
            if (B_IN_PANELS && TILE_ROWS > 2) PREFETCH(coming.b + coming.b_step);
            STEP_AT(depth + 1);
            coming.b += 2 * coming.b_step;
            a_row += 2 * coming.a_step;
        }
    }
    if (depth < depths) STEP_AT(depth);
#if LONG_SUMS
    FOR_EACH_SUM {
        local realv* total = sums + r * pitch + v;
        if (is_first) total[0] = total[carried] = 0;
        total[carried] += tile[r][v];
        CARRY(realv, total[0], total[carried]);
    }
#else
    if (!is_first) FOR_EACH_SUM tile[r][v] += sums[r * pitch + v];
    FOR_EACH_SUM sums[r * pitch + v] = tile[r][v];
#endif
}

#if QUANTIZED
// Lanes along the columns are how the codes lie, so nothing is transposed. It writes whole words and whole panels.
FUNCTION void pack_quantized(const Block to, const Weights* weights, const Sizes* s, const index_t first_column, const int columns,
                             const index_t first_depth, const int depths) {
    ROLLED for (int vector = 0; vector * WIDTH < columns || vector % TILE_VECTORS != 0; vector++) {
        const index_t column = padded_row(s, first_column + vector * WIDTH);
        ROLLED for (int line = 0; line < depths; line += WORD_CODES) {
            const index_t block = block_at(s, column, first_depth + line), word = word_at(s, column, first_depth + line);
            PREFETCH(weights->words + word + s->row_words * PANEL_ROWS);
            const weightv scales = load_scales(weights, block), zero_points = load_zero_points(weights, block);
            const wordv words = load_codes(weights, word);
            UNROLL for (int code = 0; code < WORD_CODES; code++) *slot(to, B, line + code, vector) = centred(words, code, zero_points) * scales;
        }
    }
}
#endif

// Notes each column's spot. For a vector whose lanes are a whole run, `run_ends` has the column at which the run ends.
FUNCTION void locate_columns(local Spot* spots, local index_t* run_ends, const Sizes* s, const Share* share, const int columns) {
    ROLLED for (int column = 0; column < columns; column += WIDTH) {
        index_t number = share->column + column;
        const index_t left_in_digit = s->radix[FIRST_COLUMN_DIGIT].value - take_digit(&number, s->radix[FIRST_COLUMN_DIGIT]);
        const int run = RESULT_RUNS ? min(left_in_digit, (index_t)(columns - column)) / WIDTH * WIDTH : 0;
        run_ends[column / WIDTH] = column + run;
        ROLLED for (int lane = 0; lane < (run ? 1 : WIDTH); lane++)
            spots[column + lane] = spot_at(ORIGIN, s, COLUMNS, share->column + min(column + lane, columns - 1));
    }
}

FUNCTION Results results_from(const Results* all, const Spot first) {
    return (Results){all->y + first.y, all->c + first.c, all->bias + first.bias, all->residual + first.residual, all->kept + first.kept,
                     all->alpha, all->beta};
}

FUNCTION void finish_row(const Results* results, const Sizes* s, const Spot row, const local Spot* spots,
                         const local index_t* run_ends, const local realv* sums, const int columns) {
    ROLLED for (long column = 0; column < columns;) {
        const long end = run_ends[(uint)column / WIDTH];
        if (RESULT_RUNS && column < end) {
            const Results run = results_from(results, joined(row, spots[column]));
            const local realv* sum = sums + (uint)column / WIDTH;
            ROLLED for (long at = 0; at < end - column; at += WIDTH) finish_run(&run, (Spot){at, at, BIAS_ALONG_LANES * at, at, at}, *sum++);
            column = end;
            continue;
        }
        ROLLED for (int lane = column; lane < min((int)column + WIDTH, columns); lane++)
            finish_one(results, joined(row, spots[lane]), ((const local real*)sums)[lane]);
        column += WIDTH;
    }
}

// The panels of an item's first slice.
#define FIRST_PANELS(share) \
    ((const global realv*)b + ((share).batch * s->batch_panels + (share).column / TILE_COLUMNS) * s->panel_pitch + (share).first_depth * TILE_VECTORS)

KERNEL matrix_vector(FACTOR_PARAMETERS, RESULT_PARAMETERS, local realv* workspace, const Sizes given) {
    const Sizes sizes = known(given), *s = &sizes;
    const Factors factors = {OPEN(a), OPEN(b)};
#if QUANTIZED
    const Weights weights = OPEN_WEIGHTS(b);
#endif
    const Results results = OPEN_RESULTS;
    const Share share = share_of(s, s->block_rows, s->block_columns);
    const int rows = min(s->block_rows, s->count[ROWS] - share.row);
    const int columns = min(s->block_columns, s->count[COLUMNS] - share.column);
    const bool has_one_slice = s->part_depth <= s->block_depth;

    const int pitch = s->block_columns / WIDTH;
    const Block a_block = {workspace, 0};
    const Block b_block = {workspace + (A_IN_PLACE ? 0 : STRIP_ROWS * A_PITCH / WIDTH), s->block_depth * TILE_VECTORS};
    local realv* sums = b_block.vectors + (B_IN_PANELS ? 0 : s->block_depth * pitch);
    local index_t* spare = (local index_t*)(sums + s->summed_vectors);
    const Table row_table = new_table(&spare, s->block_rows), column_table = new_table(&spare, s->block_columns);
    const Table a_depth_table = new_table(&spare, s->block_depth), b_depth_table = new_table(&spare, s->block_depth);
    local index_t* run_ends = spare;
    local Spot* spots = (local Spot*)(spare + pitch);

    tabulate(row_table, s, A, ROWS, batch_place(s, A, share.batch), share.row, rows);
    if (!B_IN_PANELS && !QUANTIZED) tabulate(column_table, s, B, COLUMNS, batch_place(s, B, share.batch), share.column, columns);
    locate_columns(spots, run_ends, s, &share, columns);
    const index_t a_step = A_IN_PLACE && !(A_ALONG_DEPTH && A_STEP == 1) ? stride_of(s, A, FIRST_DEPTH_DIGIT) : 1;

    // A network's weights come from main memory, and the first strip would wait for all of a slice. So each strip asks for
    // its part of the coming one, which after the last is the next item's first.
    const Share next = share_of_group(s, s->block_rows, s->block_columns, min(group_index() + 1, s->phase_groups.value - 1));
    const int strips = (rows + TILE_ROWS - 1) / TILE_ROWS, coming_step = (TILE_COLUMNS * (int)sizeof(real) + strips - 1) / strips;

    const int panel_count = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS, next_step = (TILE_ROWS * (int)sizeof(real) + panel_count - 1) / panel_count;

    // Even a depth of 0 goes round once, so that its sums of zero pass through the epilogue.
    index_t depth = share.first_depth;
    do {
        const int depths = min(s->block_depth, share.end_depth - depth);
        const bool is_first = depth == share.first_depth, is_last = depth + depths >= share.end_depth;
        const int panel_share = depths * (int)sizeof(real) / panel_count;
        if (!A_IN_PLACE && depths > 0) tabulate(a_depth_table, s, A, DEPTH, NOWHERE, depth, depths);
#if B_IN_PANELS
        const index_t panel_pitch = s->panel_pitch;
        const global realv* panels = FIRST_PANELS(share) + (depth - share.first_depth) * TILE_VECTORS;
        const global realv* coming = is_last ? FIRST_PANELS(next) : panels + depths * TILE_VECTORS;
#else
        const index_t panel_pitch = b_block.panel_pitch;
        const local realv *panels = b_block.vectors, *coming = panels;
#if QUANTIZED
        pack_quantized(b_block, &weights, s, share.column, columns, depth, depths);
#else
        if (depths > 0) tabulate(b_depth_table, s, B, DEPTH, NOWHERE, depth, depths);
        pack(b_block, &factors, s, B, column_table, columns, b_depth_table, 0, depths);
#endif
#endif
        ROLLED for (int row = 0; row < rows; row += TILE_ROWS) {
            // Past the edge, the last row is read again, and its results are never stored.
            const int last = min(TILE_ROWS, rows - row) - 1;
            const A_SPACE real* tile_rows[TILE_ROWS];
#if A_IN_PLACE
            UNROLL for (int r = 0; r < TILE_ROWS; r++) tile_rows[r] = a + OFFSETS(row_table)[row + min(r, last)] + depth * a_step;
#else
            const int in_strip = (uint)row % STRIP_ROWS, strip_rows = min(STRIP_ROWS, rows - row);
            if (A_IN_PIECES) pack_pieces(a_block, &factors, s, a_depth_table, depths, depth, row_table, row, strip_rows);
            else if (in_strip == 0) pack(a_block, &factors, s, A, a_depth_table, depths, row_table, row, strip_rows);
            ROLLED for (int r = last + 1; r < TILE_ROWS; r++)
                ROLLED for (int vector = 0; vector * WIDTH < depths; vector++) *slot(a_block, A, in_strip + r, vector) = 0;
            UNROLL for (int r = 0; r < TILE_ROWS; r++) tile_rows[r] = (const local real*)slot(a_block, A, in_strip + r, 0);
#endif
            local realv* row_sums = sums + (has_one_slice ? 0 : row * pitch);
            Spot row_spots[TILE_ROWS];
            ROLLED for (int r = 0; r < TILE_ROWS; r++) row_spots[r] = spot_at(share.spot, s, ROWS, share.row + row + min(r, last));
            const int next_row = min(row + TILE_ROWS, rows - 1);
            ROLLED for (int panel = 0; panel < panel_count; panel++) {
                const Coming asked = {(const B_SPACE char*)(coming + panel * panel_pitch) + row / TILE_ROWS * depths * coming_step, coming_step,
                    (const global char*)(a + depth) + panel * panel_share, OFFSETS(row_table) + next_row, rows - 1 - next_row, next_step,
                    is_last, &results, row_spots, spots + panel * TILE_COLUMNS};
                multiply(row_sums + panel * TILE_VECTORS, pitch, s->summed_vectors / 2, is_first, tile_rows, a_step,
                         panels + panel * panel_pitch, depths, asked);
            }
            ROLLED for (int r = 0; is_last && r <= last; r++)
                finish_row(&results, s, row_spots[r], spots, run_ends, row_sums + r * pitch, columns);
        }
        depth += s->block_depth;
    } while (depth < share.end_depth);
}
