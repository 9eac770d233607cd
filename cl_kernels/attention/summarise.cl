// What the backward passes of attention need of each query: its largest score, the reciprocal of its sum of weights,
// and delta = y . dy.
//
//     y       [ 0 | 1 | 2 | 3 | 0 | 1 | 2 | 3 ]     one query's row; the numbers are the members of a TEAM of 4
//     dy      [ 0 | 1 | 2 | 3 | 0 | 1 | 2 | 3 ]
//               multiply and add --> delta --> summaries[query] = (largest score, 1 / sum of weights, delta, 0)
//
// TEAM    the work-items that share one query
//
// A team reads neighbouring vectors of one row, so loads coalesce. Each item then writes its own word of local memory.

KERNEL attention_summarise(INPUT(DATA, y), INPUT(DY_TYPE, dy), INPUT(float, statistics), OUTPUT(float, summaries),
                           const Sizes s) {
    local float partials[GROUP_SIZE];
    OPEN(y), OPEN(dy), OPEN(statistics), OPEN(summaries);
    const index_t query = global_index() / TEAM;
    const int member = local_index() % TEAM;
    index_t batch = min(query, s.queries - 1);
    const index_t position = take_digit(&batch, s.positions), head = take_digit(&batch, s.heads);
    y += batch * s.strides[0] + head * s.strides[1] + position * s.strides[2];
    dy += batch * s.strides[3] + head * s.strides[4] + position * s.strides[5];

    realv sums = 0;
    const index_t whole = s.depth / WIDTH * WIDTH;
    for (index_t at = member * WIDTH; at < whole; at += TEAM * WIDTH)
        sums += LOAD(DATA, WIDTH, y + at) * LOAD(DY_TYPE, WIDTH, dy + at);
    float delta = sum_lanes(sums);
    ROLLED for (index_t at = whole + member; at < s.depth; at += TEAM)
        delta += LOAD(DATA, 1, y + at) * LOAD(DY_TYPE, 1, dy + at);
#if TEAM > 1
    partials[local_index()] = delta;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int other = 1; other < TEAM; other++) delta += member == 0 ? partials[local_index() + other] : 0;
#endif
    if (member > 0 || query >= s.queries) return;
    const float total = statistics[2 * query + 1];
    const float4 summary = (float4)(statistics[2 * query], total == 0 ? 0 : 1 / total, delta, 0);
    STORE_ALIGNED(f32, 4, summaries + 4 * query, summary);
}
