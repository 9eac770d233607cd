// The operands of  y[batch, row, column] = epilogue(sum over depth of a[batch, row, depth] * b[batch, depth, column]).
//
//                               columns
//                            +----+----+----+
//                      depth |    | b  |    |
//                            +----+----+----+
//                 depth
//             +-----------+  +----+----+----+
//             |           |  |    |    |    |
//        rows +-----------+  +----+----+----+
//             |     a     |  |    |####|    |     #### is one work-group's block of y, in one batch
//             +-----------+  +----+----+----+
//
// Each of the four indices is a mixed-radix number, and each tensor has a stride for each digit. So a row can be
// (x, y, image) and a depth (channel, filter x, filter y), which makes a convolution one such product with no im2col
// buffer. One factor may have a window: along each of its WINDOW_AXES the digits also add up to a position, and
// elements whose position is outside the window's extent are zero. That is padding.
//
// A_TYPE, B_TYPE          the factors' storage types
// FIRST_ROW_DIGIT, ...    where each index's digits start, innermost first, among all DIGITS; the batch's come first
// A_FLAT_DEPTH, ...       whether the factor is evenly spaced along the whole depth, whatever its digits
// WINDOW_DIGITS           a bit for each step in `window_step` that is not zero
// PHASES                  1, or the 2 or 4 outermost batches whose depths differ, as a strided gradient's taps do.
//                         Where a bit of the phase is set, its SHORTENED_DIGIT(bit) of the depth, if any, is one shorter
// WINDOWED                the factor that has the window, A or B
// QUANTIZED               whether one factor is the codes of quantized.cl: `a` in the thin core, and `b` in the others
// LONG_SUMS               whether an item's sums have so many terms that it must CARRY them

#define BATCH 0
#define ROWS 1
#define COLUMNS 2
#define DEPTH 3
#define A 0
#define B 1

#if QUANTIZED
#define FACTOR_PARAMETERS INPUT(A_TYPE, a), INPUT(B_TYPE, b), SCALE_PARAMETERS
#else
#define FACTOR_PARAMETERS INPUT(A_TYPE, a), INPUT(B_TYPE, b)
#endif
#define OUTER(factor) ((factor) == A ? ROWS : COLUMNS)
#define HAS_WINDOW(factor) (WINDOW_AXES > 0 && (factor) == WINDOWED)
#define MOVES_WINDOW(axis, digit) (((ulong)WINDOW_DIGITS >> ((axis) * DIGITS + (digit))) & 1)
#define FIRST_DIGIT(index)                                                                      \
    ((index) == BATCH ? 0 : (index) == ROWS ? FIRST_ROW_DIGIT : (index) == COLUMNS ? FIRST_COLUMN_DIGIT \
                          : (index) == DEPTH ? FIRST_DEPTH_DIGIT : DIGITS)
// Whether an index moves a factor as if it had just its innermost digit.
#define IS_FLAT(factor, index) \
    (FIRST_DIGIT((index) + 1) == FIRST_DIGIT(index) + 1 || ((index) == DEPTH && ((factor) == A ? A_FLAT_DEPTH : B_FLAT_DEPTH)))

// Runs `action` with `digit` and its `value`, for each digit of `number`. The top digit takes whatever is left.
#define FOR_EACH_DIGIT(s, index, number, action)                                                           \
    UNROLL for (int digit = 0; digit < DIGITS; digit++) {                                                  \
        if (digit < FIRST_DIGIT(index) || digit >= FIRST_DIGIT((index) + 1)) continue;                     \
        const index_t value = digit + 1 == FIRST_DIGIT((index) + 1) ? number : take_digit(&number, s->radix[digit]); \
        action;                                                                                            \
    }

// What one index adds to an element's offset and to its position in the window.
typedef struct {
    index_t offset, at[WINDOW_AXES + !WINDOW_AXES];
} Place;

FUNCTION index_t stride_of(const Sizes* s, const int factor, const int digit) {
    return factor == A ? s->a_stride[digit] : s->b_stride[digit];
}

