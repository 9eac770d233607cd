// Reduces over the first REDUCED_RANK axes, for CPUs. See operands.cl and combine.cl for the formula.
//
// A work-item takes `run` tasks. A task is one slot and one part of its positions; the last axis counts the parts.
//
// ALONG    whether the inner axis is reduced. If so a slot is one result and a position is a piece of a row.
//          If not, a slot is a piece of up to STRIP results, whose states stay in cache as the rows stream past
// SPREADS  whether BODY then runs at every position, still in cache, with what FINISH has declared; only if ALONG

#define READ_TERM(into)                 \
    {                                   \
        INPUTS(DECLARE) INPUTS(READ)    \
        State term = one_element();     \
        { TERM }                        \
        into = term;                    \
    }

// Merges the terms of `count` rows into the strip.
#define ADD_ROWS(count, merged)                                                                                  \
    for (; position + count <= stop; position += count) {                                                        \
        Place rows[count];                                                                                       \
        UNROLL for (int i = 0; i < count; i++) rows[i] = locate(home, 0, REDUCED_RANK, position + i, &s);        \
        ROLLED for (uindex_t done = 0; done < size; done += WIDTH) {                                             \
            const index_t offset = min((index_t)done, size - WIDTH);                                             \
            FIXED_INPUTS(DECLARE)                                                                                \
            { const Place place = home; FIXED_INPUTS(READ) }                                                     \
            State terms[count];                                                                                  \
            UNROLL for (int turn = 0; turn < count; turn++) {                                                    \
                const Place place = rows[turn];                                                                  \
                READ_TERM(terms[turn])                                                                           \
            }                                                                                                    \
            FIELDS(RECALL_RECENT)                                                                                \
            running.recent = merge(running.recent, merged);                                                      \
            FIELDS(RECORD_RECENT)                                                                                \
        }                                                                                                        \
    }

KERNEL fold_vector(PARAMETERS) {
    BEGIN
    const index_t first_task = group_index() * s.run, end_task = min(first_task + s.run, s.tasks);
    for (index_t task = first_task; task < end_task; task++) {
        index_t part = task;
        const index_t slot = take_digit(&part, s.blocks);
        const index_t first = part * s.share, end = min(first + s.share, s.positions);
        const Place home = advance(locate(origin(), REDUCED_RANK, RANK - 1, slot, &s), RANK - 1, part, &s);
        const Place place = home;
        Running running = running_from(no_elements());
#if ALONG
        const index_t offset = 0;
        int merges = 0;
        FIXED_INPUTS(DECLARE) FIXED_INPUTS(READ)
        for (index_t position = first; position < end; position++) {
            const Place place = locate(home, 0, REDUCED_RANK, position, &s);
            const index_t size = piece_length(place, &s);
            // Each piece is summed from zero and then merged, which rounds less than one long sum.
            State subtotal = no_elements();
            index_t done = 0;
            ROLLED for (; done + BATCH * WIDTH <= size; done += BATCH * WIDTH) {
                State terms[BATCH];
                UNROLL for (int turn = 0; turn < BATCH; turn++) {
                    const index_t offset = done + turn * WIDTH;
                    READ_TERM(terms[turn])
                }
                subtotal = merge(subtotal, merge_batch(terms));
            }
            State next;
            ROLLED for (; done + WIDTH <= size; done += WIDTH) {
                const index_t offset = done;
                READ_TERM(next)
                subtotal = merge(subtotal, next);
            }
            if (done < size) {
                const index_t offset = size - WIDTH;
                READ_TERM(next)
                subtotal = merge(subtotal, only_lanes(next, done - offset, WIDTH));
            }
            running = run_on(running, subtotal, &merges, s.block);
        }
        const State total = merge_lanes(end - first > 1 ? so_far(running) : running.recent);
        RESULTS(DECLARE)
        FINISH
        RESULTS(WRITE)
#if SPREADS
        for (index_t position = first; position < end; position++) {
            const Place place = locate(home, 0, REDUCED_RANK, position, &s);
            SWEEP(INPUTS, BODY, OUTPUTS)
        }
#endif
#else
        const index_t size = piece_length(home, &s);
        FIELDS(DECLARE_STRIPS)
        for (index_t done = 0; done < size; done += WIDTH) { RECORD_ALL }
        for (index_t position = first;;) {
            const index_t stop = MERGES_ROUND ? min(position + s.block * BATCH, end) : end;
            ADD_ROWS(BATCH, merge_batch(terms))
            ADD_ROWS(1, terms[0])
            if (position >= end) break;
            for (index_t done = 0; done < size; done += WIDTH) { RECALL_ALL running = settle(running); RECORD_ALL }
        }
        SWEEP(FIXED_INPUTS, RECALL_ALL const State total = so_far(running); FINISH, RESULTS)
#endif
    }
}
