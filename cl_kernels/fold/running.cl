// A long chain of merges, made in blocks so that it stays accurate. It follows combine.cl.
//
// One running f32 sum stops growing at 2^24 terms, and drifts long before. So terms are merged into `recent`, which
// starts afresh after each block. A sum also carries into the next block what its total has just lost to rounding.

typedef struct {
    State settled, recent;
} Running;

FUNCTION Running running_from(State start) {
    const Running running = {start, no_elements()};
    return running;
}

// An infinite sum has lost nothing.
FUNCTION realv lost_in_sum(realv total, realv term) {
    const realv lost = term - ((total + term) - total);
    return fabs(lost) < INFINITY ? lost : (realv)0.0f;
}

// Ends a block.
FUNCTION Running settle(const Running before) {
    Running after = running_from(merge(before.settled, before.recent));
#if (COMBINE == SUM || COMBINE == TWO_SUMS) && !VALUE_IS_WHOLE
    after.recent.value = lost_in_sum(before.settled.value, before.recent.value);
    after.recent.extra = lost_in_sum(before.settled.extra, before.recent.extra);
#endif
    return after;
}

// `merges` counts those of this block. It is not in the struct, whose padding Intel's compiler would keep in memory.
FUNCTION Running run_on(Running running, State next, int* merges, int block) {
    running.recent = merge(running.recent, next);
    if (MERGES_ROUND && ++*merges == block) {
        running = settle(running);
        *merges = 0;
    }
    return running;
}

FUNCTION State so_far(Running running) { return merge(running.settled, running.recent); }

// On a CPU, a `running` for each vector of a strip of STRIP results. `done` counts the results before that vector.
#define DECLARE_STRIPS(type, field) VECTOR(type, WIDTH) settled_##field[STRIP / WIDTH + 1], recent_##field[STRIP / WIDTH + 1];
#define RECALL_RECENT(type, field) running.recent.field = recent_##field[done / WIDTH];
#define RECORD_RECENT(type, field) recent_##field[done / WIDTH] = running.recent.field;
#define RECALL_SETTLED(type, field) running.settled.field = settled_##field[done / WIDTH];
#define RECORD_SETTLED(type, field) settled_##field[done / WIDTH] = running.settled.field;
#define RECALL_ALL FIELDS(RECALL_RECENT) FIELDS(RECALL_SETTLED)
#define RECORD_ALL FIELDS(RECORD_RECENT) FIELDS(RECORD_SETTLED)
