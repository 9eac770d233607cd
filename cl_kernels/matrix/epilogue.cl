// Turns sums into results: y = activation(alpha * sum + beta * c + bias + residual), keeping the value before the
// activation if asked. Each tensor has its own stride along each axis of the result, in `Sizes`.
//
//     alpha * sum --+
//     beta * c -----+
//     bias ---------+--> add --+--> activation --> y
//     residual -----+          +-----------------> kept, for the backward pass
//
// Y_TYPE, C_TYPE, ...     the storage type of each of the five tensors
// HAS_C, HAS_BIAS, ...    which of them there are
// BIAS_ALONG_LANES        whether the bias changes along a run of lanes; every other tensor is contiguous there
// RUNS_ALIGNED            whether every run of WIDTH lanes starts on a vector boundary

#define RESULT_PARAMETERS                                                                              \
    OUTPUT(Y_TYPE, y), INPUT(C_TYPE, c), INPUT(BIAS_TYPE, bias), INPUT(RESIDUAL_TYPE, residual), \
        OUTPUT(KEPT_TYPE, kept), const real alpha, const real beta
#define OPEN_RESULTS {OPEN(y), OPEN(c), OPEN(bias), OPEN(residual), OPEN(kept), alpha, beta}

typedef struct {
    global Y_TYPE* y;
    const global C_TYPE* c;
    const global BIAS_TYPE* bias;
    const global RESIDUAL_TYPE* residual;
    global KEPT_TYPE* kept;
    real alpha, beta;
} Results;

// One element's offset in each tensor.
typedef struct {
    index_t y, c, bias, residual, kept;
} Spot;

#define ORIGIN ((Spot){0, 0, 0, 0, 0})

// `axis` must be a constant. Every field is touched, or Intel's compiler leaves the unused ones in private memory.
FUNCTION Spot moved(Spot spot, const Sizes* s, const int axis, const index_t steps) {
    spot.y += steps * s->y_stride[axis];
    spot.c += HAS_C * steps * s->c_stride[HAS_C * axis];
    spot.bias += HAS_BIAS * steps * s->bias_stride[HAS_BIAS * axis];
    spot.residual += HAS_RESIDUAL * steps * s->residual_stride[HAS_RESIDUAL * axis];
    spot.kept += HAS_KEPT * steps * s->kept_stride[HAS_KEPT * axis];
    return spot;
}

FUNCTION Spot joined(const Spot a, const Spot b) {
    return (Spot){a.y + b.y, a.c + b.c, a.bias + b.bias, a.residual + b.residual, a.kept + b.kept};
}

#if RUNS_ALIGNED
#define LOAD_RUN(type, pointer) LOAD_ALIGNED(type, WIDTH, pointer)
#define STORE_RUN(type, pointer, value) STORE_ALIGNED(type, WIDTH, pointer, value)
#else
#define LOAD_RUN(type, pointer) LOAD(type, WIDTH, pointer)
#define STORE_RUN(type, pointer, value) STORE(type, WIDTH, pointer, value)
#endif

// Finishes WIDTH neighbouring results.
FUNCTION void finish_run(const Results* to, const Spot at, const realv sum) {
    realv value = to->alpha * sum;
    if (HAS_C && to->beta != 0) value += to->beta * LOAD_RUN(C_TYPE, to->c + at.c);
    if (HAS_BIAS) value += BIAS_ALONG_LANES ? LOAD_RUN(BIAS_TYPE, to->bias + at.bias) : (realv)LOAD(BIAS_TYPE, 1, to->bias + at.bias);
    if (HAS_RESIDUAL) value += LOAD_RUN(RESIDUAL_TYPE, to->residual + at.residual);
    if (HAS_KEPT) STORE_RUN(KEPT_TYPE, to->kept + at.kept, value);
    STORE_RUN(Y_TYPE, to->y + at.y, activate(value));
}

FUNCTION void finish_one(const Results* to, const Spot at, const real sum) {
    real value = to->alpha * sum;
    if (HAS_C && to->beta != 0) value += to->beta * LOAD(C_TYPE, 1, to->c + at.c);
    if (HAS_BIAS) value += LOAD(BIAS_TYPE, 1, to->bias + at.bias);
    if (HAS_RESIDUAL) value += LOAD(RESIDUAL_TYPE, 1, to->residual + at.residual);
    if (HAS_KEPT) STORE(KEPT_TYPE, 1, to->kept + at.kept, value);
    STORE(Y_TYPE, 1, to->y + at.y, first_lane(activate((realv)value)));
}

// Finishes the first `lanes` lanes, which lie along the constant `axis`. `in_runs` says that it suits `finish_run`.
FUNCTION void finish_along(const Results* to, const Sizes* s, const Spot at, const int axis, const bool in_runs,
                           const index_t lanes, const realv sum) {
    if (WIDTH == 1 || (in_runs && lanes >= WIDTH)) {
        finish_run(to, at, sum);
        return;
    }
    real sums[WIDTH];
    write_lanes(WIDTH, sums, sum);
    ROLLED for (int lane = 0; lane < lanes && lane < WIDTH; lane++) finish_one(to, moved(at, s, axis, lane), sums[lane]);
}
