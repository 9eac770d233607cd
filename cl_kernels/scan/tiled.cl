// Scans along axis 0, for GPUs. See lanes.cl.
//
// ALONG  whether the inner axis is the one that is scanned
//
// If it is, a team of neighbouring items takes a row's part, BATCH vectors for each member at a time:
//
//     1. Members load neighbouring vectors, which coalesce, and scan the lanes of each.
//     2. The vectors' totals pass through local memory, so that each member merges BATCH consecutive ones.
//     3. The team scans the members' totals, by doubling steps.
//     4. Each member leaves in local memory what comes before each of its BATCH totals, for whoever holds that vector.
//
// If not, a work-item walks down one vector of columns, and neighbouring items take neighbouring vectors.

#define EACH_TURN UNROLL for (int turn = 0; turn < BATCH; turn++)
// Past the end a work-item loads the last vector again, since loads in branches would not overlap.
#define AFTER(steps) const Place place = advance(home, 0, position_after(min(steps, count - 1), first, count), &s);

#define BEGIN_PART(slot)                                                                            \
    const index_t first = part * s.share, count = min(s.share, s.positions - first), offset = 0;    \
    const Place home = advance(locate(origin(), 1, RANK - 1, slot, &s), RANK - 1, part, &s), place = home; \
    FIXED_INPUTS(DECLARE) FIXED_INPUTS(READ) INPUTS(DECLARE_BATCH)                                  \
    State total = no_elements();                                                                    \
    { START }                                                                                       \
    int merges = 0;                                                                                 \
    Running running = running_from(total);

#define END_PART                 \
    total = so_far(running);     \
    RESULTS(DECLARE)             \
    FINISH                       \
    RESULTS(WRITE)

#if ALONG
// A gap after every 32 totals keeps steps 2 and 4 free of bank conflicts.
#define VECTOR_CELL(number) ((number) + (uint)(number) / 32)
#define MEMBER_CELLS VECTOR_CELL(GROUP_SIZE * BATCH)
#define DECLARE_SHARED(type, field) local type shared_##field[MEMBER_CELLS + 2 * GROUP_SIZE];
#define PUBLISH_FIELD(type, field) shared_##field[cell] = FIRST_LANE(published.field);
#define FETCH_FIELD(type, field) fetched.field = shared_##field[cell];
#define PUBLISH(at, state) { const int cell = at; const State published = state; FIELDS(PUBLISH_FIELD) }
#define FETCH(at) State fetched = no_elements(); { const int cell = at; FIELDS(FETCH_FIELD) }

KERNEL scan_rows_tiled(PARAMETERS) {
    FIELDS(DECLARE_SHARED)
    BEGIN
    const int item = local_index(), team = 1 << s.team_bits, member = item & (team - 1), leader = item - member;
    index_t part = group_index();
    const index_t slot = (take_digit(&part, s.blocks) * GROUP_SIZE + item) >> s.team_bits;
    const bool active = slot < s.slots;
    BEGIN_PART(min(slot, s.slots - 1))

    for (index_t done = 0; done < count; done += team * BATCH) {
        EACH_TURN { AFTER(done + turn * team + member) INPUTS(READ_BATCH) }
        State scanned[BATCH];
        EACH_TURN {
            INPUTS(TAKE_FROM_BATCH)
            State term = one_element();
            { TERM }
            if (done + turn * team + member >= count) term = no_elements();
            scanned[turn] = scan_lanes(in_order(term));
            PUBLISH(VECTOR_CELL(leader * BATCH + turn * team + member), last_lane(scanned[turn]))
        }
        // An output may be an input, which the whole group must have read by now.
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

        State own = no_elements();
        EACH_TURN { FETCH(VECTOR_CELL(item * BATCH + turn)) own = merge(own, fetched); }
        // The rounds write to two halves by turns, so that each needs one barrier.
        int side = 0;
        PUBLISH(MEMBER_CELLS + item, own)
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int reach = 1; reach < team; reach *= 2) {
            if (member >= reach) { FETCH(MEMBER_CELLS + side + item - reach) own = merge(fetched, own); }
            side ^= GROUP_SIZE;
            PUBLISH(MEMBER_CELLS + side + item, own)
            barrier(CLK_LOCAL_MEM_FENCE);
        }
#if SPREADS
        State before = so_far(running);
        if (member > 0) { FETCH(MEMBER_CELLS + side + item - 1) before = merge(before, fetched); }
        EACH_TURN {
            FETCH(VECTOR_CELL(item * BATCH + turn))
            PUBLISH(VECTOR_CELL(item * BATCH + turn), before)
            before = merge(before, fetched);
        }
#endif
        { FETCH(MEMBER_CELLS + side + leader + team - 1) running = run_on(running, fetched, &merges, s.block); }
#if SPREADS
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_TURN {
            FETCH(VECTOR_CELL(leader * BATCH + turn * team + member))
            const State total = lane_totals(fetched, scanned[turn]);
            AFTER(done + turn * team + member) INPUTS(TAKE_FROM_BATCH) OUTPUTS(DECLARE)
            { BODY }
            if (active && done + turn * team + member < count) { OUTPUTS(WRITE) }
        }
#endif
    }
#if !SPREADS
    if (active && member == 0) { END_PART }
#endif
}
#else
KERNEL scan_columns_tiled(PARAMETERS) {
    BEGIN
    index_t part = global_index();
    if (part >= s.tasks) return;
    const index_t slot = take_digit(&part, s.blocks);
    BEGIN_PART(slot)

    for (index_t done = 0; done < count; done += BATCH) {
        EACH_TURN { AFTER(done + turn) INPUTS(READ_BATCH) }
        const State before = so_far(running);
        State batch = no_elements();
        EACH_TURN {
            if (done + turn < count) {
                AFTER(done + turn) INPUTS(TAKE_FROM_BATCH)
                State term = one_element();
                { TERM }
                const State through = merge(batch, term);
#if SPREADS
                const State total = merge(before, EXCLUSIVE ? batch : through);
                OUTPUTS(DECLARE) { BODY } OUTPUTS(WRITE)
#endif
                batch = through;
            }
        }
        running = run_on(running, batch, &merges, s.block);
    }
#if !SPREADS
    END_PART
#endif
}
#endif
