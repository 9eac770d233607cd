// Loads and stores for the kernels that move elements of any dtype.
//
// AS_STORED   whether tensors are integers, which keep their own type; if not, they are floats, and are read as `real`
// LANE        that integer type, or `real`
// ALIGNED     whether vectors are aligned

#define lanev VECTOR(LANE, WIDTH)

#if !AS_STORED && ALIGNED
#define READ(type, pointer) LOAD_ALIGNED(type, WIDTH, pointer)
#define WRITE(type, pointer, value) STORE_ALIGNED(type, WIDTH, pointer, value)
#elif !AS_STORED
#define READ(type, pointer) LOAD(type, WIDTH, pointer)
#define WRITE(type, pointer, value) STORE(type, WIDTH, pointer, value)
#elif ALIGNED
#define READ(type, pointer) whole_vector(LANE, WIDTH, pointer)
#define WRITE(type, pointer, value) (whole_vector(LANE, WIDTH, pointer) = (value))
#elif FOR_CPU && defined(__clang__)
// CPU drivers build vloadN from scalar loads. This type is one access.
typedef lanev __attribute__((aligned(sizeof(LANE)))) LooseLanes;
#define READ(type, pointer) (*(const global LooseLanes*)(pointer))
#define WRITE(type, pointer, value) (*(global LooseLanes*)(pointer) = (value))
#else
#define READ(type, pointer) read_lanes(WIDTH, pointer)
#define WRITE(type, pointer, value) write_lanes(WIDTH, pointer, value)
#endif
