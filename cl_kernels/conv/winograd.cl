// Every Winograd transform: out = M in M^T for each tile and channel, between an image and the transformed domain.
// A filter is an image of one 3 x 3 tile. The products between the transforms run on the matrix core.
//
// MATRIX        M, as OUT_SIDE rows of IN_SIDE; its zeros cost nothing
// STEP          the distance between neighbouring tiles of the image
// CONTIGUOUS    whether the image's channels are neighbours in memory
// RESULT_RUNS   the same for every tensor of the epilogue
//
// The domain is [element of the tile][panel of channels][tile][channel in the panel]. A unit of work is one tile of
// WIDTH channels. Units, and so neighbouring work-items, run through `inner_vectors` of channels, then the tiles, then
// the other channels. With channels last that is all channels, in one panel; with channels first on a GPU it is one,
// and so is a panel. Either way, neighbouring items touch neighbouring addresses on both sides.

#define IMAGE 0
#define CHANNEL 1
#define ROW 2
#define COLUMN 3

typedef struct {
    index_t image, channel, row, column, in_domain;
} Unit;

FUNCTION Unit unit_at(const Sizes* s, index_t number) {
    const index_t inner = take_digit(&number, s->inner_vectors), in_slice = take_digit(&number, s->tiles);
    index_t tile = s->first_tile + in_slice, panel = (number * s->inner_vectors.value + inner) * WIDTH;
    Unit unit;
    unit.channel = panel;
    unit.column = take_digit(&tile, s->tiles_across) * STEP;
    unit.row = take_digit(&tile, s->tiles_down) * STEP;
    unit.image = tile;
    const index_t in_panel = take_digit(&panel, s->panel_channels);
    unit.in_domain = panel * s->panel_stride + in_slice * s->panel_channels.value + in_panel;
    return unit;
}

#define FOR_EACH_UNIT(s, number) \
    for (index_t number = global_index() * s->item_units, end = min(number + s->item_units, s->units); number < end; number++)

// Row `row` of M times the values that are `stride` apart. Adding to -0 is exact, so the compiler drops it.
FUNCTION realv combination(const int row, const realv* values, const int stride) {
    const real matrix[OUT_SIDE][IN_SIDE] = MATRIX;
    realv sum = -0.0f;
    UNROLL for (int i = 0; i < IN_SIDE; i++)
        if (matrix[row][i] != 0) sum += matrix[row][i] * values[i * stride];
    return sum;
}

#ifdef SOURCE
DEFINE_LOAD_SPACED(load_spaced, SOURCE)

FUNCTION realv load_channels(const global SOURCE* first, const index_t stride, const bool whole, const index_t channels) {
    if (WIDTH == 1 || whole) return CONTIGUOUS ? LOAD(SOURCE, WIDTH, first) : load_spaced(first, stride);
    real lanes[WIDTH];
    ROLLED for (int lane = 0; lane < WIDTH; lane++) lanes[lane] = lane < channels ? LOAD(SOURCE, 1, first + lane * stride) : 0;
    return read_lanes(WIDTH, lanes);
}

KERNEL winograd_into(INPUT(SOURCE, image), OUTPUT(real, domain), const Sizes given) {
    const Sizes sizes = known(given), *s = &sizes;
    OPEN(image);
    OPEN(domain);
    FOR_EACH_UNIT(s, number) {
        const Unit unit = unit_at(s, number);
        const index_t top = unit.row + s->corner[0], left = unit.column + s->corner[1];
        const index_t channels = s->shape[CHANNEL] - unit.channel;
        const index_t first = unit.image * s->stride[IMAGE] + unit.channel * s->stride[CHANNEL] + left * s->stride[COLUMN];
        realv half_done[IN_SIDE * OUT_SIDE];
        ROLLED_ON_CPU for (int r = 0; r < IN_SIDE; r++) {
            const bool has_row = (uindex_t)(top + r) < (uindex_t)s->shape[ROW] && channels > 0;
            const index_t row = first + (top + r) * s->stride[ROW];
            realv line[IN_SIDE];
            UNROLL for (int c = 0; c < IN_SIDE; c++) {
                line[c] = 0;
                if (has_row && (uindex_t)(left + c) < (uindex_t)s->shape[COLUMN])
                    line[c] = load_channels(image + row + c * s->stride[COLUMN], s->stride[CHANNEL], channels >= WIDTH, channels);
            }
            UNROLL for (int c = 0; c < OUT_SIDE; c++) half_done[r * OUT_SIDE + c] = combination(c, line, 1);
        }
        ROLLED_ON_CPU for (int c = 0; c < OUT_SIDE; c++) {
            UNROLL for (int r = 0; r < OUT_SIDE; r++)
                *(global realv*)(domain + unit.in_domain + (r * OUT_SIDE + c) * s->element_stride) = combination(r, half_done + c, OUT_SIDE);
        }
    }
}
#else
KERNEL winograd_out_of(INPUT(real, domain), RESULT_PARAMETERS, const Sizes given) {
    const Sizes sizes = known(given), *s = &sizes;
    const Results results = OPEN_RESULTS;
    OPEN(domain);
    FOR_EACH_UNIT(s, number) {
        const Unit unit = unit_at(s, number);
        const index_t channels = s->shape[CHANNEL] - unit.channel;
        if (channels <= 0) continue;
        realv half_done[OUT_SIDE * IN_SIDE];
        ROLLED_ON_CPU for (int c = 0; c < IN_SIDE; c++) {
            realv line[IN_SIDE];
            UNROLL for (int r = 0; r < IN_SIDE; r++)
                line[r] = *(const global realv*)(domain + unit.in_domain + (r * IN_SIDE + c) * s->element_stride);
            UNROLL for (int r = 0; r < OUT_SIDE; r++) half_done[r * IN_SIDE + c] = combination(r, line, 1);
        }
        const Spot corner = moved(moved(ORIGIN, s, IMAGE, unit.image), s, CHANNEL, unit.channel);
        ROLLED_ON_CPU for (int r = 0; r < OUT_SIDE; r++) {
            UNROLL for (int c = 0; c < OUT_SIDE; c++) {
                if (unit.row + r >= s->shape[ROW] || unit.column + c >= s->shape[COLUMN]) continue;
                const Spot spot = moved(moved(corner, s, ROW, unit.row + r), s, COLUMN, unit.column + c);
                finish_along(&results, s, spot, CHANNEL, RESULT_RUNS, channels, combination(c, half_done + r * IN_SIDE, 1));
            }
        }
    }
}
#endif
