// How the items of `fft_tiled` share a line, and pass its points from one stage to the next through local memory.
//
// A stage of radix r has SIZE / r butterflies. Butterfly b takes points b + j * SIZE / r, and gives points
// (b - b % span) * r + b % span + j * span, where `span` is the product of the earlier radices (Stockham's order).
// An item does butterflies item, item + ITEMS, ..., and holds their points in registers.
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

FUNCTION int line_in_group(Stage stage) { return stage.across ? (uint)local_index() % LINES : (uint)local_index() / ITEMS; }
FUNCTION int item_in_line(Stage stage) { return stage.across ? (uint)local_index() / LINES : (uint)local_index() % ITEMS; }
FUNCTION int slot_at(Layout layout, int line, uint k) { return line * layout.pitch + k + k / layout.period * layout.pad; }

// Runs a statement for each of this item's butterflies, with its number `b` and its points `v`.
#define EACH_BUTTERFLY(stage, points, statement)                                       \
    UNROLL for (int turn = 0; turn * ITEMS < SIZE / stage.radix; turn++) {             \
        const uint b = turn * ITEMS + item_in_line(stage);                             \
        Complex* v = points + turn * stage.radix;                                      \
        if ((turn + 1) * ITEMS <= SIZE / stage.radix || b < SIZE / stage.radix) {      \
            statement;                                                                 \
        }                                                                              \
    }
#define EACH_LEG(stage) UNROLL for (int j = 0; j < stage.radix; j++)

FUNCTION void scatter(local Slot* tile, Stage stage, Layout layout, Complex* points, int part) {
    EACH_BUTTERFLY(stage, points, {
        local Slot* first = tile + line_in_group(stage) * layout.pitch;
        first += b / stage.span * (stage.span * stage.radix + layout.pad) + b % stage.span;
        EACH_LEG(stage) first[j * stage.span] = slot_of(v[j], part);
    })
}

FUNCTION void gather(const local Slot* tile, Stage stage, Complex* points, int part) {
    const int distance = slot_at(stage.input, 0, SIZE / stage.radix);
    EACH_BUTTERFLY(stage, points, {
        const local Slot* first = tile + slot_at(stage.input, line_in_group(stage), b);
        EACH_LEG(stage) set_from_slot(v[j], part, first[j * distance]);
    })
}

// The first barrier of a kernel also orders its reads of the source before its writes, which may be in place.
FUNCTION void exchange_part(local Slot* tile, Stage from, Stage to, Complex* points, int part, bool tile_in_use) {
    if (tile_in_use) barrier(CLK_LOCAL_MEM_FENCE);
    scatter(tile, from, to.input, points, part);
    barrier(tile_in_use ? CLK_LOCAL_MEM_FENCE : CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    gather(tile, to, points, part);
}
