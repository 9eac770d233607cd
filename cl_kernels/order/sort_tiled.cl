// Sorts rows, or finds the first entries of each in order, for GPUs: a merge sort. See entries.cl.
//
//     sort_blocks    [5 1 7 3] [2 8 0 6] [4 9]      each block of a row becomes a sorted run
//     merge_runs     [1 3 5 7] [0 2 6 8] [4 9]      each pair of runs becomes one, until one is left
//
// Only the start of a run is kept if only the start of the row is wanted. Short runs then go through sort_blocks again.
//
// A work-group holds a tile of entries in local memory, and a work-item makes SHARE consecutive ones in registers. It
// finds where its share of a merge begins by a binary search (Odeh and others, "Merge Path", 2012). Entries reach and
// leave the tile with neighbouring items at neighbouring places, so global accesses coalesce; only the last launch's
// look-up of each value is scattered, within a row.
//
// SHARE         the entries of one work-item, a power of two
// SORTS_BLOCKS  which of the two kernels this is

#define TILE (GROUP_SIZE * SHARE)
// A gap after each share puts the items' shares in different banks.
#define IN_TILE(place) tile[(place) + (uint)(place) / SHARE]
#define EACH_OF_SHARE UNROLL for (int i = 0; i < SHARE; i++)

#define SORT_PARAMETERS                                                                                \
    INPUT(BITS, x), INPUT(Entry, source), OUTPUT(Entry, runs), OUTPUT(BITS, y), OUTPUT(long, indices), \
    const Sizes s
#define OPEN_ALL OPEN(x); OPEN(source); OPEN(runs); OPEN(y); OPEN(indices);

// The last launch gives values and indices, and the others leave runs.
#define EMIT(row, place, entry)                                             \
    if (s.is_last) {                                                        \
        indices[row * s.results + place] = index_in(entry);                 \
        y[row * s.results + place] = x[row * s.columns + index_in(entry)];  \
    } else {                                                                \
        runs[row * s.results + place] = entry;                              \
    }

// Sets `taken` to how many of the first `count` entries of a merge come from the left run.
#define SPLIT(type, taken, count, AT, left, left_length, right, right_length)           \
    taken = max((type)0, count - (right_length));                                       \
    for (type high = min(count, left_length); taken < high;) {                          \
        const type middle = taken + ((high - taken) >> 1);                              \
        const bool is_taken = precedes(AT(left + middle), AT(right + count - 1 - middle)); \
        taken = is_taken ? middle + 1 : taken;                                          \
        high = is_taken ? high : middle;                                                \
    }

FUNCTION Entry head_of(const local Entry* tile, int place, int end) {
    Entry head = NO_ENTRY;
    if (place < end) head = IN_TILE(place);
    return head;
}

// Gives `own` the entries after the first `skipped` of the merge of two runs in the tile.
FUNCTION void merge_share(const local Entry* tile, int left, int left_length, int right, int right_length, int skipped,
                          Entry* own) {
    const int left_end = left + left_length, right_end = right + right_length;
    int taken;
    SPLIT(int, taken, skipped, IN_TILE, left, left_length, right, right_length)
    left += taken;
    right += skipped - taken;
    Entry left_head = head_of(tile, left, left_end), right_head = head_of(tile, right, right_end);
    EACH_OF_SHARE {
        const bool from_left = precedes(left_head, right_head);
        own[i] = from_left ? left_head : right_head;
        left += from_left;
        right += !from_left;
        const Entry next = head_of(tile, from_left ? left : right, from_left ? left_end : right_end);
        left_head = from_left ? next : left_head;
        right_head = from_left ? right_head : next;
    }
}

// Replaces the tile with every item's share, once all have finished reading it.
FUNCTION void publish(local Entry* tile, const Entry* own) {
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_OF_SHARE IN_TILE(local_index() * SHARE + i) = own[i];
    barrier(CLK_LOCAL_MEM_FENCE);
}

