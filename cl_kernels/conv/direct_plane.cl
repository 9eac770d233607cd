// Adds one plane of one source channel to the sums of a unit of direct.cl. This form loads a tap for every multiply-add,
// which costs a CPU nothing; direct_kept_taps.cl has the one for GPUs.
//
// TAPS_Y, TAPS_X, STRIDE_Y, DILATION_X    the filter's shape. With ITEM_ROWS over 1, the dilation along y is 1
// FILTER, FILTER_CONTIGUOUS               the filter's storage type, and whether it is contiguous along the lanes
// FILTER_ALIGNED                          whether those vectors are aligned
// KEEPS_TAPS                              whether the other form is used

#define SHARES_ROWS (ITEM_ROWS > 1 && !STACKS_IMAGES)
#define INPUT_ROWS (!SHARES_ROWS ? TAPS_Y : (ITEM_ROWS - 1) * STRIDE_Y + TAPS_Y)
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

// Where a plane starts in the input, the patch's corner in it, and how many images follow this one.
typedef struct {
    index_t plane, top, left, later_images;
} Patch;

#if !KEEPS_TAPS
FUNCTION void add_plane(realv (*sums)[ITEM_CHANNELS][ITEM_COLUMNS], const global DATA* x, const global FILTER* w,
                        const Sizes* s, const Patch patch, const bool quick) {
    const index_t plane = patch.plane, top = patch.top, left = patch.left;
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
}
#endif
