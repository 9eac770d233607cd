// Adds up dq from the parts that a single backward pass leaves, in a fixed order.
//
//     keys      [ part 0 | part 1 | part 2 | part 0 | part 1 | ...      blocks of `block_rows`, dealt out in turn
//     parts     [part][batch][key head][position][head of that key head][part_depth]
//
// A part has no row for a query that sees none of its keys. One item makes one element, and neighbours take neighbouring
// elements of a row, so accesses coalesce.

KERNEL attention_add_parts(INPUT(float, parts), OUTPUT(DATA, dq), const float scale, const Sizes s) {
    OPEN(parts), OPEN(dq);
    index_t number = global_index();
    const index_t depth = take_digit(&number, s.depth), query = number;
    if (query >= s.queries) return;
    const index_t member = take_digit(&number, s.sharing), position = take_digit(&number, s.positions);
    const index_t head = take_digit(&number, s.key_heads) * s.sharing.value + member;

    float sum = 0;
    for (index_t part = 0; part < s.parts && part * s.block_rows < position + s.reach; part++)
        sum += parts[(part * s.queries + query) * s.part_depth + depth];
    global DATA* target = dq + number * s.strides[0] + head * s.strides[1] + position * s.strides[2] + depth;
    // As in `slope_scale`, a lone key gives exactly 0.
    STORE(DATA, 1, target, sum * (s.most_seen > 1 ? scale : 0) + (s.accumulate ? LOAD(DATA, 1, target) : 0));
}
