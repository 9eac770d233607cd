// The taps of resample.cl for the gradient of padding, which sums over all copies of an element. They follow by
// arithmetic alone. A tap outside the source is skipped.
//
// MODE        CONSTANT, REFLECT, REPLICATE or CIRCULAR

#define CONSTANT 1
#define REFLECT 2
#define REPLICATE 3
#define CIRCULAR 4
#if MODE < CONSTANT || MODE > CIRCULAR
#error "unknown MODE"
#endif
#define MAY_MISS 1
#define TAPS (MODE == CONSTANT)

// The copies are made of the `kept` elements that follow the `dropped` ones.
FUNCTION Taps taps_of(const global int* table, const Sizes* s, const int level, const index_t at) {
    const index_t own = at + s->before[level], last = s->kept[level] - 1;
    if (MODE == REPLICATE) {
        const index_t first = at == 0 ? 0 : own;
        return (Taps){first, (at == last ? s->source_size[level] : own + 1) - first};
    }
    return (Taps){own, MODE == CONSTANT ? 1 : (uindex_t)(at - s->dropped[level]) < (uindex_t)s->kept[level] ? 3 : 0};
}

FUNCTION Tap tap_of(const global int* table, const Sizes* s, const int level, const Taps taps, const index_t number) {
    const index_t before = s->before[level], size = s->kept[level];
    if (MODE == CIRCULAR) return (Tap){taps.first + (number - 1) * size, 1};
    if (MODE == REFLECT && number > 0) {
        // Reflection does not repeat the edge element, so that has no mirrored copy.
        const index_t edge = number == 1 ? before : before + size - 1;
        return (Tap){taps.first == edge ? -1 : 2 * edge - taps.first, 1};
    }
    return (Tap){taps.first + number, 1};
}
