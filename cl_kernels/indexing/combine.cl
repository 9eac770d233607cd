// How a scattered element meets what is in its place.
//
// COMBINE   COMBINE_REPLACE, COMBINE_ADD, COMBINE_MULTIPLY, COMBINE_MAX or COMBINE_MIN. NaN wins the last two

#define COMBINE_REPLACE 1
#define COMBINE_ADD 2
#define COMBINE_MULTIPLY 3
#define COMBINE_MAX 4
#define COMBINE_MIN 5

FUNCTION lanev combined(const lanev old, const lanev term) {
#if COMBINE == COMBINE_REPLACE
    return term;
#elif COMBINE == COMBINE_ADD
    return old + term;
#elif COMBINE == COMBINE_MULTIPLY
    return old * term;
#elif COMBINE == COMBINE_MAX && AS_STORED
    return max(old, term);
#elif COMBINE == COMBINE_MIN && AS_STORED
    return min(old, term);
#elif COMBINE == COMBINE_MAX
    return term > old || term != term ? term : old;
#elif COMBINE == COMBINE_MIN
    return term < old || term != term ? term : old;
#else
#error "unknown COMBINE"
#endif
}
