// The operands of  y = softmax(scale * q k' + mask) v,  and each work-group's share of it, for both schedules.
//
// A group owns a block of rows, and streams past it the rows of the other side, so scores never reach memory:
//
//     PASS        owns      streams    for each tile of scores p
//     FORWARD     queries   keys       y += p v, rescaled whenever a row's maximum rises
//     QUERIES     queries   keys       dq += ds k, where ds = p (dy v' - delta) and delta = y . dy
//     KEYS        keys      queries    dk += ds' q and dv += p' dy
//
//            FORWARD, QUERIES                       KEYS
//                   keys                            keys
//             +---+---+---+---+               +---+---+---+---+
//             |   |   |   |   |               |   | | |   |   |      each cell is a tile of scores;
//     queries | ------------> |       queries |   | | |   |   |      the arrow is one group's way through them
//             |   |   |   |   |               |   | v |   |   |
//             +---+---+---+---+               +---+---+---+---+
//
// Each result has one owner, so nothing is atomic. The query heads that share a key head are interleaved as rows
// (position, head), so that they share its tiles, and dk and dv sum over them.
//
// Two passes over the scores take seven products. With MAKES_DQ, KEYS alone does it in five: each group takes several
// blocks of keys in turn, and adds their share of dq to a part of its own, which add_parts.cl then sums.
//
// MASKED        whether there is a mask
// HAS_LENGTHS   whether each sequence has its own number of keys, of the type LENGTH
// WINDOWED      whether a query sees only the last `window` keys before its horizon
// MAY_SPLIT     whether several groups may share one block's stream, for join.cl to put together

#define FORWARD 1
#define QUERIES 2
#define KEYS 3
#if PASS < FORWARD || PASS > KEYS
#error "unknown PASS"
#endif

// The tensors, each with strides for the batch, the head and the position. FIRST is y, dq or dk; SECOND is dv.
#define Q 0
#define K 1
#define V 2
#define DY 3
#define MASK 4
#define STATISTICS 5
#define FIRST 6
#define SECOND 7

#define OWN (PASS == KEYS ? K : Q)
#define STREAM (PASS == KEYS ? Q : K)
#define OWN_VALUES (PASS == KEYS ? V : DY)
#define STREAM_VALUES (PASS == KEYS ? DY : V)
#define HAS_QUERY_ROWS(tensor) ((tensor) >= FIRST ? PASS != KEYS : (tensor) != K && (tensor) != V)
#define HAS_VALUE_DEPTH(tensor) \
    ((tensor) == V || (tensor) == DY || (tensor) == SECOND || ((tensor) == FIRST && PASS == FORWARD))

// A forward pass writes each query's largest score and sum of weights to `statistics`. The others read the largest
// score, the sum's reciprocal and delta there.
#define ATTENTION_PARAMETERS                                                                                   \
    INPUT(Q_TYPE, q), INPUT(K_TYPE, k), INPUT(V_TYPE, v), INPUT(DY_TYPE, dy), INPUT(MASK_TYPE, mask),          \
        OUTPUT(float, statistics), OUTPUT(FIRST_TYPE, first), OUTPUT(SECOND_TYPE, second), OUTPUT(float, parts), \
        INPUT(LENGTH, lengths), OUTPUT(long, fault), const float scale, const float dropout, const ulong seed

typedef struct {
    const Sizes* s;
    global void* tensors[8];
    const global LENGTH* lengths;
    global long* fault;
    Dropout dropout;
    index_t batch, key_head, slice, split, part;
    // The sequence's keys. The query at position p sees those before p + reach, which without causality is all.
    index_t keys, reach;
    // The rows that the group owns, and those of the other side that any of them meets.
    index_t own, own_end, stream, stream_end;
    uint item;
} Share;

#define UNTYPED(name) (global void*)(OPEN(name))
#define SHARE(sizes)                                                                                                     \
    {sizes,                                                                                                              \
     {UNTYPED(q), UNTYPED(k), UNTYPED(v), UNTYPED(dy), UNTYPED(mask), UNTYPED(statistics), UNTYPED(first), UNTYPED(second)}, \
     OPEN(lengths), OPEN(fault), DROPOUT(dropout, seed)}

FUNCTION index_t depth_of(const Share* share, const int tensor) {
    return HAS_VALUE_DEPTH(tensor) ? share->s->value_depth : share->s->key_depth;
}

// A query row sees the keys before this one.
FUNCTION index_t horizon(const Share* share, const index_t query_row) {
    return quotient(query_row, share->s->sharing) + share->reach;
}

// The first query row whose horizon is past `key`.
FUNCTION index_t first_seeing(const Share* share, const index_t key) {
    return clamp(key + 1 - share->reach, (index_t)0, share->s->positions) * share->s->sharing.value;
}

// An owned row meets the streamed rows from `first_met` up to `end_met`. Neither falls from one row to the next.
#define HAS_FIRST_MET (PASS == KEYS || WINDOWED)
#define HAS_END_MET (PASS != KEYS || WINDOWED)

FUNCTION index_t first_met(const Share* share, const index_t own) {
    if (PASS == KEYS) return first_seeing(share, own);
    return WINDOWED ? max(horizon(share, own) - share->s->window, (index_t)0) : 0;
}

