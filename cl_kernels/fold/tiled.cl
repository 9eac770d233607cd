// Reduces over the first REDUCED_RANK axes, for GPUs. See operands.cl and combine.cl for the formula.
//
// A slot is one result, or one vector of results; a position is one vector of its terms. A work-group serves
// GROUP_SIZE / TEAM slots, each with a team whose members take every TEAM-th position and then merge in local memory.
// The last axis splits the positions among groups, so that few slots still fill the chip.
//
// ALONG      whether the inner axis is reduced. If so the members of a team are neighbouring items, and otherwise
//            the same member of neighbouring slots is; either way neighbours read neighbouring vectors, which
//            coalesce unless the runs are only a few sectors long
// SPREADS    whether BODY then runs at every position, with what FINISH has declared
// ONE_BATCH  whether a member has at most BATCH positions, so that inputs can stay in registers for BODY
// HELD       a bit for each input that is worth those registers
//
// Local memory is indexed by the item's own number plus a constant, so there are no bank conflicts.

#define SLOTS (GROUP_SIZE / TEAM)
#define MEMBER_STEP (ALONG ? 1 : SLOTS)
#if ALONG
#define DECLARE_SHARED(type, field) local type shared_##field[GROUP_SIZE];
#define PUBLISH(type, field) shared_##field[item] = FIRST_LANE(total.field);
#else
#define DECLARE_SHARED(type, field) local VECTOR(type, WIDTH) shared_##field[GROUP_SIZE];
#define PUBLISH(type, field) shared_##field[item] = total.field;
#endif
#define FETCH(type, field) other.field = shared_##field[partner];

#define EACH_TURN UNROLL for (int turn = 0; turn < BATCH; turn++)
#if ONE_BATCH
#define EACH_BATCH if (position < end)
#else
#define EACH_BATCH for (index_t position = first; position < end; position += TEAM * BATCH)
#endif
#define HERE const Place place = locate(home, 0, REDUCED_RANK, batch_index(position, turn * TEAM, end), &s);
#define READ_AGAIN(name, type, n, access) if (!ONE_BATCH || !(HELD >> n & 1)) { READ_BATCH(name, type, n, access) }

KERNEL fold_tiled(PARAMETERS) {
#if TEAM > 1
    FIELDS(DECLARE_SHARED)
#endif
    BEGIN
    const int item = local_index(), member = ALONG ? item % TEAM : item / SLOTS;
    index_t part = group_index();
    const index_t slot = take_digit(&part, s.blocks) * SLOTS + (ALONG ? item / TEAM : item % SLOTS), offset = 0;
    const bool active = slot < s.slots;
    const index_t first = part * s.share + member, end = active ? min((part + 1) * s.share, s.positions) : 0;
    const Place home = advance(locate(origin(), REDUCED_RANK, RANK - 1, active ? slot : 0, &s), RANK - 1, part, &s);

    FIXED_INPUTS(DECLARE)
    if (active) {
        const Place place = home;
        FIXED_INPUTS(READ)
    }
    INPUTS(DECLARE_BATCH)
    State total = no_elements();
    Running running = running_from(total);
    int merges = 0;
    const index_t position = first;
    EACH_BATCH {
        EACH_TURN { HERE INPUTS(READ_BATCH) }
        State terms[BATCH];
        EACH_TURN {
            INPUTS(TAKE_FROM_BATCH)
            State term = one_element();
            { TERM }
            if (position + turn * TEAM >= end) term = no_elements();
            terms[turn] = term;
        }
        total = merge_batch(terms);
        running = run_on(running, total, &merges, s.block);
    }
    if (!ONE_BATCH) total = so_far(running);
#if ALONG
    total = merge_lanes(total);
#endif

#if TEAM > 1
    // A member writes its state only in the round in which it drops out, so each round needs just one barrier.
    State other = no_elements();
    for (int reach = TEAM / 2; reach > 0; reach /= 2) {
        const int partner = item + reach * MEMBER_STEP;
        if (member >= reach && member < 2 * reach) { FIELDS(PUBLISH) }
        // A result may overwrite a fixed input, which the whole team must have read by then.
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (member < reach) {
            FIELDS(FETCH)
            total = merge(total, other);
        }
    }
#if SPREADS
    const int partner = item - member * MEMBER_STEP;
    if (member == 0) { FIELDS(PUBLISH) }
    barrier(CLK_LOCAL_MEM_FENCE);
    FIELDS(FETCH)
    total = other;
#endif
#endif

    RESULTS(DECLARE)
    FINISH
    if (active && member == 0) {
        const Place place = home;
        RESULTS(WRITE)
    }
#if SPREADS
    EACH_BATCH {
        EACH_TURN { HERE INPUTS(READ_AGAIN) }
        EACH_TURN {
            HERE INPUTS(TAKE_FROM_BATCH) OUTPUTS(DECLARE)
            { BODY }
            if (position + turn * TEAM < end) { OUTPUTS(WRITE) }
        }
    }
#endif
}
