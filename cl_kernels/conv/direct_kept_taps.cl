// Adds one plane to the sums of a unit of direct.cl, on a GPU. Each tap and each element of the input is loaded once. A
// row of taps stays in registers until the last row of results has used it:
//
//     input row     0    1    2    3          3 rows of taps, 2 of results
//     result 0      t0   t1   t2
//     result 1           t0   t1   t2
//
// FILTER_PLANE           if not 0, the lanes' filters are this far apart and are read whole, as aligned vectors. Their
//                        taps are at FIRST_TAP + y * TAP_STEP_Y + x * TAP_STEP_X
// EACH_INPUT_ROW         a list of the numbers of a patch's rows
// SOURCE_LANES           the source channels that are loaded as one vector, and added together: 1 or WIDTH
// SPREAD_Y, SPREAD_X     2 for the gradient of a stride of 2, else 1. The input is then read as if zeros lay between its
//                        elements. A unit's sides are even, so the compiler knows which those are, and skips them
// PARITY_Y, PARITY_X     whether a patch's first row, or column, is then one of zeros
// READS_PAIRS            whether each even column is loaded with the next, so that a stride of 2 uses whole sectors
// STARTS_ODD             whether a patch's first column is then odd

#define PATCH_COLUMNS ((ITEM_COLUMNS - 1) * STRIDE_X + TAPS_X)
#define HAS_ROW(row) (((row) + PARITY_Y) % SPREAD_Y == 0)
#define HAS_COLUMN(c, tap_x) (TRADES ? (STARTS_ODD + (tap_x)) / 2 == (c) : ((c) + (tap_x) + PARITY_X) % SPREAD_X == 0)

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

// Loads what each column's taps meet in row `y`. For padding it loads the nearest element and drops it, so that no load
// waits behind a branch.
FUNCTION void load_row(realv (*inputs)[TAPS_X], const global DATA* x, const Sizes* s, const index_t plane, index_t y, const index_t left) {
    y >>= SPREAD_Y - 1;
    const index_t row = plane + clamp(y, (index_t)0, s->x_shape[Y] - 1) * s->x_stride[Y];
#if TRADES
    const index_t own = left - STARTS_ODD + 2 * OWN_PAIR;
    const RealPair loaded = LOAD_ALIGNED(DATA, 2, x + (row + min(own, s->x_shape[X] - 2)));
    const RealPair pair = (IS_INSIDE(s, Y, y) & IS_INSIDE(s, X, own)) ? loaded : (RealPair)0;
    UNROLL for (int tap_x = 0; tap_x < TAPS_X; tap_x++)
        inputs[(STARTS_ODD + tap_x) / 2][tap_x] = (STARTS_ODD + tap_x) % 2 ? pair.y : pair.x;
#elif READS_PAIRS
    real patch[PATCH_COLUMNS];
    UNROLL for (int i = -STARTS_ODD; i < PATCH_COLUMNS; i += 2) {
        const global DATA* even = x + (row + clamp(left + i, (index_t)0, s->x_shape[X] - 2));
        const bool is_inside = IS_INSIDE(s, Y, y) & IS_INSIDE(s, X, left + i);
        // The patch may hold only half of the pair at either end.
        const bool has_even = i >= 0, has_odd = i + 1 < PATCH_COLUMNS;
        const RealPair pair = has_even && has_odd ? LOAD_ALIGNED(DATA, 2, even) : (RealPair)LOAD(DATA, 1, even + has_odd);
        if (has_even) patch[i] = is_inside ? pair.x : 0;
        if (has_odd) patch[i + 1] = is_inside ? pair.y : 0;
    }
    UNROLL for (int c = 0; c < ITEM_COLUMNS; c++)
        UNROLL for (int tap_x = 0; tap_x < TAPS_X; tap_x++) inputs[c][tap_x] = patch[2 * c + tap_x];
#else
    UNROLL for (int c = 0; c < ITEM_COLUMNS; c++) {
        UNROLL for (int tap_x = 0; tap_x < TAPS_X; tap_x++) {
            if (!HAS_COLUMN(c, tap_x)) continue;
            if (STRIDE_X % DILATION_X == 0 && c > 0 && STRIDE_X / DILATION_X < TAPS_X - tap_x) {
                inputs[c][tap_x] = inputs[c - 1][tap_x + STRIDE_X / DILATION_X];
                continue;
            }
            const index_t column = (left + c * STRIDE_X + tap_x * DILATION_X) >> (SPREAD_X - 1);
            const index_t nearest = clamp(column, (index_t)0, s->x_shape[X] - 1);
            const realv loaded = SOURCE_LANES > 1 ? LOAD_ALIGNED(DATA, WIDTH, x + (row + nearest * s->x_stride[X])) : load_input(x, s, row, nearest, -1, true);
            inputs[c][tap_x] = (IS_INSIDE(s, Y, y) & IS_INSIDE(s, X, column)) ? loaded : (realv)0;
        }
    }
#endif
}

