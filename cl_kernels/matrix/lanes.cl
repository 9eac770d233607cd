// Moves the WIDTH lanes of a vector to and from places that are not neighbours in memory.
//
//     memory   a . . b . . c . . d   -- load spaced -->  [a b c d]
//
//              [a b c d]                                 [a e i m]
//              [e f g h]             -- transpose ---->  [b f j n]
//              [i j k l]                                 [c g k o]
//              [m n o p]                                 [d h l p]

#define indexv VECTOR(index_t, WIDTH)
#if REAL_IS_DOUBLE
#define lane_mask long
#else
#define lane_mask int
#endif

#if WIDTH == 1
#define LANE_NUMBERS 0
#elif WIDTH == 2
#define LANE_NUMBERS ((indexv)(0, 1))
#elif WIDTH == 4
#define LANE_NUMBERS ((indexv)(0, 1, 2, 3))
#elif WIDTH == 8
#define LANE_NUMBERS ((indexv)(0, 1, 2, 3, 4, 5, 6, 7))
#else
#define LANE_NUMBERS ((indexv)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))
#endif

// `wanted` is a comparison of index vectors.
#define CHOOSE(wanted, value, otherwise) (CONVERT(lane_mask, WIDTH, wanted) ? (value) : (otherwise))

// Private elements of a storage type, as `realv`. Converting them together is much faster than one by one.
#define WIDEN(type, elements) JOIN(widen_, type)(elements)
#define widen_f32(elements) CONVERT(real, WIDTH, read_lanes(WIDTH, elements))
#define widen_f64 widen_f32
#if defined(__x86_64__)
#define widen_f16(elements) JOIN(from_f16_, WIDTH)(read_lanes(WIDTH, elements))
#else
#define widen_f16(elements) NAMED(load_half, WIDTH, )(0, (const half*)(elements))
#endif
#define widen_bf16(elements) from_bf16(WIDTH, read_lanes(WIDTH, elements))

// Declares `name(first, step)`, which reads lanes `step` apart.
#if WIDTH == 1
#define DEFINE_LOAD_SPACED(name, type) \
    FUNCTION real name(const global type* first, const index_t step) { return LOAD(type, 1, first); }
#else
#define DEFINE_LOAD_SPACED(name, type)                                                  \
    FUNCTION realv name(const global type* first, const index_t step) {                 \
        type elements[WIDTH];                                                           \
        UNROLL for (int lane = 0; lane < WIDTH; lane++) elements[lane] = first[lane * step]; \
        return WIDEN(type, elements);                                                   \
    }
#endif

// As LOAD, of WIDTH lanes. With AVX-512, drivers widen f16 in two halves, and joining those costs more than widening.
#define LOAD_WHOLE(type, pointer) JOIN(load_whole_, type)(pointer)
#define load_whole_f32(pointer) LOAD(f32, WIDTH, pointer)
#define load_whole_f64(pointer) LOAD(f64, WIDTH, pointer)
#define load_whole_bf16(pointer) LOAD(bf16, WIDTH, pointer)
#if WIDTH == 16 && !REAL_IS_DOUBLE && defined(__clang__) && defined(__AVX512F__)
FUNCTION float16 load_whole_f16(const global f16* first) {
    typedef short16 __attribute__((aligned(2))) Loose;
    const int current_rounding = 4;
    return __builtin_ia32_vcvtph2ps512_mask(*(const global Loose*)first, (float16)0, 0xffff, current_rounding);
}
#else
#define load_whole_f16(pointer) LOAD(f16, WIDTH, pointer)
#endif

// Lanes 2 apart, by whole-vector loads. It reads the element after the last lane too.
#define LOAD_EVEN(type, first) ((realv)(LOAD(type, WIDTH, first).even, LOAD(type, WIDTH, (first) + WIDTH).even))

FUNCTION real first_lane(const realv value) {
#if WIDTH == 1
    return value;
#else
    return value.s0;
#endif
}

