// Attention for GPUs, by multiply-adds. A work-group is a grid of DOWN x ACROSS items. Each item keeps in registers
// ITEM_ROWS of the owned rows: their scores against ITEM_COLUMNS streamed rows, and ITEM_QUADS vectors of 4 of each result.
//
//         owned rows        streamed rows          weights           streamed rows         result
//       +---+---+---+       +---+---+---+        +----+----+        +--------------+     +--------+
//       |   |   |   |   .   |   |   |   |   ->   |    |    |    x   |    a band    |  += |        |
//       |   |   |   |       |   |   |   |        |    |    |        +--------------+     |        |
//       +---+---+---+       +---+---+---+        +----+----+        |              |     +--------+
//         a chunk at a time                       a band at a time  +--------------+
//
// Streamed rows pass through local memory in pieces: CHUNK of the depth for the scores, and BAND rows for the result. So
// local memory need not grow with the depth. A result deeper than SLICE_QUADS is shared by several groups.
//
// RESIDENT_QUADS   the length of the owned rows if they stay in local memory, or 0 if they come in chunks too
// PREFETCHES       whether the next piece is on its way to registers while this one is multiplied
// LONG_SUMS        whether the stream is so long that each turn must CARRY its sums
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
#define STAGES_OWN_CHUNKS (PASS != FORWARD || !RESIDENT_QUADS)
#define WEIGHT_PITCH ((STREAM_ROWS + ACROSS) / 4)

#define FOR_EACH_ROW UNROLL for (int r = 0; r < ITEM_ROWS; r++)
#define FOR_EACH_COLUMN UNROLL for (int c = 0; c < ITEM_COLUMNS; c++)
#define FOR_EACH_QUAD UNROLL for (int c = 0; c < ITEM_QUADS; c++)
#define MY_COLUMN(c) (share->item % ACROSS + (c) * ACROSS)
#define MY_ROW(r) (share->item / ACROSS + (r) * DOWN)
#define IF_KEPT(value) if_kept(share, value, share->own + MY_ROW(r), start + MY_COLUMN(c))

// `rows` x `quads` of a tensor, with zeros from its `end` row on and past its depth.
typedef struct {
    int tensor;
    uint rows, quads;
    index_t first, end, depth;
} Piece;

#define CHUNK_OF(tensor, first, depth) {tensor, STREAM_ROWS, CHUNK / 4, first, share->stream_end, depth}
#define BAND_OF(tensor, first) {tensor, BAND, SLICE_QUADS, first, share->stream_end, share->slice * SLICE_QUADS * 4}

// The loads that an item has in flight. They are held as bits: converting them at once would wait for memory.
#define HOLDS_PAIRS(tensor) (ALIGNMENT >= 4 && !HOLDS(tensor, f32))

FUNCTION float4 widened(const int tensor, const float4 held) {
    if (!HOLDS_PAIRS(tensor)) return held;
    return HOLDS(tensor, f16) ? from_f16_4(as_ushort4(held.xy)) : from_bf16(4, as_ushort4(held.xy));
}

#define FOR_EACH_LOAD(piece)                                                                      \
    UNROLL for (uint i = 0, number = skipped + share->item; i < AHEAD; i++, number += GROUP_SIZE) \
        if (piece->rows * piece->quads % (AHEAD * GROUP_SIZE) == 0 || number < piece->rows * piece->quads)

FUNCTION void fetch(float4* held, const Share* share, const Piece* piece, const uint skipped) {
    FOR_EACH_LOAD(piece) {
        const index_t depth = piece->depth + 4 * (number % piece->quads), count = depth_of(share, piece->tensor) - depth;
        const index_t row = piece->first + number / piece->quads;
        held[i] = 0;
        if ((row < piece->end) & (count > 0)) {
            global void* source = element_at(share, piece->tensor, row, depth);
            if (HOLDS_PAIRS(piece->tensor)) held[i].xy = whole_vector(float, 2, source);
            else held[i] = LOAD_QUAD(piece->tensor, source, count);
        }
    }
}

FUNCTION void put(local float4* tile, const int pitch, const float4* held, const Share* share, const Piece* piece, const uint skipped) {
    FOR_EACH_LOAD(piece)
        tile[number / piece->quads * pitch + number % piece->quads] = widened(piece->tensor, held[i]);
}

FUNCTION void stage(local float4* tile, const int pitch, const Share* share, const Piece* piece) {
    ROLLED for (uint skipped = 0; skipped < piece->rows * piece->quads; skipped += AHEAD * GROUP_SIZE) {
        float4 held[AHEAD];
        fetch(held, share, piece, skipped);
        put(tile, pitch, held, share, piece, skipped);
    }
}

