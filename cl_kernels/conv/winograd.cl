// Winograd's transforms, with each work-item reading and writing its own tile of the image. That coalesces where the
// channels are neighbours in memory; winograd_staged.cl is for GPUs where the pixels are.
//
// CONTIGUOUS    whether the image's channels are neighbours in memory
// RESULT_RUNS   the same for every tensor of the epilogue

// A CPU's prefetcher cannot follow a stream for each element of a tile, so we prefetch this many units ahead.
#define AHEAD (s->inner_vectors.value * WIDTH == s->panel_channels.value ? 32 : 2 * s->panel_channels.value)

#define FOR_EACH_UNIT(s, number) \
    for (index_t number = global_index() * s->item_units, end = min(number + s->item_units, s->units); number < end; number++)

#ifdef SOURCE
DEFINE_LOAD_SPACED(load_spaced, SOURCE)

FUNCTION realv load_channels(const global SOURCE* first, const index_t stride, const index_t channels) {
    if (WIDTH == 1 || channels >= WIDTH) return CONTIGUOUS ? LOAD(SOURCE, WIDTH, first) : load_spaced(first, stride);
    real lanes[WIDTH];
    ROLLED for (int lane = 0; lane < WIDTH; lane++) lanes[lane] = lane < channels ? LOAD(SOURCE, 1, first + lane * stride) : 0;
    return read_lanes(WIDTH, lanes);
}

KERNEL winograd_into(INPUT(SOURCE, image), OUTPUT(real, domain), const Sizes given) {
    const Sizes sizes = known(given), *s = &sizes;
    OPEN(image);
    OPEN(domain);
    FOR_EACH_UNIT(s, number) {
        const Unit unit = unit_at(s, number);
        const index_t top = unit.row + s->corner[0], left = unit.column + s->corner[1];
        const index_t channels = channels_from(s, unit);
        const index_t first = unit.image * s->stride[IMAGE] + unit.channel * s->stride[CHANNEL] + left * s->stride[COLUMN];
        realv half_done[IN_ROWS * OUT_COLUMNS];
        const bool is_clear = FOR_CPU && channels >= WIDTH && left >= 0 && left + IN_COLUMNS <= s->shape[COLUMN];
        ROLLED_ON_CPU for (int r = 0; r < IN_ROWS; r++) {
            const bool has_row = (uindex_t)(top + r) < (uindex_t)s->shape[ROW] && channels > 0;
            const global SOURCE* row = image + first + (top + r) * s->stride[ROW];
            realv line[IN_COLUMNS], edge[IN_COLUMNS];
            if (is_clear && has_row) {
                UNROLL for (int c = 0; c < IN_COLUMNS; c++) line[c] = load_channels(row + c * s->stride[COLUMN], s->stride[CHANNEL], WIDTH);
            } else {
                ROLLED_ON_CPU for (int c = 0; c < IN_COLUMNS; c++) {
                    const bool inside = has_row && (uindex_t)(left + c) < (uindex_t)s->shape[COLUMN];
                    edge[c] = inside ? load_channels(row + c * s->stride[COLUMN], s->stride[CHANNEL], channels) : (realv)0;
                }
                UNROLL for (int c = 0; c < IN_COLUMNS; c++) line[c] = edge[c];
            }
            UNROLL for (int c = 0; c < OUT_COLUMNS; c++) half_done[r * OUT_COLUMNS + c] = across(c, line, 1);
        }
        ROLLED_ON_CPU for (int c = 0; c < OUT_COLUMNS; c++) {
            UNROLL for (int r = 0; r < OUT_ROWS; r++) {
                global real* element = domain + unit.in_domain + (r * OUT_COLUMNS + c) * s->element_stride;
                PREFETCH(element + AHEAD);
                *(global realv*)element = down(r, half_done + c, OUT_COLUMNS);
            }
        }
    }
}
#else
KERNEL winograd_out_of(INPUT(real, domain), RESULT_PARAMETERS, const Sizes given) {
    const Sizes sizes = known(given), *s = &sizes;
    const Results results = OPEN_RESULTS;
    OPEN(domain);
    FOR_EACH_UNIT(s, number) {
        const Unit unit = unit_at(s, number);
        const index_t channels = channels_from(s, unit);
        if (channels <= 0) continue;
        realv half_done[OUT_ROWS * IN_COLUMNS];
        ROLLED_ON_CPU for (int c = 0; c < IN_COLUMNS; c++) {
            realv line[IN_ROWS];
            UNROLL for (int r = 0; r < IN_ROWS; r++) {
                const global real* element = domain + unit.in_domain + (r * IN_COLUMNS + c) * s->element_stride;
                PREFETCH(element + AHEAD);
                line[r] = *(const global realv*)element;
            }
            UNROLL for (int r = 0; r < OUT_ROWS; r++) half_done[r * IN_COLUMNS + c] = down(r, line, 1);
        }
        const Spot corner = moved(moved(ORIGIN, s, IMAGE, unit.image), s, CHANNEL, unit.channel);
        ROLLED_ON_CPU for (int r = 0; r < OUT_ROWS; r++) {
            UNROLL for (int c = 0; c < OUT_COLUMNS; c++) {
                if (unit.row + r >= s->shape[ROW] || unit.column + c >= s->shape[COLUMN]) continue;
                const Spot spot = moved(moved(corner, s, ROW, unit.row + r), s, COLUMN, unit.column + c);
                finish_along(&results, s, spot, CHANNEL, RESULT_RUNS, channels, across(c, half_done + r * IN_COLUMNS, 1));
            }
        }
    }
}
#endif
