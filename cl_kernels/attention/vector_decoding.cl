// Attention's forward pass for CPUs, when there are too few queries to fill the lanes of vector.cl, as in decoding.
//
// One work-item takes ROWS queries that share a key head, and reads each key and value once, where it lies. Lanes run
// along the depth for both products, and along the keys for the softmax between them:
//
//     query   [ q q q q ]     key 0  [ k k k k ]        [ . . . . ]
//                         x   key 1  [ k k k k ]   =    [ . . . . ]   -- sum each -->  [ s0 s1 s2 s3 ]
//                             ...                       ...
//
// KEY_VECTORS, VALUE_VECTORS   the vectors in a row
// CHUNK                        those of a value whose sums are in registers together

// The keys that are summed apart from the others.
#define BLOCK 64
#define FOR_EACH_ROW UNROLL for (int r = 0; r < ROWS; r++)
#define FOR_EACH_IN_CHUNK UNROLL for (int c = 0; c < CHUNK; c++)
#define VECTOR_OF(tensor, row, number) READ(tensor, LOAD, WIDTH, advanced(tensor, row, (number) * WIDTH))

// Lane i of the result is the sum of all lanes of vector i.
FUNCTION realv sum_each(const local realv* vectors) {
    realv sums[WIDTH];
    UNROLL for (int i = 0; i < WIDTH; i++) sums[i] = vectors[i];
    UNROLL for (int left = WIDTH / 2; left > 0; left /= 2) UNROLL for (int i = 0; i < WIDTH / 2; i++) {
        const realv a = sums[2 * i], b = sums[2 * i + 1];
        if (i < left) sums[i] = (realv)(a.even, b.even) + (realv)(a.odd, b.odd);
    }
    return sums[0];
}

// The hardware's own prefetcher stops at each page, and there are few rows in one.
FUNCTION void prefetch_row(const Share* share, const int tensor, const index_t row, const int vectors) {
    global void* start = element_at(share, tensor, min(row, share->stream_end - 1), 0);
    UNROLL for (int at = 0; at < vectors * WIDTH; at += HOLDS(tensor, f32) ? 16 : 32) PREFETCH(advanced(tensor, start, at));
}

// Leaves in `partials[r * BLOCK + key]` a vector whose lanes add up to that query's product with that key.
FUNCTION void multiply_keys(local realv* partials, const local realv* queries, const Share* share, const index_t start,
                            const int count) {
    ROLLED for (int key = 0; key < count; key++) {
        global void* row = element_at(share, K, start + key, 0);
        prefetch_row(share, V, start + key, VALUE_VECTORS);
        realv products[ROWS];
        FOR_EACH_ROW products[r] = 0;
        _Pragma("unroll 8") for (int at = 0; at < KEY_VECTORS; at++) {
            const realv k = VECTOR_OF(K, row, at);
            FOR_EACH_ROW products[r] += queries[r * KEY_VECTORS + at] * k;
        }
        FOR_EACH_ROW partials[r * BLOCK + key] = products[r];
    }
    ROLLED for (int key = count; key % WIDTH; key++) FOR_EACH_ROW partials[r * BLOCK + key] = 0;
}

typedef struct {
    // `factor` takes the earlier sums to the latest block's maximum.
    float largest, total, factor;
} Softmax;

