// What `fft_pointwise` does, for CPUs: an item takes `run` places of a line, WIDTH neighbouring ones at a time.
// Dense points move as whole vectors; other strides, and the ends of a line, go lane by lane.
//
//     point     0 1 2 3 4 5 6 7  ...  n-7 n-6 n-5 n-4 n-3 n-2 n-1 n
//               [--a--] [--b--]       [------b------] [-----a-----]
//
//     For real data, each vector of points is paired with its mirror image, whose lanes are reversed.

#if WIDTH == 4
#define backwards(lanes) (lanes).s3210
#else
#define backwards(lanes) (lanes).s76543210
#endif

FUNCTION Complex reversed(Complex z) { return complex_of(backwards(z.re), backwards(z.im)); }

// Points k to k + WIDTH - 1. Those outside `first` to `end` are zero.
FUNCTION Complex read_points(const Ends* ends, const Sizes* s, index_t start, index_t k, index_t first, index_t end) {
    const global SOURCE* at = ends->source + (start + k * s->source_step);
    Complex z;
    if (s->source_step == 2 && s->source_part == 1 && k >= first && k + WIDTH <= min(end, s->source_imaginaries)) {
        z = separate((Interleaved)(LOAD(SOURCE, WIDTH, at), LOAD(SOURCE, WIDTH, at + WIDTH)));
    } else {
        real re[WIDTH] = {0}, im[WIDTH] = {0};
        ROLLED for (index_t i = max(first - k, (index_t)0); i < WIDTH && k + i < min(end, s->source_reals); i++) {
            re[i] = LOAD(SOURCE, 1, at + i * s->source_step);
            if (k + i < s->source_imaginaries) im[i] = LOAD(SOURCE, 1, at + i * s->source_step + s->source_part);
        }
        z = complex_of(read_lanes(WIDTH, re), read_lanes(WIDTH, im));
    }
    return complex_of(z.re, z.im * ends->source_sign);
}

FUNCTION void write_points(const Ends* ends, const Sizes* s, index_t start, index_t k, index_t first, index_t end,
                           Complex z) {
    global TARGET* at = ends->target + (start + k * s->target_step);
    z = complex_of(z.re * ends->scale_re, z.im * ends->scale_im);
    if (s->target_step == 2 && s->target_part == 1 && k >= first && k + WIDTH <= min(end, s->target_imaginaries)) {
        STORE(TARGET, WIDTH, at, interleave(z).lo);
        STORE(TARGET, WIDTH, at + WIDTH, interleave(z).hi);
        return;
    }
    real parts[INTERLEAVED];
    write_lanes(INTERLEAVED, parts, interleave(z));
    ROLLED for (index_t i = max(first - k, (index_t)0); i < WIDTH && k + i < end; i++) {
        STORE(TARGET, 1, at + i * s->target_step, parts[2 * i]);
        if (k + i < s->target_imaginaries) STORE(TARGET, 1, at + i * s->target_step + s->target_part, parts[2 * i + 1]);
    }
}

FUNCTION Complex entries(const global Pair* table) {
    const global real* parts = (const global real*)table;
    return separate((Interleaved)(LOAD(DATA, WIDTH, parts), LOAD(DATA, WIDTH, parts + WIDTH)));
}

// k is a multiple of WIDTH, so all lanes share their coarse root.
FUNCTION Complex roots_from(const Ends* ends, const Sizes* s, index_t k) {
    const index_t fine_count = (index_t)1 << s->fine_bits;
    const Pair coarse = ends->roots[fine_count + (k >> s->fine_bits)];
    return times(entries(ends->roots + (k & (fine_count - 1))), from_pair(coarse));
}

// Points k onwards times their factors, which are stored with WIDTH zeros on each side.
FUNCTION Complex weighted(const Ends* ends, const Sizes* s, index_t k, Complex z) {
    return s->has_factors ? times(z, entries(ends->factors + k)) : z;
}

FUNCTION Complex input_points(const Ends* ends, const Sizes* s, index_t start, index_t k) {
    const index_t length = s->length;
    Complex z = read_points(ends, s, start, k, 0, length);
    if (s->symmetry == PLAIN) return weighted(ends, s, k, z);
    Complex partners = reversed(read_points(ends, s, start, length - k - (WIDTH - 1), 1, length + 1));
    if (k == 0) z.im.s0 = partners.im.s0 = 0;
    if (s->symmetry == FOLD) {
        fold(&z, &partners, roots_from(ends, s, k));
    } else {
        // Of a point and its mirror image, one lies past the stored half and has been read as zero.
        z = complex_of(z.re + partners.re, z.im - partners.im);
    }
    return weighted(ends, s, k, z);
}

FUNCTION void unfold_points(const Ends* ends, const Sizes* s, Line line, index_t k) {
    const index_t length = s->length, mirror = length - k - (WIDTH - 1), lowest = length + 1 - s->count;
    Complex low = weighted(ends, s, k, read_points(ends, s, line.source, k, 0, s->count));
    Complex high = reversed(weighted(ends, s, mirror, read_points(ends, s, line.source, mirror, lowest, length)));
    if (k == 0) high.re.s0 = low.re.s0, high.im.s0 = low.im.s0;
    fold(&low, &high, roots_from(ends, s, k));
    write_points(ends, s, line.target, k, 0, s->count, low);
    write_points(ends, s, line.target, mirror, lowest, length + 1, reversed(high));
}

KERNEL fft_pointwise_vector(ENDS_ARGUMENTS, const Sizes s) {
    OPEN_ENDS(ends);
    index_t slow = global_index();
    const index_t fast = take_digit(&slow, s.fastest), first = (s.across ? slow : fast) * s.run;
    const Line line = line_at(&s, s.across ? fast : slow);
    ROLLED for (index_t k = first; k < min(first + s.run, s.count); k += WIDTH) {
        if (s.symmetry == UNFOLD) {
            unfold_points(&ends, &s, line, k);
        } else {
            const Complex z = k < s.length ? input_points(&ends, &s, line.source, k) : zero();
            write_points(&ends, &s, line.target, k, 0, s.count, z);
        }
    }
}
