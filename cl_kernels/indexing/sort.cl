// Sorts the picks of a lookup by the row that they pick, so that each row's terms are neighbours, in their own order.
//
// Indices are [outer][pick][line], and each line is sorted by itself; an embedding has one line. The entries have the
// same layout. An index out of range is reported, and sorts last, as row `rows`.
//
// FROM_INDICES    whether `source` is the indices, or the entries that an earlier launch left

FUNCTION ulong entry_at(const global long* line, const Sizes* s, const index_t pick) {
    const ulong stored = line[pick * s->lines.value];
    return FROM_INDICES ? entry_of(min(stored, (ulong)s->rows), pick) : stored;
}

FUNCTION void check_index(global long* fault, const Sizes* s, const long index) {
    if ((ulong)index >= (ulong)s->rows) fault[0] = 1, fault[1] = index;
}

#if FOR_CPU
// A counting sort, with one work-item for each line. `counts` has `rows + 1` places for each.
KERNEL sort_picks_by_counting(INPUT(long, source), OUTPUT(ulong, entries), OUTPUT(long, fault), OUTPUT(uint, counts), const Sizes sizes) {
    OPEN(source), OPEN(entries), OPEN(fault), OPEN(counts);
    const Sizes* s = &sizes;
    index_t outer = global_index();
    counts += outer * (s->rows + 1);
    const index_t line = take_digit(&outer, s->lines), start = outer * s->picks.value * s->lines.value + line;
    for (index_t row = 0; row <= s->rows; row++) counts[row] = 0;
    for (index_t pick = 0; pick < s->picks.value; pick++) {
        check_index(fault, s, source[start + pick * s->lines.value]);
        counts[row_of(entry_at(source + start, s, pick))]++;
    }
    uint before = 0;
    for (index_t row = 0; row <= s->rows; row++) {
        const uint count = counts[row];
        counts[row] = before;
        before += count;
    }
    for (index_t pick = 0; pick < s->picks.value; pick++) {
        const ulong entry = entry_at(source + start, s, pick);
        entries[start + (index_t)counts[row_of(entry)]++ * s->lines.value] = entry;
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
KERNEL sort_picks(INPUT(long, source), OUTPUT(ulong, entries), OUTPUT(long, fault), const Sizes given) {
    OPEN(source), OPEN(entries), OPEN(fault);
    const Sizes sizes = known(given), *s = &sizes;
    index_t outer = global_index();
    if (outer >= s->items) return;
    const index_t line = take_digit(&outer, s->lines), pick = take_digit(&outer, s->picks);
    const index_t start = outer * s->picks.value * s->lines.value + line;
    source += start;
    if (FROM_INDICES) check_index(fault, s, source[pick * s->lines.value]);
    const ulong own = entry_at(source, s, pick);
    const index_t first = pick & -s->merged, end = min(first + s->merged, s->picks.value);
    index_t place = first;
    ROLLED for (index_t first_run = first; first_run < end; first_run += TOGETHER * s->run) {
        index_t smaller[TOGETHER] = {0};
        // The last step is taken twice, since all of a run may be smaller.
        ROLLED for (index_t step = s->run; step > 0; step /= 2) {
            UNROLL for (int i = 0; i < TOGETHER; i++) {
                const index_t tried = smaller[i] + (step + 1) / 2, probe = first_run + i * s->run + tried - 1;
                if ((entry_at(source, s, min(probe, end - 1)) < own) & (probe < end)) smaller[i] = tried;
            }
        }
        UNROLL for (int i = 0; i < TOGETHER; i++) place += smaller[i];
    }
    entries[start + place * s->lines.value] = own;
}
#endif