FUNCTION realv of_source(const realv input, const int source) {
    if (SOURCE_LANES == 1) return input;
    real lanes[WIDTH];
    write_lanes(WIDTH, lanes, input);
    return lanes[source];
}

// Adds a row of the input, times a row of taps, to a row of results.
FUNCTION void add_row(realv (*sums)[ITEM_COLUMNS], realv (*inputs)[TAPS_X], realv (*taps)[ITEM_CHANNELS], const int source) {
    UNROLL for (int c = 0; c < ITEM_COLUMNS; c++) {
        UNROLL for (int tap_x = 0; tap_x < TAPS_X; tap_x++) {
            if (!HAS_COLUMN(c, tap_x)) continue;
            UNROLL for (int k = 0; k < ITEM_CHANNELS; k++) sums[k][c] += of_source(inputs[c][tap_x], source) * taps[tap_x][k];
        }
    }
}

#if SHARES_ROWS
// Adds row `row` of the patch to every row of results that overlaps it.
FUNCTION void add_shared_row(realv (*sums)[ITEM_CHANNELS][ITEM_COLUMNS], realv (*taps)[TAPS_X][ITEM_CHANNELS], const global DATA* x,
                             const global FILTER* w, const real* planes, const Sizes* s, const Patch patch, const int row) {
    if (row < TAPS_Y) load_taps(taps[row], w, planes, s, row);
    if (!HAS_ROW(row)) return;
    realv inputs[ITEM_COLUMNS][TAPS_X];
    load_row(inputs, x, s, patch.plane, patch.top + row, patch.left);
    UNROLL for (int r = 0; r < ITEM_ROWS; r++)
        if ((uint)(row - r * STRIDE_Y) < TAPS_Y) add_row(sums[r], inputs, taps[row - r * STRIDE_Y], 0);
}
#endif

FUNCTION void add_plane(realv (*sums)[ITEM_CHANNELS][ITEM_COLUMNS], const global DATA* x, const global FILTER* w,
                        const Sizes* s, const Patch patch, const bool quick) {
    realv taps[SHARES_ROWS ? TAPS_Y : 1][TAPS_X][ITEM_CHANNELS], inputs[ITEM_COLUMNS][TAPS_X];
    real planes[WIDTH * FILTER_PLANE + !FILTER_PLANE];
    UNROLL for (int i = 0; i < FILTER_PLANE; i++) write_lanes(WIDTH, planes + i * WIDTH, LOAD_ALIGNED(FILTER, WIDTH, w - FIRST_TAP + i * WIDTH));
#if SHARES_ROWS
    // Intel's compiler would not unroll so long a loop, and the taps would then stay in memory.
#define ADD_SHARED_ROW(row) add_shared_row(sums, taps, x, w, planes, s, patch, row);
    EACH_INPUT_ROW(ADD_SHARED_ROW)
#else
    UNROLL_ROWS for (int row = 0; row < TAPS_Y; row++) {
#if STACKS_IMAGES
        load_taps(taps[0], w, planes, s, row);
        UNROLL for (int r = 0; r < ITEM_ROWS; r++) {
            load_row(inputs, x, s, patch.plane + min((index_t)r, patch.later_images) * s->x_stride[IMAGE], patch.top + row, patch.left);
            add_row(sums[r], inputs, taps[0], 0);
        }
#else
        load_row(inputs, x, s, patch.plane, patch.top + row * s->dilation[1], patch.left);
        UNROLL for (int source = 0; source < SOURCE_LANES; source++) {
            load_taps(taps[0], w + source * s->w_stride[FILTER_SOURCE], planes, s, row);
            add_row(sums[0], inputs, taps[0], source);
        }
#endif
    }
#endif
}
