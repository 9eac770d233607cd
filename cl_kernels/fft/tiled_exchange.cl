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
// In local memory, lines are `pitch` apart and `pad` slots follow every `period` points. The host picks both for each
// exchange by counting the bank conflicts of its writes and reads. The period divides the next stage's distance
// between points, so each butterfly needs one address and constant offsets.

typedef struct {
    int period, pad, pitch;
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

#define STAGE(radix, span, first_twiddle, across, period, pad, pitch) \
    {radix, span, first_twiddle, across, {period, pad, pitch}}

FUNCTION uint line_in_group(Stage stage) {
    return stage.across ? (uint)local_index() % LINES : (uint)local_index() / ITEMS;
}

FUNCTION uint item_in_line(Stage stage) {
    return stage.across ? (uint)local_index() / LINES : (uint)local_index() % ITEMS;
}

FUNCTION int slot_at(Layout layout, uint line, uint k) {
    return line * layout.pitch + k + k / layout.period * layout.pad;
}

// Where point j of butterfly b goes, and where it comes from.
FUNCTION local Slot* written(local Slot* tile, Stage stage, Layout layout, uint b, int j) {
    const int first = b / stage.span * (stage.span * stage.radix + layout.pad) + b % stage.span;
    return tile + (int)(line_in_group(stage) * layout.pitch + first) + j * stage.span;
}

FUNCTION Slot gathered(const local Slot* tile, Stage stage, uint b, int j) {
    return (tile + slot_at(stage.input, line_in_group(stage), b))[j * slot_at(stage.input, 0, SIZE / stage.radix)];
}

// These run a statement for each of this item's butterflies `b`, with its points `v`, and for each point `j` of them.
// They are macros, for functions in which the stage is a constant: a compiler may unroll a function's loops before it
// inlines the function, and `points` would then stay in memory.
#define EACH_BUTTERFLY(stage, statement)                                          \
    UNROLL for (int turn = 0; turn * ITEMS < SIZE / stage.radix; turn++) {        \
        const uint b = turn * ITEMS + item_in_line(stage);                        \
        Complex* v = points + turn * stage.radix;                                 \
        if ((turn + 1) * ITEMS <= SIZE / stage.radix || b < SIZE / stage.radix) { \
            statement;                                                            \
        }                                                                         \
    }
#define EACH_POINT(stage, statement) EACH_BUTTERFLY(stage, UNROLL for (int j = 0; j < stage.radix; j++) { statement; })

// The first barrier of a kernel also orders its reads of the source before its writes, which may be in place.
// Intel's compiler needs a barrier's flags to be literal.
#define EXCHANGE(from, to, part, tile_in_use)                                        \
    {                                                                                \
        if (tile_in_use) barrier(CLK_LOCAL_MEM_FENCE);                               \
        EACH_POINT(from, *written(tile, from, to.input, b, j) = slot_of(v[j], part)) \
        if (tile_in_use) barrier(CLK_LOCAL_MEM_FENCE);                               \
        if (!tile_in_use) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);       \
        EACH_POINT(to, set_from_slot(v[j], part, gathered(tile, to, b, j)))          \
    }
