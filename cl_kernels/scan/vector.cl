// Scans along axis 0, for CPUs. See lanes.cl.
//
// A work-item takes `run` tasks, each of which is one part of one slot.
//
// ALONG  whether the inner axis is the one that is scanned. If so a slot is a row, and a part is one piece of it.
//        If not, a slot is a piece of up to STRIP columns, whose states stay in cache as the rows stream past

#define EACH_TASK                                                                                         \
    const index_t first_task = group_index() * s.run, end_task = min(first_task + s.run, s.tasks);        \
    for (index_t task = first_task; task < end_task; task++)
#define FIND_TASK                                     \
    index_t part = task;                              \
    const index_t slot = take_digit(&part, s.blocks); \
    const Place home = advance(locate(origin(), 1, RANK - 1, slot, &s), RANK - 1, part, &s);

#if ALONG
#define AFTER(steps) const index_t offset = position_after(steps, 0, last + 1);

KERNEL scan_rows_vector(PARAMETERS) {
    BEGIN
    EACH_TASK {
        FIND_TASK
        const Place place = advance(home, 0, part, &s);
        const index_t last = piece_length(place, &s) - WIDTH, offset = 0;
        FIXED_INPUTS(DECLARE) FIXED_INPUTS(READ) INPUTS(DECLARE) OUTPUTS(DECLARE)
        State total = no_elements();
        { START }
        Running running = running_from(total);
        int merges = 0;
        { AFTER(0) INPUTS(READ) }
        // As in SWEEP, the last vector overlaps the one before it, which is stored only once the last is loaded.
        ROLLED for (index_t done = 0;;) {
            State term = one_element();
            { TERM }
            State scanned = scan_lanes(in_order(term));
#if SPREADS
            { const State total = lane_totals(so_far(running), scanned); BODY }
#endif
            const index_t step = min((index_t)WIDTH, last - done);
            if (0 < step && step < WIDTH) scanned = scan_lanes(only_lanes(in_order(term), 0, step));
            running = run_on(running, last_lane(scanned), &merges, s.block);
            { AFTER(done + step) INPUTS(READ) }
#if SPREADS
            { AFTER(done) OUTPUTS(WRITE) }
#endif
            if (step == 0) break;
            done += step;
        }
#if !SPREADS
        total = so_far(running);
        RESULTS(DECLARE)
        FINISH
        RESULTS(WRITE)
#endif
    }
}
#else
#define NO_OPERANDS(X)
#if SPREADS
#define WRITTEN OUTPUTS
#define GIVE_TOTAL { FIELDS(RECALL_SETTLED) const State total = merge(running.settled, EXCLUSIVE ? before : running.recent); BODY }
#else
#define WRITTEN NO_OPERANDS
#define GIVE_TOTAL
#endif
#define ADD_TERM                          \
    State term = one_element();           \
    { TERM }                              \
    FIELDS(RECALL_RECENT)                 \
    const State before = running.recent;  \
    running.recent = merge(before, term); \
    FIELDS(RECORD_RECENT)                 \
    GIVE_TOTAL

KERNEL scan_columns_vector(PARAMETERS) {
    BEGIN
    FIELDS(DECLARE_STRIPS)
    EACH_TASK {
        FIND_TASK
        const Place place = home;
        const index_t first = part * s.share, count = min(s.share, s.positions - first), size = piece_length(home, &s);
        Running running = running_from(no_elements());
        SWEEP(FIXED_INPUTS, State total = no_elements(); { START } running.settled = total; RECORD_ALL, NO_OPERANDS)
        for (index_t steps = 0; steps < count;) {
            for (const index_t stop = min(steps + s.block, count); steps < stop; steps++) {
                const Place place = advance(home, 0, position_after(steps, first, count), &s);
                SWEEP(INPUTS, ADD_TERM, WRITTEN)
            }
            for (index_t done = 0; done < size; done += WIDTH) { RECALL_ALL running = settle(running); RECORD_ALL }
        }
#if !SPREADS
        SWEEP(NO_OPERANDS, RECALL_ALL const State total = so_far(running); FINISH, RESULTS)
#endif
    }
}
#endif
