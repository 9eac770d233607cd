// The gradient of a sort or a top-k: dx[outer, indices[outer, rank, inner], inner] = dy[outer, rank, inner].
//
// A work-item takes one element of dy, so dy and the indices coalesce. A row's indices all differ, so no two items
// meet. An index out of range is reported and never followed.
//
// ACCUMULATE  whether to add to dx

KERNEL unsort(INPUT(DATA, dy), INPUT(long, indices), OUTPUT(DATA, dx), OUTPUT(long, fault), const Sizes s) {
    OPEN(dy); OPEN(indices); OPEN(dx); OPEN(fault);
    const index_t at = global_index();
    if (at >= s.results) return;
    index_t rest = at;
    const index_t inner = take_digit(&rest, s.inner), outer = quotient(rest, s.keep);
    const long index = indices[at];
    if ((ulong)index >= (ulong)s.columns) {
        fault[0] = 1;
        fault[1] = index;
        return;
    }
    dx += (outer * s.columns + (index_t)index) * s.inner.value + inner;
    const real gradient = LOAD(DATA, 1, dy + at);
    STORE(DATA, 1, dx, ACCUMULATE ? LOAD(DATA, 1, dx) + gradient : gradient);
}