// A group's local memory, and the piece that its items have prefetched.
typedef struct {
    local float4 *resident, *own_chunk, *piece, *weights;
    float4 held[AHEAD];
} Tiles;

FUNCTION void prefetch_piece(Tiles* tiles, const Share* share, const Piece* piece) {
    if (PREFETCHES) fetch(tiles->held, share, piece, 0);
}

FUNCTION void land(Tiles* tiles, const int pitch, const Share* share, const Piece* piece) {
    if (PREFETCHES) put(tiles->piece, pitch, tiles->held, share, piece, 0);
    else stage(tiles->piece, pitch, share, piece);
}

// The dot products of the item's rows of `own` with its rows of `stream` from `first` on. `next` is the piece that follows.
FUNCTION void dot_rows(float (*products)[ITEM_COLUMNS], Tiles* tiles, const Share* share, const int own, const int stream,
                       const index_t first, const Piece* next) {
    const bool is_resident = RESIDENT_QUADS && own == OWN;
    Piece chunk = CHUNK_OF(stream, first, 0);
    FOR_EACH_ROW FOR_EACH_COLUMN products[r][c] = 0;
    do {
        const Piece own_chunk = {own, OWN_ROWS, CHUNK / 4, share->own, share->own_end, chunk.depth};
        const local float4* owned = is_resident ? tiles->resident + chunk.depth / 4 : tiles->own_chunk;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (!is_resident) stage(tiles->own_chunk, CHUNK_PITCH, share, &own_chunk);
        land(tiles, CHUNK_PITCH, share, &chunk);
        barrier(CLK_LOCAL_MEM_FENCE);
        chunk.depth += CHUNK;
        if (chunk.depth < depth_of(share, own)) prefetch_piece(tiles, share, &chunk);
        else prefetch_piece(tiles, share, next);
        ROLLED for (int at = 0; at < CHUNK / 4; at++) {
            float4 a[ITEM_ROWS];
            FOR_EACH_ROW a[r] = owned[MY_ROW(r) * (is_resident ? RESIDENT_QUADS + 1 : CHUNK_PITCH) + at];
            FOR_EACH_COLUMN {
                const float4 b = tiles->piece[MY_COLUMN(c) * CHUNK_PITCH + at];
                FOR_EACH_ROW products[r][c] = a[r].w * b.w + (a[r].z * b.z + (a[r].y * b.y + (a[r].x * b.x + products[r][c])));
            }
        }
    } while (chunk.depth < depth_of(share, own));
}

// Adds to `sums` the rows of `stream` from `first` on, weighted by all the group's `mine`, which stay in `weights`.
FUNCTION void add_weighted(float4 (*sums)[ITEM_QUADS], float (*mine)[ITEM_COLUMNS], Tiles* tiles, const Share* share,
                           const int stream, const index_t first, const Piece* next) {
    Piece band = BAND_OF(stream, first);
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ROW FOR_EACH_COLUMN ((local float*)tiles->weights)[MY_ROW(r) * WEIGHT_PITCH * 4 + MY_COLUMN(c)] = mine[r][c];
    ROLLED for (int done = 0; done < STREAM_ROWS; done += BAND) {
        if (BAND < STREAM_ROWS) barrier(CLK_LOCAL_MEM_FENCE);
        land(tiles, SLICE_QUADS, share, &band);
        barrier(CLK_LOCAL_MEM_FENCE);
        band.first += BAND;
        if (done + BAND < STREAM_ROWS) prefetch_piece(tiles, share, &band);
        else prefetch_piece(tiles, share, next);
        ROLLED for (int row = 0; row < BAND; row += 4) {
            float4 w[ITEM_ROWS];
            FOR_EACH_ROW w[r] = tiles->weights[MY_ROW(r) * WEIGHT_PITCH + (done + row) / 4];
            FOR_EACH_QUAD {
                const local float4* column = tiles->piece + row * SLICE_QUADS + MY_COLUMN(c);
                const float4 x = column[0], y = column[SLICE_QUADS];
                const float4 z = column[2 * SLICE_QUADS], t = column[3 * SLICE_QUADS];
                FOR_EACH_ROW sums[r][c] = w[r].w * t + (w[r].z * z + (w[r].y * y + (w[r].x * x + sums[r][c])));
            }
        }
    }
}

