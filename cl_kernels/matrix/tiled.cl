// The matrix core for GPUs, by multiply-adds from local memory. A work-group computes TILE_ROWS x TILE_COLUMNS results,
// a slice of the depth at a time. Each item keeps ITEM_ROWS x ITEM_COLUMNS of them, as 4 x 4 squares spread over the tile.
//
//                          +---------------+
//            slice of b    | b b     b b   | TILE_DEPTH
//                          +---------------+
//        +-----+           +---------------+       Both slices are staged as [depth][outer], widened to `real`, in two
//        | a a |           | # .     # .   |       buffers. The next slice is on its way from global memory to registers
//        |     | TILE_ROWS | . .     . .   |       while this one is multiplied, so there is one barrier for each.
//        | a a |           | # .     # .   |
//        +-----+           +---------------+       # is one item's squares.
//       slice of a           TILE_COLUMNS
//
// On 32 banks of 4 bytes, 32 items form 4 x 8 squares: the 8 read 32 neighbouring words of b, and one quad of a, which
// is a broadcast. Each factor's PITCH, and the SKEW that is added after every 8 depths, keep the loader's stores apart.
//
// With few tiles, a group has several TEAMS of those items, on equal parts of the depth. Their sums meet in local
// memory, which spares the launch that combines a depth split among groups.

#define real4 VECTOR(real, 4)
#define ITEMS_DOWN (TILE_ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (TILE_COLUMNS / ITEM_COLUMNS)
#define FOR_EACH_SUM UNROLL for (int r = 0; r < ITEM_ROWS; r++) UNROLL for (int c = 0; c < ITEM_COLUMNS / 4; c++)

// Where a depth's line starts among one factor's, in `real`s.
#define LINE(f, depth) ((depth) * OF(f, PITCH) + (depth) / 8 * OF(f, SKEW))
#define FIRST_LINE(f) ((f) == A ? 0 : LINE(A, TILE_DEPTH))
#define SLICE_QUADS ((LINE(A, TILE_DEPTH) + LINE(B, TILE_DEPTH)) / 4)
#define TEAM_QUADS LARGER(2 * SLICE_QUADS, ITEMS_DOWN * TILE_COLUMNS / 4)

// One load's words as `real`s. If it is not a vector, only the first counts.
#define WIDENED(type, f, words) JOIN(widened_, type)(f, words)
#if REAL_IS_DOUBLE
#define widened_f64(f, words) as_double4((ulong4)(words[0], words[1], words[2], words[3]))
#endif
#define widened_f32(f, words) as_float4((uint4)(words[0], words[1], words[2], words[3]))
#define widened_f16(f, words) from_halves(HALVES(f, words))
#define widened_bf16(f, words) from_bf16(4, HALVES(f, words))
#define HALVES(f, words) (OF(f, LANES) == 4 ? as_ushort4((uint2)(words[0], words[1])) : (ushort4)((ushort)words[0]))

FUNCTION float4 from_halves(const ushort4 halves) { return vload_half4(0, (const half*)&halves); }

FUNCTION void stage(const Loader* loader, const int f, local real4* slice) {
    if (!loader->active) return;
    FOR_EACH_LOAD(f) {
        const uint depth = loader->depth + depth_step(f, d);
        local real* to = (local real*)slice + FIRST_LINE(f) + LINE(f, depth) + loader->outer + outer_step(f, o);
        const Word* words = LOADED(loader, f, o, d);
#if QUANTIZED
        if (f == B) {
            UNROLL for (int lane = 0; lane < B_LANES; lane++) to[lane * B_PITCH] = dequantized(words, lane);
            continue;
        }
#endif
        const real4 value = f == A ? WIDENED(A_TYPE, A, words) : WIDENED(B_TYPE, B, words);
        if (OUTER_LANES(f) == 4) {
            *(local real4*)to = value;
        } else {
            to[0] = value.x;
            if (DEPTH_LANES(f) == 4) to[OF(f, PITCH)] = value.y, to[2 * OF(f, PITCH)] = value.z, to[3 * OF(f, PITCH)] = value.w;
        }
    }
}

