// What the pooling kernels share: the windows' geometry, loads and stores, and the split of work.
//
// Both layouts are [planes, depth, height, width, channels]; channels-first has one channel and many planes.
// Axes 0, 1 and 2 are depth, height and width. The window's sizes are compile-time constants.
//
// AXES          how many spatial axes there are; the leading ones have size 1
// IS_MAX        whether this is max pooling, and not an average
// ADAPTIVE      whether each window follows from the input's and the output's sizes
// UNIFORM       whether every window of an average has the same divisor
// COUNTS_PADDING  whether an average's divisor counts the padding
// COLUMN_LANES  whether a vector's lanes are neighbouring columns; if not, they are channels
// ALIGNED       whether vectors of channels are aligned
// COMPENSATED   whether sums are long enough to need it
// INDEX         the storage type of max pooling's indices
// TAPS          UNROLL for small windows, and ROLLED for large ones
//
// A cell is one column of the output, or in the backward pass a few of the input. Tiled (GROUP_SIZE > 1): a work-item
// takes one vector of channels of one cell, and overlapping windows meet in the cache. With channels last every access
// coalesces. With channels first, neighbouring items are a stride apart in the input: each access there uses that part
// of its sectors, and the next tap's finds the rest in the cache. Vector (GROUP_SIZE 1): a work-item takes `run` whole rows.

typedef struct {
    int first, count;
} Span;

typedef struct {
    index_t plane, channel;
    int at[3];
} Cell;

FUNCTION bool is_real_axis(const int axis) { return axis >= 3 - AXES; }
FUNCTION int input_size(const int axis, const Sizes* s) { return is_real_axis(axis) ? s->input[axis].value : 1; }
FUNCTION int output_size(const int axis, const Sizes* s) { return is_real_axis(axis) ? s->output[axis].value : 1; }
FUNCTION bool within(int index, int size) { return (uint)index < (uint)size; }

// Position `at` of `from` equal steps, as the positions of `to` steps that it touches.
FUNCTION Span rescale(index_t at, Divisor from, index_t to) {
    const int first = quotient(at * to, from);
    const Span span = {first, (int)quotient((at + 1) * to + from.value - 1, from) - first};
    return span;
}

// The taps of output `at`, padding included.
FUNCTION Span window(const int axis, int at, const Sizes* s) {
    const Span span = {at * (int)s->stride[axis] - (int)s->padding[axis], (int)s->taps[axis]};
    return ADAPTIVE && is_real_axis(axis) ? rescale(at, s->output[axis], s->input[axis].value) : span;
}

// The outputs whose windows stretch over input `at`.
FUNCTION Span covering(const int axis, int at, const Sizes* s) {
    if (ADAPTIVE && is_real_axis(axis)) return rescale(at, s->input[axis], s->output[axis].value);
    const int stride = s->stride[axis], padded = at + s->padding[axis], reach = (s->taps[axis] - 1) * s->dilation[axis];
    const int first = (uint)max(padded - reach + stride - 1, 0) / stride;
    const Span span = {first, min((int)((uint)padded / stride) + 1, output_size(axis, s)) - first};
    return span;
}

// One axis's factor of the divisor of the average at `at`.
FUNCTION realv divisor(const int axis, int at, const Sizes* s) {
    const Span span = window(axis, at, s);
    if (UNIFORM || ADAPTIVE) return (real)span.count;
    const int border = COUNTS_PADDING ? s->padding[axis] : 0;
    const intv first = span.first + (COLUMN_LANES && axis == 2 ? LANE_NUMBERS * (int)s->stride[2] : (intv)0);
    const intv count = min(first + span.count, (intv)(input_size(axis, s) + border)) - max(first, (intv)(-border));
    return CONVERT(real, WIDTH, max(count, (intv)1));
}

// A GPU loads a tap outside the tensor from its start and discards it, since loads in branches would not overlap.
#define SKIPS (GROUP_SIZE == 1)

#if ALIGNED
#define LOAD_VECTOR(pointer) LOAD_ALIGNED(DATA, WIDTH, pointer)
#define STORE_VECTOR(pointer, value) STORE_ALIGNED(DATA, WIDTH, pointer, value)
#define LOAD_INDICES(pointer) CONVERT(int, WIDTH, whole_vector(INDEX, WIDTH, pointer))
#define STORE_INDICES(pointer, value) (whole_vector(INDEX, WIDTH, pointer) = CONVERT(INDEX, WIDTH, value))
#else
#define LOAD_VECTOR(pointer) LOAD(DATA, WIDTH, pointer)
#define STORE_VECTOR(pointer, value) STORE(DATA, WIDTH, pointer, value)
#define LOAD_INDICES(pointer) CONVERT(int, WIDTH, read_lanes(WIDTH, pointer))
#define STORE_INDICES(pointer, value) write_lanes(WIDTH, pointer, CONVERT(INDEX, WIDTH, value))
#endif