FUNCTION index_t end_met(const Share* share, const index_t own) {
    if (PASS != KEYS) return horizon(share, own);
    return WINDOWED ? first_seeing(share, own + share->s->window) : share->s->positions * share->s->sharing.value;
}

FUNCTION void own_keys(Share* share, const index_t first, const index_t count) {
    share->own = first;
    share->own_end = HAS_LENGTHS ? clamp(share->keys, first, first + count) : min(first + count, share->keys);
    share->stream = first_met(share, first);
    share->stream_end = HAS_LENGTHS && first >= share->keys ? 0 : end_met(share, share->own_end - 1);
}

// A length that does not fit is reported, and the nearest one that does is used.
FUNCTION void read_length(Share* share) {
    share->keys = share->s->keys, share->reach = share->s->reach;
    if (!HAS_LENGTHS) return;
    const LENGTH length = share->lengths[share->batch];
    const index_t nearest = length < 0 ? 0 : length > share->keys ? share->keys : (index_t)length;
    if (length != nearest && local_index() == 0) share->fault[0] = 4, share->fault[1] = length;
    share->keys = nearest, share->reach += nearest;
}

// Narrows the stream to the group's split: an even share of its tiles, so that the work follows the length.
FUNCTION void take_split(Share* share) {
    const Sizes* s = share->s;
    const index_t tiles = quotient(max(share->stream_end - share->stream, (index_t)0) + s->tile_rows.value - 1, s->tile_rows);
    const index_t rows = quotient(tiles + s->splits.value - 1, s->splits) * s->tile_rows.value;
    share->stream += share->split * rows;
    share->stream_end = min(share->stream_end, share->stream + rows);
}

FUNCTION void claim(Share* share, const index_t block_rows) {
    const Sizes* s = share->s;
    index_t number = group_index();
    share->slice = take_digit(&number, s->slices);
    const index_t block = take_digit(&number, s->blocks);
    share->split = take_digit(&number, s->splits);
    share->key_head = take_digit(&number, s->key_heads);
    share->batch = number;
    read_length(share);
#if PASS == KEYS
    share->part = block;
    own_keys(share, block * block_rows, block_rows);
#else
    // Under causality the last rows have the most work, so they start first.
    share->own = (s->blocks.value - 1 - block) * block_rows;
    share->own_end = min(share->own + block_rows, s->positions * s->sharing.value);
    share->stream = first_met(share, share->own);
    share->stream_end = min(share->keys, end_met(share, share->own_end - 1));
#endif
    if (MAY_SPLIT) take_split(share);
}

FUNCTION index_t row_offset(const Share* share, const int tensor, index_t row) {
    const Sizes* s = share->s;
    index_t head = share->key_head;
    if (HAS_QUERY_ROWS(tensor)) head = head * s->sharing.value + take_digit(&row, s->sharing);
    // The partial results of a split stream lie like further batches.
    const index_t batch = share->batch + (MAY_SPLIT && tensor >= (PASS == FORWARD ? STATISTICS : FIRST) ? share->split * s->batches : 0);
    return batch * s->strides[3 * tensor] + head * s->strides[3 * tensor + 1] + row * s->strides[3 * tensor + 2];
}

// What a row of the owned or the streamed side adds to an element's offset in the mask.
FUNCTION index_t mask_part(const Share* share, const int side, const index_t row) {
    return side == Q ? row_offset(share, MASK, row) : row * share->s->mask_step;
}

FUNCTION float4 summary_of(const Share* share, const index_t query_row) {
    return LOAD_ALIGNED(f32, 4, (global float*)share->tensors[STATISTICS] + row_offset(share, STATISTICS, query_row));
}

FUNCTION void keep_statistics(const Share* share, const index_t query_row, const float largest, const float total) {
    global float* pair = (global float*)share->tensors[STATISTICS] + row_offset(share, STATISTICS, query_row);
    pair[0] = largest, pair[1] = total;
}

// What is subtracted from a row's scores. A row that sees nothing has weights of 0, not NaN.
FUNCTION realv shift_for(const realv largest) { return largest == -INFINITY ? (realv)0 : largest; }
FUNCTION realv reciprocal_of(const realv total) { return total == 0 ? (realv)0 : 1 / total; }

// What dq and dk are multiplied by. If no query sees more than one key they are exactly 0, so rounding is dropped.
FUNCTION float slope_scale(const Share* share, const float scale) {
    const index_t in_sequence = min(share->keys, share->s->positions - 1 + share->reach);
    return (HAS_LENGTHS ? min(in_sequence, share->s->most_seen) : share->s->most_seen) > 1 ? scale : 0;
}

// A row's word for dropout. A query's number is its place in [batch, heads, queries].
FUNCTION uint word_of(const Share* share, const int side, index_t row) {
    const Sizes* s = share->s;
    if (side == K) return mixed((uint)row ^ share->dropout.key_salt);
    const index_t head = (share->batch * s->key_heads.value + share->key_head) * s->sharing.value + take_digit(&row, s->sharing);
    return mixed((uint)(head * s->positions + row) ^ share->dropout.query_salt);
}

// `value`, or 0 if the weight of these two rows is dropped. The gain is left to the caller.
FUNCTION float if_kept(const Share* share, const float value, const index_t own, const index_t row) {
    if (!DROPS) return value;
    return mixed(word_of(share, OWN, own) + word_of(share, STREAM, row)) >> 8 >= share->dropout.threshold ? value : 0;
}
