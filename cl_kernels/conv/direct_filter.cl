// The filter's gradient as plain sums, for groups with too few channels to make a matrix product pay.
//
// A work-group sums one part of the output's rows for ITEM_CHANNELS x TAP_ROWS x TAP_COLUMNS weights (or vectors of
// them). Its items form a grid of CHANNEL_ITEMS x COLUMN_ITEMS x ROW_ITEMS, innermost along the lanes' axis so that
// loads coalesce. Their sums meet in local memory, as [sum][item], with a PITCH that spreads them over the banks. Each
// part's total goes to `partial`, in which `channel_step` and `weight_step` order the channels and their weights.
//
// DATA, GRADIENT     the storage types of `x` and of `dy`
// GRADIENT_ALIGNED   whether the vectors of `dy` are aligned
// BY_INPUT           whether an item takes STRIDE_X columns of the input and the pixels of `dy` that meet them, and not
//                    one pixel and the inputs that it meets. That takes fewer loads, and none of them is strided
// READS_PAIRS        whether those columns are then an aligned pair
// FIRST_PHASE        which of them the first tap meets

#define PIXEL_ITEMS (GROUP_SIZE / CHANNEL_ITEMS)
#define ROW_ITEMS (PIXEL_ITEMS / COLUMN_ITEMS)
#define CHANNEL_LANES (LANE_AXIS == X ? 1 : WIDTH)
#define ITEM_SUMS (ITEM_CHANNELS * TAP_ROWS * TAP_COLUMNS)
#define FOR_EACH_SUM                                                                          \
    UNROLL for (int r = 0; r < TAP_ROWS; r++) UNROLL for (int c = 0; c < TAP_COLUMNS; c++) \
        UNROLL for (int k = 0; k < ITEM_CHANNELS; k++)

// With LONG_SUMS, this follows each term. A CPU has no registers to spare for the totals, and seldom needs them.
#define COUNT_TERM \
    if (LONG_SUMS && ++terms % CARRY_TERMS == 0) FOR_EACH_SUM CARRY(realv, totals[r][c][k], sums[r][c][k])
#if LONG_SUMS && FOR_CPU
#define Total volatile realv
#else
#define Total realv
#endif

// Adds the pixel, or the vector of pixels, at `column` of the output row `dy`.
FUNCTION void add_pixels(realv (*sums)[TAP_COLUMNS][ITEM_CHANNELS], const global DATA* x, const global GRADIENT* dy,
                         const Sizes* s, const index_t plane, const index_t top, const index_t left, const index_t column,
                         const bool quick) {
    const indexv is_pixel = column + LANE_NUMBERS < s->dy_shape[X];
    realv gradients[ITEM_CHANNELS];
    UNROLL for (int k = 0; k < ITEM_CHANNELS; k++) {
        const global GRADIENT* first = dy + k * s->dy_stride[CHANNEL] + column * (LANES(X) > 1 ? 1 : s->dy_stride[X]);
        if (LANES(X) == 1 || quick) {
            gradients[k] = GRADIENT_ALIGNED ? LOAD_ALIGNED(GRADIENT, WIDTH, first) : LOAD(GRADIENT, WIDTH, first);
        } else {
            real lanes[WIDTH];
            ROLLED for (int lane = 0; lane < WIDTH; lane++) lanes[lane] = column + lane < s->dy_shape[X] ? LOAD(GRADIENT, 1, first + lane) : 0;
            gradients[k] = read_lanes(WIDTH, lanes);
        }
        if (LANES(X) > 1) gradients[k] = CHOOSE(is_pixel, gradients[k], (realv)0);
    }
    UNROLL for (int r = 0; r < TAP_ROWS; r++) {
        const index_t y = top + r * s->dilation[1];
        if (!IS_INSIDE(s, Y, y)) continue;
        UNROLL for (int c = 0; c < TAP_COLUMNS; c++) {
            const realv input = load_input(x, s, plane + y * s->x_stride[Y], left + c * DILATION_X, is_pixel, quick);
            UNROLL for (int k = 0; k < ITEM_CHANNELS; k++) sums[r][c][k] += input * gradients[k];
        }
    }
}

