// Brings slices of the two factors from global memory, for the cores that share tiles in local memory.
//
// A slice is TILE_DEPTH deep, and as long as the tile along the factor's outer index: rows for A, columns for B. The
// group covers it as a grid of items, again and again. Neighbouring items lie along whichever index is contiguous in
// memory, so loads coalesce. `Loading`, in Rust, works out each factor's numbers:
//
//          <-- DEPTH_ITEMS -->          ALONG_DEPTH   whether the contiguous index is the depth
//        ^ +----+----+----+----+- -     LANES         the elements in a load, as an aligned vector along that index
//        | |  0 |  1 |  8 |  9 |        RUN           the neighbouring depths that an item takes, in separate loads
//    OUTER |  2 |  3 | 10 | 11 |        NEIGHBOURS    the items that lie side by side along the depth (here 2)
//    ITEMS |  4 |  5 | 12 | 13 |        OUTERS        an item's loads along the outer index,
//        v |  6 |  7 | 14 | 15 |        DEPTHS        and along the depth
//          +----+----+----+----+- -
//
// Splitting an index into digits takes a dozen slow multiplies. So where an item would need many places, the group
// works each out once, into local memory: DEPTH_TABLE for TABLE_DEPTH depths at a time, and OUTER_TABLE for the tile.

// A group may be several TEAMS, which each load and multiply their own part of the depth.
#ifndef TEAMS
#define TEAMS 1
#endif
#define TEAM_SIZE (GROUP_SIZE / TEAMS)

FUNCTION int team_item(void) { return TEAMS == 1 ? local_index() : (uint)local_index() % TEAM_SIZE; }

#define OF(f, name) ((f) == A ? A_##name : B_##name)
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define TILE(f) ((f) == A ? TILE_ROWS : TILE_COLUMNS)
#define OUTER_LANES(f) (OF(f, ALONG_DEPTH) ? 1 : OF(f, LANES))
#define DEPTH_LANES(f) (OF(f, ALONG_DEPTH) ? OF(f, LANES) : 1)
#define ELEMENT_BYTES(f) (uint)((f) == A ? sizeof(A_TYPE) : sizeof(B_TYPE))
#define MOST_PLACES LARGER(A_OUTER_TABLE ? 1 : A_OUTERS, B_OUTER_TABLE ? 1 : B_OUTERS)
#define MOST_LOADS LARGER(A_OUTERS * A_DEPTHS, B_OUTERS * B_DEPTHS)

// A place in a table. A's entries come before B's.
#define Entry VECTOR(index_t, 4)
#define DEPTH_ENTRIES ((A_DEPTH_TABLE + B_DEPTH_TABLE) * TABLE_DEPTH)
#define OUTER_ENTRIES (A_OUTER_TABLE * TILE_ROWS + B_OUTER_TABLE * TILE_COLUMNS)
#define AXIS(axis) ((axis) < WINDOW_AXES ? (axis) : 0)

FUNCTION Entry entry_of(const Place place) { return (Entry)(place.offset, place.at[0], place.at[AXIS(1)], place.at[AXIS(2)]); }

FUNCTION Place place_of(const Entry entry) {
    // A partial initialiser would become a loop, which keeps the place in memory.
    Place place;
    place.offset = entry.x, place.at[0] = entry.y;
    if (WINDOW_AXES > 1) place.at[AXIS(1)] = entry.z;
    if (WINDOW_AXES > 2) place.at[AXIS(2)] = entry.w;
    return place;
}

FUNCTION void tabulate_depths(local Entry* table, const Sizes* s, const index_t first_depth) {
    UNROLL for (int f = A; f <= B; f++) {
        if (!OF(f, DEPTH_TABLE) || team_item() >= TABLE_DEPTH) continue;
        table[f * A_DEPTH_TABLE * TABLE_DEPTH + team_item()] = entry_of(advanced(NOWHERE, s, f, DEPTH, first_depth + team_item()));
    }
}

