// Samples x at the points of a grid, and the two parts of its gradient. See grid_corners.cl for one point.
//
// JOB             SAMPLE; GRID_GRADIENT; or TERMS, which lists what each point adds to which pixels of x's gradient
// CHANNELS_LAST   whether x and y are [image, pixel, channel], and not [image, channel, pixel]
// POINTS          the points that a work-item takes: on a CPU with channels first, enough to stay in one plane a while
// WIDTH           the lanes along the channels
//
// A `team` of work-items shares a point's channels. Neighbours take neighbouring channels if those are last, and
// otherwise neighbouring points, so accesses to y coalesce. Those to x do as far as the grid is smooth.

#define SAMPLE 1
#define GRID_GRADIENT 2
#define TERMS 3
#if JOB < SAMPLE || JOB > TERMS
#error "unknown JOB"
#endif

#define FOR_EACH_CHANNEL for (index_t channel = member * WIDTH; channel < s.channels; channel += s.team.value * WIDTH)
#define FOR_EACH_CORNER UNROLL for (int corner = 0; corner < CORNERS; corner++)

// An element's offset within an image of `pixels` pixels.
FUNCTION index_t offset_of(const index_t channel, const index_t pixel, const index_t pixels, const Sizes* s) {
    return CHANNELS_LAST ? pixel * s->channels + channel : channel * pixels + pixel;
}

FUNCTION realv corner_value(const global ELEMENT* x, const Corners* corners, const int corner, const index_t channel, const Sizes* s) {
    const realv value = READ(ELEMENT, x + offset_of(channel, corners->pixel[corner], s->pixels, s));
    return corners->outside >> corner & 1 ? (realv)0.0f : value;
}

// `result` is y, the grid's gradient, or the terms. Those are like y with CORNERS times its points, which `rows` place.
KERNEL grid_sample(INPUT(ELEMENT, x), INPUT(ELEMENT, grid), INPUT(ELEMENT, dy), OUTPUT(RESULT, result), OUTPUT(int, rows), const Sizes s) {
    OPEN(x), OPEN(grid), OPEN(dy), OPEN(result), OPEN(rows);
    index_t image = global_index(), member = 0;
    if (image >= s.items) return;
    if (CHANNELS_LAST) member = take_digit(&image, s.team);
    const index_t point = take_digit(&image, s.runs) * POINTS;
    if (!CHANNELS_LAST) member = take_digit(&image, s.team);
    const index_t x_start = image * s.channels * s.pixels, y_start = image * s.channels * s.points;
    const int count = POINTS == 1 ? 1 : min((index_t)POINTS, s.points - point);
    Corners corners[POINTS];
    for (int i = 0; i < count; i++) find_corners(&corners[i], grid + (image * s.points + point + i) * AXES, &s);
#if JOB == SAMPLE
    FOR_EACH_CHANNEL for (int i = 0; i < count; i++) {
        realv sum = -0.0f;
        FOR_EACH_CORNER sum += corners[i].weight[corner] * corner_value(x + x_start, &corners[i], corner, channel, &s);
        WRITE(RESULT, result + y_start + offset_of(channel, point + i, s.points, &s), sum);
    }
#elif JOB == GRID_GRADIENT
    real sums[POINTS * AXES], excess[POINTS * AXES];
    for (int i = 0; i < POINTS * AXES; i++) sums[i] = excess[i] = 0;
    FOR_EACH_CHANNEL for (int i = 0; i < count; i++) {
        const real share = READ(ELEMENT, dy + y_start + offset_of(channel, point + i, s.points, &s));
        UNROLL for (int by = 0; by < AXES; by++) {
            real slope = 0;
            FOR_EACH_CORNER slope += corners[i].slope[by * CORNERS + corner] * corner_value(x + x_start, &corners[i], corner, channel, &s);
            add_compensated(&sums[i * AXES + by], &excess[i * AXES + by], share * slope);
        }
    }
    result += (image * s.points + point) * AXES;
    for (int i = 0; i < count * AXES; i++) WRITE(RESULT, result + i, ACCUMULATE ? sums[i] + READ(RESULT, result + i) : sums[i]);
#else
    for (int i = 0; i < count && member == 0; i++)
        FOR_EACH_CORNER rows[(image * CORNERS + corner) * s.points + point + i] = corners[i].pixel[corner];
    FOR_EACH_CHANNEL for (int i = 0; i < count; i++) {
        const realv share = READ(ELEMENT, dy + y_start + offset_of(channel, point + i, s.points, &s));
        FOR_EACH_CORNER {
            const index_t at = CORNERS * y_start + offset_of(channel, corner * s.points + point + i, CORNERS * s.points, &s);
            WRITE(RESULT, result + at, corners[i].outside >> corner & 1 ? (realv)0.0f : corners[i].weight[corner] * share);
        }
    }
#endif
}
