// The matrix core for GPUs. A work-group computes TILE_ROWS x TILE_COLUMNS results, TILE_DEPTH steps at a time, and
// each item keeps ITEM_ROWS x ITEM_COLUMNS of them in registers, as 4 x 4 squares spread evenly over the tile.
//
// Both factors pass through local memory as [depth][outer + 4], in two buffers: the next slice is on its way from
// global memory to registers while this one is multiplied, and there is one barrier for each slice.
//
// A_ALONG_DEPTH, B_ALONG_DEPTH    whether neighbouring items load along the depth or along the rows or columns,
//                                 whichever is contiguous in memory, so that loads coalesce
// A_QUADS, B_QUADS                whether each load is an aligned vector of 4
// WIDTH                           4 where results are stored as aligned vectors, else 1
//
// Bank conflicts, on 32 banks of 4 bytes:
// - Reading: 32 items form 4 rows x 8 columns of squares. The 8 read 32 consecutive words of b, and one quad of a,
//   which is a broadcast.
// - Writing along the outer index: neighbouring items write consecutive words or quads.
// - Writing along the depth: 32 items cover 8 depths (a whole 32-byte sector of each row). The pitch is 4 modulo 16,
//   so 8 depths x 4 rows of scalars fall on banks 4 * depth + row in some order, and for quads the two depths that are
//   4 apart fall 16 banks apart, with 16 rows each.
// - Tables: 32 items read one entry, or up to 8 neighbouring ones.
// Results leave through local memory too, a row of each item at a time, so that stores coalesce whatever the strides.

#define real4 VECTOR(real, 4)
#define ITEMS_DOWN (TILE_ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (TILE_COLUMNS / ITEM_COLUMNS)
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

// How the group loads one factor: as a grid of OUTER_ITEMS x DEPTH_ITEMS, each taking OUTERS x DEPTHS loads.
#define TILE(f) ((f) == A ? TILE_ROWS : TILE_COLUMNS)
#define PITCH(f) (TILE(f) + 4)
#define ALONG_DEPTH(f) ((f) == A ? A_ALONG_DEPTH : B_ALONG_DEPTH)
#define QUADS(f) ((f) == A ? A_QUADS : B_QUADS)
#define OUTER_LANES(f) (QUADS(f) && !ALONG_DEPTH(f) ? 4 : 1)
#define DEPTH_LANES(f) (QUADS(f) && ALONG_DEPTH(f) ? 4 : 1)
#define SECTOR_ITEMS(f) (ALONG_DEPTH(f) ? 8 / DEPTH_LANES(f) : 1)
#define OUTER_ITEMS(f) SMALLER(TILE(f) / OUTER_LANES(f), GROUP_SIZE / SECTOR_ITEMS(f))
#define DEPTH_ITEMS(f) SMALLER(TILE_DEPTH / DEPTH_LANES(f), GROUP_SIZE / OUTER_ITEMS(f))
#define OUTERS(f) (TILE(f) / OUTER_LANES(f) / OUTER_ITEMS(f))
#define DEPTHS(f) (TILE_DEPTH / DEPTH_LANES(f) / DEPTH_ITEMS(f))
#define MOST_OUTERS LARGER(OUTERS(A), OUTERS(B))
#define MOST_DEPTHS LARGER(DEPTHS(A), DEPTHS(B))

#define SLICE_QUADS (TILE_DEPTH * (PITCH(A) + PITCH(B)) / 4)
#define RESULT_QUADS (ITEMS_DOWN * TILE_COLUMNS / 4)

// Splitting a depth into digits takes a dozen slow multiplies. So the group does each depth once, TABLE_DEPTH at a time
// and outside the main loop, into one of two tables in local memory.
#define TABULATES(f) (!IS_FLAT(f, DEPTH))
#define TABLE_DEPTH SMALLER(GROUP_SIZE, 32)
#define TABLE_ENTRIES ((TABULATES(A) + TABULATES(B)) * TABLE_DEPTH)
#define FIRST_ENTRY(f) ((f) == B && TABULATES(A) ? TABLE_DEPTH : 0)
#define Entry VECTOR(index_t, 4)
#define AXIS(axis) SMALLER(axis, WINDOW_AXES - !!WINDOW_AXES)

