// What the kernels of a lookup share: its geometry, and the only code that reads an index.
//
// A lookup pairs each element of `picked` with one of `table`. They have the same place on every axis but the picks',
// where an index chooses the table's row. Each tensor has a stride on every axis, so any view is used in place.
//
//     picked[i, pick, j]   <->   table[i, indices[i, pick, j], j]
//
// TABLE, PICKED, INDEX   the storage types
// RANK          the axes, innermost in memory first. A team of `extent[0]` work-items shares axis 0, of `inner` elements
// PICK_AXIS     the axis that work-items do not follow, but take as their `task`; or -1
// SHARED        whether all of axis 0 has one index, as in an embedding. Only then is WIDTH over 1
// IN_PIECES     whether each of the team takes a contiguous piece, as suits a CPU; if not, neighbours take
//               neighbouring vectors, so that accesses coalesce
// IS_POINT      whether axis 0 has one element
// COORDINATES   the numbers in one index, each for an axis of the table. A row is their row-major place

#if IS_POINT
#define FOR_EACH_VECTOR(member) for (index_t at = 0; at < 1; at++)
#elif IN_PIECES
#define FOR_EACH_VECTOR(member) \
    for (index_t at = (member) * s.piece, end = min(at + s.piece, s.inner); at < end; at += WIDTH)
#else
#define FOR_EACH_VECTOR(member) for (index_t at = (member) * WIDTH; at < s.inner; at += s.extent[0].value * WIDTH)
#endif

// A work-item's place in its team, its task, and its offset in each tensor. `entry` and `block` are in scratch.
typedef struct {
    index_t member, task, table, picked, index, entry, block;
} Place;

FUNCTION Place own_place(const Sizes* s) {
    index_t number = global_index();
    Place place = {0, 0, 0, 0, 0, 0, 0};
    UNROLL for (int axis = 0; axis < RANK; axis++) {
        const index_t at = axis == RANK - 1 ? number : take_digit(&number, s->extent[axis]);
        if (axis == 0) {
            place.member = IS_POINT ? 0 : at;
        } else if (axis == PICK_AXIS) {
            place.task = at;
        } else {
            place.table += at * s->table_stride[axis], place.picked += at * s->picked_stride[axis];
            place.index += at * s->index_stride[axis], place.entry += at * s->entry_stride[axis];
            place.block += at * s->block_stride[axis];
        }
    }
    return place;
}

// The place that a coordinate names along its axis, or -1. `wrap` is the axis's size if negative indices are allowed.
FUNCTION index_t resolved(const long given, const Sizes* s, const int coordinate) {
    const long place = given < 0 ? given + s->wrap[coordinate] : given;
    return (ulong)place < (ulong)s->rows[coordinate].value ? (index_t)place : -1;
}

// The row that an index picks, or -1 if it is out of range.
FUNCTION index_t row_at(const global INDEX* index, const Sizes* s) {
    index_t row = resolved(*index, s, 0);
    UNROLL for (int i = 1; i < COORDINATES; i++) {
        const index_t place = resolved(index[i * s->coordinate_stride], s, i);
        row = (row | place) < 0 ? -1 : row * s->rows[i].value + place;
    }
    return row;
}

// Makes the next wait an error. It is apart from `row_at` because a store would keep loads from overlapping.
FUNCTION void report(global long* fault, const global INDEX* index, const Sizes* s) {
    UNROLL for (int i = 0; i < COORDINATES; i++) {
        const long given = index[i * s->coordinate_stride];
        if (resolved(given, s, i) < 0) fault[0] = 1, fault[1] = given;
    }
}

FUNCTION index_t row_offset(index_t row, const Sizes* s) {
    index_t offset = 0;
    UNROLL for (int i = COORDINATES - 1; i > 0; i--) offset += take_digit(&row, s->rows[i]) * s->row_stride[i];
    return offset + row * s->row_stride[0];
}

// An entry joins a pick's row and its number, so that entries sort by row, and then in the picks' order.
FUNCTION ulong entry_of(const uint row, const uint pick) { return upsample(row, pick); }
FUNCTION index_t row_of(const ulong entry) { return entry >> 32; }
FUNCTION index_t pick_of(const ulong entry) { return (uint)entry; }
