// Transforms lines on a CPU, WIDTH at a time with one in each lane, so that no butterfly needs a shuffle.
//
//     global: WIDTH lines             local: a panel                           global
//     [ a0 a1 a2 a3 ... ]             point 0  [ a0 b0 c0 d0 ]                 [ A0 A1 A2 A3 ... ]
//     [ b0 b1 b2 b3 ... ]  --load-->  point 1  [ a1 b1 c1 d1 ]   --store-->    [ B0 B1 B2 B3 ... ]
//     [ c0 c1 c2 c3 ... ]             point 2  [ a2 b2 c2 d2 ]                 [ C0 C1 C2 C3 ... ]
//     [ d0 d1 d2 d3 ... ]             butterflies combine whole rows           [ D0 D1 D2 D3 ... ]
//
// A group is one item. It loads `panels` panels into local memory (vector_panels.cl), transforms each in place, and
// stores them. Lengths, radices and symmetries are arguments: one compiled kernel serves every transform of a dtype.
//
// Points enter at byte `entries[k]`, in digit-reversed order, and leave from `exits[k]`. Both leave gaps, so that the
// points of a butterfly fall in different cache sets. `stages` holds each stage's radix, span and first twiddle.
// The first `inner_stages` run on one `block` of points after another, which stays in the nearest cache.
//
// RADICES        the radices that have unrolled butterflies
// LARGEST_PRIME  the largest other radix
// MOST_LINES     the most lines that a group takes

BUTTERFLIES

// Lines that lie side by side move this many points at a time, so that all panels use a page while it is at hand.
#define POINTS_AT_A_TIME 16
#define FINE_ROOTS 32

#define RUN_BUTTERFLIES(radix, twiddled)                                               \
    ROLLED for (int first = start; first < end; first += span * radix) {               \
        const global Pair* twiddle = twiddles;                                         \
        ROLLED for (int k = 0; k < (twiddled ? span : 1); k++, twiddle += radix - 1) { \
            local Complex* at = &SLOT(panel, exits[first + k]);                        \
            Complex v[radix];                                                          \
            UNROLL for (int j = 0; j < radix; j++) {                                   \
                v[j] = SLOT(at, j * pitch);                                            \
                if (twiddled && j > 0) v[j] = times(v[j], broadcast(twiddle + j - 1)); \
            }                                                                          \
            butterfly_##radix(v);                                                      \
            UNROLL for (int j = 0; j < radix; j++) SLOT(at, j * pitch) = v[j];         \
        }                                                                              \
    }
#define RADIX_CASE(radix)                \
    case radix:                          \
        if (radix % 4 == 0 && span == 1) \
            RUN_BUTTERFLIES(radix, 0)    \
        else                             \
            RUN_BUTTERFLIES(radix, 1)    \
        break;

// Reading the parts apart lets each be one broadcasting load.
FUNCTION Complex broadcast(const global Pair* pair) {
    return complex_of((realv)(((const global real*)pair)[0]), (realv)(((const global real*)pair)[1]));
}

// Any odd radix, by direct sums. Points j and radix - j share their cosines and sines, as do those results.
// `roots` holds, for each two results in turn, their roots for each j.
FUNCTION void prime_butterfly(local Complex* at, size_t pitch, int radix, const global Pair* twiddles,
                              const global Pair* roots) {
    const int pairs = radix / 2;
    const Complex first = *at;
    Complex sums[LARGEST_PRIME / 2], differences[LARGEST_PRIME / 2], total = first;
    ROLLED for (int j = 0; j < pairs; j++) {
        const Complex low = times(SLOT(at, (j + 1) * pitch), broadcast(twiddles + j));
        const Complex high = times(SLOT(at, (radix - 1 - j) * pitch), broadcast(twiddles + radix - 2 - j));
        sums[j] = complex_of(low.re + high.re, low.im + high.im);
        differences[j] = complex_of(low.re - high.re, low.im - high.im);
        total = complex_of(total.re + sums[j].re, total.im + sums[j].im);
    }
    *at = total;
    ROLLED for (int k = 1; k <= pairs; k += 2) {
        Complex even[2] = {first, first}, odd[2] = {zero(), zero()};
        ROLLED for (int j = 0; j < pairs; j++) {
            UNROLL for (int i = 0; i < 2; i++) {
                const Complex root = broadcast(roots++);
                even[i] = complex_of(sums[j].re * root.re + even[i].re, sums[j].im * root.re + even[i].im);
                odd[i] = complex_of(odd[i].re - differences[j].im * root.im, differences[j].re * root.im + odd[i].im);
            }
        }
        UNROLL for (int i = 0; i < 2; i++) {
            SLOT(at, (k + i) * pitch) = complex_of(even[i].re + odd[i].re, even[i].im + odd[i].im);
            SLOT(at, (radix - k - i) * pitch) = complex_of(even[i].re - odd[i].re, even[i].im - odd[i].im);
        }
    }
}

