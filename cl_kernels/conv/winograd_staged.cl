// Winograd's transforms for a GPU, where an image's pixels are neighbours in memory. Each work-item transforms one tile,
// but the tiles of neighbouring items start OWN_COLUMNS apart. So the group copies the image's side through local
// memory, with neighbouring items on neighbouring pixels, and both sides coalesce.
//
//     a row of the image     . | a a a a | b b b b | c c c c | .      copied by items 0 to 11
//     item 0's tile          . | a a a a | b
//     item 1's tile                    a | b b b b | c
//
// Each tile's OWN_COLUMNS are copied once. Where input tiles overlap, an item takes its outer columns from its
// neighbours' copies, or from the image if it has no such neighbour in the group.
//
// WHOLE_TILES   whether the tiles are filters, whose rows follow one another in memory. They are copied tile by tile, as
//               [item][row][column], and their odd size spreads them over the banks. Other tiles are copied row by
//               row, as [row][column][item], and PITCH does that

#ifdef SOURCE
#define TILE_ROWS IN_ROWS
#else
#define TILE_ROWS OUT_ROWS
#endif
// The rows of a tile that are copied together, and their elements.
#define RUN_ROWS (WHOLE_TILES ? TILE_ROWS : 1)
#define RUN (RUN_ROWS * OWN_COLUMNS)

FUNCTION int slot(const int item, const int row, const int column) {
    return WHOLE_TILES ? item * RUN + row * OWN_COLUMNS + column : (row * OWN_COLUMNS + column) * PITCH + item;
}

// Where an item's turn of the copying starts: the item whose tile it is, and the place in that tile.
typedef struct {
    int owner, row, column;
    Unit unit;
} Copy;

FUNCTION Copy copy_at(const Sizes* s, const int turn) {
    const uint at = turn * GROUP_SIZE + local_index(), owner = at / RUN, in_run = at % RUN;
    return (Copy){owner, in_run / OWN_COLUMNS, in_run % OWN_COLUMNS, unit_at(s, group_index() * GROUP_SIZE + (int)owner)};
}

#define FOR_EACH_ROW_OF(copy) UNROLL for (int run = 0, r = copy.row; run < TILE_ROWS / RUN_ROWS; run++, r++)

#ifdef SOURCE
// The columns on each side of a tile's own.
#define OVERLAP ((IN_COLUMNS - OWN_COLUMNS) / 2)

// An element of a unit's tile, which is zero outside the image.
FUNCTION real tile_element(const global SOURCE* image, const Sizes* s, const Unit unit, const int r, const int c) {
    const index_t row = unit.row + s->corner[0] + r, column = unit.column + s->corner[1] + c;
    const bool is_inside = (channels_from(s, unit) > 0) & ((uindex_t)row < (uindex_t)s->shape[ROW]) & ((uindex_t)column < (uindex_t)s->shape[COLUMN]);
    const index_t plane = unit.image * s->stride[IMAGE] + unit.channel * s->stride[CHANNEL];
    return is_inside ? LOAD(SOURCE, 1, image + (plane + column * s->stride[COLUMN] + row * s->stride[ROW])) : 0;
}

