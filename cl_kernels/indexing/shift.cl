// Copies `source` to `target` with each axis shifted or reversed: padding, cropping, rolling and flipping.
//
// RANK      the axes of the target, innermost in memory first
// MOVED     a bit for each axis that is not copied as it is
// MODE      what lies beyond the ends of such an axis: CONSTANT, REFLECT, REPLICATE or CIRCULAR. Or FLIP, to reverse it
// FILL      the bits of the constant, from the argument `fill` of type FILL_TYPE, which is double if FILL_IS_DOUBLE
// WIDTH     the lanes along the innermost axis; over 1 only if it is contiguous, and on a GPU only if it is not moved
//
// `extent[0]` work-items share an innermost row: one on a CPU, and on a GPU enough for a few vectors each. Neighbours
// take neighbouring vectors, so accesses coalesce. There is no local memory.

#if FILL_IS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define CONSTANT 1
#define REFLECT 2
#define REPLICATE 3
#define CIRCULAR 4
#define FLIP 5
#if MODE < CONSTANT || MODE > FLIP
#error "unknown MODE"
#endif

// Where position `at` of the target comes from, or -1 for the constant.
FUNCTION index_t origin(const int axis, const index_t at, const Sizes* s) {
    if (!(MOVED >> axis & 1)) return at;
    const index_t i = at - s->before[axis], last = s->source_size[axis] - 1;
    if (MODE == REFLECT) return i < 0 ? -i : i > last ? 2 * last - i : i;
    if (MODE == CIRCULAR) return i < 0 ? i + last + 1 : i > last ? i - last - 1 : i;
    if (MODE == REPLICATE) return clamp(i, (index_t)0, last);
    return MODE == FLIP ? last - i : i < 0 || i > last ? -1 : i;
}

FUNCTION lanev vector_at(const global LANE* row, const index_t at, const LANE constant_bits, const Sizes* s) {
    const index_t first = origin(0, at, s), last = origin(0, at + WIDTH - 1, s);
    if (first >= 0 && last - first == WIDTH - 1) return READ(LANE, row + first * (WIDTH > 1 ? 1 : s->source_stride[0]));
    LANE each[WIDTH];
    UNROLL for (int i = 0; i < WIDTH; i++) {
        const index_t from = MODE == FLIP ? first - i : origin(0, at + i, s);
        const bool is_outside = MODE == CONSTANT && from < 0;
        each[i] = WIDTH == 1 || is_outside ? constant_bits : row[from];
    }
    return read_lanes(WIDTH, each);
}

KERNEL shift(INPUT(LANE, source), OUTPUT(LANE, target), const FILL_TYPE fill, const Sizes s) {
    OPEN(source), OPEN(target);
    const LANE constant_bits = FILL;
    const index_t first_task = global_index() * s.run, end = min(first_task + (GROUP_SIZE == 1 ? s.run : 1), s.tasks);
    for (index_t task = first_task; task < end; task++) {
        index_t number = task, from = 0, to = 0;
        const index_t member = take_digit(&number, s.extent[0]);
        bool is_inside = true;
        UNROLL for (int axis = 1; axis < RANK; axis++) {
            const index_t at = take_digit(&number, s.extent[axis]), place = origin(axis, at, &s);
            is_inside &= MODE != CONSTANT || place >= 0;
            from += place * s.source_stride[axis], to += at * s.target_stride[axis];
        }
        ROLLED for (index_t next = member * WIDTH; next < s.length; next += s.extent[0].value * WIDTH) {
            // A CPU's last vector overlaps the one before it rather than pass the end.
            const index_t at = GROUP_SIZE == 1 ? min(next, s.length - WIDTH) : next;
            const lanev value = is_inside ? vector_at(source + from, at, constant_bits, &s) : (lanev)constant_bits;
            WRITE(LANE, target + to + at * (WIDTH > 1 ? 1 : s.target_stride[0]), value);
        }
    }
}
