// The taps of resample.cl for padding, by arithmetic alone. A tap outside the source is skipped.
//
// MODE        CONSTANT, REFLECT, REPLICATE or CIRCULAR
// BACKWARD    whether the target is the gradient of the unpadded tensor, which sums over all copies of an element

#define CONSTANT 1
#define REFLECT 2
#define REPLICATE 3
#define CIRCULAR 4
#if MODE < CONSTANT || MODE > CIRCULAR
#error "unknown MODE"
#endif
#define MAY_MISS 1
#define TAPS (!BACKWARD || MODE == CONSTANT)

FUNCTION Taps taps_of(const global int* table, const Sizes* s, const int level, const index_t at) {
    const index_t before = s->before[level], last = s->unpadded[level] - 1;
#if !BACKWARD
    const index_t i = at - before;
    if (MODE == REFLECT) return (Taps){i < 0 ? -i : i > last ? 2 * last - i : i, 1};
    if (MODE == CIRCULAR) return (Taps){i < 0 ? i + last + 1 : i > last ? i - last - 1 : i, 1};
    return (Taps){MODE == REPLICATE ? clamp(i, (index_t)0, last) : i, 1};
#elif MODE == REPLICATE
    const index_t first = at == 0 ? 0 : at + before;
    return (Taps){first, (at == last ? s->source_size[level] : at + before + 1) - first};
#else
    return (Taps){at + before, MODE == CONSTANT ? 1 : 3};
#endif
}

FUNCTION Tap tap_of(const global int* table, const Sizes* s, const int level, const Taps taps, const index_t number) {
    const index_t before = s->before[level], size = s->unpadded[level];
    if (BACKWARD && MODE == CIRCULAR) return (Tap){taps.first + (number - 1) * size, 1};
    if (BACKWARD && MODE == REFLECT && number > 0) {
        // Reflection does not repeat the edge element, so that has no mirrored copy.
        const index_t edge = number == 1 ? before : before + size - 1;
        return (Tap){taps.first == edge ? -1 : 2 * edge - taps.first, 1};
    }
    return (Tap){taps.first + number, 1};
}