#if BY_INPUT
// Adds the input's columns from `step * STRIDE_X` on. Tap c meets them at a pixel (FIRST_PHASE + c) / STRIDE_X before the
// first tap does.
FUNCTION void add_inputs(real (*sums)[TAP_COLUMNS][ITEM_CHANNELS], const global DATA* x, const global GRADIENT* dy,
                         const Sizes* s, const index_t plane, const index_t top, const index_t first_left, const index_t step) {
    real inputs[TAP_ROWS][STRIDE_X], gradients[ITEM_CHANNELS];
    UNROLL for (int r = 0; r < TAP_ROWS; r++) {
        const index_t y = top + r * s->dilation[1], row = plane + y * s->x_stride[Y];
#if READS_PAIRS
        const RealPair pair = IS_INSIDE(s, Y, y) ? LOAD_ALIGNED(DATA, 2, x + (row + 2 * step)) : (RealPair)0;
        inputs[r][0] = pair.x;
        inputs[r][1] = pair.y;
#else
        UNROLL for (int i = 0; i < STRIDE_X; i++) inputs[r][i] = IS_INSIDE(s, Y, y) ? load_input(x, s, row, step * STRIDE_X + i, -1, false) : 0;
#endif
    }
    UNROLL for (int c = 0; c < TAP_COLUMNS; c++) {
        const int phase = (FIRST_PHASE + c) % STRIDE_X;
        const index_t pixel = step - (first_left - FIRST_PHASE) / STRIDE_X - (FIRST_PHASE + c) / STRIDE_X;
        const bool is_pixel = (uindex_t)pixel < (uindex_t)s->dy_shape[X];
        UNROLL for (int k = 0; k < ITEM_CHANNELS; k++) {
            if (c == 0 || phase == 0) gradients[k] = is_pixel ? LOAD(GRADIENT, 1, dy + (k * s->dy_stride[CHANNEL] + pixel * s->dy_stride[X])) : 0;
            // An infinite input must not reach a tap that never meets it.
            UNROLL for (int r = 0; r < TAP_ROWS; r++) sums[r][c][k] += (is_pixel ? inputs[r][phase] : 0) * gradients[k];
        }
    }
}
#endif

// Whether whole vectors along x stay inside both tensors, for this many output rows.
FUNCTION bool rows_fit(const Sizes* s, const index_t plane, const index_t top, const index_t left, const index_t dy_row,
                       const index_t rows) {
    const index_t bottom = min(top + (rows - 1) * s->stride[1] + (TAP_ROWS - 1) * s->dilation[1], s->x_shape[Y] - 1);
    const index_t right = left + (s->dy_shape[X] - 1) * STRIDE_X + (TAP_COLUMNS - 1) * DILATION_X;
    const index_t dy_last = dy_row + (ITEM_CHANNELS - 1) * s->dy_stride[CHANNEL] + (rows - 1) * s->dy_stride[Y];
    return dy_last + s->dy_shape[X] + WIDTH <= s->dy_span &&
           is_quick(s, left, right, plane + max(top, (index_t)0) * s->x_stride[Y], plane + bottom * s->x_stride[Y]);
}

