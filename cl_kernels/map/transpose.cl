// Runs a formula's BODY where the input `x` is contiguous along axis 1 and the output `y` along axis 0.
//
// A work-group turns one TILE x TILE square in local memory. Neighbouring items read along axis 1 and write along
// axis 0, so both coalesce; a column of padding puts the elements of a tile's column in different banks.
// WIDTH is 1, and a piece is one element.

#define DECLARE_TILE(name, type, n, access) local LANES_OF(type) tile[TILE][TILE + 1];

KERNEL transpose(PARAMETERS) {
    OUTPUTS(DECLARE_TILE)
    BEGIN
    index_t rest = group_index();
    const index_t first_0 = take_digit(&rest, s.tiles[0]) * TILE, first_1 = take_digit(&rest, s.tiles[1]) * TILE;
    const Place corner = advance(advance(locate(origin(), 2, RANK, rest, &s), 0, first_0, &s), 1, first_1, &s);
    const int size_0 = min((index_t)TILE, s.extent[0].value - first_0);
    const int size_1 = min((index_t)TILE, s.extent[1].value - first_1);
    const int across = GROUP_SIZE < TILE ? GROUP_SIZE : TILE, down = GROUP_SIZE / across;
    const int column = local_index() % across, row = local_index() / across;
    const index_t offset = 0;

#if GROUP_SIZE == 1
#define EACH_CELL(slow, slow_size, fast, fast_size) \
    for (int slow = 0; slow < slow_size; slow++) for (int fast = 0; fast < fast_size; fast++)
#else
#define EACH_CELL(slow, slow_size, fast, fast_size)                               \
    UNROLL for (int turn = 0; turn < TILE / down; turn++)                         \
        for (int slow = row + turn * down, fast = column, once = 1; once; once--) \
            if (slow < slow_size && fast < fast_size)
#endif

    EACH_CELL(i, size_0, j, size_1) {
        const Place place = advance(advance(corner, 0, i, &s), 1, j, &s);
        INPUTS(DECLARE) INPUTS(READ) OUTPUTS(DECLARE)
        { BODY }
        tile[i][j] = y;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_CELL(j, size_1, i, size_0) {
        const Place place = advance(advance(corner, 0, i, &s), 1, j, &s);
        OUTPUTS(DECLARE)
        y = tile[i][j];
        OUTPUTS(WRITE)
    }
}
