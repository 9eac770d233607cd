// Kahan's sum, for terms that arrive one at a time. Its error does not grow with their number.

// `excess` starts at 0, and carries what each addition rounded into the next. Past an infinity it would be NaN.
FUNCTION void add_compensated(realv* sum, realv* excess, const realv term) {
    const realv corrected = term - *excess, total = *sum + corrected, rounding = (total - *sum) - corrected;
    *excess = rounding - rounding == (realv)0.0f ? rounding : (realv)0.0f;
    *sum = total;
}
