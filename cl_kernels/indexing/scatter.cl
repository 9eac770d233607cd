// Combines each element of `picked` with its place in the table, by going through the picks in order. See lookup.cl.
//
// A team owns the rows whose low bits are its task, and passes over the other picks. So nothing is atomic, and the
// result has the same bits in every run. Every team reads every index, which on a GPU suits only few picks:
// scatter_sorted.cl takes the rest. There is no local memory.
//
// OWNS_ALL      whether there is only one task
// IN_BLOCKS     whether the terms that a row has in each `block` of picks are combined before they reach the table. That
//               rounds a 16-bit table once for each block, and keeps a long sum accurate without scratch

// Indices that are loaded together, to hide their latency.
#define AHEAD (FOR_CPU ? 1 : 4)

#if SHARED
#define FOR_EACH_INDEX for (index_t at = 0; at < 1; at++)
#define FOR_EACH_OF_ITS_VECTORS FOR_EACH_VECTOR(place.member)
#else
#define FOR_EACH_INDEX FOR_EACH_VECTOR(place.member)
#define FOR_EACH_OF_ITS_VECTORS
#endif

#if IN_BLOCKS
// Whether `pick` is the first of its block to pick `row`. If so, `total` takes in the later ones.
FUNCTION bool leads_block(lanev* total, const global PICKED* picked, const global INDEX* indices, const index_t pick,
                          const index_t row, const Sizes* s) {
    const index_t first = quotient(pick, s->block) * s->block.value, end = min(first + s->block.value, s->picks);
    ROLLED for (index_t other = pick - 1; other >= first; other--)
        if (row_at(indices + other * s->index_stride[PICK_AXIS], s) == row) return false;
    realv excess = 0.0f;
    ROLLED for (index_t other = pick + 1; other < end; other++) {
        if (row_at(indices + other * s->index_stride[PICK_AXIS], s) != row) continue;
        const realv term = READ(PICKED, picked + other * s->picked_stride[PICK_AXIS]);
        if (COMBINE == COMBINE_ADD) add_compensated(total, &excess, term);
        else *total = combined(*total, term);
    }
    return true;
}
#endif

KERNEL scatter(INPUT(PICKED, picked), INPUT(INDEX, indices), OUTPUT(TABLE, table), OUTPUT(long, fault), const Sizes given) {
    OPEN(picked), OPEN(indices), OPEN(table), OPEN(fault);
    const Sizes s = known(given);
    if (global_index() >= s.items) return;
    const Place place = own_place(&s);
    table += place.table, indices += place.index, picked += place.picked;
    for (index_t first = 0; first < s.picks; first += AHEAD) FOR_EACH_INDEX {
        const global INDEX* line = indices + at * s.index_step;
        index_t rows[AHEAD];
        UNROLL for (int i = 0; i < AHEAD; i++) rows[i] = row_at(line + min(first + i, s.picks - 1) * s.index_stride[PICK_AXIS], &s);
        UNROLL for (int i = 0; i < AHEAD; i++) {
            const index_t pick = first + i, row = rows[i];
            if (pick >= s.picks) continue;
            if (row < 0) {
                report(fault, line + pick * s.index_stride[PICK_AXIS], &s);
                continue;
            }
            const bool is_own = OWNS_ALL || (row & (s.extent[PICK_AXIS].value - 1)) == place.task;
            if (!is_own || row == s.skipped) continue;
            FOR_EACH_OF_ITS_VECTORS {
                global TABLE* target = table + row_offset(row, &s) + at * s.table_step;
                lanev term = READ(PICKED, picked + pick * s.picked_stride[PICK_AXIS] + at * s.picked_step);
#if IN_BLOCKS
                if (!leads_block(&term, picked + at * s.picked_step, line, pick, row, &s)) continue;
#endif
                WRITE(TABLE, target, combined(READ(TABLE, target), term));
            }
        }
    }
}