typedef struct {
    const global int *entries, *exits, *stages;
    const global Pair *twiddles, *filter;
} Tables;

FUNCTION void transform(const Tables* tables, const Sizes* s, local Complex* panel) {
    const global int* exits = tables->exits;
    int stage = 0, start = 0;
    ROLLED while (stage < s->stage_count) {
        const bool inner = stage < s->inner_stages;
        const int span = tables->stages[3 * stage + 1], end = inner ? start + s->block : s->size;
        const size_t pitch = exits[span];
        const global Pair* twiddles = tables->twiddles + tables->stages[3 * stage + 2];
        const int radix = tables->stages[3 * stage];
        switch (radix) {
            RADICES(RADIX_CASE)
            default:
                ROLLED for (int first = start; first < end; first += span * radix) {
                    ROLLED for (int k = 0; k < span; k++) {
                        prime_butterfly(&SLOT(panel, exits[first + k]), pitch, radix, twiddles + k * (radix - 1),
                                        twiddles + span * (radix - 1));
                    }
                }
        }
        if (++stage == s->inner_stages) {
            start = end < s->size ? end : 0;
            if (start) stage = 0;
        }
    }
}

FUNCTION Complex roots_by_column(const Ends* ends, const Sizes* s, const index_t* columns, int k) {
    real re[WIDTH], im[WIDTH];
    UNROLL for (int lane = 0; lane < WIDTH; lane++) {
        const Pair root = long_root(ends->roots, s->fine_bits, columns[lane] * k);
        re[lane] = root.x;
        im[lane] = root.y;
    }
    return complex_of(read_lanes(WIDTH, re), read_lanes(WIDTH, im));
}

// The twiddles before a later pass of a long transform. Each is a product of two, to save look-ups lane by lane.
FUNCTION void twiddle_by_column(const Ends* ends, const Sizes* s, const index_t* columns, const global int* entries,
                                local Complex* panel) {
    Complex fine[FINE_ROOTS];
    const int period = min(s->length, (index_t)(s->length > 256 ? FINE_ROOTS : FINE_ROOTS / 2));
    ROLLED for (int k = 0; k < period; k++) fine[k] = roots_by_column(ends, s, columns, k);
    ROLLED for (int first = 0; first < s->length; first += period) {
        const Complex coarse = roots_by_column(ends, s, columns, first);
        ROLLED for (int k = first; k < min((index_t)first + period, s->length); k++) {
            SLOT(panel, entries[k]) = times(SLOT(panel, entries[k]), times(coarse, fine[k - first]));
        }
    }
}

FUNCTION void fold_panel(const Ends* ends, int length, const global int* slots, local Complex* panel) {
    ROLLED for (int k = 0; 2 * k <= length; k++) {
        Complex low = SLOT(panel, slots[k]), high = SLOT(panel, slots[length - k]);
        fold(&low, &high, broadcast(ends->roots + k));
        SLOT(panel, slots[k]) = low;
        SLOT(panel, slots[length - k]) = high;
    }
}

// Turns what was loaded into the input of the complex transform.
FUNCTION void prepare(const Ends* ends, const Sizes* s, const global int* entries, local Complex* panel) {
    const int length = s->length;
    if (s->symmetry == FOLD) {
        SLOT(panel, entries[0]).im = SLOT(panel, entries[length]).im = 0;
        fold_panel(ends, length, entries, panel);
    } else if (s->symmetry == MIRROR) {
        SLOT(panel, entries[0]).im = 0;
        ROLLED for (int k = 1; 2 * k < length; k++) {
            SLOT(panel, entries[length - k]) = conjugate(SLOT(panel, entries[k]));
        }
    }
    const int filled = s->symmetry == FOLD || s->symmetry == MIRROR ? length : s->source_reals;
    ROLLED for (int k = filled; k < s->size; k++) SLOT(panel, entries[k]) = zero();
    if (s->size == length) return;
    ROLLED for (int k = 0; k < filled; k++) {
        SLOT(panel, entries[k]) = times(SLOT(panel, entries[k]), broadcast(ends->factors + k));
    }
}

