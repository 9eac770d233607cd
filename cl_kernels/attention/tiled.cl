// Attention for GPUs. A work-group is a grid of DOWN x ACROSS items. Each item keeps in registers ITEM_ROWS of the
// owned rows: their scores against ITEM_COLUMNS streamed rows, and ITEM_QUADS vectors of 4 of each result.
//
// Scores are summed over the depth a CHUNK at a time, so local memory does not grow with the depth. They then pass
// through local memory to be multiplied by BAND streamed rows at a time. A result deeper than SLICE is shared by
// several groups.
//
// QUADS       whether every row is made of aligned vectors of 4
//
// Neighbouring items load and store neighbouring quads of one row, so global accesses coalesce. On 32 banks:
// - A chunk's rows are an odd number of quads apart, and 8 neighbouring items read the same quad of 8 neighbouring
//   streamed rows, so they cover all banks. They read one owned row, which is a broadcast.
// - The rows of weights are ACROSS words apart modulo 32, so the items of 32 / ACROSS rows write all different banks.
// - In a band, neighbouring items read neighbouring quads.

#define DOWN (GROUP_SIZE / ACROSS)
#define OWN_ROWS (DOWN * ITEM_ROWS)
#define STREAM_ROWS (ACROSS * ITEM_COLUMNS)
#define SLICE_QUADS (ACROSS * ITEM_QUADS)
#define CHUNK_PITCH (CHUNK / 4 + 1)
#define WEIGHT_PITCH ((STREAM_ROWS + ACROSS) / 4)

#define FOR_EACH_ROW UNROLL for (int r = 0; r < ITEM_ROWS; r++)
#define FOR_EACH_COLUMN UNROLL for (int c = 0; c < ITEM_COLUMNS; c++)
#define FOR_EACH_QUAD UNROLL for (int c = 0; c < ITEM_QUADS; c++)
#define MY_COLUMN(c) (share->item % ACROSS + (c) * ACROSS)
#define MY_ROW(r) (share->item / ACROSS + (r) * DOWN)

// The loads that an item has in flight. More would cost registers that other groups can use better.
#define AHEAD 4
#define FOR_EACH_LOAD                                                                                          \
    UNROLL for (uint i = 0, number = turn + share->item; i < AHEAD; i++, number += GROUP_SIZE)                 \
        if (rows * quads % (AHEAD * GROUP_SIZE) == 0 || number < rows * quads)

// The `count` elements that are left of a row, and then zeros.
#if QUADS
#define LOAD_QUAD(type, pointer, count) LOAD_ALIGNED(type, 4, pointer)
#else
#define LOAD_LANE(type, pointer, count, lane) ((count) > lane ? LOAD(type, 1, (pointer) + lane) : 0)
#define LOAD_QUAD(type, pointer, count)                                     \
    (float4)(LOAD(type, 1, pointer), LOAD_LANE(type, pointer, count, 1), \
             LOAD_LANE(type, pointer, count, 2), LOAD_LANE(type, pointer, count, 3))
#endif

// Fills `rows` x `quads` of `tile`, with zeros past the `end` row and past the depth.
FUNCTION void stage(local float4* tile, const int pitch, const uint rows, const uint quads, const Share* share,
                    const int tensor, const index_t first, const index_t end, const index_t first_depth) {
    ROLLED for (uint turn = 0; turn < rows * quads; turn += AHEAD * GROUP_SIZE) {
        float4 values[AHEAD];
        FOR_EACH_LOAD {
            const index_t depth = first_depth + 4 * (number % quads), count = depth_of(share, tensor) - depth;
            const index_t row = first + number / quads;
            values[i] = 0;
            if ((row < end) & (count > 0)) {
                const global DATA* source = share->inputs[tensor] + row_offset(share, tensor, row) + depth;
                values[i] = LOAD_QUAD(DATA, source, count);
            }
        }
        FOR_EACH_LOAD tile[number / quads * pitch + number % quads] = values[i];
    }
}

// The dot products of the item's rows of `own` with its rows of `stream`, counted from `first`.
FUNCTION void dot_rows(float products[ITEM_ROWS][ITEM_COLUMNS], local float4* tiles, const Share* share, const int own,
                       const int stream, const index_t first) {
    local float4* streamed = tiles + OWN_ROWS * CHUNK_PITCH;
    FOR_EACH_ROW FOR_EACH_COLUMN products[r][c] = 0;
    index_t depth = 0;
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        stage(tiles, CHUNK_PITCH, OWN_ROWS, CHUNK / 4, share, own, share->own, share->own_end, depth);
        stage(streamed, CHUNK_PITCH, STREAM_ROWS, CHUNK / 4, share, stream, first, share->stream_end, depth);
        barrier(CLK_LOCAL_MEM_FENCE);
        ROLLED for (int quad = 0; quad < CHUNK / 4; quad++) {
            float4 a[ITEM_ROWS];
            FOR_EACH_ROW a[r] = tiles[MY_ROW(r) * CHUNK_PITCH + quad];
            FOR_EACH_COLUMN {
                const float4 b = streamed[MY_COLUMN(c) * CHUNK_PITCH + quad];
                FOR_EACH_ROW products[r][c] =
                    a[r].w * b.w + (a[r].z * b.z + (a[r].y * b.y + (a[r].x * b.x + products[r][c])));
            }
        }
        depth += CHUNK;
    } while (depth < depth_of(share, own));
}

