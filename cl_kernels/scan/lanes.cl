// Scans within a vector of up to 8 states, and what all the scans share. See operands.cl and combine.cl.
//
// Axis 0 is scanned, and the last axis counts the parts into which it is cut.
//
// EXCLUSIVE  whether BODY's `total` leaves out the element's own term
// REVERSE    whether the scan starts from the end
// SPREADS    whether this launch runs START and BODY; if not, it gives each part's `total` to FINISH
// START      statements that set `total` to the merge of the parts before this one

#if WIDTH == 8
#define UP_1 .s00123456
#define UP_2 .s00012345
#define UP_4 .s00000123
#define ALL_LAST .s77777777
#define MIRRORED .s76543210
#elif WIDTH == 4
#define UP_1 .s0012
#define UP_2 .s0001
#define ALL_LAST .s3333
#define MIRRORED .s3210
#elif WIDTH == 2
#define UP_1 .s00
#define ALL_LAST .s11
#define MIRRORED .s10
#elif WIDTH == 1
#define UP_1
#define ALL_LAST
#define MIRRORED
#else
#error "a scan's WIDTH is at most 8"
#endif

// Gives each lane the merge of itself and all the lanes before it.
FUNCTION State scan_lanes(State state) {
#if WIDTH > 1
    state = merge(only_lanes(SHUFFLED(state, UP_1), 1, WIDTH), state);
#endif
#if WIDTH > 2
    state = merge(only_lanes(SHUFFLED(state, UP_2), 2, WIDTH), state);
#endif
#if WIDTH > 4
    state = merge(only_lanes(SHUFFLED(state, UP_4), 4, WIDTH), state);
#endif
    return state;
}

FUNCTION State last_lane(State state) { return SHUFFLED(state, ALL_LAST); }

// From the order of memory to that of the scan, or back.
FUNCTION State in_order(State state) {
    if (REVERSE) state = SHUFFLED(state, MIRRORED);
    return state;
}

// Each lane's total, in the order of memory, from what came `before` the vector and what scan_lanes gave.
FUNCTION State lane_totals(State before, State scanned) {
    if (EXCLUSIVE) scanned = only_lanes(SHUFFLED(scanned, UP_1), 1, WIDTH);
    return in_order(merge(before, scanned));
}

// The position that the scan reaches after `steps`, of the `count` from `first`.
FUNCTION index_t position_after(index_t steps, index_t first, index_t count) {
    return first + (REVERSE ? count - 1 - steps : steps);
}
