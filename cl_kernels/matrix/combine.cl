// Adds up the partial sums of a product whose depth was split, in a fixed order, and finishes the results.
// An item takes WIDTH neighbouring columns; the partial sums are dense, so loads coalesce.
//
//                 item 0    item 1
//     part 0    [ . . . . | . . . . | ... ]     each part holds [batch][row][column], and is `part_stride` long
//     part 1    [ . . . . | . . . . | ... ]
//     part 2    [ . . . . | . . . . | ... ]
//                    +         +
//               [ epilogue| epilogue| ... ] --> y, with its own strides
//
// TURNED_SIDE   if the results lie along the rows: the side of a square of sums that a group turns in local memory,
//               so that stores coalesce too. Otherwise 0

FUNCTION realv total(const global real* first, const Sizes* s) {
    realv sum = 0;
#if !FOR_CPU
    _Pragma("unroll 4")
#endif
    for (index_t part = 0; part < s->parts.value; part++, first += s->part_stride)
        sum += RUNS_ALIGNED ? whole_vector(real, WIDTH, first) : read_lanes(WIDTH, first);
    return sum;
}

FUNCTION Spot result_spot(const Sizes* s, const index_t batch, const index_t row, const index_t column) {
    return spot_at(spot_at(spot_at(ORIGIN, s, BATCH, batch), s, ROWS, row), s, COLUMNS, column);
}

// Two whole rows of a square of 16, or two whole columns, lie on 32 different banks.
FUNCTION uint slot(const uint row, const uint column) { return row * TURNED_SIDE + (column ^ (row & ~1u)); }

KERNEL matrix_combine(INPUT(real, partial), RESULT_PARAMETERS, const Sizes given) {
#if TURNED_SIDE
    local real square[TURNED_SIDE * TURNED_SIDE];
#endif
    const Sizes sizes = known(given), *s = &sizes;
    const Results results = OPEN_RESULTS;
    OPEN(partial);
#if TURNED_SIDE
    index_t batch = group_index();
    const index_t left = take_digit(&batch, s->result_columns) * TURNED_SIDE, top = take_digit(&batch, s->result_rows) * TURNED_SIDE;
    ROLLED for (uint at = local_index(); at < TURNED_SIDE * TURNED_SIDE; at += GROUP_SIZE) {
        const int down = at / TURNED_SIDE, across = at % TURNED_SIDE;
        if (top + down < s->count[ROWS] && left + across < s->count[COLUMNS])
            square[slot(down, across)] = total(partial + (batch * s->count[ROWS] + top + down) * s->count[COLUMNS] + left + across, s);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED for (uint at = local_index(); at < TURNED_SIDE * TURNED_SIDE; at += GROUP_SIZE) {
        const int down = at % TURNED_SIDE, across = at / TURNED_SIDE;
        if (top + down < s->count[ROWS] && left + across < s->count[COLUMNS])
            finish_run(&results, result_spot(s, batch, top + down, left + across), square[slot(down, across)]);
    }
#else
    const index_t first = global_index() * s->item_results, end = min(first + s->item_results, s->part_stride);
    for (index_t result = first; result < end; result += WIDTH) {
        index_t batch = result;
        const index_t column = take_digit(&batch, s->result_columns), row = take_digit(&batch, s->result_rows);
        finish_run(&results, result_spot(s, batch, row, column), total(partial + result, s));
    }
#endif
}