// The fifth product: the slopes in `weights`, transposed, times the resident keys. An item takes 4 queries x 4 of the depth.
FUNCTION void add_to_part(global float* parts, const Tiles* tiles, const Share* share, const index_t first, const bool is_fresh) {
    const uint quads = LARGER(RESIDENT_QUADS, 1);
    ROLLED for (uint task = share->item; task < STREAM_ROWS / 4 * quads; task += GROUP_SIZE) {
        float4 sums[4] = {0, 0, 0, 0};
        _Pragma("unroll 4") for (int key = 0; key < OWN_ROWS; key++) {
            const float4 slopes = tiles->weights[key * WEIGHT_PITCH + task / quads];
            const float4 k = tiles->resident[key * (quads + 1) + task % quads];
            sums[0] += slopes.x * k, sums[1] += slopes.y * k, sums[2] += slopes.z * k, sums[3] += slopes.w * k;
        }
        UNROLL for (int i = 0; i < 4; i++) {
            const index_t row = first + task / quads * 4 + i, depth = task % quads * 4;
            if (row >= share->stream_end || depth >= share->s->part_depth) continue;
            global float4* target = (global float4*)(part_row(parts, share, row) + depth);
            if (!is_fresh) sums[i] += *target;
            *target = sums[i];
        }
    }
}

FUNCTION float4 summary_for(const Share* share, const index_t first, const int r, const int c) {
    if (PASS == KEYS) return summary_before(share, first + MY_COLUMN(c), share->stream_end);
    return summary_before(share, share->own + MY_ROW(r), share->own_end);
}

