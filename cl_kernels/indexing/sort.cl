// Sorts the picks of a lookup by the row that they pick, so that each row's terms are neighbours, in their own order.
//
// Each line of indices is sorted by itself; an embedding has one. An index out of range is reported. It sorts last, as
// row `row_count`, and so does the row that is `skipped`. See lookup.cl for the geometry.
//
// BY_COUNTING     which of the two kernels this is
// FROM_INDICES    whether the launch starts from the indices, or from the entries that an earlier one left

FUNCTION ulong entry_at(const global INDEX* indices, const global ulong* earlier, const Sizes* s, const index_t pick) {
    if (!FROM_INDICES) return earlier[pick * s->entry_stride[PICK_AXIS]];
    const index_t row = row_at(indices + pick * s->index_stride[PICK_AXIS], s);
    return entry_of(row < 0 || row == s->skipped ? s->row_count : row, pick);
}

#if BY_COUNTING
// For CPUs, with one work-item for each line. `counts` has `row_count + 1` places for each.
KERNEL sort_picks_by_counting(INPUT(INDEX, indices), OUTPUT(uint, counts), OUTPUT(ulong, entries), OUTPUT(long, fault), const Sizes given) {
    OPEN(indices), OPEN(counts), OPEN(entries), OPEN(fault);
    const Sizes sizes = known(given), *s = &sizes;
    if (global_index() >= s->items) return;
    const Place place = own_place(s);
    indices += place.index, entries += place.entry, counts += global_index() * (s->row_count + 1);
    for (index_t row = 0; row <= s->row_count; row++) counts[row] = 0;
    for (index_t pick = 0; pick < s->picks; pick++) {
        report(fault, indices + pick * s->index_stride[PICK_AXIS], s);
        counts[row_of(entry_at(indices, entries, s, pick))]++;
    }
    uint before = 0;
    for (index_t row = 0; row <= s->row_count; row++) {
        const uint count = counts[row];
        counts[row] = before;
        before += count;
    }
    for (index_t pick = 0; pick < s->picks; pick++) {
        const ulong entry = entry_at(indices, entries, s, pick);
        entries[(index_t)counts[row_of(entry)]++ * s->entry_stride[PICK_AXIS]] = entry;
    }
}
#else
// The runs that an item searches together, so that their loads overlap.
#define TOGETHER 8

// One pass of a merge sort, which joins sorted runs of `run` entries into runs of `merged`; both are powers of two.
// An item takes one entry. No two are equal, so its new place is the number of smaller ones, which it counts by a
// binary search of each run. Neighbouring items hold close entries, so their searches mostly load the same places.
//
//     runs      [ 1 4 (6) 9 ] [ 0 2 7 8 ] [ 3 5 10 11 ]
//     smaller       2       +     2     +     2          = place 6
KERNEL sort_picks(INPUT(INDEX, indices), INPUT(ulong, earlier), OUTPUT(ulong, entries), OUTPUT(long, fault), const Sizes given) {
    OPEN(indices), OPEN(earlier), OPEN(entries), OPEN(fault);
    const Sizes sizes = known(given), *s = &sizes;
    if (global_index() >= s->items) return;
    const Place place = own_place(s);
    indices += place.index, earlier += place.entry;
    if (FROM_INDICES) report(fault, indices + place.task * s->index_stride[PICK_AXIS], s);
    const ulong own = entry_at(indices, earlier, s, place.task);
    const index_t first = place.task & -s->merged, end = min(first + s->merged, s->picks);
    index_t sorted = first;
    ROLLED for (index_t first_run = first; first_run < end; first_run += TOGETHER * s->run) {
        index_t smaller[TOGETHER] = {0};
        // The last step is taken twice, since all of a run may be smaller.
        ROLLED for (index_t step = s->run; step > 0; step /= 2) {
            UNROLL for (int i = 0; i < TOGETHER; i++) {
                const index_t tried = smaller[i] + (step + 1) / 2, probe = first_run + i * s->run + tried - 1;
                if ((entry_at(indices, earlier, s, min(probe, end - 1)) < own) & (probe < end)) smaller[i] = tried;
            }
        }
        UNROLL for (int i = 0; i < TOGETHER; i++) sorted += smaller[i];
    }
    entries[place.entry + sorted * s->entry_stride[PICK_AXIS]] = own;
}
#endif