KERNEL conv_direct_filter(INPUT(DATA, x), INPUT(GRADIENT, dy), OUTPUT(real, partial), const Sizes given) {
    local real shares[ITEM_SUMS * CHANNEL_LANES * PITCH];
    const Sizes sizes = known(given), *s = &sizes;
    OPEN(x);
    OPEN(dy);
    OPEN(partial);
    index_t number = group_index();
    const index_t tap_x = take_digit(&number, s->radix[0]) * TAP_COLUMNS, tap_y = take_digit(&number, s->radix[1]) * TAP_ROWS;
    const index_t tap_z = take_digit(&number, s->radix[2]), first_source = take_digit(&number, s->radix[3]);
    const index_t first_unit = take_digit(&number, s->radix[4]) * CHANNEL_ITEMS, part = number;

    const uint item = local_index(), channel_item = item % CHANNEL_ITEMS, pixel_item = item / CHANNEL_ITEMS;
    // A unit is one item's channels, counted across the groups, at one of `unit_sources` source channels. Past the last,
    // it is read again, and the sums are never stored.
    index_t unit = min(first_unit + (index_t)channel_item, s->units - 1);
    const index_t source = first_source + take_digit(&unit, s->unit_sources);
    index_t group = unit * CHANNEL_LANES * ITEM_CHANNELS;
    const index_t in_group = take_digit(&group, s->group_channels);
    const index_t x_start = group * s->x_stride[GROUP] + source * s->x_stride[CHANNEL];
    const index_t dy_start = group * s->dy_stride[GROUP] + in_group * s->dy_stride[CHANNEL];

    realv sums[TAP_ROWS][TAP_COLUMNS][ITEM_CHANNELS];
    Total totals[TAP_ROWS][TAP_COLUMNS][ITEM_CHANNELS];
    FOR_EACH_SUM totals[r][c][k] = sums[r][c][k] = 0;
    uint terms = 0;
    const index_t end_row = min((part + 1) * s->part_rows, s->rows);
    const index_t first_left = s->corner[2] + tap_x * DILATION_X, reach = (TAP_COLUMNS - 1) * DILATION_X;
    index_t rows;
    ROLLED for (index_t row = part * s->part_rows + pixel_item / COLUMN_ITEMS; row < end_row; row += rows * ROW_ITEMS) {
        index_t image = row;
        const index_t out_y = take_digit(&image, s->out_rows), out_z = take_digit(&image, s->out_planes);
        const index_t z = out_z * s->stride[0] + s->corner[0] + tap_z * s->dilation[0];
        const index_t top = out_y * s->stride[1] + s->corner[1] + tap_y * s->dilation[1];
        const index_t plane = x_start + image * s->x_stride[IMAGE] + z * s->x_stride[Z];
        const index_t dy_row = dy_start + image * s->dy_stride[IMAGE] + out_z * s->dy_stride[Z] + out_y * s->dy_stride[Y];
        rows = 1;
        if (!IS_INSIDE(s, Z, z)) continue;
        // A plane may end in idle rows, which fill a warp.
        if (ROW_ITEMS > 1 && out_y >= s->dy_shape[Y]) continue;
#if LANES(X) > 1
        // Going down a plane one column of vectors at a time, the masks for the padding stay the same.
        const index_t rows_left = ROW_ITEMS == 1 ? min(end_row - row, s->out_rows.value - out_y) : 1;
        const bool all_fit = rows_fit(s, plane, top, first_left, dy_row, rows_left);
        const bool quick = all_fit || rows_fit(s, plane, top, first_left, dy_row, 1);
        if (all_fit) rows = rows_left;
        ROLLED for (index_t column = pixel_item % COLUMN_ITEMS * WIDTH; column < s->dy_shape[X]; column += COLUMN_ITEMS * WIDTH) {
            const index_t left = first_left + column * STRIDE_X;
            if (!quick) {
                add_pixels(sums, x, dy + dy_row, s, plane, top, left, column, false);
                COUNT_TERM;
            } else ROLLED for (index_t down = 0; down < rows; down++) {
                add_pixels(sums, x, dy + dy_row + down * s->dy_stride[Y], s, plane, top + down * s->stride[1], left, column, true);
                COUNT_TERM;
            }
        }
#elif BY_INPUT
        ROLLED for (index_t step = pixel_item % COLUMN_ITEMS; step * STRIDE_X < s->x_shape[X]; step += COLUMN_ITEMS) {
            add_inputs(sums, x, dy + dy_row, s, plane, top, first_left, step);
            COUNT_TERM;
        }
#else
        const index_t clear_end = min(s->dy_shape[X], (s->x_shape[X] - first_left - reach + STRIDE_X - 1) / STRIDE_X);
        ROLLED for (index_t column = pixel_item % COLUMN_ITEMS; column < s->dy_shape[X]; column += COLUMN_ITEMS) {
            ROLLED for (; FOR_CPU && first_left + column * STRIDE_X >= 0 && column < clear_end; column += COLUMN_ITEMS) {
                add_pixels(sums, x, dy + dy_row, s, plane, top, first_left + column * STRIDE_X, column, true);
                COUNT_TERM;
            }
            if (column < s->dy_shape[X]) add_pixels(sums, x, dy + dy_row, s, plane, top, first_left + column * STRIDE_X, column, false);
            COUNT_TERM;
        }
#endif
    }

    if (LONG_SUMS) FOR_EACH_SUM sums[r][c][k] += totals[r][c][k];

    const int block_channels = CHANNEL_ITEMS * CHANNEL_LANES * ITEM_CHANNELS;
    FOR_EACH_SUM {
        real lanes[WIDTH];
        write_lanes(WIDTH, lanes, sums[r][c][k]);
        local real* share = shares + ((r * TAP_COLUMNS + c) * ITEM_CHANNELS + k) * CHANNEL_LANES * PITCH + item;
        UNROLL for (int lane = 0; lane < CHANNEL_LANES; lane++) share[lane * PITCH] = LANE_AXIS == X ? sum_lanes(sums[r][c][k]) : lanes[lane];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    partial += part * s->part_step;
    ROLLED for (uint weight = item; weight < TAP_ROWS * TAP_COLUMNS * block_channels; weight += GROUP_SIZE) {
        const uint tap = weight / block_channels, in_block = weight % block_channels, own_channels = CHANNEL_LANES * ITEM_CHANNELS;
        const local real* share = shares + (tap * own_channels + in_block % own_channels) * PITCH + in_block / own_channels;
        real sum = 0;
        for (int other = 0; other < PIXEL_ITEMS; other++) sum += share[other * CHANNEL_ITEMS];
        const index_t its_unit = first_unit + (int)(in_block / own_channels), r = tap_y + tap / TAP_COLUMNS, c = tap_x + tap % TAP_COLUMNS;
        index_t k = its_unit;
        const index_t its_source = first_source + take_digit(&k, s->unit_sources);
        k = k * (int)own_channels + (int)(in_block % own_channels);
        if (its_unit < s->units && r < s->taps[1] && c < s->taps[2])
            partial[k * s->channel_step + (((its_source * s->taps[0] + tap_z) * s->taps[1] + r) * s->taps[2] + c) * s->weight_step] = sum;
    }
}