FUNCTION void tabulate(local Entry* table, const Sizes* s, const index_t first_depth) {
    UNROLL for (int f = A; f <= B; f++) {
        if (!TABULATES(f) || local_index() >= TABLE_DEPTH) continue;
        const Place place = advanced(NOWHERE, s, f, DEPTH, first_depth + local_index());
        table[FIRST_ENTRY(f) + local_index()] = (Entry)(place.offset, place.at[0], place.at[AXIS(1)], place.at[AXIS(2)]);
    }
}

FUNCTION Place depth_place(const local Entry* table, const Sizes* s, const int f, const index_t first_depth, const int in_slice) {
    if (!TABULATES(f)) {
        Place place = advanced(NOWHERE, s, f, DEPTH, first_depth + in_slice);
        // Quads along the depth mean a stride of 1, which saves a multiply.
        if (DEPTH_LANES(f) == 4) place.offset = first_depth + in_slice;
        return place;
    }
    const Entry entry = table[FIRST_ENTRY(f) + in_slice];
    Place place = {entry.x, {entry.y}};
    if (WINDOW_AXES > 1) place.at[AXIS(1)] = entry.z;
    if (WINDOW_AXES > 2) place.at[AXIS(2)] = entry.w;
    return place;
}

// What has been loaded is held as bits: widening a 16-bit factor at once would wait for memory before the multiplying.
// They are single words, since compilers clear and move the whole of a vector even where one lane is used.
#if REAL_IS_DOUBLE
#define Word ulong
#else
#define Word uint
#endif
#define ELEMENT_BYTES(f) (uint)((f) == A ? sizeof(A_TYPE) : sizeof(B_TYPE))

FUNCTION void fetch(Word words[4], const int f, const global uchar* source) {
    if (!QUADS(f)) {
        words[0] = ELEMENT_BYTES(f) == 2 ? *(const global ushort*)source : *(const global Word*)source;
    } else if (ELEMENT_BYTES(f) == 2) {
        const uint2 pairs = whole_vector(uint, 2, source);
        words[0] = pairs.x, words[1] = pairs.y;
    } else {
        const VECTOR(Word, 4) quad = whole_vector(Word, 4, source);
        words[0] = quad.x, words[1] = quad.y, words[2] = quad.z, words[3] = quad.w;
    }
}

#define WIDEN(type, f, words) JOIN(widen_, type)(f, words)
#define widen_f32(f, words) JOIN(as_, real4)((VECTOR(Word, 4))(words[0], words[1], words[2], words[3]))
#define widen_f64 widen_f32
#define widen_f16(f, words) from_halves(HALVES(f, words))
#define widen_bf16(f, words) from_bf16(4, HALVES(f, words))
#define HALVES(f, words) (QUADS(f) ? as_ushort4((uint2)(words[0], words[1])) : (ushort4)((ushort)words[0]))

FUNCTION float4 from_halves(const ushort4 halves) { return vload_half4(0, (const half*)&halves); }

typedef struct {
    bool active;
    int outer, depth;
    Place places[MOST_OUTERS];
    Word loaded[MOST_OUTERS][MOST_DEPTHS][4];
} Loader;

#define FOR_EACH_LOAD(f)                                                    \
    UNROLL for (int d = 0; d < MOST_DEPTHS; d++) if (d < DEPTHS(f))         \
        UNROLL for (int o = 0; o < MOST_OUTERS; o++) if (o < OUTERS(f))