FUNCTION Place stepped(Place place, const Sizes* s, const int factor, const int digit, const index_t steps) {
    place.offset += steps * stride_of(s, factor, digit);
    UNROLL for (int axis = 0; axis < WINDOW_AXES; axis++)
        if (HAS_WINDOW(factor) && MOVES_WINDOW(axis, digit)) place.at[axis] += steps * s->window_step[axis * DIGITS + digit];
    return place;
}

FUNCTION Place advanced(Place place, const Sizes* s, const int factor, const int index, index_t number) {
    if (IS_FLAT(factor, index)) return stepped(place, s, factor, FIRST_DIGIT(index), number);
    FOR_EACH_DIGIT(s, index, number, place = stepped(place, s, factor, digit, value))
    return place;
}

// The place of a factor's first element in `batch`. A row's or column's place starts from this one.
// A depth's starts from NOWHERE, which is zero, so that the two can be added.
FUNCTION Place batch_place(const Sizes* s, const int factor, const index_t batch) {
    Place place = {s->origin[factor], {0}};
    UNROLL for (int axis = 0; axis < WINDOW_AXES; axis++) place.at[axis] = s->window_origin[axis];
    return advanced(place, s, factor, BATCH, batch);
}

#define NOWHERE ((Place){0, {0}})

FUNCTION bool is_inside(const Sizes* s, const int factor, const Place outer, const Place depth) {
    bool inside = true;
    UNROLL for (int axis = 0; axis < WINDOW_AXES; axis++)
        if (HAS_WINDOW(factor)) inside &= (uindex_t)(outer.at[axis] + depth.at[axis]) < (uindex_t)s->window_extent[axis];
    return inside;
}

FUNCTION Spot spot_at(Spot spot, const Sizes* s, const int index, index_t number) {
    FOR_EACH_DIGIT(s, index, number, spot = moved(spot, s, digit, value))
    return spot;
}

// The sizes, with the depth of this work-group's phase.
FUNCTION Sizes in_own_phase(Sizes s) {
#if PHASES > 1
    const index_t own = quotient(group_index(), s.phase_groups);
    UNROLL for (int phase = 1; phase < PHASES; phase++) s.count[DEPTH] = own == phase ? s.phase_depth[phase] : s.count[DEPTH];
    UNROLL for (int digit = FIRST_DEPTH_DIGIT; digit < DIGITS; digit++) {
        if (digit == SHORTENED_DIGIT(0) && (own & 1)) s.radix[digit] = s.short_radix[0];
        if (digit == SHORTENED_DIGIT(1) && (own & 2)) s.radix[digit] = s.short_radix[1];
    }
#endif
    return s;
}

// One work-group's share: a block of the result, over one of the parts into which the depth is split.
typedef struct {
    index_t batch, row, column, first_depth, end_depth;
    Spot spot;
} Share;

// Groups that run together take a band of row blocks, column by column, so that they share both factors in cache.
#define BAND 8

FUNCTION Share share_of_group(const Sizes* s, const index_t block_rows, const index_t block_columns, index_t number) {
    const index_t block = take_digit(&number, s->blocks), part = take_digit(&number, s->parts);
    const index_t band_start = quotient(block, s->band_blocks) * BAND;
    const index_t in_band = block - band_start / BAND * s->band_blocks.value;
    const bool is_last = band_start + BAND > s->row_blocks;
    const index_t column_block = is_last ? quotient(in_band, s->last_band_rows) : in_band / BAND;
    const index_t row_block = band_start + in_band - column_block * (is_last ? s->last_band_rows.value : BAND);

    Share share = {number, row_block * block_rows, column_block * block_columns, part * s->part_depth};
    share.end_depth = min(share.first_depth + s->part_depth, s->count[DEPTH]);
    if (PHASES > 1) share.first_depth = min(share.first_depth, share.end_depth);
    share.spot = spot_at(ORIGIN, s, BATCH, share.batch);
    share.spot.y += part * s->part_stride;
    return share;
}

#define share_of(s, block_rows, block_columns) share_of_group(s, block_rows, block_columns, group_index())
