// y[row, i] = x[row, i + 1] - x[row, i]
//
// A work-item makes one result. Neighbouring items read and write neighbouring elements, so accesses coalesce.

KERNEL diff(INPUT(DATA, x), OUTPUT(DATA, y), const Sizes s) {
    OPEN(x); OPEN(y);
    const index_t at = global_index();
    if (at >= s.results) return;
    // Each row of x is one element longer than a row of y.
    const global DATA* left = x + at + quotient(at, s.row_length);
    STORE(DATA, 1, y + at, LOAD(DATA, 1, left + 1) - LOAD(DATA, 1, left));
}
