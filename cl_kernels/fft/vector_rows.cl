// Transforms dense rows on a CPU, one at a time with the lanes along it, so that a row stays in the nearest cache.
// The length is WIDTH times `size`, and both are powers of two:
//
//     the row, as WIDTH pieces      one butterfly down the pieces,      a panel of `size` points, whose transform
//     [ x0  x1  ...  ]              twiddles and a transpose            (vector_stages.cl) is the row's, in order
//     [ x.  x.  ...  ]                                                  point 0  [ X0 X1 X2 X3 ]
//     [ x.  x.  ...  ]              ---------------------->             point 1  [ X4 X5 X6 X7 ]
//     [ x.  x.  ...  ]                                                  ...
//
// A group is one item, and takes `rows` rows. `first_twiddles` has WIDTH - 1 vectors for each of those butterflies.

FUNCTION Complex roots_from(const Ends* ends, const long k) { return LOAD_POINTS(DATA, (const global real*)(ends->roots + k)); }

// The mirror image of a vector is one point out of step: it starts in `after`, and runs backwards through `before`.
FUNCTION Complex mirror_image(const Complex before, const Complex after) {
    return complex_of(SHUFFLE(MIRRORED, before.re, after.re), SHUFFLE(MIRRORED, before.im, after.im));
}

// Each fold gives a vector of the first half, and its mirror image in the second.
FUNCTION void fold_row(const Ends* ends, const Sizes* s, const global SOURCE* row, local Complex* points) {
    Complex after = complex_of((realv)LOAD(SOURCE, 1, row + 2 * s->length), (realv)(0)), last_high = zero();
    ROLLED for (int k = 0; 2 * k <= s->size; k++) {
        const Complex before = source_points(ends, row, s->length - (k + 1) * WIDTH);
        Complex low = source_points(ends, row, k * WIDTH), high = mirror_image(before, after);
        if (k == 0) low.im.s0 = 0;
        fold(&low, &high, roots_from(ends, k * WIDTH));
        points[k] = low;
        if (k > 0) points[s->size - k] = mirror_image(last_high, high);
        after = before, last_high = high;
    }
}

FUNCTION void load_row(const Ends* ends, const Sizes* s, const global SOURCE* row, const local Complex* folded_row,
                       const global Complex* twiddles, const global int* entries, local Complex* panel, Ahead* ahead) {
    ROLLED for (long first = 0; first < s->size; first += WIDTH, twiddles += WIDTH - 1) {
        Complex v[WIDTH];
        if (s->symmetry == FOLD) {
            UNROLL for (int j = 0; j < WIDTH; j++) v[j] = folded_row[(first + j * s->size) / WIDTH];
        } else {
            UNROLL for (int j = 0; j < WIDTH; j++) v[j] = source_points(ends, row, first + j * (long)s->size);
        }
        prefetch_steps(ahead, WIDTH);
        JOIN(butterfly_, WIDTH)(v);
        realv re[WIDTH], im[WIDTH];
        UNROLL for (int j = 0; j < WIDTH; j++) {
            const Complex z = j ? times(v[j], twiddles[j - 1]) : v[0];
            re[j] = z.re, im[j] = z.im;
        }
        transpose_square(re);
        UNROLL for (int j = 0; j < WIDTH; j++) SLOT(panel, entries[first + j]).re = re[j];
        transpose_square(im);
        UNROLL for (int j = 0; j < WIDTH; j++) SLOT(panel, entries[first + j]).im = im[j];
    }
}

FUNCTION void store_row(const Ends* ends, const Sizes* s, global TARGET* row, const global int* exits,
                        const local Complex* panel, Ahead* ahead) {
    const Complex first = panel[0];
    Complex after = first;
    ROLLED for (long k = 0; k < s->size; k++) {
        Complex z = SLOT(panel, exits[k]);
        if (s->symmetry == UNFOLD) {
            const Complex before = SLOT(panel, exits[s->size - 1 - k]);
            Complex mirror = mirror_image(before, after);
            fold(&z, &mirror, roots_from(ends, k * WIDTH));
            after = before;
        }
        prefetch_steps(ahead, 1);
        store_points(ends, row + 2 * k * WIDTH, z);
    }
    if (s->symmetry != UNFOLD) return;
    STORE(TARGET, 1, row + 2 * s->length, 2 * (first.re.s0 - first.im.s0) * ends->scale_re);
    STORE(TARGET, 1, row + 2 * s->length + 1, (real)0);
}

KERNEL fft_vector_rows(ENDS_ARGUMENTS, INPUT(Pair, twiddles), INPUT(int, places), INPUT(Pair, first_twiddles),
                       local realv* memory, const Sizes sizes) {
    OPEN_ENDS(ends);
    OPEN(twiddles);
    OPEN(places);
    OPEN(first_twiddles);
    ALIGN_THE_STACK;
    const Sizes s = known(sizes);
    const Tables tables = {places, places + s.size + 1, places + 2 * (s.size + 1), twiddles, 0};
    local Complex *panel = (local Complex*)memory, *folded_row = panel + s.panel_slots;

    const index_t first = group_index() * s.rows, end = min(first + s.rows, s.lines);
    Line next = line_at(&s, first);
    ROLLED for (index_t number = first; number < end; number++) {
        const Line line = next;
        next = line_at(&s, min(number + 1, s.lines - 1));
        Ahead ahead = {(size_t)(source + next.source), (size_t)(target + next.target), s.source_pace, s.target_pace};
        if (s.symmetry == FOLD) fold_row(&ends, &s, source + line.source, folded_row);
        load_row(&ends, &s, source + line.source, folded_row, (const global Complex*)first_twiddles, tables.entries, panel, &ahead);
        transform(&tables, &s, panel, &ahead);
        store_row(&ends, &s, target + line.target, tables.exits, panel, &ahead);
    }
}
