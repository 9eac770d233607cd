// Reads and writes the points of a line one at a time, for kernels whose items hold single numbers.
//
//     source --> read_point --> FOLD or MIRROR --> times factors --> the transform      input_point
//     the transform --> UNFOLD --> scale --> target                                     write_unfolded, write_point
//
// SYMMETRY                     see lines.cl
// SOURCE_WHOLE, TARGET_WHOLE   whether every point exists, so that none needs checking
// SOURCE_PAIRED, TARGET_PAIRED whether a point is one aligned access
// HAS_FACTORS                  whether points are multiplied by `factors`
// LONG_ROOTS                   whether `roots` is in the two parts of `long_root`

FUNCTION Complex root(const Ends* ends, const Sizes* s, index_t k) {
    return from_pair(LONG_ROOTS ? long_root(ends->roots, s->fine_bits, k) : ends->roots[k]);
}

FUNCTION Complex read_point(const Ends* ends, const Sizes* s, index_t start, index_t k) {
    const global SOURCE* at = ends->source + (start + k * s->source_step);
    Complex z = zero();
#if SOURCE_PAIRED
    if (SOURCE_WHOLE || k < s->source_reals) z = from_pair(LOAD_ALIGNED(SOURCE, 2, at));
#else
    if (SOURCE_WHOLE || k < s->source_reals) z.re = LOAD(SOURCE, 1, at);
    if (SOURCE_WHOLE || k < s->source_imaginaries) z.im = LOAD(SOURCE, 1, at + s->source_part);
#endif
    return complex_of(z.re, z.im * ends->source_sign);
}

// Point k of the complex transform's input, for k below `length`.
FUNCTION Complex input_point(const Ends* ends, const Sizes* s, index_t start, index_t k) {
#if SYMMETRY == FOLD
    Complex z = read_point(ends, s, start, k), partner = read_point(ends, s, start, s->length - k);
    if (k == 0) z.im = partner.im = 0;
    fold(&z, &partner, root(ends, s, k));
#elif SYMMETRY == MIRROR
    const bool upper = 2 * k > s->length;
    Complex z = read_point(ends, s, start, upper ? s->length - k : k);
    z.im = k == 0 ? 0 : upper ? -z.im : z.im;
#elif SYMMETRY == PLAIN || SYMMETRY == UNFOLD
    const Complex z = read_point(ends, s, start, k);
#else
#error "unknown SYMMETRY"
#endif
    return HAS_FACTORS ? times(z, from_pair(ends->factors[k])) : z;
}

FUNCTION void write_point(const Ends* ends, const Sizes* s, index_t start, index_t k, Complex z) {
    global TARGET* at = ends->target + (start + k * s->target_step);
    const Pair scaled = (Pair)(z.re * ends->scale_re, z.im * ends->scale_im);
#if TARGET_PAIRED
    if (TARGET_WHOLE || k < s->target_reals) STORE_ALIGNED(TARGET, 2, at, scaled);
#else
    if (TARGET_WHOLE || k < s->target_reals) STORE(TARGET, 1, at, scaled.x);
    if (TARGET_WHOLE || k < s->target_imaginaries) STORE(TARGET, 1, at + s->target_part, scaled.y);
#endif
}

// Writes points k and `length - k` of the spectrum from those of the half-length transform.
FUNCTION void write_unfolded(const Ends* ends, const Sizes* s, index_t start, index_t k, Complex low, Complex high) {
    fold(&low, &high, root(ends, s, k));
    write_point(ends, s, start, k, low);
    write_point(ends, s, start, s->length - k, high);
}
