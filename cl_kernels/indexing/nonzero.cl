// Lists the coordinates of the elements that are not zero, in row-major order, in two launches.
//
// Each group owns `chunk` elements of the dense `x`. The first launch counts each group's. In the second, a group adds
// up the counts before its own, and then goes through its chunk a vector for each work-item at a time; a prefix sum
// over the group gives each item its place. Neighbours read neighbouring vectors, so loads coalesce.
//
// MAGNITUDE   the bits of an element of which one is set unless it is zero: all but a float's sign
// RANK        the axes of x
// WRITES      which kernel this is

// A bit for each of the WIDTH elements from `at` that is before `end` and is not zero.
FUNCTION uint flags_at(const global LANE* x, const index_t at, const index_t end) {
    uint flags = 0;
    if (at + WIDTH <= end) {
        LANE each[WIDTH];
        write_lanes(WIDTH, each, READ(LANE, x + at));
        UNROLL for (int i = 0; i < WIDTH; i++) flags |= (uint)((each[i] & MAGNITUDE) != 0) << i;
    } else {
        ROLLED for (int i = 0; at + i < end; i++) flags |= (uint)((x[at + i] & MAGNITUDE) != 0) << i;
    }
    return flags;
}

// The sum of `own` over the items before this one. `total` receives the whole group's.
FUNCTION index_t sum_before(local index_t* sums, const index_t own, index_t* total) {
    index_t sum = own;
    ROLLED for (int step = 1; step < GROUP_SIZE; step *= 2) {
        sums[local_index()] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (local_index() >= step) sum += sums[local_index() - step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    sums[local_index()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    *total = sums[GROUP_SIZE - 1];
    barrier(CLK_LOCAL_MEM_FENCE);
    return sum - own;
}

#if !WRITES
KERNEL count_nonzero(INPUT(LANE, x), OUTPUT(long, counts), const Sizes s) {
    local index_t sums[GROUP_SIZE];
    OPEN(x), OPEN(counts);
    const index_t first = group_index() * s.chunk, end = min(first + s.chunk, s.elements);
    index_t own = 0, total;
    for (index_t at = first + local_index() * WIDTH; at < end; at += GROUP_SIZE * WIDTH) own += popcount(flags_at(x, at, end));
    sum_before(sums, own, &total);
    if (local_index() == 0) counts[group_index()] = total;
}
#else
KERNEL list_nonzero(INPUT(LANE, x), INPUT(long, counts), OUTPUT(long, y), OUTPUT(long, count), const Sizes s) {
    local index_t sums[GROUP_SIZE];
    OPEN(x), OPEN(counts), OPEN(y), OPEN(count);
    index_t earlier = 0, all = 0, listed, total;
    for (index_t group = local_index(); group < s.groups; group += GROUP_SIZE) {
        all += counts[group];
        earlier += group < group_index() ? counts[group] : 0;
    }
    sum_before(sums, earlier, &listed);
    sum_before(sums, all, &total);
    if (global_index() == 0) *count = total;

    // Each group marks its share of the unused rows.
    const index_t used = min(total, s.limit) * RANK, share = (s.limit * RANK - used + s.groups - 1) / s.groups;
    const index_t first_unused = used + group_index() * share, end_unused = min(first_unused + share, s.limit * RANK);
    for (index_t at = first_unused + local_index(); at < end_unused; at += GROUP_SIZE) y[at] = -1;

    const index_t first = group_index() * s.chunk, end = min(first + s.chunk, s.elements);
    for (index_t start = first; start < end && listed < s.limit; start += GROUP_SIZE * WIDTH) {
        const index_t at = start + local_index() * WIDTH;
        uint flags = flags_at(x, at, end);
        index_t found, row = listed + sum_before(sums, popcount(flags), &found);
        ROLLED for (; flags != 0 && row < s.limit; flags &= flags - 1, row++) {
            index_t element = at + 31 - (int)clz(flags & -flags);
            UNROLL for (int axis = RANK - 1; axis >= 0; axis--)
                y[row * RANK + axis] = axis == 0 ? element : take_digit(&element, s.shape[axis]);
        }
        listed += found;
    }
}
#endif
