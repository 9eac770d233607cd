// The steps around the passes of a long transform: padding, the symmetries of real data, and Bluestein's products.
//
// A line has `count` places: its points, or with UNFOLD its pairs of points. An item takes `run` of them in a row.
// On a GPU that is one, and neighbouring items take neighbouring places, or the same place of neighbouring lines
// if `across`, so that accesses coalesce either way. There is no local memory.

KERNEL fft_pointwise(ENDS_ARGUMENTS, const Sizes sizes) {
    OPEN_ENDS(ends);
    const Sizes s = known(sizes);
    index_t slow = global_index();
    const index_t fast = take_digit(&slow, s.fastest);
    const index_t number = s.across ? fast : slow, first = (s.across ? slow : fast) * s.run;
    if (number >= s.lines) return;
    const Line line = line_at(&s, number);
    for (index_t k = first; k < min(first + s.run, s.count); k++) {
#if SYMMETRY == UNFOLD
        const Complex low = input_point(&ends, &s, line.source, k);
        const Complex high = input_point(&ends, &s, line.source, k ? s.length - k : 0);
        write_unfolded(&ends, &s, line.target, k, low, high);
#else
        write_point(&ends, &s, line.target, k, k < s.length ? input_point(&ends, &s, line.source, k) : zero());
#endif
    }
}
