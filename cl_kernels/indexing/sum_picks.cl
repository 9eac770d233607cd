// The gradient of a lookup, from its sorted entries (sort.cl): each row that was picked gets the sum of its terms of
// `dy`. Nothing is atomic, and the order of the sums is fixed, so they have the same bits in every run.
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
// `team` work-items share an inner row, and neighbours take neighbouring vectors, so accesses to rows coalesce. An item
// takes BATCH vectors at a time. `blocks` is [level - 1][outer][block][inner], in f32.

#define BLOCK (1 << BLOCK_BITS)
#define FOR_EACH_SUM UNROLL for (int i = 0; i < BATCH; i++)
#define FOR_EACH_BATCH for (index_t at = item.member * WIDTH; at < s.inner; at += BATCH * s.team.value * WIDTH)

// A task is an entry, or a block.
typedef struct {
    index_t outer, task, member;
    const global ulong* line;
} Item;

FUNCTION Item own_item(const global ulong* entries, const Sizes* s) {
    index_t outer = global_index();
    const index_t member = take_digit(&outer, s->team), task = take_digit(&outer, s->tasks);
    return (Item){outer, task, member, entries + (SHARED ? outer * s->picks : outer * s->picks * s->inner + member)};
}

FUNCTION ulong entry_at(const Item* item, const Sizes* s, const index_t place) { return item->line[SHARED ? place : place * s->inner]; }

// Where vector i of a batch lies in a row. Past the end, the first is read again.
FUNCTION index_t vector_at(const Sizes* s, const index_t at, const int i) {
    const index_t place = at + i * s->team.value * WIDTH;
    return place < s->inner ? place : at;
}

FUNCTION index_t first_block(const Item* item, const Sizes* s, const int level) {
    index_t before = 0;
    ROLLED for (int lower = 1; lower < level; lower++) before += s->outer * (s->picks >> lower * BLOCK_BITS);
    return before + item->outer * (s->picks >> level * BLOCK_BITS);
}

// Adds the terms, or the blocks, from `first` up to `end`.
FUNCTION void add_range(realv* sums, const global DATA* dy, const global float* blocks, const Item* item, const Sizes* s,
                        const index_t at, const int level, const index_t first, const index_t end) {
    if (level == 0) {
        _Pragma("unroll 2") for (index_t place = first; place < end; place++) {
            const global DATA* term = dy + (item->outer * s->picks + pick_of(entry_at(item, s, place))) * s->inner;
            FOR_EACH_SUM sums[i] += READ(DATA, term + vector_at(s, at, i));
        }
        return;
    }
    blocks += first_block(item, s, level) * s->inner;
    ROLLED for (index_t block = first; block < end; block++)
        FOR_EACH_SUM sums[i] += READ(f32, blocks + block * s->inner + vector_at(s, at, i));
}

#ifndef ACCUMULATE
// Makes the blocks of `level`.
KERNEL sum_blocks_of_picks(INPUT(DATA, dy), INPUT(ulong, entries), OUTPUT(float, blocks), const Sizes s) {
    OPEN(dy), OPEN(entries), OPEN(blocks);
    if (global_index() >= s.items) return;
    const Item item = own_item(entries, &s);
    const index_t terms = (index_t)1 << s.level * BLOCK_BITS;
    if (row_of(entry_at(&item, &s, item.task * terms)) != row_of(entry_at(&item, &s, (item.task + 1) * terms - 1))) return;
    global float* block = blocks + (first_block(&item, &s, s.level) + item.task) * s.inner;
    FOR_EACH_BATCH {
        realv sums[BATCH];
        FOR_EACH_SUM sums[i] = 0;
        add_range(sums, dy, blocks, &item, &s, at, s.level - 1, item.task * BLOCK, (item.task + 1) * BLOCK);
        FOR_EACH_SUM if (i == 0 || vector_at(&s, at, i) != at) WRITE(f32, block + vector_at(&s, at, i), sums[i]);
    }
}
#else
// The place after the last entry of `row`, given its first. Most rows have few, so the steps start short.
FUNCTION index_t end_of_row(const Item* item, const Sizes* s, const index_t row, index_t last) {
    index_t step = 1;
    ROLLED for (; step < s->picks - last && row_of(entry_at(item, s, last + step)) == row; step *= 2) last += step;
    ROLLED for (step /= 2; step > 0; step /= 2)
        if (step < s->picks - last && row_of(entry_at(item, s, last + step)) == row) last += step;
    return last + 1;
}

// The team of a row's first entry sums the row. `level` is the top one. Other rows of `gradient` are left as they are.
KERNEL sum_picks(INPUT(DATA, dy), INPUT(ulong, entries), INPUT(float, blocks), OUTPUT(DATA, gradient), const Sizes s) {
    OPEN(dy), OPEN(entries), OPEN(blocks), OPEN(gradient);
    if (global_index() >= s.items) return;
    const Item item = own_item(entries, &s);
    const index_t row = row_of(entry_at(&item, &s, item.task));
    if (row >= s.rows || (item.task > 0 && row_of(entry_at(&item, &s, item.task - 1)) == row)) return;
    const index_t end_place = end_of_row(&item, &s, row, item.task);
    gradient += (item.outer * s.rows + row) * s.inner;
    FOR_EACH_BATCH {
        realv sums[BATCH];
        FOR_EACH_SUM sums[i] = 0;
        index_t first = item.task, end = end_place;
        ROLLED for (int level = 0; first < end; level++) {
            const index_t whole_first = level == s.level ? end : min((first + BLOCK - 1) & -BLOCK, end);
            const index_t whole_end = max(end & -BLOCK, whole_first);
            add_range(sums, dy, blocks, &item, &s, at, level, first, whole_first);
            add_range(sums, dy, blocks, &item, &s, at, level, whole_end, end);
            first = whole_first >> BLOCK_BITS, end = whole_end >> BLOCK_BITS;
        }
        FOR_EACH_SUM {
            global DATA* sum = gradient + vector_at(&s, at, i);
            if (i == 0 || vector_at(&s, at, i) != at) WRITE(DATA, sum, ACCUMULATE ? sums[i] + READ(DATA, sum) : sums[i]);
        }
    }
}
#endif
