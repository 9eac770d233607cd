// Convolution as plain sums, for groups with too few channels to make a matrix product pay.
//
// A unit of work is ITEM_CHANNELS x ITEM_ROWS x ITEM_COLUMNS vectors of results, in registers. Each input row that it
// needs is read once and serves every result row that overlaps it. Neighbouring work-items take neighbouring units
// along the lanes' axis, so loads and stores coalesce, unless that is x and the rows are short or the stride is over 1.
// On a CPU one item takes that whole line of units instead.
//
// TAPS_Y, TAPS_X, STRIDE_Y, DILATION_X    the filter's shape. With ITEM_ROWS over 1, the dilation along y is 1
// FILTER, FILTER_CONTIGUOUS               the filter's storage type, and whether it is contiguous along the lanes
// FILTER_ALIGNED                          whether those vectors are aligned
// KEEPS_TAPS                              whether each tap is loaded once and kept in registers, as suits a GPU
// FILTER_PLANE                            if not 0, the lanes' filters are this far apart and are read whole, as aligned
//                                         vectors. Their taps are at FIRST_TAP + y * TAP_STEP_Y + x * TAP_STEP_X

#define INPUT_ROWS (ITEM_ROWS == 1 ? TAPS_Y : (ITEM_ROWS - 1) * STRIDE_Y + TAPS_Y)
#define FOR_EACH_SUM                                                                           \
    UNROLL for (int r = 0; r < ITEM_ROWS; r++) UNROLL for (int k = 0; k < ITEM_CHANNELS; k++) \
        UNROLL for (int c = 0; c < ITEM_COLUMNS; c++)
#if ITEM_ROWS == 1 && !(KEEPS_TAPS && TAPS_Y * TAPS_X <= 9)
#define UNROLL_ROWS ROLLED
#else
#define UNROLL_ROWS UNROLL
#endif
#if TAPS_X <= 11
#define UNROLL_COLUMNS UNROLL
#else
#define UNROLL_COLUMNS ROLLED
#endif

DEFINE_LOAD_SPACED(load_spaced_filter, FILTER)

FUNCTION realv load_filter(const global FILTER* first, const Sizes* s) {
    if (LANE_AXIS == X) return LOAD(FILTER, 1, first);
    if (FILTER_CONTIGUOUS) return FILTER_ALIGNED ? LOAD_ALIGNED(FILTER, WIDTH, first) : LOAD(FILTER, WIDTH, first);
    return load_spaced_filter(first, s->w_stride[LANE_AXIS == GROUP ? FILTER_GROUP : FILTER_CHANNEL]);
}

#if KEEPS_TAPS
// Loads one row of taps, or takes it from the lanes' whole filters in `planes`.
FUNCTION void load_taps(realv (*taps)[ITEM_CHANNELS], const global FILTER* w, const real* planes, const Sizes* s, const int tap_y) {
#if FILTER_PLANE
    UNROLL for (int tap_x = 0; tap_x < TAPS_X; tap_x++) {
        real lanes[WIDTH];
        UNROLL for (int lane = 0; lane < WIDTH; lane++) lanes[lane] = planes[lane * FILTER_PLANE + FIRST_TAP + tap_y * TAP_STEP_Y + tap_x * TAP_STEP_X];
        taps[tap_x][0] = read_lanes(WIDTH, lanes);
    }
#else
    UNROLL for (int tap_x = 0; tap_x < TAPS_X; tap_x++)
        UNROLL for (int k = 0; k < ITEM_CHANNELS; k++)
            taps[tap_x][k] = load_filter(w + (k * LANES(CHANNEL) * s->w_stride[FILTER_CHANNEL] + tap_y * s->w_stride[Y] + tap_x * s->w_stride[X]), s);
#endif
}

// Loads what each column's taps meet in row `y`, each element once. For padding it loads the nearest element and drops
// it, so that no load waits behind a branch.
FUNCTION void load_row(realv (*inputs)[TAPS_X], const global DATA* x, const Sizes* s, const index_t plane, const index_t y, const index_t left) {
    const index_t row = plane + clamp(y, (index_t)0, s->x_shape[Y] - 1) * s->x_stride[Y];
    UNROLL for (int c = 0; c < ITEM_COLUMNS; c++) {
        UNROLL for (int tap_x = 0; tap_x < TAPS_X; tap_x++) {
            const index_t column = left + c * STRIDE_X + tap_x * DILATION_X;
            if (STRIDE_X % DILATION_X == 0 && c > 0 && STRIDE_X / DILATION_X < TAPS_X - tap_x) {
                inputs[c][tap_x] = inputs[c - 1][tap_x + STRIDE_X / DILATION_X];
            } else {
                const realv nearest = load_input(x, s, row, clamp(column, (index_t)0, s->x_shape[X] - 1), -1, true);
                inputs[c][tap_x] = (IS_INSIDE(s, Y, y) & IS_INSIDE(s, X, column)) ? nearest : (realv)0;
            }
        }
    }
}
#endif

