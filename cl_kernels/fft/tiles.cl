// The two ends of a convolution by FFT: `fft_cut_tiles` copies overlapping tiles out of an image or a filter, padded
// with zeros, and `fft_join_tiles` writes the part of each that did not wrap round, with the fused epilogue.
//
//     image       [ 0 0 | a b c d e f g h | 0 0 ]     with its padding; the filter has 3 taps
//     tile 0      [ 0 0   a b c d ]
//     tile 1                [ c d e f g h ]           tiles start `advance` apart, and overlap by the taps less one
//     result      [ y y   y y x x ]                   y is written; x has wrapped round, and is dropped
//
// A plane is one channel of one tile. Its rows are cut into segments, and `spread` items share a segment, taking
// WIDTH samples each in turn: on a GPU neighbouring items touch neighbouring samples. There is no local memory.
//
// JOINS                             which of the two kernels this is
// HAS_BIAS, HAS_RESIDUAL, HAS_KEPT  whether the epilogue has that operand

// An item's samples: from `first` to `end` along a row of a plane, which starts at `place` in the image.
typedef struct {
    index_t image, channel, place[3], row, first, end;
} Run;

FUNCTION Run run_of(const Sizes* s) {
    Run run;
    index_t rest = global_index(), within[3] = {0, 0, 0};
    const index_t item = take_digit(&rest, s->spread), start = take_digit(&rest, s->segments) * s->segment;
    within[1] = take_digit(&rest, s->rows[1]);
    within[0] = take_digit(&rest, s->rows[0]);
    run.first = start + item * WIDTH;
    run.end = rest < s->planes ? min(start + s->segment, s->row_length) : 0;
    run.row = rest * s->pitches[0] + within[0] * s->pitches[1] + within[1] * s->pitches[2];
    run.channel = take_digit(&rest, s->channels);
    rest += s->first_tile;
    UNROLL for (int axis = 2; axis >= 0; axis--) {
        run.place[axis] = take_digit(&rest, s->tiles[axis]) * s->advance[axis] + within[axis] - s->padding[axis];
    }
    run.image = rest;
    return run;
}

FUNCTION bool is_inside(const Sizes* s, Run run) {
    return run.place[0] >= 0 && run.place[0] < s->extent[0] && run.place[1] >= 0 && run.place[1] < s->extent[1];
}

FUNCTION index_t row_in(const index_t* strides, Run run) {
    return run.image * strides[0] + run.channel * strides[1] + run.place[0] * strides[2] + run.place[1] * strides[3];
}

// WIDTH samples of a row from `at` on; those before its start or from `end` on are zero.
FUNCTION realv load_samples(const global DATA* row, index_t step, index_t at, index_t end) {
    if (WIDTH > 1 && step == 1 && at >= 0 && at + WIDTH <= end) return LOAD(DATA, WIDTH, row + at);
    real samples[WIDTH];
    UNROLL for (int i = 0; i < WIDTH; i++) {
        samples[i] = at + i >= 0 && at + i < end ? LOAD(DATA, 1, row + (at + i) * step) : 0;
    }
    return read_lanes(WIDTH, samples);
}

#define DEFINE_STORE_SAMPLES(name, type)                                                                  \
    FUNCTION void name(global type* row, index_t step, index_t at, index_t end, realv values) {           \
        if (WIDTH > 1 && step == 1 && at + WIDTH <= end) {                                                \
            STORE(type, WIDTH, row + at, values);                                                         \
            return;                                                                                       \
        }                                                                                                 \
        real samples[WIDTH];                                                                              \
        write_lanes(WIDTH, samples, values);                                                              \
        for (int i = 0; i < WIDTH && at + i < end; i++) STORE(type, 1, row + (at + i) * step, samples[i]); \
    }

// Rows of planes have room for whole vectors.
#if JOINS
DEFINE_STORE_SAMPLES(store_results, Y_TYPE)
DEFINE_STORE_SAMPLES(store_kept, KEPT_TYPE)

KERNEL fft_join_tiles(INPUT(float, planes), OUTPUT(Y_TYPE, y), INPUT(BIAS_TYPE, bias), INPUT(DATA, residual),
                      OUTPUT(KEPT_TYPE, kept), const Sizes s) {
    OPEN(planes);
    OPEN(y);
    OPEN(bias);
    OPEN(residual);
    OPEN(kept);
    const Run run = run_of(&s);
    const index_t end = min(run.place[2] + run.end, s.extent[2]);
    if (run.end == 0 || !is_inside(&s, run)) return;
    const real offset = HAS_BIAS ? LOAD(BIAS_TYPE, 1, bias + run.channel * s.bias_step) : 0;
    for (index_t at = run.place[2] + run.first; at < end; at += s.spread.value * WIDTH) {
        realv value = LOAD(f32, WIDTH, planes + (run.row + at - run.place[2])) + offset;
#if HAS_RESIDUAL
        value += load_samples(residual + row_in(s.residual_strides, run), s.residual_strides[4], at, end);
#endif
        if (HAS_KEPT) store_kept(kept + row_in(s.kept_strides, run), s.kept_strides[4], at, end, value);
        store_results(y + row_in(s.strides, run), s.strides[4], at, end, activate(value));
    }
}
#else
KERNEL fft_cut_tiles(OUTPUT(float, planes), INPUT(DATA, x), const Sizes s) {
    OPEN(planes);
    OPEN(x);
    const Run run = run_of(&s);
    const index_t end = is_inside(&s, run) ? s.extent[2] : 0;
    const global DATA* row = x + (end ? row_in(s.strides, run) : 0);
    for (index_t k = run.first; k < run.end; k += s.spread.value * WIDTH) {
        STORE(f32, WIDTH, planes + (run.row + k), load_samples(row, s.strides[4], run.place[2] + k, end));
    }
}
#endif
