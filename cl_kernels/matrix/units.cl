// The matrix core for GPUs that have matrix units. A work-group computes TILE_ROWS x TILE_COLUMNS results, and each of
// its waves keeps DOWN x ACROSS blocks of them in registers.
//
//     global  --load-->  registers  --stage-->  local  --read_block-->  registers  --multiply_blocks-->  sums
//            \________ start_copy (NVIDIA) ____/
//
//     +--------+--------+      Factors keep their type in the stage, which has STAGES buffers: later slices are on
//     | wave 0 | wave 1 |      their way while one is multiplied, and there is one barrier for each slice.
//     +--------+--------+
//     | wave 2 | wave 3 |      The stage's lines run along the depth. A factor that lies the other way in memory is
//     +--------+--------+      turned in registers, or, if it is copied, as its blocks are read.
//
// A_COPIED, B_COPIED   whether the factor goes to the stage by `start_copy`. With over 2 STAGES, both must
// A_ORDER, B_ORDER     the layout of its stage
// BAND_PITCH           the sums between the rows that wait for the writer

#define WAVES_ACROSS (TILE_COLUMNS / (BLOCK * ACROSS))
#define WAVES_DOWN (TILE_ROWS / (BLOCK_ROWS * DOWN))
#define FACTOR_CHUNKS(f) (TILE(f) * TILE_DEPTH / CHUNK_DEPTH)
#define SLICE_CHUNKS (FACTOR_CHUNKS(A) + FACTOR_CHUNKS(B))
#define FOR_EACH_SUM EACH(i, DOWN) EACH(j, ACROSS) EACH(r, LANE_SUMS)
#define IS_TRANSPOSED(f) (OF(f, COPIED) && !OF(f, ALONG_DEPTH))

#define STAGE_OF(f, buffer) \
    {(buffer) + ((f) == A ? 0 : FACTOR_CHUNKS(A)), IS_TRANSPOSED(f) ? TILE_DEPTH : TILE(f), OF(f, ORDER)}

// The chunk in which the item's load (o, d) starts, or, for a load along the outer index, that load's element `lane`.
FUNCTION local uint4* chunk_for(const Loader* loader, const int f, local uint4* buffer, const int o, const int d, const int lane) {
    const Stage stage = STAGE_OF(f, buffer);
    const uint2 own = (uint2)(loader->outer, loader->depth), step = (uint2)(outer_step(f, o) + lane, depth_step(f, d));
    const uint2 to_chunks = (uint2)(1, CHUNK_DEPTH);
    if (IS_TRANSPOSED(f)) return chunk_at(&stage, own.yx / to_chunks, step.yx / to_chunks);
    return chunk_at(&stage, own / to_chunks, step / to_chunks);
}

// Word `w` along the depth of element `lane`, from a run of loads along the outer index.
FUNCTION uint turned_word(const Word (*run)[4], const int w, const int lane) {
    if (WORD_DEPTH == 1) return run[w][lane];
    const ushort2 lower = as_ushort2(run[2 * w][lane / 2]), upper = as_ushort2(run[2 * w + 1][lane / 2]);
    return as_uint(lane % 2 ? (ushort2)(lower.y, upper.y) : (ushort2)(lower.x, upper.x));
}

#if QUANTIZED
// Word `w` of a load's weights, rounded to the other factor's type.
FUNCTION uint dequantized_word(const Word* words, const int w) {
    return packed_pair(dequantized(words, 2 * w), dequantized(words, 2 * w + 1));
}
#endif

FUNCTION void stage(const Loader* loader, const int f, local uint4* buffer) {
    if (OF(f, COPIED) || !loader->active) return;
    FOR_EACH_LOAD(f) {
        const Word (*run)[4] = &LOADED(loader, f, o, d);
#if QUANTIZED
        if (f == B) {
            *chunk_for(loader, f, buffer, o, d, 0) = (uint4)(dequantized_word(run[0], 0), dequantized_word(run[0], 1),
                                                             dequantized_word(run[0], 2), dequantized_word(run[0], 3));
            continue;
        }
#endif
        if (OF(f, ALONG_DEPTH)) {
            local uchar* to = (local uchar*)chunk_for(loader, f, buffer, o, d, 0) + loader->depth % CHUNK_DEPTH * ELEMENT_BYTES(f);
            const uint bytes = OF(f, LANES) * ELEMENT_BYTES(f);
            if (bytes == 2) *(local ushort*)to = run[0][0];
            if (bytes == 4) *(local uint*)to = run[0][0];
            if (bytes == 8) *(local uint2*)to = (uint2)(run[0][0], run[0][1]);
            if (bytes == 16) *(local uint4*)to = (uint4)(run[0][0], run[0][1], run[0][2], run[0][3]);
        } else if (d % CHUNK_DEPTH == 0) {
            UNROLL for (int lane = 0; lane < 4; lane++) {
                if (lane >= OF(f, LANES)) continue;
                *chunk_for(loader, f, buffer, o, d, lane) = (uint4)(turned_word(run, 0, lane), turned_word(run, 1, lane),
                                                                    turned_word(run, 2, lane), turned_word(run, 3, lane));
            }
        }
    }
}

// Starts a slice of one factor on its way to `buffer`, or to registers.
FUNCTION void request(Wave* wave, Loader* loader, const Sizes* s, const int f, const global void* factor, const Slice* slice,
                      local uint4* buffer) {
    if (!OF(f, COPIED)) load(loader, s, f, factor, slice);
#if UNIT == MMA
    if (OF(f, COPIED) && loader->active) FOR_EACH_LOAD(f) {
        const global uchar* source;
        const bool is_read = find_source(&source, loader, s, f, factor, slice, o, d);
        start_copy(wave, chunk_for(loader, f, buffer, o, d, 0), source, is_read);
    }
#endif
}