// Adds to `sums` the rows of `stream` from `first` on, weighted by all the group's `mine`.
FUNCTION void add_weighted(float4 sums[ITEM_ROWS][ITEM_QUADS], float mine[ITEM_ROWS][ITEM_COLUMNS],
                           local float4* weights, local float4* tiles, const Share* share, const int stream,
                           const index_t first) {
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ROW FOR_EACH_COLUMN ((local float*)weights)[MY_ROW(r) * WEIGHT_PITCH * 4 + MY_COLUMN(c)] = mine[r][c];
    ROLLED for (int band = 0; band < STREAM_ROWS; band += BAND) {
        if (BAND < STREAM_ROWS) barrier(CLK_LOCAL_MEM_FENCE);
        stage(tiles, SLICE_QUADS, BAND, SLICE_QUADS, share, stream, first + band, share->stream_end,
              share->slice * SLICE_QUADS * 4);
        barrier(CLK_LOCAL_MEM_FENCE);
        ROLLED for (int row = 0; row < BAND; row += 4) {
            float4 w[ITEM_ROWS];
            FOR_EACH_ROW w[r] = weights[MY_ROW(r) * WEIGHT_PITCH + (band + row) / 4];
            FOR_EACH_QUAD {
                const local float4* column = tiles + row * SLICE_QUADS + MY_COLUMN(c);
                const float4 x = column[0], y = column[SLICE_QUADS];
                const float4 z = column[2 * SLICE_QUADS], t = column[3 * SLICE_QUADS];
                FOR_EACH_ROW sums[r][c] = w[r].w * t + (w[r].z * z + (w[r].y * y + (w[r].x * x + sums[r][c])));
            }
        }
    }
}

// Rows past the edge stand in for the last one, and are never stored.
FUNCTION index_t own_row(const Share* share, const int r) {
    return min(share->own + (index_t)MY_ROW(r), share->own_end - 1);
}

FUNCTION index_t query_of(const Share* share, const index_t first, const int r, const int c) {
    return PASS == KEYS ? min(first + (index_t)MY_COLUMN(c), share->stream_end - 1) : own_row(share, r);
}

// Sets the item's number in a way that compilers cannot see through, as `row` is never negative. They then work its
// addresses out again where they are needed, instead of holding dozens of them in registers throughout.
FUNCTION void renew_item(Share* share, const index_t row) {
    share->item = (uint)(local_index() + (row < 0)) % GROUP_SIZE;
}

FUNCTION void score(float scores[ITEM_ROWS][ITEM_COLUMNS], const float scale, const Share* share, const index_t first) {
    FOR_EACH_ROW {
        const index_t own = own_row(share, r);
        const index_t start = PASS == KEYS ? first_seeing(share->s, own) : 0;
        const index_t end = PASS == KEYS ? share->stream_end : min(horizon(share->s, own), share->stream_end);
        FOR_EACH_COLUMN {
            const index_t row = first + MY_COLUMN(c);
            const bool seen = (row >= start) & (row < end);
            float bias = 0;
            if (MASKED && seen)
                bias = LOAD(DATA, 1, share->inputs[MASK] + mask_part(share, OWN, own) + mask_part(share, STREAM, row));
            scores[r][c] = seen ? scores[r][c] * scale + bias : -INFINITY;
        }
    }
}