FUNCTION void add_term(realv* sum, realv* excess, const realv term) {
    if (COMPENSATED) add_compensated(sum, excess, term);
    else *sum += term;
}

// Sets `into` to the lanes that are `step` apart from element `at`. Column lanes may hang over either end of a row,
// and the caller masks those; only `near_ends` of the whole tensor must they not be read.
#define READ_COLUMNS(into, type, at, step, vector_at, element_at)                                           \
    if (near_ends) {                                                                                        \
        type each[WIDTH];                                                                                   \
        ROLLED for (int i = 0; i < WIDTH; i++) {                                                            \
            each[i] = at + i * step >= 0 && at + i * step < s->readable ? element_at(at + i * step) : 0;    \
        }                                                                                                   \
        into = read_lanes(WIDTH, each);                                                                     \
    } else {                                                                                                \
        into = vector_at(at);                                                                               \
        if (step == 2) into = (VECTOR(type, WIDTH))(into.even, vector_at(at + WIDTH).even);                 \
    }

// All ones in the lanes that are outside a row. Compilers keep this in a register, but repack a comparison's result.
FUNCTION intv outside(intv columns, int size) { return clamp(min(columns, size - 1 - columns), (intv)(-1), (intv)0); }

FUNCTION realv masked(realv value, intv is_outside, float padding) {
    return JOIN(as_float, WIDTH)((JOIN(as_int, WIDTH)(value) & ~is_outside) | (is_outside & as_int(padding)));
}

FUNCTION Cell row_cell(index_t row, const Sizes* s) {
    Cell cell = {0, 0, {0, 0, 0}};
    if (is_real_axis(1)) cell.at[1] = take_digit(&row, s->written[1]);
    if (is_real_axis(0)) cell.at[0] = take_digit(&row, s->written[0]);
    cell.plane = row;
    return cell;
}

// Runs VISIT on each `cell` of this work-item, with `near_ends` a constant, so that the usual loop has no checks.
#if GROUP_SIZE == 1
// A last vector overlaps the one before it rather than pass the end.
#define EACH_IN_ROW(VISIT, is_near)                                                                         \
    ROLLED for (int column = 0; column < cells; column += lanes) {                                          \
        const bool near_ends = is_near;                                                                     \
        cell.at[2] = COLUMN_LANES ? min(column, cells - lanes) : column;                                    \
        ROLLED for (index_t channel = 0; channel < s.channels; channel += WIDTH) {                          \
            cell.channel = COLUMN_LANES ? 0 : min(channel, s.channels - WIDTH);                             \
            VISIT;                                                                                          \
        }                                                                                                   \
    }
#define EACH_CELL(VISIT)                                                                                    \
    for (index_t row = group_index() * s.run; row < min((group_index() + 1) * s.run, s.rows); row++) {      \
        Cell cell = row_cell(row, &s);                                                                      \
        const int cells = s.cells.value, lanes = COLUMN_LANES ? WIDTH : 1;                                  \
        if (COLUMN_LANES && is_near_ends(cell, &s)) EACH_IN_ROW(VISIT, true) else EACH_IN_ROW(VISIT, false) \
    }
#else
#define EACH_CELL(VISIT)                                                                                    \
    index_t row = global_index();                                                                           \
    const index_t channel = take_digit(&row, s.vectors) * WIDTH, column = take_digit(&row, s.cells);        \
    if (row < s.rows) {                                                                                     \
        Cell cell = row_cell(row, &s);                                                                      \
        const bool near_ends = false;                                                                       \
        cell.channel = channel;                                                                             \
        cell.at[2] = column;                                                                                \
        VISIT;                                                                                              \
    }
#endif

FUNCTION index_t input_offset(Cell cell, int d, int h, int w, const Sizes* s) {
    const index_t row = (cell.plane * input_size(0, s) + d) * input_size(1, s) + h;
    return (row * input_size(2, s) + w) * s->channels + cell.channel;
}

FUNCTION index_t output_offset(Cell cell, int d, int h, int w, const Sizes* s) {
    const index_t row = (cell.plane * output_size(0, s) + d) * output_size(1, s) + h;
    return (row * output_size(2, s) + w) * s->channels + cell.channel;
}

// What `indices` holds: an input's row-major position within its plane.
FUNCTION int input_position(int d, int h, int w, const Sizes* s) {
    return (d * input_size(1, s) + h) * input_size(2, s) + w;
}
