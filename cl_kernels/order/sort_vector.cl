// Sorts rows, or finds the first `keep` entries of each in order, for CPUs. See entries.cl.
//
// A work-item takes `run` rows, and has two lists of `capacity` entries in scratch. It fills one from the row and sorts
// it. If the row is longer, it keeps the first `keep`, and fills the rest again with only those elements that beat the
// last one kept. Few do, so most of the row passes a vector at a time.
//
// FEW  the most entries that are kept in order by insertion, rather than by a radix sort

#define LANES 16
#define Keys VECTOR(Key, LANES)
#define DIGIT(entry, place) ((uint)(key_in(entry) >> (8 * (place))) & 255)

// Puts the least `keep` of `count` entries first, in order.
FUNCTION void insertion_sort(global Entry* list, index_t count, index_t keep) {
    for (index_t next = 1; next < count; next++) {
        const Entry entry = list[next];
        if (next >= keep && precedes(list[keep - 1], entry)) continue;
        index_t place = min(next, keep - 1);
        for (; place > 0 && precedes(entry, list[place - 1]); place--) list[place] = list[place - 1];
        list[place] = entry;
    }
}

// Sorts by each byte of the key, from the lowest, and gives the list that holds the result. Equal keys stay in order.
FUNCTION global Entry* radix_sort(global Entry* list, global Entry* spare, index_t count) {
    uint counts[BYTES][256];
    for (int place = 0; place < BYTES; place++) {
        for (int digit = 0; digit < 256; digit++) counts[place][digit] = 0;
    }
    for (index_t at = 0; at < count; at++) {
        const Entry entry = list[at];
        UNROLL for (int place = 0; place < BYTES; place++) counts[place][DIGIT(entry, place)]++;
    }
    UNROLL for (int place = 0; place < BYTES; place++) {
        // Small integers agree in their high bytes.
        if (counts[place][DIGIT(list[0], place)] == count) continue;
        uint before = 0;
        for (int digit = 0; digit < 256; digit++) {
            const uint these = counts[place][digit];
            counts[place][digit] = before;
            before += these;
        }
        for (index_t at = 0; at < count; at++) {
            const Entry entry = list[at];
            spare[counts[place][DIGIT(entry, place)]++] = entry;
        }
        global Entry* const sorted = spare;
        spare = list;
        list = sorted;
    }
    return list;
}

FUNCTION Key least_key(const global BITS* elements, bool descending) {
    const Keys bits = CONVERT(Key, LANES, read_lanes(LANES, elements)), keys = KEY_OF(Keys, bits, descending);
    const VECTOR(Key, 8) eight = min(keys.lo, keys.hi);
    const VECTOR(Key, 4) four = min(eight.lo, eight.hi), two = min(four, four.s2301);
    return min(two, two.s1032).s0;
}

KERNEL sort_rows(INPUT(BITS, x), OUTPUT(Entry, lists), OUTPUT(BITS, y), OUTPUT(long, indices), const Sizes s) {
    OPEN(x); OPEN(lists); OPEN(y); OPEN(indices);
    lists += group_index() * 2 * s.capacity;
    const index_t first = group_index() * s.run, end = min(first + s.run, s.rows);
    for (index_t row = first; row < end; row++) {
        const global BITS* elements = x + row * s.columns;
        global Entry* list = lists;
        index_t count = s.capacity, seen = count;
        for (index_t at = 0; at < count; at++) list[at] = entry_at(elements, at, s.descending);
        while (true) {
            if (s.keep <= FEW) {
                insertion_sort(list, count, s.keep);
            } else {
                list = radix_sort(list, list == lists ? lists + s.capacity : lists, count);
            }
            if (seen == s.columns) break;
            // A later element with an equal key would lose on its index.
            const Key bar = key_in(list[s.keep - 1]);
            for (count = s.keep; seen < s.columns && count + LANES <= s.capacity;) {
                while (seen + LANES <= s.columns && least_key(elements + seen, s.descending) >= bar) seen += LANES;
                for (const index_t stop = min(seen + LANES, s.columns); seen < stop; seen++) {
                    const Entry entry = entry_at(elements, seen, s.descending);
                    list[count] = entry;
                    count += key_in(entry) < bar;
                }
            }
        }
        for (index_t rank = 0; rank < s.keep; rank++) {
            const index_t index = index_in(list[rank]);
            indices[row * s.keep + rank] = index;
            y[row * s.keep + rank] = elements[index];
        }
    }
}
