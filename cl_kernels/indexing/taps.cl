// What resample.cl sums along one axis. The next file finds a position's `Taps` (`taps_of`), and each `Tap` (`tap_of`).

typedef struct {
    index_t first, count;
} Taps;

typedef struct {
    index_t index;
    real weight;
#if WIDE_INDICES
    // Left implicit, this padding makes rusticl 22.3 corrupt an array of these.
    int unused;
#endif
} Tap;
