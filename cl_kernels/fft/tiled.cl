// Transforms lines in registers and local memory, with one read and one write of global memory.
//
//     global            registers         local          registers         local          registers          global
//     source --load--> [butterflies] --> exchange --> [twiddles,   ] --> exchange --> [twiddles,   ] --store--> target
//                                                     [butterflies ]                  [butterflies ]
//                      FIRST_STAGE                     LATER_STAGES, of which the last is LAST_STAGE
//
// A group takes LINES lines, with ITEMS items on each. The first stage reads its points straight into registers and
// the last writes them from there: neighbouring items then touch neighbouring points of a line or, if the stage is
// `across`, the same point of neighbouring lines. The two ends choose apart, so a pass can transpose at no cost.
// Rows that do not start on a sector, as in the spectrum of a real image, waste part of one on each side.
// Where a line has too few items to fill a memory segment, the whole group copies through local memory instead.
//
// SIZE                        the points that the stages transform: the length, or Bluestein's padded length
// POINTS                      the most that an item holds
// FIRST_STAGE, LATER_STAGES,  the stages (tiled_exchange.cl). Bluestein's second transform has the radices in reverse,
// LAST_STAGE                  so it starts from the registers in which the first one ends
// STAGED_LOAD                 whether the source is copied through local memory
// STAGED_POINTS, STORE_LAYOUT if the target is: a line's points, or pairs with UNFOLD, and how they lie
// STAGED_PLACES               the items that then take a line, of which the last few may be idle
// TARGET_ACROSS               whether the target's lines lie side by side
// SLOTS, HALVES               the size of local memory, and whether real and imaginary parts take turns in it
// SECTIONS                    2 if the two halves of a line take turns in it too, else 1
// COLUMN_TWIDDLES             whether this is a later pass of a long transform, which starts with twiddles by column

BUTTERFLIES

#define FIRST_RADIX FIRST_STAGE(RADIX_OF)
#define LAST_RADIX LAST_STAGE(RADIX_OF)

FUNCTION int point_of(Stage stage, uint b, int j) { return b + j * (SIZE / stage.radix); }

// Bluestein's upper half is all padding, so the compiler drops its loads, its stores and some of its sums.
FUNCTION bool is_padding(Stage stage, int j) { return HAS_FACTORS && 2 * point_of(stage, 0, j) > SIZE - 1; }

// Other padding is loaded and thrown away, so that no load waits behind a branch.
FUNCTION Complex padded_point(const Ends* ends, const Sizes* s, index_t start, index_t k) {
    if (!HAS_FACTORS) return input_point(ends, s, start, k);
    const Complex z = input_point(ends, s, start, min(k, s->length - 1));
    return complex_of(k < s->length ? z.re : 0, k < s->length ? z.im : 0);
}

// Each twiddle is a product, so that 16 points share 7 look-ups. Their table has a row of `columns` for each butterfly's
// first point, and then for each point of butterfly 0, so neighbouring lines read neighbouring entries. Where it would
// be too large they come from LONG_ROOTS, and do not coalesce.
FUNCTION Complex twiddled_by_column(const Ends* ends, const Sizes* s, index_t column, Stage stage, uint b, int j,
                                    Complex z) {
#if LONG_ROOTS
    z = times(z, root(ends, s, column * point_of(stage, b, j - j % 4)));
    return j % 4 ? times(z, root(ends, s, column * point_of(stage, 0, j % 4))) : z;
#else
    const index_t of_points = SIZE / stage.radix * s->columns + column;
    const Complex first = root(ends, s, (index_t)b * s->columns + column);
    z = times(z, j < 4 ? first : times(first, root(ends, s, of_points + (j - j % 4) * s->columns)));
    return j % 4 ? times(z, root(ends, s, of_points + j % 4 * s->columns)) : z;
#endif
}