KERNEL winograd_staged_into(INPUT(SOURCE, image), OUTPUT(real, domain), const Sizes given) {
    local real tiles[TILE_ROWS * OWN_COLUMNS * PITCH];
    const Sizes sizes = known(given), *s = &sizes;
    OPEN(image);
    OPEN(domain);
    // All the loads come before the first store, so that they overlap.
    real copied[RUN][TILE_ROWS / RUN_ROWS];
    UNROLL for (int t = 0; t < RUN; t++) {
        const Copy copy = copy_at(s, t);
        FOR_EACH_ROW_OF(copy) copied[t][run] = tile_element(image, s, copy.unit, r, OVERLAP + copy.column);
    }

    const int item = local_index();
    const Unit unit = unit_at(s, global_index());
    const bool has_left = item > 0 && unit.in_slice > 0 && unit.column > 0;
    const bool has_right = item + 1 < GROUP_SIZE && unit.in_slice + 1 < s->tiles.value && unit.column + OWN_COLUMNS < s->tiles_across.value * OWN_COLUMNS;
    real tile[IN_ROWS][IN_COLUMNS];
    UNROLL for (int c = 0; c < IN_COLUMNS; c++) {
        const bool is_missing = c < OVERLAP ? !has_left : c >= OVERLAP + OWN_COLUMNS && !has_right;
        UNROLL for (int r = 0; r < IN_ROWS; r++) tile[r][c] = 0;
        if (is_missing && (uindex_t)(unit.column + s->corner[1] + c) < (uindex_t)s->shape[COLUMN])
            UNROLL for (int r = 0; r < IN_ROWS; r++) tile[r][c] = tile_element(image, s, unit, r, c);
    }

    UNROLL for (int t = 0; t < RUN; t++) {
        const Copy copy = copy_at(s, t);
        FOR_EACH_ROW_OF(copy) tiles[slot(copy.owner, r, copy.column)] = copied[t][run];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (global_index() >= s->units) return;

    UNROLL for (int c = 0; c < IN_COLUMNS; c++) {
        const int side = c < OVERLAP ? -1 : c >= OVERLAP + OWN_COLUMNS;
        if (side == 0 || (side < 0 ? has_left : has_right))
            UNROLL for (int r = 0; r < IN_ROWS; r++) tile[r][c] = tiles[slot(item + side, r, c - OVERLAP - side * OWN_COLUMNS)];
    }
    real half_done[IN_ROWS * OUT_COLUMNS];
    UNROLL for (int r = 0; r < IN_ROWS; r++)
        UNROLL for (int c = 0; c < OUT_COLUMNS; c++) half_done[r * OUT_COLUMNS + c] = across(c, tile[r], 1);
    UNROLL for (int c = 0; c < OUT_COLUMNS; c++)
        UNROLL for (int r = 0; r < OUT_ROWS; r++)
            domain[unit.in_domain + (r * OUT_COLUMNS + c) * s->element_stride] = down(r, half_done + c, OUT_COLUMNS);
}
#else
KERNEL winograd_staged_out_of(INPUT(real, domain), RESULT_PARAMETERS, const Sizes given) {
    local real tiles[TILE_ROWS * OWN_COLUMNS * PITCH];
    const Sizes sizes = known(given), *s = &sizes;
    OPEN(domain);
    const Unit unit = unit_at(s, global_index());
    if (channels_from(s, unit) > 0) {
        real half_done[OUT_ROWS * IN_COLUMNS];
        UNROLL for (int c = 0; c < IN_COLUMNS; c++) {
            real line[IN_ROWS];
            UNROLL for (int r = 0; r < IN_ROWS; r++) line[r] = domain[unit.in_domain + (r * IN_COLUMNS + c) * s->element_stride];
            UNROLL for (int r = 0; r < OUT_ROWS; r++) half_done[r * IN_COLUMNS + c] = down(r, line, 1);
        }
        UNROLL for (int r = 0; r < OUT_ROWS; r++)
            UNROLL for (int c = 0; c < OUT_COLUMNS; c++) tiles[slot(local_index(), r, c)] = across(c, half_done + r * IN_COLUMNS, 1);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const Results results = OPEN_RESULTS;
    ROLLED for (int t = 0; t < RUN; t++) {
        const Copy copy = copy_at(s, t);
        const index_t column = copy.unit.column + copy.column;
        if (channels_from(s, copy.unit) <= 0 || column >= s->shape[COLUMN]) continue;
        const Spot top = moved(moved(moved(ORIGIN, s, IMAGE, copy.unit.image), s, CHANNEL, copy.unit.channel), s, COLUMN, column);
        FOR_EACH_ROW_OF(copy) {
            if (copy.unit.row + r < s->shape[ROW]) finish_one(&results, moved(top, s, ROW, copy.unit.row + r), tiles[slot(copy.owner, r, copy.column)]);
        }
    }
}
#endif
