// What the kernels of a lookup share.
//
// WIDTH       the lanes along the inner axis; over 1 only if SHARED
// ALIGNED     whether those vectors are aligned
// SHARED      whether a whole inner row has one index, as in an embedding

#if ALIGNED
#define READ(type, pointer) LOAD_ALIGNED(type, WIDTH, pointer)
#define WRITE(type, pointer, value) STORE_ALIGNED(type, WIDTH, pointer, value)
#else
#define READ(type, pointer) LOAD(type, WIDTH, pointer)
#define WRITE(type, pointer, value) STORE(type, WIDTH, pointer, value)
#endif

// An entry joins a pick's row and its number, so that entries sort by row, and then in the picks' order.
FUNCTION ulong entry_of(const uint row, const uint pick) { return upsample(row, pick); }
FUNCTION index_t row_of(const ulong entry) { return entry >> 32; }
FUNCTION index_t pick_of(const ulong entry) { return (uint)entry; }
