// The gradient of pooling. Each input gathers from the outputs whose windows cover it, so nothing is written twice
// and no index is ever followed. See window.cl for the geometry and the split of work.
//
// PHASED      whether a cell is one stride of columns. Then the outputs that cover each of its PHASES columns lie at
//             fixed distances, NEIGHBOURS of them from FIRST_NEIGHBOUR on, and each is loaded once for all the phases
// ACCUMULATE  whether to add into dx; vectors then never overlap

#define DY_VECTOR(at) LOAD_VECTOR(dy + (at))
#define DY_ELEMENT(at) LOAD(DATA, 1, dy + (at))
#define INDEX_VECTOR(at) LOAD_INDICES(indices + (at))
#define INDEX_ELEMENT(at) indices[at]

FUNCTION void store_gradient(global DATA* dx, realv value) {
    STORE_VECTOR(dx, ACCUMULATE ? LOAD_VECTOR(dx) + value : value);
}

FUNCTION void store_cell(global DATA* dx, const realv* sums, Cell cell, const Sizes* s) {
    const int column = cell.at[2] * PHASES;
    dx += input_offset(cell, cell.at[0], cell.at[1], column, s);
#if COLUMN_LANES && PHASES == 2
    realv low, high;
    low.even = sums[0].lo, low.odd = sums[1].lo, high.even = sums[0].hi, high.odd = sums[1].hi;
    store_gradient(dx, low);
    if (column + 2 * WIDTH <= input_size(2, s)) {
        store_gradient(dx + WIDTH, high);
    } else {
        // A row of odd length ends one lane short.
        real each[WIDTH];
        write_lanes(WIDTH, each, high);
        ROLLED for (int i = 0; i < WIDTH - 1; i++) {
            STORE(DATA, 1, dx + WIDTH + i, ACCUMULATE ? LOAD(DATA, 1, dx + WIDTH + i) + each[i] : each[i]);
        }
    }
#else
    UNROLL for (int phase = 0; phase < PHASES; phase++) {
        if (phase == 0 || column + phase < input_size(2, s)) store_gradient(dx + phase * s->channels, sums[phase]);
    }
#endif
}

// A bound on `covering.count` that is a constant if it can be, so that loops unroll.
FUNCTION int most_covering(const int axis, Span covering, const Sizes* s) {
    return ADAPTIVE ? covering.count : (s->taps[axis] - 1) * s->dilation[axis] / s->stride[axis] + 1;
}

FUNCTION void gather_cell(const global DATA* dy, global DATA* dx, const global INDEX* indices, Cell cell,
                          const bool near_ends, const Sizes* s) {
    const Span deep = covering(0, cell.at[0], s), high = covering(1, cell.at[1], s);
    const Span neighbours = {cell.at[2] + FIRST_NEIGHBOUR, NEIGHBOURS};
    const Span wide = PHASED ? neighbours : covering(2, cell.at[2], s);
    const intv lanes = COLUMN_LANES ? LANE_NUMBERS : (intv)0;
    const intv position = input_position(cell.at[0], cell.at[1], 0, s) + (cell.at[2] + lanes) * PHASES;
    realv sums[PHASES], excess[PHASES];
    UNROLL for (int phase = 0; phase < PHASES; phase++) sums[phase] = excess[phase] = 0.0f;

    TAPS for (int i = 0; i < most_covering(0, deep, s); i++) {
        TAPS for (int j = 0; j < most_covering(1, high, s); j++) {
            const int d = deep.first + i, h = high.first + j;
            const bool has_row = i < deep.count && j < high.count;
            if (SKIPS && !has_row) continue;
            TAPS for (int k = 0; k < wide.count; k++) {
                const int w = wide.first + k;
                const index_t at = output_offset(cell, d, h, w, s);
                realv share;
                intv where = 0;
#if COLUMN_LANES
                READ_COLUMNS(share, real, at, 1, DY_VECTOR, DY_ELEMENT)
                if (IS_MAX) { READ_COLUMNS(where, int, at, 1, INDEX_VECTOR, INDEX_ELEMENT) }
                share = masked(share, outside(w + lanes, output_size(2, s)), 0.0f);
#else
                const bool inside = has_row && within(w, output_size(2, s));
                if (SKIPS && !inside) continue;
                const realv loaded = DY_VECTOR(inside ? at : 0);
                share = inside ? loaded : (realv)0.0f;
                if (IS_MAX) where = INDEX_VECTOR(inside ? at : 0);
#endif
                if (!IS_MAX) share *= 1.0f / (divisor(0, d, s) * divisor(1, h, s) * divisor(2, w, s));
                UNROLL for (int phase = 0; phase < PHASES; phase++) {
                    const int tap = phase + s->padding[2] - (FIRST_NEIGHBOUR + k) * PHASES;
                    if (PHASED && !within(tap, (s->taps[2] - 1) * s->dilation[2] + 1)) continue;
                    add_term(&sums[phase], &excess[phase], IS_MAX ? (where == position + phase ? share : (realv)0.0f) : share);
                }
            }
        }
    }
    store_cell(dx, sums, cell, s);
}

// Whether the vectors of the row that starts at `cell` may reach outside dy.
FUNCTION bool is_near_ends(Cell cell, const Sizes* s) {
    const Span deep = covering(0, cell.at[0], s), high = covering(1, cell.at[1], s);
    const index_t first = output_offset(cell, deep.first, high.first, FIRST_NEIGHBOUR, s);
    const int last_d = deep.first + deep.count - 1, last_h = high.first + high.count - 1;
    const index_t last = output_offset(cell, last_d, last_h, FIRST_NEIGHBOUR, s);
    return first < 0 || last + NEIGHBOURS - 1 + s->cells.value > s->readable;
}

KERNEL pool_backward(INPUT(DATA, dy), OUTPUT(DATA, dx), INPUT(INDEX, indices), const Sizes given) {
    OPEN(dy); OPEN(dx); OPEN(indices);
    const Sizes s = known(given);
    EACH_CELL(gather_cell(dy, dx, indices, cell, near_ends, &s))
}
