// Joins the results of attention over the parts of a split stream, weighting each by its share of the softmax.
//
//     keys      [    part 0    |    part 1    |    part 2    ]
//     gives       y0, m0, t0     y1, m1, t1     y2, m2, t2       a result, its largest score and its sum of weights
//
//     y = (w0 y0 + w1 y1 + w2 y2) / (w0 + w1 + w2),  where wi = ti exp(mi - largest m)
//
// One work-item makes one element. Neighbours take neighbouring elements of a row, so accesses coalesce and the
// statistics are broadcasts. There is no local memory.

KERNEL attention_join(INPUT(float, parts), INPUT(float, part_statistics), OUTPUT(DATA, y), OUTPUT(float, statistics),
                      const Sizes s) {
    OPEN(parts), OPEN(part_statistics), OPEN(y), OPEN(statistics);
    index_t query = global_index();
    const index_t depth = take_digit(&query, s.depth);
    if (query >= s.queries) return;

    float largest = -INFINITY, total = 0, sum = 0;
    for (index_t part = query; part < s.splits * s.queries; part += s.queries)
        if (part_statistics[2 * part + 1] != 0) largest = fmax(largest, part_statistics[2 * part]);
    for (index_t part = query; part < s.splits * s.queries; part += s.queries) {
        const float part_total = part_statistics[2 * part + 1];
        const float weight = part_total == 0 ? 0 : part_total * exp(part_statistics[2 * part] - largest);
        total += weight;
        sum += weight * parts[part * s.depth.value + depth];
    }
    if (s.keep && depth == 0) statistics[2 * query] = total == 0 ? 0 : largest, statistics[2 * query + 1] = total;
    const index_t position = take_digit(&query, s.positions), head = take_digit(&query, s.heads);
    STORE(DATA, 1, y + query * s.strides[0] + head * s.strides[1] + position * s.strides[2] + depth,
          total == 0 ? 0 : sum / total);
}
