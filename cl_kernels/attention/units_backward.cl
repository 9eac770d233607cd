// Attention's backward passes on matrix units. With MAKES_DQ, the pass over the keys does all five products:
//
//     1  p  = softmax(k q')         3  dv += p dy
//     2  ds = p (v dy' - delta)     4  dk += ds q         5  dq += ds' k
//
// The first four keep to each wave's own keys. The fifth sums over all the group's keys, so ds passes through local
// memory, and the waves share out its blocks. The next streamed rows are on their way meanwhile.

// Weights are at most 1, and over many keys far less. This keeps them clear of f16's subnormal numbers.
#define WEIGHT_SCALE 4096.0f

#define QUERY_BLOCKS (STREAM_ROWS / BLOCK_ROWS)
#define SLOPE_CHUNKS (MAKES_DQ * OWN_ROWS * CHUNKS(ACROSS))

#define FIRST_STEPS (KEY_STEPS < SLICE ? KEY_STEPS : SLICE)
#define SECOND_STEPS (VALUE_STEPS < SLICE ? VALUE_STEPS : SLICE)

// Where the group's slice starts in a stage that is `steps` deep. A slice past its end makes sums that are never stored.
FUNCTION uint slice_start(const Share* share, const int steps) {
    return steps <= SLICE ? 0 : min((int)share->slice * SLICE, steps - SLICE) * BLOCK;
}

#if MAKES_DQ
FUNCTION void add_to_part(Wave* wave, global float* parts, const Share* share, const Stage* slopes, const Stage* keys,
                          const index_t first) {
    const uint number = share->item / LANES, sharers = WAVES / QUERY_BLOCKS;
    const uint first_query = number % QUERY_BLOCKS * BLOCK_ROWS, first_depth = number / QUERY_BLOCKS * BLOCK;
    const bool is_fresh = share->own == share->part * OWN_ROWS;
    uint left[OWN_ROWS / BLOCK][LEFT_WORDS];
    EACH(step, OWN_ROWS / BLOCK) {
        read_block(wave, left[step], LEFT, slopes, true, first_query, 0, step);
        KEEP_ORDER;
    }
    ROLLED for (int block = 0; block < FIRST_STEPS; block += sharers) {
        float sums[LANE_SUMS];
        EACH(r, LANE_SUMS) sums[r] = 0;
        EACH(step, OWN_ROWS / BLOCK) {
            uint right[RIGHT_WORDS];
            read_block(wave, right, RIGHT, keys, true, slice_start(share, KEY_STEPS) + first_depth, block, step);
            multiply_blocks(wave, sums, left[step], right);
            if (step % 2) KEEP_ORDER;
        }
        UNROLL for (int r = 0; r < LANE_SUMS; r += SUM_RUN) {
            const index_t row = first + first_query + sum_row(wave->lane, held_row(r));
            const index_t depth = first_depth + (share->slice * SLICE + block) * BLOCK + sum_column(wave->lane, r);
            if (row >= share->stream_end || depth >= share->s->part_depth) continue;
            global SumRun* target = (global SumRun*)(part_row(parts, share, row) + depth);
            SumRun run = sum_run(sums, r);
            if (!is_fresh) run += *target;
            *target = run;
        }
    }
}
#endif

