// Reads and writes attention's tensors, each of which has a storage type of its own. `tensor` is always a constant, so
// one branch of each choice is left once the kernel is compiled.
//
// Q_TYPE, K_TYPE, V_TYPE, DY_TYPE    f32, f16 or bf16
// FIRST_TYPE, SECOND_TYPE            the same, for the results: f32 for the partial ones of a split stream
// MASK_TYPE                          the same, or u8 for a mask that only says which keys are seen

#define CODE_f32 0
#define CODE_f16 1
#define CODE_bf16 2
#define CODE_u8 3
#define CODE_OF(name) JOIN(CODE_, name##_TYPE)
#define HOLDS(tensor, type)                                                                       \
    (((tensor) == Q ? CODE_OF(Q) : (tensor) == K ? CODE_OF(K) : (tensor) == V ? CODE_OF(V)        \
      : (tensor) == DY ? CODE_OF(DY) : (tensor) == FIRST ? CODE_OF(FIRST) : CODE_OF(SECOND)) == CODE_##type)
#define HAS_BOOL_MASK (CODE_OF(MASK) == CODE_u8)

// `how` is LOAD or LOAD_ALIGNED, and STORE or STORE_ALIGNED.
#define READ(tensor, how, lanes, pointer)                                  \
    (HOLDS(tensor, f32)   ? how(f32, lanes, (const global f32*)(pointer))  \
     : HOLDS(tensor, f16) ? how(f16, lanes, (const global f16*)(pointer))  \
                          : how(bf16, lanes, (const global bf16*)(pointer)))
#define WRITE(tensor, how, lanes, pointer, value)                                            \
    do {                                                                                     \
        if ((tensor) == FIRST) how(FIRST_TYPE, lanes, (global FIRST_TYPE*)(pointer), value); \
        else how(SECOND_TYPE, lanes, (global SECOND_TYPE*)(pointer), value);                 \
    } while (0)

FUNCTION global void* advanced(const int tensor, global void* pointer, const index_t elements) {
    return HOLDS(tensor, f32) ? (global void*)((global f32*)pointer + elements) : (global void*)((global ushort*)pointer + elements);
}

FUNCTION global void* element_at(const Share* share, const int tensor, const index_t row, const index_t depth) {
    return advanced(tensor, share->tensors[tensor], row_offset(share, tensor, row) + depth);
}

FUNCTION const global MASK_TYPE* mask_of(const Share* share) { return (const global MASK_TYPE*)share->tensors[MASK]; }

// What an element of the mask adds to a score.
FUNCTION float bias_at(const global MASK_TYPE* element) {
    return HAS_BOOL_MASK ? (*element != 0 ? 0 : -INFINITY) : LOAD(MASK_TYPE, 1, element);
}

// The gradients of the block's keys past their sequence's length are 0. No other code touches those rows.
FUNCTION void clear_absent_keys(const Share* share, const index_t block_rows) {
#if PASS == KEYS && HAS_LENGTHS
    const Sizes* s = share->s;
    if (s->accumulate || share->slice > 0) return;
    ROLLED for (index_t row = share->own_end; row < min(share->own + block_rows, s->keys); row++) {
        ROLLED for (index_t depth = local_index(); s->wanted[0] && depth < s->key_depth; depth += GROUP_SIZE)
            WRITE(FIRST, STORE, 1, element_at(share, FIRST, row, depth), 0.0f);
        ROLLED for (index_t depth = local_index(); s->wanted[1] && depth < s->value_depth; depth += GROUP_SIZE)
            WRITE(SECOND, STORE, 1, element_at(share, SECOND, row, depth), 0.0f);
    }
#endif
}