FUNCTION void start(Loader* loader, const Sizes* s, const int f, const index_t batch, const index_t first_outer) {
    const uint item = local_index();
    loader->active = OUTER_ITEMS(f) * DEPTH_ITEMS(f) == GROUP_SIZE || item < OUTER_ITEMS(f) * DEPTH_ITEMS(f);
    const uint sector = item / SECTOR_ITEMS(f);
    loader->outer = sector % OUTER_ITEMS(f) * OUTER_LANES(f);
    loader->depth = (sector / OUTER_ITEMS(f) * SECTOR_ITEMS(f) + item % SECTOR_ITEMS(f)) % DEPTH_ITEMS(f) * DEPTH_LANES(f);
    const Place corner = batch_place(s, f, batch);
    UNROLL for (int o = 0; o < MOST_OUTERS; o++) {
        // Past the edge, the last row is read again: its results are never stored, and the loop needs no check.
        const index_t outer = first_outer + loader->outer + o * OUTER_ITEMS(f) * OUTER_LANES(f);
        loader->places[o] = advanced(corner, s, f, OUTER(f), min(outer, s->count[OUTER(f)] - OUTER_LANES(f)));
    }
}

// Loads the first `depths` of a slice, and zeros after them. An unsigned offset in bytes is one that AMD's loads can
// add for themselves.
FUNCTION void load(Loader* loader, const Sizes* s, const int f, const global void* factor, const local Entry* table,
                   const index_t first_depth, const int depths) {
    FOR_EACH_LOAD(f) {
        const int in_slice = loader->depth + d * DEPTH_ITEMS(f) * DEPTH_LANES(f);
        const Place place = depth_place(table, s, f, first_depth, in_slice);
        const uindex_t offset = loader->places[o].offset + place.offset;
        UNROLL for (int word = 0; word < 4; word++) loader->loaded[o][d][word] = 0;
        if (loader->active & ((depths == TILE_DEPTH) | (in_slice < depths)) & is_inside(s, f, loader->places[o], place))
            fetch(loader->loaded[o][d], f, (const global uchar*)factor + offset * ELEMENT_BYTES(f));
    }
}

FUNCTION void stage(const Loader* loader, const int f, local real4* slice) {
    if (!loader->active) return;
    FOR_EACH_LOAD(f) {
        const int depth = loader->depth + d * DEPTH_ITEMS(f) * DEPTH_LANES(f);
        const int outer = loader->outer + o * OUTER_ITEMS(f) * OUTER_LANES(f);
        local real* word = (local real*)slice + (f == A ? 0 : TILE_DEPTH * PITCH(A)) + depth * PITCH(f) + outer;
        const Word* words = loader->loaded[o][d];
        const real4 value = f == A ? WIDEN(A_TYPE, A, words) : WIDEN(B_TYPE, B, words);
        if (OUTER_LANES(f) == 4) {
            *(local real4*)word = value;
        } else {
            word[0] = value.x;
            if (DEPTH_LANES(f) == 4) word[PITCH(f)] = value.y, word[2 * PITCH(f)] = value.z, word[3 * PITCH(f)] = value.w;
        }
    }
}

FUNCTION void multiply(real4 sums[ITEM_ROWS][ITEM_COLUMNS / 4], const local real4* slice, const int down, const int across) {
    const local real4* a_quads = slice + down;
    const local real4* b_quads = slice + TILE_DEPTH * PITCH(A) / 4 + across;
    ROLLED_ON_CPU for (int depth = 0; depth < TILE_DEPTH; depth++) {
        real4 b[ITEM_COLUMNS / 4];
        UNROLL for (int c = 0; c < ITEM_COLUMNS / 4; c++) b[c] = b_quads[depth * PITCH(B) / 4 + c * ITEMS_ACROSS];
        UNROLL for (int r = 0; r < ITEM_ROWS / 4; r++) {
            const real4 a = a_quads[depth * PITCH(A) / 4 + r * ITEMS_DOWN];
            UNROLL for (int c = 0; c < ITEM_COLUMNS / 4; c++) {
                sums[4 * r][c] += a.x * b[c];
                sums[4 * r + 1][c] += a.y * b[c];
                sums[4 * r + 2][c] += a.z * b[c];
                sums[4 * r + 3][c] += a.w * b[c];
            }
        }
    }
}