// Replaces each of the item's values by the sum, or the largest, of those that all items hold for that row.
FUNCTION void combine_across(float values[ITEM_ROWS], local float4* partials, const Share* share, const bool by_sum) {
    FOR_EACH_ROW ((local float*)partials)[MY_ROW(r) * ACROSS + MY_COLUMN(0)] = values[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ROW {
        float4 all = partials[MY_ROW(r) * (ACROSS / 4)];
        UNROLL for (int quad = 1; quad < ACROSS / 4; quad++) {
            const float4 more = partials[MY_ROW(r) * (ACROSS / 4) + quad];
            all = by_sum ? all + more : fmax(all, more);
        }
        values[r] = by_sum ? (all.x + all.y) + (all.z + all.w) : fmax(fmax(all.x, all.y), fmax(all.z, all.w));
    }
}

FUNCTION void store_row(const Share* share, const int tensor, const int r, const float4 sums[ITEM_QUADS],
                        const float factor) {
    FOR_EACH_QUAD {
        const index_t depth = (share->slice * SLICE_QUADS + MY_COLUMN(c)) * 4, count = depth_of(share, tensor) - depth;
        if (share->own + (index_t)MY_ROW(r) >= share->own_end || count <= 0) continue;
        global RESULT* target = share->results[tensor - FIRST] + row_offset(share, tensor, own_row(share, r)) + depth;
        float4 value = sums[c] * factor;
        if (PASS != FORWARD && share->s->accumulate) value += LOAD_QUAD(RESULT, target, count);
#if QUADS
        STORE_ALIGNED(RESULT, 4, target, value);
#else
        ROLLED for (int lane = 0; lane < min(count, (index_t)4); lane++, value = value.yzwx)
            STORE(RESULT, 1, target + lane, value.x);
#endif
    }
}

KERNEL attention_tiled(ATTENTION_PARAMETERS, const Sizes s) {
    local float4 tiles[(OWN_ROWS + STREAM_ROWS) * CHUNK_PITCH], weights[OWN_ROWS * WEIGHT_PITCH];
    Share whole = SHARE(&s), *share = &whole;
    claim(share, OWN_ROWS);
    float4 first_sums[ITEM_ROWS][ITEM_QUADS], second_sums[ITEM_ROWS][ITEM_QUADS];
    float largest[ITEM_ROWS], total[ITEM_ROWS];
    FOR_EACH_ROW {
        largest[r] = -INFINITY, total[r] = 0;
        FOR_EACH_QUAD first_sums[r][c] = 0, second_sums[r][c] = 0;
    }

    // An empty stream takes one turn on zeros, so that no barrier is conditional.
    index_t start = share->stream;
    do {
        float scores[ITEM_ROWS][ITEM_COLUMNS];
        renew_item(share, start);
        dot_rows(scores, tiles, share, OWN, STREAM, start);
        renew_item(share, start + 1);
        score(scores, scale, share, start);
#if PASS == FORWARD
        float risen[ITEM_ROWS];
        FOR_EACH_ROW {
            risen[r] = largest[r];
            FOR_EACH_COLUMN risen[r] = fmax(risen[r], scores[r][c]);
        }
        combine_across(risen, weights, share, false);
        FOR_EACH_ROW {
            const float shift = shift_for(risen[r]), factor = exp_nonpositive(largest[r] - shift);
            largest[r] = risen[r];
            total[r] *= factor;
            FOR_EACH_QUAD first_sums[r][c] *= factor;
            FOR_EACH_COLUMN total[r] += scores[r][c] = exp_nonpositive(scores[r][c] - shift);
        }
        renew_item(share, start + 2);
        add_weighted(first_sums, scores, weights, tiles, share, V, start);
#else
        FOR_EACH_ROW FOR_EACH_COLUMN {
            const float2 softmax = summary_of(share, query_of(share, start, r, c)).xy;
            scores[r][c] = exp_nonpositive(scores[r][c] - softmax.x) * softmax.y;
        }
        if (PASS == KEYS) add_weighted(second_sums, scores, weights, tiles, share, DY, start);
        float slopes[ITEM_ROWS][ITEM_COLUMNS];
        dot_rows(slopes, tiles, share, OWN_VALUES, STREAM_VALUES, start);
        renew_item(share, start + 2);
        FOR_EACH_ROW FOR_EACH_COLUMN
            slopes[r][c] = scores[r][c] * (slopes[r][c] - summary_of(share, query_of(share, start, r, c)).z);
        add_weighted(first_sums, slopes, weights, tiles, share, STREAM, start);
#endif
        start += STREAM_ROWS;
    } while (start < share->stream_end);
    renew_item(share, start + 3);

#if PASS == FORWARD
    barrier(CLK_LOCAL_MEM_FENCE);
    combine_across(total, weights, share, true);
#endif
    FOR_EACH_ROW {
        const float factor = PASS == FORWARD ? reciprocal_of(total[r]) : slope_scale(share, scale);
        if (s.wanted[0]) store_row(share, FIRST, r, first_sums[r], factor);
        if (PASS == KEYS && s.wanted[1]) store_row(share, SECOND, r, second_sums[r], 1);
        const bool keeps = share->slice == 0 && MY_COLUMN(0) == 0 && share->own + (index_t)MY_ROW(r) < share->own_end;
        if (PASS == FORWARD && s.wanted[1] && keeps)
            keep_statistics(share, own_row(share, r), shift_for(largest[r]), total[r]);
    }
}
