// Makes each element of `target` a weighted sum of elements of `source`, found along up to three axes one at a time.
// Interpolation is such a sum. So are its gradient and that of padding, which therefore need no atomics.
//
// RANK                    the axes of the target, innermost in memory first
// AXIS_0, AXIS_1, AXIS_2  which of them are resampled, outermost first, or -1
// TAPS                    how many each position has along an axis, or 0 if that varies
// WIDTH                   the lanes along the innermost axis; over 1 only if that is not resampled and is contiguous
// ACCUMULATE              whether the sum is added to the target
// COMPENSATED             whether sums are long enough to need it
// ELEMENT                 the storage type
//
// A file before this one says which `taps` an output position has along an axis.
// `extent[0]` work-items share an innermost row: on a GPU enough for a few vectors each, while one of a CPU's takes `run`
// rows. Neighbours take neighbouring vectors, so stores coalesce and loads fall in a few rows of the source. There is no
// local memory.

#define AXIS(level) ((level) == 0 ? AXIS_0 : (level) == 1 ? AXIS_1 : AXIS_2)

// A position's taps along one level. If every position has TAPS of them, they are looked up once, into registers.
typedef struct {
    Taps taps;
    Tap known[TAPS + !TAPS];
} Level;

FUNCTION Level level_at(const global int* table, const Sizes* s, const int level, const index_t at) {
    Level found = {taps_of(table, s, level, at)};
    UNROLL for (int number = 0; number < TAPS; number++)
        found.known[number] = tap_of(table, s, level, found.taps, number);
    return found;
}

#if TAPS
#define FOR_EACH_NUMBER(level) UNROLL for (int number = 0; number < (AXIS(level) < 0 ? 1 : TAPS); number++)
#define TAP(level) levels[level].known[number]
#else
#define FOR_EACH_NUMBER(level) \
    ROLLED for (index_t number = 0; number < (AXIS(level) < 0 ? 1 : levels[level].taps.count); number++)
#define TAP(level) tap_of(table, &s, level, levels[level].taps, number)
#endif

// Declares `pointer` and `share` for each tap of one level, given those of the level outside it.
#define FOR_EACH_TAP(level, pointer, share, outer_pointer, outer_share)                      \
    FOR_EACH_NUMBER(level) {                                                                 \
        const Tap tap = AXIS(level) < 0 ? (Tap){0, 1} : TAP(level);                          \
        if (MAY_MISS && (uindex_t)tap.index >= (uindex_t)s.source_size[level]) continue;     \
        const global ELEMENT* pointer = outer_pointer + tap.index * s.tap_stride[level];     \
        const real share = outer_share * tap.weight;

FUNCTION void resample_row(const global ELEMENT* source, global ELEMENT* target, const global int* table, index_t number,
                           const Sizes s) {
    const index_t first = take_digit(&number, s.extent[0]);
    Level levels[3] = {{{0}}};
    UNROLL for (int axis = 1; axis < RANK; axis++) {
        const index_t at = take_digit(&number, s.extent[axis]);
        source += at * s.source_stride[axis];
        target += at * s.target_stride[axis];
        UNROLL for (int level = 0; level < 3; level++)
            if (AXIS(level) == axis) levels[level] = level_at(table, &s, level, at);
    }
    ROLLED for (index_t at = first * WIDTH; at < s.length; at += s.extent[0].value * WIDTH) {
        UNROLL for (int level = 0; level < 3; level++)
            if (AXIS(level) == 0) levels[level] = level_at(table, &s, level, at);
        // The sum starts at -0, not 0, so that a single term comes out unchanged even if it is -0.
        realv sum = -0.0f, excess = 0.0f;
        bool found = false;
        FOR_EACH_TAP(0, plane, plane_weight, source + (AXIS_0 && AXIS_1 && AXIS_2 ? at * s.source_stride[0] : 0), 1)
            FOR_EACH_TAP(1, row, row_weight, plane, plane_weight)
                FOR_EACH_TAP(2, element, weight, row, row_weight)
                    if (COMPENSATED) add_compensated(&sum, &excess, weight * READ(ELEMENT, element));
                    else sum += weight * READ(ELEMENT, element);
                    found = true;
                }
            }
        }
        global ELEMENT* place = target + at * s.target_stride[0];
        sum = found ? sum : (realv)0.0f;
        WRITE(ELEMENT, place, ACCUMULATE ? sum + READ(ELEMENT, place) : sum);
    }
}

KERNEL resample(INPUT(ELEMENT, source), OUTPUT(ELEMENT, target), INPUT(int, table), const Sizes s) {
    OPEN(source), OPEN(target), OPEN(table);
    const index_t first = global_index() * s.run, end = min(first + (GROUP_SIZE == 1 ? s.run : 1), s.items);
    for (index_t number = first; number < end; number++) resample_row(source, target, table, number, s);
}
