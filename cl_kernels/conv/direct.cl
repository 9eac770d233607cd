// Convolution as plain sums, for groups with too few channels to make a matrix product pay.
//
// A unit of work is ITEM_CHANNELS x ITEM_ROWS x ITEM_COLUMNS vectors of results, in registers. Each input row that it
// needs is read once and serves every result row that overlaps it. Neighbouring work-items take neighbouring units
// along the lanes' axis, so loads and stores coalesce, unless that is x and the stride is over 1: each access then uses
// a part of its sectors, and the next tap's finds the rest in the cache. On a CPU one item takes a whole line of units.
//
// STACKS_IMAGES   whether a unit's rows are one row of ITEM_ROWS images instead. That suits rows shorter than a sector,
//                 since neighbouring items then go on to the next row

#define ROW_AXIS (STACKS_IMAGES ? IMAGE : Y)

FUNCTION void convolve(const Results* results, const global DATA* x, const global FILTER* w, const Sizes* s, const index_t* at) {
    realv sums[ITEM_ROWS][ITEM_CHANNELS][ITEM_COLUMNS];
    FOR_EACH_SUM sums[r][k][c] = 0;
    const index_t top = at[Y] * STRIDE_Y + s->corner[1], left = at[X] * STRIDE_X + s->corner[2];
    const index_t right = left + (ITEM_COLUMNS - 1) * LANES(X) * STRIDE_X + (TAPS_X - 1) * DILATION_X;
    const index_t bottom = top + (INPUT_ROWS - 1) * s->dilation[1];
    const index_t first_row = max(top, (index_t)0) * s->x_stride[Y], last_row = min(bottom, s->x_shape[Y] - 1) * s->x_stride[Y];
    w += at[GROUP] * s->w_stride[FILTER_GROUP] + at[CHANNEL] * s->w_stride[FILTER_CHANNEL];
    ROLLED for (index_t tap_z = 0; tap_z < s->taps_z; tap_z++) {
        const index_t z = at[Z] * s->stride_z + s->corner[0] + tap_z * s->dilation[0];
        if (!IS_INSIDE(s, Z, z)) continue;
        ROLLED for (index_t source = 0; source < s->sources; source += SOURCE_LANES) {
            const index_t plane = at[IMAGE] * s->x_stride[IMAGE] + at[GROUP] * s->x_stride[GROUP] + source * s->x_stride[CHANNEL] + z * s->x_stride[Z];
            const global FILTER* taps = w + source * s->w_stride[FILTER_SOURCE] + tap_z * s->w_stride[Z];
            const Patch patch = {plane, top, left, s->x_shape[IMAGE] - 1 - at[IMAGE]};
            if (is_quick(s, left, right, plane + first_row, plane + last_row)) add_plane(sums, x, taps, s, patch, true);
            else add_plane(sums, x, taps, s, patch, false);
        }
    }

    Spot corner = ORIGIN;
    UNROLL for (int axis = 0; axis < 6; axis++) corner = moved(corner, s, axis, at[axis]);
    FOR_EACH_SUM {
        const index_t columns = s->y_shape[X] - at[X] - c * LANES(X);
        if (at[ROW_AXIS] + r >= s->y_shape[ROW_AXIS] || columns <= 0) continue;
        const Spot spot = moved(moved(moved(corner, s, CHANNEL, k * LANES(CHANNEL)), s, ROW_AXIS, r), s, X, c * LANES(X));
        finish_along(results, s, spot, LANE_AXIS, RESULT_RUNS, LANE_AXIS == X ? columns : WIDTH, sums[r][k][c]);
    }
}

KERNEL conv_direct(INPUT(DATA, x), INPUT(FILTER, w), RESULT_PARAMETERS, const Sizes given) {
    const Sizes sizes = known(given), *s = &sizes;
    const Results results = OPEN_RESULTS;
    OPEN(x);
    OPEN(w);
    index_t number = global_index(), at[6];
    if (number >= s->items) return;
    const int order[5] = UNIT_ORDER;
    const int sides[6] = {STACKS_IMAGES ? ITEM_ROWS : 1, LANES(GROUP), ITEM_CHANNELS * LANES(CHANNEL), 1, STACKS_IMAGES ? 1 : ITEM_ROWS, ITEM_COLUMNS * LANES(X)};
    // A warp takes a few vectors of groups at several columns, which share their filters and some of their input.
    const index_t in_block = take_digit(&number, s->block_units);
    UNROLL for (int digit = 0; digit < 5; digit++) at[order[digit]] = take_digit(&number, s->radix[digit]) * sides[order[digit]];
    at[IMAGE] = number * sides[IMAGE];
    at[GROUP] = at[GROUP] * s->block_units.value + in_block * sides[GROUP];
    if (at[X] >= s->y_shape[X]) return;

    const int line_axis = LANE_AXIS == X ? X : GROUP;
    ROLLED for (index_t unit = 0; unit < (FOR_CPU ? s->line_units : 1); unit++, at[line_axis] += sides[line_axis]) {
#if FOR_CPU && LANE_AXIS == X && !HAS_C && !HAS_RESIDUAL
        // Storing a few results twice is quicker than storing part of a vector, unless results are also read.
        if (unit > 0) at[X] = min(at[X], s->y_shape[X] - sides[X]);
#endif
        convolve(&results, x, w, s, at);
    }
}