// Replaces each of the item's values by the sum, or the largest, of those that all items hold for that row.
FUNCTION void combine_across(float* values, local float4* partials, const Share* share, const bool by_sum) {
    FOR_EACH_ROW ((local float*)partials)[MY_ROW(r) * ACROSS + MY_COLUMN(0)] = values[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ROW {
        float4 all = partials[MY_ROW(r) * (ACROSS / 4)];
        UNROLL for (int at = 1; at < ACROSS / 4; at++) {
            const float4 more = partials[MY_ROW(r) * (ACROSS / 4) + at];
            all = by_sum ? all + more : fmax(all, more);
        }
        values[r] = by_sum ? (all.x + all.y) + (all.z + all.w) : fmax(fmax(all.x, all.y), fmax(all.z, all.w));
    }
}

FUNCTION void store_row(const Share* share, const int tensor, const int r, const float4* sums, const float factor) {
    FOR_EACH_QUAD store_four(share, tensor, share->own + MY_ROW(r), (share->slice * SLICE_QUADS + MY_COLUMN(c)) * 4, sums[c] * factor);
}

// All the work on one block of owned rows.
FUNCTION void attend(Tiles* tiles, Share* share, global float* parts, const float scale) {
    float4 first_sums[ITEM_ROWS][ITEM_QUADS], second_sums[ITEM_ROWS][ITEM_QUADS];
    float4 first_carried[ITEM_ROWS][ITEM_QUADS], second_carried[ITEM_ROWS][ITEM_QUADS];
    float largest[ITEM_ROWS], total[ITEM_ROWS], total_carried[ITEM_ROWS];
    FOR_EACH_ROW {
        largest[r] = -INFINITY, total[r] = total_carried[r] = 0;
        FOR_EACH_QUAD first_sums[r][c] = second_sums[r][c] = first_carried[r][c] = second_carried[r][c] = 0;
    }
    index_t start = share->stream;
    renew_item(share, start + 4);
    const Piece owned = {OWN, OWN_ROWS, LARGER(RESIDENT_QUADS, 1), share->own, share->own_end, 0}, opening = CHUNK_OF(STREAM, start, 0);
    if (RESIDENT_QUADS) stage(tiles->resident, RESIDENT_QUADS + 1, share, &owned);
    prefetch_piece(tiles, share, &opening);

    // An empty stream takes one turn on zeros, so that no barrier is conditional.
    do {
        const Piece values = BAND_OF(STREAM_VALUES, start), value_chunk = CHUNK_OF(STREAM_VALUES, start, 0);
        const Piece following = CHUNK_OF(STREAM, start + STREAM_ROWS, 0);
        float scores[ITEM_ROWS][ITEM_COLUMNS];
        renew_item(share, start);
        dot_rows(scores, tiles, share, OWN, STREAM, start, PASS == QUERIES ? &value_chunk : &values);
        renew_item(share, start + 1);
        FOR_EACH_ROW FOR_EACH_COLUMN scores[r][c] = score_of(share, scores[r][c], scale, share->own + MY_ROW(r), start + MY_COLUMN(c));
#if PASS == FORWARD
        float risen[ITEM_ROWS];
        FOR_EACH_ROW {
            risen[r] = largest[r];
            FOR_EACH_COLUMN risen[r] = fmax(risen[r], scores[r][c]);
        }
        combine_across(risen, tiles->weights, share, false);
        FOR_EACH_ROW {
            const float shift = shift_for(risen[r]), factor = exp_nonpositive(largest[r] - shift);
            largest[r] = risen[r];
            total[r] *= factor, total_carried[r] *= factor;
            FOR_EACH_QUAD first_sums[r][c] *= factor, first_carried[r][c] *= factor;
            FOR_EACH_COLUMN total[r] += scores[r][c] = exp_nonpositive(scores[r][c] - shift);
        }
        renew_item(share, start + 2);
        if (DROPS) FOR_EACH_ROW FOR_EACH_COLUMN scores[r][c] = IF_KEPT(scores[r][c]);
        add_weighted(first_sums, scores, tiles, share, V, start, &following);
#else
        FOR_EACH_ROW FOR_EACH_COLUMN {
            const float2 softmax = summary_for(share, start, r, c).xy;
            scores[r][c] = exp_nonpositive(scores[r][c] - softmax.x) * softmax.y;
        }
        float kept[ITEM_ROWS][ITEM_COLUMNS], slopes[ITEM_ROWS][ITEM_COLUMNS];
        FOR_EACH_ROW FOR_EACH_COLUMN kept[r][c] = IF_KEPT(scores[r][c]);
        if (PASS == KEYS) add_weighted(second_sums, kept, tiles, share, DY, start, &value_chunk);
        const Piece band = BAND_OF(STREAM, start);
        dot_rows(slopes, tiles, share, OWN_VALUES, STREAM_VALUES, start, &band);
        renew_item(share, start + 2);
        FOR_EACH_ROW FOR_EACH_COLUMN
            slopes[r][c] = scores[r][c] * (IF_KEPT(slopes[r][c] * share->dropout.gain) - summary_for(share, start, r, c).z);
        add_weighted(first_sums, slopes, tiles, share, STREAM, start, &following);
        if (MAKES_DQ && share->slice == 0) add_to_part(parts, tiles, share, start, share->own == share->part * OWN_ROWS);
#endif
        if (LONG_SUMS) FOR_EACH_ROW {
            CARRY(float, total_carried[r], total[r]);
            FOR_EACH_QUAD CARRY(float4, first_carried[r][c], first_sums[r][c]);
            FOR_EACH_QUAD CARRY(float4, second_carried[r][c], second_sums[r][c]);
        }
        start += STREAM_ROWS;
    } while (start < share->stream_end);
    if (LONG_SUMS) FOR_EACH_ROW {
        total[r] += total_carried[r];
        FOR_EACH_QUAD first_sums[r][c] += first_carried[r][c], second_sums[r][c] += second_carried[r][c];
    }
    renew_item(share, start + 3);

#if PASS == FORWARD
    barrier(CLK_LOCAL_MEM_FENCE);
    combine_across(total, tiles->weights, share, true);
#endif
    FOR_EACH_ROW {
        const float factor = PASS == FORWARD ? reciprocal_of(total[r]) * share->dropout.gain : slope_scale(share, scale);
        if (share->s->wanted[0]) store_row(share, FIRST, r, first_sums[r], factor);
        if (PASS == KEYS && share->s->wanted[1]) store_row(share, SECOND, r, second_sums[r], share->dropout.gain);
        const index_t row = share->own + MY_ROW(r);
        if (PASS == FORWARD && share->s->wanted[1] && share->slice == 0 && MY_COLUMN(0) == 0 && row < share->own_end)
            keep_statistics(share, row, shift_for(largest[r]), total[r]);
    }
}

KERNEL attention_tiled(ATTENTION_PARAMETERS, const Sizes s) {
    local float4 resident[RESIDENT_QUADS ? OWN_ROWS * (RESIDENT_QUADS + 1) : 1], weights[OWN_ROWS * WEIGHT_PITCH];
    local float4 own_chunk[STAGES_OWN_CHUNKS ? OWN_ROWS * CHUNK_PITCH : 1];
    local float4 piece[LARGER(STREAM_ROWS * CHUNK_PITCH, BAND * SLICE_QUADS)];
    Tiles tiles;
    tiles.resident = resident, tiles.own_chunk = own_chunk, tiles.piece = piece, tiles.weights = weights;
    Share share = SHARE(&s);
    OPEN(parts);
    claim(&share, OWN_ROWS);
    clear_absent_keys(&share, OWN_ROWS);
    do attend(&tiles, &share, parts, scale);
    while (claim_next_keys(&share, OWN_ROWS));
}
