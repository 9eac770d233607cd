// Copies the table's elements into `picked`. See lookup.cl for the geometry and the split of work.
//
// MISSING   the result of an index out of range, which is reported and never followed: NaN, or 0 for integers

KERNEL gather(INPUT(TABLE, table), INPUT(INDEX, indices), OUTPUT(PICKED, picked), OUTPUT(long, fault), const Sizes given) {
    OPEN(table), OPEN(indices), OPEN(picked), OPEN(fault);
    const Sizes s = known(given);
    if (global_index() >= s.items) return;
    const Place place = own_place(&s);
    table += place.table, indices += place.index, picked += place.picked;
    const index_t shared_row = SHARED ? row_at(indices, &s) : 0;
    FOR_EACH_VECTOR(place.member) {
        const index_t row = SHARED ? shared_row : row_at(indices + at * s.index_step, &s);
        if (row >= 0) {
            WRITE(PICKED, picked + at * s.picked_step, READ(TABLE, table + row_offset(row, &s) + at * s.table_step));
        } else {
            WRITE(PICKED, picked + at * s.picked_step, (lanev)((LANE)MISSING));
            report(fault, indices + at * s.index_step, &s);
        }
    }
}
