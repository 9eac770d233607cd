// Reads vectors of a factor for the CPU core, whatever its strides and window.
//
// Working out digits for each element would cost more than the product, so a block's places are tabulated once.
// Vectors lie along the factor's "fast" index, the one that is contiguous in memory.
//
//     memory        . . 0 1 2 3 . . . . . .      ONE_PIECE    one vector load
//                   . . 0 1 . . . . 2 3 . .      TWO_PIECES   two loads and a select, as where an image's row ends
//                   0 . . 1 . . 2 . . . 3 .      SCATTERED    a load for each lane
//     vector            [ 0 1 2 3 ]              lanes in the padding then become zero
//
// A_ALONG_DEPTH, B_ALONG_DEPTH    whether the fast index is the depth
// A_STEP, B_STEP                  the stride of the fast index's innermost digit if it is 1 or 2, else 0

#define ALONG_DEPTH(f) ((f) == A ? A_ALONG_DEPTH : B_ALONG_DEPTH)
#define STEP(f) ((f) == A ? A_STEP : B_STEP)

// A vector's shape says how its lanes lie in memory. A shape over ONE_PIECE starts a run of `shape - ONE_PIECE` vectors
// that are contiguous and at one window position, and so can be copied with no further checks.
#define SCATTERED 0
#define TWO_PIECES 1
#define ONE_PIECE 2

typedef struct {
    const global A_TYPE* a;
    const global B_TYPE* b;
} Factors;

// The places of `length` consecutive indices, field by field, and then the shape of each vector of them.
typedef struct {
    local index_t* words;
    int length;
} Table;

#define TABLE_FIELDS (2 + WINDOW_AXES)
#define OFFSETS(table) ((table).words)
#define SHAPES(table) ((table).words + (table).length)
#define POSITIONS(table, axis) ((table).words + (2 + (axis)) * (table).length)
#define LANES_AT(words, entry) (*(local indexv*)((words) + (entry)))

// Takes a table's room from `*spare`.
FUNCTION Table new_table(local index_t** spare, const int entries) {
    const Table table = {*spare, (entries + 15) / 16 * 16};
    *spare += TABLE_FIELDS * table.length;
    return table;
}

FUNCTION Place place_in(const Table table, const int f, const int entry) {
    Place place = {OFFSETS(table)[entry], {0}};
    UNROLL for (int axis = 0; axis < WINDOW_AXES; axis++)
        if (HAS_WINDOW(f)) place.at[axis] = POSITIONS(table, axis)[entry];
    return place;
}

// Lanes past `count` repeat the last place.
FUNCTION void tabulate(const Table table, const Sizes* s, const int f, const int index, const Place start,
                       const index_t first, const int count) {
    const int inmost = FIRST_DIGIT(index);
    const bool is_fast = ALONG_DEPTH(f) == (index == DEPTH);
    const Place step = stepped(NOWHERE, s, f, inmost, 1);
    bool stays_put = STEP(f) == 1;
    UNROLL for (int axis = 0; axis < WINDOW_AXES; axis++) stays_put &= step.at[axis] == 0;

    index_t following = 0;
    ROLLED for (int entry = (count - 1) / WIDTH * WIDTH; entry >= 0; entry -= WIDTH) {
        index_t number = first + entry, shape = SCATTERED;
        const index_t digit = take_digit(&number, s->radix[inmost]);
        const index_t left_in_digit = IS_FLAT(f, index) ? count : s->radix[inmost].value - digit;
        if (entry + WIDTH <= count && left_in_digit >= WIDTH) {
            const Place place = advanced(start, s, f, index, first + entry);
            LANES_AT(OFFSETS(table), entry) = place.offset + LANE_NUMBERS * step.offset;
            UNROLL for (int axis = 0; axis < WINDOW_AXES; axis++)
                if (HAS_WINDOW(f)) LANES_AT(POSITIONS(table, axis), entry) = place.at[axis] + LANE_NUMBERS * step.at[axis];
            following = stays_put ? 1 + (left_in_digit > WIDTH ? following : 0) : 0;
            shape = ONE_PIECE + following;
        } else {
            local index_t* offsets = OFFSETS(table) + entry;
            const int lanes = min(WIDTH, count - entry);
            ROLLED for (int lane = 0; lane < WIDTH; lane++) {
                const Place place = advanced(start, s, f, index, first + entry + min(lane, lanes - 1));
                offsets[lane] = place.offset;
                UNROLL for (int axis = 0; axis < WINDOW_AXES; axis++)
                    if (HAS_WINDOW(f)) POSITIONS(table, axis)[entry + lane] = place.at[axis];
            }
            following = 0;
            shape = ONE_PIECE;
            ROLLED for (int lane = 1; is_fast && lane < lanes; lane++) {
                if (offsets[lane] == offsets[0] + lane * STEP(f)) continue;
                const bool in_second = offsets[lane] == offsets[WIDTH - 1] - (WIDTH - 1 - lane) * STEP(f);
                shape = min(shape, (index_t)(in_second ? TWO_PIECES : SCATTERED));
            }
        }
        if (is_fast) SHAPES(table)[entry / WIDTH] = STEP(f) > 0 ? shape : SCATTERED;
    }
}

