// How the items of `fft_tiled` share a line, and pass its points from one stage to the next through local memory.
//
// A stage of radix r has SIZE / r butterflies. Butterfly b takes points b + j * SIZE / r, and gives points
// (b - b % span) * r + b % span + j * span, where `span` is the product of the earlier radices (Stockham's order).
// An item does butterflies item, item + ITEMS, ..., and holds their points in registers.
//
//     SIZE 8, radix 2: the butterfly that takes or gives each point.
//
//     point          0  1  2  3  4  5  6  7
//     taken by       0  1  2  3  0  1  2  3      at every stage
//     given by       0  0  1  1  2  2  3  3      span 1
//                    0  1  0  1  2  3  2  3      span 2
//                    0  1  2  3  0  1  2  3      span 4
//     slots        [ 0  1  2  3  .  4  5  6  7  . ]   period 4, pad 1
//
// In local memory, lines are `pitch` apart, `skew` more slots follow every `line_period` lines, and `pad` slots follow
// every `period` points. The host picks them for each exchange by counting the bank conflicts of its writes and reads.
// A period holds the whole of a butterfly's results, which therefore need one address and constant offsets.

typedef struct {
    int period, pad, pitch, line_period, skew;
} Layout;

typedef struct {
    int radix, span, first_twiddle;
    // Whether neighbouring items take neighbouring lines, not neighbouring points of one line.
    int across;
    // How the stage's input lies in local memory.
    Layout input;
} Stage;

#if HALVES
typedef real Slot;
#define slot_of(z, part) ((part) ? (z).im : (z).re)
#define set_from_slot(z, part, slot) (*((part) ? &(z).im : &(z).re) = (slot))
#else
typedef Pair Slot;
#define slot_of(z, part) interleave(z)
#define set_from_slot(z, part, slot) ((z) = from_pair(slot))
#endif

#define LAYOUT(period, pad, pitch, line_period, skew) {period, pad, pitch, line_period, skew}
#define STAGE(radix, span, first_twiddle, across, layout) {radix, span, first_twiddle, across, LAYOUT layout}
#define RADIX_OF(radix, span, first_twiddle, across, layout) radix

FUNCTION uint line_in_group(Stage stage) {
    return stage.across ? (uint)local_index() % LINES : (uint)local_index() / ITEMS;
}

FUNCTION uint item_in_line(Stage stage) {
    return stage.across ? (uint)local_index() / LINES : (uint)local_index() % ITEMS;
}

FUNCTION int slot_at(Layout layout, uint line, uint k) {
    return line * layout.pitch + line / layout.line_period * layout.skew + k + k / layout.period * layout.pad;
}

// Where point j of butterfly b goes, and where it comes from.
FUNCTION int slot_given(Stage stage, Layout layout, uint b, int j) {
    const uint block = b / stage.span, block_points = stage.span * stage.radix;
    const int first = block * block_points + (layout.pad ? block / (layout.period / block_points) * layout.pad : 0) + b % stage.span;
    return slot_at(layout, line_in_group(stage), 0) + first + j * stage.span;
}

FUNCTION int slot_taken(Stage stage, uint b, int j) {
    const int apart = SIZE / stage.radix, period = stage.input.period;
    if (apart % period && period % apart) return slot_at(stage.input, line_in_group(stage), b + j * apart);
    return slot_at(stage.input, line_in_group(stage), b) + slot_at(stage.input, 0, j * apart);
}

// These run a statement for each of this item's butterflies `b`, with its points `v`, and for each point `j` of them.
// `radix` is the stage's, as a literal: unless the compiler knows the loops' lengths from the start, it indexes
// `points` at run time, in memory or by moving registers about.
#define EACH_BUTTERFLY(radix, stage, statement)                       \
    UNROLL for (int turn = 0; turn < (SIZE / radix + ITEMS - 1) / ITEMS; turn++) { \
        const uint b = turn * ITEMS + item_in_line(stage);            \
        Complex* v = points + turn * radix;                           \
        if ((turn + 1) * ITEMS <= SIZE / radix || b < SIZE / radix) { \
            statement;                                                \
        }                                                             \
    }
#define EACH_POINT(radix, stage, statement) EACH_BUTTERFLY(radix, stage, UNROLL for (int j = 0; j < radix; j++) { statement; })

// The first barrier of a kernel also orders its reads of the source before its writes, which may be in place.
// Intel's compiler needs a barrier's flags to be literal.
#define PASS_THROUGH(tile_in_use, writes, reads)                               \
    {                                                                          \
        if (tile_in_use) barrier(CLK_LOCAL_MEM_FENCE);                         \
        writes                                                                 \
        if (tile_in_use) barrier(CLK_LOCAL_MEM_FENCE);                         \
        if (!tile_in_use) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); \
        reads                                                                  \
    }

#if SECTIONS == 1
#define EXCHANGE(from_radix, from, to_radix, to, part, tile_in_use)                                              \
    PASS_THROUGH(tile_in_use, EACH_POINT(from_radix, from, tile[slot_given(from, to.input, b, j)] = slot_of(v[j], part)), \
                 EACH_POINT(to_radix, to, set_from_slot(v[j], part, tile[slot_taken(to, b, j)])))
#else
// Local memory holds half a line, so its two sections take turns. An item's earlier butterflies give the first
// section, and the lower points of all its butterflies take it. They wait in `arrived` while the others leave.
#define EXCHANGE_SECTION(from_radix, from, to_radix, to, part, tile_in_use, section)                                 \
    {                                                                                                                \
        const int start = slot_at(to.input, 0, section * SIZE / 2);                                                  \
        PASS_THROUGH(tile_in_use,                                                                                    \
                     EACH_POINT(from_radix, from, if (2 * turn * from_radix / POINTS == section)                     \
                                    tile[slot_given(from, to.input, b, j) - start] = slot_of(v[j], part)),           \
                     EACH_POINT(to_radix, to, if (2 * j / to_radix == section)                                       \
                                    arrived[turn * to_radix + j] = tile[slot_taken(to, b, j) - start]))              \
    }
#define EXCHANGE(from_radix, from, to_radix, to, part, tile_in_use)                         \
    {                                                                                       \
        Slot arrived[POINTS];                                                               \
        EXCHANGE_SECTION(from_radix, from, to_radix, to, part, tile_in_use, 0)              \
        EXCHANGE_SECTION(from_radix, from, to_radix, to, part, true, 1)                     \
        UNROLL for (int i = 0; i < POINTS; i++) set_from_slot(points[i], part, arrived[i]); \
    }
#endif
