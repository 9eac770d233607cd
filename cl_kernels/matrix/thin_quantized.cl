// One step of a thin product whose large factor is quantised, for both schedules: CODE_LANES rows by DEPTH_LANES depths,
// which are within one block.
//
//                   lanes: rows
//     word 0      [ w  w  w  w ]  x  factors 0 .. 7    \
//     word 1      [ w  w  w  w ]  x  factors 8 .. 15   /  x scales  -->  sums, for each column

// With few columns it costs less to scale each column's sum than each weight.
#define SCALES_LAST (THIN_COLUMNS <= 2)
// How far ahead a CPU asks for the codes. Panels follow one another, so this runs on into the next item's.
#define WORDS_AHEAD 1024

// The step's part of the other factor. A GPU reads each number from its slice when it is needed, which spares registers.
#if GROUP_SIZE == 1
typedef real (*Factors)[DEPTH_LANES];
#define FACTOR(column, depth) factors[column][depth]
#else
typedef const local real* Factors;
FUNCTION int slice_row(const uint column, const uint lane);
#define FACTOR(column, depth) factors[slice_row(column, depth)]
#endif

FUNCTION void add_quantized(weightv* sums, const Weights* weights, const Sizes* s, const index_t row, const index_t depth,
                            Factors factors) {
    const index_t block = block_at(s, row, depth), first_word = word_at(s, row, depth);
    const weightv scales = load_scales(weights, block), zero_points = load_zero_points(weights, block);
    weightv own[THIN_COLUMNS];
    UNROLL for (int c = 0; c < THIN_COLUMNS; c++) own[c] = SCALES_LAST ? (weightv)0 : sums[c];
    UNROLL for (int word = 0; word < DEPTH_LANES / WORD_CODES; word++) {
        PREFETCH_NEAR(weights->words + first_word + word * PANEL_ROWS + WORDS_AHEAD);
        const wordv words = load_codes(weights, first_word + word * PANEL_ROWS);
        UNROLL for (int code = 0; code < WORD_CODES; code++) {
            const weightv weight = SCALES_LAST ? centred(words, code, zero_points) : centred(words, code, zero_points) * scales;
            UNROLL for (int c = 0; c < THIN_COLUMNS; c++) own[c] += weight * FACTOR(c, word * WORD_CODES + code);
        }
    }
    PREFETCH_NEAR(weights->scales + block + (WORDS_AHEAD * WORD_CODES >> s->block_shift));
    UNROLL for (int c = 0; c < THIN_COLUMNS; c++) sums[c] = SCALES_LAST ? sums[c] + own[c] * scales : own[c];
}
