// What both passes of attention on matrix units share. Each wave owns DOWN blocks of rows, which stay in local memory,
// and meets ACROSS blocks of streamed rows at a time. Scores stay in registers: as sums, and then as the LEFT of the
// next product.
//
//              owned          streamed                         streamed, read transposed
//     wave 0  [  .  ]        [    .    ]        [ p  p ]        [     .     ]        [ result ]
//     wave 1  [  .  ]   .    [    .    ]   ->   [ p  p ]    x   [     .     ]   +=   [ result ]
//     wave 2  [  .  ]                           [ p  p ]                             [ result ]
//
// DATA                     the type of q, k, v and dy
// KEY_STEPS, VALUE_STEPS   the blocks along the depth of a staged key and value. A forward pass stages only its slice
// SLICE                    the most blocks of a result's depth that one group makes
// STREAM_ORDER             the layout of a stage that is read as RIGHT
// BAND_PITCH               the sums between the rows that wait to be stored

#define WAVES (GROUP_SIZE / LANES)
#define OWN_ROWS (WAVES * DOWN * BLOCK_ROWS)
#define STREAM_ROWS (ACROSS * BLOCK)
#define CHUNKS(steps) (((steps) + 1) / 2 * 4)
#define KEY_CHUNKS CHUNKS(KEY_STEPS)
#define VALUE_CHUNKS CHUNKS(VALUE_STEPS)
#define BAND_CHUNKS (OWN_ROWS * BAND_PITCH / 4)
#define COPIES (UNIT == MMA && ALIGNMENT == 8)
#define MOST_LOADS ((STREAM_ROWS * LARGER(KEY_CHUNKS, VALUE_CHUNKS) + GROUP_SIZE - 1) / GROUP_SIZE)

// As `renew_item`. NVIDIA's compiler judges for itself what to hold, and Oclgrind miscomputes the disguised number.
FUNCTION void renew(Wave* wave, Share* share, const index_t row) {
#if UNIT == MMA || UNIT_MODE != NATIVE
    share->item = local_index();
#else
    renew_item(share, row);
#endif
    wave->lane = share->item % LANES;
}

FUNCTION uint first_row_of_wave(const Share* share) { return share->item / LANES * DOWN * BLOCK_ROWS; }

FUNCTION uint chunks_of(const int tensor) { return HAS_VALUE_DEPTH(tensor) ? VALUE_CHUNKS : KEY_CHUNKS; }

// Finds chunk `number` of the rows of `tensor` from `first` on, and gives how many of its elements there are.
FUNCTION index_t find_chunk(const global DATA** source, const Share* share, const int tensor, const index_t first,
                            const index_t end, const uint number) {
    const index_t row = first + number / chunks_of(tensor);
    const index_t depth = number % chunks_of(tensor) * 8 + (PASS == FORWARD && tensor == V ? share->slice * VALUE_STEPS * BLOCK : 0);
    *source = (const global DATA*)element_at(share, tensor, row, depth);
    return row < end ? depth_of(share, tensor) - depth : 0;
}

// Two elements of a row that has `count` left, and zeros after those.
FUNCTION uint read_pair(const global DATA* source, const index_t count) {
    uint word = 0;
    if (count > 0) word = ALIGNMENT > 1 ? *(const global uint*)source : source[0];
    if (ALIGNMENT == 1 && count > 1) word |= (uint)source[1] << 16;
    return word;
}

FUNCTION uint4 read_chunk(const Share* share, const int tensor, const index_t first, const index_t end, const uint number) {
    const global DATA* source;
    const index_t count = find_chunk(&source, share, tensor, first, end, number);
    if (ALIGNMENT == 8) return count > 0 ? *(const global uint4*)source : (uint4)0;
    return (uint4)(read_pair(source, count), read_pair(source + 2, count - 2), read_pair(source + 4, count - 4),
                   read_pair(source + 6, count - 6));
}

FUNCTION local uint4* slot_for(const Stage* stage, const int tensor, const uint number) {
    return stage->chunks + slot_of(stage, number / chunks_of(tensor), number % chunks_of(tensor));
}

FUNCTION void stage_owned(const Stage* stage, const Share* share, const int tensor) {
    _Pragma("unroll 2") for (uint number = share->item; number < OWN_ROWS * chunks_of(tensor); number += GROUP_SIZE)
        *slot_for(stage, tensor, number) = read_chunk(share, tensor, share->own, share->own_end, number);
}

#define FOR_EACH_LOAD(tensor)                                                                      \
    UNROLL for (uint i = 0, number = share->item; i < MOST_LOADS; i++, number += GROUP_SIZE)     \
        if ((i + 1) * GROUP_SIZE <= STREAM_ROWS * chunks_of(tensor) || number < STREAM_ROWS * chunks_of(tensor))

// Starts streamed rows on their way to `held`, or straight to a stage that nobody still reads.
FUNCTION void request(Wave* wave, uint4* held, const Stage* stage, const Share* share, const int tensor, const index_t first) {
    FOR_EACH_LOAD(tensor) {
#if COPIES
        const global DATA* source;
        const bool is_there = find_chunk(&source, share, tensor, first, share->stream_end, number) > 0;
        start_copy(wave, slot_for(stage, tensor, number), source, is_there);
#else
        held[i] = read_chunk(share, tensor, first, share->stream_end, number);
#endif
    }
}

