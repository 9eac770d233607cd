// Rotary embedding: pair j of a row turns by its token's position times that pair's frequency.
//
//     halves        [ a0 a1 a2 a3 | b0 b1 b2 b3 | the rest ]       a' = a cos - b sin
//     INTERLEAVED   [ a0 b0 a1 b1   a2 b2 a3 b3 | the rest ]       b' = b cos + a sin;  the rest is copied
//
// A task is a piece of one row: WIDTH pairs, or as many elements of the rest. Neighbouring items take neighbouring
// pieces, so accesses coalesce. On a CPU, an item takes a run of tasks.
//
// APPENDS        whether the rows of k and v follow those of x, and go to their token's row of a cache
// HAS_PLACES     whether there is a tensor `places`, of PLACE: each token's position, or with APPENDS each sequence's length
// ACCUMULATES    whether the result is added to what is there
// ALIGNED        whether vectors of 2 x WIDTH elements are aligned in every tensor
// X_TYPE, ...    each tensor's storage type

#define uintv VECTOR(uint, WIDTH)
#define BOTH VECTOR(float, DOUBLE_WIDTH)
#if ALIGNED
#define READ LOAD_ALIGNED
#define WRITE STORE_ALIGNED
#else
#define READ LOAD
#define WRITE STORE
#endif

#define PUT(type, lanes, pointer, value) WRITE(type, lanes, pointer, ACCUMULATES ? (value) + READ(type, lanes, pointer) : (value))

typedef struct {
    realv cosine, sine;
} Rotation;

// A frequency is a 64-bit fraction of a turn, so whole turns fall away exactly, however late the position is.
FUNCTION uintv phase_of(const ulong position, const global uint* highs, const global uint* lows) {
    const uintv high = *(const global uintv*)highs, low = *(const global uintv*)lows;
    const uintv carried = CONVERT(uint, WIDTH, CONVERT(ulong, WIDTH, low) * (position & 0xffffffffu) >> 32);
    return high * (uint)position + low * (uint)(position >> 32) + carried;
}

// Taylor's series from the nearest quarter turn, which is good to an f32's last bit on every driver.
FUNCTION void set_rotation(Rotation* by, const uintv phase) {
    const uintv quarters = (phase + 0x20000000u) >> 30;
    const realv x = CONVERT(float, WIDTH, REINTERPRET(int, WIDTH, phase - (quarters << 30))) * (M_PI_F * 0x1p-31f), x2 = x * x;
    const realv sine = x + x * x2 * (-1.0f / 6 + x2 * (1.0f / 120 + x2 * (-1.0f / 5040 + x2 * (1.0f / 362880))));
    const realv cosine = 1 + x2 * (-0.5f + x2 * (1.0f / 24 + x2 * (-1.0f / 720 + x2 * (1.0f / 40320 - x2 * (1.0f / 3628800)))));
    const realv sign = (quarters & 2u) != 0u ? (realv)-1 : (realv)1;
    by->cosine = sign * ((quarters & 1u) != 0u ? -sine : cosine);
    by->sine = sign * ((quarters & 1u) != 0u ? cosine : sine);
}

// Declares `name`, which moves the piece from pair `first` on of a row that has `pairs` to turn.
#define DEFINE_MOVE(name, FROM, TO)                                                                                  \
    FUNCTION void name(const global FROM* source, global TO* target, const index_t first, const index_t pairs,       \
                       const Rotation* by) {                                                                         \
        if (INTERLEAVED || first >= pairs) {                                                                         \
            BOTH both = READ(FROM, DOUBLE_WIDTH, source + 2 * first);                                                \
            const realv a = both.even, b = both.odd;                                                                 \
            if (first < pairs) both.even = a * by->cosine - b * by->sine, both.odd = b * by->cosine + a * by->sine;  \
            PUT(TO, DOUBLE_WIDTH, target + 2 * first, both);                                                         \
        } else {                                                                                                     \
            const realv a = READ(FROM, WIDTH, source + first), b = READ(FROM, WIDTH, source + pairs + first);        \
            PUT(TO, WIDTH, target + first, a * by->cosine - b * by->sine);                                           \
            PUT(TO, WIDTH, target + pairs + first, b * by->cosine + a * by->sine);                                   \
        }                                                                                                            \
    }
DEFINE_MOVE(move_query, X_TYPE, Y_TYPE)
DEFINE_MOVE(move_key, K_TYPE, KEYS_TYPE)
DEFINE_MOVE(move_value, V_TYPE, VALUES_TYPE)

// Tensors are numbered as the kernel's parameters are.
#define ROW(tensor, head, token)                                                                                     \
    (batch * s.strides[3 * tensor] + (head) * s.strides[3 * tensor + 1] + (token) * s.strides[3 * tensor + 2])

KERNEL rotary(INPUT(X_TYPE, x), OUTPUT(Y_TYPE, y), INPUT(K_TYPE, k), OUTPUT(KEYS_TYPE, keys), INPUT(V_TYPE, v),
              OUTPUT(VALUES_TYPE, values), INPUT(PLACE, places), INPUT(uint, frequencies), OUTPUT(long, fault), const Sizes s) {
    OPEN(x), OPEN(y), OPEN(k), OPEN(keys), OPEN(v), OPEN(values), OPEN(places), OPEN(frequencies), OPEN(fault);
    const index_t run = GROUP_SIZE == 1 ? s.run : 1, start = global_index() * run;
    ROLLED for (index_t task = start; task < min(start + run, s.tasks); task++) {
        index_t batch = task;
        const index_t first = take_digit(&batch, s.pieces) * WIDTH, head = take_digit(&batch, s.all_heads);
        const index_t token = take_digit(&batch, s.tokens);
        const long place = HAS_PLACES ? places[batch * s.place_strides[0] + token * s.place_strides[1]] : token;
        const ulong position = APPENDS ? (ulong)place - s.tokens.value + token : (ulong)place * s.direction;
        const global uint* highs = frequencies + (first < s.pairs ? first : 0);
        Rotation by;
        set_rotation(&by, phase_of(position, highs, highs + s.pairs));
        if (!APPENDS || head < s.heads) move_query(x + ROW(0, head, token), y + ROW(1, head, token), first, s.pairs, &by);
        if (!APPENDS) continue;

        const bool fits = (ulong)place <= (ulong)s.capacity;
        if (!fits && first + head + token == 0) fault[0] = 4, fault[1] = place;
        // A token before its sequence's start is padding.
        if (!fits || position >= (ulong)s.capacity || head < s.heads) continue;
        const index_t key_head = head - s.heads, value_head = key_head - s.key_heads, row = (index_t)position;
        if (value_head < 0) move_key(k + ROW(2, key_head, token), keys + ROW(3, key_head, row), first, s.pairs, &by);
        else move_value(v + ROW(4, value_head, token), values + ROW(5, value_head, row), first, 0, &by);
    }
}
