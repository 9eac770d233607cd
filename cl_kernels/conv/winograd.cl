// Every Winograd transform: out = DOWN in ACROSS^T for each tile and channel, between an image and the transformed domain.
// A filter is an image of one tile. The products between the transforms run on the matrix core.
//
// DOWN          a matrix of OUT_ROWS x IN_ROWS; its zeros cost nothing
// ACROSS        likewise, of OUT_COLUMNS x IN_COLUMNS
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

// A tile's elements are more streams than a CPU's prefetcher follows. This is the distance to the unit to ask for.
#define AHEAD (s->inner_vectors.value * WIDTH == s->panel_channels.value ? 32 : 2 * s->panel_channels.value)

typedef struct {
    index_t image, channel, row, column, in_domain;
} Unit;

FUNCTION Unit unit_at(const Sizes* s, index_t number) {
    const index_t inner = take_digit(&number, s->inner_vectors), in_slice = take_digit(&number, s->tiles);
    index_t tile = s->first_tile + in_slice, panel = (number * s->inner_vectors.value + inner) * WIDTH;
    Unit unit;
    unit.channel = panel;
    unit.column = take_digit(&tile, s->tiles_across) * s->step[1];
    unit.row = take_digit(&tile, s->tiles_down) * s->step[0];
    unit.image = tile;
    const index_t in_panel = take_digit(&panel, s->panel_channels);
    unit.in_domain = panel * s->panel_stride + in_slice * s->panel_channels.value + in_panel;
    return unit;
}

#define FOR_EACH_UNIT(s, number) \
    for (index_t number = global_index() * s->item_units, end = min(number + s->item_units, s->units); number < end; number++)

// One row of a matrix times the values that are `stride` apart. Adding to -0 is exact, so the compiler drops it.
#define DEFINE_COMBINATION(name, elements, rows, columns)                         \
    FUNCTION realv name(const int row, const realv* values, const int stride) {   \
        const real matrix[rows][columns] = elements;                              \
        realv sum = -0.0f;                                                        \
        UNROLL for (int i = 0; i < columns; i++)                                  \
            if (matrix[row][i] != 0) sum += matrix[row][i] * values[i * stride];  \
        return sum;                                                               \
    }
DEFINE_COMBINATION(down, DOWN, OUT_ROWS, IN_ROWS)
DEFINE_COMBINATION(across, ACROSS, OUT_COLUMNS, IN_COLUMNS)

#ifdef SOURCE
DEFINE_LOAD_SPACED(load_spaced, SOURCE)

FUNCTION realv load_channels(const global SOURCE* first, const index_t stride, const index_t channels) {
    if (WIDTH == 1 || channels >= WIDTH) return CONTIGUOUS ? LOAD(SOURCE, WIDTH, first) : load_spaced(first, stride);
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
        realv half_done[IN_ROWS * OUT_COLUMNS];
        const bool is_clear = FOR_CPU && channels >= WIDTH && left >= 0 && left + IN_COLUMNS <= s->shape[COLUMN];
        ROLLED_ON_CPU for (int r = 0; r < IN_ROWS; r++) {
            const bool has_row = (uindex_t)(top + r) < (uindex_t)s->shape[ROW] && channels > 0;
            const global SOURCE* row = image + first + (top + r) * s->stride[ROW];
            realv line[IN_COLUMNS], edge[IN_COLUMNS];
            if (is_clear && has_row) {
                UNROLL for (int c = 0; c < IN_COLUMNS; c++) line[c] = load_channels(row + c * s->stride[COLUMN], s->stride[CHANNEL], WIDTH);
            } else {
                ROLLED_ON_CPU for (int c = 0; c < IN_COLUMNS; c++) {
                    const bool inside = has_row && (uindex_t)(left + c) < (uindex_t)s->shape[COLUMN];
                    edge[c] = inside ? load_channels(row + c * s->stride[COLUMN], s->stride[CHANNEL], channels) : (realv)0;
                }
                UNROLL for (int c = 0; c < IN_COLUMNS; c++) line[c] = edge[c];
            }
            UNROLL for (int c = 0; c < OUT_COLUMNS; c++) half_done[r * OUT_COLUMNS + c] = across(c, line, 1);
        }
        ROLLED_ON_CPU for (int c = 0; c < OUT_COLUMNS; c++) {
            UNROLL for (int r = 0; r < OUT_ROWS; r++) {
                global real* element = domain + unit.in_domain + (r * OUT_COLUMNS + c) * s->element_stride;
                PREFETCH(element + AHEAD);
                *(global realv*)element = down(r, half_done + c, OUT_COLUMNS);
            }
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
        realv half_done[OUT_ROWS * IN_COLUMNS];
        ROLLED_ON_CPU for (int c = 0; c < IN_COLUMNS; c++) {
            realv line[IN_ROWS];
            UNROLL for (int r = 0; r < IN_ROWS; r++) {
                const global real* element = domain + unit.in_domain + (r * IN_COLUMNS + c) * s->element_stride;
                PREFETCH(element + AHEAD);
                line[r] = *(const global realv*)element;
            }
            UNROLL for (int r = 0; r < OUT_ROWS; r++) half_done[r * IN_COLUMNS + c] = down(r, line, 1);
        }
        const Spot corner = moved(moved(ORIGIN, s, IMAGE, unit.image), s, CHANNEL, unit.channel);
        ROLLED_ON_CPU for (int r = 0; r < OUT_ROWS; r++) {
            UNROLL for (int c = 0; c < OUT_COLUMNS; c++) {
                if (unit.row + r >= s->shape[ROW] || unit.column + c >= s->shape[COLUMN]) continue;
                const Spot spot = moved(moved(corner, s, ROW, unit.row + r), s, COLUMN, unit.column + c);
                finish_along(&results, s, spot, CHANNEL, RESULT_RUNS, channels, across(c, half_done + r * IN_COLUMNS, 1));
            }
        }
    }
}
#endif
