// What resample.cl sums along one axis. The next file finds a position's `Taps` (`taps_of`), and each `Tap` (`tap_of`).

typedef struct {
    index_t first, count;
} Taps;

typedef struct {
    index_t index;
    real weight;
#if WIDE_INDICES
    // rusticl 22.3 corrupts arrays of this struct unless its padding is a named field.
    int unused;
#endif
} Tap;
