// y[pick, depth] = weights[indices[pick], depth], from the codes of matrix/quantized.cl. An index out of range is reported
// and never followed; its row is NaN.
//
// A work-item makes four neighbouring results, so stores coalesce. A row's words are a panel's width apart, so each load
// takes a sector of its own: the order is the products', which read all the rows where this reads a few.
//
// HAS_INDICES   whether there are any. If not, pick i is row i
// INDEX         their type
// ALIGNED       whether every four results are an aligned vector

KERNEL quantized_embedding(INPUT(uint, codes), SCALE_PARAMETERS, INPUT(INDEX, indices), OUTPUT(DATA, y), OUTPUT(long, fault),
                           const Sizes s) {
    OPEN(codes), OPEN(indices), OPEN(y), OPEN(fault);
    const Weights weights = OPEN_WEIGHTS(codes);
    index_t pick = global_index();
    if (pick >= s.items) return;
    const index_t depth = 4 * take_digit(&pick, s.row_items);
    const long index = HAS_INDICES ? indices[pick] : pick;
    const bool is_valid = (ulong)index < (ulong)s.rows;
    if (HAS_INDICES && !is_valid && depth == 0) fault[0] = 1, fault[1] = index;

    const index_t row = is_valid ? index : 0, block = block_at(&s, row, depth);
    const uint word = load_codes(&weights, word_at(&s, row, depth)) >> ((uint)depth % WORD_CODES * CODE_BITS);
    const float scale = is_valid ? load_scales(&weights, block) : NAN, zero = load_zero_points(&weights, block);
    float4 values = scale * (float4)(centred(word, 0, zero), centred(word, 1, zero), centred(word, 2, zero), centred(word, 3, zero));
    y += pick * s.depth;
#if ALIGNED
    STORE_ALIGNED(DATA, 4, y + depth, values);
#else
    for (index_t at = depth; at < min(depth + 4, s.depth); at++, values = values.yzwx) STORE(DATA, 1, y + at, values.x);
#endif
}
