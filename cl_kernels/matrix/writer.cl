// Takes a tile's sums through the epilogue. They wait in local memory, a band of rows at a time, so that stores coalesce
// whatever the product's own layout and the results' strides.
//
//     registers                  local: one band              global
//     [ sums, in the     ]  -->  line 0  [ 0 1 2 3 ]  -->  a row of y     The numbers are the items that store each
//     [ product's layout ]  -->  line 1  [ 4 5 6 7 ]  -->  a row of y     vector, so neighbours store neighbours.
//
// WIDTH   4 where results are stored as aligned vectors, else 1

// A band is `lines` lines that are `pitch` sums apart. They are runs of `run` rows, which start `spacing` rows apart.
// Each later team's band follows `team_pitch` sums on, and they are added up in order.
FUNCTION void write_band(const Results* results, const Sizes* s, const Share* share, const local real* band, const int lines,
                         const int pitch, const index_t first_row, const uint run, const int spacing, const int team_pitch) {
    const uint line_items = TILE_COLUMNS / WIDTH;
    ROLLED for (int turn = 0; turn * GROUP_SIZE < lines * line_items; turn++) {
        const uint number = local_index() + turn * GROUP_SIZE, line = number / line_items, in_line = number % line_items;
        const index_t row = first_row + line / run * spacing + line % run, column = share->column + in_line * WIDTH;
        if ((TEAMS == 1 || line < lines) && row < s->count[ROWS] && column < s->count[COLUMNS]) {
            const Spot spot = spot_at(spot_at(share->spot, s, COLUMNS, column), s, ROWS, row);
            const local realv* first = (const local realv*)band + line * (pitch / WIDTH) + in_line;
            realv sum = *first;
            UNROLL for (int team = 1; team < TEAMS; team++) sum += first[team * (team_pitch / WIDTH)];
            finish_run(results, spot, sum);
        }
    }
}
