// Attention's forward pass for the few queries of a step of decoding, whose time is that of reading the cache.
//
// A group takes all the ROWS queries that share a key head, so it reads each key and value once, straight to registers.
// A TEAM of items spans one row, each with WIDTH elements of it, and takes BATCH keys at a time.
//
//                 <------ TEAM ------>
//     key 0      [ 0 |  1 |  2 |  3 ]        1. Each item multiplies its piece of a key by its piece of each query.
//     key 1      [ 4 |  5 |  6 |  7 ]        2. One item for each query and key adds up the pieces: a score,
//     key 2      [ 0 |  1 |  2 |  3 ]        3. and then a weight.
//     key 3      [ 4 |  5 |  6 |  7 ]        4. Each item adds its weighted pieces of the values to its own sums.
//
// Neighbouring items load neighbouring vectors, so loads coalesce. In local memory, each member of a team has a line of
// its pieces of the scores, and MEMBER_PITCH puts the teams that store together on different banks.
//
// DATA is the type of both the keys and the values. With LONG_SUMS, each turn must CARRY its sums.

#define TEAMS (GROUP_SIZE / TEAM)
#define TILE_KEYS (TEAMS * BATCH)
// The teams' sums are added up at the end, from a line for each lane. This pitch puts a row's elements on different banks.
#define LANE_PITCH (GROUP_SIZE + 32 / WIDTH)
#define FOR_EACH_ROW UNROLL for (int r = 0; r < ROWS; r++)
#define FOR_EACH_KEY UNROLL for (int b = 0; b < BATCH; b++)

// A vector as it lies in memory. It is held so until it is used: converting it at once would wait for memory.
#define Bits VECTOR(BITS, BITS_WIDTH)
#define as_ushort1 as_ushort
#define widened_f32(bits) REINTERPRET(float, WIDTH, bits)
#define widened_f16(bits) JOIN(from_f16_, WIDTH)(REINTERPRET(ushort, WIDTH, bits))
#define widened_bf16(bits) from_bf16(WIDTH, REINTERPRET(ushort, WIDTH, bits))
#define WIDENED(bits) JOIN(widened_, DATA)(bits)

// The item's piece of a row, or zeros if there is no such row or it is shorter.
FUNCTION Bits piece_of(const Share* share, const int tensor, const index_t row, const index_t end) {
    const index_t depth = share->item % TEAM * WIDTH;
    Bits bits = 0;
    if ((row < end) & (depth < depth_of(share, tensor)))
        bits = *(const global Bits*)element_at(share, tensor, row, depth);
    return bits;
}

// The same for a query. One of another type may be wider than an aligned vector is.
FUNCTION realv query_piece(const Share* share, const index_t row) {
    if (CODE_OF(Q) == CODE_OF(K)) return WIDENED(piece_of(share, Q, row, share->own_end));
    const index_t depth = share->item % TEAM * WIDTH;
    realv piece = 0;
    if ((row < share->own_end) & (depth < share->s->key_depth)) {
        global void* start = element_at(share, Q, row, depth);
#if WIDTH == 8
        piece = (realv)(READ(Q, LOAD_ALIGNED, 4, start), READ(Q, LOAD_ALIGNED, 4, advanced(Q, start, 4)));
#else
        piece = READ(Q, LOAD_ALIGNED, WIDTH, start);
#endif
    }
    return piece;
}

FUNCTION void fetch(Bits* pieces, const Share* share, const int tensor, const index_t first) {
    FOR_EACH_KEY pieces[b] = piece_of(share, tensor, first + b * TEAMS + share->item / TEAM, share->stream_end);
}