FUNCTION void load(const Ends* ends, const Sizes* s, local Slot* tile, Complex* points) {
    const Stage stage = FIRST_STAGE(STAGE);
    const index_t number = group_index() * LINES + line_in_group(stage);
    const Line ours = line_at(s, min(number, s->lines - 1));
#if STAGED_LOAD
    UNROLL for (int first = 0; first < LINES * SIZE; first += GROUP_SIZE) {
        const uint place = first + local_index(), line = place / SIZE, k = place % SIZE;
        // Lines past the end repeat the last.
        const index_t start = line_at(s, min(group_index() * LINES + (int)line, s->lines - 1)).source;
        if (first + GROUP_SIZE <= LINES * SIZE || line < LINES) {
            const Complex z = padded_point(ends, s, start, k);
            tile[slot_at(stage.input, line, k)] = interleave(z);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    EACH_POINT(FIRST_RADIX, stage, v[j] = from_pair(tile[slot_taken(stage, b, j)]))
#else
    if (number < s->lines) {
        EACH_POINT(FIRST_RADIX, stage, if (!is_padding(stage, j)) v[j] = padded_point(ends, s, ours.source, point_of(stage, b, j)))
    }
#endif
#if COLUMN_TWIDDLES
    EACH_POINT(FIRST_RADIX, stage, v[j] = twiddled_by_column(ends, s, ours.column, stage, b, j, v[j]))
#endif
    EACH_BUTTERFLY(FIRST_RADIX, stage, butterfly(FIRST_RADIX, v))
}

FUNCTION Complex result(const Ends* ends, int k, Complex z) {
    return HAS_FACTORS ? times(conjugate(z), from_pair(ends->factors[k])) : z;
}

FUNCTION void store(const Ends* ends, const Sizes* s, local Slot* tile, Complex* points) {
    const Stage stage = LAST_STAGE(STAGE);
#if STAGED_POINTS
    const Layout layout = STORE_LAYOUT(LAYOUT);
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_POINT(LAST_RADIX, stage, tile[slot_given(stage, layout, b, j)] = interleave(v[j]))
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    UNROLL for (int first = 0; first < LINES * STAGED_PLACES; first += GROUP_SIZE) {
        const uint place = first + local_index();
        const int line = TARGET_ACROSS ? place % LINES : place / STAGED_PLACES;
        const int k = TARGET_ACROSS ? place / LINES : place % STAGED_PLACES;
        const index_t number = group_index() * LINES + line;
        if (place >= LINES * STAGED_PLACES || k >= STAGED_POINTS || number >= s->lines) continue;
        const index_t start = line_at(s, number).target;
        const local Slot* slots = tile + slot_at(layout, line, 0);
#if SYMMETRY == UNFOLD
        const int partner = k ? s->length - k : 0;
        const Complex high = result(ends, partner, from_pair(slots[partner]));
        write_unfolded(ends, s, start, k, result(ends, k, from_pair(slots[k])), high);
#else
        write_point(ends, s, start, k, result(ends, k, from_pair(slots[k])));
#endif
    }
#else
    const index_t number = group_index() * LINES + line_in_group(stage);
    if (number >= s->lines) return;
    const index_t start = line_at(s, number).target;
    EACH_POINT(LAST_RADIX, stage, v[j] = result(ends, min((index_t)point_of(stage, b, j), s->length - 1), v[j]))
    EACH_POINT(LAST_RADIX, stage, {
        const int k = point_of(stage, b, j);
        if (!HAS_FACTORS || (!is_padding(stage, j) && k < s->length)) write_point(ends, s, start, k, v[j]);
    })
#endif
}

FUNCTION Complex twiddled(const global Pair* twiddles, Stage stage, uint b, int j, Complex z) {
    return j ? times(z, from_pair((twiddles + b % stage.span)[stage.first_twiddle + (j - 1) * stage.span])) : z;
}

// The first exchange comes before the first twiddles.
// A span of 1 starts Bluestein's second transform, which the conjugate makes an inverse.
#define RUN_STAGE(previous_radix, r, span, first_twiddle, across, layout)                               \
    {                                                                                                   \
        const Stage next = STAGE(r, span, first_twiddle, across, layout);                               \
        if (span == 1) {                                                                                \
            EACH_POINT(r, next, v[j] = times(conjugate(v[j]), from_pair(filter[point_of(next, b, j)]))) \
        } else {                                                                                        \
            EXCHANGE(previous_radix, stage, r, next, 0, (STAGED_LOAD || first_twiddle > 0))             \
            if (HALVES) EXCHANGE(previous_radix, stage, r, next, 1, true)                               \
            EACH_POINT(r, next, v[j] = twiddled(twiddles, next, b, j, v[j]))                            \
        }                                                                                               \
        EACH_BUTTERFLY(r, next, butterfly_##r(v))                                                       \
        stage = next;                                                                                   \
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

    load(&ends, &s, tile, points);
    LATER_STAGES(RUN_STAGE)
    store(&ends, &s, tile, points);
}