FUNCTION Place depth_place(const local Entry* table, const Sizes* s, const int f, const index_t first_depth, const int in_slice) {
    if (OF(f, DEPTH_TABLE)) return place_of(table[f * A_DEPTH_TABLE * TABLE_DEPTH + in_slice]);
    Place place = advanced(NOWHERE, s, f, DEPTH, first_depth + in_slice);
    // Vectors along a flat depth mean a stride of 1, which saves a multiply.
    if (DEPTH_LANES(f) > 1 && IS_FLAT(f, DEPTH)) place.offset = first_depth + in_slice;
    return place;
}

// What has been loaded is held as bits: converting it at once would wait for memory before the multiplying.
// They are single words, since compilers clear and move the whole of a vector even where one lane is used.
#if REAL_IS_DOUBLE
#define Word ulong
#else
#define Word uint
#endif

typedef struct {
    bool active;
    // Where the item's first load lies in the slice.
    int outer, depth;
    Place places[MOST_PLACES];
    const local Entry* outer_table;
    Word loaded[MOST_LOADS][4];
#if QUANTIZED
    Weights weights;
#endif
} Loader;

// Runs a statement for each of the item's loads, which is its `o`th along the outer index and its `d`th along the depth.
#define FOR_EACH_LOAD(f)                                                                                      \
    UNROLL for (int n = 0, o = 0, d = 0; n < MOST_LOADS; n++, o = n % OF(f, OUTERS), d = n / OF(f, OUTERS)) \
        if (d < OF(f, DEPTHS))
#define LOADED(loader, f, o, d) loader->loaded[(o) * OF(f, DEPTHS) + (d)]

// How far an item's load (o, d) lies from its first.
FUNCTION int outer_step(const int f, const int o) { return o * OF(f, OUTER_ITEMS) * OUTER_LANES(f); }
FUNCTION int depth_step(const int f, const int d) {
    return d / OF(f, RUN) * OF(f, DEPTH_ITEMS) * DEPTH_LANES(f) * OF(f, RUN) + d % OF(f, RUN);
}

// Past the edge, the last row is read again: its results are never stored, and the loop needs no check.
FUNCTION Place outer_place(const Place corner, const Sizes* s, const int f, const index_t outer) {
    return advanced(corner, s, f, OUTER(f), min(outer, s->count[OUTER(f)] - OUTER_LANES(f)));
}

// A barrier must follow if there are OUTER_ENTRIES.
FUNCTION void start(Loader* loader, const Sizes* s, const int f, local Entry* outer_tables, const index_t batch,
                    const index_t first_outer) {
    const uint item = team_item(), items = OF(f, OUTER_ITEMS) * OF(f, DEPTH_ITEMS), side_by_side = OF(f, NEIGHBOURS);
    loader->active = items == TEAM_SIZE || item < items;
    const uint line = item / side_by_side, deep = line / OF(f, OUTER_ITEMS) * side_by_side + item % side_by_side;
    loader->outer = line % OF(f, OUTER_ITEMS) * OUTER_LANES(f);
    loader->depth = deep % OF(f, DEPTH_ITEMS) * DEPTH_LANES(f) * OF(f, RUN);
    const Place corner = batch_place(s, f, batch);
    if (OF(f, OUTER_TABLE)) {
        local Entry* table = outer_tables + f * A_OUTER_TABLE * TILE_ROWS;
        ROLLED for (int outer = item; outer < TILE(f); outer += TEAM_SIZE)
            table[outer] = entry_of(outer_place(corner, s, f, first_outer + outer));
        loader->outer_table = table + loader->outer;
        return;
    }
    UNROLL for (int o = 0; o < MOST_PLACES; o++)
        loader->places[o] = outer_place(corner, s, f, first_outer + loader->outer + outer_step(f, o));
}

// Only the first `depths` of a slice are read, and the rest are zeros.
typedef struct {
    const local Entry* table;
    index_t first_depth;
    int depths;
} Slice;

FUNCTION Place place_of_load(const Loader* loader, const int f, const int o) {
    return OF(f, OUTER_TABLE) ? place_of(loader->outer_table[outer_step(f, o)]) : loader->places[o];
}

