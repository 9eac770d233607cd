// Convolution as plain sums, for groups with too few channels to make a matrix product pay.
//
// A unit of work is ITEM_CHANNELS x ITEM_ROWS x ITEM_COLUMNS vectors of results, in registers. Each input row that it
// needs is read once and serves every result row that overlaps it. Neighbouring work-items take neighbouring units
// along the lanes' axis, so loads and stores coalesce. If that is x and the stride is 2, they move aligned pairs where
// they can. Other strided accesses use a part of their sectors, and the next tap's finds the rest in the cache. On a CPU
// one item takes a whole line of units.
//
// STACKS_IMAGES   whether a unit's rows are one row of ITEM_ROWS images instead. That suits rows shorter than a sector,
//                 since neighbouring items then go on to the next row
// LONG_SUMS       whether the sums are so long that they are carried after each plane of the filter
// WRITES_PAIRS    whether a unit's columns are stored two at a time
// TRADES          whether a unit has one column, at a stride of 2, and loads only the pair of inputs under it. Its
//                 ITEM_COLUMNS sums are then that pair's parts of as many results, which it trades with its neighbours.
//                 Part OWN_PAIR is of its own result, and each earlier part is of a result further right:
//
//                     item         0         1         2          3 taps and a padding of 1, so OWN_PAIR is 1
//                     inputs    [x0 x1]   [x2 x3]   [x4 x5]
//                     part 1     t1 t2     t1 t2     t1 t2        stays
//                     part 0        t0 -->    t0 -->    t0        goes to the next item

#define UNIT_COLUMNS (TRADES ? 1 : ITEM_COLUMNS)
#define ROW_AXIS (STACKS_IMAGES ? IMAGE : Y)

#if WRITES_PAIRS
// `finish_one`, for an aligned pair of results along x.
FUNCTION void finish_pair(const Results* to, const Spot at, const RealPair sums) {
    RealPair value = to->alpha * sums;
    if (HAS_C && to->beta != 0) value += to->beta * LOAD_ALIGNED(C_TYPE, 2, to->c + at.c);
    if (HAS_BIAS) value += BIAS_ALONG_LANES ? LOAD_ALIGNED(BIAS_TYPE, 2, to->bias + at.bias) : (RealPair)LOAD(BIAS_TYPE, 1, to->bias + at.bias);
    if (HAS_RESIDUAL) value += LOAD_ALIGNED(RESIDUAL_TYPE, 2, to->residual + at.residual);
    if (HAS_KEPT) STORE_ALIGNED(KEPT_TYPE, 2, to->kept + at.kept, value);
    value = (RealPair)(activate(value.x), activate(value.y));
    STORE_ALIGNED(Y_TYPE, 2, to->y + at.y, value);
}
#endif

#if TRADES
// Leaves the whole result of this item's `column` in the first of each row of sums.
FUNCTION void trade(real (*sums)[ITEM_CHANNELS][ITEM_COLUMNS], local real* parts, const Sizes* s, const index_t column, const bool is_idle) {
#define PART(item) parts[((r * ITEM_CHANNELS + k) * (ITEM_COLUMNS - 1) + c - (c > OWN_PAIR)) * GROUP_SIZE + (item)]
    FOR_EACH_SUM if (c != OWN_PAIR) PART(local_index()) = sums[r][k][c];
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_SUM {
        if (c == 0) sums[r][k][0] = sums[r][k][OWN_PAIR];
        const bool has_neighbour = !is_idle && (uindex_t)(column + c - OWN_PAIR) < (uindex_t)s->y_shape[X];
        if (c != OWN_PAIR && has_neighbour) sums[r][k][0] += PART(local_index() + c - OWN_PAIR);
    }
}
#endif