// All the work on one block of owned rows. `summaries` has one for each query, whether those are owned or streamed.
FUNCTION void attend(Wave* wave, local uint4* chunks, local float4* summaries, Share* share, global float* parts,
                     const float scale) {
    const Stage owned = {chunks, OWN_ROWS, SWIZZLED}, owned_values = {chunks + OWN_ROWS * KEY_CHUNKS, OWN_ROWS, SWIZZLED};
    const Stage streamed = {owned_values.chunks + OWN_ROWS * VALUE_CHUNKS, STREAM_ROWS, STREAM_ORDER};
    const Stage streamed_values = {streamed.chunks + STREAM_ROWS * KEY_CHUNKS, STREAM_ROWS, STREAM_ORDER};
    const Stage slope_stage = {streamed_values.chunks + STREAM_ROWS * VALUE_CHUNKS, OWN_ROWS, SWIZZLED};
    float first_sums[DOWN * FIRST_STEPS * LANE_SUMS], second_sums[DOWN * SECOND_STEPS * LANE_SUMS];
    EACH(r, DOWN * FIRST_STEPS * LANE_SUMS) first_sums[r] = 0;
    EACH(r, DOWN * SECOND_STEPS * LANE_SUMS) second_sums[r] = 0;

    uint4 next_rows[MOST_LOADS], next_values[MOST_LOADS];
    index_t start = share->stream;
    renew(wave, share, start + 4);
    stage_owned(&owned, share, OWN);
    stage_owned(&owned_values, share, OWN_VALUES);
    request(wave, next_rows, &streamed, share, STREAM, start);
    request(wave, next_values, &streamed_values, share, STREAM_VALUES, start);
    const int item = local_index();
    if (PASS == QUERIES && item < OWN_ROWS) summaries[item] = summary_before(share, share->own + item, share->own_end);
    // An empty stream takes one turn on zeros, so that no barrier is conditional.
    do {
        renew(wave, share, start);
        if (PASS == KEYS && item < STREAM_ROWS) summaries[item] = summary_before(share, start + item, share->stream_end);
        land(wave, next_rows, &streamed, share, STREAM);
        land(wave, next_values, &streamed_values, share, STREAM_VALUES);
        barrier(CLK_LOCAL_MEM_FENCE);
        float weights[DOWN][ACROSS][LANE_SUMS], slopes[DOWN][ACROSS][LANE_SUMS];
        dot_rows(wave, weights, share, &owned, &streamed, KEY_STEPS);
        renew(wave, share, start + 1);
        score(wave, weights, share, scale, start);
        dot_rows(wave, slopes, share, &owned_values, &streamed_values, VALUE_STEPS);
        EACH(j, ACROSS) {
            EACH(i, DOWN) EACH(r, LANE_SUMS) {
                const uint own = first_row_of_wave(share) + i * BLOCK_ROWS + sum_row(wave->lane, held_row(r));
                const float4 summary = summaries[PASS == KEYS ? j * BLOCK + sum_column(wave->lane, r) : own];
                const float weight = weight_of(weights[i][j][r] - summary.x) * summary.y;
                const float kept = if_sum_kept(wave, share, 1, start, i, j, r);
                weights[i][j][r] = weight * WEIGHT_SCALE * kept;
                slopes[i][j][r] = weight * (slopes[i][j][r] * (kept * share->dropout.gain) - summary.z);
            }
            uint left[DOWN][LEFT_WORDS];
            renew(wave, share, start + 5 + j);
            if (PASS == KEYS) {
                EACH(i, DOWN) sums_as_left(wave, left[i], weights[i][j]);
                add_weighted(wave, second_sums, SECOND_STEPS, left, &streamed_values, true, slice_start(share, VALUE_STEPS), j);
            }
            EACH(i, DOWN) sums_as_left(wave, left[i], slopes[i][j]);
            add_weighted(wave, first_sums, FIRST_STEPS, left, &streamed, true, slice_start(share, KEY_STEPS), j);
            if (MAKES_DQ) EACH(i, DOWN) write_left(wave, left[i], &slope_stage, first_row_of_wave(share), i, j);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        renew(wave, share, start + 2);
        if (start + STREAM_ROWS < share->stream_end) {
            request(wave, next_rows, &streamed, share, STREAM, start + STREAM_ROWS);
            request(wave, next_values, &streamed_values, share, STREAM_VALUES, start + STREAM_ROWS);
        }
#if MAKES_DQ
        add_to_part(wave, parts, share, &slope_stage, &owned, start);
#endif
        start += STREAM_ROWS;
    } while (start < share->stream_end);
    renew(wave, share, start + 3);

    store_sums(wave, share, FIRST, (local float*)chunks, first_sums, FIRST_STEPS, slope_scale(share, scale));
    if (PASS == KEYS) store_sums(wave, share, SECOND, (local float*)chunks, second_sums, SECOND_STEPS, share->dropout.gain / WEIGHT_SCALE);
}

UNIT_KERNEL attention_units_backward(ATTENTION_PARAMETERS, const Sizes s) {
    local uint4 chunks[LARGER((OWN_ROWS + STREAM_ROWS) * (KEY_CHUNKS + VALUE_CHUNKS) + SLOPE_CHUNKS, BAND_CHUNKS)];
    local float4 summaries[PASS == KEYS ? STREAM_ROWS : OWN_ROWS];
    DECLARE_WAVE(wave);
    Share share = SHARE(&s);
    OPEN(parts);
    claim(&share, OWN_ROWS);
    clear_absent_keys(&share, OWN_ROWS);
    do attend(&wave, chunks, summaries, &share, parts, scale);
    while (claim_next_keys(&share, OWN_ROWS));
}
