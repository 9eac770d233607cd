// Reads the input for the direct kernels, whose vectors and neighbouring work-items lie along whichever axis is
// contiguous in memory.
//
// LANE_AXIS    X for channels first. For channels last, GROUP in a depthwise convolution, and else CHANNEL: the output
//              channels of one group, which all read the same input
// STRIDE_X     the convolution's stride along x

// The axes of the input and the result. The filter's are [GROUP, CHANNEL, SOURCE_CHANNEL, Z, Y, X], from 0.
#define IMAGE 0
#define GROUP 1
#define CHANNEL 2
#define Z 3
#define Y 4
#define X 5
#define FILTER_GROUP 0
#define FILTER_CHANNEL 1
#define FILTER_SOURCE 2

#define LANES(axis) (LANE_AXIS == (axis) ? WIDTH : 1)
#define X_STRIDE(s) (LANES(X) > 1 ? 1 : (s)->x_stride[X])
#define IS_INSIDE(s, axis, at) ((uindex_t)(at) < (uindex_t)(s)->x_shape[axis])

typedef VECTOR(real, 2) RealPair;

DEFINE_LOAD_SPACED(load_spaced_input, DATA)

// Whether `load_input` may be quick for the columns from `left` to `right`, in rows at offsets from `low` to `high`.
// Vectors along x must stay inside the tensor; any others must stay out of the padding.
FUNCTION bool is_quick(const Sizes* s, const index_t left, const index_t right, const index_t low, const index_t high) {
    if (!FOR_CPU) return false;
    if (LANES(X) > 1) return low + left >= 0 && high + right + WIDTH * STRIDE_X <= s->x_span;
    return left >= 0 && right < s->x_shape[X];
}

// The input from `column` on in the row at offset `row`, with zeros for padding and for lanes along x that are not
// `wanted`. `quick` must be a constant.
FUNCTION realv load_input(const global DATA* x, const Sizes* s, const index_t row, const index_t column,
                          const indexv wanted, const bool quick) {
    const global DATA* first = x + row + column * X_STRIDE(s);
#if LANES(X) > 1
    if (quick) {
        const indexv at = column + LANE_NUMBERS * STRIDE_X;
        const realv lanes = STRIDE_X == 1 ? LOAD(DATA, WIDTH, first) : STRIDE_X == 2 ? LOAD_EVEN(DATA, first) : load_spaced_input(first, STRIDE_X);
        return CHOOSE(wanted & (at >= 0) & (at < s->x_shape[X]), lanes, (realv)0);
    }
    real lanes[WIDTH];
    ROLLED for (int lane = 0; lane < WIDTH; lane++)
        lanes[lane] = IS_INSIDE(s, X, column + lane * STRIDE_X) ? LOAD(DATA, 1, first + lane * STRIDE_X) : 0;
    return CHOOSE(wanted, read_lanes(WIDTH, lanes), (realv)0);
#else
    if (!quick && !IS_INSIDE(s, X, column)) return 0;
#if LANE_AXIS != GROUP
    return LOAD(DATA, 1, first);
#elif INPUT_ALIGNED
    return LOAD_ALIGNED(DATA, WIDTH, first);
#else
    return LOAD(DATA, WIDTH, first);
#endif
#endif
}
