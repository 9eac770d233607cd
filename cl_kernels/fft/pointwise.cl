// The steps around the passes of a long transform: padding, the symmetries of real data, and Bluestein's products.
//
// A line has `count` places: its points, or with UNFOLD its pairs of points. An item takes one. Neighbouring items
// take neighbouring places, or the same place of neighbouring lines if `across`, so accesses coalesce either way.
// There is no local memory.
//
//                     places -->                          places -->
//     line 0    item  0  1  2  3              line 0      0  3  6  9
//     line 1          4  5  6  7              line 1      1  4  7 10      `across`
//     line 2          8  9 10 11              line 2      2  5  8 11

KERNEL fft_pointwise(ENDS_ARGUMENTS, const Sizes s) {
    OPEN_ENDS(ends);
    index_t slow = global_index();
    const index_t fast = take_digit(&slow, s.fastest), number = s.across ? fast : slow, k = s.across ? slow : fast;
    if (number >= s.lines || k >= s.count) return;
    const Line line = line_at(&s, number);
#if SYMMETRY == UNFOLD
    const Complex low = input_point(&ends, &s, line.source, k);
    const Complex high = input_point(&ends, &s, line.source, k ? s.length - k : 0);
    write_unfolded(&ends, &s, line.target, k, low, high);
#else
    write_point(&ends, &s, line.target, k, k < s.length ? input_point(&ends, &s, line.source, k) : zero());
#endif
}