#if A_COPIED || B_COPIED
#define END_BATCH end_batch(&wave)
#define AWAIT_BATCHES(pending) await_batches(&wave, pending)
#else
#define END_BATCH
#define AWAIT_BATCHES(pending)
#endif

FUNCTION void multiply(Wave* wave, float (*sums)[ACROSS][LANE_SUMS], local uint4* buffer, const uint row, const uint column) {
    const Stage a = STAGE_OF(A, buffer), b = STAGE_OF(B, buffer);
    EACH(step, TILE_DEPTH / BLOCK_DEPTH) {
        uint left[DOWN][LEFT_WORDS], right[RIGHT_WORDS];
        EACH(i, DOWN) read_block(wave, left[i], LEFT, &a, IS_TRANSPOSED(A), row, i, step);
        EACH(j, ACROSS) {
            read_block(wave, right, RIGHT, &b, IS_TRANSPOSED(B), column, j, step);
            EACH(i, DOWN) multiply_blocks(wave, sums[i][j], left[i], right);
        }
    }
}

UNIT_KERNEL matrix_units(FACTOR_PARAMETERS, RESULT_PARAMETERS, const Sizes given) {
    local uint4 buffers[LARGER(STAGES * SLICE_CHUNKS, WAVES_DOWN * BLOCK_ROWS * BAND_PITCH / 4)];
    local Entry tables[LARGER(2 * DEPTH_ENTRIES + OUTER_ENTRIES, 1)];
    DECLARE_WAVE(wave);
    const Sizes sizes = in_own_phase(known(given)), *s = &sizes;
    OPEN(a);
    OPEN(b);
    Share share = share_of(s, TILE_ROWS, TILE_COLUMNS);
    const uint wave_row = (uint)local_index() / LANES / WAVES_ACROSS, wave_column = (uint)local_index() / LANES % WAVES_ACROSS;
    float sums[DOWN][ACROSS][LANE_SUMS], totals[DOWN][ACROSS][LANE_SUMS];
    FOR_EACH_SUM sums[i][j][r] = totals[i][j][r] = 0;

    Loader a_loader, b_loader;
#if QUANTIZED
    b_loader.weights = OPEN_WEIGHTS(b);
#endif
    start(&a_loader, s, A, tables + 2 * DEPTH_ENTRIES, share.batch, share.row);
    start(&b_loader, s, B, tables + 2 * DEPTH_ENTRIES, share.batch, share.column);
    tabulate_depths(tables + DEPTH_ENTRIES, s, share.first_depth);
    if (DEPTH_ENTRIES + OUTER_ENTRIES) barrier(CLK_LOCAL_MEM_FENCE);
    const Slice first = take_first_slice(&share, tables + DEPTH_ENTRIES);
    // The depth of the next slice to be requested.
    index_t next = share.first_depth;
    EACH(ahead, STAGES - 1) {
        const Slice slice = {first.table, ahead == 0 ? first.first_depth : next, ahead == 0 ? first.depths : TILE_DEPTH};
        if (ahead == 0 || next < share.end_depth) {
            request(&wave, &a_loader, s, A, a, &slice, buffers + ahead * SLICE_CHUNKS);
            request(&wave, &b_loader, s, B, b, &slice, buffers + ahead * SLICE_CHUNKS);
        }
        END_BATCH;
        next += slice.depths;
    }

    int current = 0, vacant = (STAGES - 1) * SLICE_CHUNKS, table = 0;
    do {
        stage(&a_loader, A, buffers + current);
        stage(&b_loader, B, buffers + current);
        tabulate_depths(tables + table, s, next);
        AWAIT_BATCHES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE); // The current buffer is now full, and nobody reads the vacant one.
        if (next < share.end_depth) {
            const Slice slice = {tables + table, next, TILE_DEPTH};
            request(&wave, &a_loader, s, A, a, &slice, buffers + vacant);
            request(&wave, &b_loader, s, B, b, &slice, buffers + vacant);
        }
        END_BATCH;
        multiply(&wave, sums, buffers + current, wave_row * DOWN * BLOCK_ROWS, wave_column * ACROSS * BLOCK);
        if (LONG_SUMS && (uindex_t)next % (4 * CARRY_TERMS) < TILE_DEPTH) FOR_EACH_SUM CARRY(float, totals[i][j][r], sums[i][j][r]);
        vacant = current;
        current = current == (STAGES - 1) * SLICE_CHUNKS ? 0 : current + SLICE_CHUNKS;
        table = DEPTH_ENTRIES - table;
        next += TILE_DEPTH;
    } while (next - (STAGES - 1) * TILE_DEPTH < share.end_depth);
    if (LONG_SUMS) FOR_EACH_SUM sums[i][j][r] += totals[i][j][r];

    const Results results = OPEN_RESULTS;
    local float* band = (local float*)buffers;
    ROLLED for (int turn = 0; turn < DOWN; turn++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(j, ACROSS) {
            write_sums(&wave, band + wave_row * BLOCK_ROWS * BAND_PITCH + (wave_column * ACROSS + j) * BLOCK, BAND_PITCH, sums[0][j]);
            // Shifting the rows up, where indexing by `turn` would send them to memory.
            EACH(i, DOWN - 1) EACH(r, LANE_SUMS) sums[i][j][r] = sums[i + 1][j][r];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        write_band(&results, s, &share, band, WAVES_DOWN * BLOCK_ROWS, BAND_PITCH, share.row + turn * BLOCK_ROWS,
                   BLOCK_ROWS, DOWN * BLOCK_ROWS, 0);
    }
}
