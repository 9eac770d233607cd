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

#define SLOT(panel, bytes) (*(local Complex*)((local char*)(panel) + (bytes)))

#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(address) __builtin_prefetch((const void*)(size_t)(address), 0, 2)
#else
#define PREFETCH(address)
#endif
// How many points ahead to fetch lines that lie side by side: hardware does not follow such long strides.
#define LOOK_AHEAD 16

// Prefetches by hand, since a CPU's prefetcher also fails on several short rows that share one page.
FUNCTION void prefetch_bytes(size_t start, index_t count) {
    ROLLED for (index_t at = 0; at < count; at += 4 * 64) {
        UNROLL for (int i = 0; i < 4; i++) PREFETCH(start + at + i * 64);
    }
}

#if WIDTH == 4
#define zip_low(a, b) (realv)(a.s0, b.s0, a.s1, b.s1)
#define zip_high(a, b) (realv)(a.s2, b.s2, a.s3, b.s3)
#define join_low(a, b) (realv)(a.s01, b.s01)
#define join_high(a, b) (realv)(a.s23, b.s23)
#else
#define zip_low(a, b) (((VECTOR(real, 16))(a, b)).s08194c5d)
#define zip_high(a, b) (((VECTOR(real, 16))(a, b)).s2a3b6e7f)
#define join_low(a, b) (((VECTOR(real, 16))(a, b)).s018945cd)
#define join_high(a, b) (((VECTOR(real, 16))(a, b)).s23ab67ef)
#endif

// Transposes within each four lanes, which needs no shuffle between the halves of a register.
FUNCTION void transpose_quads(realv* rows) {
    const realv a = zip_low(rows[0], rows[1]), b = zip_high(rows[0], rows[1]);
    const realv c = zip_low(rows[2], rows[3]), d = zip_high(rows[2], rows[3]);
    rows[0] = join_low(a, c);
    rows[1] = join_high(a, c);
    rows[2] = join_low(b, d);
    rows[3] = join_high(b, d);
}

// Four numbers of every line, from `at` on.
FUNCTION void load_transposed(const global SOURCE** lines, long at, realv* rows) {
    UNROLL for (int i = 0; i < 4; i++) {
#if WIDTH == 4
        rows[i] = LOAD(SOURCE, 4, lines[i] + at);
#else
        rows[i] = (realv)(LOAD(SOURCE, 4, lines[i] + at), LOAD(SOURCE, 4, lines[i + 4] + at));
#endif
    }
    transpose_quads(rows);
}

// WIDTH numbers of every line: a CPU issues fewer stores than shuffles, so each store is a whole vector.
FUNCTION void store_transposed(global TARGET** lines, long at, realv* rows) {
    UNROLL for (int i = 0; i < WIDTH; i += 4) transpose_quads(rows + i);
    UNROLL for (int i = 0; i < 4; i++) {
#if WIDTH == 4
        STORE(TARGET, 4, lines[i] + at, rows[i]);
#else
        STORE(TARGET, 8, lines[i] + at, (realv)(rows[i].lo, rows[i + 4].lo));
        STORE(TARGET, 8, lines[i + 4] + at, (realv)(rows[i].hi, rows[i + 4].hi));
#endif
    }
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
    realv rows[4];
    if (step == 2 && part == 1) {
        for (; k + 2 <= whole; k += 2) {
            load_transposed(lines, 2 * k, rows);
            SLOT(panel, slots[k]) = complex_of(rows[0], rows[1] * sign);
            SLOT(panel, slots[k + 1]) = complex_of(rows[2], rows[3] * sign);
        }
    } else if (step == 1 && whole == 0) {
        for (; k + 4 <= end; k += 4) {
            load_transposed(lines, k, rows);
            UNROLL for (int i = 0; i < 4; i++) SLOT(panel, slots[k + i]) = complex_of(rows[i], (realv)(0));
        }
    } else if (distance == 2 && part == 1) {
        for (const global SOURCE* at = lines[0] + k * step; k < whole; k++, at += step) {
            PREFETCH(at + LOOK_AHEAD * step + INTERLEAVED - 1);
            const Complex z = separate((Interleaved)(LOAD(SOURCE, WIDTH, at), LOAD(SOURCE, WIDTH, at + WIDTH)));
            SLOT(panel, slots[k]) = complex_of(z.re, z.im * sign);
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
            PREFETCH(at + LOOK_AHEAD * step + INTERLEAVED - 1);
            const Complex z = complex_of(SLOT(panel, slots[k]).re * scale_re, SLOT(panel, slots[k]).im * scale_im);
            const Interleaved parts = interleave(z);
            STORE(TARGET, WIDTH, at, parts.lo);
            STORE(TARGET, WIDTH, at + WIDTH, parts.hi);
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