// Turns one query's partial products into the block's weights.
FUNCTION void weigh(local realv* weights, Softmax* softmax, const local realv* partials, const float scale,
                    const Share* share, const index_t own, const index_t start, const int count) {
    const index_t first = first_met(share, own), end = min(end_met(share, own), start + count);
    const int vectors = (count + WIDTH - 1) / WIDTH;
    local real* lanes = (local real*)weights;
    ROLLED for (int v = 0; v < vectors; v++) weights[v] = sum_each(partials + v * WIDTH) * scale;
    if (MASKED) ROLLED for (int key = 0; key < count; key++)
        lanes[key] += bias_at(mask_of(share) + mask_part(share, Q, own) + mask_part(share, K, start + key));
    realv highest = softmax->largest, total = 0;
    ROLLED for (int v = 0; v < vectors; v++) {
        const indexv keys = start + v * WIDTH + LANE_NUMBERS;
        weights[v] = CHOOSE((keys >= first) & (keys < end), weights[v], (realv)-INFINITY);
        highest = weights[v] > highest ? weights[v] : highest;
    }
    UNROLL for (int left = WIDTH; left > 1; left /= 2) {
        const realv a = (realv)(highest.even, highest.even), b = (realv)(highest.odd, highest.odd);
        highest = a > b ? a : b;
    }
    const realv shift = shift_for(highest);
    ROLLED for (int v = 0; v < vectors; v++) total += weights[v] = exp_nonpositive(weights[v] - shift);
    if (DROPS) ROLLED for (int key = 0; key < count; key++) lanes[key] = if_kept(share, lanes[key], own, start + key);
    softmax->factor = exp_nonpositive(softmax->largest - shift).s0;
    softmax->total = softmax->total * softmax->factor + sum_lanes(total);
    softmax->largest = highest.s0;
}

FUNCTION void add_values(local realv* sums, const local real* weights, const Softmax* softmaxes, const Share* share,
                         const index_t start, const int count) {
    ROLLED for (int at = 0; at < VALUE_VECTORS; at += CHUNK, sums += CHUNK) {
        realv block[ROWS][CHUNK];
        FOR_EACH_ROW FOR_EACH_IN_CHUNK block[r][c] = 0;
        ROLLED for (int key = 0; key < count; key++) {
            global void* row = element_at(share, V, start + key, 0);
            if (at == 0) prefetch_row(share, K, start + BLOCK + key, KEY_VECTORS);
            FOR_EACH_IN_CHUNK {
                const realv value = VECTOR_OF(V, row, at + c);
                FOR_EACH_ROW block[r][c] += weights[r * BLOCK + key] * value;
            }
        }
        FOR_EACH_ROW FOR_EACH_IN_CHUNK
            sums[r * VALUE_VECTORS + c] = sums[r * VALUE_VECTORS + c] * softmaxes[r].factor + block[r][c];
    }
}

KERNEL attention_vector_decoding(ATTENTION_PARAMETERS, const Sizes s) {
    local realv queries[ROWS * KEY_VECTORS], sums[ROWS * VALUE_VECTORS], partials[ROWS * BLOCK], weights[ROWS * BLOCK / WIDTH];
    Share whole = SHARE(&s), *share = &whole;
    claim(share, ROWS);
    Softmax softmaxes[ROWS];
    // Rows past the last repeat it, and are never stored.
    ROLLED for (int r = 0; r < ROWS; r++) {
        global void* row = element_at(share, Q, min(share->own + r, share->own_end - 1), 0);
        ROLLED for (int at = 0; at < KEY_VECTORS; at++) queries[r * KEY_VECTORS + at] = VECTOR_OF(Q, row, at);
        ROLLED for (int at = 0; at < VALUE_VECTORS; at++) sums[r * VALUE_VECTORS + at] = 0;
        softmaxes[r].largest = -INFINITY, softmaxes[r].total = 0;
    }
    ROLLED for (index_t start = share->stream; start < share->stream_end; start += BLOCK) {
        const int count = min(share->stream_end - start, (index_t)BLOCK);
        multiply_keys(partials, queries, share, start, count);
        ROLLED for (int r = 0; r < ROWS; r++) {
            const index_t own = min(share->own + r, share->own_end - 1);
            weigh(weights + r * BLOCK / WIDTH, softmaxes + r, partials + r * BLOCK, scale, share, own, start, count);
        }
        add_values(sums, (const local real*)weights, softmaxes, share, start, count);
    }
    ROLLED for (int r = 0; r < share->own_end - share->own; r++) {
        const realv factor = reciprocal_of((realv)softmaxes[r].total) * share->dropout.gain;
        ROLLED for (int at = 0; at < VALUE_VECTORS; at++)
            WRITE(FIRST, STORE, WIDTH, element_at(share, FIRST, share->own + r, at * WIDTH), sums[r * VALUE_VECTORS + at] * factor);
        if (s.wanted[1]) keep_statistics(share, share->own + r, shift_for((realv)softmaxes[r].largest).s0, softmaxes[r].total);
    }
}
