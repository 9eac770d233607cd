// Attention's forward pass on matrix units. Keys and values take turns, so each is on its way while the other is used:
//
//     memory    | values 0        | keys 1          | values 1        | keys 2
//     units     | q k', softmax   | y += p v        | q k', softmax   | y += p v          | is a barrier

// Only NVIDIA's unit reads a stage transposed at no cost. For the others, values are turned on their way to the stage:
// an item takes 2 elements of each of 8 rows, which make a chunk of each of 2 lines.
#define TURNS_VALUES (UNIT != MMA)
#define ROW_PAIRS (VALUE_STEPS * BLOCK / 2)
#define TURNS ((ROW_PAIRS * STREAM_ROWS / 8 + GROUP_SIZE - 1) / GROUP_SIZE)
#define FOR_EACH_TURN                                                                     \
    UNROLL for (uint i = 0, number = share->item; i < TURNS; i++, number += GROUP_SIZE) \
        if ((i + 1) * GROUP_SIZE <= ROW_PAIRS * STREAM_ROWS / 8 || number < ROW_PAIRS * STREAM_ROWS / 8)

FUNCTION void request_turned(uint (*held)[8], const Share* share, const index_t first) {
    FOR_EACH_TURN UNROLL for (int r = 0; r < 8; r++) {
        const index_t row = first + number / ROW_PAIRS * 8 + r, depth = (share->slice * ROW_PAIRS + number % ROW_PAIRS) * 2;
        const index_t count = row < share->stream_end ? depth_of(share, V) - depth : 0;
        held[i][r] = read_pair((const global DATA*)element_at(share, V, row, depth), count);
    }
}

FUNCTION void land_turned(uint (*held)[8], const Stage* stage, const Share* share) {
    FOR_EACH_TURN {
        const uint* rows = held[i];
        const ushort16 numbers = as_ushort16((uint8)(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7]));
        stage->chunks[slot_of(stage, number % ROW_PAIRS * 2, number / ROW_PAIRS)] = as_uint4(numbers.even);
        stage->chunks[slot_of(stage, number % ROW_PAIRS * 2 + 1, number / ROW_PAIRS)] = as_uint4(numbers.odd);
    }
}

UNIT_KERNEL attention_units_forward(ATTENTION_PARAMETERS, const Sizes s) {
    local uint4 chunks[LARGER((OWN_ROWS + STREAM_ROWS) * KEY_CHUNKS + CHUNKS(ACROSS) * 8 * VALUE_CHUNKS, BAND_CHUNKS)];
    DECLARE_WAVE(wave);
    Share whole = SHARE(&s), *share = &whole;
    claim(share, OWN_ROWS);
    const Stage queries = {chunks, OWN_ROWS, SWIZZLED}, keys = {chunks + OWN_ROWS * KEY_CHUNKS, STREAM_ROWS, STREAM_ORDER};
    const Stage values = {keys.chunks + STREAM_ROWS * KEY_CHUNKS, TURNS_VALUES ? VALUE_STEPS * BLOCK : STREAM_ROWS,
                          IS_INTEL ? PLAIN : TURNS_VALUES ? SPREAD : SWIZZLED};
    float sums[DOWN * VALUE_STEPS * LANE_SUMS], largest[DOWN][LANE_ROWS], total[DOWN][LANE_ROWS];
    EACH(r, DOWN * VALUE_STEPS * LANE_SUMS) sums[r] = 0;
    EACH(i, DOWN) EACH(held, LANE_ROWS) largest[i][held] = -INFINITY, total[i][held] = 0;

    uint4 on_the_way[MOST_LOADS];
    uint turning[TURNS][8];
    index_t start = share->stream;
    renew(&wave, share, 0);
    request(&wave, on_the_way, &keys, share, K, start);
    stage_owned(&queries, share, Q);
    land(&wave, on_the_way, &keys, share, K);
    // An empty stream takes one turn on zeros, so that no barrier is conditional.
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        renew(&wave, share, start);
        if (TURNS_VALUES) request_turned(turning, share, start);
        else request(&wave, on_the_way, &values, share, V, start);
        float scores[DOWN][ACROSS][LANE_SUMS];
        dot_rows(&wave, scores, share, &queries, &keys, KEY_STEPS);
        renew(&wave, share, start + 1);
        score(&wave, scores, share, scale, start);
        EACH(i, DOWN) EACH(held, LANE_ROWS) {
            float risen = largest[i][held];
            EACH(j, ACROSS) EACH(r, LANE_SUMS) if (held_row(r) == held) risen = fmax(risen, scores[i][j][r]);
            risen = across_row(&wave, risen, false);
            const float shift = shift_for(risen), factor = weight_of(largest[i][held] - shift);
            largest[i][held] = risen;
            total[i][held] *= factor;
            EACH(r, LANE_SUMS) if (held_row(r) == held) {
                EACH(step, VALUE_STEPS) sums[(i * VALUE_STEPS + step) * LANE_SUMS + r] *= factor;
                EACH(j, ACROSS) {
                    const float weight = weight_of(scores[i][j][r] - shift);
                    total[i][held] += weight;
                    scores[i][j][r] = if_sum_kept(&wave, share, weight, start, i, j, r);
                }
            }
        }
        if (TURNS_VALUES) land_turned(turning, &values, share);
        else land(&wave, on_the_way, &values, share, V);
        barrier(CLK_LOCAL_MEM_FENCE);
        start += STREAM_ROWS;
        renew(&wave, share, start + 2);
        request(&wave, on_the_way, &keys, share, K, start);
        EACH(j, ACROSS) {
            uint weights[DOWN][LEFT_WORDS];
            EACH(i, DOWN) sums_as_left(&wave, weights[i], scores[i][j]);
            add_weighted(&wave, sums, VALUE_STEPS, weights, &values, !TURNS_VALUES, 0, j);
        }
        land(&wave, on_the_way, &keys, share, K);
    } while (start < share->stream_end);
    renew(&wave, share, start + 3);

    EACH(i, DOWN) EACH(held, LANE_ROWS) {
        const float whole_total = across_row(&wave, total[i][held], true), factor = reciprocal_of(whole_total);
        EACH(step, VALUE_STEPS) EACH(r, LANE_SUMS) if (held_row(r) == held) sums[(i * VALUE_STEPS + step) * LANE_SUMS + r] *= factor;
        const index_t row = own_row(&wave, share, i, held);
        if (s.wanted[1] && share->slice == 0 && sum_column(wave.lane, 0) == 0 && row < share->own_end)
            keep_statistics(share, row, shift_for(largest[i][held]), whole_total);
    }
    store_sums(&wave, share, FIRST, (local float*)chunks, sums, VALUE_STEPS, share->dropout.gain);
}
