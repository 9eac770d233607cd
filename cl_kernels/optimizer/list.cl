// Lets one launch cover several dense tensors. OpenCL 1.2 cannot keep a pointer in memory, so each is an argument.
//
// Every tensor is cut into pieces of `s.piece` elements, and a work-group takes one:
//
//     groups   | 0 | 1 | 2|   | 3|   | 4 | 5 |
//     tensors  | slot 0   |   | 1|   | slot 2|
//
// SLOTS(X)        a list of X(n)
// OPERANDS(X, n)  a list of X(INPUT or OUTPUT, storage type, name, n): the tensors of one slot, all of one length
// ALIGNED         whether they all start on a 16-byte boundary, and a vector is to be one access
//
// A slot's `bounds` are the group after its last, and the length of its last piece. A group's items all choose the
// same slot, so none diverges. They then take vectors by turns, so accesses coalesce.

#define SLOT_PARAMETER(kind, type, name, n) kind(type, name##_##n),
#define SLOT_PARAMETERS(n) OPERANDS(SLOT_PARAMETER, n) const uint2 bounds_##n,
#define LIST_PARAMETERS SLOTS(SLOT_PARAMETERS)

#define POINTER_OF_INPUT(type) const global type*
#define POINTER_OF_OUTPUT(type) global type*
#define DECLARE_POINTER(kind, type, name, n) POINTER_OF_##kind(type) name;
#define CHOOSE_POINTER(kind, type, name, n) name = name##_##n + name##_##n##_offset / sizeof(type);
#define ADVANCE_POINTER(kind, type, name, n) name += (index_t)(group - first_group) * s.piece;
#define TRY_SLOT(n)                 \
    OPERANDS(CHOOSE_POINTER, n)     \
    bounds = bounds_##n;            \
    if (group < bounds.x) break;    \
    first_group = bounds.x;

// Declares a pointer to this group's piece of each operand, and `count`, the elements in it.
#define OPEN_PIECE                                  \
    const uint group = group_index();               \
    uint first_group = 0;                           \
    uint2 bounds;                                   \
    OPERANDS(DECLARE_POINTER, 0)                    \
    do { SLOTS(TRY_SLOT) } while (0);               \
    OPERANDS(ADVANCE_POINTER, 0)                    \
    const int count = group + 1 == bounds.x ? (int)bounds.y : (int)s.piece;

// The elements that one group takes at a time.
#define TURN (GROUP_SIZE * WIDTH)

#if ALIGNED
#define READ_VECTOR(type, pointer) LOAD_ALIGNED(type, WIDTH, pointer)
#define WRITE_VECTOR(type, pointer, value) STORE_ALIGNED(type, WIDTH, pointer, value)
#else
#define READ_VECTOR(type, pointer) LOAD(type, WIDTH, pointer)
#define WRITE_VECTOR(type, pointer, value) STORE(type, WIDTH, pointer, value)
#endif
