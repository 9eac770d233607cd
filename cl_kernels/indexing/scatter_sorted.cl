// Combines `picked` with the table, from the picks' sorted entries (sort.cl). Nothing is atomic, and the order of each
// row's terms is fixed, so the result has the same bits in every run. See lookup.cl for the geometry.
//
// A row that is picked often is summed in blocks, which spreads it over the device and keeps its error small. Level 0
// is the terms; a block of the next level is the sum of BLOCK neighbours, and is made only where they have one row.
// A row's sum is then its whole blocks of the top level, and at each lower level what is left at both ends.
// With a BLOCK of 4:
//
//     entries' rows   0 0 1 1 | 1 1 1 1 | 1 1 1 1 | 1 2 2 5
//     level 1            -    |    A    |    B    |    -
//     row 1 is            x x  +   A    +    B    + x
//
// A task is an entry, or a block. Neighbours in a team take neighbouring vectors, BATCH at a time, so accesses to rows
// coalesce. `blocks` is like `picked`, with the blocks of every level in place of the picks.
//
// SUM, IDENTITY   the storage type of `blocks`, and the value that changes nothing that it is combined with
// MAKES_BLOCKS    which kernel this is
// FROM_NOTHING    whether the table holds only IDENTITY, and so need not be read

#define BLOCK (1 << BLOCK_BITS)
#define FOR_EACH_SUM UNROLL for (int i = 0; i < BATCH; i++)
#define FOR_EACH_BATCH for (index_t at = place.member * WIDTH; at < s.inner; at += BATCH * s.extent[0].value * WIDTH)

FUNCTION ulong entry_at(const global ulong* line, const Sizes* s, const index_t at) { return line[at * s->entry_stride[PICK_AXIS]]; }

// Where vector i of a batch lies in a row. Past the end, the first is read again.
FUNCTION index_t vector_at(const Sizes* s, const index_t at, const int i) {
    const index_t place = at + i * s->extent[0].value * WIDTH;
    return place < s->inner ? place : at;
}

FUNCTION index_t first_block(const Sizes* s, const int level) {
    index_t before = 0;
    ROLLED for (int lower = 1; lower < level; lower++) before += s->picks >> lower * BLOCK_BITS;
    return before;
}

// Takes in the terms, or the blocks, from `first` up to `end`.
FUNCTION void add_range(lanev* sums, const global PICKED* picked, const global SUM* blocks, const global ulong* line,
                        const Sizes* s, const index_t at, const int level, const index_t first, const index_t end) {
    if (level == 0) {
        _Pragma("unroll 2") for (index_t number = first; number < end; number++) {
            const global PICKED* term = picked + pick_of(entry_at(line, s, number)) * s->picked_stride[PICK_AXIS];
            FOR_EACH_SUM sums[i] = combined(sums[i], READ(PICKED, term + vector_at(s, at, i) * s->picked_step));
        }
        return;
    }
    const index_t before = first_block(s, level);
    ROLLED for (index_t block = before + first; block < before + end; block++)
        FOR_EACH_SUM sums[i] = combined(sums[i], READ(SUM, blocks + block * s->block_stride[PICK_AXIS] + vector_at(s, at, i)));
}

#if MAKES_BLOCKS
// Makes the blocks of `level`.
KERNEL sum_blocks_of_picks(INPUT(PICKED, picked), INPUT(ulong, entries), OUTPUT(SUM, blocks), const Sizes given) {
    OPEN(picked), OPEN(entries), OPEN(blocks);
    const Sizes s = known(given);
    if (global_index() >= s.items) return;
    const Place place = own_place(&s);
    picked += place.picked, entries += place.entry, blocks += place.block;
    const index_t terms = (index_t)1 << s.level * BLOCK_BITS;
    if (row_of(entry_at(entries, &s, place.task * terms)) != row_of(entry_at(entries, &s, (place.task + 1) * terms - 1))) return;
    global SUM* block = blocks + (first_block(&s, s.level) + place.task) * s.block_stride[PICK_AXIS];
    FOR_EACH_BATCH {
        lanev sums[BATCH];
        FOR_EACH_SUM sums[i] = (LANE)IDENTITY;
        add_range(sums, picked, blocks, entries, &s, at, s.level - 1, place.task * BLOCK, (place.task + 1) * BLOCK);
        FOR_EACH_SUM if (i == 0 || vector_at(&s, at, i) != at) WRITE(SUM, block + vector_at(&s, at, i), sums[i]);
    }
}
#else
// The place after the last entry of `row`, given its first. Most rows have few, so the steps start short.
FUNCTION index_t end_of_row(const global ulong* line, const Sizes* s, const index_t row, index_t last) {
    index_t step = 1;
    ROLLED for (; step < s->picks - last && row_of(entry_at(line, s, last + step)) == row; step *= 2) last += step;
    ROLLED for (step /= 2; step > 0; step /= 2)
        if (step < s->picks - last && row_of(entry_at(line, s, last + step)) == row) last += step;
    return last + 1;
}

// The team of a row's first entry does the row. `level` is the top one. Rows that were not picked are left as they are.
KERNEL sum_picks(INPUT(PICKED, picked), INPUT(ulong, entries), INPUT(SUM, blocks), OUTPUT(TABLE, table), const Sizes given) {
    OPEN(picked), OPEN(entries), OPEN(blocks), OPEN(table);
    const Sizes s = known(given);
    if (global_index() >= s.items) return;
    const Place place = own_place(&s);
    picked += place.picked, entries += place.entry, blocks += place.block;
    const index_t row = row_of(entry_at(entries, &s, place.task));
    if (row >= s.row_count || (place.task > 0 && row_of(entry_at(entries, &s, place.task - 1)) == row)) return;
    const index_t end_place = end_of_row(entries, &s, row, place.task);
    table += place.table + row_offset(row, &s);
    FOR_EACH_BATCH {
        lanev sums[BATCH];
        FOR_EACH_SUM sums[i] = (LANE)IDENTITY;
#if COMBINE == COMBINE_REPLACE
        add_range(sums, picked, blocks, entries, &s, at, 0, end_place - 1, end_place);
#else
        index_t first = place.task, end = end_place;
        ROLLED for (int level = 0; first < end; level++) {
            const index_t whole_first = level == s.level ? end : min((first + BLOCK - 1) & -BLOCK, end);
            const index_t whole_end = max(end & -BLOCK, whole_first);
            add_range(sums, picked, blocks, entries, &s, at, level, first, whole_first);
            add_range(sums, picked, blocks, entries, &s, at, level, whole_end, end);
            first = whole_first >> BLOCK_BITS, end = whole_end >> BLOCK_BITS;
        }
#endif
        FOR_EACH_SUM {
            global TABLE* target = table + vector_at(&s, at, i) * s.table_step;
            if (i == 0 || vector_at(&s, at, i) != at)
                WRITE(TABLE, target, FROM_NOTHING ? sums[i] : combined(READ(TABLE, target), sums[i]));
        }
    }
}
#endif