// Adds one plane of one source channel. `plane` is its offset; `top` and `left` are the patch's corner in it.
FUNCTION void add_plane(realv (*sums)[ITEM_CHANNELS][ITEM_COLUMNS], const global DATA* x, const global FILTER* w,
                        const Sizes* s, const index_t plane, const index_t top, const index_t left, const bool quick) {
#if KEEPS_TAPS
    realv taps[ITEM_ROWS == 1 ? 1 : TAPS_Y][TAPS_X][ITEM_CHANNELS], inputs[ITEM_COLUMNS][TAPS_X];
    real planes[WIDTH * FILTER_PLANE + !FILTER_PLANE];
    UNROLL for (int i = 0; i < FILTER_PLANE; i++) write_lanes(WIDTH, planes + i * WIDTH, LOAD_ALIGNED(FILTER, WIDTH, w - FIRST_TAP + i * WIDTH));
    UNROLL_ROWS for (int row = 0; row < INPUT_ROWS; row++) {
        if (row < TAPS_Y) load_taps(taps[ITEM_ROWS == 1 ? 0 : row], w, planes, s, row);
        load_row(inputs, x, s, plane, top + (ITEM_ROWS == 1 ? row * s->dilation[1] : row), left);
        FOR_EACH_SUM {
            const int tap_y = ITEM_ROWS == 1 ? 0 : row - r * STRIDE_Y;
            if ((uint)tap_y >= TAPS_Y) continue;
            UNROLL for (int tap_x = 0; tap_x < TAPS_X; tap_x++) sums[r][k][c] += inputs[c][tap_x] * taps[tap_y][tap_x][k];
        }
    }
#else
    UNROLL_ROWS for (int row = 0; row < INPUT_ROWS; row++) {
        const index_t y = top + (ITEM_ROWS == 1 ? row * s->dilation[1] : row);
        if (!IS_INSIDE(s, Y, y)) continue;
        UNROLL_COLUMNS for (int tap_x = 0; tap_x < TAPS_X; tap_x++) {
            realv inputs[ITEM_COLUMNS];
            UNROLL for (int c = 0; c < ITEM_COLUMNS; c++)
                inputs[c] = load_input(x, s, plane + y * s->x_stride[Y], left + c * LANES(X) * STRIDE_X + tap_x * DILATION_X, -1, quick);
            FOR_EACH_SUM {
                const int tap_y = row - r * STRIDE_Y;
                if (ITEM_ROWS > 1 && (tap_y < 0 || tap_y >= TAPS_Y)) continue;
                const index_t tap = k * LANES(CHANNEL) * s->w_stride[FILTER_CHANNEL] + tap_y * s->w_stride[Y] + tap_x * s->w_stride[X];
                sums[r][k][c] += inputs[c] * load_filter(w + tap, s);
            }
        }
    }
#endif
}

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
        ROLLED for (index_t source = 0; source < s->sources; source++) {
            const index_t plane = at[IMAGE] * s->x_stride[IMAGE] + at[GROUP] * s->x_stride[GROUP] + source * s->x_stride[CHANNEL] + z * s->x_stride[Z];
            const global FILTER* taps = w + source * s->w_stride[FILTER_SOURCE] + tap_z * s->w_stride[Z];
            if (is_quick(s, left, right, plane + first_row, plane + last_row)) add_plane(sums, x, taps, s, plane, top, left, true);
            else add_plane(sums, x, taps, s, plane, top, left, false);
        }
    }

    Spot corner = ORIGIN;
    UNROLL for (int axis = 0; axis < 6; axis++) corner = moved(corner, s, axis, at[axis]);
    FOR_EACH_SUM {
        const index_t columns = s->y_shape[X] - at[X] - c * LANES(X);
        if (at[Y] + r >= s->y_shape[Y] || columns <= 0) continue;
        const Spot spot = moved(moved(moved(corner, s, CHANNEL, k * LANES(CHANNEL)), s, Y, r), s, X, c * LANES(X));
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
    const int sides[6] = {1, LANES(GROUP), ITEM_CHANNELS * LANES(CHANNEL), 1, ITEM_ROWS, ITEM_COLUMNS * LANES(X)};
    // A warp takes a few vectors of groups at several columns, which share their filters and some of their input.
    const index_t in_block = take_digit(&number, s->block_units);
    UNROLL for (int digit = 0; digit < 5; digit++) at[order[digit]] = take_digit(&number, s->radix[digit]) * sides[order[digit]];
    at[IMAGE] = number;
    at[GROUP] = at[GROUP] * s->block_units.value + in_block * sides[GROUP];

    const int line_axis = LANE_AXIS == X ? X : GROUP;
    ROLLED for (index_t unit = 0; unit < (FOR_CPU ? s->line_units : 1); unit++, at[line_axis] += sides[line_axis]) {
#if FOR_CPU && LANE_AXIS == X && !HAS_C && !HAS_RESIDUAL
        // Storing a few results twice is quicker than storing part of a vector, unless results are also read.
        if (unit > 0) at[X] = min(at[X], s->y_shape[X] - sides[X]);
#endif
        convolve(&results, x, w, s, at);
    }
}
