// Sums and maxima over a work-group, for users' kernels: what CUDA code does with warp shuffles.
//
// Every work-item of the group must make the call, and each gets the result. `shared` is GROUP_SIZE reals of local
// memory, free for other use as soon as the call returns. Groups may have any size and rank. The values are joined in
// a fixed order, so the same inputs give the same bits.
//
// Each round folds the upper half of the live values onto the lower. Neighbouring items touch neighbouring words, so
// there are no bank conflicts, and a barrier ends each round, so nothing relies on lock-step.

FUNCTION real join_sum(real a, real b) { return a + b; }
// NaN wins, as in the library's own reductions.
FUNCTION real join_max(real a, real b) { return a > b || a != a ? a : b; }
FUNCTION real join_min(real a, real b) { return a < b || a != a ? a : b; }

#define DEFINE_GROUP_REDUCTION(name)                                                                               \
    FUNCTION real group_##name(real value, local real* shared) {                                                   \
        const int item = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0); \
        shared[item] = value;                                                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                              \
        for (int live = GROUP_SIZE; live > 1; live = (live + 1) / 2) {                                             \
            const int partner = item + (live + 1) / 2;                                                             \
            if (partner < live) shared[item] = join_##name(shared[item], shared[partner]);                         \
            barrier(CLK_LOCAL_MEM_FENCE);                                                                          \
        }                                                                                                          \
        value = shared[0];                                                                                         \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                              \
        return value;                                                                                              \
    }
DEFINE_GROUP_REDUCTION(sum)
DEFINE_GROUP_REDUCTION(max)
DEFINE_GROUP_REDUCTION(min)
