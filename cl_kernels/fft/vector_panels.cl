// Moves panels between global and local memory for `fft_vector`. A panel is WIDTH lines, one in each lane.
//
//     dense rows                             lines side by side                   the panel, either way
//     a0 a1 a2 ...                           a0 b0 c0 d0 ...                      slots[0]  re [a0 b0 c0 d0]  im [...]
//     b0 b1 b2 ...    a transpose            a1 b1 c1 d1 ...    a copy            slots[1]  re [a1 b1 c1 d1]  im [...]
//     c0 c1 c2 ...                           a2 b2 c2 d2 ...                      slots[2]  re [a2 b2 c2 d2]  im [...]
//     d0 d1 d2 ...
//
// Dense rows are transposed, a few points of every line at a time; lines that lie side by side need no transposing;
// any other strides go lane by lane. `slots[k]` is the place of point k in the panel, in bytes.

// How many points ahead to fetch lines that lie side by side: hardware does not follow such long strides.
#define LOOK_AHEAD 16

// The numbers of each line that a transposed load takes. Sixteen lines may share a set of the cache and evict each
// other, so each cache line is then taken whole.
#define LOADED (WIDTH == 16 ? 16 : 4)

FUNCTION void load_transposed(const global SOURCE** lines, long at, realv* rows) {
#if WIDTH == 8
    UNROLL for (int i = 0; i < 4; i++) rows[i] = (realv)(LOAD(SOURCE, 4, lines[i] + at), LOAD(SOURCE, 4, lines[i + 4] + at));
    transpose_quads(rows);
#else
    UNROLL for (int i = 0; i < WIDTH; i++) rows[i] = LOAD(SOURCE, WIDTH, lines[i] + at);
    transpose_square(rows);
#endif
}

// WIDTH numbers of every line: a CPU issues fewer stores than shuffles, so each store is a whole vector.
FUNCTION void store_transposed(global TARGET** lines, long at, realv* rows) {
    transpose_square(rows);
    UNROLL for (int i = 0; i < WIDTH; i++) STORE(TARGET, WIDTH, lines[i] + at, rows[i]);
}

// The distance between a panel's lines, or 0 if they are not evenly spaced.
FUNCTION index_t spacing(const index_t* starts) {
    const index_t distance = starts[1] - starts[0];
    bool even = true;
    UNROLL for (int lane = 2; lane < WIDTH; lane++) even &= starts[lane] - starts[lane - 1] == distance;
    return even ? distance : 0;
}

// Loads points k up to `end`, all of which have at least a real part.
FUNCTION void load_panel(const Ends* ends, const Sizes* s, const index_t* starts, const global int* slots,
                         local Complex* panel, long k, long end) {
    const long whole = min(end, (long)s->source_imaginaries);
    const index_t step = s->source_step, part = s->source_part, distance = spacing(starts);
    const real sign = ends->source_sign;
    const global SOURCE* lines[WIDTH];
    UNROLL for (int lane = 0; lane < WIDTH; lane++) lines[lane] = ends->source + starts[lane];
    realv rows[LOADED];
    if (step == 2 && part == 1) {
        for (; k + LOADED / 2 <= whole; k += LOADED / 2) {
            load_transposed(lines, 2 * k, rows);
            UNROLL for (int i = 0; i < LOADED / 2; i++)
                SLOT(panel, slots[k + i]) = complex_of(rows[2 * i], rows[2 * i + 1] * sign);
        }
    } else if (step == 1 && whole == 0) {
        for (; k + LOADED <= end; k += LOADED) {
            load_transposed(lines, k, rows);
            UNROLL for (int i = 0; i < LOADED; i++) SLOT(panel, slots[k + i]) = complex_of(rows[i], (realv)(0));
        }
    } else if (distance == 2 && part == 1) {
        for (const global SOURCE* at = lines[0] + k * step; k < whole; k++, at += step) {
            PREFETCH_POINTS(PREFETCH, at + LOOK_AHEAD * step);
            SLOT(panel, slots[k]) = source_points(ends, at, 0);
        }
    } else if (distance == 1) {
        for (const global SOURCE* at = lines[0] + k * step; k < whole; k++, at += step) {
            SLOT(panel, slots[k]) = complex_of(LOAD(SOURCE, WIDTH, at), LOAD(SOURCE, WIDTH, at + part) * sign);
        }
    }
    ROLLED for (; k < end; k++) {
        local real* parts = (local real*)&SLOT(panel, slots[k]);
        ROLLED for (int lane = 0; lane < WIDTH; lane++) {
            const global SOURCE* at = ends->source + starts[lane] + k * step;
            parts[lane] = LOAD(SOURCE, 1, at);
            parts[WIDTH + lane] = k < whole ? LOAD(SOURCE, 1, at + part) * sign : 0;
        }
    }
}

FUNCTION void store_panel(const Ends* ends, const Sizes* s, const index_t* starts, const global int* slots,
                          const local Complex* panel, long k, long end) {
    const long whole = min(end, (long)s->target_imaginaries);
    const index_t step = s->target_step, part = s->target_part, distance = spacing(starts);
    const real scale_re = ends->scale_re, scale_im = ends->scale_im;
    global TARGET* lines[WIDTH];
    UNROLL for (int lane = 0; lane < WIDTH; lane++) lines[lane] = ends->target + starts[lane];
    realv rows[WIDTH];
    if (step == 2 && part == 1) {
        for (; k + WIDTH / 2 <= whole; k += WIDTH / 2) {
            UNROLL for (int i = 0; i < WIDTH / 2; i++) {
                rows[2 * i] = SLOT(panel, slots[k + i]).re * scale_re;
                rows[2 * i + 1] = SLOT(panel, slots[k + i]).im * scale_im;
            }
            store_transposed(lines, 2 * k, rows);
        }
    } else if (step == 1 && whole == 0) {
        for (; k + WIDTH <= end; k += WIDTH) {
            UNROLL for (int i = 0; i < WIDTH; i++) rows[i] = SLOT(panel, slots[k + i]).re * scale_re;
            store_transposed(lines, k, rows);
        }
    } else if (distance == 2 && part == 1) {
        for (global TARGET* at = lines[0] + k * step; k < whole; k++, at += step) {
            PREFETCH_POINTS(PREFETCH, at + LOOK_AHEAD * step);
            store_points(ends, at, SLOT(panel, slots[k]));
        }
    } else if (distance == 1) {
        for (global TARGET* at = lines[0] + k * step; k < whole; k++, at += step) {
            STORE(TARGET, WIDTH, at, SLOT(panel, slots[k]).re * scale_re);
            STORE(TARGET, WIDTH, at + part, SLOT(panel, slots[k]).im * scale_im);
        }
    }
    ROLLED for (; k < end; k++) {
        const local real* parts = (const local real*)&SLOT(panel, slots[k]);
        ROLLED for (int lane = 0; lane < WIDTH; lane++) {
            global TARGET* at = ends->target + starts[lane] + k * step;
            STORE(TARGET, 1, at, parts[lane] * scale_re);
            if (k < whole) STORE(TARGET, 1, at + part, parts[WIDTH + lane] * scale_im);
        }
    }
}
