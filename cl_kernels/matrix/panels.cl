// Packs all of b into y as [batch][panel][depth, rounded up to WIDTH][TILE_COLUMNS], a block for each work-item.
//
//     b, with any strides                 y, dense
//           columns
//           +----+----+----+              +---------+---------+---------+
//     depth | p0 | p1 | p2 |     -->      | panel 0 | panel 1 | panel 2 |     each is `panel_pitch` vectors long
//           +----+----+----+              +---------+---------+---------+

KERNEL matrix_panels(INPUT(B_TYPE, b), RESULT_PARAMETERS, local realv* workspace, const Sizes given) {
    const Sizes sizes = known(given), *s = &sizes;
    const Factors factors = {0, OPEN(b)};
    const Share share = share_of(s, 1, s->block_columns);
    const int columns = min(s->block_columns, s->count[COLUMNS] - share.column), depths = share.end_depth - share.first_depth;

    local index_t* spare = (local index_t*)workspace;
    const Table column_table = new_table(&spare, s->block_columns), depth_table = new_table(&spare, s->part_depth);
    tabulate(column_table, s, B, COLUMNS, batch_place(s, B, share.batch), share.column, columns);
    tabulate(depth_table, s, B, DEPTH, NOWHERE, share.first_depth, depths);

    const index_t panel = share.batch * s->batch_panels + share.column / TILE_COLUMNS;
    const Block block = {(global realv*)(OPEN(y)) + panel * s->panel_pitch + share.first_depth * TILE_VECTORS, s->panel_pitch};
    pack(block, &factors, s, B, column_table, columns, depth_table, 0, depths);
}
