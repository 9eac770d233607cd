// How the CPU's kernels move points, for 4, 8 or 16 lanes. A quad is four neighbouring lanes: a shuffle that stays
// within quads is the cheapest kind.

// The lanes of `a` and then `b`, by number. From a vector literal, LLVM makes three times as many shuffles.
#if defined(__clang__)
#define picked(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#elif REAL_IS_DOUBLE
#define picked(a, b, lanes) shuffle2(a, b, (VECTOR(ulong, WIDTH))(lanes))
#else
#define picked(a, b, lanes) shuffle2(a, b, (VECTOR(uint, WIDTH))(lanes))
#endif

// The list of `source(lane)` for every lane.
#define FOUR_LANES(source, first) source(first), source((first + 1)), source((first + 2)), source((first + 3))
#if WIDTH == 4
#define EACH_LANE(source) FOUR_LANES(source, 0)
#elif WIDTH == 8
#define EACH_LANE(source) FOUR_LANES(source, 0), FOUR_LANES(source, 4)
#else
#define EACH_LANE(source) FOUR_LANES(source, 0), FOUR_LANES(source, 4), FOUR_LANES(source, 8), FOUR_LANES(source, 12)
#endif

#define ZIP_LOW(lane) (lane / 4 * 4 + lane % 4 / 2 + lane % 2 * WIDTH)      // a0 b0 a1 b1 in each quad
#define ZIP_HIGH(lane) (ZIP_LOW(lane) + 2)                                  // a2 b2 a3 b3
#define JOIN_LOW(lane) (lane / 4 * 4 + lane % 2 + lane % 4 / 2 * WIDTH)     // a0 a1 b0 b1
#define JOIN_HIGH(lane) (JOIN_LOW(lane) + 2)                                // a2 a3 b2 b3
#define EVEN_QUADS(lane) (lane / 4 * 8 + lane % 4)
#define ODD_QUADS(lane) (EVEN_QUADS(lane) + 4)
#define EVEN_LANES(lane) (2 * lane)
#define ODD_LANES(lane) (2 * lane + 1)
#define WOVEN_LOW(lane) (lane / 2 + lane % 2 * WIDTH)                       // a0 b0 a1 b1 a2 b2 ...
#define WOVEN_HIGH(lane) (WOVEN_LOW(lane) + WIDTH / 2)
#define MIRRORED(lane) (WIDTH - lane)                                       // b0, then a backwards
#define SHUFFLE(order, a, b) picked(a, b, EACH_LANE(order))

// Transposes four rows within each quad.
FUNCTION void transpose_quads(realv* rows) {
    const realv a = SHUFFLE(ZIP_LOW, rows[0], rows[1]), b = SHUFFLE(ZIP_HIGH, rows[0], rows[1]);
    const realv c = SHUFFLE(ZIP_LOW, rows[2], rows[3]), d = SHUFFLE(ZIP_HIGH, rows[2], rows[3]);
    rows[0] = SHUFFLE(JOIN_LOW, a, c);
    rows[1] = SHUFFLE(JOIN_HIGH, a, c);
    rows[2] = SHUFFLE(JOIN_LOW, b, d);
    rows[3] = SHUFFLE(JOIN_HIGH, b, d);
}

FUNCTION void transpose_square(realv* rows) {
    UNROLL for (int i = 0; i < WIDTH; i += 4) transpose_quads(rows + i);
    UNROLL for (int apart = 4; apart < WIDTH; apart *= 2) {
        UNROLL for (int i = 0; i < WIDTH; i++) {
            if (i & apart) continue;
            const realv even = SHUFFLE(EVEN_QUADS, rows[i], rows[i + apart]);
            rows[i + apart] = SHUFFLE(ODD_QUADS, rows[i], rows[i + apart]);
            rows[i] = even;
        }
    }
}

// WIDTH neighbouring points, from memory and to it.
FUNCTION Complex unwoven(realv low, realv high) {
    return complex_of(SHUFFLE(EVEN_LANES, low, high), SHUFFLE(ODD_LANES, low, high));
}
#define LOAD_POINTS(type, at) unwoven(LOAD(type, WIDTH, at), LOAD(type, WIDTH, (at) + WIDTH))

FUNCTION Complex source_points(const Ends* ends, const global SOURCE* row, const long k) {
    const Complex z = LOAD_POINTS(SOURCE, row + 2 * k);
    return complex_of(z.re, z.im * ends->source_sign);
}

FUNCTION void store_points(const Ends* ends, global TARGET* at, const Complex z) {
    const realv re = z.re * ends->scale_re, im = z.im * ends->scale_im;
    STORE(TARGET, WIDTH, at, SHUFFLE(WOVEN_LOW, re, im));
    STORE(TARGET, WIDTH, at + WIDTH, SHUFFLE(WOVEN_HIGH, re, im));
}

// PREFETCH is for the second-level cache, and the other two for the first.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(address) __builtin_prefetch((const void*)(size_t)(address), 0, 2)
#define PREFETCH_NEAR(address) __builtin_prefetch((const void*)(size_t)(address), 0, 3)
#define PREFETCH_TO_WRITE(address) __builtin_prefetch((const void*)(size_t)(address), 1, 3)
#else
#define PREFETCH(address)
#define PREFETCH_NEAR(address)
#define PREFETCH_TO_WRITE(address)
#endif

#define PREFETCH_POINTS(prefetch, at)            \
    if (WIDTH == 16) prefetch((at) + WIDTH - 1); \
    prefetch((at) + 2 * WIDTH - 1)

// Without an aligned variable LLVM leaves the stack unaligned, and each spilled vector straddles two cache lines.
#define ALIGN_THE_STACK volatile realv aligns_the_stack = 0
