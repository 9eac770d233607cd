// Scores, and reads and writes of rows, for the GPU kernels of attention.
//
//     a row of depth 10    [ 0 1 2 3 ][ 4 5 6 7 ][ 8 9 . . ]      Rows move in quads. Lanes past the end read as zero,
//                                                                 and are not stored.
//
// ALIGNMENT   every row of every tensor is made of aligned vectors of this many elements: 1, 2, 4 or 8

#define LARGER(a, b) ((a) > (b) ? (a) : (b))

// Sets the item's number in a way that compilers cannot see through, as `row` is never negative. They then work its
// addresses out again where they are needed, instead of holding dozens of them in registers throughout.
FUNCTION void renew_item(Share* share, const index_t row) { share->item = (uint)(local_index() + (row < 0)) % GROUP_SIZE; }

// The `count` elements that are left of a row, and then zeros.
#if ALIGNMENT >= 4
#define LOAD_QUAD(tensor, pointer, count) READ(tensor, LOAD_ALIGNED, 4, pointer)
#else
FUNCTION float load_lane(const int tensor, global void* pointer, const int lane) {
    return READ(tensor, LOAD, 1, advanced(tensor, pointer, lane));
}
#define LOAD_LANE(tensor, pointer, count, lane) ((count) > lane ? load_lane(tensor, pointer, lane) : 0)
#define LOAD_QUAD(tensor, pointer, count)                                       \
    (float4)(load_lane(tensor, pointer, 0), LOAD_LANE(tensor, pointer, count, 1), \
             LOAD_LANE(tensor, pointer, count, 2), LOAD_LANE(tensor, pointer, count, 3))
#endif

// Stores 4 elements of an owned row of a result, or as many of them as there are.
FUNCTION void store_four(const Share* share, const int tensor, const index_t row, const index_t depth, float4 value) {
    const index_t count = depth_of(share, tensor) - depth;
    if (row >= share->own_end || count <= 0) return;
    global void* target = element_at(share, tensor, row, depth);
    if (PASS != FORWARD && share->s->accumulate) value += LOAD_QUAD(tensor, target, count);
#if ALIGNMENT >= 4
    WRITE(tensor, STORE_ALIGNED, 4, target, value);
#else
    ROLLED for (int lane = 0; lane < min(count, (index_t)4); lane++, value = value.yzwx)
        WRITE(tensor, STORE, 1, advanced(tensor, target, lane), value.x);
#endif
}

// The score of an owned and a streamed row whose product is given, or -INFINITY if the query does not see the key.
FUNCTION float score_of(const Share* share, const float product, const float scale, const index_t own, const index_t row) {
    const index_t start = first_met(share, own);
    const index_t end = HAS_END_MET ? min(end_met(share, own), share->stream_end) : share->stream_end;
    const bool seen = (own < share->own_end) & (row >= start) & (row < end);
    float bias = 0;
    if (MASKED && seen) bias = bias_at(mask_of(share) + mask_part(share, OWN, own) + mask_part(share, STREAM, row));
    return seen ? product * scale + bias : -INFINITY;
}

// The summary of a query row. From `end` on it is zeros, which give weights of 0.
FUNCTION float4 summary_before(const Share* share, const index_t query_row, const index_t end) {
    float4 summary = 0;
    if (query_row < end) summary = summary_of(share, query_row);
    return summary;
}

// Moves a group that makes a part of dq on to its next block of keys, if it has one. All its items must call this.
FUNCTION bool claim_next_keys(Share* share, const index_t block_rows) {
    if (!MAKES_DQ) return false;
    // Other items will now add to the same elements of the part.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    own_keys(share, share->own + share->s->blocks.value * block_rows, block_rows);
    return share->own < share->s->keys;
}

// A query's row in the group's part of dq, whose layout add_parts.cl shows.
FUNCTION global float* part_row(global float* parts, const Share* share, const index_t query_row) {
    const Sizes* s = share->s;
    const index_t head = (share->part * s->batches + share->batch) * s->key_heads.value + share->key_head;
    return parts + (head * s->positions * s->sharing.value + query_row) * s->part_depth;
}