// Bluestein's algorithm transforms twice, the second time in `spare`, with a product after each.
FUNCTION void transform_or_convolve(const Ends* ends, const Tables* tables, const Sizes* s, local Complex* panel,
                                    local Complex* spare) {
    ROLLED for (int second = 0; second < 2; second++) {
        local Complex *from = second ? spare : panel, *to = second ? panel : spare;
        transform(tables, s, from);
        if (s->size == s->length) return;
        const global int* slots = second ? tables->exits : tables->entries;
        const global Pair* factors = second ? ends->factors : tables->filter;
        ROLLED for (int k = 0; k < (second ? s->length : s->size); k++) {
            SLOT(to, slots[k]) = times(conjugate(SLOT(from, tables->exits[k])), broadcast(factors + k));
        }
    }
}

KERNEL fft_vector(ENDS_ARGUMENTS, INPUT(Pair, twiddles), INPUT(Pair, filter), INPUT(int, places), local realv* memory,
                  const Sizes sizes) {
    OPEN_ENDS(ends);
    OPEN(twiddles);
    OPEN(filter);
    OPEN(places);
    const Sizes s = known(sizes);
    const Tables tables = {places, places + s.size + 1, places + 2 * (s.size + 1), twiddles, filter};
    local Complex* tile = (local Complex*)memory;

    // Lanes past the last line repeat it.
    const index_t first = group_index() * s.panels * WIDTH;
    const int panels = min(s.panels, (s.lines - first + WIDTH - 1) / WIDTH);
    index_t sources[MOST_LINES + WIDTH], targets[MOST_LINES + WIDTH], columns[MOST_LINES + WIDTH];
    ROLLED for (int i = 0; i < panels * WIDTH;) {
        const index_t number = min(first + i, s.lines - 1);
        const Line line = line_at(&s, number);
        index_t outer = number;
        const int run = min(s.batch[0].value - take_digit(&outer, s.batch[0]), (index_t)(WIDTH - i % WIDTH));
        UNROLL for (int lane = 0; lane < WIDTH; lane++) {
            sources[i + lane] = line.source + (lane < run ? lane * s.source_strides[0] : 0);
            targets[i + lane] = line.target + (lane < run ? lane * s.target_strides[0] : 0);
            columns[i + lane] = line.column + (lane < run ? lane * s.column_strides[0] : 0);
        }
        i += run;
    }

    const int loaded = s.source_across ? POINTS_AT_A_TIME : s.source_reals;
    ROLLED for (int k = 0; k < s.source_reals; k += loaded) {
        const int end = min((index_t)k + loaded, s.source_reals);
        ROLLED for (int p = 0; p < panels; p++) {
            load_panel(&ends, &s, sources + p * WIDTH, tables.entries, tile + p * s.panel_slots, k, end);
        }
    }
    prefetch_bytes((size_t)(target + targets[0]), s.target_run);
    ROLLED for (int p = 0; p < panels; p++) {
        local Complex* panel = tile + p * s.panel_slots;
        prepare(&ends, &s, tables.entries, panel);
        if (s.column_twiddles) twiddle_by_column(&ends, &s, columns + p * WIDTH, tables.entries, panel);
        transform_or_convolve(&ends, &tables, &s, panel, tile + s.panels * s.panel_slots);
        if (s.symmetry == UNFOLD) {
            SLOT(panel, tables.exits[s.length]) = panel[0];
            fold_panel(&ends, s.length, tables.exits, panel);
        }
    }
    prefetch_bytes((size_t)(source + sources[0]) + s.source_run, s.source_run);
    const int stored = s.target_across ? POINTS_AT_A_TIME : s.target_reals;
    ROLLED for (int k = 0; k < s.target_reals; k += stored) {
        const int end = min((index_t)k + stored, s.target_reals);
        ROLLED for (int p = 0; p < panels; p++) {
            store_panel(&ends, &s, targets + p * WIDTH, tables.exits, tile + p * s.panel_slots, k, end);
        }
    }
}
