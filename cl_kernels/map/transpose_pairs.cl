// Copies 16-bit `x`, which is contiguous along axis 1, to `y`, which is along axis 0, as whole words. Both sides are even.
//
// A work-group turns TILE x TILE squares of 2 x 2 elements. An item loads a square's two rows, and turns it in registers:
//
//     [ a b ]  -->  [ a c ]
//     [ c d ]       [ b d ]
//
// The squares then change places in local memory, as the elements of transpose.cl do.

#define ROWS_AT_A_TIME (GROUP_SIZE / TILE)
#define FOR_EACH_ROW UNROLL for (int turn = 0, slow = local_index() / TILE; turn < TILE / ROWS_AT_A_TIME; turn++, slow += ROWS_AT_A_TIME)

// The offset, in operand `n`, of row `i` and column `j` from the corner.
FUNCTION index_t offset_in(const int n, const Place corner, const int i, const int j, const Sizes* s) {
    return advance(advance(corner, 0, i, s), 1, j, s).at[n];
}

KERNEL transpose(PARAMETERS) {
    local uint tile[2][TILE][TILE + 1];
    BEGIN
    index_t rest = group_index();
    const index_t first_0 = take_digit(&rest, s.tiles[0]) * 2 * TILE, first_1 = take_digit(&rest, s.tiles[1]) * 2 * TILE;
    const Place corner = advance(advance(locate(origin(), 2, RANK, rest, &s), 0, first_0, &s), 1, first_1, &s);
    const index_t pairs_0 = (s.extent[0].value - first_0) / 2, pairs_1 = (s.extent[1].value - first_1) / 2;
    const int fast = local_index() % TILE;

    FOR_EACH_ROW {
        if (slow >= pairs_0 || fast >= pairs_1) continue;
        const uint upper = whole_vector(uint, 1, x_data + offset_in(0, corner, 2 * slow, 2 * fast, &s));
        const uint lower = whole_vector(uint, 1, x_data + offset_in(0, corner, 2 * slow + 1, 2 * fast, &s));
        tile[0][slow][fast] = (upper & 0xffffu) | lower << 16;
        tile[1][slow][fast] = upper >> 16 | (lower & 0xffff0000u);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ROW {
        if (slow >= pairs_1 || fast >= pairs_0) continue;
        UNROLL for (int odd = 0; odd < 2; odd++)
            whole_vector(uint, 1, y_data + offset_in(1, corner, 2 * fast, 2 * slow + odd, &s)) = tile[odd][fast][slow];
    }
}
