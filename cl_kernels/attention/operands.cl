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
// MASKED      whether there is a mask
// RESULT      the storage type of the results: f32 for the partial ones of a split stream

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
#define ATTENTION_PARAMETERS                                                                \
    INPUT(DATA, q), INPUT(DATA, k), INPUT(DATA, v), INPUT(DATA, dy), INPUT(DATA, mask), \
        OUTPUT(float, statistics), OUTPUT(RESULT, first), OUTPUT(RESULT, second), OUTPUT(float, parts), \
        const float scale

typedef struct {
    const Sizes* s;
    const global DATA* inputs[5];
    global float* statistics;
    global RESULT* results[2];
    index_t batch, key_head, slice, split, part;
    // The rows that the group owns, and those of the other side that any of them meets.
    index_t own, own_end, stream, stream_end;
    uint item;
} Share;

#define SHARE(sizes) \
    {sizes, {OPEN(q), OPEN(k), OPEN(v), OPEN(dy), OPEN(mask)}, OPEN(statistics), {OPEN(first), OPEN(second)}}

FUNCTION index_t depth_of(const Share* share, const int tensor) {
    return HAS_VALUE_DEPTH(tensor) ? share->s->value_depth : share->s->key_depth;
}

// A query row sees the keys before this one. Without causality, `reach` is past them all.
FUNCTION index_t horizon(const Sizes* s, const index_t query_row) { return quotient(query_row, s->sharing) + s->reach; }

// The first query row that sees `key`.
FUNCTION index_t first_seeing(const Sizes* s, const index_t key) {
    return clamp(key + 1 - s->reach, (index_t)0, s->positions) * s->sharing.value;
}

FUNCTION void own_keys(Share* share, const index_t first, const index_t count) {
    const Sizes* s = share->s;
    share->own = first;
    share->own_end = min(first + count, s->keys);
    share->stream = first_seeing(s, first);
    share->stream_end = s->positions * s->sharing.value;
}

FUNCTION void claim(Share* share, const index_t block_rows) {
    const Sizes* s = share->s;
    index_t number = group_index();
    share->slice = take_digit(&number, s->slices);
    const index_t block = take_digit(&number, s->blocks);
    share->split = take_digit(&number, s->splits);
    share->key_head = take_digit(&number, s->key_heads);
    share->batch = number;
#if PASS == KEYS
    share->part = block;
    own_keys(share, block * block_rows, block_rows);
#else
    // Under causality the last rows have the most work, so they start first.
    share->own = (s->blocks.value - 1 - block) * block_rows;
    share->own_end = min(share->own + block_rows, s->positions * s->sharing.value);
    share->stream = share->split * s->split_keys;
    share->stream_end = min(min(share->stream + s->split_keys, s->keys), horizon(s, share->own_end - 1));
#endif
}

FUNCTION index_t row_offset(const Share* share, const int tensor, index_t row) {
    const Sizes* s = share->s;
    index_t head = share->key_head;
    if (HAS_QUERY_ROWS(tensor)) head = head * s->sharing.value + take_digit(&row, s->sharing);
    // The partial results of a split stream lie like further batches.
    const index_t batch = share->batch + (PASS == FORWARD && tensor >= STATISTICS ? share->split * s->batches : 0);
    return batch * s->strides[3 * tensor] + head * s->strides[3 * tensor + 1] + row * s->strides[3 * tensor + 2];
}

// What a row of the owned or the streamed side adds to an element's offset in the mask.
FUNCTION index_t mask_part(const Share* share, const int side, const index_t row) {
    return side == Q ? row_offset(share, MASK, row) : row * share->s->mask_step;
}

FUNCTION float4 summary_of(const Share* share, const index_t query_row) {
    return LOAD_ALIGNED(f32, 4, share->statistics + row_offset(share, STATISTICS, query_row));
}

FUNCTION void keep_statistics(const Share* share, const index_t query_row, const float largest, const float total) {
    global float* pair = share->statistics + row_offset(share, STATISTICS, query_row);
    pair[0] = largest, pair[1] = total;
}

// What is subtracted from a row's scores. A row that sees nothing has weights of 0, not NaN.
FUNCTION realv shift_for(const realv largest) { return largest == -INFINITY ? (realv)0 : largest; }
FUNCTION realv reciprocal_of(const realv total) { return total == 0 ? (realv)0 : 1 / total; }

// What dq and dk are multiplied by. If no query sees more than one key they are exactly 0, so rounding is dropped.
FUNCTION float slope_scale(const Share* share, const float scale) { return share->s->most_seen > 1 ? scale : 0; }
