// Elementwise arithmetic on complex tensors: what goes between two transforms.
//
//               item 0   item 1   item 2
//     a       [ re im  | re im  | re im  | ... ]
//     b       [ re im  | re im  | re im  | ... ]     products only; it may be broadcast
//     y       [  a b   |  a b   |  a b   | ... ]     or a conj(b), |a| or a / |a|
//
// The operand a is the source and y the target (lines.cl); b's strides are the columns'. A line is the result's
// innermost axis. An item takes `run` points of it: one on a GPU, so that accesses coalesce. There is no local memory.
//
// ARITHMETIC  one of the functions below

#define MULTIPLY 1
#define MULTIPLY_CONJUGATE 2
#define MAGNITUDE 3
#define NORMALIZE 4
#define SCALE 5  // times alpha + i beta

// Sizes beyond these are scaled by a power of two, lest their squares overflow or vanish.
#if REAL_IS_DOUBLE
#define LARGE 0x1p500
#define RESCALE 0x1p600
#else
#define LARGE 0x1p50f
#define RESCALE 0x1p90f
#endif

KERNEL complex_arithmetic(ENDS_ARGUMENTS, INPUT(SOURCE, b), const real alpha, const real beta, const Sizes s) {
    OPEN_ENDS(ends);
    OPEN(b);
    index_t number = global_index();
    const index_t first = take_digit(&number, s.runs) * s.run;
    if (number >= s.lines) return;
    const Line line = line_at(&s, number);
    const index_t end = min(first + s.run, s.length);
    index_t k = first;
#if FOR_CPU && ARITHMETIC == SCALE
    // Points that lie side by side fill a vector: (re, im) alpha + (im, re) (-beta, beta).
    if (s.source_step == 2 && s.source_part == 1 && s.target_step == 2 && s.target_part == 1) {
        const Pair turn = (Pair)(-beta, beta);
        for (; k + 4 <= end; k += 4) {
            const VECTOR(real, 8) z = LOAD(SOURCE, 8, source + (line.source + 2 * k));
            const VECTOR(real, 8) scaled = z * alpha + z.s10325476 * (VECTOR(real, 8))(turn, turn, turn, turn);
            STORE(TARGET, 8, target + (line.target + 2 * k), scaled);
        }
    }
#endif
    for (; k < end; k++) {
        Complex z = read_point(&ends, &s, line.source, k);
#if ARITHMETIC == MULTIPLY || ARITHMETIC == MULTIPLY_CONJUGATE
        const global SOURCE* at = b + (line.column + k * s.b_step);
        const Complex factor = complex_of(LOAD(SOURCE, 1, at), LOAD(SOURCE, 1, at + s.b_part));
        z = times(z, ARITHMETIC == MULTIPLY ? factor : conjugate(factor));
#elif ARITHMETIC == SCALE
        z = times(z, complex_of(alpha, beta));
#elif ARITHMETIC == MAGNITUDE || ARITHMETIC == NORMALIZE
        const real size = fabs(z.re) + fabs(z.im), scale = size > LARGE ? 1 / RESCALE : size < 1 / LARGE ? RESCALE : 1;
        z = complex_of(z.re * scale, z.im * scale);
        const real radius = sqrt(z.re * z.re + z.im * z.im), divisor = radius == 0 ? 1 : radius;
        z = ARITHMETIC == MAGNITUDE ? complex_of(radius / scale, 0) : complex_of(z.re / divisor, z.im / divisor);
#else
#error "unknown ARITHMETIC"
#endif
        write_point(&ends, &s, line.target, k, z);
    }
}
