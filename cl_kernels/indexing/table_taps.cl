// The taps of resample.cl, from a table that the host has worked out in f64.
//
// For each level the table holds where each position's taps start, if TAPS is 0, and pairs of an index and a weight.
// Neighbouring positions have neighbouring entries, so reads coalesce.

#define MAY_MISS 0

FUNCTION Taps taps_of(const global int* table, const Sizes* s, const int level, const index_t at) {
    const global int* starts = table + s->starts[level] + at;
    return TAPS ? (Taps){at * TAPS, TAPS} : (Taps){starts[0], starts[1] - starts[0]};
}

FUNCTION Tap tap_of(const global int* table, const Sizes* s, const int level, const Taps taps, const index_t number) {
    const global int* pair = table + s->pairs[level] + 2 * (taps.first + number);
    return (Tap){pair[0], as_float(pair[1])};
}