#if SORTS_BLOCKS
// Batcher's bitonic network, all in registers.
FUNCTION void sort_share(Entry* own) {
    UNROLL for (int size = 2; size <= SHARE; size *= 2) {
        UNROLL for (int gap = SHARE / 2; gap > 0; gap /= 2) {
            EACH_OF_SHARE {
                const int other = i ^ (2 * gap == size ? size - 1 : gap);
                if (gap < size && i < other) {
                    const Entry a = own[i], b = own[other];
                    own[i] = precedes(b, a) ? b : a;
                    own[other] = precedes(b, a) ? a : b;
                }
            }
        }
    }
}

// Declares the row, the block in it and the place in that of the tile's entry `at`.
#define FIND(at)                                                               \
    index_t row = (group_index() * (TILE >> s.block_bits)) + (at >> s.block_bits); \
    const index_t block = take_digit(&row, s.blocks), place = at & (block_length - 1);

// A block has 2^block_bits places, so that a tile holds several short rows.
KERNEL sort_blocks(SORT_PARAMETERS) {
    local Entry tile[TILE + GROUP_SIZE];
    OPEN_ALL
    const int item = local_index(), block_length = 1 << s.block_bits, keep = s.keep;
    Entry own[SHARE];
    EACH_OF_SHARE {
        const int at = item + i * GROUP_SIZE;
        FIND(at)
        // Past the end an item loads the last element again, since loads in branches would not overlap.
        const index_t column = block * block_length + place, near = min(column, s.length - 1);
        const index_t start = min(row, s.rows - 1) * s.length;
        const Entry entry = s.is_first ? entry_at(x + start, near, s.descending) : source[start + near];
        own[i] = column < s.length ? entry : NO_ENTRY;
    }
    EACH_OF_SHARE IN_TILE(item + i * GROUP_SIZE) = own[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_OF_SHARE own[i] = IN_TILE(item * SHARE + i);
    sort_share(own);
    publish(tile, own);
    for (int run = SHARE; run < block_length; run *= 2) {
        const int left = item * SHARE & -2 * run, skipped = item * SHARE - left, kept = min(run, keep);
        if (skipped < keep) merge_share(tile, left, kept, left + run, kept, skipped, own);
        publish(tile, own);
    }
    EACH_OF_SHARE {
        const int at = item + i * GROUP_SIZE;
        FIND(at)
        const index_t result = block * keep + place;
        if (row < s.rows && place < keep && result < s.results) { EMIT(row, result, IN_TILE(at)) }
    }
}
#else
#define IN_SOURCE(place) source[place]

// A work-group makes one tile of the merge of one pair of runs.
KERNEL merge_runs(SORT_PARAMETERS) {
    local Entry tile[TILE + GROUP_SIZE];
    local index_t splits[2];
    OPEN_ALL
    const int item = local_index();
    index_t row = group_index();
    const index_t number = take_digit(&row, s.tiles), pair = take_digit(&row, s.pairs), before = 2 * pair * s.run;
    const index_t left = row * s.length + before, left_length = min(s.run, s.length - before);
    const index_t right = left + left_length, right_length = min(s.run, s.length - before - left_length);
    const index_t merged = min(left_length + right_length, s.keep);
    const index_t first = min(number * TILE, merged), end = min(first + TILE, merged);
    if (item < 2) {
        const index_t count = item == 0 ? first : end;
        index_t taken;
        SPLIT(index_t, taken, count, IN_SOURCE, left, left_length, right, right_length)
        splits[item] = taken;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int count = end - first, from_left = splits[1] - splits[0];
    const index_t left_start = left + splits[0], right_start = right + first - splits[0] - from_left;
    Entry own[SHARE];
    EACH_OF_SHARE {
        const int at = item + i * GROUP_SIZE;
        own[i] = source[at < count ? (at < from_left ? left_start : right_start) + at : left];
    }
    EACH_OF_SHARE IN_TILE(item + i * GROUP_SIZE) = own[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    merge_share(tile, 0, from_left, from_left, count - from_left, item * SHARE, own);
    publish(tile, own);
    EACH_OF_SHARE {
        const int at = item + i * GROUP_SIZE;
        const index_t result = pair * s.keep + first + at;
        if (at < count) { EMIT(row, result, IN_TILE(at)) }
    }
}
#endif