#define LOAD_STEPPED(type, step, first) ((step) == 2 ? LOAD_EVEN(type, first) : LOAD_WHOLE(type, first))

FUNCTION realv load_piece(const Factors* from, const int f, const index_t offset) {
    return f == A ? LOAD_STEPPED(A_TYPE, A_STEP, from->a + offset) : LOAD_STEPPED(B_TYPE, B_STEP, from->b + offset);
}

FUNCTION void prefetch_factor(const Factors* from, const int f, const index_t offset) {
    if (f == A) PREFETCH(from->a + offset);
    else PREFETCH(from->b + offset);
}

// Lanes in the padding or past the edge are read along with the rest, but never from outside the tensor.
FUNCTION bool piece_fits(const Sizes* s, const int f, const index_t offset) {
    return offset >= 0 && offset <= s->span[f] - WIDTH * STEP(f);
}

// One vector of the fast index.
typedef struct {
    index_t shape, first, second;
    indexv offsets, at[WINDOW_AXES + !WINDOW_AXES];
} Lanes;

FUNCTION Lanes lanes_in(const Table table, const int f, const int entry) {
    Lanes lanes = {SHAPES(table)[entry / WIDTH], OFFSETS(table)[entry]};
    lanes.second = OFFSETS(table)[entry + WIDTH - 1] - (WIDTH - 1) * STEP(f);
    lanes.offsets = LANES_AT(OFFSETS(table), entry);
    UNROLL for (int axis = 0; axis < WINDOW_AXES; axis++)
        if (HAS_WINDOW(f)) lanes.at[axis] = LANES_AT(POSITIONS(table, axis), entry);
    return lanes;
}

FUNCTION realv fetch(const Factors* from, const Sizes* s, const int f, const Lanes* lanes, const Place slow) {
    indexv inside = -1;
    UNROLL for (int axis = 0; axis < WINDOW_AXES; axis++) {
        if (!HAS_WINDOW(f)) continue;
        const indexv at = lanes->at[axis] + slow.at[axis];
        inside &= (at >= 0) & (at < s->window_extent[axis]);
    }
    const index_t first = lanes->first + slow.offset, second = lanes->second + slow.offset;
    realv value;
    if (STEP(f) > 0 && lanes->shape >= ONE_PIECE && piece_fits(s, f, first)) {
        value = load_piece(from, f, first);
    } else if (STEP(f) > 0 && lanes->shape == TWO_PIECES && piece_fits(s, f, first) && piece_fits(s, f, second)) {
        const indexv in_first = lanes->offsets == lanes->first + LANE_NUMBERS * STEP(f);
        value = CHOOSE(in_first, load_piece(from, f, first), load_piece(from, f, second));
    } else {
        index_t offsets[WIDTH];
        write_lanes(WIDTH, offsets, (lanes->offsets + slow.offset) & inside);
        A_TYPE of_a[WIDTH];
        B_TYPE of_b[WIDTH];
        UNROLL for (int lane = 0; lane < WIDTH; lane++) {
            if (f == A) of_a[lane] = from->a[offsets[lane]];
            else of_b[lane] = from->b[offsets[lane]];
        }
        value = f == A ? WIDEN(A_TYPE, of_a) : WIDEN(B_TYPE, of_b);
    }
    return HAS_WINDOW(f) ? CHOOSE(inside, value, (realv)0) : value;
}
