// Quantised weights, [rows, depth]: weight = (code - zero point) * scale, with a scale for each block of a row.
//
// They lie in panels of 32 rows. A word holds neighbouring depths of one row, the first in its lowest bits, and
// neighbouring words belong to neighbouring rows. So whatever takes rows side by side (a vector's lanes, or a warp's items)
// reads contiguous memory, for the codes and for the scales, however shallow its slice is.
//
//                  rows 0 .. 31                           rows 32 .. 63
//     codes    [ w w w w ... w ]  depths 0 to 7       [ w w w w ... w ]       `row_words` lines in each panel
//              [ w w w w ... w ]  depths 8 to 15      [ w w w w ... w ]
//     scales   [ s s s s ... s ]  block 0             [ s s s s ... s ]       `row_scales` lines; zero points likewise
//
// Rows are padded to whole panels, and the depth to whole blocks, so reads need no check within those.
//
// CODE_BITS         4 or 8
// SCALE_TYPE        the storage type of the scales
// HAS_ZERO_POINTS   whether each block has its own; if not, it is MIDDLE_CODE
// CODE_LANES        the neighbouring rows that are read together

#define PANEL_ROWS 32
#define WORD_CODES (32 / CODE_BITS)
#define MIDDLE_CODE (1 << (CODE_BITS - 1))
#define wordv VECTOR(uint, CODE_LANES)
#define weightv VECTOR(float, CODE_LANES)

#define SCALE_PARAMETERS INPUT(SCALE_TYPE, scales), INPUT(uchar, zero_points)
// `codes` must have been opened.
#define OPEN_WEIGHTS(codes) ((Weights){(const global uint*)(codes), OPEN(scales), OPEN(zero_points)})

typedef struct {
    const global uint* words;
    const global SCALE_TYPE* scales;
    const global uchar* zero_points;
} Weights;

FUNCTION index_t word_at(const Sizes* s, const uindex_t row, const uindex_t depth) {
    return (row / PANEL_ROWS * s->row_words + depth / WORD_CODES) * PANEL_ROWS + row % PANEL_ROWS;
}

FUNCTION index_t block_at(const Sizes* s, const uindex_t row, const uindex_t depth) {
    return (row / PANEL_ROWS * s->row_scales + (depth >> s->block_shift)) * PANEL_ROWS + row % PANEL_ROWS;
}

// Past the edge, the last rows are read again, and their results are never stored.
FUNCTION index_t padded_row(const Sizes* s, const index_t row) { return min(row, s->padded_rows - CODE_LANES); }

// Tensors are aligned to 16 bytes, which is all that a GPU loads at once.
#if CODE_LANES <= 4
FUNCTION wordv load_codes(const Weights* from, const index_t at) { return whole_vector(uint, CODE_LANES, from->words + at); }
FUNCTION weightv load_scales(const Weights* from, const index_t at) { return LOAD_ALIGNED(SCALE_TYPE, CODE_LANES, from->scales + at); }
#define read_zero_points(pointer) whole_vector(uchar, CODE_LANES, pointer)
#else
FUNCTION wordv load_codes(const Weights* from, const index_t at) {
#if FOR_CPU && defined(__clang__)
    typedef wordv __attribute__((aligned(4))) Loose;
    return *(const global Loose*)(from->words + at);
#else
    return read_lanes(CODE_LANES, from->words + at);
#endif
}
FUNCTION weightv load_scales(const Weights* from, const index_t at) { return LOAD(SCALE_TYPE, CODE_LANES, from->scales + at); }
#define read_zero_points(pointer) read_lanes(CODE_LANES, pointer)
#endif

FUNCTION weightv load_zero_points(const Weights* from, const index_t at) {
    return HAS_ZERO_POINTS ? CONVERT(float, CODE_LANES, read_zero_points(from->zero_points + at)) : (weightv)MIDDLE_CODE;
}

// Code `number` of each word less its zero point, exactly. `number` must be a constant.
//
// Converting an integer is slow on a GPU. So the code stays where it is in the word, under the exponent of a power of two
// at which its lowest bit is worth 1, and that power is subtracted with the zero point.
FUNCTION weightv centred(const wordv words, const int number, const weightv zero_points) {
    const uint skipped = number * CODE_BITS / 16 * 16, place = number * CODE_BITS % 16, power = (150 - place) << 23;
    const wordv raised = ((words >> skipped) & (((1u << CODE_BITS) - 1) << place)) | power;
    return REINTERPRET(float, CODE_LANES, raised) - (as_float(power) + zero_points);
}