FUNCTION void convolve(const Results* results, const global DATA* x, const global FILTER* w, local real* parts, const Sizes* s,
                       const index_t* at, const bool is_idle) {
    realv sums[ITEM_ROWS][ITEM_CHANNELS][ITEM_COLUMNS];
    realv totals[ITEM_ROWS][ITEM_CHANNELS][ITEM_COLUMNS];
    FOR_EACH_SUM sums[r][k][c] = totals[r][k][c] = 0;
    const index_t top = at[Y] * STRIDE_Y + s->corner[1], left = at[X] * STRIDE_X + s->corner[2];
    const index_t right = left + (ITEM_COLUMNS - 1) * LANES(X) * STRIDE_X + (TAPS_X - 1) * DILATION_X;
    const index_t bottom = top + (INPUT_ROWS - 1) * s->dilation[1];
    const index_t first_row = max(top, (index_t)0) * s->x_stride[Y], last_row = min(bottom, s->x_shape[Y] - 1) * s->x_stride[Y];
    w += at[GROUP] * s->w_stride[FILTER_GROUP] + at[CHANNEL] * s->w_stride[FILTER_CHANNEL];
    ROLLED for (index_t tap_z = 0; tap_z < s->taps_z && !is_idle; tap_z++) {
        const index_t z = at[Z] * s->stride_z + s->corner[0] + tap_z * s->dilation[0];
        if (!IS_INSIDE(s, Z, z)) continue;
        ROLLED for (index_t source = 0; source < s->sources; source += SOURCE_LANES) {
            const index_t plane = at[IMAGE] * s->x_stride[IMAGE] + at[GROUP] * s->x_stride[GROUP] + source * s->x_stride[CHANNEL] + z * s->x_stride[Z];
            const global FILTER* taps = w + source * s->w_stride[FILTER_SOURCE] + tap_z * s->w_stride[Z];
            const Patch patch = {plane, top, left, s->x_shape[IMAGE] - 1 - at[IMAGE]};
            if (is_quick(s, left, right, plane + first_row, plane + last_row)) add_plane(sums, x, taps, s, patch, true);
            else add_plane(sums, x, taps, s, patch, false);
            if (LONG_SUMS) FOR_EACH_SUM CARRY(realv, totals[r][k][c], sums[r][k][c]);
        }
    }
    if (LONG_SUMS) FOR_EACH_SUM sums[r][k][c] += totals[r][k][c];

#if TRADES
    trade(sums, parts, s, at[X], is_idle);
#endif

    Spot corner = ORIGIN;
    UNROLL for (int axis = 0; axis < 6; axis++) corner = moved(corner, s, axis, at[axis]);
    FOR_EACH_SUM {
        const index_t columns = s->y_shape[X] - at[X] - c * LANES(X);
        if (at[ROW_AXIS] + r >= s->y_shape[ROW_AXIS] || columns <= 0 || c >= UNIT_COLUMNS || is_idle) continue;
        const Spot spot = moved(moved(moved(corner, s, CHANNEL, k * LANES(CHANNEL)), s, ROW_AXIS, r), s, X, c * LANES(X));
#if WRITES_PAIRS
        if (c % 2 == 0) finish_pair(results, spot, (RealPair)(sums[r][k][c], sums[r][k][c | 1]));
#else
        finish_along(results, s, spot, LANE_AXIS, RESULT_RUNS, LANE_AXIS == X ? columns : WIDTH, sums[r][k][c]);
#endif
    }
}

KERNEL conv_direct(INPUT(DATA, x), INPUT(FILTER, w), RESULT_PARAMETERS, const Sizes given) {
#if TRADES
    local real parts[ITEM_ROWS * ITEM_CHANNELS * (ITEM_COLUMNS - 1) * GROUP_SIZE];
#else
    local real* parts = 0;
#endif
    const Sizes sizes = known(given), *s = &sizes;
    const Results results = OPEN_RESULTS;
    OPEN(x);
    OPEN(w);
    // Where items trade, a group takes whole rows of units, and its idle items must still reach the barrier.
    index_t number = TRADES ? group_index() * s->group_items + local_index() : global_index(), at[6];
    const bool is_spare = number >= s->items || local_index() >= (TRADES ? s->group_items : GROUP_SIZE);
    if (is_spare && !TRADES) return;
    const int order[5] = UNIT_ORDER;
    const int sides[6] = {STACKS_IMAGES ? ITEM_ROWS : 1, LANES(GROUP), ITEM_CHANNELS * LANES(CHANNEL), 1, STACKS_IMAGES ? 1 : ITEM_ROWS, UNIT_COLUMNS * LANES(X)};
    // A warp takes a few vectors of groups at several columns, which share their filters and some of their input.
    const index_t in_block = take_digit(&number, s->block_units);
    UNROLL for (int digit = 0; digit < 5; digit++) at[order[digit]] = take_digit(&number, s->radix[digit]) * sides[order[digit]];
    at[IMAGE] = number * sides[IMAGE];
    at[GROUP] = at[GROUP] * s->block_units.value + in_block * sides[GROUP];
    const bool is_idle = is_spare || at[X] >= s->y_shape[X];
    if (is_idle && !TRADES) return;

    const int line_axis = LANE_AXIS == X ? X : GROUP;
    ROLLED for (index_t unit = 0; unit < (FOR_CPU ? s->line_units : 1); unit++, at[line_axis] += sides[line_axis]) {
#if FOR_CPU && LANE_AXIS == X && !HAS_C && !HAS_RESIDUAL
        // Storing a few results twice is quicker than storing part of a vector, unless results are also read.
        if (unit > 0) at[X] = min(at[X], s->y_shape[X] - sides[X]);
#endif
        convolve(&results, x, w, parts, s, at, is_idle);
    }
}
