// Transforms lines in registers and local memory, with one read and one write of global memory.
//
// A group takes LINES lines, with ITEMS items on each. The first stage reads its points straight into registers and
// the last writes them from there: neighbouring items then touch neighbouring points of a line or, if the stage is
// `across`, the same point of neighbouring lines. The two ends choose apart, so a pass can transpose at no cost.
// Where a line has too few items to fill a memory segment, the whole group copies through local memory instead.
//
// SIZE                         the points that the stages transform: the length, or Bluestein's padded length
// POINTS                       the most that an item holds
// FIRST_STAGE, LATER_STAGES    the stages (tiled_exchange.cl). Bluestein's second transform has the radices in reverse,
//                              so it starts from the registers in which the first one ends
// STAGED_LOAD, STAGED_STORE    whether that end goes through local memory; STORE_PITCH separates the lines there
// TARGET_ACROSS                whether the target's lines lie side by side
// SLOTS, HALVES                the size of local memory, and whether real and imaginary parts take turns in it
// TURNS                        whether this is a later pass of a long transform, which starts with twiddles by column

BUTTERFLIES

FUNCTION void transform(Stage stage, const global Pair* twiddles, Complex* points) {
    EACH_BUTTERFLY(stage, points, {
        const global Pair* first = twiddles + stage.first_twiddle + b % stage.span;
        EACH_LEG(stage) if (j > 0 && stage.span > 1) v[j] = times(v[j], from_pair(first[(j - 1) * stage.span]));
        butterfly(stage.radix, v);
    })
}

FUNCTION Complex padded_point(const Ends* ends, const Sizes* s, index_t start, int k) {
    return !HAS_FACTORS || k < s->length ? input_point(ends, s, start, k) : zero();
}

FUNCTION void load(const Ends* ends, const Sizes* s, local Slot* tile, Stage stage, Complex* points) {
#if STAGED_LOAD
    UNROLL for (int first = 0; first < LINES * SIZE; first += GROUP_SIZE) {
        const uint place = first + local_index(), line = place / SIZE, k = place % SIZE;
        const index_t number = group_index() * LINES + line;
        if (line < LINES) {
            const Complex z = number < s->lines ? padded_point(ends, s, line_at(s, number).source, k) : zero();
            tile[slot_at(stage.input, line, k)] = interleave(z);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    gather(tile, stage, points, 0);
#else
    const index_t number = group_index() * LINES + line_in_group(stage), start = line_at(s, number).source;
    if (number < s->lines) {
        EACH_BUTTERFLY(stage, points, EACH_LEG(stage) v[j] = padded_point(ends, s, start, b + j * (SIZE / stage.radix)))
    }
#endif
}

// Look-ups by column do not coalesce, so each twiddle is a product of two, and 16 points take 7 look-ups.
FUNCTION void turn_by_column(const Ends* ends, const Sizes* s, Stage stage, Complex* points) {
    const index_t column = line_at(s, min(group_index() * LINES + line_in_group(stage), s->lines - 1)).column;
    const int distance = SIZE / stage.radix;
    EACH_BUTTERFLY(stage, points, EACH_LEG(stage) {
        v[j] = times(v[j], from_pair(root(ends, s, column * (int)(b + j / 4 * 4 * distance))));
        if (j % 4) v[j] = times(v[j], from_pair(root(ends, s, column * (j % 4 * distance))));
    })
}

// Bluestein's product between the two transforms. The conjugate makes the second one an inverse.
FUNCTION void convolve(Stage stage, const global Pair* filter, Complex* points) {
    EACH_BUTTERFLY(stage, points, EACH_LEG(stage) {
        v[j] = times(conjugate(v[j]), from_pair(filter[b + j * (SIZE / stage.radix)]));
    })
}

FUNCTION Complex result(const Ends* ends, int k, Complex z) {
    return HAS_FACTORS ? times(conjugate(z), from_pair(ends->factors[k])) : z;
}

FUNCTION void store(const Ends* ends, const Sizes* s, local Slot* tile, Stage stage, Complex* points, bool tile_in_use) {
#if STAGED_STORE
    const Layout layout = {SIZE, 0, STORE_PITCH};
    if (tile_in_use) barrier(CLK_LOCAL_MEM_FENCE);
    scatter(tile, stage, layout, points, 0);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    const uint count = SYMMETRY == UNFOLD ? s->length / 2 + 1 : s->length;
    UNROLL for (int first = 0; first < LINES * count; first += GROUP_SIZE) {
        const uint place = first + local_index();
        const int line = TARGET_ACROSS ? place % LINES : place / count, k = TARGET_ACROSS ? place / LINES : place % count;
        const index_t number = group_index() * LINES + line;
        if (place >= LINES * count || number >= s->lines) continue;
        const index_t start = line_at(s, number).target;
        const Complex z = result(ends, k, from_pair(tile[slot_at(layout, line, k)]));
#if SYMMETRY == UNFOLD
        const int partner = k ? s->length - k : 0;
        write_unfolded(ends, s, start, k, z, result(ends, partner, from_pair(tile[slot_at(layout, line, partner)])));
#else
        write_point(ends, s, start, k, z);
#endif
    }
#else
    const index_t number = group_index() * LINES + line_in_group(stage), start = line_at(s, number).target;
    if (number >= s->lines) return;
    EACH_BUTTERFLY(stage, points, EACH_LEG(stage) {
        const int k = b + j * (SIZE / stage.radix);
        if (!HAS_FACTORS || k < s->length) write_point(ends, s, start, k, result(ends, k, v[j]));
    })
#endif
}

#define STAGE(radix, span, first_twiddle, across, period, pad, pitch) {radix, span, first_twiddle, across, {period, pad, pitch}}
#define RUN_STAGE(radix, span, first_twiddle, across, period, pad, pitch)                \
    {                                                                                    \
        const Stage next = STAGE(radix, span, first_twiddle, across, period, pad, pitch); \
        if (span == 1) {                                                                 \
            convolve(next, filter, points);                                              \
        } else {                                                                         \
            exchange_part(tile, stage, next, points, 0, tile_in_use);                    \
            if (HALVES) exchange_part(tile, stage, next, points, 1, true);               \
            tile_in_use = true;                                                          \
        }                                                                                \
        transform(next, twiddles, points);                                               \
        stage = next;                                                                    \
    }

KERNEL fft_tiled(ENDS_ARGUMENTS, INPUT(Pair, twiddles), INPUT(Pair, filter), const Sizes sizes) {
    local Slot tile[SLOTS];
    OPEN_ENDS(ends);
    OPEN(twiddles);
    OPEN(filter);
    const Sizes s = known(sizes);
    Complex points[POINTS];
    UNROLL for (int i = 0; i < POINTS; i++) points[i] = zero();
    Stage stage = FIRST_STAGE(STAGE);
    bool tile_in_use = STAGED_LOAD;

    load(&ends, &s, tile, stage, points);
    if (TURNS) turn_by_column(&ends, &s, stage, points);
    transform(stage, twiddles, points);
    LATER_STAGES(RUN_STAGE)
    store(&ends, &s, tile, stage, points, tile_in_use);
}
