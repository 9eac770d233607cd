// Max and average pooling. See window.cl for the geometry and the split of work.
//
// KEEPS  whether max pooling also writes where each maximum was; -1 if a dilated window misses the input

#define X_VECTOR(at) LOAD_VECTOR(x + (at))
#define X_ELEMENT(at) LOAD(DATA, 1, x + (at))

// The first tap from `first` that is past the leading padding.
#define PAST_PADDING(type, first, axis) \
    ((first) + (max(-(first), (type)0) + (int)s->dilation[axis] - 1) / (int)s->dilation[axis] * (int)s->dilation[axis])

FUNCTION void pool_cell(const global DATA* x, global DATA* y, global INDEX* indices, Cell cell, const bool near_ends,
                        const Sizes* s) {
    const Span deep = window(0, cell.at[0], s), high = window(1, cell.at[1], s), wide = window(2, cell.at[2], s);
    const intv lanes = COLUMN_LANES ? LANE_NUMBERS * (int)s->stride[2] : (intv)0;
    const float padding = IS_MAX ? -INFINITY : 0.0f;
    realv result = padding, excess = 0.0f;
#if KEEPS
    // The index starts at the first element, which is the answer if the whole window is minus infinity.
    const int first_d = PAST_PADDING(int, deep.first, 0), first_h = PAST_PADDING(int, high.first, 1);
    const intv first_w = PAST_PADDING(intv, wide.first + lanes, 2);
    const int columns = first_d < input_size(0, s) && first_h < input_size(1, s) ? input_size(2, s) : 0;
    intv where = first_w < columns ? input_position(first_d, first_h, 0, s) + first_w : (intv)(-1);
#endif
    TAPS for (int i = 0; i < deep.count; i++) {
        TAPS for (int j = 0; j < high.count; j++) {
            const int d = deep.first + i * s->dilation[0], h = high.first + j * s->dilation[1];
            const bool has_row = within(d, input_size(0, s)) && within(h, input_size(1, s));
            if (SKIPS && !has_row) continue;
            TAPS for (int k = 0; k < wide.count; k++) {
                const int w = wide.first + k * s->dilation[2];
                const index_t at = input_offset(cell, d, h, w, s);
#if COLUMN_LANES
                realv value;
                READ_COLUMNS(value, real, at, s->stride[2], X_VECTOR, X_ELEMENT)
                value = masked(value, outside(w + lanes, input_size(2, s)), padding);
#else
                const bool inside = has_row && within(w, input_size(2, s));
                if (SKIPS && !inside) continue;
                const realv loaded = X_VECTOR(inside ? at : 0), value = inside ? loaded : (realv)padding;
#endif
#if IS_MAX
                const intv wins = value > result || value != value;
                result = wins ? value : result;
#if KEEPS
                where = wins ? input_position(d, h, w, s) + lanes : where;
#endif
#else
                add_term(&result, &excess, value);
#endif
            }
        }
    }
#if !IS_MAX
    result *= 1.0f / (divisor(0, cell.at[0], s) * divisor(1, cell.at[1], s) * divisor(2, cell.at[2], s));
#endif
    const index_t at = output_offset(cell, cell.at[0], cell.at[1], cell.at[2], s);
    STORE_VECTOR(y + at, result);
#if KEEPS
    STORE_INDICES(indices + at, where);
#endif
}

// Whether the vectors of the row that starts at `cell` may reach outside x.
FUNCTION bool is_near_ends(Cell cell, const Sizes* s) {
    int first[3], last[3];
    UNROLL for (int axis = 0; axis < 3; axis++) {
        first[axis] = window(axis, cell.at[axis], s).first;
        last[axis] = first[axis] + (s->taps[axis] - 1) * s->dilation[axis];
    }
    return input_offset(cell, first[0], first[1], first[2], s) < 0 ||
           input_offset(cell, last[0], last[1], last[2], s) + s->cells.value * s->stride[2] > s->readable;
}

KERNEL pool_forward(INPUT(DATA, x), OUTPUT(DATA, y), OUTPUT(INDEX, indices), const Sizes given) {
    OPEN(x); OPEN(y); OPEN(indices);
    const Sizes s = known(given);
    EACH_CELL(pool_cell(x, y, indices, cell, near_ends, &s))
}
