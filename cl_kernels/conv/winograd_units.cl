// What every Winograd transform shares: out = DOWN in ACROSS^T for each tile and channel, between an image and the
// transformed domain. A filter is an image of one tile. The products between the transforms run on the matrix core.
//
// DOWN          a matrix of OUT_ROWS x IN_ROWS; its zeros cost nothing
// ACROSS        likewise, of OUT_COLUMNS x IN_COLUMNS
//
// The domain is [element of the tile][panel of channels][tile][channel in the panel]. A unit of work is one tile of
// WIDTH channels. Units, and so neighbouring work-items, run through `inner_vectors` of channels, then the tiles, then
// the other channels. With channels last that is all channels, in one panel; with channels first on a GPU it is one,
// and so is a panel. Either way, neighbouring items touch neighbouring addresses in the domain.
// Tiles past the last image, and channels past the last, are zeros in the domain.

#define IMAGE 0
#define CHANNEL 1
#define ROW 2
#define COLUMN 3

typedef struct {
    index_t image, channel, row, column, in_slice, in_domain;
} Unit;

FUNCTION Unit unit_at(const Sizes* s, index_t number) {
    const index_t inner = take_digit(&number, s->inner_vectors), in_slice = take_digit(&number, s->tiles);
    index_t tile = s->first_tile + in_slice, panel = (number * s->inner_vectors.value + inner) * WIDTH;
    Unit unit;
    unit.channel = panel;
    unit.in_slice = in_slice;
    unit.column = take_digit(&tile, s->tiles_across) * s->step[1];
    unit.row = take_digit(&tile, s->tiles_down) * s->step[0];
    unit.image = tile;
    const index_t in_panel = take_digit(&panel, s->panel_channels);
    unit.in_domain = panel * s->panel_stride + in_slice * s->panel_channels.value + in_panel;
    return unit;
}

// The image's channels from this unit's on.
FUNCTION index_t channels_from(const Sizes* s, const Unit unit) {
    return FOR_CPU || unit.image < s->shape[IMAGE] ? s->shape[CHANNEL] - unit.channel : 0;
}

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
