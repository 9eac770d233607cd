// Attention's forward pass on matrix units. Keys and values take turns, so each is on its way while the other is used:
//
//     memory    | values 0        | keys 1          | values 1        | keys 2
//     units     | q k', softmax   | y += p v        | q k', softmax   | y += p v          | is a barrier

UNIT_KERNEL attention_units_forward(ATTENTION_PARAMETERS, const Sizes s) {
    local uint4 chunks[LARGER((OWN_ROWS + STREAM_ROWS) * KEY_CHUNKS + STREAM_ROWS * VALUE_CHUNKS, BAND_CHUNKS)];
    DECLARE_WAVE(wave);
    Share whole = SHARE(&s), *share = &whole;
    claim(share, OWN_ROWS);
    const Stage queries = {chunks, OWN_ROWS, SWIZZLED}, keys = {chunks + OWN_ROWS * KEY_CHUNKS, STREAM_ROWS, STREAM_ORDER};
    const Stage values = {keys.chunks + STREAM_ROWS * KEY_CHUNKS, STREAM_ROWS, SWIZZLED};
    float sums[DOWN][VALUE_STEPS][LANE_SUMS], largest[DOWN][LANE_ROWS], total[DOWN][LANE_ROWS];
    EACH(i, DOWN) EACH(step, VALUE_STEPS) EACH(r, LANE_SUMS) sums[i][step][r] = 0;
    EACH(i, DOWN) EACH(held, LANE_ROWS) largest[i][held] = -INFINITY, total[i][held] = 0;

    uint4 on_the_way[MOST_LOADS];
    index_t start = share->stream;
    request(&wave, on_the_way, &keys, share, K, start);
    stage_owned(&queries, share, Q);
    land(&wave, on_the_way, &keys, K);
    // An empty stream takes one turn on zeros, so that no barrier is conditional.
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        request(&wave, on_the_way, &values, share, V, start);
        float scores[DOWN][ACROSS][LANE_SUMS];
        dot_rows(&wave, scores, &queries, &keys, KEY_STEPS);
        score(&wave, scores, share, scale, start);
        EACH(i, DOWN) EACH(held, LANE_ROWS) {
            float risen = largest[i][held];
            EACH(j, ACROSS) EACH(r, LANE_SUMS) if (held_row(r) == held) risen = fmax(risen, scores[i][j][r]);
            risen = across_row(&wave, risen, false);
            const float shift = shift_for(risen), factor = weight_of(largest[i][held] - shift);
            largest[i][held] = risen;
            total[i][held] *= factor;
            EACH(r, LANE_SUMS) if (held_row(r) == held) {
                EACH(step, VALUE_STEPS) sums[i][step][r] *= factor;
                EACH(j, ACROSS) total[i][held] += scores[i][j][r] = weight_of(scores[i][j][r] - shift);
            }
        }
        land(&wave, on_the_way, &values, V);
        barrier(CLK_LOCAL_MEM_FENCE);
        start += STREAM_ROWS;
        request(&wave, on_the_way, &keys, share, K, start);
        EACH(j, ACROSS) {
            uint weights[DOWN][LEFT_WORDS];
            EACH(i, DOWN) sums_as_left(&wave, weights[i], scores[i][j]);
            add_weighted(&wave, sums[0][0], VALUE_STEPS, weights, &values, j);
        }
        land(&wave, on_the_way, &keys, K);
    } while (start < share->stream_end);

    EACH(i, DOWN) EACH(held, LANE_ROWS) {
        const float whole_total = across_row(&wave, total[i][held], true), factor = reciprocal_of(whole_total);
        EACH(step, VALUE_STEPS) EACH(r, LANE_SUMS) if (held_row(r) == held) sums[i][step][r] *= factor;
        const index_t row = own_row(&wave, share, i, held);
        if (s.wanted[1] && share->slice == 0 && sum_column(wave.lane, 0) == 0 && row < share->own_end)
            keep_statistics(share, row, shift_for(largest[i][held]), whole_total);
    }
    store_sums(&wave, share, FIRST, (local float*)chunks, sums[0][0], VALUE_STEPS, 1);
}