FUNCTION real sum_lanes(const realv value) {
    real lanes[WIDTH];
    write_lanes(WIDTH, lanes, value);
    UNROLL for (int half_width = WIDTH / 2; half_width > 0; half_width /= 2)
        UNROLL for (int lane = 0; lane < WIDTH / 2; lane++)
            if (lane < half_width) lanes[lane] += lanes[lane + half_width];
    return lanes[0];
}

// The even or the odd lanes of two vectors. Put together from halves, 16 lanes can take four instructions and not one.
#if WIDTH == 16 && defined(__clang__) && defined(__AVX512F__)
#define EVERY_OTHER(a, b, lanes, i) \
    __builtin_shufflevector(a, b, i, i + 2, i + 4, i + 6, i + 8, i + 10, i + 12, i + 14, i + 16, i + 18, i + 20, i + 22, i + 24, i + 26, i + 28, i + 30)
#else
#define EVERY_OTHER(a, b, lanes, i) (realv)((a).lanes, (b).lanes)
#endif

// Transposes WIDTH vectors in place.
FUNCTION void transpose(realv* rows) {
#if WIDTH == 8
    // Only the last step crosses the 128-bit halves of a register.
    realv pairs[8], quads[8];
    UNROLL for (int i = 0; i < 8; i += 2) {
        const realv a = rows[i], b = rows[i + 1];
        pairs[i] = (realv)(a.s0, b.s0, a.s1, b.s1, a.s4, b.s4, a.s5, b.s5);
        pairs[i + 1] = (realv)(a.s2, b.s2, a.s3, b.s3, a.s6, b.s6, a.s7, b.s7);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        const realv a = pairs[i / 2 * 4 + i % 2], b = pairs[i / 2 * 4 + i % 2 + 2];
        quads[2 * i] = (realv)(a.s01, b.s01, a.s45, b.s45);
        quads[2 * i + 1] = (realv)(a.s23, b.s23, a.s67, b.s67);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        rows[i] = (realv)(quads[i].lo, quads[i + 4].lo);
        rows[i + 4] = (realv)(quads[i].hi, quads[i + 4].hi);
    }
#elif WIDTH > 1
    UNROLL for (int done = 1; done < WIDTH; done *= 2) {
        realv next[WIDTH];
        UNROLL for (int i = 0; i < WIDTH / 2; i++) {
            next[i] = EVERY_OTHER(rows[2 * i], rows[2 * i + 1], even, 0);
            next[i + WIDTH / 2] = EVERY_OTHER(rows[2 * i], rows[2 * i + 1], odd, 1);
        }
        UNROLL for (int i = 0; i < WIDTH; i++) rows[i] = next[i];
    }
#endif
}

// A running sum loses more of each term as it grows. Where there are LONG_SUMS, a kernel therefore moves each sum into a
// total after about CARRY_TERMS terms. What that addition rounds away stays in the sum, so the error does not grow with the
// length. The result is the total plus the sum.
#define CARRY_TERMS 256
#define CARRY(type, total, sum)                                  \
    do {                                                         \
        const type before = total, after = before + sum;         \
        sum = after - after == 0 ? sum - (after - before) : 0;   \
        total = after;                                           \
    } while (0)

// A hint that the cache line at `pointer` will be read soon. It may point anywhere. PREFETCH_NEAR is for the
// first-level cache.
#if FOR_CPU && defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(pointer) __builtin_prefetch((const void*)(size_t)(pointer), 0, 2)
#define PREFETCH_NEAR(pointer) __builtin_prefetch((const void*)(size_t)(pointer), 0, 3)
#else
#define PREFETCH_NEAR(pointer)
#define PREFETCH(pointer)
#endif

// A GPU must unroll to keep arrays in registers. On a CPU a rolled loop is as fast, and compiles much sooner.
#if defined(__x86_64__) || defined(__aarch64__)
#define ROLLED_ON_CPU ROLLED
#else
#define ROLLED_ON_CPU UNROLL
#endif
