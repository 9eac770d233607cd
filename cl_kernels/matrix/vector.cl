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
#define FOR_EACH_SUM UNROLL for (int r = 0; r < TILE_ROWS; r++) UNROLL for (int v = 0; v < TILE_VECTORS; v++)

// What `multiply` prefetches as it goes, a little at each depth. Asking for it all at once would stall the core.
typedef struct {
    // This strip's part of the next slice of b. A pace is the bytes to advance at each depth.
    const B_SPACE char* b;
    int b_pace;
    // This panel's part of the next strip of a, and the offsets of that strip's rows.
    const global char* a;
    int a_pace, last_a_row;
    const local index_t* a_rows;
    // This tile's results, if the slice is the last.
    bool has_results;
    const Results* results;
    const Spot* rows;
    const local Spot* column;
} Coming;

#define STEP_AT(depth) FOR_EACH_SUM tile[r][v] += rows[r][(depth) * a_step] * panel[(depth) * TILE_VECTORS + v]

// Each slice is summed from zero and then added, which rounds less than one long sum. With LONG_SUMS, what those additions
// round away is kept `carried` vectors further on, and goes into the next.
FUNCTION void multiply(local realv* sums, const int pitch, const int carried, const bool is_first, const A_SPACE real** rows,
                       const index_t a_step, const B_SPACE realv* panel, const int depths, const Coming* coming) {
    realv tile[TILE_ROWS][TILE_VECTORS];
    FOR_EACH_SUM tile[r][v] = 0;
    // The depths go in pairs, since LLVM spills sums if more are unrolled. The pairs go in TILE_ROWS stretches, each of which
    // prefetches for one row.
    const int stretch = (depths / 2 + TILE_ROWS - 1) / TILE_ROWS * 2;
    const B_SPACE char* coming_b = coming->b;
    long depth = 0;
    ROLLED for (int row = 0; row < TILE_ROWS; row++) {
        if (coming->has_results) prefetch_results(coming->results, joined(coming->rows[row], *coming->column));
        const global char* coming_a = coming->a + coming->a_rows[min(row, coming->last_a_row)] * (long)sizeof(real);
        ROLLED for (const long end = min((int)depth + stretch, depths & ~1); depth < end; depth += 2) {
            // With so few rows, the time is that of reading the panels.
            if (B_IN_PANELS && TILE_ROWS <= 2) UNROLL for (int lane = 0; lane < 2 * TILE_COLUMNS; lane += LINE_REALS)
                PREFETCH((const B_SPACE real*)(panel + (depth + DEPTHS_AHEAD) * TILE_VECTORS) + lane);
            if (B_IN_PANELS && TILE_ROWS > 2) PREFETCH(coming_b);
            if (A_IN_PLACE && A_ALONG_DEPTH) PREFETCH(coming_a);
            STEP_AT(depth);
            if (B_IN_PANELS && TILE_ROWS > 2) PREFETCH(coming_b + coming->b_pace);
            STEP_AT(depth + 1);
            coming_b += 2 * coming->b_pace;
            coming_a += 2 * coming->a_pace;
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
    // its part of the next one, which after the last is the next item's first.
    const Share next = share_of_group(s, s->block_rows, s->block_columns, min(group_index() + 1, s->phase_groups.value - 1));
    const int strips = (rows + TILE_ROWS - 1) / TILE_ROWS, panel_count = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
    Coming coming;
    coming.b_pace = (TILE_COLUMNS * (int)sizeof(real) + strips - 1) / strips;
    coming.a_pace = (TILE_ROWS * (int)sizeof(real) + panel_count - 1) / panel_count;
    coming.results = &results;

    // Even a depth of 0 goes round once, so that its sums of zero pass through the epilogue.
    index_t depth = share.first_depth;
    do {
        const int depths = min(s->block_depth, share.end_depth - depth);
        const bool is_first = depth == share.first_depth, is_last = depth + depths >= share.end_depth;
        const int a_part_bytes = depths * (int)sizeof(real) / panel_count;
        coming.has_results = RESULT_RUNS && is_last;
        if (!A_IN_PLACE && depths > 0) tabulate(a_depth_table, s, A, DEPTH, NOWHERE, depth, depths);
#if B_IN_PANELS
        const index_t panel_pitch = s->panel_pitch;
        const global realv* panels = FIRST_PANELS(share) + (depth - share.first_depth) * TILE_VECTORS;
        const global realv* next_panels = is_last ? FIRST_PANELS(next) : panels + depths * TILE_VECTORS;
#else
        const index_t panel_pitch = b_block.panel_pitch;
        const local realv *panels = b_block.vectors, *next_panels = panels;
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
            coming.a_rows = OFFSETS(row_table) + next_row;
            coming.last_a_row = rows - 1 - next_row;
            coming.rows = row_spots;
            ROLLED for (int panel = 0; panel < panel_count; panel++) {
                coming.b = (const B_SPACE char*)(next_panels + panel * panel_pitch) + row / TILE_ROWS * depths * coming.b_pace;
                coming.a = (const global char*)(a + depth) + panel * a_part_bytes;
                coming.column = spots + panel * TILE_COLUMNS;
                multiply(row_sums + panel * TILE_VECTORS, pitch, s->summed_vectors / 2, is_first, tile_rows, a_step,
                         panels + panel * panel_pitch, depths, &coming);
            }
            ROLLED for (int r = 0; is_last && r <= last; r++)
                finish_row(&results, row_spots[r], spots, run_ends, row_sums + r * pitch, columns);
        }
        depth += s->block_depth;
    } while (depth < share.end_depth);
}
