// Transforms lines on a CPU, WIDTH at a time with one in each lane, so that no butterfly needs a shuffle.
//
//     global: WIDTH lines             local: a panel                           global
//     [ a0 a1 a2 a3 ... ]             point 0  [ a0 b0 c0 d0 ]                 [ A0 A1 A2 A3 ... ]
//     [ b0 b1 b2 b3 ... ]  --load-->  point 1  [ a1 b1 c1 d1 ]   --store-->    [ B0 B1 B2 B3 ... ]
//     [ c0 c1 c2 c3 ... ]             point 2  [ a2 b2 c2 d2 ]                 [ C0 C1 C2 C3 ... ]
//     [ d0 d1 d2 d3 ... ]             butterflies combine whole rows           [ D0 D1 D2 D3 ... ]
//
// A group is one item. It loads `panels` panels into local memory (vector_panels.cl), transforms each in place
// (vector_stages.cl), and stores them. Lengths, radices and symmetries are arguments, so a new one costs no compile.
//
// MOST_LINES  the most lines that a group takes

// Lines that lie side by side move this many points at a time, so that all panels use a page while it is at hand.
#define POINTS_AT_A_TIME 16
#define FINE_ROOTS 32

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
                                    local Complex* spare, Ahead* ahead) {
    ROLLED for (int second = 0; second < 2; second++) {
        local Complex *from = second ? spare : panel, *to = second ? panel : spare;
        transform(tables, s, from, ahead);
        if (s->size == s->length) return;
        const global int* slots = second ? tables->exits : tables->entries;
        const global Pair* factors = second ? ends->factors : tables->filter;
        ROLLED for (int k = 0; k < (second ? s->length : s->size); k++) {
            SLOT(to, slots[k]) = times(conjugate(SLOT(from, tables->exits[k])), broadcast(factors + k));
        }
    }
}

KERNEL fft_vector(ENDS_ARGUMENTS, INPUT(Pair, twiddles), INPUT(int, places), INPUT(Pair, filter), local realv* memory,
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
    Ahead ahead = {(size_t)(source + sources[0]) + s.source_run, (size_t)(target + targets[0]), s.source_pace, s.target_pace};
    ROLLED for (int p = 0; p < panels; p++) {
        local Complex* panel = tile + p * s.panel_slots;
        prepare(&ends, &s, tables.entries, panel);
        if (s.column_twiddles) twiddle_by_column(&ends, &s, columns + p * WIDTH, tables.entries, panel);
        transform_or_convolve(&ends, &tables, &s, panel, tile + s.panels * s.panel_slots, &ahead);
        if (s.symmetry == UNFOLD) {
            SLOT(panel, tables.exits[s.length]) = panel[0];
            fold_panel(&ends, s.length, tables.exits, panel);
        }
    }
    const int stored = s.target_across ? POINTS_AT_A_TIME : s.target_reals;
    ROLLED for (int k = 0; k < s.target_reals; k += stored) {
        const int end = min((index_t)k + stored, s.target_reals);
        ROLLED for (int p = 0; p < panels; p++) {
            store_panel(&ends, &s, targets + p * WIDTH, tables.exits, tile + p * s.panel_slots, k, end);
        }
    }
}
