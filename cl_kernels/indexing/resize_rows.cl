// Interpolation of dense images on a CPU, one axis at a time: each row of x that is needed is resized once, into local
// memory, and a row of y is then a weighted sum of TAPS such rows, in whole vectors.
//
// Both layouts are [planes, height, width, channels]; channels-first has one channel and many planes. A task is a
// `band` of y's rows by a `piece` of its columns, and a work-item takes `run` of them. The table is as in table_taps.cl.
//
// CHANNEL_LANES   the lanes in which a pixel's channels are taken
// ROW_CAPACITY    the most elements in a piece
//
// A last vector overlaps the one before it rather than pass the end.

#define FOR_EACH_TAP UNROLL for (int tap = 0; tap < TAPS; tap++)

FUNCTION void resize_row(local real* resized, const global DATA* row, const global int* pairs, const int columns, const Sizes* s) {
    for (int column = 0; column < columns; column++, pairs += 2 * TAPS) {
        const global DATA* pixels[TAPS];
        real weights[TAPS];
        FOR_EACH_TAP pixels[tap] = row + pairs[2 * tap] * s->channels, weights[tap] = as_float(pairs[2 * tap + 1]);
        for (int next = 0; next < s->channels; next += CHANNEL_LANES) {
            const int channel = min(next, (int)s->channels - CHANNEL_LANES);
            // The sum starts at -0, not 0, so that a single term comes out unchanged even if it is -0.
            VECTOR(real, CHANNEL_LANES) sum = -0.0f;
            FOR_EACH_TAP sum += weights[tap] * LOAD(DATA, CHANNEL_LANES, pixels[tap] + channel);
            write_lanes(CHANNEL_LANES, resized + column * s->channels + channel, sum);
        }
    }
}

KERNEL resize_rows(INPUT(DATA, x), OUTPUT(DATA, y), INPUT(int, table), const Sizes given) {
    local real resized[TAPS * ROW_CAPACITY];
    OPEN(x), OPEN(y), OPEN(table);
    const Sizes s = known(given);
    for (index_t task = group_index() * s.run; task < min((group_index() + 1) * s.run, s.tasks); task++) {
        index_t plane = task;
        const index_t first_column = take_digit(&plane, s.pieces) * s.piece, first_row = take_digit(&plane, s.bands) * s.band;
        const int columns = min(s.piece, s.y_size[1] - first_column), length = columns * s.channels;
        // The taps of one row of y are neighbours in x, so they never share a slot.
        int held[TAPS];
        FOR_EACH_TAP held[tap] = -1;
        for (index_t row = first_row; row < min(first_row + s.band, s.y_size[0]); row++) {
            const global int* pairs = table + s.pairs[0] + 2 * TAPS * row;
            ROLLED for (int tap = 0; tap < TAPS; tap++) {
                const int needed = pairs[2 * tap], slot = needed & (TAPS - 1);
                if (held[slot] == needed) continue;
                held[slot] = needed;
                const global DATA* source = x + (plane * s.x_size[0] + needed) * s.x_size[1] * s.channels;
                resize_row(resized + slot * ROW_CAPACITY, source, table + s.pairs[1] + 2 * TAPS * first_column, columns, &s);
            }
            const local real* rows[TAPS];
            real weights[TAPS];
            FOR_EACH_TAP rows[tap] = resized + (pairs[2 * tap] & (TAPS - 1)) * ROW_CAPACITY, weights[tap] = as_float(pairs[2 * tap + 1]);
            global DATA* target = y + ((plane * s.y_size[0] + row) * s.y_size[1] + first_column) * s.channels;
            for (int next = 0; next < length; next += WIDTH) {
                const int at = min(next, length - WIDTH);
                realv sum = -0.0f;
                FOR_EACH_TAP sum += weights[tap] * read_lanes(WIDTH, rows[tap] + at);
                STORE(DATA, WIDTH, target + at, sum);
            }
        }
    }
}