FUNCTION void multiply(real4 (*sums)[ITEM_COLUMNS / 4], const local real4* slice, const int down, const int across) {
    const local real4* a_quads = slice + down;
    const local real4* b_quads = slice + FIRST_LINE(B) / 4 + across;
    ROLLED_ON_CPU for (int depth = 0; depth < TILE_DEPTH; depth++) {
        real4 b[ITEM_COLUMNS / 4];
        UNROLL for (int c = 0; c < ITEM_COLUMNS / 4; c++) b[c] = b_quads[LINE(B, depth) / 4 + c * ITEMS_ACROSS];
        UNROLL for (int r = 0; r < ITEM_ROWS / 4; r++) {
            const real4 a = a_quads[LINE(A, depth) / 4 + r * ITEMS_DOWN];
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
    local real4 all_tiles[TEAMS][TEAM_QUADS];
    local Entry all_tables[TEAMS][LARGER(2 * DEPTH_ENTRIES, 1)];
    const int team = TEAMS == 1 ? 0 : (uint)local_index() / TEAM_SIZE;
    local real4* tiles = all_tiles[team];
    local Entry* tables = all_tables[team];
    const Sizes sizes = in_own_phase(known(given)), *s = &sizes;
    OPEN(a);
    OPEN(b);
    Share share = share_of(s, TILE_ROWS, TILE_COLUMNS);
    if (TEAMS > 1) {
        const index_t depths = (uindex_t)(share.end_depth - share.first_depth) / TEAMS;
        share.first_depth += team * depths;
        share.end_depth = share.first_depth + depths;
    }

    const uint item = team_item();
#if ITEMS_ACROSS > 8 && ITEMS_DOWN >= 4
    const int across = item % 8 + item / 32 % (ITEMS_ACROSS / 8) * 8, down = item / 8 % 4 + item / (4 * ITEMS_ACROSS) * 4;
#else
    const int across = item % ITEMS_ACROSS, down = item / ITEMS_ACROSS;
#endif
    real4 sums[ITEM_ROWS][ITEM_COLUMNS / 4], totals[ITEM_ROWS][ITEM_COLUMNS / 4];
    FOR_EACH_SUM sums[r][c] = totals[r][c] = 0;

    Loader a_loader, b_loader;
#if QUANTIZED
    b_loader.weights = OPEN_WEIGHTS(b);
#endif
    start(&a_loader, s, A, tables, share.batch, share.row);
    start(&b_loader, s, B, tables, share.batch, share.column);
    tabulate_depths(tables + DEPTH_ENTRIES, s, share.first_depth);
    if (DEPTH_ENTRIES) barrier(CLK_LOCAL_MEM_FENCE);
    const Slice first = take_first_slice(&share, tables + DEPTH_ENTRIES);
    load(&a_loader, s, A, a, &first);
    load(&b_loader, s, B, b, &first);
    index_t depth = share.first_depth + first.depths - TILE_DEPTH;
    int buffer = 0, table = 0;
    do {
        local Entry* entries = tables + table;
        tabulate_depths(entries, s, depth + TILE_DEPTH);
        const index_t end_of_table = DEPTH_ENTRIES ? min(depth + TABLE_DEPTH, share.end_depth) : share.end_depth;
        do {
            stage(&a_loader, A, tiles + buffer);
            stage(&b_loader, B, tiles + buffer);
            depth += TILE_DEPTH;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (depth < share.end_depth) {
                const Slice next = {entries, depth, TILE_DEPTH};
                load(&a_loader, s, A, a, &next);
                load(&b_loader, s, B, b, &next);
            }
            multiply(sums, tiles + buffer, down, across);
            if (LONG_SUMS && (uindex_t)depth % CARRY_TERMS < TILE_DEPTH) FOR_EACH_SUM CARRY(real4, totals[r][c], sums[r][c]);
            buffer = SLICE_QUADS - buffer;
            if (DEPTH_ENTRIES) entries += TILE_DEPTH;
        } while (depth < end_of_table);
        table = DEPTH_ENTRIES - table;
    } while (DEPTH_ENTRIES && depth < share.end_depth);
    if (LONG_SUMS) FOR_EACH_SUM sums[r][c] += totals[r][c];

    const Results results = OPEN_RESULTS;
    ROLLED for (int turn = 0; turn < ITEM_ROWS; turn++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int c = 0; c < ITEM_COLUMNS / 4; c++) {
            // Shifting the rows up, where indexing by `turn` would send them to memory.
            tiles[down * (TILE_COLUMNS / 4) + c * ITEMS_ACROSS + across] = sums[0][c];
            UNROLL for (int r = 1; r < ITEM_ROWS; r++) sums[r - 1][c] = sums[r][c];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        const index_t first_row = share.row + turn / 4 * ITEMS_DOWN * 4 + turn % 4;
        write_band(&results, s, &share, (local real*)all_tiles, ITEMS_DOWN, TILE_COLUMNS, first_row, 1, 4, 4 * TEAM_QUADS);
    }
}