KERNEL attention_decoding(ATTENTION_PARAMETERS, const Sizes s) {
    local float products[LARGER(TEAM * MEMBER_PITCH, WIDTH * LANE_PITCH)];
    local float scores[ROWS * TILE_KEYS], weights[ROWS * TILE_KEYS], factors[ROWS], totals[ROWS];
    Share whole = SHARE(&s), *share = &whole;
    claim(share, ROWS);
    const uint item = share->item = local_index(), team = item / TEAM;
    realv queries[ROWS], sums[ROWS], carried[ROWS];
    FOR_EACH_ROW queries[r] = query_piece(share, share->own + r), sums[r] = carried[r] = 0;

    // The items that work out a score each follow one query's softmax, for one place in the tile.
    const bool has_score = item < ROWS * TILE_KEYS;
    const uint my_row = item / TILE_KEYS, my_key = item % TILE_KEYS;
    float largest = -INFINITY, total = 0, total_carried = 0;
    Bits keys[BATCH], values[BATCH];
    index_t start = share->stream;
    fetch(keys, share, K, start);
    // An empty stream takes one turn on zeros, so that no barrier is conditional.
    do {
        fetch(values, share, V, start);
        FOR_EACH_KEY {
            const realv key = WIDENED(keys[b]);
            FOR_EACH_ROW products[item % TEAM * MEMBER_PITCH + r * TILE_KEYS + b * TEAMS + team] = sum_lanes(queries[r] * key);
        }
        fetch(keys, share, K, start + TILE_KEYS);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (has_score) {
            float product = 0;
            _Pragma("unroll 8") for (int member = 0; member < TEAM; member++) product += products[member * MEMBER_PITCH + item];
            scores[item] = score_of(share, product, scale, share->own + my_row, start + my_key);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (has_score) {
            float risen = largest;
            _Pragma("unroll 8") for (int key = 0; key < TILE_KEYS; key++) risen = fmax(risen, scores[my_row * TILE_KEYS + key]);
            const float shift = risen == -INFINITY ? 0 : risen, factor = exp(largest - shift);
            const float weight = exp(scores[item] - shift);
            total = total * factor + weight, total_carried *= factor;
            if (LONG_SUMS) CARRY(float, total_carried, total);
            weights[item] = if_kept(share, weight, share->own + my_row, start + my_key);
            largest = risen;
            if (my_key == 0) factors[my_row] = factor;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_EACH_ROW sums[r] *= factors[r], carried[r] *= factors[r];
        FOR_EACH_KEY {
            const realv value = WIDENED(values[b]);
            FOR_EACH_ROW sums[r] += weights[r * TILE_KEYS + b * TEAMS + team] * value;
        }
        if (LONG_SUMS) FOR_EACH_ROW CARRY(realv, carried[r], sums[r]);
        start += TILE_KEYS;
    } while (start < share->stream_end);
    if (LONG_SUMS) {
        total += total_carried;
        FOR_EACH_ROW sums[r] += carried[r];
    }

    if (has_score) scores[item] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (has_score && my_key == 0) {
        ROLLED for (int key = 1; key < TILE_KEYS; key++) total += scores[item + key];
        totals[my_row] = total;
        if (s.wanted[1] && share->own + my_row < share->own_end)
            keep_statistics(share, share->own + my_row, largest == -INFINITY ? 0 : largest, total);
    }
    ROLLED for (int turn = 0; turn < ROWS; turn++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        float lanes[WIDTH];
        write_lanes(WIDTH, lanes, sums[0]);
        UNROLL for (int lane = 0; lane < WIDTH; lane++) products[lane * LANE_PITCH + item] = lanes[lane];
        // Shifting the rows up, where indexing by `turn` would send them to memory.
        UNROLL for (int r = 1; r < ROWS; r++) sums[r - 1] = sums[r];
        barrier(CLK_LOCAL_MEM_FENCE);
        ROLLED for (int depth = item; depth < s.value_depth && share->own + turn < share->own_end; depth += GROUP_SIZE) {
            float sum = 0;
            ROLLED for (int other = 0; other < TEAMS; other++) sum += products[depth % WIDTH * LANE_PITCH + other * TEAM + depth / WIDTH];
            const float y = totals[turn] == 0 ? 0 : sum * share->dropout.gain / totals[turn];
            WRITE(FIRST, STORE, 1, element_at(share, FIRST, share->own + turn, depth), y);
        }
    }
}
