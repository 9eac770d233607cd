// Writes quantised weights in the order of matrix/quantized.cl, from one of three sources that lie row by row:
//
//     SOURCE_FLOATS   weights, which are rounded as GGUF's Q8_0 and Q4_0 round them
//     SOURCE_GGUF     blocks of  [ f16 scale | codes ].  8-bit codes are signed; a byte of 4-bit ones holds i and i + 16
//     SOURCE_NBITS    ONNX's codes, scales and zero points, each packed from the lowest bits up
//
// A work-item makes one block of one row. Neighbouring items have neighbouring rows, so stores coalesce, and each reads a
// run of its own. Padding gets a scale of 0, or the middle code.

// GGUF's codes come from a product and a sum that are each rounded.
#pragma OPENCL FP_CONTRACT OFF

// One block of the source.
typedef struct {
    const global SOURCE_TYPE* first;
    index_t length;
    float scale, inverse_scale;
} Source;

#if SOURCE_FLOATS
// A GPU's division may be off by a few bits, which would change some codes. Each step here corrects it by its remainder.
FUNCTION float exact_quotient(const float number, const float by) {
    float result = number / by;
    UNROLL for (int step = 0; step < 2; step++) result = isnormal(result) ? fma(fma(-result, by, number), 1 / by, result) : result;
    return result;
}

FUNCTION Source source_block(const global SOURCE_TYPE* source, const Sizes* s, const index_t row, const index_t block) {
    const index_t depth = block << s->block_shift, length = min(s->block, s->depth - depth);
    source += row * s->depth + depth;
    float extreme = LOAD(SOURCE_TYPE, 1, source);
    for (index_t at = 1; at < length; at++) {
        const float weight = LOAD(SOURCE_TYPE, 1, source + at);
        if (fabs(weight) > fabs(extreme) || isnan(weight)) extreme = weight;
    }
    const float scale = CODE_BITS == 8 ? exact_quotient(fabs(extreme), 127) : extreme * -0.125f;
    return (Source){source, length, scale, scale == 0 ? 0 : exact_quotient(1, scale)};
}

FUNCTION uint code_at(const Source* from, const index_t at) {
    const float steps = at < from->length ? LOAD(SOURCE_TYPE, 1, from->first + at) * from->inverse_scale : 0;
    return convert_uint_sat(fmin(CODE_BITS == 8 ? round(steps) + MIDDLE_CODE : steps + 8.5f, 2 * MIDDLE_CODE - 1));
}
#elif SOURCE_GGUF
FUNCTION Source source_block(const global uchar* source, const Sizes* s, const index_t row, const index_t block) {
    source += (row * s->row_scales + block) * (2 + s->block * CODE_BITS / 8);
    return (Source){source + 2, s->block, from_f16_1(upsample(source[1], source[0])), 0};
}

FUNCTION uint code_at(const Source* from, const index_t at) {
    const index_t bytes = from->length / 2;
    return CODE_BITS == 8 ? from->first[at] ^ MIDDLE_CODE : at < bytes ? from->first[at] % 16 : from->first[at - bytes] / 16;
}
#elif SOURCE_NBITS
FUNCTION uint packed_code(const global uchar* first, const index_t at) { return CODE_BITS == 8 ? first[at] : (first[at / 2] >> (at % 2 * 4)) % 16; }

FUNCTION Source source_block(const global uchar* source, const Sizes* s, const index_t row, const index_t block) {
    return (Source){source + (row * s->row_scales + block) * (s->block * CODE_BITS / 8), s->block, 0, 0};
}

FUNCTION uint code_at(const Source* from, const index_t at) { return packed_code(from->first, at); }
#else
#error "unknown source"
#endif

KERNEL quantized_write(INPUT(SOURCE_TYPE, source), INPUT(SCALE_TYPE, row_scales), INPUT(uchar, row_zero_points), OUTPUT(uint, codes),
                       OUTPUT(SCALE_TYPE, scales), OUTPUT(uchar, zero_points), const Sizes s) {
    OPEN(source), OPEN(row_scales), OPEN(row_zero_points), OPEN(codes), OPEN(scales), OPEN(zero_points);
    const index_t item = global_index();
    if (item >= s.items) return;
    index_t panel = item / PANEL_ROWS;
    const index_t block = take_digit(&panel, s.blocks), row = panel * PANEL_ROWS + item % PANEL_ROWS;
    const bool is_padding = row >= s.rows;
    const Source from = source_block(source, &s, is_padding ? 0 : row, block);
#if SOURCE_NBITS
    scales[item] = is_padding ? 0 : row_scales[row * s.row_scales + block];
    const index_t row_bytes = (s.row_scales * CODE_BITS + 7) / 8;
    if (HAS_ZERO_POINTS) zero_points[item] = is_padding ? MIDDLE_CODE : packed_code(row_zero_points + row * row_bytes, block);
#else
    STORE(SCALE_TYPE, 1, scales + item, is_padding ? 0 : from.scale);
#endif
    for (index_t at = 0; at < s.block; at += WORD_CODES) {
        uint word = 0;
        UNROLL for (int code = 0; code < WORD_CODES; code++) word |= (is_padding ? MIDDLE_CODE : code_at(&from, at + code)) << (code * CODE_BITS);
        codes[word_at(&s, row, (block << s.block_shift) + at)] = word;
    }
}