KERNEL matrix_tiled(FACTOR_PARAMETERS, RESULT_PARAMETERS, const Sizes given) {
    local real4 tiles[LARGER(2 * SLICE_QUADS, RESULT_QUADS)];
    local Entry tables[LARGER(2 * TABLE_ENTRIES, 1)];
    const Sizes sizes = known(given), *s = &sizes;
    OPEN(a);
    OPEN(b);
    const Share share = share_of(s, TILE_ROWS, TILE_COLUMNS);

    const uint item = local_index();
#if ITEMS_ACROSS > 8 && ITEMS_DOWN >= 4
    const int across = item % 8 + item / 32 % (ITEMS_ACROSS / 8) * 8, down = item / 8 % 4 + item / (4 * ITEMS_ACROSS) * 4;
#else
    const int across = item % ITEMS_ACROSS, down = item / ITEMS_ACROSS;
#endif
    real4 sums[ITEM_ROWS][ITEM_COLUMNS / 4];
    UNROLL for (int r = 0; r < ITEM_ROWS; r++)
        UNROLL for (int c = 0; c < ITEM_COLUMNS / 4; c++) sums[r][c] = 0;

    Loader a_loader, b_loader;
    start(&a_loader, s, A, share.batch, share.row);
    start(&b_loader, s, B, share.batch, share.column);
    // The ragged slice comes first, so that the loop loads only whole ones.
    const index_t depths = share.end_depth - share.first_depth;
    const int ragged = depths ? (uindex_t)(depths - 1) % TILE_DEPTH + 1 : 0;
    tabulate(tables + TABLE_ENTRIES, s, share.first_depth);
    if (TABLE_ENTRIES) barrier(CLK_LOCAL_MEM_FENCE);
    load(&a_loader, s, A, a, tables + TABLE_ENTRIES, share.first_depth, ragged);
    load(&b_loader, s, B, b, tables + TABLE_ENTRIES, share.first_depth, ragged);
    // An empty depth takes one turn on zeros, so that no barrier is conditional.
    index_t depth = share.first_depth + ragged - TILE_DEPTH;
    int buffer = 0, table = 0;
    do {
        local Entry* entries = tables + table;
        tabulate(entries, s, depth + TILE_DEPTH);
        const index_t end_of_table = TABLE_ENTRIES ? min(depth + TABLE_DEPTH, share.end_depth) : share.end_depth;
        do {
            stage(&a_loader, A, tiles + buffer);
            stage(&b_loader, B, tiles + buffer);
            depth += TILE_DEPTH;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (depth < share.end_depth) {
                load(&a_loader, s, A, a, entries, depth, TILE_DEPTH);
                load(&b_loader, s, B, b, entries, depth, TILE_DEPTH);
            }
            multiply(sums, tiles + buffer, down, across);
            buffer = SLICE_QUADS - buffer;
            if (TABLE_ENTRIES) entries += TILE_DEPTH;
        } while (depth < end_of_table);
        table = TABLE_ENTRIES - table;
    } while (TABLE_ENTRIES && depth < share.end_depth);

    const Results results = OPEN_RESULTS;
    ROLLED for (int turn = 0; turn < ITEM_ROWS; turn++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int c = 0; c < ITEM_COLUMNS / 4; c++) {
            // Shifting the rows up, where indexing by `turn` would send them to memory.
            tiles[down * (TILE_COLUMNS / 4) + c * ITEMS_ACROSS + across] = sums[0][c];
            UNROLL for (int r = 1; r < ITEM_ROWS; r++) sums[r - 1][c] = sums[r][c];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        ROLLED for (int i = 0; i < ITEM_COLUMNS / WIDTH; i++) {
            const uint run = item + i * GROUP_SIZE;
            const index_t row = share.row + (turn / 4 * ITEMS_DOWN + run / (TILE_COLUMNS / WIDTH)) * 4 + turn % 4;
            const index_t column = share.column + run % (TILE_COLUMNS / WIDTH) * WIDTH;
            if (row < s->count[ROWS] && column < s->count[COLUMNS])
                finish_run(&results, spot_at(spot_at(share.spot, s, COLUMNS, column), s, ROWS, row), ((local realv*)tiles)[run]);
        }
    }
}