// Finds where load (o, d) comes from, and says whether it is read at all. An unsigned offset in bytes is one that AMD's
// loads can add for themselves.
FUNCTION bool find_source(const global uchar** source, const Loader* loader, const Sizes* s, const int f,
                          const global void* factor, const Slice* slice, const int o, const int d) {
    const int in_slice = loader->depth + depth_step(f, d);
    const Place depth = depth_place(slice->table, s, f, slice->first_depth, in_slice);
    const Place outer = place_of_load(loader, f, o);
    *source = (const global uchar*)factor + (uindex_t)(outer.offset + depth.offset) * ELEMENT_BYTES(f);
    return loader->active & ((slice->depths == TILE_DEPTH) | (in_slice < slice->depths)) & is_inside(s, f, outer, depth);
}

FUNCTION void fetch(Word* words, const uint bytes, const global uchar* source) {
    if (bytes <= sizeof(Word)) {
        words[0] = bytes == 2 ? *(const global ushort*)source : *(const global Word*)source;
    } else if (bytes == 2 * sizeof(Word)) {
        const VECTOR(Word, 2) two = whole_vector(Word, 2, source);
        words[0] = two.x, words[1] = two.y;
    } else {
        const VECTOR(Word, 4) four = whole_vector(Word, 4, source);
        words[0] = four.x, words[1] = four.y, words[2] = four.z, words[3] = four.w;
    }
}

#if QUANTIZED
// A load of quantised weights is B_LANES depths of one column: one or two words of codes, and then their block's numbers.
#define SCALE_WORD 2
#define ZERO_POINT_WORD 3
#define scale_from_f32 as_float
#define scale_from_f16(bits) from_f16_1((ushort)(bits))
#define scale_from_bf16(bits) as_float((bits) << 16)

FUNCTION void fetch_quantized(Word* words, const Weights* weights, const Sizes* s, const index_t column, const index_t depth) {
    const index_t block = block_at(s, column, depth);
    UNROLL for (int word = 0; word < B_LANES / WORD_CODES; word++) words[word] = load_codes(weights, word_at(s, column, depth) + word * PANEL_ROWS);
    fetch(words + SCALE_WORD, sizeof(SCALE_TYPE), (const global uchar*)(weights->scales + block));
    if (HAS_ZERO_POINTS) words[ZERO_POINT_WORD] = weights->zero_points[block];
}

FUNCTION float dequantized(const Word* words, const int depth) {
    const float zero_point = HAS_ZERO_POINTS ? words[ZERO_POINT_WORD] : MIDDLE_CODE;
    return centred(words[depth / WORD_CODES], depth % WORD_CODES, zero_point) * JOIN(scale_from_, SCALE_TYPE)(words[SCALE_WORD]);
}
#endif

// Starts a slice on its way to the item's registers.
FUNCTION void load(Loader* loader, const Sizes* s, const int f, const global void* factor, const Slice* slice) {
    FOR_EACH_LOAD(f) {
        const global uchar* source;
        const bool is_read = find_source(&source, loader, s, f, factor, slice, o, d);
        UNROLL for (int word = 0; word < 4; word++) LOADED(loader, f, o, d)[word] = 0;
#if QUANTIZED
        const index_t depth = slice->first_depth + loader->depth + depth_step(f, d);
        if (f == B && is_read) fetch_quantized(LOADED(loader, f, o, d), &loader->weights, s, place_of_load(loader, f, o).offset, depth);
        if (f == B) continue;
#endif
        if (is_read) fetch(LOADED(loader, f, o, d), OF(f, LANES) * ELEMENT_BYTES(f), source);
    }
}

// The slice that is not whole comes first, so that the main loop loads only whole ones. An empty depth is one slice of
// zeros, so that no barrier is conditional.
//
// The whole slices start `depths` after the share does. Codes must start on a word, so their first slice is the depth's
// end, and the share is moved back by as much.
FUNCTION Slice take_first_slice(Share* share, const local Entry* table) {
    const index_t all = share->end_depth - share->first_depth;
    const int depths = all ? (uindex_t)(all - 1) % TILE_DEPTH + 1 : 0;
    if (!QUANTIZED) return (Slice){table, share->first_depth, depths};
    share->first_depth -= depths, share->end_depth -= depths;
    return (Slice){table, share->end_depth, depths};
}
