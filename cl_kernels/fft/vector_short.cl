// Transforms short dense rows on a CPU, each in registers from its load to its store, with the lanes along it.
// LENGTH is a power of two, from WIDTH to below its square.
//
// Stockham's stages of radix 2 take the two halves of the row, and weave their sums and twiddled differences together:
//
//     first half    [ a0 a1 a2 a3 ]       sums          [ s0 s1 s2 s3 ]     a span of 1   [ s0 d0 s1 d1 ] [ s2 d2 s3 d3 ]
//     second half   [ b0 b1 b2 b3 ]       differences   [ d0 d1 d2 d3 ]     a span of 2   [ s0 s1 d0 d1 ] [ s2 s3 d2 d3 ]
//
// Once the span is a whole vector, what is left is one butterfly across the vectors. A row of a single vector has no two
// halves, so two such rows go together.
//
// A group is one item, and takes `rows` rows. `twiddles` has HALF vectors for each stage.

BUTTERFLIES

#define ROW_VECTORS (LENGTH / WIDTH)
#define ROWS_TOGETHER (ROW_VECTORS == 1 ? 2 : 1)
#define VECTORS (ROWS_TOGETHER * ROW_VECTORS)
#define HALF (VECTORS / 2)

// How far ahead to prefetch, in rows: the hardware stops at the end of each page.
#define ROWS_AHEAD (512 / LENGTH)

#define FIRST_HALVES(lane) (lane + lane / (WIDTH / 2) * (WIDTH / 2))
#define SECOND_HALVES(lane) (FIRST_HALVES(lane) + WIDTH / 2)
#define SPANS_LOW(lane) (lane / (2 * SPAN) * SPAN + lane % SPAN + lane / SPAN % 2 * WIDTH)
#define SPANS_HIGH(lane) (SPANS_LOW(lane) + WIDTH / 2)
#define SHUFFLE_POINTS(order, a, b) complex_of(SHUFFLE(order, (a).re, (b).re), SHUFFLE(order, (a).im, (b).im))

FUNCTION void combine_halves(const Complex* row, const global Complex* twiddles, Complex* sums, Complex* differences) {
    UNROLL for (int i = 0; i < HALF; i++) {
        const Complex a = ROW_VECTORS == 1 ? SHUFFLE_POINTS(FIRST_HALVES, row[0], row[1]) : row[i];
        const Complex b = ROW_VECTORS == 1 ? SHUFFLE_POINTS(SECOND_HALVES, row[0], row[1]) : row[HALF + i];
        sums[i] = complex_of(a.re + b.re, a.im + b.im);
        differences[i] = times(complex_of(a.re - b.re, a.im - b.im), twiddles[i]);
    }
}

// A macro, since a shuffle's lanes must be constants.
#define STAGE(number)                                                                  \
    if (1 << number < WIDTH) {                                                         \
        enum { SPAN = 1 << number };                                                   \
        Complex sums[HALF], differences[HALF];                                         \
        combine_halves(row, twiddles + number * HALF, sums, differences);              \
        UNROLL for (int i = 0; i < HALF; i++) {                                        \
            row[2 * i] = SHUFFLE_POINTS(SPANS_LOW, sums[i], differences[i]);           \
            row[2 * i + 1] = SHUFFLE_POINTS(SPANS_HIGH, sums[i], differences[i]);      \
        }                                                                              \
    }

FUNCTION void transform_row(Complex* row, const global Complex* twiddles) {
    STAGE(0) STAGE(1) STAGE(2) STAGE(3)
    butterfly(ROW_VECTORS, row);
}

KERNEL fft_vector_short(ENDS_ARGUMENTS, INPUT(Pair, twiddles), const Sizes sizes) {
    OPEN_ENDS(ends);
    OPEN(twiddles);
    ALIGN_THE_STACK;
    const Sizes s = known(sizes);
    const index_t first = group_index() * s.rows, end = min(first + s.rows, s.lines);
    ROLLED for (index_t number = first; number < end; number += ROWS_TOGETHER) {
        const Line lines[2] = {line_at(&s, number), line_at(&s, min(number + 1, end - 1))};
        Complex row[VECTORS];
        UNROLL for (int i = 0; i < VECTORS; i++) {
            const global SOURCE* at = source + lines[i / ROW_VECTORS].source + i % ROW_VECTORS * 2 * WIDTH;
            PREFETCH_POINTS(PREFETCH_NEAR, at + ROWS_AHEAD * (long)s.source_strides[0]);
            row[i] = source_points(&ends, at, 0);
        }
        transform_row(row, (const global Complex*)twiddles);
        UNROLL for (int i = 0; i < VECTORS; i++) {
            global TARGET* at = target + lines[i / ROW_VECTORS].target + i % ROW_VECTORS * 2 * WIDTH;
            PREFETCH_POINTS(PREFETCH_TO_WRITE, at + ROWS_AHEAD * (long)s.target_strides[0]);
            store_points(&ends, at, row[i]);
        }
    }
}