// Ends what `request` started. A barrier must follow.
FUNCTION void land(Wave* wave, const uint4* held, const Stage* stage, const Share* share, const int tensor) {
#if COPIES
    end_batch(wave);
    await_batches(wave, 0);
#else
    FOR_EACH_LOAD(tensor) *slot_for(stage, tensor, number) = held[i];
#endif
}

// The products of the wave's owned rows with all the streamed ones.
FUNCTION void dot_rows(Wave* wave, float (*products)[ACROSS][LANE_SUMS], const Share* share, const Stage* owned,
                       const Stage* streamed, const int steps) {
    EACH(i, DOWN) EACH(j, ACROSS) EACH(r, LANE_SUMS) products[i][j][r] = 0;
    EACH(step, steps) {
        uint left[DOWN][LEFT_WORDS], right[RIGHT_WORDS];
        EACH(i, DOWN) read_block(wave, left[i], LEFT, owned, false, first_row_of_wave(share), i, step);
        EACH(j, ACROSS) {
            read_block(wave, right, RIGHT, streamed, false, 0, j, step);
            EACH(i, DOWN) multiply_blocks(wave, products[i][j], left[i], right);
        }
        if (step % 2) KEEP_ORDER;
    }
}

// Adds block `j` of the streamed rows, weighted by `left`, to `steps` blocks of sums for each of the wave's blocks of rows.
FUNCTION void add_weighted(Wave* wave, float* sums, const int steps, uint (*left)[LEFT_WORDS], const Stage* streamed,
                           const bool transposed, const uint first_depth, const int j) {
    EACH(step, steps) {
        uint right[RIGHT_WORDS];
        read_block(wave, right, RIGHT, streamed, transposed, first_depth, step, j);
        EACH(i, DOWN) multiply_blocks(wave, sums + (i * steps + step) * LANE_SUMS, left[i], right);
        if (step % 2) KEEP_ORDER;
    }
}

FUNCTION index_t own_row(const Wave* wave, const Share* share, const int i, const int held) {
    return share->own + first_row_of_wave(share) + i * BLOCK_ROWS + sum_row(wave->lane, held);
}

// Turns products into scores. Most tiles are wholly seen, and need no checks.
FUNCTION void score(const Wave* wave, float (*scores)[ACROSS][LANE_SUMS], const Share* share, const float scale, const index_t first) {
    const bool is_seen = (!HAS_FIRST_MET || first >= first_met(share, share->own_end - 1)) &&
                         (!HAS_END_MET || first + STREAM_ROWS <= end_met(share, share->own)) &&
                         (PASS != KEYS || share->own + OWN_ROWS <= share->own_end);
    if (!MASKED && is_seen && first + STREAM_ROWS <= share->stream_end) {
        EACH(i, DOWN) EACH(j, ACROSS) EACH(r, LANE_SUMS) scores[i][j][r] *= scale;
        return;
    }
    EACH(i, DOWN) EACH(j, ACROSS) EACH(r, LANE_SUMS) {
        const index_t row = first + j * BLOCK + sum_column(wave->lane, r);
        scores[i][j][r] = score_of(share, scores[i][j][r], scale, own_row(wave, share, i, held_row(r)), row);
    }
}

// `value`, or 0 if the weight at sum `r` of block (i, j) of the tile at `first` is dropped.
FUNCTION float if_sum_kept(const Wave* wave, const Share* share, const float value, const index_t first, const int i,
                           const int j, const int r) {
    return if_kept(share, value, own_row(wave, share, i, held_row(r)), first + j * BLOCK + sum_column(wave->lane, r));
}

// Weights are rounded to 16 bits, so the hardware's own 2^x is good enough.
FUNCTION float weight_of(const float excess) { return quick_exp2(excess * M_LOG2E_F); }

// Stores the sums of `add_weighted`, times `factor`. They pass through local memory, two blocks wide, so that stores coalesce.
FUNCTION void store_sums(const Wave* wave, const Share* share, const int tensor, local float* band, float* sums,
                         const int steps, const float factor) {
    ROLLED for (int turn = 0; 2 * turn < steps; turn++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, DOWN) {
            local float* corner = band + (first_row_of_wave(share) + i * BLOCK_ROWS) * BAND_PITCH;
            float* row = sums + i * steps * LANE_SUMS;
            EACH(step, 2) if (step < steps) write_sums(wave, corner + step * BLOCK, BAND_PITCH, row + step * LANE_SUMS);
            // Shifting the blocks along, where indexing by `turn` would send them to memory.
            EACH(r, (steps - 2) * LANE_SUMS) row[r] = row[r + 2 * LANE_SUMS];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        ROLLED for (uint number = share->item; number < OWN_ROWS * 8; number += GROUP_SIZE) {
            const index_t depth = (share->slice * steps + 2 * turn) * BLOCK + number % 8 * 4;
            const float4 four = ((const local float4*)band)[number / 8 * (BAND_PITCH / 4) + number % 8];
            if (share->s->wanted[tensor - FIRST]) store_four(share, tensor, share->own + number / 8, depth, four * factor);
        }
    }
}
