// Adds up the partial sums of a product whose depth was split, in a fixed order, and finishes the results.
// An item takes WIDTH neighbouring columns; the partial sums are dense, so loads coalesce.
//
//                 item 0    item 1
//     part 0    [ . . . . | . . . . | ... ]     each part holds [batch][row][column], and is `part_stride` long
//     part 1    [ . . . . | . . . . | ... ]
//     part 2    [ . . . . | . . . . | ... ]
//                    +         +
//               [ epilogue| epilogue| ... ] --> y, with its own strides

KERNEL matrix_combine(INPUT(real, partial), RESULT_PARAMETERS, const Sizes given) {
    const Sizes sizes = known(given), *s = &sizes;
    const Results results = OPEN_RESULTS;
    OPEN(partial);
    const index_t first = global_index() * s->item_results, end = min(first + s->item_results, s->part_stride);
    for (index_t result = first; result < end; result += WIDTH) {
        realv sum = 0;
        for (index_t part = 0; part < s->parts.value; part++) sum += read_lanes(WIDTH, partial + part * s->part_stride + result);
        index_t number = result;
        const index_t column = take_digit(&number, s->result_columns), row = take_digit(&number, s->result_rows);
        finish_run(&results, spot_at(spot_at(spot_at(ORIGIN, s, BATCH, number), s, ROWS, row), s, COLUMNS, column), sum);
    }
}
