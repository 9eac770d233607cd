// Joins the results of attention over the parts of a split stream, weighting each by its share of the softmax.
//
//     keys      [    part 0    |    part 1    |    part 2    ]
//     gives       y0, m0, t0     y1, m1, t1     y2, m2, t2       a result, its largest score and its sum of weights
//
//     y = (w0 y0 + w1 y1 + w2 y2) / (w0 + w1 + w2),  where wi = ti exp(mi - largest m)
//
// WEIGHTED    false for the parts of a gradient, which are only added up
//
// One work-item makes one element. Neighbours take neighbouring elements of a row, so accesses coalesce and the
// statistics are broadcasts. There is no local memory.

// The parts that are summed apart from the others.
#define BLOCK_PARTS 32

KERNEL attention_join(INPUT(float, parts), INPUT(float, part_statistics), OUTPUT(DATA, y), OUTPUT(float, statistics),
                      const Sizes s) {
    OPEN(parts), OPEN(part_statistics), OPEN(y), OPEN(statistics);
    index_t row = global_index();
    const index_t depth = take_digit(&row, s.depth);
    if (row >= s.rows) return;

    float largest = -INFINITY, total = 0, sum = 0;
    for (index_t part = row; WEIGHTED && part < s.splits * s.rows; part += s.rows)
        if (part_statistics[2 * part + 1] != 0) largest = fmax(largest, part_statistics[2 * part]);
    ROLLED for (index_t first = 0; first < s.splits; first += BLOCK_PARTS) {
        float block_total = 0, block_sum = 0;
        for (index_t part = first * s.rows + row; part < min(first + BLOCK_PARTS, s.splits) * s.rows; part += s.rows) {
            float weight = WEIGHTED ? part_statistics[2 * part + 1] : 1;
            if (WEIGHTED && weight != 0) weight *= exp(part_statistics[2 * part] - largest);
            block_total += weight;
            block_sum += weight * parts[part * s.depth.value + depth];
        }
        total += block_total, sum += block_sum;
    }
    if (s.keep && depth == 0) statistics[2 * row] = total == 0 ? 0 : largest, statistics[2 * row + 1] = total;
    const index_t position = take_digit(&row, s.positions), head = take_digit(&row, s.heads);
    y += row * s.strides[0] + head * s.strides[1] + position * s.strides[2] + depth;
    if (WEIGHTED) sum = total == 0 ? 0 : sum / total;
    else if (s.accumulate) sum += LOAD(DATA, 1, y);
    STORE(DATA, 1, y, sum);
}
