// What the sorts move. An entry is an element's key, an unsigned number that rises in the wanted order, and its index
// in the row. No two entries of a row are equal, so any sort of them is stable.
//
// Elements are only ever bits, so f64 needs no extension, and results keep the sign of a zero and a NaN's payload.
//
// BITS, BYTES     the unsigned type that holds an element, and its size
// ELEMENTS        what those bits mean: one of the kinds below
// INFINITY_BITS   for floats, the bits of infinity

#define ELEMENTS_FLOAT 1
#define ELEMENTS_SIGNED 2
#define ELEMENTS_UNSIGNED 3
#define ELEMENTS_BOOL 4

#if BYTES == 8
#define Key ulong
typedef ulong2 Entry;
FUNCTION Entry entry_of(Key key, index_t index) { return (Entry)(key, (ulong)index); }
FUNCTION Key key_in(Entry entry) { return entry.x; }
FUNCTION index_t index_in(Entry entry) { return (index_t)entry.y; }
FUNCTION bool precedes(Entry a, Entry b) { return (a.x < b.x) | ((a.x == b.x) & ((uint)a.y < (uint)b.y)); }
#else
#define Key uint
typedef ulong Entry;
FUNCTION Entry entry_of(Key key, index_t index) { return upsample(key, (uint)index); }
FUNCTION Key key_in(Entry entry) { return (Key)(entry >> 32); }
FUNCTION index_t index_in(Entry entry) { return (index_t)(uint)entry; }
FUNCTION bool precedes(Entry a, Entry b) { return a < b; }
#endif

// It follows every true entry, since an index is under 2^31.
#define NO_ENTRY ((Entry)ULONG_MAX)

#define SIGN_BIT ((Key)1 << (8 * BYTES - 1))
#define MAGNITUDE(bits) ((bits) & (SIGN_BIT - 1))
#define LARGEST_KEY (SIGN_BIT | (SIGN_BIT - 1))

// `bits` is a Key, or a vector of them. The two zeros are equal, and so are all NaNs, which are the largest.
#if ELEMENTS == ELEMENTS_FLOAT
#define RISING_KEY(type, bits)                                  \
    (MAGNITUDE(bits) > (Key)INFINITY_BITS ? (type)LARGEST_KEY   \
     : (bits) == MAGNITUDE(bits)          ? SIGN_BIT + (bits)   \
                                          : SIGN_BIT - MAGNITUDE(bits))
#elif ELEMENTS == ELEMENTS_SIGNED
#define RISING_KEY(type, bits) ((bits) ^ SIGN_BIT)
#elif ELEMENTS == ELEMENTS_UNSIGNED
#define RISING_KEY(type, bits) (bits)
#elif ELEMENTS == ELEMENTS_BOOL
#define RISING_KEY(type, bits) min(bits, (type)1)
#else
#error "unknown ELEMENTS"
#endif
#define KEY_OF(type, bits, descending) (RISING_KEY(type, bits) ^ ((descending) ? LARGEST_KEY : 0))

FUNCTION Entry entry_at(const global BITS* row, index_t index, bool descending) {
    const Key bits = row[index];
    return entry_of(KEY_OF(Key, bits, descending), index);
}
