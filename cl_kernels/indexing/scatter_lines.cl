// Combines `picked` with short lines of the table, for CPUs. See lookup.cl; axis 0 is a point.
//
// A work-item owns a line, and keeps it in f64 while it goes through the picks in order. So a long sum is accurate, is
// rounded once, and has the same bits in every run. A line starts as it is in `before`, which may be the table.
//
// LONGEST_LINE  the most rows

KERNEL scatter_lines(INPUT(PICKED, picked), INPUT(INDEX, indices), INPUT(TABLE, before), OUTPUT(TABLE, table),
                     OUTPUT(long, fault), const Sizes given) {
    OPEN(picked), OPEN(indices), OPEN(before), OPEN(table), OPEN(fault);
    const Sizes s = known(given);
    if (global_index() >= s.items) return;
    const Place place = own_place(&s);
    before += place.table, table += place.table, indices += place.index, picked += place.picked;

    lanev line[LONGEST_LINE];
    for (index_t row = 0; row < s.row_count; row++) line[row] = READ(TABLE, before + row_offset(row, &s));
    for (index_t pick = 0; pick < s.picks; pick++) {
        const index_t row = row_at(indices, &s);
        if (row < 0) report(fault, indices, &s);
        else if (row != s.skipped) line[row] = combined(line[row], READ(PICKED, picked));
        indices += s.index_stride[PICK_AXIS], picked += s.picked_stride[PICK_AXIS];
    }
    for (index_t row = 0; row < s.row_count; row++) WRITE(TABLE, table + row_offset(row, &s), line[row]);
}
