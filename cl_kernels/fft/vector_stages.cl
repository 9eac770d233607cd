// Transforms a panel in place, on a CPU. A panel holds a vector for each point, and each lane is a transform of its own.
//
// Points enter at byte `entries[k]`, in digit-reversed order, and leave from `exits[k]`. Both leave gaps, so that the
// points of a butterfly fall in different cache sets. `stages` holds each stage's radix, span and first twiddle.
// The first `inner_stages` run on one `block` of points after another, which stays in the nearest cache.
//
// RADICES        the radices that have unrolled butterflies
// LARGEST_PRIME  the largest other radix

BUTTERFLIES

#define SLOT(panel, bytes) (*(local Complex*)((local char*)(panel) + (bytes)))

// Where to prefetch the next input and the coming results, and the bytes of one step in each. The butterflies take
// the steps, so that memory is busy while they are.
typedef struct {
    size_t source, target, source_pace, target_pace;
} Ahead;

FUNCTION void prefetch_steps(Ahead* ahead, const int steps) {
    UNROLL for (int i = 0; i < steps; i++) {
        PREFETCH(ahead->source += ahead->source_pace);
        PREFETCH_TO_WRITE(ahead->target += ahead->target_pace);
    }
}

#define RUN_BUTTERFLIES(radix, twiddled)                                               \
    ROLLED for (int first = start; first < end; first += span * radix) {               \
        const global Pair* twiddle = twiddles;                                         \
        ROLLED for (int k = 0; k < (twiddled ? span : 1); k++, twiddle += radix - 1) { \
            local Complex* at = &SLOT(panel, exits[first + k]);                        \
            Complex v[radix];                                                          \
            UNROLL for (int j = 0; j < radix; j++) {                                   \
                v[j] = SLOT(at, j * pitch);                                            \
                if (twiddled && j > 0) v[j] = times(v[j], broadcast(twiddle + j - 1)); \
            }                                                                          \
            prefetch_steps(ahead, radix);                                              \
            butterfly_##radix(v);                                                      \
            UNROLL for (int j = 0; j < radix; j++) SLOT(at, j * pitch) = v[j];         \
        }                                                                              \
    }
#define RADIX_CASE(radix)                \
    case radix:                          \
        if (radix % 4 == 0 && span == 1) \
            RUN_BUTTERFLIES(radix, 0)    \
        else                             \
            RUN_BUTTERFLIES(radix, 1)    \
        break;

// Reading the parts apart lets each be one broadcasting load.
FUNCTION Complex broadcast(const global Pair* pair) {
    return complex_of((realv)(((const global real*)pair)[0]), (realv)(((const global real*)pair)[1]));
}

#if LARGEST_PRIME > 2
// Any odd radix, by direct sums. Points j and radix - j share their cosines and sines, as do those results.
// `roots` holds, for each two results in turn, their roots for each j.
FUNCTION void prime_butterfly(local Complex* at, size_t pitch, int radix, const global Pair* twiddles,
                              const global Pair* roots) {
    const int pairs = radix / 2;
    const Complex first = *at;
    Complex sums[LARGEST_PRIME / 2], differences[LARGEST_PRIME / 2], total = first;
    ROLLED for (int j = 0; j < pairs; j++) {
        const Complex low = times(SLOT(at, (j + 1) * pitch), broadcast(twiddles + j));
        const Complex high = times(SLOT(at, (radix - 1 - j) * pitch), broadcast(twiddles + radix - 2 - j));
        sums[j] = complex_of(low.re + high.re, low.im + high.im);
        differences[j] = complex_of(low.re - high.re, low.im - high.im);
        total = complex_of(total.re + sums[j].re, total.im + sums[j].im);
    }
    *at = total;
    ROLLED for (int k = 1; k <= pairs; k += 2) {
        Complex even[2] = {first, first}, odd[2] = {zero(), zero()};
        ROLLED for (int j = 0; j < pairs; j++) {
            UNROLL for (int i = 0; i < 2; i++) {
                const Complex root = broadcast(roots++);
                even[i] = complex_of(sums[j].re * root.re + even[i].re, sums[j].im * root.re + even[i].im);
                odd[i] = complex_of(odd[i].re - differences[j].im * root.im, differences[j].re * root.im + odd[i].im);
            }
        }
        UNROLL for (int i = 0; i < 2; i++) {
            SLOT(at, (k + i) * pitch) = complex_of(even[i].re + odd[i].re, even[i].im + odd[i].im);
            SLOT(at, (radix - k - i) * pitch) = complex_of(even[i].re - odd[i].re, even[i].im - odd[i].im);
        }
    }
}
#endif

typedef struct {
    const global int *entries, *exits, *stages;
    const global Pair *twiddles, *filter;
} Tables;

FUNCTION void transform(const Tables* tables, const Sizes* s, local Complex* panel, Ahead* ahead) {
    const global int* exits = tables->exits;
    int stage = 0, start = 0;
    ROLLED while (stage < s->stage_count) {
        const bool inner = stage < s->inner_stages;
        const int span = tables->stages[3 * stage + 1], end = inner ? start + s->block : s->size;
        const size_t pitch = exits[span];
        const global Pair* twiddles = tables->twiddles + tables->stages[3 * stage + 2];
        const int radix = tables->stages[3 * stage];
        switch (radix) {
            RADICES(RADIX_CASE)
#if LARGEST_PRIME > 2
            default:
                ROLLED for (int first = start; first < end; first += span * radix) {
                    ROLLED for (int k = 0; k < span; k++) {
                        prime_butterfly(&SLOT(panel, exits[first + k]), pitch, radix, twiddles + k * (radix - 1),
                                        twiddles + span * (radix - 1));
                    }
                }
#endif
        }
        if (++stage == s->inner_stages) {
            start = end < s->size ? end : 0;
            if (start) stage = 0;
        }
    }
}
